"""Work in forked processes."""

import os
import signal
import sys
import threading

import pytest

import offbin
from offbin.bundler.system.isolate import CrashError, isolated, parallel


def die(number=signal.SIGKILL, last_words=b""):
    os.write(2, last_words)
    os.kill(os.getpid(), number)


def is_gone(pid):
    try:
        os.waitpid(pid, os.WNOHANG)
    except ChildProcessError:
        return True
    return False


@pytest.mark.parametrize("jobs", [1, 3, None])
@pytest.mark.parametrize("count", [0, 1, 2, 101])
def test_results_come_in_order(count, jobs):
    assert list(parallel(str, range(count), jobs)) == list(map(str, range(count)))


def test_each_job_is_a_process_of_its_own():
    assert len(set(parallel(lambda _: os.getpid(), range(9), 3)) - {os.getpid()}) == 3


def test_result_may_be_larger_than_a_pipe():
    assert list(parallel(bytes, [3 << 20] * 2, 2)) == [bytes(3 << 20)] * 2


@pytest.mark.parametrize("error", [offbin.FormatError("bad"), KeyError("key")])
def test_exception_is_passed_on(error):
    def fail():
        raise error

    with pytest.raises(type(error)) as caught:
        isolated(fail)
    assert caught.value.args == error.args


@pytest.mark.parametrize(
    ("crash", "message"),
    [
        (die, "Killed"),
        (lambda: os._exit(3), "exit status 3"),
        (lambda: die(last_words=b"note\nLLVM ERROR: no room\nstack\n"), "^LLVM ERROR: no room$"),
        (lambda: die(last_words=b"a.cpp:1: f(): Assertion `x' failed.\n"), "^`x' failed.$"),
    ],
    ids=["signal", "exit", "fatal error", "assertion"],
)
def test_crash_is_an_error_with_its_cause(crash, message):
    with pytest.raises(CrashError, match=message):
        isolated(crash)


def test_crash_of_one_worker_ends_the_results():
    results = parallel(lambda n: die() if n == 3 else n, range(6), 2)
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(CrashError):
        next(results)


def test_what_a_worker_prints_as_an_error_is_not_shown(capfd):
    isolated(lambda: os.write(2, b"noise"))
    assert capfd.readouterr() == ("", "")


def test_workers_end_when_the_reader_stops():
    results = parallel(lambda n: os.getpid() if n < 2 else signal.pause(), range(4), 2)
    workers = [next(results), next(results)]
    results.close()
    assert all(map(is_gone, workers))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the memory")
def test_memory_past_the_limit_is_an_error():
    with pytest.raises(CrashError, match="out of memory"):
        isolated(lambda: len(bytes(1 << 30)), memory=1 << 24)


def test_work_succeeds_and_crashes_are_errors_when_sigchld_is_ignored():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert list(parallel(abs, [-1, -2, -3], 2)) == [1, 2, 3]
        assert isolated(lambda: os.waitstatus_to_exitcode(os.system("exit 3"))) == 3
        with pytest.raises(CrashError, match="the test crashed"):
            isolated(die, culprit="the test")
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_a_worker_does_not_wait_for_a_thread_that_was_reading_properties():
    is_reading, may_end = threading.Event(), threading.Event()

    def read_slowly():
        is_reading.set()
        may_end.wait()
        return {}

    def read_others():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)  # ends a worker that hangs
        return list(offbin.PropertySets(lambda: {"ours": {"key": 1}}))

    other = threading.Thread(target=list, args=[offbin.PropertySets(read_slowly)])
    other.start()
    try:
        is_reading.wait()
        assert isolated(read_others) == ["ours"]
    finally:
        may_end.set()
        other.join()
