"""Shrinks PyTorch's libraries, and its whole environment, for this GPU, and compares the results.

Needs an NVIDIA GPU later than sm_8x, nvcc, and PyTorch for CUDA from wheels.
Run by test_prune_native.py.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
LIBRARIES = ("libcurand.so", "libcublas.so", "libcublasLt.so", "libcusparse.so", "libtorch_cuda.so")
CONTROLS = {"curand": LIBRARIES[:1], "cublas": LIBRARIES[1:3], "torch": LIBRARIES[4:]}
CONTROLS["cusparse"] = LIBRARIES[3:4]
SMALL = ("pruning/sums.cu", "cuda/src/axpy.cu", "cuda/src/scale.cu")
WRONG = "sm_80"


def curand(path, kind):
    import ctypes

    import torch

    library, generator, count = ctypes.CDLL(path), ctypes.c_void_p(), 1 << 16
    out = torch.empty(count, device="cuda")
    assert not library.curandCreateGenerator(ctypes.byref(generator), kind)
    pointer = ctypes.c_void_p(out.data_ptr())
    assert not library.curandGenerateUniform(generator, pointer, ctypes.c_size_t(count))
    return out


def mapped():
    return sorted({line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()})


def work():
    """In a process of its own: prints the libraries that are loaded, and a hash of each result."""
    import torch
    from torch.nn import functional
    from torch.nn.attention import SDPBackend, sdpa_kernel

    loaded = {n: [p for p in mapped() if Path(p).name.startswith(n)] for n in LIBRARIES}
    torch.backends.cudnn.deterministic = True
    torch.manual_seed(1)
    host = torch.randn(2, 512, 512)
    # cuSPARSE adds in no fixed order, so it gets whole numbers, whose sums are exact.
    sparse, whole = host[0].relu().round().to_sparse_csr(), host[1, 0].round()

    def a(dtype=torch.float32, index=0):
        return host[index].to(dtype).cuda()

    def product(dtype):
        return a(dtype) @ a(dtype, 1)

    def convolution(dtype):
        images, weights = a(dtype).view(4, 16, 64, 64), a(dtype, 1)[:9].view(32, 16, 3, 3)
        result = functional.conv2d(images.requires_grad_(), weights)
        return torch.autograd.grad(result.tanh().sum(), images)[0]

    def attention(backend):
        with sdpa_kernel(getattr(SDPBackend, backend)):
            return functional.scaled_dot_product_attention(*[a(torch.half).view(2, 4, 512, 64)] * 3)

    types = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64)
    jobs = {
        f"curand {k}": (curand, loaded["libcurand.so"][0], k) for k in (101, 121, 141, 161, 201)
    }
    jobs |= {f"cublas product {dtype}": (product, dtype) for dtype in types}
    jobs |= {
        "cublas dot": (lambda: a()[0] @ a()[1],),
        "cublas vector": (lambda: a() @ a()[1],),
        "cublas triangular": (lambda: torch.linalg.solve_triangular(a(), a(index=1), upper=True),),
        "cusparse vector": (lambda: sparse.cuda() @ whole.cuda(),),
        "torch random": (lambda: torch.randn(1 << 16, device="cuda"),),
        "torch sort": (lambda: a().sort().values,),
        "torch sum": (lambda: a().sum(0),),
        "torch softmax": (lambda: a().softmax(1),),
        "torch norm": (lambda: functional.layer_norm(a(), [512]),),
        "torch top": (lambda: a().topk(7).indices,),
        "cufft real": (lambda: torch.fft.rfft2(a()),),
        "cufft double": (lambda: torch.fft.fft(a(torch.complex128)),),
        "cufft odd size": (lambda: torch.fft.fft(a(), n=509),),
        "cusolver solve": (lambda: torch.linalg.solve(a(), a(index=1)),),
        "cusolver qr": (lambda: torch.linalg.qr(a(torch.float64)).R,),
        "cusolver svd": (lambda: torch.linalg.svdvals(a()),),
        "cusolver eigenvalues": (lambda: torch.linalg.eigvalsh(a() + a().T),),
    }
    jobs |= {f"cudnn convolution {dtype}": (convolution, dtype) for dtype in types[:4]}
    backends = ("FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION", "MATH")
    jobs |= {f"torch {backend}": (attention, backend) for backend in backends}
    results = {}
    for name, (function, *arguments) in jobs.items():
        try:
            data = function(*arguments).cpu().contiguous().reshape(-1).view(torch.uint8)
            results[name] = hashlib.sha256(data.numpy().tobytes()).hexdigest()
        except (RuntimeError, AssertionError):
            results[name] = None
    device = "sm_{}{}".format(*torch.cuda.get_device_capability())
    about = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    report = {"device": device, "about": about, "loaded": loaded, "results": results}
    print(json.dumps({**report, "mapped": mapped()}))


def results_in(folder):
    env = {**os.environ, "PYTHONPATH": str(folder), "PYTHONWARNINGS": "ignore"}
    return json.loads(output(sys.executable, __file__, "work", env=env).splitlines()[-1])


def site():
    return Path(find_spec("torch").origin).parents[1]


def results_with(swapped):
    """`swapped` has a path by library.

    PyTorch opens its libraries by path, so it runs from a tree of links with these in their places.
    """

    def link(source, destination):
        others = (path for name, path in swapped.items() if Path(source).name.startswith(name))
        os.symlink(next(others, source), destination)

    with tempfile.TemporaryDirectory() as tree:
        for package in ("torch", "nvidia"):
            skipped = shutil.ignore_patterns("include")
            shutil.copytree(
                site() / package, Path(tree, package), copy_function=link, ignore=skipped
            )
        report = results_in(tree)
    for name, path in swapped.items():
        assert report["loaded"][name] == [str(path)], report["loaded"]
    return report


def output(*command, **options):
    command = list(map(str, command))
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def offbin(verb, source, result, *options):
    start = time.monotonic()
    output(sys.executable, "-m", "offbin", verb, source, "-o", result, *options)
    sizes = " to ".join(f"{os.path.getsize(path) / 1e6:.2f}" for path in (source, result))
    print(verb, Path(source).name, *options, f"{sizes} MB, {time.monotonic() - start:.1f} s")
    return result


def edited(folder, libraries, verb, *options):
    folder.mkdir()

    def one(path):
        return offbin(verb, path, folder / Path(path).name, *options)

    with ThreadPoolExecutor() as pool:
        return dict(zip(libraries, pool.map(one, libraries.values()), strict=True))


def failing(found, expected):
    return sorted(name for name in expected if found[name] != expected[name])


def large_libraries(folder, original):
    """Yields whether each check held."""
    expected = original["results"]
    libraries = {name: paths[0] for name, paths in original["loaded"].items()}

    def failures(label, swapped):
        names = failing(results_with(swapped)["results"], expected)
        print(f"{label}: {len(expected) - len(names)} of {len(expected)} equal; others: {names}")
        return names

    yield all(expected.values()) and not failures("original again", {})
    pruned = edited(folder / "pruned", libraries, "prune", "--for", original["device"])
    yield not failures("pruned", pruned)
    yield not failures("pruned, compressed", edited(folder / "small", pruned, "compress"))
    for prefix, names in CONTROLS.items():
        chosen = {name: libraries[name] for name in names}
        wrong = edited(folder / prefix, chosen, "prune", "--for", WRONG)
        yield any(name.startswith(prefix) for name in failures(f"{prefix} for {WRONG}", wrong))


def wrong_rows(folder):
    """Returns the rows of all RECORD files that do not describe their file."""
    wrong = set()
    for file in (one for found in distributions(path=[folder]) for one in found.files or ()):
        if file.hash and not str(file).startswith(".."):
            path = file.locate()
            digest = path.is_file() and hashlib.new(file.hash.mode, path.read_bytes()).digest()
            if not digest or urlsafe_b64encode(digest).decode().rstrip("=") != file.hash.value:
                wrong.add(str(file))
    return wrong


def whole_environment(folder, original):
    copy, start = folder / "environment", time.monotonic()
    options = ["--for", original["device"], "--remove-files", "-o", copy]
    print(output(sys.executable, "-m", "offbin", "prune", site(), *options), end="")
    print(f"the environment took {time.monotonic() - start:.1f} s")
    report = results_in(copy)
    names = failing(report["results"], original["results"])
    print(f"environment: {len(report['results'])} results, of which these differ: {names}")
    yield not names
    yield not any(path.startswith(str(site())) for path in report["mapped"])
    yield wrong_rows(str(copy)) <= wrong_rows(str(site()))
    shutil.rmtree(copy)


def small_library(folder, device, is_rdc):
    (folder := folder / f"rdc-{is_rdc}").mkdir()
    sources = [FIXTURES / name for name in SMALL]
    flags = [f"-gencode=arch=compute_{sm[3:]},code={sm}" for sm in (WRONG, device)]
    flags += [f"-rdc={str(is_rdc).lower()}", "-shared", "-Xcompiler=-fPIC", "--no-compress"]
    output("nvcc", *flags, *sources, "-o", original := folder / "original.so")
    compressed = offbin("compress", original, folder / "compressed.so")
    pruned = offbin("prune", compressed, folder / "pruned.so", "--for", device)
    plain = offbin("decompress", pruned, folder / "plain.so")
    wrong = offbin("prune", original, folder / "wrong.so", "--for", WRONG)
    call = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).sums()"
    for path in (original, compressed, pruned, plain, wrong):
        printed = output(sys.executable, "-c", call, path).strip()
        print(f"{folder.name}/{path.name}: {printed}")
        yield (printed == "0 2 6 10 14") == (path != wrong)


def main():
    original = results_with({})
    print(original["about"], original["device"], original["loaded"])
    with tempfile.TemporaryDirectory() as name:
        folder, device = Path(name), original["device"]
        checks = [*small_library(folder, device, False), *small_library(folder, device, True)]
        checks += [*large_libraries(folder, original), *whole_environment(folder, original)]
    print(f"{sum(checks)} of {len(checks)} checks held")
    sys.exit(not all(checks))


if __name__ == "__main__":
    work() if sys.argv[1:] == ["work"] else main()
