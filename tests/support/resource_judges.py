"""Kernels' resources as the vendors' tools and plain PyYAML read them, to compare ours with."""

import re
import subprocess
from collections import Counter

import yaml
from elftools.elf.elffile import ELFFile

from offbin.bundler.reports.resources import resources

_USAGE = r" Function (\S+):\n\s+REG:(\d+) STACK:(\w+) SHARED:(\d+) .*CONSTANT\[0\]"
_AMD_KEYS = {
    ".vgpr_count": "registers",
    ".sgpr_count": "scalar_registers",
    ".group_segment_fixed_size": "shared_bytes",
    ".private_segment_fixed_size": "stack_bytes",
    ".vgpr_spill_count": "spilled_registers",
    ".sgpr_spill_count": "spilled_scalar_registers",
    ".max_flat_workgroup_size": "max_threads",
    ".wavefront_size": "sub_group_size",
}
CUDA_FIELDS = ("registers", "stack_bytes", "shared_bytes")
AMD_FIELDS = tuple(_AMD_KEYS.values())
INTEL_FIELDS = ("registers", "shared_bytes", "sub_group_size", "stack_bytes", "spill_bytes")


def ours(images, fields):
    """Count each kernel's name with these figures, over all machine code."""
    builds = (one for one in resources(images) if not one.ir)
    return Counter((one.kernel, *(getattr(one.resources, f) for f in fields)) for one in builds)


def _output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def by_cuobjdump(cuobjdump, path):
    """Only kernels have a constant bank 0; it lists other functions too."""
    found = re.findall(_USAGE, _output(cuobjdump, "-res-usage", path))
    return Counter(
        (name, *(int(n) if n.isdigit() else None for n in rest)) for name, *rest in found
    )


def by_readelf(readelf, paths):
    found = Counter()
    for text in re.findall(r"(?ms)^\s*---$(.*?)^\.\.\.$", _output(readelf, "--notes", *paths)):
        for kernel in yaml.load(text, yaml.CSafeLoader)["amdhsa.kernels"]:
            if kernel.get(".uses_dynamic_stack"):
                kernel[".private_segment_fixed_size"] = None
            found[(kernel[".name"], *map(kernel.get, _AMD_KEYS))] += 1
    return found


def by_pyyaml(paths):
    """For zebins of version 1.39 on, which state the sizes among a kernel's settings."""
    found = Counter()
    for path in paths:
        with open(path, "rb") as file:
            info = yaml.safe_load(ELFFile(file).get_section_by_name(".ze_info").data())
        for kernel in info["kernels"]:
            stated = Counter(kernel["execution_env"])
            sizes = stated["private_size"] + stated["spill_size"], stated["spill_size"]
            figures = stated["grf_count"], stated["slm_size"], stated["simd_size"], *sizes
            found[(kernel["name"], *figures)] += 1
    return found
