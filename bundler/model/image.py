"""Images, and the places that they come from."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import fields as fields_of
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from ...formats.base.errors import within
from ...formats.base.lazy import cached_property
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.sycl.sets import PropertySets
from ..targets.target import Kind, Target
from .details import Description, Details
from .payload import Payload

_NO_PROPERTIES = PropertySets()  # one for all, as each keeps what it was asked


class Origin(NamedTuple):
    """The place where something was read. It prints as `libfoo.a(k.o):.section+0x1000`.

    Attributes:
        file: the path of the outermost file.
        members: the names of the nested archive or package members, outermost first.
        section: the section of the innermost file; "" if there is none.
        offset: the offset in that section or file; None if it is not known.
    """

    file: str = "<memory>"
    members: tuple[str, ...] = ()
    section: str = ""
    offset: int | None = None

    def inside(self, member: str) -> "Origin":
        """Return the origin of a member of this file."""
        return Origin(self.file, (*self.members, member))

    def at(self, section: str, offset: int | None = None) -> "Origin":
        """Return the origin of a section of this file, or of an offset in it."""
        return Origin(self.file, self.members, section, offset)

    def __str__(self) -> str:
        text = self.file + "".join([f"({member})" for member in self.members])
        if self.section:
            text += f":{self.section}"
        return text if self.offset is None else f"{text}+{self.offset:#x}"


class LazyNames(Sequence[str]):
    """A list of names that is read when it is first used."""

    __slots__ = ("_origin", "_source")

    def __init__(self, read: Callable[[], list[str]], origin: Origin) -> None:
        self._source: Callable[[], list[str]] | list[str] = read
        self._origin = origin

    @property
    def _names(self) -> list[str]:
        names = self._source
        if callable(names):
            with within(self._origin):
                names = self._source = names()
        return names

    def __getitem__(self, index: Any) -> Any:
        return self._names[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._names,)


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """One piece of device code, with all that its container records about it.

    Images come from `open()` or `split()`. To package code of your own, make one from a `Payload`.
    An image is immutable, and `dataclasses.replace` makes a changed copy. A copy with another
    payload drops the `details` that described the old code.

    Attributes:
        payload: the image's bytes.
        target: what the code is built for: a SYCL target such as `spir64`, a triple, or a processor
            such as `sm_90`.
        symbols: the mangled names that the container lists for the image, both kernels and exported
            functions. None if there is no list, so that they are read from the code.
        properties: its SYCL property sets, such as its device requirements.
        compile_options: the options that the runtime passes to the device compiler.
        link_options: the options that the runtime passes to the device linker.
        kind: the runtime that loads it: `sycl`, `cuda`, `hip` or `openmp`. See `Kind`.
        origin: the place that it was read from.
        index: its number in what was opened, as `offbin ls` shows it.
        group: a key for `wrap()`, which puts consecutive images with equal keys into one container.
        description: for offbin's own use. Read `details` and `before_link` instead.
        sources: the paths of the files that it was read from. offbin refuses to write an output
            over one of them.
        triple: the full target triple, if `target` names only a processor.
        target_is_inferred: whether `kind` and `target` were worked out from the code, because no
            container states them.
        has_selector: whether its file has the start-up code from `offbin cc` that chooses add-on
            images.
        wants_compression: whether the file table that lists it records that it was compressed. By
            default, `wrap()` then compresses it again.
        loaded_by_host: whether it lies among a host file's ordinary data, and is not registered
            with a runtime. The program then passes it to the driver itself, so no file records when
            it is used, and offbin never moves it.
    """

    payload: Payload
    target: str = ""
    symbols: Sequence[str] | None = None
    properties: PropertySets = field(default_factory=lambda: _NO_PROPERTIES)
    compile_options: str = ""
    link_options: str = ""
    kind: str = Kind.SYCL
    origin: Origin = Origin()  # noqa: RUF009 - immutable
    index: int = 0
    group: Hashable = None
    description: Description | None = None
    sources: tuple[str, ...] = ()
    triple: str = ""
    target_is_inferred: bool = False
    has_selector: bool = False
    wants_compression: bool = False
    loaded_by_host: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.symbols, str):
            raise TypeError("symbols is a list of names, not one name")

    def __reduce__(self) -> tuple[Any, ...]:
        values = {one.name: getattr(self, one.name) for one in fields_of(self)}
        # A payload that has been replaced stays behind.
        values["description"] = self.description and self.description.of(self.payload)
        return Image, tuple(values.values())

    def __repr__(self) -> str:
        return f"<Image {self.index}: {self.kind} {self.target} from {self.origin}>"

    @property
    def parsed_target(self) -> Target:
        """The target, taken apart into family, processor, features and vendor."""
        return _parsed(self.target, self.triple)

    @property
    def built_for(self) -> str:
        """The device that the image was compiled for ahead of time, or else its `target`."""
        return self.properties.requirements.compile_target or self.target

    @property
    def details(self) -> Details | None:
        """What only this container format records, in a type for each format; or None."""
        return None if self.description is None else self.description.of(self.payload).details

    @property
    def before_link(self) -> bool:
        """Whether the image still awaits the device link, so that no runtime can load it yet."""
        return self.description is not None and self.description.of(self.payload).before_link

    @property
    def fields(self) -> Mapping[str, Any]:
        """The `details` and flags as a read-only mapping, as `offbin show --json` prints them."""
        details = self.details
        common = {
            "code": self.payload.stated_code,
            "compress": self.wants_compression,
            "before_link": self.before_link,
            "target_is_inferred": self.target_is_inferred,
        }
        values: dict[str, object] = {"selector": True} if self.has_selector else {}
        values |= {} if details is None else details.to_json()
        return MappingProxyType(values | {key: value for key, value in common.items() if value})

    @property
    def code_version(self) -> tuple[int, ...]:
        """The code's version as the container states it, such as (8, 7) for PTX; or ()."""
        return getattr(self.details, "code_version", None) or ()

    @property
    def is_opaque(self) -> bool:
        """Whether the code is stored in a form that only the vendor's tools can read."""
        return getattr(self.details, "entry_kind", None) is not None

    @property
    def sycl_abi(self) -> int | None:
        """The SYCL ABI, 8 or 9, whose aspect numbers the properties use; None if unknown."""
        return self.properties.abi

    @property
    def code_type(self) -> kinds.Code:
        """The kind of code, with its name, file suffix and usual target."""
        return self.payload.code_type

    @property
    def code(self) -> str:
        """The kind of code, such as `spirv`, `bitcode`, `ir`, `ptx`, `elf` or `unknown`."""
        return self.code_type.name

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """The mangled names of the image's kernels. Damaged code raises a `FormatError`."""
        return self.kernels_in(None)

    def kernels_in(self, code: Region | None) -> tuple[str, ...]:
        """Return `kernels`, given the decompressed code if the caller has it at hand."""
        if self.properties.add_on:
            return ()
        names = self.symbols
        # An image lists its virtual functions as it does kernels, so only its code tells.
        if names is None or self.properties.provided_virtual_sets:
            with within(self.origin):
                names = self.payload.kernels(code)
        exports = set(self.properties.exports)
        return tuple(name for name in names if name not in exports) if exports else tuple(names)

    @property
    def entries(self) -> Sequence[str]:
        """The names that a container must list for this image."""
        return [*self.kernels, *self.properties.exports] if self.symbols is None else self.symbols


def registered(images: Iterable[Image]) -> list[Image]:
    """Return the images that a runtime chooses among, leaving out those that the host loads."""
    return [image for image in images if not image.loaded_by_host]


@lru_cache(maxsize=1024)  # thousands of images share a few targets
def _parsed(text: str, triple: str) -> Target:
    from ..targets.vendors import parse_target  # a listing needs no vendor's rules

    return parse_target(text, triple)
