"""The short cuts of a link with conditional calls, judged by the tools that they save."""

import itertools
from pathlib import Path

import pytest

from offbin.bundler.compiling.cc import lowering, translation
from offbin.bundler.compiling.cc.steps import Step
from offbin.formats.sycl import file_table, properties
from support.workshop import CORPUS

FLAGS = """
    -O2 -device-globals -properties -spec-const=native -split=kernel -emit-param-info -symbols
    -emit-only-kernels-as-entry-points -emit-exported-symbols -emit-imported-symbols -split-esimd
    -lower-esimd
"""
ADDED_FIRST = """
%struct.Added = type { i8 }
define spir_kernel void @added(ptr byval(%struct.Added) %closure) {
  call spir_func void @added_call_if_on_device_conditionally(ptr @act, ptr %closure, i32 -1, i32 6)
  ret void
}
define internal spir_func void @act(ptr %closure) {
  ret void
}
declare spir_func void @added_call_if_on_device_conditionally(ptr, ptr, i32, i32)
"""


@pytest.fixture
def lower(shop, tmp_path, monkeypatch):
    """Gives a function from IR to the rows of its table."""
    monkeypatch.setenv("OFFBIN_CACHE", str(tmp_path / "cache"))
    numbers = itertools.count()

    def rows_of(ir, *flags):
        (folder := tmp_path / str(next(numbers))).mkdir()
        table, tool = folder / "app.table", str(shop.tool("sycl-post-link"))
        assert lowering.lower(tool, [*FLAGS.split(), *flags], str(table), str(ir))
        rows = file_table.parse(table.read_bytes()).rows
        return [{column: Path(path) for column, path in row.cells.items()} for row in rows]

    return rows_of


def translator(shop, row):
    source, output = str(row["Code"]), str(row["Code"].with_suffix(".spv"))
    command = [str(shop.tool("llvm-spirv")), "-spirv-ext=+all", "-o", output, source]
    return Step(command, [source], [output])


def finished(row):
    sets = properties.parse(row["Properties"].read_bytes())
    return row["Code"].with_suffix(".spv").read_bytes(), sets, row["Symbols"].read_text()


def spy_on_steps(monkeypatch, module):
    seen, run_steps = [], module.run_steps
    monkeypatch.setattr(
        module, "run_steps", lambda steps, *_: seen.extend(steps) or run_steps(steps)
    )
    return seen


@pytest.mark.parametrize(
    ("name", "runs"),  # of sycl-post-link, and those of llvm-spirv that are saved
    [
        ("captures.O0", (1, 0)),
        ("nested.O2", (2, 16)),
        ("needs_fp16.O2", (2, 2)),
        ("state.O2", (2, 0)),
    ],
)
def test_images_are_those_of_the_tools(shop, lower, monkeypatch, name, runs):
    lowered, translated = (spy_on_steps(monkeypatch, one) for one in (lowering, translation))
    quick = lower(CORPUS / f"{name}.bc")
    assert translation.run_translations([translator(shop, row) for row in quick]).status == 0
    assert (len(lowered), len(quick) - len(translated)) == runs

    monkeypatch.setattr(lowering, "is_plain", lambda *_: False)
    slow = lower(CORPUS / f"{name}.bc")
    for row in slow:
        shop.run(*translator(shop, row).command)
    assert list(map(finished, quick)) == list(map(finished, slow))


def test_with_an_unknown_option_the_tool_finishes_every_image(lower, monkeypatch):
    lowered = spy_on_steps(monkeypatch, lowering)
    assert len(lower(CORPUS / "nested.O2.bc", "-emit-program-metadata")) == len(lowered)


def test_images_stay_the_same_when_other_code_changes(lower, tmp_path):
    text = (CORPUS / "captures.O2.ll").read_text()
    assert "%struct.Put " in text
    changed = text.replace("\ndefine ", f"\n{ADDED_FIRST}define ", 1)
    (ir := tmp_path / "changed.ll").write_text(changed.replace("%struct.Put", "%struct.Put.71"))
    before, after = (
        {row["Code"].read_bytes() for row in lower(one)} for one in (CORPUS / "captures.O2.ll", ir)
    )
    assert before < after
    assert len(after - before) == 3  # the new kernel, and its pair
