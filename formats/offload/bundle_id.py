"""The IDs of bundle entries, and which entry serves which request (ClangOffloadBundler.rst).

An ID is `<kind>-<arch>-<vendor>-<os>-<environment>[-<processor>(:<feature>[+-])*]`. Older
compilers, and Intel's, leave out the fields of the triple that they have no value for.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_TRIPLE_FIELDS = 4
_HIP_KINDS = ("hip", "hipv4", "hcc")
# LLVM compares triples by the values that it knows; every other vendor is the same to it.
_VENDORS = ("amd", "apple", "ibm", "intel", "mesa", "nvidia", "pc", "suse")
_SAME_ARCH = {"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "powerpc64le"}


class EntryId(NamedTuple):
    """An entry's ID as it is written, and its parts."""

    text: str
    kind: str
    triple: str  # without empty fields at its end
    target_id: str  # the processor and its features, or ""

    @property
    def is_host(self) -> bool:
        """Whether the entry is the host's part."""
        return self.kind == "host"

    @property
    def runtime(self) -> str:
        """The kind, with `hip` for every name that HIP's kind has had."""
        return "hip" if self.kind in _HIP_KINDS else self.kind

    @property
    def processor(self) -> str:
        """The processor without its features, or ""."""
        return self.target_id.partition(":")[0]

    @property
    def features(self) -> set[str]:
        """The features that the ID fixes, such as `xnack+`."""
        return set(self.target_id.split(":")[1:])


@lru_cache(maxsize=1024)
def parse(text: str) -> EntryId:
    """Split an ID into its parts. Any text is taken."""
    name, colon, features = text.partition(":")
    kind, *fields = name.split("-")
    # A short triple ends where a processor's name starts.
    starts = (i for i, field in enumerate(fields) if i and re.match(r"gfx\d|sm_\d", field))
    end = min(next(starts, _TRIPLE_FIELDS), _TRIPLE_FIELDS)
    processor = "-".join(fields[end:]).strip("-")
    return EntryId(text, kind, "-".join(fields[:end]).rstrip("-"), processor + colon + features)


def build(kind: str, triple: str, target_id: str) -> str:
    """Return an ID as LLVM 22 spells it. For AMD's runtime the environment stays empty."""
    fields = [field or "unknown" for field in _fields(triple)]
    if fields[2] == "amdhsa":
        fields[3] = ""
    return "-".join([kind, *fields, target_id])


def _fields(triple: str) -> list[str]:
    return (triple.split("-") + [""] * _TRIPLE_FIELDS)[:_TRIPLE_FIELDS]


def _platform(triple: str) -> tuple[str, ...]:
    arch, vendor, system, environment = _fields(triple)
    return (
        _SAME_ARCH.get(arch, arch),
        vendor if vendor in _VENDORS else "",
        system.removeprefix("unknown"),
        re.sub(r"^(unknown|sycldevice)$|(?<=^msvc)[\d.]+$", "", environment),
    )


@lru_cache(maxsize=1024)
def serves(entry: EntryId, request: EntryId, hip_is_openmp: bool = False) -> bool:
    """Tell whether an entry's code can serve a request.

    An entry that does not name a feature runs with it on or off.
    """
    kinds = {entry.runtime, request.runtime}
    return (
        (len(kinds) == 1 or (hip_is_openmp and kinds == {"hip", "openmp"}))
        and entry.processor == request.processor
        and entry.features <= request.features
        and _platform(entry.triple) == _platform(request.triple)
    )


def conflict(ids: Iterable[EntryId]) -> tuple[EntryId, EntryId] | None:
    """Return two IDs that might both fit one device, or None.

    Those are IDs for one processor that name different features.
    """
    first: dict[tuple[str, ...], EntryId] = {}
    for one in sorted(ids, key=lambda one: one.target_id):
        other = first.setdefault((one.runtime, one.processor, *_platform(one.triple)), one)
        if {name[:-1] for name in one.features} != {name[:-1] for name in other.features}:
            return other, one
    return None
