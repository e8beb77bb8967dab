"""docs/python.md, which docs/make_python.py writes from the docstrings."""

import ast
import re
import runpy

import pytest

import offbin
from support import ROOT

MAKER = runpy.run_path(str(ROOT / "docs/make_python.py"))
PAGE = (ROOT / "docs/python.md").read_text()
ANCHORS = [MAKER["anchor"](title) for title in re.findall("^#+ (.*)", PAGE, re.MULTILINE)]


def test_page_is_what_the_docstrings_give():
    is_current = MAKER["page"]() == PAGE  # pytest would take minutes to show the difference
    assert is_current, "docs/python.md is out of date; run `make docs`"


def test_each_name_has_an_anchor_of_its_own():
    assert len(set(ANCHORS)) == len(ANCHORS)
    assert {name.lower() for name in offbin.__all__} <= set(ANCHORS)
    assert PAGE.count("\n### ") == len(offbin.__all__)


def test_a_function_keeps_the_anchor_that_a_class_would_share():
    assert "\n### check\n" in PAGE
    assert "[`Check`](#check-class)" in PAGE


def test_links_lead_to_headings():
    assert set(re.findall(r"\]\(#(.*?)\)", PAGE)) <= set(ANCHORS)


def test_members_that_are_left_out_exist():
    for name, members in MAKER["INTERNAL"].items():
        assert [one for one in members.split() if not hasattr(getattr(offbin, name), one)] == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("size: int", "Thing has no docstring"),
        ('"A thing."\n size: int', "Thing does not describe size"),
        ('"A thing."\n def __init__(self): self.size = 1', "Thing does not describe size"),
        ('"A thing."\n def grow(self): pass', "Thing.grow has no docstring"),
    ],
)
def test_undocumented_member_is_refused(body, message):
    (node,) = ast.parse(f"class Thing:\n {body}").body
    with pytest.raises(MAKER["UndocumentedError"], match=message):
        list(MAKER["class_entry"](object, node))


def test_public_name_without_a_group_is_refused(monkeypatch):
    monkeypatch.setattr(offbin, "__all__", sorted([*offbin.__all__, "novelty"]))
    with pytest.raises(MAKER["UndocumentedError"], match="novelty"):
        MAKER["page"]()
