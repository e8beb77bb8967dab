"""What a user binds late, checked and brought into one form."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...formats.errors import UsageError
from ..files import StrPath, read_file
from ..linking import Walk
from ..model import Image
from ..names import answers_to, demangle
from ..resolution import Resolution
from .constants import by_symbol
from .values import hashable

_IR_SUFFIXES = (".ll", ".bc")


class Definition(NamedTuple):
    """A function of an IR module, given by path or as bytes.

    Without a name, it is the placeholder's namesake, or else the module's only visible function.
    """

    module: StrPath | bytes
    name: str | None = None


class PlugIn(NamedTuple):
    label: str
    data: bytes
    name: str | None


Functions = Mapping[str, "str | StrPath | Definition | Sequence[str | StrPath | Definition]"]
Transform = Callable[[Any], Any]


class Request(NamedTuple):
    """All that decides what is built for one kernel."""

    choice: Resolution
    images: tuple[Image, ...]
    constants: Mapping[str, Any]  # by their names in the property sets
    functions: Mapping[str, Sequence[str | PlugIn]]
    arguments: Mapping[int, Any]  # by their position in the source
    transform: Transform | None

    @property
    def kernel(self) -> str:
        return self.choice.kernel

    @property
    def edits_ir(self) -> bool:
        return bool(self.functions or self.arguments or self.transform)

    def bindings_key(self) -> tuple[Any, ...]:
        return (
            self.kernel,
            tuple(sorted((name, hashable(value)) for name, value in self.constants.items())),
            tuple(sorted((name, tuple(items)) for name, items in self.functions.items())),
            tuple(sorted((index, hashable(value)) for index, value in self.arguments.items())),
            tuple(tuple(values.items()) for values in self.choice.constants.values()),
        )


def request(
    choice: Resolution,
    constants: Mapping[str, Any] | None,
    functions: Functions | None,
    arguments: Mapping[int, Any] | None,
    transform: Transform | None,
) -> Request:
    sequences = {
        name: [_definition(one) for one in (given if type(given) in (list, tuple) else [given])]  # type: ignore[union-attr,arg-type]
        for name, given in (functions or {}).items()
    }
    _refuse_failure(choice, sequences)
    images = dict.fromkeys(choice.images)
    for name in (
        one for sequence in sequences.values() for one in sequence if isinstance(one, str)
    ):
        images |= _exporting(choice, name)
    values = by_symbol(images, constants or {})
    return Request(choice, tuple(images), values, sequences, dict(arguments or {}), transform)


def _definition(given: str | StrPath | Definition) -> str | PlugIn:
    """Text is a function's name, unless it is `file.ll` or `file.bc`, with or without `:name`."""
    if isinstance(given, str):
        cuts = (given.partition(f"{suffix}:") for suffix in _IR_SUFFIXES)
        named = [Definition(path + cut[:-1], name) for path, cut, name in cuts if cut]
        if not (named or given.endswith(_IR_SUFFIXES)):
            return given
        given = named[0] if named else Definition(given)
    module, name = given if isinstance(given, Definition) else (given, None)
    if isinstance(module, bytes):
        return PlugIn("<bytes>", module, name)
    return PlugIn(os.fspath(module), read_file(os.fspath(module)), name)


def _refuse_failure(choice: Resolution, placeholders: Mapping[str, object]) -> None:
    """A placeholder without a body may have been listed as an import; it is bound here."""
    missing = [one.symbol for one in choice.imports if one.image is None]
    bound = {symbol for symbol in missing if any(answers_to(symbol, name) for name in placeholders)}
    problems = [
        p for p in choice.problems if not any(f"imports {demangle(s)}," in p for s in bound)
    ]
    undecided = any(add_on.real is None for add_on in choice.add_ons) or any(
        None in values.values() for values in choice.constants.values()
    )
    if problems or undecided:
        why = "; ".join(problems or choice.unknowns)
        raise UsageError(f"{demangle(choice.kernel)} does not run on {choice.device.name}: {why}")
    if choice.main and choice.main.fields.get("before_link"):
        raise UsageError(f"{choice.main.origin}: is IR from before the device link; split it first")


def _exporting(choice: Resolution, name: str) -> dict[Image, None]:
    """The image that exports a function, with all that it needs, unless one at hand does."""
    if choice.program is None or choice.main is None:
        return {}
    symbols = [symbol for symbol in choice.program.own.exports if answers_to(symbol, name)]
    for symbol in (
        symbols
        if all(s not in i.properties.exports for i in choice.images for s in symbols)
        else ()
    ):
        for image in choice.program.exporters(symbol):
            if image.target == choice.main.target and not image.properties.add_on:
                return Walk(choice.program, choice.device, image, conditions=True).images
    return {}
