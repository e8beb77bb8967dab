"""What a container format is: its row in the table, and the three modules that the row names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ...formats.base.limits import Allowance
from ...formats.base.region import Region
from ..model.details import Details
from ..model.file import Container, File, Host
from ..model.image import Origin
from ..system.spool import Shelf

if TYPE_CHECKING:
    from ...formats.base.pieces import Piece
    from ...formats.elf.machines.machine import Machine
    from ...formats.elf.rewrite.edits import Edit
    from ..model.changes import Changes
    from ..model.image import Image


class Source(NamedTuple):
    """Bytes to read containers from."""

    data: Region
    origin: Origin
    numbers: Iterator[int]  # for images, counted through the whole file
    paths: tuple[str, ...]  # the files on disk that hold the bytes, outermost first
    unpacked: Allowance | None = None  # shared by a zip file or package, and those inside it
    shelf: Shelf | None = None  # where their small members are kept


class Settings(NamedTuple):
    """What a writer is told. None keeps what each image has."""

    machine: "Machine"
    compress: bool | None = None
    level: int | None = None
    sycl_abi: int | None = None
    # The oldest release of each runtime that must load the result, such as {"cuda": (12, 8)}.
    runtimes: Mapping[str, tuple[int, ...]] = MappingProxyType({})
    host_objects: tuple[str, ...] = ()  # the files that a registering object will be linked with
    host_files: Sequence[File] = ()  # the files that the images came from, which show their runtime


class Reader(Protocol):
    """A format's `read` module."""

    def read_file(self, source: Source) -> list[Container] | None:
        """Return the containers of a file of this format, or None if it is not one after all."""

    def read_host(self, host: Host, source: Source) -> list[Container]:
        """Return the containers inside an object, executable or library."""


class Writer(Protocol):
    """A format's `write` module."""

    def write(self, images: "Sequence[Image]", settings: Settings) -> "list[Piece]":
        """Return a file that holds the images. Raises a `UsageError` if something would be lost."""


class Editor(Protocol):
    """A format's `edit` module. `containers` are those that its reader found, in order.

    What an editor cannot do, it refuses with an `UnsupportedError`.
    """

    def edit_file(
        self, data: Region, containers: Sequence[Container], changes: "Changes"
    ) -> "list[Piece]":
        """Return the new bytes of the whole file `data`."""

    def edit_host(
        self, host: Host, containers: Sequence[Container], changes: "Changes", edit: "Edit"
    ) -> None:
        """Add the changes to `edit`, which all the editors of an ELF file share."""


class Compression(Enum):
    """What a format compresses."""

    NOTHING = "nothing"
    IMAGES = "each image"
    CONTAINER = "the whole container"


class Format(NamedTuple):
    """One container format. Each function holds a plain import, so a module loads when needed.

    Attributes:
        name: its name in messages, and for `wrap --format` if it has a writer.
        labels: the values of `Container.format` that its containers have.
        reader, writer, editor: each returns that module.
        start: a pattern for the first bytes of a file of its own.
        sections: the prefixes of the sections that hold its device code and nothing else.
        signs: the prefixes of other sections that call for its reader.
        symbols: parts of symbol names that call for its reader.
        magics: the first bytes of its containers, by which stray ones are noticed.
        probe: parses the container at the start of some bytes, and raises if it is unsound.
        details: returns the class of its images' `details`.
        fields: the keys that those details have in a file table.
        runtime: the name in `--runtime` that decides what its writer may compress.
        compression: what its runtime reads in compressed form.
        packs_around: whether its editor can move other containers around one that must stay.
        padded_magic: the start of its containers that tools still read with zeros after them.
        records_payloads: whether the runtime's records lead to each payload, not to a container.
        section_per_target: whether an edit removes whole sections, and so needs `edit_file`.
        one_image_each: whether the builds of one source are containers in a row.
        registers: whether its writer makes an object that serves `--host-object`.
    """

    name: str
    labels: tuple[str, ...] = ()
    reader: Callable[[], Reader] | None = None
    writer: Callable[[], Writer] | None = None
    editor: Callable[[], Editor] | None = None
    start: bytes = b""
    sections: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()
    symbols: tuple[bytes, ...] = ()
    magics: tuple[bytes, ...] = ()
    probe: Callable[[Region], object] | None = None
    details: Callable[[], type[Details]] | None = None
    fields: tuple[str, ...] = ()
    runtime: str = ""
    compression: Compression = Compression.NOTHING
    packs_around: bool = False
    padded_magic: bytes = b""
    records_payloads: bool = False
    section_per_target: bool = False
    one_image_each: bool = False
    registers: bool = False
