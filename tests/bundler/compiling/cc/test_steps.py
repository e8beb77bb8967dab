"""Steps through the cache, and the work of llvm-foreach."""

import os
from contextvars import copy_context
from pathlib import Path

import pytest

import offbin
from offbin.bundler.compiling.cc.foreach import ForEach
from offbin.bundler.compiling.cc.steps import Step, run_steps
from offbin.bundler.system.progress import progress
from support.steps import COPY


def test_only_changed_content_is_built_whatever_the_files_are_called(bench):
    run_steps([bench.step("a", "one"), bench.step("b", "two")], jobs=1)
    outcome = run_steps([bench.step("c", "two"), bench.step("d", "three")])
    assert outcome == (0, b"", b"")
    assert (bench.output("c"), bench.output("d")) == ("two", "three")
    assert bench.runs == ["one", "two", "three"]


def test_equal_inputs_are_built_once_and_the_largest_first(bench):
    contents = ["s", "largest", "s", "mid"]
    run_steps([bench.step(str(n), content) for n, content in enumerate(contents)], jobs=1)
    assert bench.runs == ["largest", "mid", "s"]
    assert [bench.output(str(n)) for n in range(4)] == contents


def test_warnings_come_again_in_order_and_name_this_link_s_files(bench):
    script = f'echo "in $1" >&2; cat "$1"; sleep 0.0$(wc -c < "$1"); echo "to $2" >&2; {COPY}'
    for first, second in ("ab", "cd"):
        outcome = run_steps([bench.step(first, "1", script), bench.step(second, "22", script)], 2)
        stems = [bench.folder / first, bench.folder / second]
        assert outcome.stdout == b"122"
        assert outcome.stderr.decode() == "".join(f"in {s}.in\nto {s}.out\n" for s in stems)
    assert len(bench.runs) == 2


def test_more_output_than_a_pipe_holds(bench):
    script = f"head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; {COPY}"
    outcome = run_steps([bench.step("a", "one", script)])
    assert (outcome.stdout, outcome.stderr) == (bytes(200_000), bytes(300_000))


@pytest.mark.parametrize(
    ("end", "status", "said"),
    [("echo no >&2; exit 3", 3, b"no\n"), ("kill -9 $$", 137, b"llvm-spirv: Killed\n")],
)
def test_failure_is_not_cached_and_stops_the_rest(bench, end, status, said):
    steps = [bench.step("a", "good one"), bench.step("b", "bad", f"{COPY}; {end}")]
    for _ in range(2):
        assert run_steps([*steps, bench.step("c", "x")], jobs=1) == (status, b"", said)
    assert bench.runs == ["good one", "bad", "bad"]


def test_missing_output_is_an_error_and_is_not_cached(bench):
    with pytest.raises(FileNotFoundError, match=r"a\.out"):
        run_steps([bench.step("a", "one", "true")])
    assert offbin.cache_usage().entries == 0


def test_unknown_tool_always_runs(bench):
    tool = bench.stand_in("other-tool")
    steps = [bench.step(name, "one", tool=tool) for name in "ab"]
    assert [run_steps(steps).status for _ in range(2)] == [0, 0]
    assert (len(bench.runs), bench.output("b")) == (4, "one")


def test_cache_switched_off_is_neither_read_nor_written(bench, monkeypatch):
    run_steps([bench.step("a", "one")])
    monkeypatch.setenv("OFFBIN_NO_CACHE", "1")
    run_steps([bench.step("a", "one"), bench.step("b", "two")], jobs=1)
    assert (bench.runs, offbin.cache_usage().entries) == (["one", "one", "two"], 1)


def test_relative_name_is_not_taken_out_of_an_option(bench):
    for name in ("O1", "O2"):
        Path(name).write_text("same")
        run_steps([Step([bench.tool, "-c", "echo $1 > $2", "sh", f"-{name}", "o"], [name], ["o"])])
        assert Path("o").read_text() == f"-{name}\n"


def test_folder_of_outputs_comes_back_with_its_table_rewritten(bench):
    script = 'cat "$1" > "$2/x_0.bc"; echo "$2/x_0.bc" > "$2/x.table"'
    for name in ("first", "second"):
        (folder := bench.folder / name).mkdir()
        step = bench.step(name, "code", script)
        run_steps([Step([*step.command[:-1], str(folder)], step.inputs, folder=str(folder))])
        assert (folder / "x.table").read_text() == f"{folder}/x_0.bc\n"
        assert (folder / "x_0.bc").read_text() == "code"
    assert bench.runs == ["code"]


def test_progress_counts_what_is_built(bench):
    shown = []

    def show(items, total):
        for item in items:
            yield item
            shown.append((item + 1, total))

    def link():
        progress.set(show)
        run_steps([bench.step(name, name) for name in "abc"])

    run_steps([bench.step("a", "a")])
    copy_context().run(link)
    assert shown == [(1, 2), (2, 2)]


LISTS = ["--in-file-list=in.txt", "--in-replace=IN", "--out-file-list=out.txt", "--out-replace=OUT"]


def test_for_each_lists_its_outputs_in_the_order_of_the_inputs(bench):
    inputs = [bench.step(name, name).inputs[0] for name in ("a", "longer", "b c")]
    Path("in.txt").write_text("\n".join(inputs) + "\n\n")
    command = [bench.tool, "-c", 'cat "$2" > "${1#-o=}"', "sh", "-o=OUT", "IN"]
    each = ForEach.parse([*LISTS, "--out-ext=spv", "--out-dir=.", "--jobs=3", "--", *command])
    assert (each.jobs, each.run().status) == (3, 0)
    outputs = Path("out.txt").read_text().splitlines()
    assert [Path(path).read_text() for path in outputs] == ["a", "longer", "b c"]
    assert all(path.endswith(".spv") for path in outputs)


def test_for_each_writes_no_list_after_a_failure(bench):
    Path("in.txt").write_text(bench.step("a", "a").inputs[0])
    assert ForEach.parse([*LISTS, "--", bench.tool, "-c", "exit 4", "IN", "OUT"]).run().status == 4
    assert not os.path.exists("out.txt")


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "--",
        "--out-increment=a.prj -- tool IN OUT",
        "--jobs=many -- tool IN OUT",
        "--out-replace=X -- tool IN OUT",
        "--in-file-list=more -- tool IN OUT",
        "--in-file-list=more --in-replace=MORE -- tool MORE IN OUT",
        "-- tool IN",
        "-- tool IN IN OUT",
        "-- tool IN,OUT",
    ],
)
def test_for_each_leaves_other_shapes_to_the_real_tool(rest):
    assert ForEach.parse([*LISTS, *rest.split()]) is None
