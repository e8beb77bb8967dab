"""Values that skip typer's converters reach a command just as those would give them."""

import subprocess
import sys
from importlib import import_module

import pytest
import typer

from offbin.cli.commands import COMMANDS
from offbin.cli.options.plain import pass_plain_values
from support import FIXTURES

WORDS = ["a b", "", "0", "007", "12", "-1", "+3", "1_0", "\u0663", "1.5", "9" * 30]


def outcome(command, number, given):
    try:
        return repr(command.params[number].process_value(typer.Context(command), given))
    except typer.TyperException as error:
        return error.format_message()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_parameter_gets_what_typer_would_give(name):
    function = import_module(f"offbin.cli.commands.{name}").command
    app = typer.Typer(add_completion=False)
    app.command()(function)
    usual, spared = typer.main.get_command(app), typer.main.get_command(app)
    pass_plain_values(spared, function)
    for number, parameter in enumerate(usual.params):
        is_list = parameter.multiple or parameter.nargs != 1
        values = [(), *((word, "1") for word in WORDS)] if is_list else WORDS
        for given in (None, parameter.default, *values):
            assert outcome(spared, number, given) == outcome(usual, number, given)


def test_a_usual_command_line_does_not_import_pydantic(tmp_path):
    words = ["ls", str(FIXTURES / "sycl/features.zstd"), "--image", "1", "--json"]
    code = f"import sys; from offbin.cli.main import run; run({words}); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert '"index": 1' in printed
    assert "pydantic" not in printed
