"""Reading the commands that `icpx -###` printed, as recorded in fixtures/cc/plans."""

import re

import pytest

from offbin.bundler.compiling.cc.plan import Command, NotUnderstoodError, parse, waves
from support import FIXTURES

TEMPORARY = "/build/steps"
BUNDLER, LINKER = "clang-offload-bundler", "x86_64-conda-linux-gnu-ld"


def printed(name):
    return (FIXTURES / "cc/plans" / f"{name}.txt").read_text()


def planned(name):
    return parse(printed(name), TEMPORARY)


def tools(commands):
    return [command.tool for command in commands]


def test_link_is_divided_around_the_device_work():
    plan = planned("jit")
    assert (tools(plan.before), tools(plan.after)) == ([BUNDLER, BUNDLER], [LINKER])
    assert tools(plan.device_link.commands) == [
        "spirv-to-ir-wrapper",
        "llvm-link",
        "llvm-link",
        "sycl-post-link",
        "file-table-tform",
        "llvm-foreach",
        "file-table-tform",
        "clang-offload-wrapper",
        "clang",
    ]
    assert plan.device_link.inputs == [plan.before[1].writes[1]]
    assert plan.after[0].reads == (plan.before[0].writes[0], *plan.device_link.results)
    assert plan.diagnostics == ""


def test_archives_are_lists_and_the_trial_link_comes_first():
    plan = planned("two-targets-and-archive")
    link = plan.device_link
    assert tools(plan.before) == [BUNDLER, BUNDLER, LINKER, "clang-offload-deps", BUNDLER]
    assert link.lists == set(plan.before[-1].writes) < set(link.inputs)
    assert (len(link.inputs), len(link.results)) == (6, 2)


def test_driver_s_own_warning_is_kept():
    assert re.fullmatch(r"icpx: warning: linked binaries do not .*\n", planned("gpu").diagnostics)


def test_warning_in_colour_is_understood():
    coloured = "icpx: \x1b[0;1;35mwarning: \x1b[0m\x1b[1munused\x1b[0m\n"
    plan = parse(printed("jit").replace('\n "', f'\n{coloured} "', 1), TEMPORARY)
    assert plan.diagnostics == coloured


def test_host_compiler_reads_the_header_that_the_device_compiler_writes():
    device, footer, host = planned("one-step").before
    assert tools([device, footer, host]) == ["clang", "append-file", "g++"]
    assert set(host.reads) == {device.writes[0], *footer.writes}


def test_compiler_with_the_user_s_options_is_no_part_of_the_device_link():
    plan = planned("device-link-only")
    assert plan.device_link.commands[-1].tool == "clang-offload-wrapper"
    assert plan.after[0].words[1] == "-cc1"


def test_targets_advance_side_by_side():
    steps = waves(planned("two-targets-and-archive").device_link.commands)
    assert ["sycl-post-link"] * 2 in map(tools, steps)


def test_commands_that_name_one_file_keep_their_order():
    first, other = Command(("device",), (), ("header",)), Command(("other",), (), ("object",))
    second, host = Command(("device",), ("header",), ()), Command(("host",), ("header",), ())
    assert waves([first, second, host, other]) == [[first, other], [second], [host]]


def test_words_are_unquoted():
    odd = printed("jit").replace('"a.out"', '"a \\$\\"\\\\\n \\"b"')
    assert 'a $"\\\n "b' in parse(odd, TEMPORARY).after[0].words


def test_temporary_folder_may_have_any_name():
    folder = "/a b,c=d/-o"
    plan = parse(printed("two-targets-and-archive").replace(TEMPORARY, folder), folder)
    assert len(plan.device_link.inputs) == 6


@pytest.mark.parametrize(
    ("name", "reason"), [("archive-without-rdc", "unknown way"), ("kept-images", "to be kept")]
)
def test_other_shapes_are_left_to_the_driver(name, reason):
    with pytest.raises(NotUnderstoodError, match=reason):
        planned(name)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('/llvm-link"', '/aoc"', "unknown tool"),
        ('"--suppress-warnings"', f'"@{TEMPORARY}/list.txt"', "the driver itself writes"),
        ('"--out-ext=spv"', '"--out-increment=a.prj"', "unknown way"),
        ('/clang-offload-wrapper"', '/llvm-link"', "no device link"),
        ('"a.out"\x20', '"a.out" > log ', "the driver printed"),
        ('"a.out"', f'"{"x" * 600_000}"', "so long"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_unknown_is_left_to_the_driver(old, new, reason):
    with pytest.raises(NotUnderstoodError, match=reason):
        parse(printed("jit").replace(old, new), TEMPORARY)
