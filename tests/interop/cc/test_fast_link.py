"""The link that `offbin cc` runs from the driver's plan, beside the driver's own."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.toolchains import MissingToolchainError, find
from support.workshop import CORPUS, OWN

CPU, BOTH = "-fsycl-targets=spir64_x86_64", "-fsycl-targets=spir64,spir64_x86_64"
PER_KERNEL = "-fsycl-device-code-split=per_kernel"


class Build:
    """A build folder with a cache and a folder for temporary files of its own."""

    def __init__(self, shop, folder):
        self.shop, self.folder = shop, folder
        self.temporary, self.cache = folder / "temporary", folder / "cache"
        self.temporary.mkdir()
        self.env = {"OFFBIN_CACHE": str(self.cache), "TMPDIR": str(self.temporary)}

    def part(self, target=CPU, name="part", device=1, host=1):
        macros = [f"-DNAME={name}", f"-DDEVICE={device}", f"-DHOST={host}"]
        return self.shop.compiled("edited", "-fPIC", target, *macros)

    def run(self, *command, **options):
        result = self.shop.run(*command, env=self.env, cwd=self.folder, **options)
        assert not list(self.temporary.iterdir())
        return result

    def cc(self, *command, **options):
        return self.run(sys.executable, "-m", "offbin", "cc", *command, **options)

    def entries(self):
        return {(path.name, path.stat().st_ino) for path in self.cache.rglob("*.entry")}

    def link(self, *arguments, options=()):
        """Link both ways, compare, and return how many entries the cache gained."""
        before = self.entries()
        self.result = self.cc(*options, "icpx", "-fsycl", *arguments, "-o", "out")
        ours = (self.folder / "out").read_bytes()
        self.shop.run("icpx", "-fsycl", *arguments, "-o", "out", cwd=self.folder)
        assert ours == (self.folder / "out").read_bytes()
        return len(self.entries() - before)


@pytest.fixture
def build(shop, tmp_path):
    return Build(shop, tmp_path)


def need(program):
    try:
        return find(program)
    except MissingToolchainError as missing:
        pytest.skip(str(missing))


def test_only_what_changed_is_built(build):
    flags = ["-shared", CPU, PER_KERNEL]
    assert build.link(build.part(), *flags) == 5  # two steps for each kernel, and the whole
    assert build.link(build.part(host=2), *flags) == 0
    assert build.link(build.part(device=2), *flags) == 3
    assert build.link(build.part(), *flags, "-Xs", "-march=sse4.2") == 3
    assert build.link(build.part(), *flags, "--offload-compress") == 1


def test_archive_member_counts_by_its_device_code(build):
    (build.folder / "inputs").write_text(f"-shared {BOTH} -Wl,--whole-archive libpart.a")
    gained = []
    for edit in ({}, {"host": 2}, {"device": 2}):
        shutil.copy(build.part(BOTH, **edit), build.folder / "part.o")
        build.run("ar", "rc", "libpart.a", "part.o")
        gained.append(build.link("@inputs", "-Wl,--no-whole-archive"))
    assert gained == [4, 0, 4]


def test_gpu_images_are_the_stock_link_s(build):
    need("ocloc")
    target = "-fsycl-targets=intel_gpu_tgllp,intel_gpu_dg1"
    cold, again = (build.link(build.part(target), "-shared", target) for _ in range(2))
    assert (cold >= 4, again) == (True, 0)  # the two devices may share their SPIR-V


@pytest.mark.parametrize(
    "flags", ["-fsycl-link", "-r -nostdlib", "-shared -flink-huge-device-code"]
)
def test_other_kinds_of_link_are_the_stock_link_s(build, flags):
    assert [build.link(build.part(), CPU, *flags.split()) for _ in range(2)] == [3, 0]


def test_sources_are_compiled_and_linked_in_one_step(build):
    for name in ("one", "two"):
        text = (OWN / "edited.cpp").read_text().replace("NAME", name)
        (build.folder / f"{name}.cpp").write_text(text)
    flags = ["-shared", "-fPIC", BOTH, "-DDEVICE=1", "one.cpp", "two.cpp"]
    assert [build.link(*flags, f"-DHOST={host}") for host in (1, 2)] == [7, 0]
    result = build.cc("icpx", "-fsycl", *flags, check=False)
    assert (result.returncode, "undeclared identifier 'HOST'" in result.stderr) == (1, True)


def test_recorded_command_line_is_the_user_s(build):
    (build.folder / "a.cpp").write_text("__attribute__((sycl_device)) int f() { return 1; }")
    build.temporary = build.folder / "a b"
    build.temporary.mkdir()
    build.env["TMPDIR"] = str(build.temporary)
    cold, again = (build.link("-shared", "-fPIC", "-g", "-O2", "-sox", "a.cpp") for _ in range(2))
    assert (cold > 0, again) == (True, 0)


def test_program_from_the_cache_runs(build, shop):
    assert [build.link(shop.compiled("plain")) for _ in range(2)] == [2, 0]
    shop.lines(build.folder / "out", on="cpu")


def test_warning_comes_again_on_a_hit(build):
    part = build.part("-fsycl-targets=spir64", device="absent()")
    for gained in (2, 0):
        assert build.link(part, "-shared") == gained
        assert build.result.stderr.count("Undefined function _Z6absentv") == 1


def test_driver_s_warning_in_colour_does_not_lose_the_cache(build):
    assert build.link(build.part(), "-shared", CPU, "-g", "-fcolor-diagnostics") == 3
    assert "\x1b[" in build.result.stderr


@pytest.mark.parametrize(("options", "flags"), [(["--no-cache"], []), ([], ["-v"])])
def test_links_past_the_cache(build, options, flags):
    assert build.link(build.part(), "-shared", CPU, *flags, options=options) == 0


def test_failed_image_is_not_kept(build):
    command = ["icpx", "-fsycl", "-shared", CPU, build.part(device="absent()")]
    for _ in range(2):
        result = build.cc(*command, check=False)
        assert "icpx: error: opencl-aot command failed with exit code" in result.stderr
        assert "_Z6absentv" in result.stdout + result.stderr
        assert len(build.entries()) == 1  # its SPIR-V
    assert result.returncode == build.shop.run(*command, check=False, cwd=build.folder).returncode
    assert not (build.folder / "a.out").exists()


def test_failed_host_link_has_the_linker_s_words(build):
    result = build.cc("icpx", "-fsycl", CPU, build.part(), check=False)
    assert (result.returncode, "undefined reference to `main'" in result.stderr) == (1, True)
    assert "icpx: error: linker command failed with exit code 1" in result.stderr


def test_interrupted_link_leaves_nothing(build):
    linker = build.folder / "ld.slow"
    linker.write_text("#!/bin/sh\necho $$ > pid.new; mv pid.new pid; exec sleep 60\n")
    linker.chmod(0o755)
    command = ["icpx", "-fsycl", CPU, build.part(), f"--ld-path={linker}"]
    env = build.shop.env | build.env
    launcher = [sys.executable, "-m", "offbin", "cc"]
    with subprocess.Popen([*launcher, *command], env=env, cwd=build.folder) as process:
        while process.poll() is None and not (build.folder / "pid").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, list(build.temporary.iterdir())) == (130, [])
    assert not Path("/proc", (build.folder / "pid").read_text().strip()).exists()


@pytest.mark.parametrize("ccache_is_first", [False, True])
def test_ccache_finds_the_second_compile(build, ccache_is_first):
    ccache, launcher = [need("ccache")], [Path(sys.executable).with_name("offbin"), "cc"]
    build.env["CCACHE_DIR"] = str(build.folder / "ccache")
    front = ccache + launcher if ccache_is_first else launcher + ccache
    macros = ["-DNAME=part", "-DDEVICE=1", "-DHOST=1", "-fPIC"]
    for _ in range(2):
        build.run(*front, "icpx", "-fsycl", *macros, "-c", OWN / "edited.cpp")
    assert "\ndirect_cache_hit\t1\n" in build.run(*ccache, "--print-stats").stdout
    assert build.run(*front, "icpx", "-fsycl", "-shared", "edited.o").stderr == ""
    assert len(build.entries()) == 2


@pytest.mark.parametrize("early", [True, False])
def test_images_that_are_settled_for_another_device_are_refused(build, shop, early):
    """They come from a compile with -fno-sycl-rdc, or from -fsycl-link."""
    if early:
        flags, code = ["icpx", "-fsycl", CPU, "-fno-sycl-rdc"], []
        make = [*flags, "-c", CORPUS / "chain.cpp", "-o", "images.o"]
    else:
        flags, code = ["icpx", "-no-pie", "-lsycl"], [shop.compiled("chain", CPU)]
        make = ["icpx", "-fsycl", CPU, "-fsycl-link", *code, "-o", "images.o"]
    link = ["--for", "pvc", *flags, *code, "images.o"]
    build.cc(*make)
    refusal = build.cc(*link, check=False).stderr
    assert "images.o has finished images that take another device's branches" in refusal
    if not early:  # a second compile would show no more
        device = build.folder / "device.toml"
        device.write_text('architecture = "pvc"')
        build.cc("--for", device, *make)
        build.cc(*link)  # the same device by another name
        assert shop.lines(build.folder / "a.out", on="cpu") == ["1"]
        device.write_text('architecture = "tgllp"')
        assert build.cc("--for", device, *link[2:], check=False).stderr.count("another device") == 1


def test_conditional_link_from_the_cache_has_its_selector(build, shop):
    for _ in range(2):
        before = build.entries()
        build.cc("icpx", "-fsycl", shop.compiled("devices", "-O2"))
    assert build.entries() == before
    shop.check(build.folder / "a.out", "devices")
