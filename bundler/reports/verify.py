"""Whether a fat binary is sound: all that `open` leaves for later is read, and cross-checked."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ...formats.base.errors import OffbinError, within
from ...formats.base.region import Region
from ...formats.code import kinds, spirv
from ...formats.code.spirv_module import without_functions
from ..containers.shared.wrapping import Wrapping
from ..model.abi import abi_of_libsycl, libsycl_major
from ..model.describe import describe
from ..model.file import FatBinary, File, State
from ..model.image import Image
from ..model.names import demangle, some_names
from ..model.salvage import UNREADABLE
from ..model.survey import survey
from ..reading import hosts
from ..resolving.clashes import Process
from ..resolving.index import Libraries, SearchPath
from ..resolving.load_order import SYSTEM_LIBRARIES
from ..resolving.relinking import never_defined
from ..system.collector import collecting_rarely
from ..targets.target import SPIRV, Kind
from . import verify_links

# The starts of the names of libraries that hold no device code.
_FAULT_OF_STATE = {State.UNSUPPORTED: "unread", State.UNLINKED: "link"}
_BLOCKING_FAULTS = ("structure", "hash", "properties")


class Fault(NamedTuple):
    """One thing that `verify()` found wrong with a file.

    Attributes:
        kind: the test that failed: `structure`, `hash`, `symbols`, `properties`, `constants`,
            `add-ons`, `imports`, `undefined`, `clash`, `link` or `abi`. It is `unread` for code
            that offbin cannot read, and `empty` for a file without device code.
        message: where the fault is and what is wrong, in one line.
    """

    kind: str
    message: str


class Verification(NamedTuple):
    """The result of `verify()`.

    Attributes:
        faults: what is wrong with the file. Empty if it is sound.
        notes: possible faults that cannot be decided without the file's libraries or a driver.
        images: the number of images that were read.
    """

    faults: list[Fault]
    notes: list[str]
    images: int

    @property
    def ok(self) -> bool:
        """Whether no fault was found."""
        return not self.faults


@collecting_rarely
def verify(fat: FatBinary, *, libraries: Sequence[FatBinary] = ()) -> Verification:
    """Read all of a file's device code, and check that it is intact and matches its containers.

    Args:
        fat: a `FatBinary`, as `open()` returns it.
        libraries: opened files that `fat` is loaded with, which may export functions that it
            imports.

    Returns:
        The faults that were found. Damaged code is reported as a fault, not raised as an error. A
        file without device code has a fault too.

    Raises:
        FormatError: a file has been overwritten since it was opened.
    """
    faults = [
        Fault(_FAULT_OF_STATE.get(one.state, "structure"), f"{one.origin}: {one.unopened}")
        for one in fat.unopened
    ]
    notes: list[str] = []
    # Images that share a stream share its hash.
    hashed = set({image.payload.lane: image for image in fat.images}.values())
    results = survey(fat.images, lambda image: _of_image(image, image in hashed))
    of_images = dict(zip(fat.images, results, strict=True))
    readable = []
    for file in fat.parts():
        own = [*_second_opinion(file.root), *(f for i in file.images for f in of_images[i])]
        faults += own
        # The rest reads what such faults make unreadable.
        if not (file.unopened or any(fault.kind in _BLOCKING_FAULTS for fault in own)):
            readable.append(file)
    exported = {
        (symbol, image.parsed_target.family)
        for file in (*readable, *libraries)
        for image in file.images
        for symbol in image.properties.exports
    }
    process, others = Process([*readable, *libraries]), Libraries(libraries)
    for file in readable:
        try:
            for kind, message, is_certain in verify_links.of_file(file, others, process):
                if is_certain:
                    faults.append(Fault(kind, message))
                else:
                    notes.append(message)
            faults += [*_add_ons(file), *_unlinked(file), *_abi(file)]
            missing = list(_imports(file, exported))
            # A library that it needs, and that was not given, may well export them.
            if missing and not libraries and _may_import(file):
                notes += [f"{one.message}; give its libraries with --library" for one in missing]
            else:
                faults += missing
        except UNREADABLE as error:
            faults.append(Fault("structure", str(error)))
    if not (fat.images or faults):
        faults.append(Fault("empty", f"{fat.name}: has no device code to verify"))
    return Verification(list(dict.fromkeys(faults)), notes, len(fat.images))


def _second_opinion(file: File) -> list[Fault]:
    """Return where an independent reader of ELF disagrees with the one that found the images."""
    if not (file.host and file.host.elf):
        return []
    from ...formats.elf.cross_check import disagreements

    sections = {container.origin.section for container in file.containers}
    sections.update(image.origin.section for image in file.images())
    found = disagreements(file.host.elf, sections)
    return [Fault("structure", f"{file.origin}: {text}") for text in found]


def _of_image(image: Image, check_hash: bool) -> list[Fault]:
    """Return the faults of one image. `check_hash` is for one image of each compressed stream."""
    faults: list[Fault] = []

    def attempt(kind: str, step: Callable[[], object]) -> bool:
        try:
            step()
        except OffbinError as error:
            faults.append(Fault(kind, str(error)))
            return False
        return True

    packing = image.payload.packing
    readable = attempt(
        "properties",
        lambda: (
            describe(image.properties),
            image.properties.requirements,
            image.properties.add_on,
            list(image.symbols or ()),
        ),
    )
    if check_hash and packing and packing.check:
        attempt("hash", partial(_at, image, packing.check))
    data: list[Region] = []
    if not attempt("structure", lambda: data.append(image.payload.region())) or not readable:
        return faults
    kernels: list[str] = []
    attempt("structure", lambda: kernels.extend(image.kernels_in(data[0])))
    attempt("structure", lambda: faults.extend(_of_code(image, data[0], kernels)))
    if not (faults or image.before_link or image.loaded_by_host):
        attempt("structure", partial(image.payload.undefined, data[0]))  # while it is unpacked
    return faults


def _at(image: Image, step: Callable[[], None]) -> None:
    with within(image.origin):
        step()


def _of_code(image: Image, data: Region, listed: Sequence[str]) -> Iterator[Fault]:
    kind = kinds.identify(data.head(kinds.HEAD_SIZE))
    expected = image.parsed_target.family
    if (
        kind is kinds.UNKNOWN
        and image.payload.stated_code != kinds.LTO.name
        and not image.before_link
        and image.kind == Kind.SYCL
        and expected == SPIRV
    ):
        yield Fault("structure", f"{image.origin}: is for spir64, but is no SPIR-V")
    with within(image.origin):
        read_kernels = kinds.kernel_reader(kind)
        if (
            read_kernels
            and image.symbols is not None
            and image.kind == Kind.SYCL
            and kind is not kinds.IR_TEXT
        ):
            real = read_kernels(data)
            if missing := sorted(set(listed) - set(real)):
                yield Fault(
                    "symbols", f"{image.origin}: lists {some_names(missing)}, which its code lacks"
                )
            # The compiler adds these beside a kernel for some targets.
            helpers = {
                f"{name}{end}" for name in listed for end in ("_with_offset", "_before.CoerceWin64")
            }
            if listed and (unlisted := sorted(set(real) - set(image.symbols) - helpers)):
                yield Fault(
                    "symbols", f"{image.origin}: does not list its kernels {some_names(unlisted)}"
                )
        if kind is kinds.SPIRV:
            yield from _constants(image, data)


def _constants(image: Image, data: Region) -> Iterator[Fault]:
    constants = image.properties.spec_constants
    if not (constants or image.properties.special_constants):
        deque(spirv.instructions(data, only=()), maxlen=0)
        return
    types = without_functions(data).constant_types()
    for constant in constants.values():
        for leaf in constant.leaves if types or image.target == "spir64" else ():
            if leaf.id not in types or types[leaf.id].size != leaf.size:
                has = f"{types[leaf.id].size} bytes" if leaf.id in types else "no such id"
                claim = f"{demangle(constant.name)} has id {leaf.id} of {leaf.size} bytes"
                yield Fault("constants", f"{image.origin}: {claim}; the SPIR-V has {has}")
    for spec_id in image.properties.special_constants.keys() - types.keys():
        yield Fault("constants", f"{image.origin}: the SPIR-V has no constant with id {spec_id}")


def _add_ons(file: FatBinary) -> Iterator[Fault]:
    program = SearchPath(file, ())
    called: set[Image] = set()
    broken: set[str] = set()
    for image in file.images:
        for pair_id in image.properties.add_ons:
            try:
                real, stub = program.pair(image, pair_id).values()
            except OffbinError as error:
                yield Fault("add-ons", str(error))
                broken.add(pair_id)
                continue
            if called.issuperset((real, stub)):
                continue
            called |= {real, stub}
            if set(real.properties.exports) != set(stub.properties.exports):
                yield Fault(
                    "add-ons",
                    f"{real.origin}: the halves of add-on {pair_id} export different symbols",
                )
    for image in file.images:
        if (role := image.properties.add_on) and image not in called and role.id not in broken:
            yield Fault("add-ons", f"{image.origin}: no image calls add-on {role.id}")


def _imports(file: FatBinary, exported: set[tuple[str, str]]) -> Iterator[Fault]:
    for image in file.images:
        if missing := [
            s for s in image.properties.imports if (s, image.parsed_target.family) not in exported
        ]:
            yield Fault(
                "imports", f"{image.origin}: imports {some_names(missing)}, which nothing exports"
            )


def _may_import(file: FatBinary) -> bool:
    """Return whether the file may be loaded with a library that exports device functions."""
    needed = hosts.needed(file)
    return needed is None or not all(
        name.lower().startswith(SYSTEM_LIBRARIES) or libsycl_major(name) for name in needed
    )


def _unlinked(file: FatBinary) -> Iterator[Fault]:
    index = SearchPath(file, ()).own
    if any(image.kind == Kind.HIP for image in index.stranded):
        yield Fault("link", f"{file.name}: needs a symbol __hip_fatbin, which nothing defines")
    if any(image.kind == Kind.CUDA for image in index.stranded):
        yield Fault("link", f"{file.name}: has relocatable CUDA code, but no device link of it")
    if gap := never_defined(file.root):
        yield Fault("link", f"{file.name}: {gap}")
    if names := sorted(index.missing):
        cause = f"the host code registers {some_names(names)}, which no image has"
        yield Fault("link", f"{file.name}: {cause}")
    for unit in dict.fromkeys(index.alternatives.values()):
        for image in unit:
            if lacking := index.misnamed(image) or _shadowed(unit, image):
                cause = f"lacks {some_names(sorted(lacking))}, which the host code launches"
                yield Fault("link", f"{image.origin}: {cause}")
    if names := sorted(index.unlinked):
        cause = f"the host code has {some_names(names)}, but no device link gave it an image"
        yield Fault("link", f"{file.name}: {cause}")


def _shadowed(unit: Sequence[Image], image: Image) -> set[str]:
    """Return the kernels that an OpenMP image hides, as libomptarget takes the first that fits."""
    same = [one for one in unit if one.kind == Kind.OPENMP and one.target == image.target]
    if same[:1] != [image] or Wrapping.of(image):  # the parts of one program load together
        return set()
    return {name for other in same[1:] for name in other.kernels}.difference(image.kernels)


def _abi(file: FatBinary) -> Iterator[Fault]:
    written = {
        image.sycl_abi for image in file.images if image.kind == Kind.SYCL and image.sycl_abi
    }
    for name in (hosts.needed(file) or ()) if written else ():
        if (major := libsycl_major(name)) is not None:
            for abi in written - {abi_of_libsycl(major)}:
                layout = "has the descriptor layout of " + (
                    f"sycl{abi}.dll" if name.lower().endswith(".dll") else f"libsycl.so.{abi}"
                )
                yield Fault("abi", f"{file.name}: {layout} but needs {name}, so it will crash")
