import pytest

from support.mock_cuda import mock  # noqa: F401 (a fixture)
from support.toolchains import Dpcpp, MissingToolchainError, Toolchain


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except MissingToolchainError as missing:
        pytest.skip(str(missing))


def _or_skip(make, *arguments):
    try:
        return make(*arguments)
    except MissingToolchainError as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def dpcpp():
    return _or_skip(Dpcpp)


@pytest.fixture(scope="session")
def runtime_2026():
    return _or_skip(Toolchain, "runtime-2026")
