"""Edited CUDA and HIP files, judged by a stand-in runtime, cuobjdump and Clang's bundler."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import pytest

import offbin
from support import FIXTURES
from support.hosts import registered
from support.native import RECENT, change, content, forms
from support.toolchains import Toolchain, find, find_linker

SOURCES = FIXTURES / "pruning"
KEPT = {"cuda": "sm_90", "hip": "gfx1030"}
NVCC = ["-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]
NVCC += ["-Xcompiler=-fPIC", "--no-compress"]
CLANG = ["-x", "hip", "-nogpulib", "-nogpuinc", "-O1", "-fPIC", "--no-offload-new-driver"]
CLANG += ["--offload-arch=gfx906,gfx1030"]
KINDS = ["cuda", "cuda-rdc", "hip", "hip-rdc"]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, timeout=120, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def cuda_objects(folder, is_rdc):
    sources = [FIXTURES / "cuda/src/axpy.cu", FIXTURES / "cuda/src/scale.cu"]
    run(find("nvcc"), *NVCC, f"-rdc={str(is_rdc).lower()}", "-c", *sources, cwd=folder)
    if is_rdc:
        flags = ["-dlink", "-cudadevrt=none", "-o", "linked.o"]
        run(find("nvcc"), *NVCC, *flags, "axpy.o", "scale.o", cwd=folder)


def hip_objects(folder, is_rdc):
    """Without -fgpu-rdc, one of the three bundles is compressed."""
    clang, sources = find("clang-22"), FIXTURES / "llvm/src"
    flags = [*CLANG, *["-fgpu-rdc"] * is_rdc, "-c"]
    run(clang, *flags, sources / "saxpy.hip", sources / "decoy.hip", cwd=folder)
    run(clang, *flags, "--offload-compress", sources / "scale.hip", cwd=folder)
    if is_rdc:
        objects = sorted(folder.glob("*.o"))
        flags = [*CLANG[2:], "-fgpu-rdc", "--hip-link", "-no-hip-rt", "-r", "-o", "linked.o"]
        run(clang, *flags, *objects, cwd=folder)
        for path in objects:
            path.unlink()


class Workshop:
    """Builds each thing once, inside the first test that needs it, where a lack is a skip."""

    def __init__(self, folder):
        self.folder = folder
        self.objects, self.runtime = cache(self._objects), cache(self._runtime)

    def _objects(self, kind):
        (folder := self.folder / kind).mkdir(exist_ok=True)
        (hip_objects if "hip" in kind else cuda_objects)(folder, "rdc" in kind)
        return sorted(folder.glob("*.o"))

    def _runtime(self):
        (self.folder / "main.c").write_text("int main(void) { return 0; }\n")
        run(find("clang-22"), "-fPIC", "-c", "main.c", SOURCES / "runtime.c", cwd=self.folder)
        return [self.folder / "main.o", self.folder / "runtime.o"]

    def link(self, output, objects, linker="bfd", flag="-pie"):
        runtime = self.runtime()[flag == "-shared" :]
        flags = [f"--ld-path={find_linker(linker)}", flag, "-o", output]
        run(find("clang-22"), *flags, *objects, *runtime, "-lstdc++")
        return output


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("native"))


def by_cuobjdump(path):
    (folder := path.with_name(f"{path.name}.images")).mkdir()
    tool = next(Toolchain("cuobjdump").prefix.glob("**/bin/cuobjdump"))
    run(tool, "-all", "-xelf", "all", "-xptx", "all", path, cwd=folder)
    return sorted((file.name.split(".")[-2], file.read_bytes()) for file in folder.iterdir())


def by_bundler(path):
    tool = [find("clang-offload-bundler-22"), "-type=o", f"-input={path}"]
    return [
        (name.partition("--")[2], run(*tool, "-unbundle", f"-targets={name}", "-output=-"))
        for name in sorted(run(*tool, "-list").decode().split())
        if not name.startswith("host")
    ]


def seen(path, *targets):
    """What offbin reads in each registered container."""
    return [content(file, *targets) for file in registered(path)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("linker", "flag"),
    [("bfd", "-shared"), ("lld", "-pie"), ("gold", "-no-pie"), ("mold", "-shared")],
)
def test_pruned_compressed_and_decompressed(shop, tmp_path, kind, linker, flag):
    suffix, target = ".so" * (flag == "-shared"), KEPT[kind.partition("-")[0]]
    before = shop.link(tmp_path / f"original{suffix}", shop.objects(kind), linker, flag)
    expected = seen(before, target)
    assert expected
    assert all(expected)
    steps = {
        "pruned": {"keep": [target]},
        "small": {"compress": True},
        "plain": {"compress": False},
    }
    for name, options in steps.items():
        change(before, after := tmp_path / f"{name}{suffix}", runtimes=RECENT, **options)
        assert seen(after) == expected
        before = after
    assert (forms(tmp_path / f"small{suffix}"), forms(after)) == ({"zstd"}, {None})


@pytest.mark.parametrize("kind", ["cuda", "cuda-rdc"])
@pytest.mark.parametrize("options", [{}, {"compress": True}, {"compress": True, "pin": True}])
def test_cuobjdump_reads_the_result(shop, tmp_path, kind, options):
    original = shop.link(tmp_path / "original.so", shop.objects(kind), flag="-shared")
    change(original, tmp_path / "new.so", ["sm_90"], **options)
    expected = [image for image in by_cuobjdump(original) if image[0] == "sm_90"]
    assert by_cuobjdump(tmp_path / "new.so") == expected != []


@pytest.mark.parametrize("compress", [None, True, False])
def test_bundler_reads_what_is_registered(shop, tmp_path, compress):
    original = shop.link(tmp_path / "original", shop.objects("hip"))
    change(original, tmp_path / "new", ["gfx1030"], compress=compress)
    assert list(map(by_bundler, registered(tmp_path / "new"))) == seen(original, "gfx1030")


@pytest.mark.parametrize("kind", ["cuda", "hip"])
def test_emptied_containers_still_register(shop, tmp_path, kind):
    original = shop.link(tmp_path / "original", shop.objects(kind))
    change(original, tmp_path / "new", keep=[])
    assert seen(tmp_path / "new") == [[] for _ in registered(original)]


@pytest.mark.parametrize("kind", ["cuda", "hip"])
def test_larger_replacement_moves_the_other_containers(shop, tmp_path, kind):
    original = shop.link(tmp_path / "original", shop.objects(kind))
    target, code = content(original)[0]
    change(original, tmp_path / "new", replace={0: code + bytes(1 << 17)})
    expected = [[(t, c + bytes(1 << 17) * (c == code)) for t, c in one] for one in seen(original)]
    assert seen(tmp_path / "new") == expected
    assert content(tmp_path / "new")[0] == (target, code + bytes(1 << 17))


@pytest.mark.parametrize("kind", KINDS)
def test_edited_object_links(shop, tmp_path, kind):
    objects, target = shop.objects(kind), KEPT[kind.partition("-")[0]]
    run(find_linker("bfd"), "-r", *objects, "-o", tmp_path / "all.o")
    change(tmp_path / "all.o", tmp_path / "new.o", [target], compress=True, runtimes=RECENT)
    expected = seen(shop.link(tmp_path / "original", objects), target)
    assert seen(shop.link(tmp_path / "new", [tmp_path / "new.o"])) == expected


def test_nvlink_takes_edited_relocatable_code(shop, tmp_path):
    for path in shop.objects("cuda-rdc"):
        if path.name != "linked.o":
            change(path, tmp_path / path.name, ["sm_90"], compress=True)
    flags = ["-arch=sm_90", "-dlink", "-cudadevrt=none", "-o", "linked.o"]
    run(find("nvcc"), *flags, "axpy.o", "scale.o", cwd=tmp_path)
    assert {"axpy", "_Z5scalePf"} <= set(offbin.open(tmp_path / "linked.o").images[0].kernels)


def with_embedded(shop, folder, way, flags, linker="bfd", flag="-pie"):
    """Return a program with the fatbins of `embedded.c` between two that nvcc registers."""
    flags = [*flags, f"-D{way}", f'-DFATBIN="{FIXTURES / "cuda/plain.fatbin"}"', "-O1", "-c"]
    run(find("clang-22"), *flags, SOURCES / "embedded.c", cwd=folder)
    first, last = shop.objects("cuda")
    return shop.link(folder / "original", [first, folder / "embedded.o", last], linker, flag)


def printed(path):
    return run(path, cwd=path.parent)


def test_array_of_records_keeps_its_fatbins(shop, tmp_path):
    original = with_embedded(shop, tmp_path, "WALKED_RECORDS", ["-fPIE"])
    offbin.prune(original, "sm_90", tmp_path / "new")
    assert printed(tmp_path / "new") == printed(original) != b""


WAYS = ["ARRAY", "INSIDE", "POINTER", "TABLE", "OWN_PLACE", "THROUGH_RECORD", "IDLE_RECORD"]
WAYS += ["SIZE", "COPIED_RECORD", "BEFORE=second"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("linker", "flag", "model"),
    [("bfd", "-pie", "-fPIC"), ("lld", "-no-pie", "-fno-pic"), ("mold", "-pie", "-fPIE")],
)
def test_fatbin_that_the_program_reads_stays_whole(shop, tmp_path, way, linker, flag, model):
    original = with_embedded(shop, tmp_path, way, [model], linker, flag)
    run(find("strip"), original)
    steps = [
        partial(offbin.prune, original, "sm_90"),
        partial(offbin.prune, original, "sm_90", pin=True),
        partial(offbin.compress, original),
    ]
    for step in steps:
        assert any("left as it is" in note for note in step(tmp_path / "new").notes)
        assert printed(tmp_path / "new") == printed(original) != b""
    with pytest.raises(offbin.UnsupportedError, match="cannot change"):
        change(original, tmp_path / "refused", ["sm_90"])


@pytest.mark.parametrize(
    ("way", "form", "is_stripped"),
    [
        *((way, "BY_HAND", False) for way in ("COMPUTED", "MIDDLE")),
        *((way, "TOGETHER", True) for way in ("COMPUTED", "MIDDLE")),
        ("UNSIZED_RECORDS", "BY_HAND", True),
    ],
)
@pytest.mark.parametrize(("flag", "model"), [("-pie", "-fPIE"), ("-no-pie", "-fno-pic")])
def test_fatbin_that_is_registered_by_hand_stays_whole(
    shop, tmp_path, way, form, is_stripped, flag, model
):
    original = with_embedded(shop, tmp_path, way, [model, f"-D{form}"], flag=flag)
    if is_stripped:
        run(find("strip"), original)
    assert "left as it is" in str(offbin.prune(original, "sm_90", tmp_path / "new").notes)
    assert printed(tmp_path / "new") == printed(original) != b""
    assert [len(one.images) for one in offbin.open(tmp_path / "new").containers[1:3]] == [3, 3]


def test_registered_fatbins_pack_around_an_embedded_one(shop, tmp_path):
    original = with_embedded(shop, tmp_path, "ARRAY", ["-fPIC"])
    offbin.prune(original, "sm_90", tmp_path / "new")
    old, new = (offbin.open(path).containers for path in (original, tmp_path / "new"))
    assert [len(container.images) for container in new] == [1, 3, 3, 1]
    assert [one.origin.offset for one in new[:3]] == [one.origin.offset for one in old[:3]]


@pytest.mark.parametrize("way", ["ARRAY", "POINTER", "THROUGH_RECORD"])
def test_object_that_reads_its_fatbin_stays_whole(shop, tmp_path, way):
    with_embedded(shop, tmp_path, way, ["-fPIC"])
    outcome = offbin.prune(tmp_path / "embedded.o", "sm_90", tmp_path / "new.o")
    assert "left as it is" in outcome.notes[0]
    assert (tmp_path / "new.o").read_bytes() == (tmp_path / "embedded.o").read_bytes()


@pytest.mark.parametrize("model", ["medium", "large"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_fatbin_named_by_its_distance_from_the_got_stays(shop, tmp_path, model, linker, binding):
    flags = ["-fPIC", f"-mcmodel={model}", "-DREGISTERED"]
    original = with_embedded(shop, tmp_path, "ARRAY", flags, linker, f"-Wl,-pie,-z,{binding}")
    assert "code names it" in str(offbin.prune(original, "sm_90", tmp_path / "new").notes)
    assert printed(tmp_path / "new") == printed(original)


@pytest.mark.parametrize("kind", KINDS)
def test_pin_keeps_every_size(shop, tmp_path, kind):
    target = KEPT[kind.partition("-")[0]]
    original = shop.link(tmp_path / "original", shop.objects(kind))
    change(original, tmp_path / "new", [target], pin=True)
    assert seen(tmp_path / "new") == seen(original, target)
    headers = [run(find("readelf"), "-lSW", path) for path in (original, tmp_path / "new")]
    assert headers[0] == headers[1]


def test_emitted_relocations_never_go_stale(shop, tmp_path):
    original = shop.link(tmp_path / "original", [*shop.objects("cuda"), "-Wl,--emit-relocs"])
    expected = seen(original, "sm_90")
    with pytest.raises(offbin.UnsupportedError, match=r"--emit-relocs .* llvm-strip"):
        change(original, tmp_path / "new", ["sm_90"])
    change(original, tmp_path / "pinned", ["sm_90"], pin=True)
    run(find("llvm-strip-22"), original)
    change(original, tmp_path / "new", ["sm_90"])
    assert seen(tmp_path / "new") == seen(tmp_path / "pinned") == expected


@pytest.mark.parametrize(
    ("library", "refusal"),
    [
        ("libamdhip64.so.7", None),
        ("libamdhip64.so.6", "--runtime rocm="),
        ("libamdhip64.so.5", "6.2"),
    ],
)
def test_needed_library_decides_on_compression(shop, tmp_path, library, refusal):
    stub = shop.link(tmp_path / library, [f"-Wl,-soname,{library}"], flag="-shared")
    objects = [shop.objects("hip")[0], "-Wl,--no-as-needed", stub]
    original = shop.link(tmp_path / "original", objects)
    if refusal:
        with pytest.raises(offbin.OffbinError, match=refusal):
            change(original, tmp_path / "new", compress=True)
    else:
        change(original, tmp_path / "new", compress=True)
        assert [c.version for c in offbin.open(tmp_path / "new").containers] == [2]


@pytest.mark.parametrize("sign", ["symbol version", "compiler"])
def test_rocm_6_2_shows_in_the_file(shop, tmp_path, sign):
    node = "hip_6.2" if sign == "symbol version" else "hip_4.2"
    (tmp_path / "map").write_text(f"{node} {{ global: *; }};")
    flags = [f"-Wl,-soname,libamdhip64.so.6,--version-script={tmp_path / 'map'}"]
    stub = shop.link(tmp_path / "libamdhip64.so.6", flags, flag="-shared")
    release = "6.2.0" if sign == "compiler" else "6.1.0"
    (tmp_path / "a.s").write_text(f'.ident "AMD clang version 18 (llvm-project roc-{release})"\n')
    objects = [shop.objects("hip")[0], tmp_path / "a.s", stub, f"-Wl,-rpath,{tmp_path}"]
    run(find("clang-22"), "-shared", *objects, "-o", tmp_path / "original.so")
    change(tmp_path / "original.so", tmp_path / "new.so", compress=True)
    assert seen(tmp_path / "new.so") == seen(tmp_path / "original.so") != []
    assert forms(tmp_path / "new.so") == {"zstd"}


@pytest.mark.gpu
def test_on_a_real_gpu():
    find("nvidia-smi")
    pytest.importorskip("torch")
    subprocess.run([sys.executable, Path(__file__).with_name("prune_on_gpu.py")], check=True)


def test_fatbin_that_is_indexed_from_a_fixed_address_stays_whole(shop, tmp_path):
    original = with_embedded(shop, tmp_path, "INDEXED", ["-fno-pic"], flag="-no-pie")
    offbin.prune(original, "sm_90", tmp_path / "new")
    assert printed(tmp_path / "new") == printed(original) != b""
