"""`offbin-bundler` beside clang-offload-bundler, and real ROCm libraries beside LLVM's readers."""

import random
import shutil
import subprocess

from harness import FIXTURES, OFFBIN, ROOT, Dpcpp, compare, find, wheel

from offbin.formats.hosts import archive

BUNDLER = OFFBIN.with_name("offbin-bundler")
PROCESSORS = ("900", "906", "908", "90a", "942", "1030", "1100", "1101")
TARGETS = [f"hipv4-amdgcn-amd-amdhsa--gfx{name}" for name in PROCESSORS]


def rocsparse():
    """From Debian's package, which is downloaded once."""
    folder = ROOT / "libraries/librocsparse0"
    if not list(folder.glob("**/librocsparse.so.0.*")):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", folder.name], cwd=folder, check=True)
        (package,) = folder.glob("*.deb")
        subprocess.run(["dpkg", "--extract", package, folder], check=True)
        package.unlink()
    return next(folder.glob("**/librocsparse.so.0.*"))


def make_images(folder, size=64 << 20):
    """Like builds for similar processors: code that compresses, half of it shared by all."""
    generator = random.Random(1)
    code = (FIXTURES / "llvm/hip22_targetids.hipfb").read_bytes().replace(bytes(32), b"")

    def block():
        starts = (generator.randrange(len(code) - 1024) for _ in range(64))
        return b"".join(code[at : at + 900] + generator.randbytes(124) for at in starts)

    shared = [block() for _ in range(size >> 17)]
    for number in range(len(TARGETS)):
        (folder / f"in{number}").write_bytes(b"".join(one + block() for one in shared))


def make_archive(folder, size):
    """Each member has two modules of bitcode, with `size` bytes of data."""
    host = FIXTURES / "llvm/hip22_rdc.o"
    table = ",".join(str(number % 251) for number in range(size))
    source = f"char table[] = {{1,{table}}}; int first(void) {{ return table[0]; }}"
    clang = [find("clang-22"), "--target=amdgcn-amd-amdhsa", "-nogpulib", "-emit-llvm", "-c"]
    subprocess.run([*clang, "-xc", "-", "-o", folder / "code"], input=source.encode(), check=True)
    flags = [f"-targets=host-x86_64-pc-linux-gnu,{TARGETS[0]},{TARGETS[1]}", "-output=member"]
    inputs = [f"-input={name}" for name in (host, "code", "code")]
    subprocess.run([BUNDLER, "-type=o", *flags, *inputs], cwd=folder, check=True)
    member = (folder / "member").read_bytes()
    pieces = archive.build([archive.NewMember(f"m{n}.o", member) for n in range(500)])
    (folder / "500.a").write_bytes(b"".join(pieces))


def run(scratch):
    tools = {
        "clang-offload-bundler 22": find("clang-offload-bundler-22"),
        "clang-offload-bundler, Intel's": Dpcpp().tool("clang-offload-bundler"),
        "offbin-bundler": BUNDLER,
    }

    def remove_outputs():
        for path in scratch.glob("out*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def bundlers(job, *flags):
        contenders = {name: [[tool, *flags]] for name, tool in tools.items()}
        compare(job, contenders, scratch, runs=3, before=remove_outputs)

    make_images(scratch)
    targets = f"-targets={','.join(TARGETS)}"
    bundle = ["-type=bc", targets, *(f"-input=in{n}" for n in range(len(TARGETS)))]
    unbundle = ["-type=bc", "-unbundle", targets, *(f"-output=out{n}" for n in range(len(TARGETS)))]
    bundlers("bundle 8 x 64 MB", *bundle, "-output=out")
    (scratch / "out").rename(scratch / "plain")
    bundlers("unbundle all", *unbundle, "-input=plain")
    one = ["-type=bc", "-unbundle", f"-targets={TARGETS[5]}", "-output=out"]
    bundlers("unbundle one", *one, "-input=plain")
    bundlers("list", "-type=bc", "-list", "-input=plain")
    bundlers("bundle, compressed", *bundle, "-compress", "-output=out")
    ours = (scratch / "out").stat().st_size
    native = [tools["clang-offload-bundler, Intel's"], *bundle, "-compress", "-output=packed"]
    subprocess.run(native, cwd=scratch, check=True)
    growth = ours / (scratch / "packed").stat().st_size - 1
    print(f"| | its output: {growth:+.1%} in size | | | |")
    bundlers("unbundle all, compressed", *unbundle, "-input=packed")

    flags = ["-type=a", "-unbundle", f"-targets={TARGETS[0]}", "-input=500.a", "-output=out"]
    for label, size in (("10 KB", 0), ("400 KB", 200_000)):
        make_archive(scratch, size)
        bundlers(f"unbundle an archive of 500 x {label}", *flags)

    jax = wheel("jax-rocm7-pjrt==0.12.0", "xla_rocm_plugin.so")
    contenders = {
        "llvm-readobj": [[find("llvm-readobj-22"), "--offloading", jax]],
        "offbin ls": [[OFFBIN, "ls", jax]],
    }
    compare("list the JAX ROCm 7 plugin", contenders, scratch, runs=3)

    def link_library():  # llvm-objdump writes beside its input
        remove_outputs()
        (scratch / "out.so").symlink_to(rocsparse())

    contenders = {
        "llvm-objdump": [[find("llvm-objdump-22"), "--offloading", "out.so"]],
        "offbin extract": [[OFFBIN, "extract", "out.so", "-o", "out"]],
    }
    compare("extract rocSPARSE", contenders, scratch, runs=3, before=link_library)
