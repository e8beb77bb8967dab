import os

import pytest

from offbin.bundler.system.isolate import isolated
from offbin.bundler.system.resident import Resident, ResidentCrashError


@pytest.fixture(scope="module")
def resident():
    return Resident("the driver")


def test_one_process_serves_many_calls_whatever_they_print(resident):
    first = resident.call(os.getpid)
    assert resident.call(os.write, 1, b"noise") == 5
    assert resident.call(os.getpid) == first != os.getpid()


def test_a_crash_is_an_error_with_only_that_calls_output(resident):
    resident.call(os.write, 2, b"earlier")
    with pytest.raises(
        ResidentCrashError, match=r"^the driver crashed \(exit status 3\)$"
    ) as caught:
        resident.call(exec, "import os; os.write(2, b'why'); os._exit(3)")
    assert caught.value.log == "why"
    assert resident.call(abs, -1) == 1


def test_an_exception_comes_back(resident):
    with pytest.raises(ZeroDivisionError):
        resident.call(divmod, 1, 0)


def test_a_forked_child_leaves_its_parents_process_alone(resident):
    ours = resident.call(os.getpid)
    assert isolated(lambda: resident.call(os.getpid)) != ours
    assert resident.call(os.getpid) == ours


def test_a_single_call_has_our_output_and_our_present_folder(capfd, monkeypatch, tmp_path):
    once = Resident("the job", shares_output=True)
    once.call_once(os.write, 1, b"shown")
    assert capfd.readouterr().out == "shown"
    monkeypatch.chdir(tmp_path)
    assert once.call_once(os.getcwd) == str(tmp_path)
