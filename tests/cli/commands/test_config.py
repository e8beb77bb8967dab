"""`offbin config`."""

import json
from pathlib import Path

import offbin
from support.command import run


def test_each_folder_holds_what_a_build_looks_for():
    for option, name in ("include", "offbin/if_device_has.hpp"), ("cmake", "offbinConfig.cmake"):
        (folder,) = run("config", f"--{option}-dir").out.splitlines()
        assert Path(folder, name).is_file()


def test_text_and_json_give_all_that_python_does():
    config = offbin.config()
    assert json.loads(run("config", "--json").out) == {"schema": 1, **config._asdict()}
    assert [line.split(None, 1)[1] for line in run("config").out.splitlines()] == list(config)
    assert Path(config.forced_header).is_file()
    assert Path(config.override_dir, "sycl").is_dir()


def test_two_choices_are_refused():
    assert run("config", "--cmake-dir", "--include-dir").status == 2
