"""The result of opening: a tree of files, with the containers and the host code of each."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Enum
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ...formats.base.errors import UsageError
from ...formats.base.lazy import cached_property
from ...formats.base.region import FileBuffer, Region
from ...formats.elf.file import ElfFile
from ...formats.elf.structs import SHF_ALLOC
from .image import Image, Origin
from .payload import Payload

if TYPE_CHECKING:
    from ...formats.hosts.coff import CoffFile


class State(Enum):
    """How much of a container offbin could read.

    Attributes:
        READ: its images were found.
        UNSUPPORTED: it looks sound, but has a form that offbin does not read.
        DAMAGED: it is malformed or cut short.
        STRAY: it is device code that does not lie where its format puts it.
        UNLINKED: the host code launches kernels, but the device link never ran.
    """

    READ = "read"
    UNSUPPORTED = "unsupported"
    DAMAGED = "damaged"
    STRAY = "stray"
    UNLINKED = "unlinked"


class Container(NamedTuple):
    """A group of images that are stored together, such as a CUDA fatbin or a SYCL descriptor.

    Attributes:
        format: the name of the container's format, such as `fatbin`.
        version: the format's version, if it has versions.
        origin: the container's place in its file.
        images: its images, in order. Empty if it could not be read.
        scope: a key that is equal for containers which can use each other's add-on images.
        stored: the container's bytes; None if they are not one range of the file.
        unopened: the reason why it could not be read; "" if it could.
        state: whether it could be read, and if not, the kind of reason.
        record: the parsed form of the container, for offbin's own editors.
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
    """Whether a `File` stands alone, or what kind of collection of other files it is.

    Attributes:
        SINGLE: a file without members, such as a library, an object or a bare container.
        ARCHIVE: a static library.
        THIN_ARCHIVE: a static library that refers to its members by path.
        WHEEL: a wheel or any other zip file.
        PACKAGE: a tar file, `.conda`, `.deb`, `.rpm` or container image. offbin reads these, but
            does not change them.
        FOLDER: a folder.
    """

    SINGLE = "single"
    ARCHIVE = "archive"
    THIN_ARCHIVE = "thin archive"
    WHEEL = "wheel"
    PACKAGE = "package"
    FOLDER = "folder"

    @property
    def is_tree(self) -> bool:
        """Whether the members are separate files, unlike those of a static library."""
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
    """One node in the tree that `open()` finds: a folder, a package, an archive or a single file.

    Attributes:
        origin: the file's path, with the names of the members that lead to it.
        packaging: whether it is a single file, or what kind of collection.
        data: the file's bytes; None for a folder, a file table, or a file that could not be read.
        host: its parsed host code, for offbin's own use; None unless it is a host file that holds
            or refers to device code.
        containers: the containers of a single file. Empty for a collection.
        members: the files of a collection that hold or refer to device code.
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
        """The file's bytes. Raises a `UsageError` where `data` is None."""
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
        """Yield every single file in this tree, in order, including the members of archives."""
        if self.packaging is Packaging.SINGLE:
            yield self
        for member in self.members:
            yield from member.leaves()

    def libraries(self) -> Iterator["File"]:
        """Yield the files in this tree, taking each static library as one file."""
        if not self.packaging.is_tree:
            yield self
            return
        for member in self.members:
            yield from member.libraries()

    def images(self) -> list[Image]:
        """Return the images of every file in this tree, in order."""
        return [i for leaf in self.leaves() for one in leaf.containers for i in one.images]

    @property
    def is_linked(self) -> bool:
        """Whether the file is an executable or a shared library."""
        return bool(self.host and self.host.is_linked)


class FatBinary:
    """An opened file or folder, with all the device code that was found in it.

    `open()` returns one. It reads from its files on demand, until `close` is called or its `with`
    block ends.

    Attributes:
        name: the path that was opened.
        containers: every `Container` in it, in order.
        images: every `Image` of those containers, in order.
        unopened: the containers that could not be read. If there are any, `images` is incomplete.
    """

    def __init__(self, root: File) -> None:
        self._root = root
        self.name = str(root.origin)
        self.containers = tuple(one for leaf in root.leaves() for one in leaf.containers)
        self.images = tuple(image for container in self.containers for image in container.images)
        self.unopened = tuple(one for one in self.containers if one.state is not State.READ)

    @staticmethod
    def of(images: Iterable[Image], name: str = "<memory>") -> "FatBinary":
        """Make a `FatBinary` of images in memory, so that `resolve()` can take them.

        Args:
            images: the images, such as those from `split()`. They are grouped into containers as
                `wrap()` would group them.
            name: what messages call the result.
        """
        runs = groupby(images, lambda image: image.group)
        containers = [Container("images", None, Origin(name), tuple(run)) for _, run in runs]
        return FatBinary.holding(containers, name)

    @staticmethod
    def holding(containers: Sequence[Container], name: str = "<memory>") -> "FatBinary":
        """Return `containers` as one file called `name`, without host code."""
        return FatBinary(File(Origin(name), containers=tuple(containers)))

    @property
    def root(self) -> File:
        """The tree of files. Raises an `OffbinError` if one was closed or overwritten since."""
        for buffer in self._buffers:
            buffer.check()
        return self._root

    def parts(self) -> Iterator["FatBinary"]:
        """Yield a `FatBinary` for each single file in this one. A single file yields itself."""
        if self.root.packaging is Packaging.SINGLE:
            yield self
        else:
            yield from map(FatBinary, self.root.leaves())

    @cached_property
    def _buffers(self) -> list[FileBuffer]:
        return _file_buffers(leaf.data for leaf in self._root.leaves())

    def close(self) -> None:
        """Release the files. After that, reading from any of their images is a `UsageError`."""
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
