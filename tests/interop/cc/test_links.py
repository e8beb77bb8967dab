"""The ways to link with `offbin cc`: linkers, libraries and partial links."""

import sys

import pytest

import offbin
from offbin.bundler.compiling.cc.objects import linked_objects
from support.toolchains import find, find_linker
from support.workshop import OWN

WITH_LIBRARY = ["cpu: 1 10", "fpga_emu: 2 20"]
# Without SYCL's headers, a compile takes a tenth of the time.
BARE_KERNEL = """
template <class Name, class Body> [[clang::sycl_kernel]] void kernel(const Body &body) { body(); }
void launch(int *out) { kernel<class Name>([=] { *out = 1; }); }
"""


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


@pytest.mark.parametrize(
    "flags",
    [
        "-fsycl-targets=spir64_x86_64",
        "-fsycl-targets=spir64_x86_64 -fno-sycl-rdc",
        "-fsycl-targets=intel_gpu_pvc",
        "-fsycl-device-obj=spirv",
        "-flto",
        "-flto=thin --offload-compress",
    ],
)
def test_each_form_of_object_shows_how_it_was_compiled(shop, tmp_path, flags):
    (tmp_path / "k.cpp").write_text(BARE_KERNEL)
    (tmp_path / "empty.cpp").write_text("int answer() { return 42; }")
    for source in ("k", "empty"):
        arguments = [*flags.split(), "-c", tmp_path / f"{source}.cpp"]
        shop.run("icpx", "-fsycl", *arguments, "-o", tmp_path / f"{source}.os")
    shop.cc(*flags.split(), "-c", tmp_path / "k.cpp", "-o", tmp_path / "ours.os")
    found = linked_objects([str(tmp_path / f"{name}.os") for name in ("k", "empty", "ours")])
    assert [one.has_stock_headers for one in found] == [True, False, False]


def test_separate_host_compiler_gets_the_headers_and_its_own_options(shop, tmp_path):
    (source := tmp_path / "k.cpp").write_text(
        "#if !(__SYCL_DEVICE_ONLY__ || OWN && __has_include(<offbin/if_device_has.hpp>))\n"
        "#error\n#endif\n__attribute__((sycl_device)) int answer() { return 42; }"
    )
    host = [f"-fsycl-host-compiler={find('g++')}", "-fsycl-host-compiler-options=-w -DOWN"]
    shop.cc(*host, "-c", source, "-o", tmp_path / "k.o")
    assert [one.has_stock_headers for one in linked_objects([str(tmp_path / "k.o")])] == [False]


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
