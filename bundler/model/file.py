"""The result of opening: a tree of files, with the containers and the host code of each."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Enum
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ...formats.base.errors import UsageError
from ...formats.base.region import FileBuffer, Region
from ...formats.elf.file import ElfFile
from ...formats.elf.structs import SHF_ALLOC
from .image import Image, Origin
from .payload import Payload

if TYPE_CHECKING:
    from ...formats.hosts.coff import CoffFile


class State(Enum):
    """How far a container could be read."""

    READ = "read"
    UNSUPPORTED = "unsupported"  # sound as far as can be seen, in a form that is not read
    DAMAGED = "damaged"
    STRAY = "stray"  # device code that is not where its format puts it
    UNLINKED = "unlinked"  # host code that launches kernels, but whose device link never ran


class Container(NamedTuple):
    """Images that one format holds together, such as a fatbin or a SYCL descriptor.

    Attributes:
        format: the format's name, such as `fatbin`.
        version: the format's version, if it has versions.
        origin: where the container lies.
        images: its images, in order; none if it could not be read.
        scope: equal for the containers that an add-on id reaches.
        stored: all its bytes, where they are one range.
        unopened: why it could not be read, or "".
        state: how far it could be read.
        record: what its reader parsed, if that format's editor uses it.
    """

    format: str
    version: int | None
    origin: Origin
    images: tuple[Image, ...]
    scope: Hashable = None
    stored: Region | None = None
    unopened: str = ""
    state: State = State.READ
    record: object = None

    @staticmethod
    def unsupported(format: str, origin: Origin, reason: str) -> "Container":
        """Return the mark for device code in a known `format` that cannot be read."""
        return Container(format, None, origin, (), unopened=reason, state=State.UNSUPPORTED)

    @staticmethod
    def broken(state: State, origin: Origin, reason: str) -> "Container":
        """Return the mark for a damaged file or for stray device code, whose format is unknown."""
        return Container(state.value, None, origin, (), unopened=reason, state=state)


class HostSection(NamedTuple):
    """A section of host code or data."""

    name: str
    data: Region
    loaded: bool  # False if the linker drops it


class Host:
    """The sections of an object, executable or library.

    Attributes:
        uncompiled: a section of host bitcode that holds addresses, and so has no bytes yet.
        coff: the file, if it is a COFF object or a PE file.
        unread: why the device code that it may have cannot be read.
        is_linked: whether it is an executable or a shared library.
    """

    def __init__(
        self,
        content: ElfFile | list[HostSection],
        uncompiled: str = "",
        coff: "CoffFile | None" = None,
        unread: str = "",
    ) -> None:
        self.uncompiled, self.coff, self.unread = uncompiled, coff, unread
        self._elf = content if isinstance(content, ElfFile) else None
        self._sections = None if isinstance(content, ElfFile) else content
        self._elf_data = self._elf.data if self._elf else None
        file = self._elf or coff
        self.is_linked = bool(file and not file.is_object)

    @property
    def elf(self) -> ElfFile | None:
        """The ELF file; None for COFF, PE and host bitcode."""
        if self._elf is None and self._elf_data is not None:
            self._elf_data.check()
            self._elf = ElfFile(self._elf_data)
        return self._elf

    @property
    def sections(self) -> list[HostSection]:
        """All its sections, in order."""
        if self._sections is None:
            self._sections = [
                HostSection(name, data, bool(header.sh_flags & SHF_ALLOC))
                for name, header, data in (self.elf.sections if self.elf else ())
            ]
        return self._sections

    def release(self) -> None:
        """Forget an ELF file's tables, a kilobyte a section, until they are asked for."""
        if self._elf_data is not None:
            self._elf = self._sections = None

    def named(self, *names: str) -> list[HostSection]:
        """Return the sections that have one of the names and are not empty."""
        return [section for section in self.sections if section.name in names and section.data]

    def needed_libraries(self) -> list[str]:
        """Return the names of the libraries that it asks the loader for."""
        if self.coff:
            from ...formats.hosts.pe_imports import imported_libraries

            return imported_libraries(self.coff)
        if self.elf and self.is_linked:
            from ...formats.elf.dynamic import needed_libraries

            return needed_libraries(self.elf.data)
        return []

    def __getstate__(self) -> dict[str, object]:
        """Pickle an ELF file as its bytes, to be parsed again."""
        self.release()
        return vars(self)


class Packaging(Enum):
    """How a file holds its device code: by itself, or in other files."""

    SINGLE = "single"
    ARCHIVE = "archive"
    THIN_ARCHIVE = "thin archive"
    WHEEL = "wheel"  # or any other zip file
    PACKAGE = "package"  # a tar file, .conda, .deb, .rpm or container image, which is only read
    FOLDER = "folder"

    @property
    def is_tree(self) -> bool:
        """Whether its members are files in their own right, and not one input to a linker."""
        return self in (Packaging.WHEEL, Packaging.PACKAGE, Packaging.FOLDER)


class Package(Enum):
    """The kinds of `Packaging.PACKAGE`."""

    TAR = "tar"
    CONDA = "conda"
    DEB = "deb"
    RPM = "rpm"
    DOCKER = "docker"  # a saved image with Docker's manifest
    OCI = "oci"
    # One compressed file.
    GZIP = "gzip"
    BZIP2 = "bzip2"
    XZ = "xz"
    ZSTD = "zstd"


class File(NamedTuple):
    """A file or folder that was opened, or a member of one.

    Attributes:
        origin: the way down to it.
        packaging: whether it is a single file, or what kind of collection.
        data: its bytes; None for a folder, a file table, and what could not be read.
        host: its host code, if it is a host file that has to do with device code.
        containers: those of a single file.
        members: those files of a collection that have to do with device code.
        package: the kind of package, if it is one.
    """

    origin: Origin
    packaging: Packaging = Packaging.SINGLE
    data: Region | None = None
    host: Host | None = None
    containers: tuple[Container, ...] = ()
    members: tuple["File", ...] = ()
    package: Package | None = None

    @property
    def content(self) -> Region:
        """Its bytes. Raises a `UsageError` if it has none of its own."""
        if self.data is None:
            raise UsageError("has no bytes of its own").at(self.origin)
        return self.data

    def release(self) -> None:
        """Give back its pages and its host's tables, so that those of many files do not add up."""
        if self.data:
            self.data.release()
        if self.host:
            self.host.release()

    def leaves(self) -> Iterator["File"]:
        """Yield the single files that it is or holds, in order."""
        if self.packaging is Packaging.SINGLE:
            yield self
        for member in self.members:
            yield from member.leaves()

    def libraries(self) -> Iterator["File"]:
        """Yield the files that it is or holds, taking an archive whole, as a linker does."""
        if not self.packaging.is_tree:
            yield self
            return
        for member in self.members:
            yield from member.libraries()

    def images(self) -> list[Image]:
        """Return the images of all its leaves, in order."""
        return [i for leaf in self.leaves() for one in leaf.containers for i in one.images]

    @property
    def is_linked(self) -> bool:
        """Whether it is an executable or a shared library."""
        return bool(self.host and self.host.is_linked)


class FatBinary:
    """What `open` found at one path. It reads on demand, until `close` or the end of a `with`.

    Attributes:
        name: the path that was opened.
        containers: those of all its files, in order.
        images: those of all its containers, in order.
        unopened: the containers that could not be read.
    """

    def __init__(self, root: File) -> None:
        self._root = root
        self.name = str(root.origin)
        self.containers = tuple(one for leaf in root.leaves() for one in leaf.containers)
        self.images = tuple(image for container in self.containers for image in container.images)
        self.unopened = tuple(one for one in self.containers if one.state is not State.READ)

    @staticmethod
    def of(images: Iterable[Image], name: str = "<memory>") -> "FatBinary":
        """Return `images`, such as those of `split`, grouped as `wrap` would package them."""
        runs = groupby(images, lambda image: image.group)
        containers = [Container("images", None, Origin(name), tuple(run)) for _, run in runs]
        return FatBinary.holding(containers, name)

    @staticmethod
    def holding(containers: Sequence[Container], name: str = "<memory>") -> "FatBinary":
        """Return `containers` as one file called `name`, without host code."""
        return FatBinary(File(Origin(name), containers=tuple(containers)))

    @property
    def root(self) -> File:
        """The tree of files. Raises an `OffbinError` if one has been overwritten or closed."""
        for buffer in self._buffers:
            buffer.check()
        return self._root

    def parts(self) -> Iterator["FatBinary"]:
        """Yield each single file of a folder, wheel or archive on its own; or else this one."""
        if self.root.packaging is Packaging.SINGLE:
            yield self
        else:
            yield from map(FatBinary, self.root.leaves())

    @cached_property
    def _buffers(self) -> list[FileBuffer]:
        return _file_buffers(leaf.data for leaf in self._root.leaves())

    def close(self) -> None:
        """Release the files. Reading more from them, through any image, is then a `UsageError`."""
        stored = [*_all_data(self._root), *(image.payload.stored for image in self.images)]
        for buffer in _file_buffers(stored):
            buffer.close_file()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle each file once, with every payload keeping its place in it."""
        import io
        import pickle

        pickler = pickle.Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {Payload: Payload.reduce_in_place}
        pickler.dump(self._root)
        return _unpickled, (stream.getvalue(),)

    def __repr__(self) -> str:
        return f"<FatBinary {self.name}: {len(self.images)} images>"


def _unpickled(state: bytes) -> FatBinary:
    import pickle

    return FatBinary(pickle.loads(state))


def _all_data(file: File) -> Iterator[Region | None]:
    yield file.data
    for member in file.members:
        yield from _all_data(member)


def _file_buffers(stored: Iterable[object]) -> list[FileBuffer]:
    buffers = {id(one.buffer): one.buffer for one in stored if isinstance(one, Region)}
    return [buffer for buffer in buffers.values() if isinstance(buffer, FileBuffer)]
