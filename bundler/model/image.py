"""Images, and the places that they come from."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import fields as fields_of
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from ...formats.base.errors import OffbinError, within
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.sycl.sets import PropertySets
from ..targets.target import Kind, Target
from ..targets.vendors import parse_target
from .payload import Payload

NO_FIELDS: Mapping[str, Any] = MappingProxyType({})


class Origin(NamedTuple):
    """The way down to some bytes, printed as `libfoo.a(k.o):.section+0x1000`."""

    file: str = "<memory>"
    members: tuple[str, ...] = ()
    section: str = ""
    offset: int | None = None

    def inside(self, member: str) -> "Origin":
        return Origin(self.file, (*self.members, member))

    def at(self, section: str, offset: int | None = None) -> "Origin":
        return Origin(self.file, self.members, section, offset)

    def __str__(self) -> str:
        text = self.file + "".join([f"({member})" for member in self.members])
        if self.section:
            text += f":{self.section}"
        return text if self.offset is None else f"{text}+{self.offset:#x}"


class LazyNames(Sequence[str]):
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
    """One piece of device code, and all that its container says about it."""

    payload: Payload
    target: str = ""
    # The kernels and exported functions that the container lists. None: ask the code.
    symbols: Sequence[str] | None = None
    properties: PropertySets = field(default_factory=PropertySets)
    compile_options: str = ""
    link_options: str = ""
    kind: str = Kind.SYCL
    origin: Origin = Origin()  # noqa: RUF009 - immutable
    index: int = 0  # its number in the file that it was read from
    # Neighbours with an equal group are written to one container.
    group: Hashable = None
    # What only some formats have, as values that JSON can hold; and `manifest`, as bytes. Several
    # share `before_link`, `compress`, and `code`, which shows `payload.stated_code`.
    fields: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[str, ...] = ()  # the files that it was read from, which no output may replace
    # Where `target` is a processor, such as `gfx90a:xnack+` or `sm_90`.
    triple: str = ""
    # The payload that `fields` describe. `dataclasses.replace` hands it on to the new image.
    _described: Payload | None = None

    def __post_init__(self) -> None:
        if isinstance(self.symbols, str):
            raise TypeError("symbols is a list of names, not one name")
        payload, fields, described = self.payload, self.fields, self._described
        if described is not None and described is not payload:
            from .code_fields import for_new_code

            fields = for_new_code(fields, _kind_or_unknown(described), _kind_or_unknown(payload))
        if payload.stated_code:
            if fields.get("code") != payload.stated_code:
                fields = {**fields, "code": payload.stated_code}
        elif described is None and isinstance(fields.get("code"), str):
            payload = payload.stating(fields["code"])
            object.__setattr__(self, "payload", payload)
        if fields is not self.fields:
            object.__setattr__(self, "fields", fields)
        object.__setattr__(self, "_described", payload)

    def __reduce__(self) -> tuple[Any, ...]:
        values = {one.name: getattr(self, one.name) for one in fields_of(self)}
        return Image, tuple((values | {"fields": dict(self.fields)}).values())

    def __repr__(self) -> str:
        return f"<Image {self.index}: {self.kind} {self.target} from {self.origin}>"

    @property
    def parsed_target(self) -> Target:
        """The target, with its family, processor and vendor."""
        return parse_target(self.target, self.triple)

    @property
    def built_for(self) -> str:
        """The device that it was compiled for ahead of time, else its target."""
        return self.properties.requirements.compile_target or self.target

    @property
    def before_link(self) -> bool:
        """Whether it is an input of the device link, and no runtime loads it."""
        return bool(self.fields.get("before_link"))

    @property
    def target_is_inferred(self) -> bool:
        """Whether its kind and target were read from the code, as no container stated them."""
        return "target_is_inferred" in self.fields

    @property
    def has_selector(self) -> bool:
        """Whether its file has the start-up code of `offbin cc`, which chooses add-on images."""
        return bool(self.fields.get("selector"))

    @property
    def code_version(self) -> tuple[int, ...]:
        """The version that its container states for the code, such as PTX's (8, 7); or ()."""
        return tuple(self.fields.get("code_version", ()))

    @property
    def is_opaque(self) -> bool:
        """Whether its container holds it in a form that only the vendor's tools can read."""
        return "entry_kind" in self.fields

    @property
    def sycl_abi(self) -> int | None:
        return self.properties.abi

    @property
    def code_type(self) -> kinds.Code:
        return self.payload.code_type

    @property
    def code(self) -> str:
        """`spirv`, `bitcode`, `ir`, `ptx`, `elf`, `archive` or `unknown`, judged by the payload."""
        return self.code_type.name

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """Mangled names."""
        return self.kernels_in(None)

    def kernels_in(self, code: Region | None) -> tuple[str, ...]:
        """For a caller that may have the decompressed code at hand."""
        if self.properties.add_on:
            return ()
        names = self.symbols
        # An image lists its virtual functions as it does kernels, so only its code tells.
        if names is None or self.properties.provided_virtual_sets:
            with within(self.origin):
                names = self.payload.kernels(code)
        exports = set(self.properties.exports)
        return tuple(name for name in names if name not in exports)

    @property
    def entries(self) -> Sequence[str]:
        """The names that a container must list for this image."""
        return [*self.kernels, *self.properties.exports] if self.symbols is None else self.symbols


def _kind_or_unknown(payload: Payload) -> kinds.Code:
    """Code that cannot be read can still be replaced; whoever reads it gets the error."""
    try:
        return payload.code_type
    except OffbinError:
        return kinds.UNKNOWN
