"""What a user binds late, checked and brought into one form."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ...formats.base.errors import OffbinWarning, UnsupportedError, UsageError
from ..model.constants import by_symbol
from ..model.image import Image
from ..model.names import answers_to, short_name, shortened
from ..model.values import hashable
from ..resolving.linking import Walk
from ..resolving.problem import Cause
from ..resolving.resolution import Resolution
from ..system.files import StrPath, read_file

_IR_SUFFIXES = (".ll", ".bc")


class Definition(NamedTuple):
    """A function in an LLVM IR module, for the `functions` argument of `load()` and `link()`.

    Attributes:
        module: the path of the module, or its bitcode or text as bytes.
        name: the function's mangled or source name. The default is the function that has the
            placeholder's name, or else the module's only visible function.
    """

    module: StrPath | bytes
    name: str | None = None


class PlugIn(NamedTuple):
    """A `Definition` whose module has been read. `label` is its path, or stands for its bytes."""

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
        """The kernel's mangled name."""
        return self.choice.kernel

    @property
    def edits_ir(self) -> bool:
        """Whether something is bound that can only be bound in LLVM IR."""
        return bool(self.functions or self.arguments or self.transform)

    @property
    def sources(self) -> tuple[str, ...]:
        """The paths of the files that the images and plug-ins were read from."""
        definitions = (one for sequence in self.functions.values() for one in sequence)
        plug_ins = (one.label for one in definitions if isinstance(one, PlugIn))
        return (*(path for image in self.images for path in image.sources), *plug_ins)

    def warn_of_unused(self, placeholders: Iterable[str]) -> None:
        """Warn of each placeholder that was given a definition, but is not in the code."""
        for name in placeholders:
            message = (
                f"{short_name(self.kernel)} has no function {name}, so its definition is unused"
            )
            warnings.warn(message, OffbinWarning, stacklevel=3)

    def bindings_key(self) -> tuple[Any, ...]:
        """Return a hashable key for the kernel and all that is bound, except the transform."""
        return (
            self.kernel,
            tuple(sorted((name, hashable(value)) for name, value in self.constants.items())),
            tuple((name, tuple(items)) for name, items in self.functions.items()),  # the last wins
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
    """Return the request for a choice and its bindings, or raise if they cannot be built."""
    sequences = {name: _sequence(given) for name, given in (functions or {}).items()}
    _refuse_failure(choice, sequences)
    if not all(type(index) is int for index in arguments or ()):
        raise UsageError("an argument is specialized by its position, counted from 0")
    images = dict.fromkeys(choice.images)
    # A placeholder's own image shows whether the compiler may have inlined its default body.
    for one in chain(*sequences.values(), sequences):
        if isinstance(one, str):
            images |= _exporting(choice, one)
    values = by_symbol(_on_any_device(choice, images), constants) if constants else {}
    return Request(choice, tuple(images), values, sequences, dict(arguments or {}), transform)


def _on_any_device(choice: Resolution, images: Iterable[Image]) -> list[Image]:
    """Return the images and all their add-ons, so that one set of constants suits any device."""
    found = list(images)
    if choice.search_path is not None:
        for image in found:
            for pair_id in image.properties.add_ons:
                halves = choice.search_path.pair(image, pair_id).values()
                found += [half for half in halves if half not in found]
    return found


def _sequence(given: Any) -> list[str | PlugIn]:
    return list(map(_definition, given if type(given) in (list, tuple) else [given]))


def _definition(given: str | StrPath | Definition) -> str | PlugIn:
    """Return a definition as the name of a device function, or as a plug-in.

    Text is a function's name, unless it is `file.ll` or `file.bc`, with or without `:name`.
    """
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


def refuse_undefined(names: Sequence[str], backend: str) -> None:
    """Raise an UnsupportedError if there are `names`, which the kernel uses and nothing defines.

    This must come before code is generated: LLVM aborts on some, and drivers crash on others.
    """
    if names:
        listed = ", ".join(shortened(names).values())
        raise UnsupportedError(
            f"uses {listed}, which nothing defines and {backend} does not provide"
        )


def has_undecided_condition(choice: Resolution) -> bool:
    """Return whether the device leaves open an add-on, or a constant that holds a condition."""
    return any(add_on.real is None for add_on in choice.add_ons) or any(
        None in values.values() for values in choice.constants.values()
    )


def _refuse_failure(choice: Resolution, placeholders: Mapping[str, object]) -> None:
    """Raise unless the kernel runs, once the placeholders that it imports have been bound."""
    unbound = [
        problem
        for problem in choice.causes
        if problem.cause is not Cause.MISSING_IMPORT
        or not any(answers_to(problem.subject, name) for name in placeholders)
    ]
    undefined = [
        one.subject
        for one in unbound
        if one.cause is Cause.MISSING_IMPORT
        and not (one.image and one.subject in one.image.properties.imports)
    ]
    refuse_undefined(undefined, choice.device.backend or choice.device.name)
    problems = list(map(str, unbound))
    if problems or has_undecided_condition(choice):
        why = "; ".join(problems or choice.unknowns)
        raise UsageError(f"{short_name(choice.kernel)} does not run on {choice.device.name}: {why}")
    if choice.main and choice.main.before_link:
        raise UsageError("is IR from before the device link; split it first").at(choice.main.origin)


def _exporting(choice: Resolution, name: str) -> dict[Image, None]:
    """Return the image that exports a function, and all it needs; none if a chosen one does."""
    if choice.search_path is None or choice.main is None:
        return {}
    symbols = [symbol for symbol in choice.search_path.own.exports if answers_to(symbol, name)]
    if any(symbol in image.properties.exports for image in choice.images for symbol in symbols):
        return {}
    for symbol in symbols:
        for image in choice.search_path.exporters(symbol):
            if image.target == choice.main.target and not image.properties.add_on:
                return Walk(choice.search_path, choice.device, image, conditions=True).images
    return {}
