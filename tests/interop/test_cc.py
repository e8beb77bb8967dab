"""Programs built with `offbin cc`, run on Intel's CPU device and FPGA emulator."""

import dataclasses
import os
import shutil
import sys
from pathlib import Path

import pytest

import offbin
from offbin.bundler.compiling.cc.selector import INCLUDE
from support import ROOT
from support.command import run as offbin_command
from support.conditional import DEVICES
from support.samples import ADD_ON_IMAGE, ADD_ON_IMAGES, EXPORTS, IMPORTS, REQUIREMENTS
from support.toolchains import MissingToolchainError, find, find_linker
from support.workshop import CORPUS, EXPECTED, OWN, Workshop

SELECTOR = Path(INCLUDE) / "offbin/selector.cpp"
PER_KERNEL, AHEAD = "-fsycl-device-code-split=per_kernel", "-fsycl-targets=spir64_x86_64"
WITH_LIBRARY = ["cpu: 1 10", "fpga_emu: 2 20"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cc"
    folder.mkdir(exist_ok=True)
    try:
        return Workshop(folder, tmp_path_factory.mktemp("drivers"))
    except MissingToolchainError as missing:
        pytest.skip(str(missing))


@pytest.fixture
def app(tmp_path):
    return tmp_path / "app"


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


@pytest.mark.parametrize("linker", ["lld", "gold", "mold"])
def test_other_linkers(shop, app, linker):
    (app.parent / "ld").symlink_to(find_linker(linker))
    flags = [f"--ld-path={app.parent}/ld", "-Wl,--gc-sections", "-s"]
    shop.check(shop.linked(app, shop.compiled("devices", "-O2"), *flags), "devices")
    assert offbin.resolve(offbin.open(app), "x86_64").stock_runtime is None


def test_program_without_conditional_calls_is_that_of_the_plain_link(shop, app):
    plain, compiled = app.with_name("plain"), shop.compiled("plain")
    shop.run("icpx", "-fsycl", compiled, "-o", plain)
    assert shop.linked(app, compiled).read_bytes() == plain.read_bytes()


def test_persistent_cache_keeps_the_devices_apart(shop, app):
    shop.linked(app, shop.compiled("devices", "-O2"))
    cache = app.with_name("cache")
    for _ in ("cold", "warm"):
        shop.check(app, "devices", SYCL_CACHE_PERSISTENT="1", SYCL_CACHE_DIR=str(cache))
        assert len(list(cache.rglob("*.bin"))) == 2


def test_persistent_cache_sees_a_change_of_branch_on_one_device(shop, app):
    """Two programs with the same main image, whose conditions differ."""
    main, *add_ons = chain_images(shop, app.parent)
    conditions = dict(main.properties[ADD_ON_IMAGES])
    swapped = dict(zip(conditions, reversed(conditions.values()), strict=True))
    env = {"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": str(app.with_name("cache"))}
    for values, expected in ((conditions, "3 4 3 4"), (swapped, "2 1 2 1")):
        offbin.wrap([with_sets(main, {ADD_ON_IMAGES: values}), *add_ons], app.with_name("w.o"))
        shop.linked(app, host_only(shop, shop, OWN / "launch.cpp"), app.with_name("w.o"))
        assert shop.lines(app, **env) == expected.split()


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


@pytest.fixture
def two_devices(shop, tmp_path):
    """Gives a runtime's environment in which the CPU is two devices, the second without fp16."""
    mock = tmp_path / "two_devices.so"
    shop.run(find("gcc"), "-shared", "-fPIC", OWN / "two_devices.c", "-o", mock)
    return lambda runtime: {
        "OPENCL_LAYERS": str(mock),
        "OCL_ICD_VENDORS": str(runtime.prefix / "etc/OpenCL/vendors"),
    }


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


def test_static_library(shop, app):
    shop.run("ar", "rc", app.with_name("libown.a"), shop.compiled("library", "-fPIC"))
    inputs = [shop.compiled("caller"), "-Wl,-u,from_library", f"-L{app.parent}", "-lown"]
    assert shop.lines(shop.linked(app, *inputs)) == WITH_LIBRARY


@pytest.mark.parametrize("opened", [False, True], ids=["linked", "dlopen"])
def test_executable_and_shared_library_each_have_add_ons(shop, app, opened):
    library = shop.linked(app.with_name("libown.so"), "-shared", shop.compiled("library", "-fPIC"))
    shop.linked(app, shop.compiled("caller"), *([] if opened else ["-Wl,--no-as-needed", library]))
    ids = [set(offbin.open(path).images[0].properties.add_ons) for path in (app, library)]
    assert ids[0] == ids[1]
    rounds = [library] * 3 if opened else []
    assert shop.lines(app, *rounds) == WITH_LIBRARY * (len(rounds) or 1)


@pytest.mark.parametrize("archive", [False, True])
def test_objects_with_their_own_device_link(shop, app, archive):
    inputs = [shop.compiled(name, "-fno-sycl-rdc") for name in ("caller", "library")]
    if archive:
        shop.run("ar", "rc", app.with_name("libown.a"), inputs.pop())
        inputs += ["-Wl,-u,from_library", "-L", app.parent, "-lown"]
    assert shop.lines(shop.linked(app, "-fno-sycl-rdc", *inputs)) == WITH_LIBRARY


@pytest.mark.parametrize("host", ["g++", "offbin cc g++", "offbin cc icpx", "shared library"])
def test_any_host_link_finishes_objects_from_fsycl_link(shop, app, host):
    """Each of the two objects brings a selector, and the second is in an archive."""
    caller, library = shop.compiled("caller"), shop.compiled("library", "-fPIC")
    shop.cc("-fsycl-link", caller, cwd=app.parent)
    shop.linked(app.with_name("device.o"), "-fsycl-link", "-fPIC", library)
    for name, fat in (("caller.o", caller), ("library.o", library)):
        shop.run(find("objcopy"), "-R", "__CLANG_OFFLOAD_BUNDLE*", fat, app.with_name(name))
    shop.run("ar", "rc", "libown.a", "library.o", "device.o", cwd=app.parent)
    own = ["-Wl,--whole-archive,libown.a,--no-whole-archive"]
    runtime = [shop.lib / "libsycl.so", shop.lib / "libirc.so"]
    link = {
        "offbin cc g++": [sys.executable, "-m", "offbin", "cc", find("g++")],
        "offbin cc icpx": [sys.executable, "-m", "offbin", "cc", "icpx", "-fsycl"],
    }.get(host, [find("g++"), "-no-pie"])
    if host == "offbin cc icpx":  # the driver takes all the images in an archive for IR
        own = ["library.o", "device.o"]
    if host == "shared library":
        shop.run(find("g++"), "-shared", *own, *runtime, "-o", "libown.so", cwd=app.parent)
        own = ["-Wl,--no-as-needed", app.with_name("libown.so")]
    shop.run(*link, "-no-pie", "caller.o", "a.o", *own, *runtime, "-o", app, cwd=app.parent)
    assert shop.lines(app) == WITH_LIBRARY
    assert {a.stock_runtime for a in offbin.resolve_all(offbin.open(app), "x86_64")} == {None}


def test_partial_link_brings_the_selector(shop, app):
    whole = shop.linked(
        app.with_name("whole.o"), "-r", "-nostdlib", shop.compiled("devices", "-O2")
    )
    shop.run(
        find("g++"), "-no-pie", whole, shop.lib / "libsycl.so", shop.lib / "libirc.so", "-o", app
    )
    shop.check(app, "devices")


def test_link_names_the_objects_compiled_without_offbin_cc(shop, app):
    def stock(*arguments):
        shop.run("icpx", "-fsycl", *arguments)

    plain = shop.once(OWN / "plain.cpp", "-DSTOCK", make=stock)
    (no_sycl := app.with_name("no_sycl.cpp")).write_text(
        "__attribute__((sycl_device)) int answer() { return 42; }"
    )
    shop.cc("-c", no_sycl, "-o", app.with_name("no_sycl.o"))
    shop.run("ar", "rc", app.with_name("libstock.a"), plain)
    ours = [shop.compiled("library", "-fPIC"), "no_sycl.o"]
    for inputs, name in ([plain], plain), (["-L.", "-lstock"], f"./libstock.a({plain.name})"):
        (line,) = shop.cc(*ours, *inputs, "-o", app, cwd=app.parent).stderr.splitlines()
        assert line.startswith(f"offbin: warning: {name}: compiled without `offbin cc`")


def test_device_link_as_a_step_of_its_own(shop, app):
    compiled = shop.compiled("devices", "-O2")
    device = shop.linked(app.with_name("device.o"), "-fsycl-link", compiled)
    shop.run(find("objcopy"), "-R", "__CLANG_OFFLOAD_BUNDLE*", compiled, app.with_name("host.o"))
    shop.check(shop.linked(app, app.with_name("host.o"), device), "devices")


@pytest.mark.parametrize("how", ["copied", "imported", "from a shared library"])
def test_action_calls_an_external_function_with_conditional_calls(shop, app, how):
    flags = [] if how == "copied" else ["-fsycl-allow-device-image-dependencies"]
    exporter = shop.compiled("exporter", "-fPIC")
    if how == "from a shared library":
        exporter = shop.linked(app.with_name("libown.so"), "-shared", exporter, *flags)
    shop.linked(app, shop.compiled("importer"), "-Wl,--no-as-needed", exporter, *flags)
    assert shop.lines(app) == ["11", "22"]


@pytest.mark.parametrize("name", ["chain", "nested", "state"])
def test_ahead_of_time_alone(shop, app, name):
    shop.cc(shop.compiled(name, AHEAD), AHEAD, "-o", app)
    assert shop.lines(app, on="cpu") == [EXPECTED[name]["cpu"]]
    assert [(i.target, i.properties.add_ons) for i in offbin.open(app).images] == [
        ("spir64_x86_64", {})
    ]
    assert b"__wrap_" not in app.read_bytes()


def test_ahead_of_time_beside_spir64(shop, app):
    shop.cc(CORPUS / "devices.cpp", f"{AHEAD},spir64", "-o", app)
    shop.check(app, "devices")
    answer = offbin.resolve(offbin.open(app), "x86_64")
    assert (answer.main.target, answer.add_ons) == ("spir64_x86_64", ())


def test_ahead_of_time_for_a_gpu(shop, app):
    """AMD's is the one GPU target whose tools all come with the compiler."""
    (source := app.with_suffix(".cpp")).write_text(
        (CORPUS / "chain.cpp")
        .read_text()
        .replace("intel_gpu_pvc>([&] { r = 1;", "amd_gpu_gfx90a>([&] { r = 0x1234567;")
        .replace("r = 4;", "r = 0x7654321;")
    )
    shop.cc(source, "-fsycl-targets=amd_gpu_gfx90a", "-fno-sycl-libspirv", "-nogpulib", "-o", app)
    (image,) = offbin.open(app).images
    assert list(image.symbols) == ["_ZTSZ4mainE5Chain"]
    found = [n.to_bytes(4, "little") in image.payload.read() for n in (0x1234567, 0x7654321)]
    assert found == [True, False]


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


def test_cmake_example(shop, tmp_path):
    launcher = f"{Path(sys.executable).with_name('offbin')};cc"
    settings = [f"-DCMAKE_CXX_{step}_LAUNCHER={launcher}" for step in ("COMPILER", "LINKER")]
    source, cmake = ROOT / "examples/cmake", find("cmake")
    shop.run(cmake, "-S", source, "-B", tmp_path, "-DCMAKE_CXX_COMPILER=icpx", *settings)
    shop.run(cmake, "--build", tmp_path)
    assert [line.split()[-1] for line in shop.lines(tmp_path / "report")] == ["53", "24"]


def test_colliding_architecture_is_refused(shop):
    def stock(*arguments):
        shop.run("icpx", "-fsycl", *arguments)

    message = shop.refusal(shop.once(CORPUS / "chain.cpp", make=stock))
    assert "cannot tell x86_64 from intel_gpu_bdw from intel_gpu_tgllp" in message


def test_new_driver_is_refused(shop):
    assert "--offload-new-driver" in shop.refusal("--offload-new-driver", CORPUS / "chain.cpp")


def test_esimd_is_refused(shop):
    assert "not supported in ESIMD context" in shop.refusal(OWN / "esimd.cpp")


def test_sanitizer_is_refused(shop):
    message = shop.refusal("-Xarch_device", "-fsanitize=address", CORPUS / "chain.cpp")
    assert "the address sanitizer, which cannot go with conditional calls" in message


def test_target_that_names_no_device_is_refused(shop):
    message = shop.refusal("-fsycl-targets=spir64_gen", CORPUS / "chain.cpp")
    assert "cannot be settled for spir64_gen" in message


def test_unknown_runtime_is_refused(shop, app):
    (folder := app.parent / "sycl").mkdir()
    version = (shop.prefix / "include/sycl/version.hpp").read_text()
    (folder / "version.hpp").write_text(version.replace("MAJOR_VERSION 8", "MAJOR_VERSION 10"))
    env = {"CPATH": str(app.parent), "OFFBIN_CACHE": str(app.with_name("cache"))}
    result = shop.cc(shop.compiled("chain", "-O2"), "-o", app, env=env, check=False)
    assert "add-on images need libsycl.so.8 or .so.9" in result.stderr
    assert not app.exists()


def with_sets(image, sets, without=()):
    kept = {name: values for name, values in image.properties.items() if name not in without}
    return dataclasses.replace(image, properties=offbin.PropertySets(kept | sets, image.sycl_abi))


def chain_images(shop, folder):
    """The main image, then the real and the stub image of the clauses that give 1, 2, 3 and 4."""
    split = [sys.executable, "-m", "offbin", "split", CORPUS / "chain.O2.bc", "--emit=spirv"]
    shop.run(*split, "-o", folder / "images")
    offbin.wrap(folder / "images/images.table", folder / "chain.o", sycl_abi=8)
    shutil.rmtree(folder / "images")
    return offbin.open(folder / "chain.o").images


def host_only(shop, runtime, source):
    def make(*arguments):
        runtime.run(find("g++"), "-w", "-fPIC", *arguments)

    return shop.once(source, f"-I{runtime.prefix}/include", f"-I{INCLUDE}", make=make)


def run_images(shop, runtime, app, images, *more):
    """The result of chain.cpp's kernel on each device, plainly and then through a bundle."""
    abi = 8 if runtime is shop else 9
    offbin.wrap(images, app.with_name("w.o"), sycl_abi=abi)
    inputs = [host_only(shop, runtime, OWN / "launch.cpp"), app.with_name("w.o"), *more]
    libsycl = [runtime.lib / f"libsycl.so.{abi}", "-Wl,--allow-shlib-undefined"]
    runtime.run(find("g++"), *inputs, *libsycl, "-o", app)
    return runtime.run(app).stdout.splitlines()


def selector(shop, runtime):
    wraps = "-Wl,--wrap=__sycl_register_lib,--wrap=__sycl_unregister_lib"
    return host_only(shop, runtime, SELECTOR), wraps


@pytest.fixture(params=["2025", "2026"])
def runtime(request, shop):
    """The 2026 runtime does not list the emulator."""
    return shop if request.param == "2025" else request.getfixturevalue("runtime_2026")


def test_object_from_split_and_wrap(shop, app):
    chain_images(shop, app.parent)
    shop.linked(app, host_only(shop, shop, OWN / "launch.cpp"), app.with_name("chain.o"))
    assert shop.lines(app) == ["3", "4"] * 2


def test_add_ons_without_the_selector_fail_loudly(shop, app):
    result = run_images(shop, shop, app, chain_images(shop, app.parent))
    assert not {"0", "1", "2", "3", "4"} & set(result)
    assert "__offbin_action_" in "".join(result)


def test_selector_on_each_runtime(shop, runtime, app):
    result = run_images(
        shop, runtime, app, chain_images(shop, app.parent), *selector(shop, runtime)
    )
    assert result == (["3", "4"] if runtime is shop else ["3"]) * 2


def test_bundle_over_unlike_devices_on_each_runtime(shop, runtime, app, two_devices):
    main, *add_ons = chain_images(shop, app.parent)
    conditions = dict(zip("1234", ["fp16", "not fp16", "gpu", "gpu"], strict=True))
    images = [with_sets(main, {ADD_ON_IMAGES: conditions}), *add_ons]
    run_images(shop, runtime, app, images, *selector(shop, runtime))
    *launches, both = runtime.run(app, "both", env=two_devices(runtime)).stdout.splitlines()
    assert launches == ["1", "2"] * 2
    assert "take different branches in the image of _ZTSZ4mainE5Chain" in both


def test_unmet_requirement_is_named(shop, runtime, app):
    """The emulator lacks the aspect too but does without, so the kernel cannot require it."""
    images = list(chain_images(shop, app.parent))
    images[5] = with_sets(images[5], {REQUIREMENTS: {"aspects": "gpu"}})
    first, second, *_ = run_images(shop, runtime, app, images, *selector(shop, runtime))
    if runtime is shop:
        assert "(offbin: add-on 3 for spir64: it needs aspect 2, which" in first
        assert second == "4"
    else:
        assert "Required aspect gpu is not supported" in first


def test_error_row_reaches_the_program(shop, runtime, app):
    """Devices that cannot be told apart get such a row too."""
    images = list(chain_images(shop, app.parent))
    images[2] = with_sets(images[2], {ADD_ON_IMAGES: {"3": "not fp64"}})
    first, *_ = run_images(shop, runtime, app, images, *selector(shop, runtime))
    assert "(offbin: add-on 3 for spir64: its conditions disagree)" in first


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(True, ""), (False, "")], "0"),
        ([(False, ""), (True, "")], "3"),
        ([(True, "fp64"), (False, "")], "0"),
        ([(False, ""), (True, "fp64"), (False, "fp64, gpu")], "3"),
    ],
)
def test_runtime_takes_the_last_exporter_that_the_device_fits(shop, runtime, app, rows, expected):
    """All that the selector relies on. `rows` has the halves of one pair, with their aspects."""
    main, *add_ons = chain_images(shop, app.parent)
    halves = {(role.id, role.real): i for i in add_ons if (role := i.properties.add_on)}
    keys = {f"key {pair_id}": 1 for pair_id in main.properties.add_ons}
    images = [with_sets(main, {IMPORTS: keys}, without=[ADD_ON_IMAGES])]
    for pair_id in main.properties.add_ons:
        for real, aspects in rows if pair_id == "3" else [(False, "")]:
            sets = {EXPORTS: {f"key {pair_id}": 1}, REQUIREMENTS: {"aspects": aspects or b""}}
            half = with_sets(halves[pair_id, real], sets, without=[ADD_ON_IMAGE])
            images.append(dataclasses.replace(half, symbols=[f"key {pair_id}"]))
    assert set(run_images(shop, runtime, app, images)) == {expected}
