"""The section `.ze_info`, which describes a zebin's kernels.

It is defined by ZEBinWriter/zebin/spec/zeinfo.md in intel/intel-graphics-compiler.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..base import yaml_text
from ..base.errors import FormatError, within
from ..base.region import Region
from ..elf.file import SectionTable
from .usage import Parameter, Resources, figure, most_threads, shape

_SECTION = ".ze_info"
# The arguments are nine tenths of the text. Compilers indent them alike; other text is left whole.
_ARGUMENTS = re.compile(
    rb"\n    (?:(?:per_thread_)?payload_arguments|binding_table_indices|args_info):"
    rb"(?:\n {6}[^\n]*+)++"
)
_FIRST_TO_STATE_SPILLS = (1, 39)


def resources(binary: Region) -> dict[str, Resources]:
    """Return each kernel's resources; none for a binary in the older patch-token format."""
    with _reading():
        info = yaml_text.parse(_ARGUMENTS.sub(b"", _text(binary)))
        version = tuple(map(int, info.get("version", "0").split(".")))
        return {one["name"]: _resources(one, version) for one in info.get("kernels", ())}


def parameters(binary: Region) -> dict[str, list[Parameter]]:
    """Return the parameters of each kernel that has a list of them."""
    with _reading():
        info = yaml_text.parse(_text(binary))
        places = {one["name"]: one.get("payload_arguments", ()) for one in info.get("kernels", ())}
        return {
            one["name"]: _parameters(one.get("args_info", ()), places.pop(one["name"], ()))
            for one in info.get("kernels_misc_info", ())
        }


@contextmanager
def _reading() -> Iterator[None]:
    with within(_SECTION):
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError):
            raise FormatError("the kernels' metadata is damaged") from None


def _text(binary: Region) -> bytes:
    return (SectionTable(binary).named(_SECTION) or Region(b"")).read().rstrip(b"\0")


def _resources(kernel: Any, version: tuple[int, ...]) -> Resources:
    """Return one kernel's resources. The compiler leaves out a size that is zero."""
    stated = kernel["execution_env"]
    width = figure(stated.get("simd_size"))
    buffers: dict[str, int] = {}
    for one in kernel.get("per_thread_memory_buffers", ()):
        copies = width if one.get("is_simt_thread") == "true" else 1
        size = (figure(one["size"]) or 0) * (copies or 1)
        buffers[one["usage"]] = buffers.get(one["usage"], 0) + size
    spilled = figure(stated.get("spill_size", buffers.get("spill_fill_space", 0)))
    # Older compilers keep spills and private variables in one buffer, and state only its size.
    if not spilled and buffers.get("single_space") and version < _FIRST_TO_STATE_SPILLS:
        spilled = None
    sizes = [figure(stated[key]) or 0 for key in ("private_size", "spill_size") if key in stated]
    required = shape(stated.get("required_work_group_size"))
    return Resources(
        registers=figure(stated.get("grf_count")),
        shared_bytes=figure(stated.get("slm_size", 0)),
        stack_bytes=sum(sizes or buffers.values()),
        spill_bytes=spilled,
        max_threads=most_threads(required, None),
        required_threads=required,
        sub_group_size=width,
    )


def _parameters(described: Any, payload: Any) -> list[Parameter]:
    """Return the parameters. One has an offset only if it lies in the payload in one piece."""
    pieces: dict[int | None, list[Any]] = {}
    for one in payload:
        if one["arg_type"] in ("arg_byvalue", "arg_bypointer"):
            pieces.setdefault(figure(one["arg_index"]), []).append(one)
    found = []
    for one in sorted(described, key=lambda one: int(one["index"])):
        type_name, _, size = one.get("type_name", "").rpartition(";")
        whole = [p for p in pieces.pop(figure(one["index"]), ()) if p["size"] == size]
        offset = figure(whole[0]["offset"]) if whole else None
        name = one.get("name", "").strip()
        found.append(Parameter(name or None, type_name or None, figure(size or None), offset))
    return found
