"""Device IR into the images that `wrap` packages."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.sycl import architectures
from ...formats.sycl.properties import RawSets
from ...formats.sycl.sets import PropertySets
from ..model.abi import checked_abi
from ..model.image import Image, Origin
from ..model.names import short_name, some_names
from ..model.payload import Payload
from ..system.collector import collecting_rarely
from ..system.files import StrPath
from ..system.isolate import in_batches
from ..targets.device import Device
from ..targets.target import HOST_CPU, family_of
from ..targets.vendors import parse_target
from . import checks, groups, inputs
from .constants import Lowering
from .emit import FORMS, Emitter
from .image_properties import PropertyBuilder, is_importable, undefined_functions
from .module.part import has_debug_information
from .parts import Part
from .plan import Plan
from .warning import SplitWarning

# What icpx passes to the device compiler for Intel GPUs, unless told otherwise.
_INTEL_GPU_OPTIONS = "-ftarget-register-alloc-mode=pvc:-ze-intel-enable-auto-large-GRF-mode"
_MAX_NAMED = 5
_TEXT_AHEAD = 1 << 20


class Options(NamedTuple):
    """The arguments of `split` after the IR, which are described there."""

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
    spares: bool = False  # keep SYCL_EXTERNAL functions, apart from the kernels; for `compile`


class _Made(NamedTuple):
    payload: bytes
    symbols: list[str]
    sets: RawSets
    undefined: list[str]


@collecting_rarely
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
    """Link LLVM IR for a device, and split it into images with their SYCL properties.

    This does the work of `llvm-link` and `sycl-post-link`. Each image gets some of the entry points
    (the kernels, by default) and all the code that they reach.

    Args:
        ir: one input or several. Each is an `Image`, or the path or bytes of bitcode, IR text or a
            fat object.
        by: which entry points share an image. "kernel" gives each its own, "source" makes an image
            for each source file, "attribute:NAME" one for each value of that function attribute,
            and "none" one for all. You may also give a function that takes an `EntryPoint` and
            returns the name of its group.
        emit: the form of the images: "bitcode", "text" or "spirv".
        exports: also treat `SYCL_EXTERNAL` functions as entry points, and export them.
        imports: do what `exports` does, and let other images import those functions instead of
            holding copies.
        device: a `Device`, or its name, to build for. Conditional calls are then decided now, and
            no add-on images are made. Kernels that the device cannot run are left out, and an
            `OffbinWarning` names them.
        spec_constants: how specialization constants are implemented, "native" or "emulation". The
            default is native for `spir64`, and emulation for other targets.
        libraries: the device libraries to take undefined functions from, as files or folders. The
            default is those of the `icpx` on PATH.
        target: which target's IR to take from a fat object that has several.
        sycl_abi: the SYCL ABI, 8 or 9. It is needed only if the IR does not name the compiler
            release that made it.
        jobs: the number of worker processes. The default is one for each core.

    Returns:
        The images, ready for `wrap()`. Each main image is followed by its add-on images.

    Raises:
        UsageError: an option is invalid, or the inputs cannot be linked or split as asked.
        FormatError: an input is damaged, or is not IR.
        UnsupportedError: the code uses a feature that only `sycl-post-link` can lower, such as
            ESIMD.
    """
    options = Options(
        by, emit, exports, imports, device, spec_constants, libraries, target, sycl_abi, jobs
    )
    return list(Split(ir, options))


class Split:
    """A planned split. Iterating makes the images, on all cores, in order.

    `left_out` has the entry points that the device cannot run, by name, each with the reason.
    """

    def __init__(self, ir: inputs.IrInput | Iterable[inputs.IrInput], options: Options) -> None:
        _check(options)
        self._options = options
        device = None if options.device is None else Device.of(options.device)
        loaded = inputs.load(ir, options.libraries, options.target)
        self._name, self.paths, module = loaded.name, loaded.paths, loaded.module
        with within(loaded.name):
            self._abi = inputs.recorded_abi(module) or options.sycl_abi
            self._target = family_of(module.triple)
            self._native = self._target if self._target == "spir64_x86_64" else loaded.gpu
            only_for = device or (Device.named(loaded.gpu) if loaded.gpu else None)
            if device and self._target == "spir64_gen" and self._target in device.targets:
                self._native = self._native or architectures.canonical(device.architecture)
            self._plan = plan = Plan(
                loaded,
                options.by,
                options.exports,
                options.imports,
                device,
                self._abi,
                keep_sizes=True,
                only_for=only_for,
                spares=options.spares,
            )
            self.left_out = {entry.name: reason for entry, reason in plan.left_out.items()}
            _report_left_out(self.left_out, loaded.name)
            if not (plan.entries or plan.left_out):
                _report_no_entry_points(loaded)
            checks.refuse_missing_lowerings(plan.graph, [entry.key for entry in plan.entries])
            mode = options.spec_constants or ("native" if self.is_spir else "emulation")
            if mode == "native" and not self._target.startswith("spir"):
                raise UsageError("only SPIR targets have native specialization constants")
            self._lowering = Lowering(plan.graph, emulate=mode == "emulation")
            self._properties = PropertyBuilder(plan.graph, self._abi, options.imports)
            self._emitter = Emitter(module, options.emit)

    @property
    def is_spir(self) -> bool:
        """Whether the code is for spir64, the target that is compiled at run time."""
        return self._target == "spir64"

    def __len__(self) -> int:
        return len(self._plan)

    def _make(self, numbers: Sequence[int]) -> list[_Made]:
        """Return the images of these groups.

        Each step takes all the parts before the next begins. Taking turns part by part, Python and
        LLVM would drive each other's code out of the processor's caches.
        """
        plan = self._plan
        families = [plan.family(number) for number in numbers]
        constants = [sets for family in families for sets in self._lowering.lower(family)]
        parts = [part for family in families for part in family]
        texts = (self._emitter.text(part.entities, part.lists) for part in parts)
        payloads = list(map(self._emitter.encode, _made_ahead(texts)))
        return list(map(self._described, parts, constants, payloads))

    def _described(self, part: Part, constants: RawSets, payload: bytes) -> _Made:
        target = self._plan.compile_target(part.entities) or self._native
        return _Made(
            payload,
            [entry.name for entry in part.entries],
            self._properties.build(part, constants, target),
            [
                name
                for name in undefined_functions(self._plan.graph.module, part)
                if not (self._options.imports and is_importable(name))
            ],
        )

    def _compile_options(self) -> str:
        """Return what icpx records for the device compiler. It records nothing ahead of time."""
        if not self.is_spir:
            return ""
        debug = ["-g"] if has_debug_information(self._plan.graph.module) else []
        return " ".join(debug if self._abi is None else [*debug, _INTEL_GPU_OPTIONS])

    def __iter__(self) -> Iterator[Image]:
        name, group = self._name, object()
        options = self._compile_options()
        undefined: dict[str, None] = {}
        with within(name):
            numbers = range(len(self._plan.groups))
            for index, made in enumerate(in_batches(self._make, numbers, self._options.jobs)):
                origin = Origin(name, (f"part {index}",))
                undefined.update(dict.fromkeys(made.undefined))
                yield Image(
                    Payload(made.payload, None, origin),
                    self._target,
                    made.symbols,
                    PropertySets(made.sets.copy, self._abi, origin),
                    options,
                    origin=origin,
                    index=index,
                    group=group,
                    sources=self.paths,
                )
        if undefined:
            advice = "give its IR too, a --library that defines it, or --imports"
            if self._options.imports:
                advice = "give a --library that defines it"
            cause = f"nothing defines {some_names(undefined, _MAX_NAMED)}"
            warnings.warn(SplitWarning(cause, name, advice), stacklevel=2)


def _made_ahead(texts: Iterable[str]) -> Iterator[str]:
    """Yield the texts, but first collect as many as fit in a little memory."""
    collected, size = [], 0
    for text in texts:
        collected.append(text)
        if (size := size + len(text)) > _TEXT_AHEAD:
            yield from collected
            collected, size = [], 0
    yield from collected


def _report_left_out(reasons: dict[str, str], place: str) -> None:
    """Warn once for each reason, with the name of every entry point that it applies to."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(short_name(name))
    for reason, found in names.items():
        cause = f"left out {', '.join(found)}: {'each' if found[1:] else 'it'} {reason}"
        warnings.warn(SplitWarning(cause, place), stacklevel=3)


def _report_no_entry_points(loaded: inputs.Loaded) -> None:
    """Warn that the IR has no entry point, or raise if that would lose code for a CPU.

    A source without kernels is usual. But IR for a CPU has no mark for kernels that we could read.
    """
    module = loaded.module
    defined = [
        function
        for function in module.functions()
        if function.is_definition and function.name not in loaded.from_libraries
    ]
    exported = any(groups.is_exported(module, function) for function in defined)
    advice = (
        "--exports keeps its SYCL_EXTERNAL functions"
        if exported
        else "only SPIR, NVPTX and AMDGPU kernels and virtual functions count"
    )
    target = parse_target(module.triple)
    if defined and (target.vendor is None or target.family == HOST_CPU):
        raise UsageError(
            f"has no entry point, so {short_name(defined[0].name)} and all its other code "
            f"would be lost; {advice}"
        )
    cause = "has no entry point, so its image holds no kernel"
    warnings.warn(SplitWarning(cause, loaded.name, advice), stacklevel=3)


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
