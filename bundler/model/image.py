"""Images, and the places that they come from."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import fields as fields_of
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.sycl.sets import PropertySets
from ..targets.target import Kind, Target
from .details import Description, Details
from .payload import Payload

_NO_PROPERTIES = PropertySets()  # one for all, as each keeps what it was asked


class Origin(NamedTuple):
    """The way down to some bytes, printed as `libfoo.a(k.o):.section+0x1000`.

    Attributes:
        file: the path of the outermost file.
        members: the names of the members that lead into it, outermost first.
        section: the section of the innermost file, or "".
        offset: the offset in that section or file, or None.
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

    def __init__(self, read: Callable[[], list[str]], origin: Origin) -> None:
        self._read = read
        self._origin = origin

    @cached_property
    def _names(self) -> list[str]:
        with within(self._origin):
            return self._read()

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
    """One piece of device code, and all that its container says about it.

    An image is immutable. `dataclasses.replace` makes a changed one, and with another payload that
    one keeps only those details that are true of the new code.

    Attributes:
        payload: its bytes.
        target: a SYCL target such as `spir64`, a triple, or a processor such as `sm_90`.
        symbols: the kernels and exported functions that its container lists; None to ask the code.
        properties: its SYCL property sets.
        compile_options: what the runtime passes to the device compiler.
        link_options: what the runtime passes to the device linker.
        kind: the runtime that loads it: `sycl`, `cuda`, `hip` or `openmp`.
        origin: where it was read from.
        index: its number in the file that it was read from.
        group: neighbours with an equal group are written to one container.
        description: what its reader noted of the code; `details` and `before_link` show that.
        sources: the files that it was read from, which no output may replace.
        triple: the full triple, where `target` is a processor.
        target_is_inferred: whether its kind and target are from the code, as no container said.
        has_selector: whether its file has the start-up code of `offbin cc`, which chooses add-ons.
        wants_compression: whether its file table says that it was compressed.
        loaded_by_host: whether it lies among a host file's ordinary data. The host's own code
            then hands it to the driver, by rules that no file records, and it is never moved.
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
        """The target, with its family, processor and vendor."""
        return _parsed(self.target, self.triple)

    @property
    def built_for(self) -> str:
        """The device that it was compiled for ahead of time, else its target."""
        return self.properties.requirements.compile_target or self.target

    @property
    def details(self) -> Details | None:
        """What only its format says about it, such as a `FatbinEntry`; or None."""
        return None if self.description is None else self.description.of(self.payload).details

    @property
    def before_link(self) -> bool:
        """Whether it is an input of the device link, and no runtime loads it."""
        return self.description is not None and self.description.of(self.payload).before_link

    @property
    def fields(self) -> Mapping[str, Any]:
        """A read-only view of what else its container says, as `show --json` prints it."""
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
        """The version that its container states for the code, such as PTX's (8, 7); or ()."""
        return getattr(self.details, "code_version", None) or ()

    @property
    def is_opaque(self) -> bool:
        """Whether its container holds it in a form that only the vendor's tools can read."""
        return getattr(self.details, "entry_kind", None) is not None

    @property
    def sycl_abi(self) -> int | None:
        """The SYCL ABI that its property sets are numbered for, 8 or 9; or None."""
        return self.properties.abi

    @property
    def code_type(self) -> kinds.Code:
        """The kind of code, with its name, file suffix and usual target."""
        return self.payload.code_type

    @property
    def code(self) -> str:
        """The kind of code by name: `spirv`, `bitcode`, `ir`, `ptx`, `elf`, `unknown` and so on."""
        return self.code_type.name

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """The mangled names of its kernels. Raises a `FormatError` if the code is damaged."""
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
