"""The tutorial, followed with the real compiler and runtime."""

from support.pages import TUTORIAL, check_examples


def test_each_step_gives_the_output_shown(dpcpp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_examples(TUTORIAL, dpcpp.env)
