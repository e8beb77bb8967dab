"""The distribution: what goes into the wheel, and the public names."""

import ast
import subprocess
import sys
import tomllib

import pytest

import offbin
from support import ROOT


def test_every_source_folder_is_a_listed_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        path.parent.relative_to(ROOT)
        for layer in ("formats", "bundler", "cli")
        for path in (ROOT / layer).rglob("*.py")
    }
    assert set(listed) == {"offbin", *(".".join(["offbin", *folder.parts]) for folder in folders)}


@pytest.mark.parametrize("name", dir(offbin))
def test_public_name_loads(name):
    assert getattr(offbin, name) is not None


def test_type_checkers_see_the_same_names():
    tree = ast.parse((ROOT / "__init__.py").read_text())
    declared = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert declared - {None} == set(dir(offbin))


def test_unknown_name_is_an_attribute_error():
    assert not hasattr(offbin, "no_such_name")


def test_import_loads_nothing_else(tmp_path):
    code = "import sys; old = set(sys.modules); import offbin; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert loaded.split() == ["offbin"]
