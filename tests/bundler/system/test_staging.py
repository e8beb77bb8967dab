"""A signal or a failed rename leaves a folder all old or all new, with no temporary file."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import pytest

import offbin
from offbin.bundler.system.output import write_file, write_outputs
from support.samples import SYCL, image

# The signal comes from within a system call's wrapper, so that its moment is certain.
SIGNALLED = """
import os, signal, sys, threading, time
number, call, how = int(sys.argv[1]), sys.argv[2], sys.argv[3]
signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
threading.Thread(target=time.sleep, args=[60], daemon=True).start()  # it ignores any signal mask
real, calls = getattr(os, call), []
def signalling(*arguments):
    calls.append(call)
    if len(calls) >= 2:
        os.kill(os.getpid(), number)
        time.sleep(0.01)
    return real(*arguments)
setattr(os, call, signalling)
if how == "library":
    import offbin
    offbin.edit(".", target="spir64_x86_64", remove=True, in_place=True)
else:
    from offbin.cli.main import main
    sys.argv[1:] = "edit . --target spir64_x86_64 --remove --in-place".split()
    main()
"""


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    for name in "abc":
        shutil.copyfile(SYCL / "vadd.aotcpu", tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
@pytest.mark.parametrize("how", ["library", "command"])
@pytest.mark.parametrize(("call", "images_left"), [("fsync", 2), ("replace", 1)])
def test_signal(folder, name, how, call, images_left):
    number = getattr(signal, name)
    command = [sys.executable, "-c", SIGNALLED, str(int(number)), call, how]
    no_core = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh"]
    ended = subprocess.run([*no_core, *command], cwd=folder, capture_output=True, check=False)
    assert ended.returncode == (-number if how == "library" else 130)
    found = {path.name: len(offbin.open(path).images) for path in folder.iterdir()}
    assert found == dict.fromkeys("abc", images_left)


def test_own_handler_is_called_once_and_stays(tmp_path, monkeypatch):
    received, real = [], os.replace
    monkeypatch.setattr(os, "replace", lambda *a: (signal.raise_signal(signal.SIGHUP), real(*a)))
    before = signal.signal(signal.SIGHUP, handler := lambda *_: received.append(snapshot(tmp_path)))
    try:
        write_file(str(tmp_path / "out"), [b"new"])
        assert (received, signal.getsignal(signal.SIGHUP)) == ([{"out": b"new"}], handler)
    finally:
        signal.signal(signal.SIGHUP, before)


JOBS = {
    "in place": lambda at: offbin.edit(at, target="spir64_x86_64", remove=True, in_place=True),
    "extract": lambda at: offbin.extract([image("new", target="spir64_gen")], at),
    "unbundle": lambda at: write_outputs(
        [(str(at / name), [b"new"]) for name in ("a", "new", "c")]
    ),
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("failing", [1, 2, 3])
@pytest.mark.parametrize("has_links", [True, False])
def test_failed_rename_changes_nothing(folder, monkeypatch, job, failing, has_links):
    offbin.extract([image("old")], folder)
    before, calls, real = snapshot(folder), [], os.replace

    def replace(source, target):
        calls.append(target)
        if len(calls) == failing:
            raise OSError(errno.EIO, "Input/output error", source)
        real(source, target)

    def no_link(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(os, "link", os.link if has_links else no_link)
    with pytest.raises(OSError, match="Input/output error") as raised:
        JOBS[job](folder)
    assert snapshot(folder) == before
    assert ".offbin-" not in str(raised.value)
