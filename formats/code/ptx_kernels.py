"""What PTX states about its kernels ("Parallel Thread Execution ISA", chapters 5 and 11).

Registers, spills and the stack are settled only when the driver compiles it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator

from ..base.region import Region, align, decode_name
from . import ptx
from .usage import Declaration, Location, Parameter, Resources, most_threads, shape

_BOUND = re.compile(rb"\.(maxntid|reqntid|minnctapersm|maxnreg)\s+(\d{1,9}(?:\s*,\s*\d{1,9}){0,2})")
_PARAMETER = re.compile(
    rb"\.param\b[^,)]{0,200}?\.([bsuf](\d{1,3}))\b[^,)\[]{0,20000}+(?:\[(\d{1,9})\])?"
)
_SHARED = re.compile(
    rb"\.shared(?<![\w:]\.shared)\s*+(?:\.align\s+(\d{1,5})\s*+)?(?:\.v([248])\s*+)?"
    rb"\.[bsuf](\d{1,3})\s++([\w$%]++)((?:\s*+\[\d{1,9}\]){0,8})\s*+;"
)
_CALL = re.compile(rb"call(?<![\w$%]call)[.\s]")
_LOC = re.compile(rb"\.loc\s+(\d{1,9})\s+([1-9]\d{0,8})")


def resources(code: Region) -> dict[str, Resources]:
    """Return each kernel's launch bounds and its static shared memory."""
    bodies = ptx.bodies(code)
    shared = _shared_memory(bodies)
    found = {}
    for name, body in bodies.items():
        stated = {key: value.decode().split(",") for key, value in _BOUND.findall(_head(body))}
        required = shape(stated.get(b"reqntid"))
        found[name] = Resources(
            shared_bytes=shared[name],
            max_threads=most_threads(required, shape(stated.get(b"maxntid"))),
            required_threads=required,
            min_blocks=int(stated[b"minnctapersm"][0]) if b"minnctapersm" in stated else None,
            max_registers=int(stated[b"maxnreg"][0]) if b"maxnreg" in stated else None,
        )
    return found


def parameters(code: Region) -> dict[str, list[Parameter]]:
    """Return the types and sizes of each kernel's parameters."""
    return {name: list(_parameters(body)) for name, body in ptx.bodies(code).items()}


def declarations(code: Region, kernels: list[str]) -> dict[str, Declaration]:
    """Return these kernels' parameters, and the first line that each has code from."""
    bodies, files = ptx.bodies(code), ptx.source_files(code)
    found = {}
    for name in filter(bodies.__contains__, kernels):
        first = _LOC.search(bodies[name].view())
        file = files.get(int(first[1])) if first else None
        location = Location(file, int(first[2])) if first and file else None
        found[name] = Declaration(list(_parameters(bodies[name])), location)
    return found


def _head(body: Region) -> bytes:
    """Return the text before a kernel's first instruction, without comments."""
    end = body.find(b"{")
    return re.sub(rb"//[^\n]*", b"", body.read() if end < 0 else body.head(end))


def _parameters(body: Region) -> Iterator[Parameter]:
    for type_, bits, count in _PARAMETER.findall(_head(body)):
        type_name = decode_name(type_) + (f"[{int(count)}]" if count else "")
        yield Parameter(type=type_name, size=int(bits) // 8 * int(count or 1))


def _shared_memory(bodies: dict[str, Region]) -> dict[str, int | None]:
    """Return the bytes of the shared variables that each kernel declares or names.

    It is None for a kernel that calls a function, if a function could use more of them.
    """
    if not bodies:
        return {}
    places = list(bodies.values())
    starts = [body.start for body in places]
    own: list[list[re.Match[bytes]]] = [[] for _ in places]
    outside = {}
    for match in _SHARED.finditer(places[0].buffer):
        at = bisect_right(starts, match.start()) - 1
        if at >= 0 and match.start() < starts[at] + places[at].size:
            own[at].append(match)
        else:
            outside[match[4]] = match
    found: dict[str, int | None] = {}
    for (name, body), variables in zip(bodies.items(), own, strict=True):
        if outside and _CALL.search(body.view()):
            found[name] = None
            continue
        named = outside.keys() & re.findall(rb"[\w$%]+", body.view()) if outside else ()
        found[name] = _total([*sorted(map(outside.__getitem__, named), key=_place), *variables])
    return found


def _place(variable: re.Match[bytes]) -> int:
    return variable.start()


def _total(variables: list[re.Match[bytes]]) -> int:
    end = 0
    for alignment, lanes, bits, _, dimensions in (variable.groups() for variable in variables):
        size = int(bits) // 8 * int(lanes or 1)
        end = align(end, int(alignment or size) or 1)
        for count in re.findall(rb"\d+", dimensions):
            size *= int(count)
        end += size
    return end
