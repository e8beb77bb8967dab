"""Programs built with `offbin cc`, run on Intel's CPU device and FPGA emulator."""

import pytest

import offbin
from support.command import run as offbin_command
from support.conditional import DEVICES
from support.samples import ADD_ON_IMAGES
from support.toolchains import find
from support.workshop import CORPUS, EXPECTED, OWN, host_only

PER_KERNEL = "-fsycl-device-code-split=per_kernel"


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    "flags", ["-O2", "-O0", "-g", f"-O2 {PER_KERNEL}", "-O2 --offload-compress"]
)
def test_corpus_prints_its_lines(shop, app, name, flags):
    level, *more = flags.split()
    shop.check(shop.linked(app, shop.compiled(name, level), level, *more), name)
    compressed = {bool(image.payload.compression) for image in offbin.open(app).images}
    assert any(compressed) == ("--offload-compress" in more)


def test_one_step_build(shop, app):
    shop.check(shop.linked(app, CORPUS / "devices.cpp"), "devices")


def test_persistent_cache_keeps_the_devices_apart(shop, app):
    shop.linked(app, shop.compiled("devices", "-O2"))
    cache = app.with_name("cache")
    for _ in ("cold", "warm"):
        shop.check(app, "devices", SYCL_CACHE_PERSISTENT="1", SYCL_CACHE_DIR=str(cache))
        assert len(list(cache.rglob("*.bin"))) == 2


@pytest.mark.parametrize(
    "flags", [["-O2"], ["-O0"], ["-O2", "-fsycl-device-code-split=per_source"]]
)
def test_unmet_requirement_fails_one_kernel_and_no_bundle(shop, app, flags):
    shop.linked(app, shop.compiled("bundles", flags[0]), *flags)
    ways = ["plain", "one", "all", "build", "build all", "link", "object"]
    assert shop.lines(app) == [
        "kernels: 2",
        "cpu unmet: 3",
        *(f"cpu {way}: 1" for way in ways),
        "fpga_emu unmet: not supported",
        *(f"fpga_emu {way}: 2" for way in ways),
    ]


@pytest.mark.parametrize("place", ["executable", "library", "opened library"])
def test_bundle_is_refused_where_its_devices_take_different_branches(shop, app, two_devices, place):
    kernels = shop.compiled("unlike", "-fPIC")
    host = host_only(shop, shop, OWN / "unlike_bundles.cpp")
    library = app.with_name("libunlike.so")
    if place == "executable":
        shop.linked(app, host, kernels, PER_KERNEL)
    else:
        shop.linked(library, "-shared", kernels, PER_KERNEL)
        linked = ["-Wl,--no-as-needed", library] if place == "library" else []
        shop.run(find("g++"), host, *linked, shop.lib / "libsycl.so", "-o", app)
    opened = place == "opened library"
    result = shop.run(app, *[library] * opened, env=two_devices(shop))
    ways = ["ids", "reversed", "build", "object", "filter", "narrowed"]
    expected = [
        *(f"differ {way}: refused refused" for way in ["all", *ways]),
        *(f"differ {way}: 16 32" for way in ["each", "plain"]),
        "agree all: refused refused",
        *(f"agree {way}: 1 1" for way in [*ways, "each", "plain"]),
    ]
    lines = result.stdout.splitlines()
    if opened:  # it sees only the bundles that it uses, and a narrowed one shows one device
        del lines[6:9], expected[6:9]
    assert lines == expected
    assert ("cannot check the kernel bundles" in result.stderr) == opened


def test_variables_with_image_scope(shop, app):
    assert shop.lines(shop.linked(app, shop.compiled("scoped")), on="cpu") == [
        "queue: 32 33 2",
        "handler: 30",
        "read first: 0",
        "handler reads first: 0",
    ]


@pytest.mark.parametrize("flags", [[], [PER_KERNEL]])
def test_virtual_functions(shop, app, two_devices, flags):
    shop.cc(shop.compiled("virtual"), *flags, "-o", app)
    lines = shop.run(app, env=two_devices(shop)).stdout.splitlines()
    assert lines == ["40 5", "401 5", "40 6", "402 6"]


def test_virtual_function_of_a_library_called_from_a_plain_program(shop, app):
    library = shop.linked(app.with_name("libshape.so"), "-shared", shop.compiled("shape", "-fPIC"))
    shop.cc(shop.compiled("shape_user"), "-Wl,--no-as-needed", library, "-o", app)
    assert shop.lines(app, on="cpu") == ["40"]


@pytest.mark.parametrize("flags", [["-O2", "-g", "-std=c++17"], ["-O0", "-std=c++20"]])
def test_every_clause_and_callable(shop, app, flags):
    strict = ["-Wall", "-Wextra", "-Werror", "--no-system-header-prefix=offbin/"]
    shop.linked(app, shop.compiled("clauses", *flags, *strict), *flags)
    assert shop.lines(app) == ["host: CHI 8", "cpu: abcdefghi 8", "fpga_emu: bCHI 8"]


def test_clauses_agree_with_device_has_on_devices_and_sub_devices(shop, app):
    assert shop.lines(shop.linked(app, shop.compiled("aspects"))) == ["checked"] * 4


def test_hazards_of_the_stock_header_come_out_right(shop, app):
    """With each clause's architecture as the CPU's own, and the result of each kernel printed."""
    text = (CORPUS / "hazards.cpp").read_text()
    text = text.replace("intel_cpu_spr", "x86_64, arch::intel_cpu_spr, arch::intel_cpu_gnr")
    text = text.replace("); });\n", '); }).wait(); __builtin_printf("%d\\n", *out);\n')
    (source := app.with_suffix(".cpp")).write_text(text)
    assert shop.lines(shop.linked(app, source), on="cpu") == ["1", "2", "2"]


@pytest.mark.parametrize(
    ("device", "taken", "unguarded"),
    [("cpu", {"fp16", "fp64"}, None), ("fpga_emu", {"not fp16", "fp64"}, "kernel_not_supported")],
)
def test_show_and_resolve_predict_the_program(shop, app, device, taken, unguarded):
    shop.linked(app, shop.compiled("needs_fp16", "-O2"))
    shown = offbin_command("show", app).out
    assert all(text in shown for text in (ADD_ON_IMAGES, "= not fp16", "= real", "= stub"))
    answers = offbin.resolve_all(offbin.open(app), DEVICES[device])
    assert {str(a.condition) for answer in answers for a in answer.add_ons if a.real} == taken
    guarded, other = sorted(answers, key=lambda answer: "Unguarded" in answer.kernel)
    assert (guarded.ok, guarded.stock_runtime) == (True, None)
    assert other.ok == ("refused" not in shop.lines(app, on=device)[0])
    assert unguarded in other.stock_runtime.note if unguarded else other.stock_runtime is None
