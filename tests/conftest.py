import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the toolchains are installed, only the lack of a GPU excuses a test."""
    report = yield
    strict = os.environ.get("OFFBIN_REQUIRE_TOOLCHAINS")
    if strict and report.skipped and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"skipped, though the toolchains are required: {report.longrepr}"
    return report
