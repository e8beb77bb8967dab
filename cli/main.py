"""The entry point: picks the command, and turns every failure into one line and exit status 2."""

import sys
from importlib import import_module
from typing import Any

from .commands import COMMANDS
from .process import BROKEN_PIPE, ERROR, INTERRUPTED, finish

_CONTEXT = {"help_option_names": ["-h", "--help"]}


def main() -> None:
    """Run the command line of this process, and exit."""
    finish(lambda: run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    from ..formats.base.errors import OffbinError
    from .render.terminal import report, report_error, reporting_warnings

    try:
        with reporting_warnings():
            status = _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except (OffbinError, OSError) as error:
        report_error(error)
        return ERROR
    except MemoryError:
        report("error: out of memory")
        return ERROR
    return status


def _dispatch(arguments: list[str]) -> int:
    # A build starts `cc` for every source, and typer would take most of that time.
    if arguments[:1] == ["cc"] and (plain := _plain_cc(arguments[1:])):
        from ..bundler.compiling.cc.launcher import cc

        return cc(plain[0], **plain[1])
    return _run_with_typer(arguments)


def _plain_cc(words: list[str]) -> tuple[list[str], dict[str, Any]] | None:
    """Return the command and the keywords for `cc`, or None to leave the words to typer."""
    options: dict[str, Any] = {}
    while True:
        match words:
            case ["--jobs", number, *rest] if number.isdecimal():
                options["jobs"], words = int(number), rest
            case ["--for", device, *words]:
                options["device"] = device
            case ["--no-cache", *words]:
                options["cache"] = False
            case _:
                return (words, options) if words and not words[0].startswith("-") else None


def _run_with_typer(arguments: list[str]) -> int:
    import typer

    from ..formats.base.errors import UsageError

    chosen = arguments[0] if arguments and arguments[0] in COMMANDS else None
    app = typer.Typer(
        add_completion=chosen is None,
        context_settings=_CONTEXT,
        rich_markup_mode=None,
    )
    layout = None
    if any(name in arguments for name in _CONTEXT["help_option_names"]):
        from .help import CommandHelp

        layout = CommandHelp
    for name in [chosen] if chosen else COMMANDS:
        module = import_module(f".commands.{name}", __package__)
        context = {**_CONTEXT, **getattr(module, "CONTEXT", {})}
        summary = (module.command.__doc__ or "").partition("\n")[0]  # typer would cut it short
        app.command(name, cls=layout, context_settings=context, short_help=summary)(module.command)
    if not chosen:
        from .about import about
        from .help import GroupedHelp

        app.callback(cls=GroupedHelp)(about)
    command = typer.main.get_command(app)
    if chosen:
        from .options.plain import pass_plain_values

        pass_plain_values(command, module.command)
    program = f"offbin {chosen}" if chosen else "offbin"
    rest = arguments[1:] if chosen else arguments or ["--help"]
    try:
        return command.main(rest, program, standalone_mode=False) or 0
    except SystemExit as stop:
        # Typer exits with 1, our "no", when the reader of the output has gone.
        return BROKEN_PIPE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except typer.TyperException as error:
        message = getattr(error, "format_message", error.__str__)().rstrip(".")
        raise UsageError(f"{message}; see `{program} --help`") from None
