"""A device link with conditional calls: offbin cuts the images, sycl-post-link finishes each."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....formats.base.errors import OffbinWarning, UnsupportedError, UsageError
from ....formats.sycl import architectures, file_table, properties, set_names, symbol_list
from ....formats.sycl.logic import collisions
from ...ir import checks, inputs
from ...ir.emit import Emitter
from ...ir.image_properties import PropertyBuilder
from ...ir.module.index import Module
from ...ir.parts import Part
from ...ir.plan import Plan
from ...system import toolchain
from ...system.files import read_file
from ...system.isolate import parallel
from ...system.output import write_file
from ...targets.device import Device

_COLUMNS = ("Code", "Properties", "Symbols")
_ONLY_KERNELS = "-emit-only-kernels-as-entry-points"
_IMPORTS = "-allow-device-image-dependencies"
_DEFAULT_CONSTANTS = "-generate-device-image-default-spec-consts"
# With the first two, the tool would drop the functions that an add-on exists to define.
_NOT_FOR_ADD_ONS = (_ONLY_KERNELS, _IMPORTS, _DEFAULT_CONSTANTS)
_GROUPINGS = {"-split=kernel": "kernel", "-split=source": "source", "-split=auto": "source"}
_OWN_SETS = (set_names.ADD_ON_IMAGES, set_names.ADD_ON_IMAGE)


class _Job(NamedTuple):
    """One run of sycl-post-link. `stem` starts the names of its files."""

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
    jobs = list(_jobs(plan, flags, os.path.splitext(table)[0]))
    emitter = Emitter(loaded.module, "bitcode")
    builder = PropertyBuilder(plan.graph, abi, _IMPORTS in flags)

    def finish(job: _Job) -> tuple[list[dict[str, str]], str]:
        write_file(source := f"{job.stem}.bc", [emitter.emit(job.part.entities)])
        destination = ",".join([*targets, f"{job.stem}.table"])
        log = toolchain.run_for_log([tool, *job.flags, "-o", destination, source])
        rows = [row.cells for row in file_table.parse(read_file(f"{job.stem}.table")).rows]
        for row in rows:
            _amend(row, job.part, builder)
        return rows, log

    results = list(parallel(finish, jobs))
    for line in dict.fromkeys(line for _, log in results for line in log.splitlines()):
        if _IMPORTS not in flags or "Undefined function" not in line:
            warnings.warn(line.removeprefix("warning: "), OffbinWarning, stacklevel=1)
    write_file(table, [file_table.build(_COLUMNS, [row for rows, _ in results for row in rows])])
    return any(job.part.role for job in jobs)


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
    others = []
    for number, entries in enumerate(plan.groups):
        keys = [entry.key for entry in entries]
        conditional = plan.sites_in(plan.graph.reach([*keys, *plan.graph.visible_variables]))
        if not conditional and not any(map(plan.graph.uses_image_scope, keys)):
            others += entries
            continue
        family = plan.family(number)
        if len(family) > 1:
            checks.refuse_with_add_ons(plan.graph, keys)
        for index, part in enumerate(family):
            yield _Job(part, add_on if part.role else one_image, f"{stem}-{number}-{index}")
    if others or not plan.entries:
        yield _Job(Part(others, plan.cutter.main(others)), flags, f"{stem}-others")


def _amend(row: dict[str, str], part: Part, builder: PropertyBuilder) -> None:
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
    write_file(row["Symbols"], [symbol_list.build([n for n in listed if n not in local])])
    write_file(row["Properties"], [properties.build(sets)])
