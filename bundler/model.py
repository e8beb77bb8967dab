"""Fat binaries, containers and images. All are immutable, and compare by identity."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from ..formats import code as device_code
from ..formats.errors import within
from ..formats.region import Region
from ..formats.sycl.sets import PropertySets
from .payload import Payload

if TYPE_CHECKING:
    from .containers import Host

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
    kind: str = "sycl"
    origin: Origin = Origin()  # noqa: RUF009 - immutable
    index: int = 0  # its number in the file that it was read from
    # Neighbours with an equal group are written to one container.
    group: Hashable = None
    # What only some formats have, as values that JSON can hold; and `manifest`, as bytes. Several
    # share `before_link`, `compress`, and `code`, the kind of code as the container states it.
    fields: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[str, ...] = ()  # the files that it was read from, which no output may replace
    # Where `target` is a processor, such as `gfx90a:xnack+` or `sm_90`.
    triple: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.symbols, str):
            raise TypeError("symbols is a list of names, not one name")

    def __repr__(self) -> str:
        return f"<Image {self.index}: {self.kind} {self.target} from {self.origin}>"

    @property
    def sycl_abi(self) -> int | None:
        return self.properties.abi

    @cached_property
    def code_type(self) -> device_code.Code:
        return self._code_type_of(self.payload)

    def _code_type_of(self, code: Payload | Region) -> device_code.Code:
        stated = device_code.BY_NAME.get(self.fields.get("code", ""))
        return stated or device_code.identify(code.head(device_code.HEAD_SIZE))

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
        if names is None and not self.payload.compression:
            names = None if device_code.kernel_reader(self.code_type) else ()
        if names is None:
            code = self.payload.region() if code is None else code
            kind = vars(self)["code_type"] = self._code_type_of(code)
            read_kernels = device_code.kernel_reader(kind)
            with within(self.origin):
                names = read_kernels(code) if read_kernels else []
        exports = set(self.properties.exports)
        return tuple(name for name in names if name not in exports)

    @property
    def entries(self) -> Sequence[str]:
        """The names that a container must list for this image."""
        return [*self.kernels, *self.properties.exports] if self.symbols is None else self.symbols


class Container(NamedTuple):
    format: str
    version: int | None
    origin: Origin
    images: tuple[Image, ...]
    # Equal for the containers of one host file, which is as far as an add-on id reaches.
    scope: Hashable = None
    stored: Region | None = None  # all its bytes, where they are one range
    unopened: str = ""  # why its device code, which can be seen, cannot be read


class FatBinary:
    """The containers of one file, and all their images in file order."""

    def __init__(
        self,
        containers: Sequence[Container],
        name: str = "<memory>",
        hosts: "Sequence[tuple[Origin, Host]]" = (),
    ) -> None:
        self.name = name
        self.hosts = tuple(hosts)  # the objects, executables and libraries that have to do with it
        self.containers = tuple(containers)
        self.images = tuple(image for container in containers for image in container.images)
        self.unopened = tuple(container for container in containers if container.unopened)

    @staticmethod
    def of(images: Iterable[Image], name: str = "<memory>") -> "FatBinary":
        """Images, such as those of `split`, as `wrap` would package them."""
        runs = groupby(images, lambda image: image.group)
        return FatBinary([Container("images", None, Origin(name), tuple(r)) for _, r in runs], name)

    def __repr__(self) -> str:
        return f"<FatBinary {self.name}: {len(self.images)} images>"
