"""Programs with one runtime feature each, through every command that rewrites them.

Each result must print on the real runtime what the program printed as it was built. Otherwise the
command must refuse, in the words that `REFUSED` holds, and write nothing.
"""

import shutil
from typing import NamedTuple

import pytest

import offbin
from support import FIXTURES
from support.command import run
from support.samples import image
from support.toolchains import find

NATIVE_TOO = "-fsycl-targets=spir64_x86_64,spir64"
PER_KERNEL = "-fsycl-device-code-split=per_kernel"
OTHER_TARGETS = ("nvptx64", "spir64_gen")
RUNTIME = ("--runtime", "dpcpp=2025.3")


class Program(NamedTuple):
    source: str
    output: str
    flags: tuple[str, ...] = ()
    split_flags: tuple[str, ...] = ()


PROGRAMS = {
    "bundles": Program("bundles", "42 43 44 7", (NATIVE_TOO,)),
    "constants": Program("constants", "7 50", (NATIVE_TOO, "-fsycl-add-default-spec-consts-image")),
    "globals": Program("globals", "42 15"),
    "imports": Program(
        "imports",
        "21 63",
        (PER_KERNEL, "-fsycl-allow-device-image-dependencies"),
        ("--exports", "--imports"),
    ),
    "virtual": Program("virtual", "3"),
    "add-ons": Program("add_ons", "64 2"),
}


class RefusedError(Exception):
    pass


def command(*arguments):
    status, _, err = run(*arguments)
    if status:
        assert (status, err.count("\n")) == (2, 1), err
        raise RefusedError(err)


class Build:
    """A program as the compiler links it, and with images for two more devices beside its own."""

    def __init__(self, dpcpp, program, folder):
        self.dpcpp, self.program = dpcpp, program
        self.host, self.app = folder / "host.o", folder / "app"
        source, flags = FIXTURES / f"matrix/{program.source}.cpp", ["-O1", *program.flags]
        self.icpx(*flags, "-c", source, "-o", self.host)
        kernels = offbin.open(self.host).images[0].kernels
        others = [image(*kernels, code=t.encode() * 2000, target=t) for t in OTHER_TARGETS]
        offbin.wrap(others, folder / "others.o", sycl_abi=8)
        self.icpx(*flags, folder / "others.o", self.host, "-o", self.app)

    def icpx(self, *arguments):
        if self.program.source == "add_ons":
            return self.dpcpp.cc(*arguments)
        return self.dpcpp.run("icpx", "-fsycl", *arguments)

    def relink(self, wrapper, output):
        if self.program.source != "add_ons":
            self.dpcpp.link(output, "-no-pie", self.host, wrapper)
            return
        # `offbin cc` adds the selector, and must find no device code but the wrapper's.
        host = output.with_name("host.o")
        self.dpcpp.run(find("objcopy"), "-R", "__CLANG_OFFLOAD_BUNDLE__*", self.host, host)
        self.dpcpp.cc(host, wrapper, "-o", output)

    def printed(self, app):
        return self.dpcpp.run(app).stdout.strip()


def prune(build, out):
    command("prune", build.app, "--for", "x86_64", "-o", out)
    assert {one.target for one in offbin.open(out).images} <= {"spir64", "spir64_x86_64"}


def prune_pinned(build, out):
    command("prune", build.app, "--for", "x86_64", "--pin", "-o", out)


def prune_ir(build, out):
    command("prune", build.app, "--for", "x86_64", "--drop-ir", "-o", out)


def compress(build, out):
    command("compress", build.app, *RUNTIME, "-o", out)


def decompress(build, out):
    compress(build, out)
    command("decompress", out, "--in-place")


def edit_and_strip(build, out):
    command("edit", build.app, "--set", "ACME/notes/build=12", "-o", out)
    build.dpcpp.run(find("strip"), out)
    build.dpcpp.run(find("patchelf"), "--set-rpath", "$ORIGIN/../lib", out)


def replace(build, out):
    edited = shutil.copy(build.app, out.with_suffix(".work"))
    for one in offbin.select(offbin.open(build.app).images, target=["spir64", "spir64_x86_64"]):
        (code := out.with_suffix(".code")).write_bytes(one.payload.read())
        command("edit", edited, "--image", one.index, "--replace", code, "--in-place")
    shutil.move(edited, out)


def remove_images_without_kernels(build, out):
    """Such an image serves others, or nobody."""
    images = [one for one in offbin.open(build.app).images if not one.kernels]
    chosen = [f"--image={one.index}" for one in images] or ["--target=nvptx64"]
    command("edit", build.app, *chosen, "--remove", "-o", out)


def rewrap(build, out, *options):
    command("extract", build.app, "-o", out.parent / "images")
    command("wrap", out.parent / "images/images.table", *options, "-o", out.with_suffix(".o"))
    build.relink(out.with_suffix(".o"), out)


def rewrap_compressed(build, out):
    rewrap(build, out, "--compress")


def split(build, out):
    options = [
        "--target",
        "spir64",
        "--by",
        "kernel",
        "--emit",
        "spirv",
        *build.program.split_flags,
    ]
    command("split", build.host, *options, "-o", out.parent / "images")
    command("wrap", out.parent / "images/images.table", "-o", out.with_suffix(".o"))
    build.relink(out.with_suffix(".o"), out)


COMMANDS = [
    prune,
    prune_pinned,
    prune_ir,
    compress,
    decompress,
    edit_and_strip,
    replace,
    remove_images_without_kernels,
    rewrap,
    rewrap_compressed,
    split,
]
REFUSED = {
    ("imports", remove_images_without_kernels): "remove both, or neither",
    ("virtual", remove_images_without_kernels): "holds virtual functions",
    ("add-ons", remove_images_without_kernels): "is half of add-on",
}
# The option is documented to take input bundles away.
OPTED_OUT = {("bundles", prune_ir)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_rewrite_prints_the_same_or_is_refused(dpcpp, tmp_path, monkeypatch, name):
    for variable in ("PATH", "ICPXCFG"):
        monkeypatch.setenv(variable, dpcpp.env[variable])
    build = Build(dpcpp, PROGRAMS[name], tmp_path)
    assert build.printed(build.app) == build.program.output
    results, expected = {}, {}
    for rewrite in (one for one in COMMANDS if (name, one) not in OPTED_OUT):
        (out := tmp_path / rewrite.__name__ / "out").parent.mkdir()
        expected[rewrite.__name__] = words = REFUSED.get((name, rewrite), build.program.output)
        try:
            rewrite(build, out)
        except RefusedError as refusal:
            assert not out.exists()
            is_expected = (name, rewrite) in REFUSED and words in str(refusal)
            results[rewrite.__name__] = words if is_expected else str(refusal)
        else:
            ran = dpcpp.run(out, check=False)
            results[rewrite.__name__] = (ran.stdout + ran.stderr).strip()
    assert {key: got for key, got in results.items() if got != expected[key]} == {}
