"""Programs side by side: how many at once, and what is left when they are stopped."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import pytest

from offbin import UsageError
from offbin.bundler.system import processes
from offbin.bundler.system.job_server import JobServer
from offbin.bundler.system.processes import Program, run_all
from offbin.bundler.system.threads import cores

# Each waits until `$1` have started, so a test knows that so many did run at once.
COUNTED = (
    'echo 1 >> log; n=0; while [ $(grep -c "^1" log) -lt $1 -a $((n += 1)) -lt 2000 ]; '
    "do sleep 0.01; done; sleep 0.05; echo -1 >> log"
)
SLEEPER = "sleep 600 & echo $! $$ >> started; wait"
CLIENT = """
import sys
from offbin.bundler.system.processes import Program, run_all
run_all([Program(["sh", "-c", sys.argv[1], "sh", sys.argv[2]])] * 6, lambda *_: None, jobs=6)
"""


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MAKEFLAGS", "OFFBIN_JOBS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def tokens(tmp_path, monkeypatch):
    """A server in the form of make 4.4 and ninja. The function takes the tokens that are free."""
    os.mkfifo(path := tmp_path / "a fifo")
    escaped = str(path).replace(" ", "\\ ")
    monkeypatch.setenv("MAKEFLAGS", f"k -j3 --jobserver-auth=fifo:{escaped} -- A=-j1")
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as fifo:
        fifo.write(b"ab")
        yield lambda: bytes(sorted(fifo.read(9) or b""))


def client(script, at_once=0):
    return [sys.executable, "-P", "-c", CLIENT, script, str(at_once)]


def counted(at_once, memory=0):
    return [Program(["sh", "-c", COUNTED, "sh", str(at_once)], memory=memory)] * 5


def most_at_once():
    return max(accumulate(map(int, Path("log").read_text().split())))


def started():
    return Path("started").read_text().split() if os.path.exists("started") else []


def eventually(holds):
    for _ in range(3000):
        if holds():
            return True
        time.sleep(0.01)
    return False


def is_gone(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().split()[2] == "Z"
    return True


def test_stated_number(monkeypatch):
    monkeypatch.setenv("OFFBIN_JOBS", "3")
    run_all(counted(3), lambda *_: None)
    assert most_at_once() == 3


@pytest.mark.parametrize("setting", ["0", "-1", "many"])
def test_malformed_number(monkeypatch, setting):
    monkeypatch.setenv("OFFBIN_JOBS", setting)
    with pytest.raises(UsageError, match="OFFBIN_JOBS must be a number from 1"):
        JobServer()


@pytest.mark.parametrize(("memory", "at_once"), [(40, 2), (500, 1)])
def test_free_memory_limits_the_number(monkeypatch, memory, at_once):
    monkeypatch.setattr(processes, "free_memory", lambda: 100)
    run_all(counted(at_once, memory), lambda *_: None, jobs=5)
    assert most_at_once() == at_once


def test_tokens_limit_the_number_and_come_back_as_they_were(tokens):
    run_all(counted(3), lambda *_: None, jobs=5)
    assert (most_at_once(), tokens()) == (3, b"ab")


def test_server_without_free_tokens_allows_one(tokens):
    tokens()
    run_all(counted(1), lambda *_: None, jobs=5)
    assert (most_at_once(), tokens()) == (1, b"")


def test_two_links_share_the_jobs_of_make():
    recipe = shlex.join([sys.executable, "-P", "client.py", COUNTED, "3"]).replace("$", "$$")
    Path("client.py").write_text(CLIENT)
    Path("Makefile").write_text(f"all: a b\na b:\n\t+@{recipe}\n")
    made = subprocess.run(["make", "-s", "-j3"], capture_output=True, timeout=120)
    assert (made.returncode, made.stderr, most_at_once()) == (0, b"", 3)  # make counts its tokens


@pytest.mark.parametrize("address", ["900,901", "{file},{file}", "{own}", "fifo:file", "-2,-2", ""])
def test_server_out_of_reach_leaves_the_number_of_make(monkeypatch, address):
    reader, writer = os.pipe()
    with open("file", "w+") as file, open(reader), open(writer, "w"):
        os.set_inheritable(file.fileno(), True)
        address = address.format(file=file.fileno(), own=f"{reader},{writer}")
        for jobs, limit in (("-j1", 1), ("-j9999", cores()), ("-j", cores())):
            monkeypatch.setenv("MAKEFLAGS", f" {jobs} --jobserver-auth={address}")
            with JobServer() as server:
                assert (server.descriptor, server.limit) == (None, limit)


def test_failure_kills_the_others_with_their_children(tokens):
    failing = "until [ -s started ]; do sleep 0.01; done; exit 5"
    ends = []
    programs = [Program(["sh", "-c", script]) for script in (SLEEPER, failing, "touch late")]
    run_all(programs, lambda number, ended: ends.append((number, ended.status)), jobs=2)
    assert (ends, tokens(), os.path.exists("late")) == ([(1, 5)], b"ab", False)
    assert eventually(lambda: all(map(is_gone, started())))


def test_program_that_cannot_start_costs_no_token(tokens):
    with pytest.raises(FileNotFoundError):
        run_all([Program(["sleep", "600"]), Program(["./missing"])], pytest.fail, jobs=2)
    assert tokens() == b"ab"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_leaves_no_children_and_all_tokens(tokens, number):
    def heed():
        signal.signal(number, signal.SIG_DFL)  # the tests may run under nohup

    with subprocess.Popen(client(SLEEPER), stderr=subprocess.DEVNULL, preexec_fn=heed) as link:
        assert eventually(lambda: len(started()) == 6)
        link.send_signal(number)
    assert (link.returncode, tokens()) == (-number, b"ab")
    assert eventually(lambda: all(map(is_gone, started())))
