import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """No test reads or fills the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OFFBIN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("OFFBIN_CACHE_MB", raising=False)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the toolchains are installed, only the lack of a GPU excuses a test."""
    report = yield
    strict = os.environ.get("OFFBIN_REQUIRE_TOOLCHAINS")
    if strict and report.skipped and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"skipped, though the toolchains are required: {report.longrepr}"
    return report
