"""offbin-tform and offbin-wrapper beside Intel's tools, and in their place under icpx."""

import random
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import offbin
from offbin.cli.dropin import options, tform, wrapper
from support import FIXTURES
from support.command import run
from support.toolchains import Toolchain, find

POSTLINK = FIXTURES / "sycl/postlink"
FEATURES = "features 137 6 3 2 16 4 9 2\n"
FILES = {
    "t": "[A|B]\nf_0.sym|b1\nf_1.sym|b2\n",
    "list": "x\ny\n",
    "other": "[B|A]\nq|r\ns|t\n",
    "titles": "[A|B]\n",
    "empty": "",
    "odd": "[A|B]\r\n a |b\r\n\r\n#c|\n",
    "ragged": "[A|B]\na\n",
    "tables": "t\ntitles\nt\n",
    "unlike": "t\nother\n",
    "lists": "list\nlist\n",
    "code": "[Code|Unknown]\nf_0.spv|x\n",
    "listed": "[Code|Symbols]\nf_0.spv|f_0.sym\nf_1.spv|f_1.sym\nf_4.spv|f_4.sym\n",
    "full": "[Manifest|Symbols|Code|Properties]\nlist|f_0.sym|f_0.spv|f_0.prop\n||f_1.spv|\n",
    'a "b\\22.sym': 'k"\\5C\nné\n',
}
TFORM = """
t; list; empty; odd; ragged; missing; -drop_titles t; -drop_titles empty; t other
-extract=B t; -extract=B,A t; -extract=A -drop_titles t; -extract=0 list; -extract=0 t
-extract=A,A t; -extract= t; -rename=A,C t; -rename=A,x,y t; -rename=Z,C t; -rename=A t
-replace=A,B t other; -replace=A,Z t list; -replace=Z,A list other; -replace=A,A titles empty
-replace=A,A t titles; -replace=A,A t; -replace=Z,A t other; -replace=A,B,C t other
-replace_cell=A,1 t list; -replace_cell=A,2 t list; -replace_cell=A,0 t missing
-replace_cell=A,x t list; -copy_single_file=A,1 t; -copy_single_file=A,2 t
-copy_single_file=B,0 t; -copy_single_file=A,0 -rename=A,C t; -merge=0 tables; -merge=0 lists
-merge=0 unlike; -merge=A tables; -merge=0 -extract=A tables; -merge=0 -drop_titles tables
--rename A,C -replace=C,B -extract=C t other; -rename=A,C -copy_single_file=C,0 t; -nothing t
"""
SYCL = "-kind=sycl -target=spir64"
WRAPPER = [
    f"{SYCL} -batch spv.table",
    f"{SYCL} -offload-compress -batch listed",
    f"{SYCL} -offload-compress -offload-compression-level=-3 -batch listed",
    f"{SYCL} -offload-compress -offload-compression-level=99 f_0.spv",
    f"{SYCL} -offload-compress -offload-compression-threshold=1256 -batch listed",
    f"{SYCL} -offload-compress -format=spirv f_0.spv -format=none f_1.spv",
    f"{SYCL} -entries=f_1.sym -properties=f_1.prop -batch code -target=spir64_gen -batch full",
    f"{SYCL} -batch code list",
    f"{SYCL} -batch titles",
    f"{SYCL} -compile-opts=-g -link-opts=-l -entries=f_0.sym -properties=f_0.prop f_0.spv list "
    "-format=llvmbc -compile-opts= f_1.bc -target=x-y -format=native -entries= -properties= bytes",
    f"{SYCL} -desc-name=mine -emit-reg-funcs=0 f_0.spv",
    f"{SYCL} -desc-name=mine f_0.spv",
    f"""{SYCL} '-compile-opts=-DA="\\22"\n@x' '-entries=a "b\\22.sym' f_0.spv""",
    "-kind=sycl f_0.spv",
    f"{SYCL} f_0.spv f_1.spv f_2.spv",
    f"{SYCL} missing",
    f"{SYCL} -batch list",
    f"{SYCL} -format=elf f_0.spv",
    f"{SYCL} -properties=list f_0.spv",
    f"{SYCL} -host=nothing f_0.spv",
    SYCL,
    "f_0.spv",
    "-kind=unknown f_0.spv",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(POSTLINK, tmp_path, dirs_exist_ok=True)
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / "bytes").write_bytes(
        bytes(range(256)) + b"\\22\\\\" + random.Random(1).randbytes(999)
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def ours(module, *words):
    return options.run(module.tool, module.USAGE, module.WITH_VALUE, module.FLAGS, words)


def test_tform_writes_the_same_bytes(dpcpp, folder):
    for line in TFORM.strip().replace("\n", ";").split(";"):
        native = dpcpp.run(dpcpp.tool("file-table-tform"), *line.split(), "-o=a", check=False)
        # The native tool crashes on some mistakes.
        assert ours(tform, *line.split(), "-o=b") == bool(native.returncode), line
        assert native.returncode or Path("a").read_bytes() == Path("b").read_bytes(), line


def content(path):
    with open(path, "rb") as file:
        elf = ELFFile(file)
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        globals_ = {s.name for s in symbols if s["st_info"]["bind"] != "STB_LOCAL"}
        names = {s.name for s in elf.iter_sections() if s.name.startswith((".tgt", ".init_"))}
    return (
        globals_,
        names,
        [
            (
                image.target,
                image.payload.stored.read(),
                image.payload.compression,
                dict(image.fields),
                image.compile_options,
                image.link_options,
                list(image.symbols),
                [(name, dict(values)) for name, values in image.properties.items()],
            )
            for image in offbin.open(path).images
        ],
    )


@pytest.mark.parametrize("line", WRAPPER)
def test_wrapper_makes_the_same_images(dpcpp, folder, line):
    words = shlex.split(line)
    native = dpcpp.run(dpcpp.tool("clang-offload-wrapper"), *words, "-o=a.bc", check=False)
    assert ours(wrapper, *words, "-sycl-abi=8", "-o=b.bc") == native.returncode
    if native.returncode == 0:
        for source in [*folder.glob("f_*"), folder / "bytes"]:
            source.unlink()
        dpcpp.run(dpcpp.tool("clang"), "-fPIC", "-c", "a.bc", "b.bc")
        assert content("b.o") == content("a.o")


STAND_IN = r"""
#include <stdio.h>
struct image { char *begin, *end, *first, *last; };
struct descriptor { int count; struct image *images; char *first, *last; };
__attribute__((used, section("omp_offloading_entries"), aligned(8))) const char entry[32] = {1};
void __tgt_register_lib(struct descriptor *d) {
  printf("%d %td %d\n", d->count, d->last - d->first, d->first == entry);
  for (int n = 0; n < d->count; n++) {
    struct image *i = d->images + n;
    char name[] = {'0' + n, 0};
    fwrite(i->begin, 1, i->end - i->begin, fopen(name, "wb"));
    printf("%d\n", i->first == d->first && i->last == d->last);
  }
}
void __tgt_unregister_lib(struct descriptor *d) { puts("unregister"); }
void __sycl_register_lib(void *d) {}
void __sycl_unregister_lib(void *d) {}
int main(void) {}
"""


def openmp_image(path):
    """Intel's container is compared by what it holds; its producer's name is not ours to give."""
    if not path.read_bytes().startswith(b"\x7fELF"):
        return path.read_bytes()
    with path.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        return {s.name: s.data() for s in sections if s.name.startswith(("__", ".note.intel"))}


@pytest.mark.parametrize(
    "line",
    [
        "-kind=openmp -target=x86_64-pc-linux-gnu bytes -target=other list",
        f"-kind=hip -target=amdgcn bytes {SYCL} f_0.spv",
        "-kind=openmp -target=spir64 -compile-opts=-g -link-opts=-l f_0.spv -compile-opts= f_1.spv",
        "-kind=openmp -target=spir64 -batch spv.table -target=spir64_gen code -target=spir64 full",
        "-kind=openmp -target=spir64 -batch code",
        "-kind=openmp -target=spir64 -format=native bytes -target=spir64_gen f_0.spv",
        "-kind=openmp -target=spir64_x86_64 host.o",
        "-kind=openmp -target=spir64_gen -format=native bytes",
        "-kind=openmp -target=spir64_gen bytes -target=spir64 f_0.spv",
    ],
)
def test_wrapper_hands_openmp_the_same_images(dpcpp, folder, line):
    dpcpp.run(dpcpp.tool("clang-offload-wrapper"), *line.split(), "-o=a.bc")
    assert ours(wrapper, *line.split(), "-sycl-abi=8", "-o=b.bc") == 0
    dpcpp.run(dpcpp.tool("clang"), "-fPIC", "-O2", "-c", "a.bc", "b.bc")
    Path("main.c").write_text(STAND_IN)
    results = []
    for name in "ab":
        dpcpp.run(find("gcc"), "main.c", f"{name}.o", "-o", name)
        output = dpcpp.run(f"./{name}").stdout
        results.append((output, [openmp_image(path) for path in sorted(folder.glob("[0-9]"))]))
    assert results[1] == results[0]


OPENMP_PROGRAM = r"""
#include <omp.h>
#include <stdio.h>
int main() {
  int sum = 0, on_host = 1;
#pragma omp target map(tofrom : sum, on_host)
  {
    on_host = omp_is_initial_device();
    for (int i = 0; i < 10; i++) sum += i;
  }
  printf("%d %d\n", sum, on_host);
}
"""


def test_intels_openmp_runtime_runs_our_container(dpcpp, folder):
    openmp = Toolchain("intel-openmp").prefix
    # The driver looks for the device libraries beside itself, so both are joined in one tree.
    Path("joined/bin/compiler").mkdir(parents=True)
    shutil.copy(dpcpp.prefix / "bin/icpx", "joined/bin")
    for tool in (dpcpp.prefix / "bin/compiler").iterdir():
        Path("joined/bin/compiler", tool.name).symlink_to(tool)
    Path("joined/lib").symlink_to(dpcpp.lib)
    Path("joined/opt").symlink_to(openmp / "opt")
    Path("shims").mkdir()
    assert run("shims", "all").status == 0
    shutil.move("all/clang-offload-wrapper", "shims")
    Path("sum.cpp").write_text(OPENMP_PROGRAM)
    env = {
        "LD_LIBRARY_PATH": f"{dpcpp.lib}:{openmp}/lib",
        "OMP_TARGET_OFFLOAD": "MANDATORY",
        "LIBOMPTARGET_PLUGIN": "OPENCL",
        "LIBOMPTARGET_DEVICETYPE": "CPU",
    }
    flags = "-no-canonical-prefixes -fiopenmp -fopenmp-targets=spir64 -v -B shims sum.cpp -o app"
    paths = f"-I{openmp}/opt/compiler/include", f"-L{openmp}/lib"
    log = dpcpp.run("joined/bin/icpx", *flags.split(), *paths, env=env).stderr
    assert "shims/clang-offload-wrapper" in log
    assert dpcpp.run("./app", env=env).stdout == "45 0\n"
    (image,) = offbin.open("app").images
    assert (image.kind, image.target) == ("openmp", "spir64")
    assert [name[:17] for name in image.kernels] == ["__omp_offloading_"]


def test_wrapper_takes_the_abi_from_the_compiler_on_path(dpcpp, folder):
    program = Path(sys.executable).with_name("offbin-wrapper")
    dpcpp.run(program, *SYCL.split(), "-batch", "spv.table", "-o=w.bc")
    dpcpp.run(dpcpp.tool("clang"), "-fPIC", "-c", "w.bc")
    assert dpcpp.run(dpcpp.link(folder / "app", "host.o", "w.o")).stdout == FEATURES


@pytest.fixture
def icpx(dpcpp, tmp_path):
    """Runs the driver, which is not on PATH, with these two shims alone in its -B folder."""
    shims = tmp_path / "shims"
    assert run("shims", shims).status == 0
    for shim in shims.iterdir():
        if shim.name not in ("clang-offload-wrapper", "file-table-tform"):
            shim.unlink()

    def build(*arguments):
        command = [dpcpp.prefix / "bin/icpx", "-fsycl", "-v", "-B", shims, *arguments]
        log = dpcpp.run(*command, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}).stderr
        assert all(str(shim) in log for shim in shims.iterdir())

    return build


@pytest.mark.parametrize(
    "flags", [[], ["--offload-compress", "-fsycl-device-code-split=per_kernel"]]
)
def test_icpx_links_through_the_shims(dpcpp, icpx, tmp_path, flags):
    icpx(FIXTURES / "sycl/features.o", *flags, "-o", "app")
    assert dpcpp.run(tmp_path / "app").stdout == FEATURES
    # Each image has a variable of image scope.
    assert not any(i.payload.compression for i in offbin.open(tmp_path / "app").images)


def test_icpx_links_a_shared_library_through_the_shims(dpcpp, icpx, tmp_path):
    icpx(FIXTURES / "sycl/vadd.o", "-fPIC", "-shared", "--offload-compress", "-o", "libvadd.so")
    assert all(i.payload.compression for i in offbin.open(tmp_path / "libvadd.so").images)
    app = dpcpp.link(tmp_path / "app", tmp_path / "libvadd.so")
    assert dpcpp.run(app).stdout == "vadd 42 84\n"


def test_icpx_compiles_ahead_of_time_through_the_shims(dpcpp, icpx, tmp_path):
    icpx(FIXTURES / "sycl/src/vadd.cpp", "-fsycl-targets=spir64_x86_64", "-o", "app")
    assert dpcpp.run(tmp_path / "app").stdout == "vadd 42 84\n"
    assert {image.target for image in offbin.open(tmp_path / "app").images} == {"spir64_x86_64"}
