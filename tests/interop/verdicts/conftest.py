"""The folder of objects that all workers share, and the score at the end of the run."""

import os
from collections import Counter, defaultdict
from itertools import chain

import pytest


@pytest.fixture(scope="session")
def objects(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "verdicts"
    folder.mkdir(exist_ok=True)
    return folder


def pytest_terminal_summary(terminalreporter):
    scores = defaultdict(Counter)
    for report in chain.from_iterable(terminalreporter.stats.values()):
        facts = dict(getattr(report, "user_properties", ()))
        if "disagreements" in facts and report.when == "call":
            has_failed = any(any(one.values()) for one in facts["outcomes"].values())
            verdict = (
                "disagree" if facts["disagreements"] else "doubt" if facts["doubts"] else "agree"
            )
            scores[report.fspath].update(["programs", verdict, *["fail somewhere"] * has_failed])
    for path, score in sorted(scores.items()):
        words = ("programs", "fail somewhere", "agree", "doubt", "disagree")
        terminalreporter.line(f"{path}: " + ", ".join(f"{score[word]} {word}" for word in words))
