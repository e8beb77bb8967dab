"""Where each kernel, exported symbol and add-on pair of a program is, found in constant time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ...formats.base.errors import FormatError
from ...formats.base.graph import reached
from ...formats.base.lazy import cached_property
from ...formats.code import kinds
from ..containers.rows import GCC, format_of
from ..containers.shared.wrapping import Wrapping
from ..model.file import Container, FatBinary, File
from ..model.image import Image, registered
from ..model.kernel_names import KernelNames, kernels_called
from ..model.names import demangle, family
from ..reading.registered import openmp_descriptors, registered_kernels
from ..reading.unlinked import compiled_kernels, stranded_images
from ..targets.target import Kind
from . import per_gpu
from .load_order import Dependencies, LoadOrder
from .tables import Tables

_Result = TypeVar("_Result")


def units(containers: Sequence[Container]) -> Iterator[tuple[Image, ...]]:
    """Yield the sets of CUDA, HIP or OpenMP images of which a runtime takes one.

    An OffloadBinary holds one image, so those in a row make a set, up to where a target repeats
    or the kernels are others. So do the images in a wrapping, which may be parts of one program.
    """
    row: list[Image] = []
    for container in containers:
        images = [i for i in registered(container.images) if i.kind != Kind.SYCL]
        has_parts = any(map(Wrapping.of, images))
        in_row = format_of(container).one_image_each and (has_parts or len(images) == 1)
        if row and not in_row:
            yield tuple(row)
            row = []
        for image in images:
            if row and (in_row or has_parts) and not _continues(row, image):
                yield tuple(row)
                row = []
            row.append(image)
        if row and not in_row:
            yield tuple(row)
            row = []
    if row:
        yield tuple(row)


def library_units(library: File) -> list[tuple[Image, ...]]:
    """Return the units of a single file, or of all the members of an archive."""
    return [unit for leaf in library.leaves() for unit in _units_of(leaf)]


def _units_of(file: File) -> list[tuple[Image, ...]]:
    """Return a single file's `units`, but with one for each OpenMP descriptor that it has.

    Of a descriptor, libomptarget takes the first image that fits, whatever the others hold.
    """
    found = list(units(file.containers))
    plain = [u for u in found if u[0].kind == Kind.OPENMP and not any(map(Wrapping.of, u))]
    if len(plain) < 2:
        return found
    images = {image for unit in plain for image in unit}
    joined = [unit for unit in openmp_descriptors(file) if unit and images.issuperset(unit)]
    taken = {image for unit in joined for image in unit}
    rest = (tuple(image for image in unit if image not in taken) for unit in found)
    return sorted([*joined, *filter(None, rest)], key=lambda unit: unit[0].index)


def _continues(row: list[Image], image: Image) -> bool:
    if image.kind != row[0].kind:
        return False
    if any(i.target == image.target and (i.code == "ptx") == (image.code == "ptx") for i in row):
        return False
    known = {name for other in row for name in other.kernels}
    return not (known and image.kernels and known.isdisjoint(image.kernels))


class Library:
    """The images of one file, or of an archive, whose members end up in one file."""

    def __init__(self, file: File) -> None:
        self.name = str(file.origin)
        self.images = file.images()


class FileIndex:
    """The kernels, exports, virtual-function sets and add-on pairs of one opened path."""

    def __init__(self, fat: FatBinary) -> None:
        leaves = list(fat.root.leaves())
        self.alternatives = {
            image: unit
            for family in per_gpu.families(fat.root.libraries())
            for unit in per_gpu.joined([library_units(library) for library in family])
            for image in unit
        }
        # Relocatable CUDA code in a file whose device link never ran.
        self.stranded = {image for leaf in leaves for image in stranded_images(leaf)}
        self.libraries = {
            image: library
            for library in map(Library, fat.root.libraries())
            for image in library.images
            if image.loaded_by_host
        }
        self.places = {
            image: (leaf, container)
            for leaf in leaves
            for container in leaf.containers
            for image in container.images
        }
        self.results: dict[Hashable, Any] = {}
        self.leaves = leaves
        self.held: dict[str, list[Image]] = {}  # the kernels that some image has
        self.exports: dict[str, list[Image]] = {}
        self.virtual_sets: dict[str, list[Image]] = {}  # the images that provide each set
        self.scopes: dict[Image, tuple[Hashable, Hashable]] = {}
        self._halves: dict[tuple[Hashable, str, str], list[Image]] = {}
        for number, container in enumerate(fat.containers):
            scopes = (("container", number), ("file", container.scope))
            for image in container.images:
                self.scopes[image] = scopes
                for name in dict.fromkeys(image.kernels):
                    self.held.setdefault(name, []).append(image)
                for name in image.properties.exports:
                    self.exports.setdefault(name, []).append(image)
                for name in image.properties.provided_virtual_sets:
                    self.virtual_sets.setdefault(name, []).append(image)
                if role := image.properties.add_on:
                    for scope in scopes:
                        key = (scope, image.parsed_target.family, role.id)
                        self._halves.setdefault(key, []).append(image)
        self._join_gcc_names(fat)

    # What follows needs a search of the host code, which not every user of the index asks for.

    @cached_property
    def kernels(self) -> dict[str, list[Image]]:
        """The images of each kernel. Those that only the host code has come last, with none."""
        return self.held | {name: [] for name in (*self.unlinked, *self.missing)}

    @cached_property
    def unlinked(self) -> dict[str, list[str]]:
        """The targets of each kernel that the host code has, but no image."""
        compiled = compiled_kernels(self.leaves)
        return {name: targets for name, targets in compiled.items() if name not in self.held}

    @cached_property
    def missing(self) -> dict[str, str]:
        """The runtime of each CUDA, HIP or OpenMP kernel that is registered, but in no image."""
        found = self._registered.items()
        return {n: kind for n, kind in found if n not in self.held and n not in self.unlinked}

    @cached_property
    def _registered(self) -> dict[str, str]:
        return {n: k for leaf in self.leaves for n, k in registered_kernels(leaf).items()}

    def misnamed(self, image: Image) -> set[str]:
        """Return the registered kernels that an image lacks, and has other instances of instead.

        Nothing can launch any instance that it has, so this is no specialized code: a template's
        argument differs between the host's pass and this target's.
        """
        own, registered_names = set(image.kernels), self._registered.keys()
        if not (registered_names and (unregistered := own - registered_names)):
            return set()
        others = {name for other in self.alternatives[image] for name in other.kernels}
        spare = {family(demangle(name)) for name in unregistered}
        spare -= {family(demangle(name)) for name in own - unregistered}
        return {n for n in (others - own) & registered_names if family(demangle(n)) in spare}

    def _join_gcc_names(self, fat: FatBinary) -> None:
        """Let both names of one of GCC's kernels lead to all its images. PTX spells `.` as `$`."""
        holders: dict[str, list[Image]] = {}
        images = [i for one in fat.containers if format_of(one) is GCC for i in one.images]
        for name in dict.fromkeys(name for image in images for name in image.kernels):
            shared = holders.setdefault(name.replace(".", "$"), [])
            shared += self.held[name]
            self.held[name] = shared

    @cached_property
    def as_owner(self) -> "dict[Image, FileIndex]":
        """This index, under each of its images."""
        return dict.fromkeys(self.scopes, self)

    @cached_property
    def linked_targets(self) -> list[str]:
        """The targets of its SYCL images."""
        return list(dict.fromkeys(image.target for image in self.scopes if image.kind == Kind.SYCL))

    @cached_property
    def has_lto(self) -> bool:
        """Whether one of its images is LTO IR."""
        return any(image.code_type is kinds.LTO for image in self.scopes)

    @cached_property
    def names(self) -> KernelNames:
        """Its kernels, by all that a user may call them."""
        return KernelNames(self.kernels, self.scopes)

    def pair(self, caller: Image, pair_id: str) -> dict[bool, Image]:
        """Return a pair's real (True) and stub half, from the caller's descriptor or ELF file."""
        halves: dict[bool, list[Image]] = {}
        for scope in self.scopes[caller]:
            halves = {True: [], False: []}
            for image in self._halves.get((scope, caller.parsed_target.family, pair_id), ()):
                halves[bool(image.properties.add_on and image.properties.add_on.real)].append(image)
            if all(halves.values()):
                break
        place = f"{caller.origin}: add-on {pair_id!r} of image {caller.index}"
        for real, found in halves.items():
            half = "real" if real else "stub"
            if not found:
                raise FormatError(f"{place} has no {half} image for {caller.target} in this file")
            if len(found) > 1:
                numbers = " and ".join(str(image.index) for image in found[:4])
                raise FormatError(f"{place} is ambiguous: images {numbers} are its {half} image")
        return {real: found[0] for real, found in halves.items()}


_INDICES: WeakKeyDictionary[FatBinary, FileIndex] = WeakKeyDictionary()


def _index_of(fat: FatBinary) -> FileIndex:
    if fat not in _INDICES:
        _INDICES[fat] = FileIndex(fat)
    return _INDICES[fat]


def with_add_ons(fat: FatBinary, images: Iterable[Image]) -> list[Image]:
    """Return the images, and both halves of every pair that they reach, in file order."""
    return _closure(images, lambda image: _halves(fat, image))


def with_dependencies(fat: FatBinary, images: Iterable[Image]) -> list[Image]:
    """Return the images, and all of the file that a runtime may link them with, in file order."""
    index = _index_of(fat)

    def needed(user: Image) -> list[Image]:
        sets, own = user.properties, user.parsed_target.family
        found = [image for symbol in sets.imports for image in index.exports.get(symbol, ())]
        found += [i for name in sets.used_virtual_sets for i in index.virtual_sets.get(name, ())]
        return [*_halves(fat, user), *(i for i in found if i.parsed_target.family == own)]

    return _closure(images, needed)


def _halves(fat: FatBinary, caller: Image) -> list[Image]:
    pairs = (_index_of(fat).pair(caller, pair_id) for pair_id in caller.properties.add_ons)
    return [half for pair in pairs for half in pair.values()]


def _closure(images: Iterable[Image], needed: Callable[[Image], list[Image]]) -> list[Image]:
    return sorted(reached(images, needed), key=lambda image: image.index)


class Libraries:
    """Files that others are loaded with, in link order. One serves any number of search paths."""

    def __init__(self, fats: Sequence[FatBinary]) -> None:
        # In order of registration, unless `LoadOrder` finds that the files say otherwise.
        self.files = [*map(_index_of, reversed(fats))]
        self.kernels = Tables(file.held for file in self.files)
        self.exports = Tables(file.exports for file in self.files)
        self.virtual_sets = Tables(file.virtual_sets for file in self.files)

    @cached_property
    def leaves(self) -> list[File]:
        """The single files, in link order."""
        return [leaf for file in reversed(self.files) for leaf in reversed(file.leaves)]

    @cached_property
    def numbers(self) -> dict[int, int]:
        """The place of each single file in `leaves`, by its `id`."""
        return {id(leaf): number for number, leaf in enumerate(self.leaves)}

    @cached_property
    def dependencies(self) -> Dependencies:
        """Which of `leaves` need which."""
        return Dependencies(self.leaves)

    @cached_property
    def owners(self) -> Tables[Image, FileIndex]:
        """The file that holds each image."""
        return Tables(file.as_owner for file in self.files)


class SearchPath:
    """A file with the libraries that it is loaded with. It comes last, even if among them."""

    def __init__(self, fat: FatBinary, libraries: Sequence[FatBinary] | Libraries) -> None:
        self.own = _index_of(fat)
        self._libraries = libraries if isinstance(libraries, Libraries) else Libraries(libraries)
        self._results: dict[Hashable, Any] = {}

    def _found(
        self, name: str, theirs: Tables[str, list[Image]], ours: dict[str, list[Image]]
    ) -> Sequence[Image]:
        """Return the images that the tables have under a name, in order of registration."""
        own = ours.get(name, ())
        if not self._libraries.files:
            return own
        others = [image for images in theirs.get(name) if images is not own for image in images]
        return [*(self.once(SearchPath._in_load_order, *others) if others[1:] else others), *own]

    def _in_load_order(self, *images: Image) -> Sequence[Image]:
        numbers = {image: self._library_number(image) for image in images}
        if len(set(numbers.values())) == 1:
            return images
        return sorted(images, key=lambda image: self._order.ranks[numbers[image]])

    def _owner(self, image: Image) -> FileIndex:
        return self.own if image in self.own.scopes else self._libraries.owners.get(image)[0]

    def holders(self, kernel: str) -> Sequence[Image]:
        """Return the images that list the kernel, in order of registration."""
        return self._found(kernel, self._libraries.kernels, self.own.held)

    def exporters(self, symbol: str) -> Sequence[Image]:
        """Return the images that export the symbol, in order of registration."""
        return self._found(symbol, self._libraries.exports, self.own.exports)

    @cached_property
    def _order(self) -> LoadOrder:
        main = self.own.leaves[0] if len(self.own.leaves) == 1 else None
        return LoadOrder(main, self._libraries.dependencies)

    def _library_number(self, image: Image) -> int:
        return self._libraries.numbers[id(self.place(image)[0])]

    def may_register_after(self, image: Image, other: Image) -> bool:
        """Return whether `image`, which `exporters` puts before `other`, may really follow it."""
        own = self.own.scopes
        if image in own or other in own or self.place(image)[0] is self.place(other)[0]:
            return False
        return not self._order.is_certain(*map(self._library_number, (image, other)))

    def providers(self, virtual_set: str) -> Sequence[Image]:
        """Return the images that define virtual functions of the set, in order of registration."""
        return self._found(virtual_set, self._libraries.virtual_sets, self.own.virtual_sets)

    def kernels_matching(self, pattern: str) -> list[str]:
        """Return the kernels of any file that have this name, or else own ones by a glob."""
        if pattern in self.own.kernels:
            return [pattern]
        called = kernels_called(
            pattern, [file.names for file in (*self._libraries.files, self.own)]
        )
        return called or self.own.names.globbed(pattern)

    def pair(self, caller: Image, pair_id: str) -> dict[bool, Image]:
        """Return a pair's real (True) and stub half, from the file that holds the caller."""
        return self._owner(caller).pair(caller, pair_id)

    def alternatives(self, image: Image) -> tuple[Image, ...]:
        """Return the set of images, this one included, of which its runtime takes one."""
        return self._owner(image).alternatives[image]

    def place(self, image: Image) -> tuple[File, Container]:
        """Return the single file and the container that hold the image."""
        return self._owner(image).places[image]

    def library(self, image: Image) -> Library:
        """Return the library whose own code loads the image."""
        return self._owner(image).libraries[image]

    def remembered(self, function: Callable[..., _Result], *arguments: Hashable) -> _Result:
        """Return `function(*arguments)`, worked out once for all the kernels of the file."""
        key, results = (function, *arguments), self.own.results
        if key not in results:
            results[key] = function(*arguments)
        result: _Result = results[key]
        return result

    def once(self, function: Callable[..., _Result], *arguments: Hashable) -> _Result:
        """Return `function(self, *arguments)`, which may hang on the libraries, worked out once."""
        key = (function, *arguments)
        try:
            result: _Result = self._results[key]
        except KeyError:
            result = self._results[key] = function(self, *arguments)
        return result

    def of_file(self, function: Callable[..., _Result], image: Image, *more: Hashable) -> _Result:
        """Return `function(file, *more)` for the single file that holds the image, once a file."""
        file, _ = self.place(image)
        key, results = (function, id(file), *more), self.own.results
        if key not in results:
            results[key] = function(file, *more), file  # holding the file keeps its id its own
        result: _Result = results[key][0]
        return result

    def label(self, image: Image) -> str:
        """Return "image 3", with the name of its file if that is a library."""
        own = image in self.own.scopes
        return f"image {image.index}" if own else f"image {image.index} of {image.origin.file}"
