"""SYCL programs on Intel's OpenCL CPU device and FPGA emulator."""

import sys

import pytest

import offbin
from support.command import run
from support.toolchains import Dpcpp, MissingToolchainError
from support.verdicts import Builder, Device, Program, each, judge, launch

CPU, EMULATOR = BOTH = ("cpu", "fpga")
IMPORTS = "-fsycl-allow-device-image-dependencies"
NATIVE, NATIVE_TOO = "-fsycl-targets=spir64_x86_64", "-fsycl-targets=spir64_x86_64,spir64"
ONE_IMAGE, PER_KERNEL = "-fsycl-device-code-split=off", "-fsycl-device-code-split=per_kernel"
NO_KERNEL, NO_EXPORTER = "No kernel named", "No device image found for external symbol"
HOSTS_LIBRARY = "only a CPU binds such a function, to the host's C library"
UNDEFINED = "Symbols not found"
UNSUPPORTED, WRONG = "is not supported on the device", "wrong result"

# The compiler takes seconds for each of these, so most programs differ only in their link.
PLAIN, CALLER = f"plain.cpp:{NATIVE_TOO}", f"caller.cpp:{NATIVE_TOO}"
NATIVE_PLAIN, OTHER_PLAIN = f"plain.cpp:{NATIVE}", f"{PLAIN}:-DFACTOR=8"
LIBRARIES = f"libraries.cpp:{NATIVE_TOO}"


def app(*words):
    return f"icpx main.cpp {' '.join(words)} -o app"


def library(name, *words):
    return f"icpx -shared {' '.join(words)} -o lib{name}.so && "


def value(variant="SOUND"):
    return f"value.cpp:{NATIVE_TOO}:-D{variant}"


def importer(*words):
    return app(IMPORTS, CALLER, *words)


def overlapping(large, small):
    """Return a program that imports two functions: one library exports both, and another one."""
    both = library(large, IMPORTS, ONE_IMAGE, value("CALLS_HELPER"), value("HELPER"))
    one = library(small, IMPORTS, value("HELPER"))
    return both + one + app(IMPORTS, "caller.cpp:-DBOTH", "libexports.so libexports2.so")


def demands(what):
    return app(f"demands.cpp:-D{what}")


EXPORTS = library("exports", IMPORTS, value())
NEEDS_HELPER = library("exports", IMPORTS, value("CALLS_HELPER"))
OTHER_BODY = library("other", OTHER_PLAIN)
READER, SECOND_READER = "variable.cpp:-DNAME=Reader", "variable.cpp:-DNAME=ReaderToo"
PROGRAMS = [
    # Targets and the device link
    Program("plain", app(PLAIN)),
    Program("native code and SPIR-V", app(NATIVE_TOO, PLAIN)),
    Program("native code only", app(NATIVE, NATIVE_PLAIN), NO_KERNEL, (EMULATOR,)),
    Program("compressed", app("--offload-compress", PLAIN, CALLER, value())),
    Program("stripped", app("-s -Wl,--gc-sections", PLAIN)),
    Program("static library", f"ar rc kernels.a {value()} && " + app(CALLER, "kernels.a")),
    Program("linked by g++", f"g++ main.cpp {PLAIN} -o app", NO_KERNEL),
    Program(
        "library linked by g++",
        f"g++ -shared {PLAIN} -o libplain.so && " + app(CALLER, value(), "libplain.so"),
        NO_KERNEL,
    ),
    Program("linked for another target", app(NATIVE_PLAIN), NO_KERNEL),
    Program(
        "kernel that the device code lacks",
        app("mismatch.cpp", PLAIN),
        NO_KERNEL,
        known=(".*(: runs|status 0)", "the host registers no name: it asks for an empty one"),
    ),
    # Undefined symbols
    Program("function in another source", app(CALLER, value())),
    Program("undefined function", app(CALLER), UNDEFINED),
    Program("undefined function compressed", app("--offload-compress", CALLER), UNDEFINED),
    Program("undefined function two calls down", app(CALLER, value("CALLS_HELPER")), UNDEFINED),
    Program(
        "undefined function in an untaken branch",
        app(CALLER, value("CALLS_HELPER_IN_UNTAKEN_BRANCH")),
        UNDEFINED,
    ),
    Program(
        "undefined function that no kernel reaches",
        app(CALLER, value("CALLS_HELPER_IN_UNUSED_FUNCTION")),
    ),
    Program(
        "undefined function that no kernel reaches in the same image",
        app(
            ONE_IMAGE,
            "-fno-sycl-remove-unused-external-funcs",
            CALLER,
            value("CALLS_HELPER_IN_UNUSED_FUNCTION"),
        ),
    ),
    Program(
        "undefined function in the same image",
        app(ONE_IMAGE, PLAIN, CALLER),
        UNDEFINED,
    ),
    Program(
        "undefined function in another image",
        app(PER_KERNEL, PLAIN, CALLER),
        UNDEFINED,
    ),
    Program("function with another signature", app(CALLER, value("OTHER_SIGNATURE")), UNDEFINED),
    Program("C function of the device library", app(CALLER, value("C_FUNCTION=abs"))),
    Program(
        "C function of the host",
        app(CALLER, value("C_FUNCTION=toupper")),
        doubt=HOSTS_LIBRARY,
    ),
    Program("OpenCL built-in", app(CALLER, value("OPENCL_BUILT_IN"))),
    Program("unknown built-in", app(CALLER, value("UNKNOWN_BUILT_IN")), UNDEFINED),
    Program("undefined variable", app("variable.cpp:-DNAME=Reader:-DUNDEFINED"), UNDEFINED),
    Program("conditional call never lowered", app("conditional.cpp"), UNDEFINED),
    Program("conditional call lowered", "offbin-cc main.cpp conditional.cpp -o app"),
    # Symbols that the driver and the device libraries supply
    Program("everyday features", app("everyday.cpp")),
    Program(
        "everyday features unoptimized", app("-g everyday.cpp:-g:-fno-sycl-early-optimizations")
    ),
    Program("device libraries", app(LIBRARIES)),
    Program("device libraries in native code", app(NATIVE_TOO, LIBRARIES)),
    Program("device libraries linked at run time", app("-fsycl-device-lib-jit-link", LIBRARIES)),
    Program(
        "device libraries left out",
        app("-fno-sycl-device-lib=all", PER_KERNEL, LIBRARIES),
        WRONG,
        doubt=HOSTS_LIBRARY,
    ),
    # Imports
    Program("import", EXPORTS + importer("libexports.so")),
    Program("import without its library", importer(), NO_EXPORTER),
    Program(
        "importer linked without the option", EXPORTS + app(CALLER, "libexports.so"), UNDEFINED
    ),
    Program(
        "exporter linked without the option",
        library("exports", value()) + importer("libexports.so"),
        NO_EXPORTER,
    ),
    Program(
        "import through two libraries",
        NEEDS_HELPER
        + library("exports2", IMPORTS, value("HELPER"))
        + importer("libexports.so libexports2.so"),
    ),
    Program(
        "import whose own import is missing", NEEDS_HELPER + importer("libexports.so"), NO_EXPORTER
    ),
    Program(
        "function that two libraries export",
        EXPORTS + library("exports2", IMPORTS, value()) + importer("libexports.so libexports2.so"),
    ),
    Program("two definitions imported", overlapping("exports2", "exports"), "LINK_FAILURE"),
    Program("second definition passed over", overlapping("exports", "exports2")),
    Program(
        "import in native code",
        library("exports", IMPORTS, NATIVE_TOO, value("DEFINES=toupper"))
        + importer(NATIVE_TOO, ONE_IMAGE, value("C_FUNCTION=toupper"), "libexports.so"),
        "linking is unsupported",
        spared=(EMULATOR,),
    ),
    Program(
        "import from a library of native code",
        library("exports", IMPORTS, NATIVE, f"value.cpp:{NATIVE}") + importer("libexports.so"),
        NO_EXPORTER,
    ),
    # Names that two files share
    Program("one kernel name with two bodies", OTHER_BODY + app(PLAIN, "libother.so"), WRONG),
    Program("one kernel in two files", library("same", PLAIN) + app(PLAIN, "libsame.so")),
    Program("image-scope variable", app(READER)),
    Program(
        "image-scope variable in two files",
        library("second", SECOND_READER) + app(READER, "libsecond.so"),
        WRONG,
    ),
    # Virtual functions
    Program("virtual function", app("-fno-PIC virtual.cpp")),
    # The runtime reads the set's name up to a NUL, which the compiler does not write. Only
    # without -fPIC does one happen to follow.
    Program("virtual function linked with -fPIC", app("virtual.cpp"), UNDEFINED),
    Program("virtual function split by kernel", app(PER_KERNEL, "-fno-PIC virtual.cpp")),
    Program(
        "virtual function without device code",
        app("virtual.cpp:-DHOST_ONLY"),
        UNDEFINED,
    ),
    # Aspects and limits
    Program("half precision", demands("HALF"), UNSUPPORTED, (EMULATOR,)),
    Program("made for a GPU", demands("ASPECT=gpu"), UNSUPPORTED, BOTH),
    Program("sub-group size 16", demands("SUB_GROUP=16")),
    Program("sub-group size 2", demands("SUB_GROUP=2"), UNSUPPORTED, BOTH),
    Program("work-group of 16384", demands("GROUP=16384"), UNSUPPORTED, (CPU,)),
    Program("16 KB of local memory", demands("LOCAL_BYTES=16384")),
    Program("4 MB of local memory", demands("LOCAL_BYTES=4194304"), "OUT_OF_RESOURCES", (CPU,)),
]


@pytest.fixture(scope="session")
def builder(objects, tmp_path_factory):
    try:
        dpcpp = Dpcpp()
        dpcpp.add_emulator(tmp_path_factory.mktemp("drivers"))
    except MissingToolchainError as missing:
        pytest.skip(str(missing))
    icpx = ["icpx", "-fsycl", "-fPIC", "-O1", "-w", "-Wl,--no-as-needed"]
    runtime = [dpcpp.lib / "libsycl.so", dpcpp.lib / "libirc.so"]
    tools = {
        "icpx": icpx,
        "offbin-cc": [sys.executable, "-m", "offbin", "cc", *icpx],
        "g++": ["g++", "-Wl,--no-as-needed,--allow-shlib-undefined", *runtime],
    }
    return Builder("sycl", objects, dpcpp.env, tools, compiler="icpx")


@pytest.fixture(scope="session")
def devices(builder, tmp_path_factory):
    """The CPU goes by its profile. The emulator has none, and so describes itself."""
    cpu, emulator = (
        Device(kind, {**builder.env, "ONEAPI_DEVICE_SELECTOR": f"opencl:{kind}"}, ("x86_64",))
        for kind in BOTH
    )
    folder = tmp_path_factory.mktemp("emulator")
    describe = builder.build("icpx describe.cpp -o app", folder)
    (folder / "emulator.toml").write_text(launch(describe, emulator).stdout)
    return cpu, emulator._replace(names=(str(folder / "emulator.toml"),))


@each(PROGRAMS)
def test_verdicts_agree_with_the_runtime(program, builder, devices, tmp_path, record_property):
    judge(program, builder.build(program.recipe, tmp_path), devices, record_property)


@pytest.mark.parametrize("targets", ["-fsycl-targets=spir64", NATIVE_TOO], ids=["SPIR-V", "native"])
def test_resolve_names_the_image_that_ran_among_equals(builder, devices, tmp_path, targets):
    """The two images hold one kernel with two bodies, so its result tells which was taken."""
    other = library("other", targets, OTHER_PLAIN)
    program = builder.build(other + app(targets, PLAIN, "libother.so"), tmp_path)
    results = {
        line.split()[-1] for line in launch(program, devices[0], "Plain").stdout.splitlines()
    }
    (taken,) = ({"42": program, "48": tmp_path / "libother.so"}[one] for one in results)
    answer = run(
        "resolve", program, "-d", "x86_64", "--library", tmp_path / "libother.so", "--json"
    )
    assert [one["main_file"] for one in answer.json["kernels"]] == [str(taken)]


@pytest.mark.parametrize("first_needs_second", [False, True])
def test_image_of_a_kernel_follows_the_loader(builder, devices, tmp_path, first_needs_second):
    """Two libraries hold one kernel with two bodies, so its result tells which was taken."""
    needs = ["-Wl,--no-as-needed", "libsecond.so"] if first_needs_second else []
    recipe = library("second", OTHER_PLAIN) + library("first", PLAIN, *needs)
    program = builder.build(recipe + app("-Wl,--no-as-needed libfirst.so libsecond.so"), tmp_path)
    (result,) = {
        one.split()[-1] for one in launch(program, devices[0], "Plain").stdout.splitlines()
    }
    taken = tmp_path / {"42": "libfirst.so", "48": "libsecond.so"}[result]
    libraries = [offbin.open(tmp_path / name) for name in ("libfirst.so", "libsecond.so")]
    kernel = next(name for name in libraries[0].images[0].kernels if "Plain" in name)
    for given in (libraries, libraries[::-1]):
        answer = offbin.resolve(offbin.open(program), "x86_64", kernel, libraries=given)
        assert answer.main.origin.file == str(taken)


@pytest.mark.parametrize("first_needs_second", [False, True])
def test_exporter_follows_the_loader(builder, devices, tmp_path, first_needs_second):
    """The link fails if the small library is initialized last, whatever the command line says."""
    large = library("large", IMPORTS, ONE_IMAGE, value("CALLS_HELPER"), value("HELPER"))
    needs = ["-Wl,--no-as-needed", "liblarge.so"] if first_needs_second else []
    small = library("small", IMPORTS, value("HELPER"), *needs)
    linked = app(IMPORTS, "caller.cpp:-DBOTH", "-Wl,--no-as-needed liblarge.so libsmall.so")
    program = builder.build(large + small + linked, tmp_path)
    ran = launch(program, devices[0], "Caller")
    assert ("LINK_FAILURE" in ran.stdout + ran.stderr) == first_needs_second
    libraries = [offbin.open(tmp_path / name) for name in ("liblarge.so", "libsmall.so")]
    for given in (libraries, libraries[::-1]):
        answer = offbin.resolve(offbin.open(program), "x86_64", libraries=given)
        assert (bool(answer.causes), answer.unknowns) == (first_needs_second, ())

    # Under another name, the small library is one that only `dlopen` could load.
    renamed = offbin.open((tmp_path / "libsmall.so").rename(tmp_path / "plugin.so"))
    answer = offbin.resolve(offbin.open(program), "x86_64", libraries=[libraries[0], renamed])
    assert bool(answer.causes) == first_needs_second
    assert (
        any("which library is loaded last" in one for one in answer.unknowns) != first_needs_second
    )

    # With both under other names, either may be loaded last. `verify` then has a doubt too.
    unknown = [renamed, offbin.open((tmp_path / "liblarge.so").rename(tmp_path / "other.so"))]
    assert offbin.resolve(offbin.open(program), "x86_64", libraries=unknown).ok is None
    verified = offbin.verify(offbin.open(program), libraries=unknown)
    assert verified.ok
    assert any("in one order of its libraries" in note for note in verified.notes)
