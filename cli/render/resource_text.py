"""A kernel's resources and parameters, as cells, as lines and as JSON."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ...bundler.reports.resources import KernelDetails, KernelResources
from ...formats.code.usage import Parameter, Resources
from .terminal import count

TITLES = ("REGISTERS", "SPILLS", "STACK", "SHARED", "THREADS")
_UNKNOWN = "?"


def target_text(build: KernelResources) -> str:
    """Return a build's target, with its kind of IR, such as `sm_90 ptx`."""
    return f"{build.target} {build.ir}" if build.ir else build.target


@lru_cache(maxsize=1 << 14)  # thousands of kernels have equal figures
def cells(one: Resources) -> tuple[str, ...]:
    """Return the cells under `TITLES`."""
    figures = (one.registers, one.spill_count, one.stack_bytes, one.shared_bytes)
    return *(_UNKNOWN if f is None else str(f) for f in figures), str(one.max_threads or "-")


def build_document(build: KernelResources) -> dict[str, Any]:
    """Return one entry of a kernel's `resources`."""
    place = {"image": build.image.index, "target": build.target, "ir": build.ir}
    return place | _figures(build.resources)


@lru_cache(maxsize=1 << 14)
def _figures(one: Resources) -> dict[str, Any]:
    return {**one._asdict(), "spills": one.spills}


def details_document(details: KernelDetails) -> dict[str, Any]:
    """Return a build's resources, with its parameters and its source location."""
    build, parameters, location = details
    return build_document(build) | {
        "parameters": None if parameters is None else [one._asdict() for one in parameters],
        "source": None if location is None else location._asdict(),
    }


def resource_lines(one: Resources) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each figure that is known."""
    scalars = "" if one.scalar_registers is None else f" VGPRs, {one.scalar_registers} SGPRs"
    limit = f", of at most {one.max_registers}" if one.max_registers else ""
    if one.registers is not None:
        yield "registers", f"{one.registers}{scalars}{limit}"
        yield "spills", _spills(one)
        yield "stack", "not known" if one.stack_bytes is None else count(one.stack_bytes, "byte")
    elif one.max_registers:
        yield "registers", f"at most {one.max_registers}"
    if one.shared_bytes is not None:
        yield "shared", count(one.shared_bytes, "byte")
    if one.required_threads:
        yield "threads", "exactly " + " x ".join(map(str, one.required_threads))
    elif one.max_threads:
        yield "threads", f"at most {one.max_threads}"
    if one.min_blocks:
        yield "blocks", f"at least {one.min_blocks} on each multiprocessor"
    if one.sub_group_size:
        yield "sub-group", count(one.sub_group_size, "thread")


def _spills(one: Resources) -> str:
    amounts = (
        (one.spill_instructions, "load or store instruction"),
        (one.spilled_registers, "VGPR"),
        (one.spilled_scalar_registers, "SGPR"),
        (one.spill_bytes, "byte"),
    )
    if one.spills is None:
        return "not known: its compiler does not tell spills from the rest of the stack"
    return ", ".join(count(amount, unit) for amount, unit in amounts if amount) or "none"


def declaration_lines(details: KernelDetails) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for the source location, and for each parameter."""
    if details.location:
        yield "source", str(details.location)
    if not details.parameters:
        yield "parameters", "not stated" if details.parameters is None else "none"
    for position, one in enumerate(details.parameters or ()):
        yield f"parameter {position}", _parameter(one)


def _parameter(one: Parameter) -> str:
    declared = " ".join(filter(None, (one.type, one.name)))
    place = "" if one.size is None else count(one.size, "byte")
    place += "" if one.offset is None else f" at {one.offset}"
    return f"{declared} ({place})" if declared and place else declared or place or _UNKNOWN
