"""The command-line syntax of LLVM's tools: one or two dashes, `=` or a space, and @files."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence

from ...formats.base.errors import OffbinError, UsageError
from ..render.terminal import reporting_warnings, safe

_BOOLEANS = {"true": True, "True": True, "TRUE": True, "1": True}
_BOOLEANS |= {"false": False, "False": False, "FALSE": False, "0": False}


class Arguments:
    """A parsed command line.

    `items` has each option's name and value in order; a positional argument's name is "".
    """

    def __init__(
        self, words: Sequence[str], with_value: Collection[str], flags: Collection[str]
    ) -> None:
        self.items: list[tuple[str, str]] = []
        remaining = _expanded(words)
        for word in remaining:
            if word == "--":
                self.items += [("", rest) for rest in remaining]
            elif word == "-" or not word.startswith("-"):
                self.items.append(("", word))
            else:
                name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
                if name in with_value:
                    given = value if equals else next(remaining, None)
                    if given is None:
                        raise UsageError(f"for the --{name} option: requires a value!")
                    self.items.append((name, given))
                elif name not in (*flags, "help", "h", "version"):
                    raise UsageError(f"Unknown command line argument '{word}'")
                elif equals and value not in _BOOLEANS:
                    raise UsageError(f"for the --{name} option: '{value}' is no boolean value")
                else:
                    self.items.append((name, value if equals else "1"))

    def all(self, name: str) -> list[str]:
        """Return every value of an option, in order."""
        return [value for given, value in self.items if given == name]

    def listed(self, name: str) -> list[str]:
        """Return every item of an option whose values are separated by commas."""
        return [item for value in self.all(name) for item in value.split(",")]

    def last(self, name: str, default: str | None = None) -> str | None:
        """Return an option's last value, or `default`."""
        return next(reversed(self.all(name)), default)

    def output(self) -> str:
        """Return the value of `-o`, which must be given."""
        if (path := self.last("o")) is None:
            raise UsageError("for the -o option: must be specified at least once!")
        return path

    def flag(self, name: str, default: bool = False) -> bool:
        """Return a flag's last setting, or `default`."""
        return _BOOLEANS[self.last(name) or str(default)]


def _expanded(words: Sequence[str]) -> Iterator[str]:
    if not any(word.startswith("@") for word in words):
        yield from words
        return
    from ...bundler.system.toolchain import expanded

    for word in expanded(words):
        if word.startswith("@") and os.path.isfile(word[1:]):
            raise UsageError(f"{word[1:]}: response files are nested too deeply")
        yield word


def say(text: str) -> None:
    """Print a line on stderr, after the program's name."""
    print(f"{os.path.basename(sys.argv[0])}: {safe(text)}", file=sys.stderr)


def warn(text: str) -> None:
    """Print a warning on stderr."""
    say(f"warning: {text}")


def run(
    tool: Callable[[Arguments], int],
    usage: str,
    with_value: Collection[str],
    flags: Collection[str],
    words: Sequence[str],
) -> int:
    """Run a tool and return its status. An error is one line on stderr and status 1."""
    try:
        arguments = Arguments(words, with_value, flags)
        if arguments.flag("help") or arguments.flag("h"):
            print(usage.strip())
            return 0
        if arguments.flag("version"):
            from importlib.metadata import version

            print(f"{os.path.basename(sys.argv[0])} (offbin {version('offbin')})")
            return 0
        with reporting_warnings(say):
            status = tool(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        raise
    except OffbinError as error:
        message = str(error)
    except OSError as error:
        message = f"'{error.filename or '-'}': {error.strerror}"
    except MemoryError:
        message = "out of memory"
    say(f"error: {message}")
    return 1
