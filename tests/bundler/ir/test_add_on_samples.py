"""The add-on images of programs that icpx compiled."""

import ctypes
import json
import re

import llvmlite.binding as llvm
import pytest

import offbin
from offbin.bundler.system.isolate import isolated
from support.add_ons import sample
from support.conditional import (
    CALLER,
    DEVICES,
    mains,
)
from support.ir import CONDITIONAL, defined, linked, parse

pytestmark = [
    pytest.mark.filterwarnings("error::offbin.OffbinWarning"),
    pytest.mark.filterwarnings("ignore:.*collide"),
]

PAIRS = {"chain": 4, "captures": 2, "nested": 6, "state": 1, "needs_fp16": 3, "devices": 6}
SAMPLES = sorted(path.name for name in PAIRS for path in CONDITIONAL.glob(f"{name}.O?.*"))


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_has_a_pair_for_each_condition_and_aspects(name):
    roles = [image.properties.add_on for image in sample(name).images]
    real, stub = ([r.id for r in roles if r and r.real is half] for half in (True, False))
    assert real == stub
    assert len(set(real)) == len(real) == PAIRS[name.partition(".")[0]]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", SAMPLES)
def test_chosen_add_ons_define_every_action_once(name, device):
    for resolution in offbin.resolve_all(sample(name), DEVICES[device]):
        chosen = resolution.images[1:]
        exports = sorted(symbol for image in chosen for symbol in image.properties.exports)
        wanted = {f.name for i in resolution.images for f in parse(i).functions if f.is_declaration}
        assert exports == sorted(name for name in wanted if name.startswith("__offbin_"))
        assert set(exports) <= set(defined(linked(resolution.images).functions))
        assert not [name for name in wanted if CALLER in name]


def run_on_host(images, name, leading, count):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    text = re.sub(r"\bspir_(func|kernel) |\ntarget .*", "", str(linked(images)))
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    out = (ctypes.c_int * count)()
    ctypes.CFUNCTYPE(None)(engine.get_function_address(name))(*leading, out)
    return " ".join(map(str, out))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("level", ["O0", "O2"])
@pytest.mark.parametrize(("name", "leading", "count"), [("chain", [], 1), ("captures", [7], 8)])
def test_chosen_images_compute_what_the_device_did(name, leading, count, level, device):
    chosen = offbin.resolve(sample(f"{name}.{level}.bc"), DEVICES[device])
    result = isolated(lambda: run_on_host(chosen.images, chosen.kernel, leading, count))
    assert result == json.loads((CONDITIONAL / "expected.json").read_text())[name][device]


@pytest.mark.parametrize("name", SAMPLES)
def test_main_image_needs_no_aspect_of_an_action(name):
    assert {main.properties.requirements.aspects for main in mains(sample(name).images)} == {()}


@pytest.mark.parametrize("name", ["nested.O0.bc", "nested.O2.bc"])
def test_each_aspect_is_required_by_the_one_add_on_that_uses_it(name):
    needs = [image.properties.requirements.aspects for image in sample(name).images]
    assert sorted(filter(None, needs)) == [("fp16",), ("fp64",)]


@pytest.mark.parametrize(
    ("device", "name", "runs"),
    [
        ("cpu", "Guarded", True),
        ("cpu", "Unguarded", True),
        ("fpga_emu", "Guarded", True),
        ("fpga_emu", "Unguarded", False),
    ],
)
def test_unmet_aspect_stops_only_its_own_kernel(device, name, runs):
    assert offbin.resolve(sample("needs_fp16.O2.bc"), DEVICES[device], name).ok is runs
