"""What fails on any device when a file's images are linked and registered, by `resolve`'s rules."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...formats.base.graph import reached
from ..model.file import FatBinary
from ..model.image import Image
from ..resolving import symbols, virtual_sets
from ..resolving.clashes import Odds, Process
from ..resolving.index import Libraries, SearchPath
from ..resolving.linked import lacks_selector, unlinkable
from ..resolving.linking import is_rival
from ..resolving.problem import Cause, Problem
from ..targets.intel import GPU_FAMILY
from ..targets.target import SPIRV


class Flaw(NamedTuple):
    """A fault's kind and message; or, unless `is_certain`, a note."""

    kind: str
    message: str
    is_certain: bool = True


def of_file(file: FatBinary, libraries: Libraries, process: Process) -> Iterator[Flaw]:
    """Yield the flaws of each image of a single file."""
    files = SearchPath(file, libraries)
    for image in file.images:
        for kind, text, is_certain in _of_image(files, image, process):
            yield Flaw(kind, f"{image.origin}: {text}", is_certain)


def _of_image(files: SearchPath, image: Image, process: Process) -> Iterator[Flaw]:
    if symbols.undefined(files, image):
        found = symbols.gaps(files, [image], _within_reach(files, image), on_cpu=True)
        yield from (Flaw("undefined", problem.reason) for problem in found.problems)
        yield from (Flaw("undefined", text, False) for text in found.unknowns)
    if image.kernels and image.target == SPIRV:
        if files.once(_may_define_twice):
            yield from _defined_twice(files, image)
        if misread := virtual_sets.misread(files, image, _sure_providers(files, image)):
            yield Flaw("link", misread.reason)
    if lacks_selector(files, image):
        yield Flaw("add-ons", Problem(Cause.NO_SELECTOR).reason)
    if image.kernels and (problem := unlinkable(image)) and problem.offer != GPU_FAMILY:
        yield Flaw("imports", problem.reason)
    if process.registers(image):
        yield from (Flaw("clash", problem.reason) for problem in process.of_variables(image))
        for kernel in image.kernels:
            if clash := process.of_kernel(kernel, image, lambda one: one.target == image.target):
                yield Flaw("clash", clash.problem.reason, clash.odds is Odds.CERTAIN)


def _defined_twice(files: SearchPath, main: Image) -> Iterator[Flaw]:
    link = _sure_link(files, main)
    if twice := list(symbols.defined_twice(files, link)):
        imports = {symbol for image in link for symbol in image.properties.imports}
        is_certain = not any(_hangs_on_load_order(files, symbol) for symbol in imports)
        when = "" if is_certain else "in one order of its libraries, "
        yield from (Flaw("clash", f"{when}in its link, {one}", is_certain) for one, _ in twice)


def _hangs_on_load_order(files: SearchPath, symbol: str) -> bool:
    """Return whether the files leave open which library's code the symbol comes from."""
    exporters = [one for one in files.exporters(symbol) if one.target == SPIRV]
    return any(is_rival(files, one, exporters[-1]) for one in exporters[:-1])


def _is_sure(image: Image, main: Image) -> bool:
    """Return whether `image` can be linked with `main` on every device that runs that."""
    sets, has = image.properties, main.properties.requirements.aspects
    fits = all(aspect in has for aspect in sets.requirements.aspects)
    return fits and image.target == main.target and not sets.add_on


def _providers(files: SearchPath, names: Iterable[str]) -> list[Image]:
    return [image for name in names for image in files.providers(name)]


def _sure_providers(files: SearchPath, main: Image) -> list[Image]:
    providers = _providers(files, main.properties.used_virtual_sets)
    return [image for image in providers if _is_sure(image, main)]


def _last_exporter(files: SearchPath, symbol: str) -> Image | None:
    return next((one for one in reversed(files.exporters(symbol)) if one.target == SPIRV), None)


def _imported_from(files: SearchPath, image: Image) -> Iterator[Image]:
    return filter(None, (_last_exporter(files, symbol) for symbol in image.properties.imports))


def _sure_link(files: SearchPath, main: Image) -> Iterable[Image]:
    """Return what a SPIR-V image is linked with on every device that it runs on."""
    own = set(main.kernels)
    users = virtual_sets.users(files, main.properties.used_virtual_sets)
    fellows = [one for one in users if own.isdisjoint(one.kernels) and _is_sure(one, main)]
    return reached(
        [main, *fellows, *_sure_providers(files, main)],
        lambda image: (one for one in _imported_from(files, image) if _is_sure(one, main)),
    )


def _may_define_twice(files: SearchPath) -> bool:
    """Judge the links of all the file's images as one, which mostly spares a walk of each."""
    own = [image for image in files.own.scopes if image.target == SPIRV]
    names = dict.fromkeys(name for image in own for name in image.properties.used_virtual_sets)
    starts = [image for image in own if image.kernels or image.properties.used_virtual_sets]
    starts += (image for image in _providers(files, names) if image.target == SPIRV)
    linked = reached(starts, lambda image: _imported_from(files, image))
    return symbols.may_define_twice(files, linked)


def _within_reach(files: SearchPath, image: Image) -> Iterator[frozenset[str]]:
    """Yield what is defined by the images that a runtime may link one with, on any device."""
    sets, family = image.properties, image.parsed_target.family
    if sets.add_on or sets.add_ons or sets.exports or sets.provided_virtual_sets:
        yield files.once(_defined_in_file, family)
    for name in sets.used_virtual_sets:
        yield files.once(_defined_with_set, name, family)
    for other in dict.fromkeys(one for symbol in sets.imports for one in files.exporters(symbol)):
        if other.parsed_target.family == family:
            yield files.remembered(symbols.definitions, other)


def _defined_in_file(files: SearchPath, family: str) -> frozenset[str]:
    return _defined(files.own.scopes, family)


def _defined_with_set(files: SearchPath, name: str, family: str) -> frozenset[str]:
    return _defined([*virtual_sets.users(files, [name]), *files.providers(name)], family)


def _defined(images: Iterable[Image], family: str) -> frozenset[str]:
    own = (image for image in images if image.parsed_target.family == family)
    return frozenset[str]().union(*map(symbols.definitions, own))
