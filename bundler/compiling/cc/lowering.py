"""A device link with conditional calls: offbin cuts the images, sycl-post-link finishes each."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from ....formats.base.errors import OffbinWarning, UnsupportedError, UsageError
from ....formats.sycl import architectures, file_table, properties, set_names, symbol_list
from ....formats.sycl.logic import collisions
from ...ir import checks, inputs
from ...ir.emit import Emitter
from ...ir.image_properties import PropertyBuilder
from ...ir.module.entities import Function
from ...ir.module.index import Module
from ...ir.parts import Part
from ...ir.plain import is_plain
from ...ir.plan import Plan
from ...system.files import read_file
from ...system.isolate import parallel
from ...system.job_server import JobServer
from ...system.output import write_file, write_new
from ...system.toolchain import ToolError
from ...targets.device import Device
from .steps import Step, run_steps

_Row = dict[str, str]
_COLUMNS = ("Code", "Properties", "Symbols")
_TABLE = "part.table"
_ONLY_KERNELS = "-emit-only-kernels-as-entry-points"
_IMPORTS = "-allow-device-image-dependencies"
_DEFAULT_CONSTANTS = "-generate-device-image-default-spec-consts"
# With the first two, the tool would drop the functions that an add-on exists to define.
_NOT_FOR_ADD_ONS = (_ONLY_KERNELS, _IMPORTS, _DEFAULT_CONSTANTS)
_GROUPINGS = {"-split=kernel": "kernel", "-split=source": "source", "-split=auto": "source"}
# The tool and the options for which `is_plain` is known to hold.
_CHECKED_ABI = 8
_KNOWN_FLAGS = (
    *_NOT_FOR_ADD_ONS,
    *("-O", "-split", "-lower-esimd", "-spec-const=", "-device-globals", "--device-lib-dir="),
    *("-properties", "-symbols", "-emit-param-info", "-emit-exported-", "-emit-imported-"),
)
_OWN_SETS = (set_names.ADD_ON_IMAGES, set_names.ADD_ON_IMAGE)


class _Job(NamedTuple):
    """A part, with the options that sycl-post-link needs for it. `stem` starts its files' names."""

    part: Part
    flags: Sequence[str]
    stem: str


def lower(
    tool: str, flags: Sequence[str], output: str, ir: str, device: Device | None = None
) -> bool:
    """Write the file table that `output` names, and return whether it has add-on images.

    With `device`, the code takes that device's branches, whatever target it is compiled for. The
    images do not record that device, so they run wherever the branches taken can.
    """
    *targets, table = output.split(",")
    loaded = inputs.load(ir, [], None)
    abi, device = inputs.recorded_abi(loaded.module), device or _device(targets, loaded.module)
    by = next((_GROUPINGS[flag] for flag in reversed(flags) if flag in _GROUPINGS), "none")
    with warnings.catch_warnings(action="ignore", category=OffbinWarning):  # see the error below
        plan = Plan(loaded, by, _ONLY_KERNELS not in flags, _IMPORTS in flags, device, abi)
    _refuse_collisions(plan)
    work = list(_jobs(plan, flags, os.path.splitext(table)[0]))
    emitter = Emitter(loaded.module, "bitcode", stable=True)
    builder = PropertyBuilder(plan.graph, abi, _IMPORTS in flags)
    is_known = abi == _CHECKED_ABI and all(flag.startswith(_KNOWN_FLAGS) for flag in flags)

    def start(job: _Job) -> list[_Row] | None:
        """Write the part, and return its rows if it is finished without the tool."""
        write_new(f"{job.stem}.bc", [emitter.emit(job.part.entities)])
        if is_known and job.part.role and is_plain(loaded.module, job.part.entities.values()):
            return [_plain_row(job, loaded.module, builder)]
        return None

    with JobServer() as server:
        workers = 1
        while workers < min(server.limit, len(work)) and server.allows(workers + 1):
            workers += 1
        started = list(zip(work, parallel(start, work, workers), strict=True))
    outcome = run_steps([_step(tool, targets, job) for job, rows in started if not rows])
    log = outcome.stderr.decode(errors="replace")
    if outcome.status:
        raise ToolError(tool, outcome.status, log)
    for line in dict.fromkeys(log.splitlines()):
        if _IMPORTS not in flags or "Undefined function" not in line:
            warnings.warn(line.removeprefix("warning: "), OffbinWarning, stacklevel=1)
    rows = [row for job, done in started for row in done or _finished_rows(job, builder)]
    write_file(table, [file_table.build(_COLUMNS, rows)])
    return any(job.part.role for job in work)


def _step(tool: str, targets: Sequence[str], job: _Job) -> Step:
    """Return the run of sycl-post-link for a job, and make its folder."""
    os.mkdir(job.stem)
    source, output = f"{job.stem}.bc", ",".join([*targets, os.path.join(job.stem, _TABLE)])
    return Step([tool, *job.flags, "-o", output, source], [source], folder=job.stem)


def _finished_rows(job: _Job, builder: PropertyBuilder) -> Iterator[_Row]:
    for row in file_table.parse(read_file(os.path.join(job.stem, _TABLE))).rows:
        _amend(row.cells, job.part, builder)
        yield row.cells


def _plain_row(job: _Job, module: Module, builder: PropertyBuilder) -> _Row:
    """Write the files that sycl-post-link and `_amend` would give an add-on with plain code."""
    names = sorted(entry.name for entry in job.part.entries)
    # The tool takes the optimization level from actions too.
    functions = (e for e in job.part.entities.values() if isinstance(e, Function))
    actions = [f for f in functions if f.is_local and "sycl-module-id" in module.attributes(f)]
    entries = [*sorted(actions, key=attrgetter("order")), *job.part.entries]
    sets = builder.build(replace(job.part, entries=entries), {}, None)
    sets[set_names.EXPORTS] = dict.fromkeys(names, 1)
    return {"Code": f"{job.stem}.bc", **_describe(job.stem, sets, names)}


def _device(targets: Sequence[str], module: Module) -> Device | None:
    """Return the device that the code is compiled for, or None for a JIT target.

    NVIDIA and AMD targets name their device only in the IR.
    """
    triple = module.triple
    if triple.startswith("spir64-"):
        return None
    processors = (module.attributes(function).get("target-cpu") for function in module.functions())
    name = "".join(targets) if triple.startswith("spir") else next(filter(None, processors), "")
    if triple.startswith("spir64_x86_64"):
        name = "x86_64"
    if not architectures.canonical(name):
        raise UsageError(
            f"conditional calls cannot be settled for {triple.partition('-')[0]}, which names "
            "no one device; use a target such as -fsycl-targets=intel_gpu_pvc, or spir64"
        )
    return Device.named(name)


def _refuse_collisions(plan: Plan) -> None:
    for site in plan.sites_in(plan.sites):
        if leaf := next(iter(collisions(site.condition)), None):
            raise UnsupportedError(
                f"a condition cannot tell {' from '.join(leaf.names)}, whose 32-bit values "
                "collide; compile its source with `offbin cc` too, which keeps all 64 bits"
            )


def _jobs(plan: Plan, flags: Sequence[str], stem: str) -> Iterator[_Job]:
    """Yield a job for each image that conditional calls touch, and one for all other entry points.

    An image with a variable of image scope has its own too, as the tool would copy the variable.
    """
    one_image = [flag for flag in flags if flag not in _GROUPINGS]
    add_on = [flag for flag in one_image if flag not in _NOT_FOR_ADD_ONS]
    others: list[Function] = []
    with_add_ons: list[str] = []
    for number, entries in enumerate(plan.groups):
        keys = [entry.key for entry in entries]
        conditional = plan.sites_in(plan.graph.reach([*keys, *plan.graph.visible_variables]))
        if not conditional and not any(map(plan.graph.uses_image_scope, keys)):
            others += entries
            continue
        family = plan.family(number)
        if len(family) > 1:
            with_add_ons += keys
        for index, part in enumerate(family):
            yield _Job(part, add_on if part.role else one_image, f"{stem}-{number}-{index}")
    if with_add_ons:
        checks.refuse_with_add_ons(plan.graph, with_add_ons)
    if others or not plan.entries:
        yield _Job(Part(others, plan.cutter.main(others)), flags, f"{stem}-others")


def _amend(row: _Row, part: Part, builder: PropertyBuilder) -> None:
    """Add the add-on sets to a finished image's files, and remove its local names from them.

    The tool may add images of its own, such as device libraries; those stay as they are.
    """
    listed = symbol_list.parse(read_file(row["Symbols"]))
    if {entry.name for entry in part.entries}.isdisjoint(listed):
        return
    sets = properties.parse(read_file(row["Properties"]))
    if part.add_ons or part.role:
        own = builder.build(part, {}, None)
        sets |= {name: own[name] for name in _OWN_SETS if name in own}
        imported = own.get(set_names.IMPORTS, ())
        if imports := [name for name in imported if not name.startswith("__")]:
            sets.setdefault(set_names.IMPORTS, {}).update(dict.fromkeys(imports, 1))
    # The tool takes actions and copied SYCL_EXTERNAL functions for entry points too.
    local = {entity.name for entity in part.entities.values() if entity.is_local}
    if exports := sets.get(set_names.EXPORTS):
        sets[set_names.EXPORTS] = {name: v for name, v in exports.items() if name not in local}
    row |= _describe(f"{row['Code']}.amended", sets, [n for n in listed if n not in local])


def _describe(stem: str, sets: properties.RawSets, names: Sequence[str]) -> _Row:
    """Write an image's properties and symbols, and return their cells."""
    write_new(f"{stem}.prop", [properties.build(sets)])
    write_new(f"{stem}.sym", [symbol_list.build(names)])
    return {"Properties": f"{stem}.prop", "Symbols": f"{stem}.sym"}
