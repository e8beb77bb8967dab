"""Device IR into the images that `wrap` packages."""

import hashlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...formats.errors import OffbinWarning, UsageError, within
from ...formats.sycl.properties import RawSets
from ...formats.sycl.sets import PropertySets
from .. import target as targets
from ..abi import checked_abi
from ..device import Device
from ..files import StrPath
from ..isolate import parallel
from ..model import Image, Origin
from ..names import demangle
from ..payload import Payload
from . import ahead, checks, features, groups, inputs
from .add_ons import AddOnPlanner
from .constants import Lowering
from .emit import FORMS, Emitter
from .graph import Graph
from .image_properties import PropertyBuilder, undefined_functions
from .module.entities import Function, Variable
from .parts import Cutter, Part
from .sites import find_sites

# What icpx passes to the device compiler for Intel GPUs, unless told otherwise.
_INTEL_GPU_OPTIONS = "-ftarget-register-alloc-mode=pvc:-ze-intel-enable-auto-large-GRF-mode"
_MAX_NAMED = 5


class Options(NamedTuple):
    by: str | groups.Grouping = "source"
    emit: str = "bitcode"
    exports: bool = False
    imports: bool = False
    device: Device | str | None = None
    spec_constants: str | None = None
    libraries: Sequence[StrPath] | None = None
    target: str | None = None
    sycl_abi: int | None = None
    jobs: int | None = None


class _Made(NamedTuple):
    payload: bytes
    symbols: list[str]
    sets: RawSets
    undefined: list[str]


def split(
    ir: inputs.IrInput | Iterable[inputs.IrInput],
    by: str | groups.Grouping = "source",
    *,
    emit: str = "bitcode",
    exports: bool = False,
    imports: bool = False,
    device: Device | str | None = None,
    spec_constants: str | None = None,
    libraries: Sequence[StrPath] | None = None,
    target: str | None = None,
    sycl_abi: int | None = None,
    jobs: int | None = None,
) -> list[Image]:
    """Link bitcode, IR text or fat objects, and cut the result into images.

    `by` is "kernel", "source", "none", "attribute:NAME", or a function from an `EntryPoint` to
    the name of its group. With `device`, conditional calls are settled now instead of at load time.
    """
    options = Options(
        by, emit, exports, imports, device, spec_constants, libraries, target, sycl_abi, jobs
    )
    return list(Split(ir, options))


class Split:
    """A planned split. Iterating makes the images, on all cores, in order."""

    def __init__(self, ir: inputs.IrInput | Iterable[inputs.IrInput], options: Options) -> None:
        _check(options)
        self._options = options
        device = options.device
        self._device = Device.named(device) if isinstance(device, str) else device
        self._loaded = loaded = inputs.load(ir, options.libraries, options.target)
        self.paths = loaded.paths
        with within(loaded.name):
            self._abi = inputs.recorded_abi(loaded.module) or options.sycl_abi
            self._target = targets.of_triple(loaded.module.triple)
            self._plan()

    def _plan(self) -> None:
        options, module = self._options, self._loaded.module
        hidden = self._loaded.from_libraries
        self._graph = graph = Graph(module)
        _drop_keep_alive_lists(graph)
        self._sites = find_sites(module, self._abi)
        undecided = ahead.settle(module, self._sites, self._device) if self._device else {}
        entries = groups.entry_points(module, options.exports or options.imports, hidden)
        roots = [entry.key for entry in entries]
        checks.refuse_missing_lowerings(graph, roots)
        self._cutter = Cutter(graph, options.imports, options.by == "none", hidden)
        planner = None
        if self._device:
            ahead.refuse_undecided(graph, roots, undecided, self._device)
        elif self._sites:
            digest = hashlib.sha256(self._loaded.text.encode()).hexdigest()[:12]
            planner = AddOnPlanner(self._cutter, self._sites, self._abi, digest)
        needs = planner.conditional_needs if planner else self._settled_needs
        self._groups = groups.group(module, entries, options.by, needs)
        checks.refuse_shared_image_scope(graph, self._groups)
        self._families = [planner and planner.plan(entries) for entries in self._groups]
        mode = options.spec_constants or ("native" if self.is_spir else "emulation")
        if mode == "native" and not self._target.startswith("spir"):
            raise UsageError("only SPIR targets have native specialization constants")
        self._lowering = Lowering(graph, emulate=mode == "emulation")
        self._properties = PropertyBuilder(graph, self._abi, options.imports)
        self._emitter = Emitter(module, options.emit)

    def _settled_needs(self, entry: Function) -> object:
        """The aspects of the actions that survive are now the kernel's own."""
        if not self._sites:
            return None
        reached = self._graph.reach([entry.key])
        aspects = features.used_aspects(self._graph.module, reached.values())
        return aspects, self._compile_target(reached)

    def _compile_target(self, keys: Iterable[str]) -> str | None:
        settled = (
            [site for key in keys for site in self._sites.get(key, ())] if self._device else []
        )
        if self._device and settled:
            return ahead.compile_target(settled, self._device)
        return self._target if self._target == "spir64_x86_64" else None

    @property
    def is_spir(self) -> bool:
        return self._target == "spir64"

    def __len__(self) -> int:
        return sum(len(family) if family else 1 for family in self._families)

    def _make(self, number: int) -> list[_Made]:
        entries = self._groups[number]
        family = self._families[number] or [Part(entries, self._cutter.main(entries))]
        return [
            _Made(
                self._emitter.emit(part.entities),
                [entry.name for entry in part.entries],
                self._properties.build(part, constants, self._compile_target(part.entities)),
                [] if self._options.imports else undefined_functions(self._graph.module, part),
            )
            for part, constants in zip(family, self._lowering.lower(family), strict=True)
        ]

    def __iter__(self) -> Iterator[Image]:
        name, group = self._loaded.name, object()
        on_intel_gpu = self._abi is not None and self.is_spir
        undefined: dict[str, None] = {}
        with within(name):
            families = parallel(self._make, range(len(self._groups)), self._options.jobs)
            for index, made in enumerate(one for family in families for one in family):
                origin = Origin(name, (f"part {index}",))
                undefined.update(dict.fromkeys(made.undefined))
                yield Image(
                    Payload(made.payload, None, origin),
                    self._target,
                    made.symbols,
                    PropertySets(made.sets.copy, self._abi, origin),
                    _INTEL_GPU_OPTIONS if on_intel_gpu else "",
                    origin=origin,
                    index=index,
                    group=group,
                    sources=self.paths,
                )
        if undefined:
            some = ", ".join(map(demangle, list(undefined)[:_MAX_NAMED]))
            more = f" and {len(undefined) - _MAX_NAMED} more" if len(undefined) > _MAX_NAMED else ""
            advice = "give its IR too, a --library that defines it, or --imports"
            warnings.warn(
                f"{name}: nothing defines {some}{more}; {advice}", OffbinWarning, stacklevel=2
            )


def _check(options: Options) -> None:
    groups.grouping(options.by)
    if options.emit not in FORMS:
        raise UsageError(f"cannot emit {options.emit!r}; choose {', '.join(FORMS)}")
    if options.spec_constants not in (None, "native", "emulation"):
        raise UsageError(
            f"specialization constants are native or emulation, not {options.spec_constants!r}"
        )
    if options.sycl_abi is not None:
        checked_abi(options.sycl_abi)


def _drop_keep_alive_lists(graph: Graph) -> None:
    """They served the compiler. Kept, they would put what they list into every part."""
    module = graph.module
    module.globals.pop("@llvm.used", None)
    listed = module.globals.get("@llvm.compiler.used")
    if isinstance(listed, Variable) and module.triple.startswith("spir"):
        device_globals = frozenset(v.key for v in module.variables() if graph.is_device_global(v))
        del module.globals[listed.key]
        if rest := listed.without_elements(device_globals):
            module.put(rest)
