"""The distribution: what goes into the wheel, and the public names."""

import ast
import inspect
import re
import subprocess
import sys
import tomllib
from functools import cached_property
from pathlib import Path
from types import FunctionType

import pytest

import offbin
from support import FIXTURES, ROOT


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


def public_members(owner):
    own = {name: value for name, value in vars(owner).items() if not name.startswith("_")}
    kinds = (FunctionType, property, cached_property, staticmethod, classmethod)
    return {name: value for name, value in own.items() if isinstance(value, kinds)}


@pytest.mark.parametrize("name", offbin.__all__)
def test_public_name_is_documented(name):
    value = getattr(offbin, name)
    if isinstance(value, FunctionType):
        assert value.__doc__.partition("\n")[0].endswith(".")
        for parameter in inspect.signature(value).parameters:
            assert f"{parameter}:" in value.__doc__
    elif isinstance(value, type):
        assert not value.__doc__.startswith(f"{name}(")  # as for a named tuple without one
        assert [key for key, member in public_members(value).items() if not member.__doc__] == []


def test_public_functions_return_exported_types():
    functions = [
        f for name in offbin.__all__ if isinstance(f := getattr(offbin, name), FunctionType)
    ]
    returned = " ".join(str(inspect.signature(f).return_annotation) for f in functions)
    names = set(re.findall(r"offbin\.[\w.]+\.(\w+)", returned))
    assert "Outcome" in names
    assert names <= set(offbin.__all__)


def test_a_listing_imports_no_editor_writer_or_large_library(tmp_path):
    code = (
        "import sys; from offbin.cli.main import run; "
        f"run(['ls', {str(FIXTURES / 'cuda/two_tus.so')!r}]); print(*sys.modules, file=sys.stderr)"
    )
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    modules = ran.stderr.split()
    unwanted = (
        r"^(llvmlite|elftools|rich|numpy|zstandard)|^offbin.*\.(edit|write|rewrite|resolving|ir)\b"
    )
    assert "offbin.bundler.containers.cuda.read" in modules
    assert [name for name in modules if re.search(unwanted, name)] == []
    assert sum(name.startswith("offbin") for name in modules) <= 71


def test_no_module_uses_the_cached_property_that_can_hang_a_forked_worker():
    root = Path(offbin.__file__).parent
    sources = (path for top in ("formats", "bundler", "cli") for path in (root / top).rglob("*.py"))
    pattern = r"functools( import .*|\.)cached_property"
    assert [path.name for path in sources if re.search(pattern, path.read_text())] == ["lazy.py"]
