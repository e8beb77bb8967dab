"""What fails on any device when a file's images are linked and registered, by `resolve`'s rules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.file import FatBinary
from ..model.image import Image
from ..resolving import symbols, virtual_sets
from ..resolving.clashes import Odds, Process
from ..resolving.index import SearchPath
from ..resolving.linked import lacks_selector, unlinkable
from ..resolving.problem import Cause, Problem
from ..targets.intel import GPU_FAMILY
from ..targets.target import SPIRV


class Flaw(NamedTuple):
    """A fault's kind and message; or, unless `is_certain`, a note."""

    kind: str
    message: str
    is_certain: bool = True


def of_file(file: FatBinary, libraries: Sequence[FatBinary], process: Process) -> Iterator[Flaw]:
    """Yield the flaws of each image of a single file."""
    files = SearchPath(file, libraries)
    for image in file.images:
        for kind, text, is_certain in _of_image(files, image, process):
            yield Flaw(kind, f"{image.origin}: {text}", is_certain)


def _of_image(files: SearchPath, image: Image, process: Process) -> Iterator[Flaw]:
    if symbols.undefined(files, image):
        found = symbols.gaps(files, [image], _partners(files, image), on_cpu=True)
        yield from (Flaw("undefined", problem.reason) for problem in found.problems)
        yield from (Flaw("undefined", text, False) for text in found.unknowns)
    if image.kernels and image.target == SPIRV and len(linked := _sure_link(files, image)) > 1:
        twice = symbols.defined_twice(files, linked)
        yield from (Flaw("clash", f"in its link, {problem}") for problem, _ in twice)
        if misread := virtual_sets.misread(files, image, linked):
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


def _sure_link(files: SearchPath, main: Image) -> list[Image]:
    """Return what an image is linked with on every device that it runs on."""
    has = set(main.properties.requirements.aspects)

    def is_sure(image: Image) -> bool:
        sets = image.properties
        return has.issuperset(sets.requirements.aspects) and not sets.add_on

    fellows = virtual_sets.fellow_users(files, [main])
    found = [one for one in fellows if set(one.kernels).isdisjoint(main.kernels)]
    found += [one for name in main.properties.used_virtual_sets for one in files.providers(name)]
    linked = [main, *(one for one in found if one.target == main.target and is_sure(one))]
    for image in linked:
        for symbol in image.properties.imports:
            last = [one for one in files.exporters(symbol) if one.target == main.target][-1:]
            linked += [one for one in last if is_sure(one) and one not in linked]
    return linked


def _partners(files: SearchPath, image: Image) -> list[Image]:
    """Return the images that the runtime may link an image with, on one device or another."""
    sets = image.properties
    has_ties = sets.add_on or sets.add_ons or sets.exports or sets.provided_virtual_sets
    found = list(files.own.scopes) if has_ties else []
    found += virtual_sets.fellow_users(files, [image])
    found += [one for symbol in sets.imports for one in files.exporters(symbol)]
    found += [one for name in sets.used_virtual_sets for one in files.providers(name)]
    return [one for one in found if one.parsed_target.family == image.parsed_target.family]
