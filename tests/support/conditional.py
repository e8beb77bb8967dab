"""Modules with conditional calls, and what their images do once they are loaded."""

import json
import tempfile
from pathlib import Path

import offbin

from .ir import CONDITIONAL, linked, module_text
from .samples import wrapped


class _SpirDevice(offbin.Device):
    """The samples are all SPIR, and were retargeted to run on the H100."""

    targets = ("spir64",)


PROFILES = json.loads((CONDITIONAL / "profiles.json").read_text())
DEVICES = {
    name: _SpirDevice(name, profile["architecture"], frozenset(profile["aspects"]))
    for name, profile in PROFILES.items()
}
ASPECTS = {"cpu": 1, "gpu": 2, "accelerator": 3, "fp16": 5, "fp64": 6}
CPU, GPU, ACCELERATOR, FP16, FP64 = ((-1, number) for number in ASPECTS.values())
SM_90, PVC = (-2, 0x9000), (-2, 251660032)
NOT, AND, OR = -3, -4, -5
CALLER = "call_if_on_device_conditionally"


def when(words, action):
    """The instruction that icpx writes for a conditional call."""
    operands = "".join(f", i32 {word}" for word in words)
    return f"call spir_func void @{CALLER}_{len(words)}(ptr @{action}, ptr %closure{operands})"


def call(name):
    return f"call spir_func void @{name}(ptr addrspace(4) null)"


def store(variable):
    return f"store i32 1, ptr addrspace(1) @{variable}"


def _function(head, lines, uses, attributes):
    marks = f"!sycl_used_aspects !{{{', '.join(f'i32 {ASPECTS[name]}' for name in uses)}}}"
    body = "\n".join(["%closure = alloca i8", *lines, "ret void"])
    return f"define {head} {attributes} {marks if uses else ''} {{\n{body}\n}}\n"


def kernel(name, *lines, uses=(), attributes=""):
    return _function(f"spir_kernel void @{name}()", lines, uses, attributes)


def action(name, *lines, uses=(), linkage="internal", attributes=""):
    head = f"{linkage} spir_func void @{name}(ptr addrspace(4) %this)"
    return _function(head, lines, uses, attributes)


def program(*entities, **options):
    text = "\n".join(entities) + "\n"
    for count in range(64):
        if f"@{CALLER}_{count}(" in text:
            text += f"declare spir_func void @{CALLER}_{count}(ptr, ptr{', i32' * count})\n"
    return module_text(text, **options)


def split(ir, by="source", **options):
    return offbin.split(ir, by, libraries=[], jobs=1, **options)


def packed(images):
    with tempfile.TemporaryDirectory() as folder:
        return wrapped(Path(folder), images, sycl_abi=8)


def mains(images):
    return [image for image in images if not image.properties.add_on]


def reals(images):
    return [image for image in images if (role := image.properties.add_on) and role.real]


def reached(images, name):
    """The functions that a kernel calls, however indirectly, once the images are linked."""
    module = linked(images)
    functions = {function.name: function for function in module.functions}
    found = [name]
    for caller in found:
        instructions = [i for block in functions[caller].blocks for i in block.instructions]
        callees = [list(i.operands)[-1].name for i in instructions if i.opcode == "call"]
        found += [c for c in dict.fromkeys(callees) if c in functions and c not in found]
    missing = [f for f in found if functions[f].is_declaration]
    assert not [f for f in missing if CALLER in f or f.lstrip("_").startswith("offbin_")]
    # The linker numbers the copies of an internal function.
    return {f.partition(".")[0] for f in found[1:] if not f.lstrip("_").startswith("offbin_")}
