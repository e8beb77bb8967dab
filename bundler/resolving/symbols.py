"""What the code of linked images leaves undefined, or defines twice.

A driver builds or loads a whole image, so such a symbol fails every kernel in it, also those that
do not reach the symbol.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from ...formats.base.errors import within
from ...formats.base.region import decode_name
from ...formats.code import kinds
from ...formats.elf.symbols import SymbolTable
from ...formats.sycl.conditions import CALLER
from ...formats.sycl.set_names import DEVICELIB_MASK, EXPORTS, VIRTUAL_FUNCTIONS
from ..containers.rows import BARE_IMAGE, GCC, format_of
from ..model.file import File
from ..model.image import Image
from ..model.names import demangle
from ..targets.target import Kind
from .index import SearchPath
from .problem import Cause, Problem

LINK_REMEDY = "link with `offbin cc`, as well as compiling with it"
_DEFINE_REMEDY = "give the device link the object that defines it"
_EXPORT_REMEDY = "link with -fsycl-allow-device-image-dependencies, so that it is looked up"
_TWICE_REMEDY = "export each device function from one library only"
_INLINE_REMEDY = "define the virtual functions within their class"
_RUNTIME_LIBRARY = "__devicelib_"


class Gaps(NamedTuple):
    """What is wrong with the symbols of one link.

    Attributes:
        problems: each problem, with its remedy.
        unknowns: the symbols that a driver may or may not define, as sentences.
    """

    problems: dict[Problem, str]
    unknowns: list[str]


def undefined(files: SearchPath, image: Image) -> list[str]:
    """Return what an image uses, and that neither it, a driver nor the runtime's libraries define.

    What it lists as imported is left out: the runtime looks that up.
    """
    if image.before_link or image.loaded_by_host or not (names := image.payload.undefined()):
        return []
    sets = image.properties
    awaits_link = image.code_type is kinds.BITCODE and not (image.kind == Kind.SYCL and sets)
    # GCC's modules are parts of one program, which its own link has checked.
    if awaits_link or (row := format_of(files.place(image)[1])) is GCC:
        return []
    # An image that is named as an object, as GCC's libraries have PTX, is an input of a link.
    if row is BARE_IMAGE and (image.origin.file, *image.origin.members)[-1].endswith(".o"):
        return []
    if image.code_type is kinds.HOST_ELF:  # it is loaded into the host's process
        known = files.of_file(_dynamic_symbols, image) if image.kind == Kind.OPENMP else names
        return [name for name in names if name not in known]
    has_libraries, imports = takes_runtime_libraries(image), set(sets.imports)
    return [
        name
        for name in names
        if name not in imports and not (has_libraries and name.startswith(_RUNTIME_LIBRARY))
    ]


def takes_runtime_libraries(image: Image) -> bool:
    """Return whether the SYCL runtime links its own device libraries into an image."""
    return any(image.properties.decoded(DEVICELIB_MASK).values())


def _dynamic_symbols(file: File) -> Collection[str]:
    """Return what a host file offers to its process, or takes from its libraries."""
    if not (file.host and file.host.elf):
        return ()
    with within(file.origin):
        table = SymbolTable(file.host.elf.data, dynamic=True)
        return {*table.undefined(), *(symbol.name for symbol in table.defined())}


def definitions(image: Image) -> frozenset[str]:
    """Return what an image defines for the images that it is linked with."""
    from ...formats.code.spirv_module import SpirvModule
    from ...formats.llvm.definitions import defined

    names = {*image.properties.exports, *(image.symbols or ())}
    with within(image.origin):
        if image.code_type is kinds.SPIRV:
            names.update(SpirvModule(image.payload.read()).exports())
        elif image.code_type is kinds.BITCODE:
            names.update(map(decode_name, defined(image.payload.region())))
    return frozenset(names)


def gaps(
    files: SearchPath,
    images: Iterable[Image],
    defined: Iterable[frozenset[str]] = (),
    on_cpu: bool = False,
) -> Gaps:
    """Return what `images` leave undefined, where their link has the names in `defined`.

    `on_cpu` says that the device is, or may be, one of Intel's runtime for CPUs.
    """
    found = Gaps({}, [])
    wanted = [(image, name) for image in images for name in undefined(files, image)]
    lacking = {name for _, name in wanted}
    for names in defined if lacking else ():
        lacking -= lacking & names
        if not lacking:
            break
    for image, name in wanted:
        if name in lacking:
            _add_gap(found, files, image, name, on_cpu)
    return found


def _add_gap(found: Gaps, files: SearchPath, image: Image, name: str, on_cpu: bool) -> None:
    from ...formats.code.undefined import is_doubtful, is_of_c_library

    place = files.label(image)
    if CALLER in name:
        found.problems[Problem(Cause.NOT_LOWERED, image, place=place)] = LINK_REMEDY
    elif image.kind == Kind.SYCL and (exporters := files.exporters(name)):
        why = f"{files.label(exporters[-1])} exports, but is not among its listed imports"
        found.problems[Problem(Cause.MISSING_IMPORT, image, name, why, place=place)] = (
            _EXPORT_REMEDY
        )
    elif on_cpu and image.code_type is kinds.SPIRV and is_of_c_library(name):
        found.unknowns.append(
            f"{place} uses {name}, which only a CPU finds, in the host's C library, "
            "and not always with the right result"
        )
    elif is_doubtful(name) and image.code_type is not kinds.AMDGPU:
        found.unknowns.append(f"{place} uses {demangle(name)}, which only a driver could define")
    else:
        problem = Problem(Cause.MISSING_IMPORT, image, name, "nothing defines", place=place)
        found.problems[problem] = _DEFINE_REMEDY


def is_contested(files: SearchPath, symbol: str, family: str) -> bool:
    """Return whether several images of one family of targets export the symbol."""
    rivals = (image for image in files.exporters(symbol) if image.parsed_target.family == family)
    return len(list(islice(rivals, 2))) > 1


def contested(files: SearchPath, image: Image) -> list[str]:
    """Return the exports of an image that another could bring into the same link."""
    family = image.parsed_target.family
    return [name for name in image.properties.exports if files.once(is_contested, name, family)]


def _suspects(files: SearchPath, images: Iterable[Image]) -> dict[Image, Collection[str]]:
    """Return the names that each image of a link defines, of those that another may define too.

    A large library has few of them, and is in the links of many images.
    """
    found: dict[Image, Collection[str]] = {}
    virtual: dict[Image, frozenset[str]] = {}
    for image in (image for image in images if not image.properties.add_on):
        if VIRTUAL_FUNCTIONS in image.properties:  # a table of them is in no list of exports
            found[image] = virtual[image] = files.remembered(_sole_definitions, image)
        elif EXPORTS in image.properties:
            found[image] = files.once(contested, image)
    also: dict[Image, list[str]] = {}
    for name in frozenset[str]().union(*virtual.values()):
        for image in (i for i in files.exporters(name) if i in found and i not in virtual):
            also.setdefault(image, []).append(name)
    found |= {image: {*found[image], *names} for image, names in also.items()}
    found = {image: names for image, names in found.items() if names}
    return found if len(found) > 1 else {}


def may_define_twice(files: SearchPath, images: Iterable[Image]) -> bool:
    """Return whether a link of some of the images could define a symbol twice."""
    suspects = _suspects(files, images)
    sole = [files.remembered(_sole_definitions, i).intersection(suspects[i]) for i in suspects]
    return sum(map(len, sole)) > len(frozenset[str]().union(*sole))


def defined_twice(files: SearchPath, images: Iterable[Image]) -> Iterator[tuple[Problem, str]]:
    """Yield a problem and its remedy for each symbol that two of the images of one link define."""
    first: dict[str, Image] = {}
    for image, names in _suspects(files, images).items():
        is_virtual = VIRTUAL_FUNCTIONS in image.properties
        for name in sorted(files.remembered(_sole_definitions, image).intersection(names)):
            if (other := first.setdefault(name, image)) is not image:
                problem = Problem(Cause.DEFINED_TWICE, image, name, files.label(other))
                yield (
                    problem.at(files.label(image)),
                    _INLINE_REMEDY if is_virtual else _TWICE_REMEDY,
                )


def _sole_definitions(image: Image) -> frozenset[str]:
    """Return the exports that a link takes only once. An inline function's copies are merged."""
    if image.code_type is not kinds.SPIRV:
        return frozenset(image.properties.exports)
    from ...formats.code.spirv_module import SpirvModule

    with within(image.origin):
        return frozenset(SpirvModule(image.payload.read()).sole_definitions())
