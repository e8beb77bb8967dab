"""The targets that clang-offload-bundler accepts, in its own words where it does not."""

import re
from collections.abc import Sequence

from ...formats.base.errors import UsageError
from ...formats.offload import bundle_id
from ...formats.offload.bundle_id import EntryId

_KINDS = ("host", "openmp", "hip", "hipv4", "sycl")
_ARCHITECTURES = (
    r"x86_64h?|amd64|i[3-9]86|aarch64\w*|arm\w*|thumb\w*|p(ower)?pc\w*|riscv(32|64)|s390x|systemz"
    r"|loongarch(32|64)|mips\w*|sparc\w*|wasm(32|64)|ve|hexagon|amdgcn|r600|nvptx(64)?|spir[\w.]*"
    r"|native_cpu|fpga\w*"
)


def are_upstream(names: Sequence[str]) -> bool:
    """Return whether LLVM 22 takes all these IDs. Only Intel takes SYCL, or a short triple."""
    return all(name.count("-") >= 4 and not name.startswith("sycl-") for name in names)


def parse(names: Sequence[str], upstream: bool) -> list[EntryId]:
    """Return the IDs as they are stored: by LLVM 22 with all fields, by Intel's tool as given."""
    if len(set(names)) < len(names):
        raise UsageError("Duplicate targets are not allowed")
    ids = [bundle_id.parse(name) for name in names]
    for one in ids:
        faults = [] if one.kind in _KINDS else [f"unknown offloading kind '{one.kind}'"]
        if not re.fullmatch(_ARCHITECTURES, one.triple.partition("-")[0]):
            faults.append(f"unknown target triple '{one.triple}'")
        if faults:
            raise UsageError(", ".join([f"invalid target '{one.text}'", *faults]))
    if upstream:
        ids = [bundle_id.parse(bundle_id.build(i.kind, i.triple, i.target_id)) for i in ids]
    if len({one.text for one in ids}) < len(ids):
        raise UsageError("Duplicate targets are not allowed")
    for kind in dict.fromkeys(one.kind for one in ids):
        if pair := bundle_id.conflict(one for one in ids if one.kind == kind):
            raise UsageError(
                "Cannot bundle inputs with conflicting targets: "
                f"'{pair[0].text}' and '{pair[1].text}'"
            )
    return ids


def check_hosts(ids: Sequence[EntryId], bundling: bool) -> None:
    """Require one host target. Only HIP is bundled without one, after a device-only compile."""
    hosts = sum(one.is_host for one in ids)
    if hosts > 1 or (bundling and not hosts and any(one.runtime != "hip" for one in ids)):
        raise UsageError(f"expecting exactly one host target but got {hosts}")
