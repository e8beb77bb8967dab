"""Reading: start-up beside an empty typer command, and `extract` beside the vendor's and `ls`."""

import shutil

from harness import FIXTURES, OFFBIN, Dpcpp, compare, python, wheel

EMPTY = "import typer; app = typer.Typer(); app.command()(lambda: None); app()"


def run(scratch):
    small = FIXTURES / "sycl/features.zstd"
    blas = wheel("onemkl-sycl-blas==2026.2.0", "libmkl_sycl_blas.so.*")
    contenders = {
        "an empty typer command": [python(EMPTY)],
        "offbin ls, 6 images": [[OFFBIN, "ls", small]],
        "offbin ls, oneMKL BLAS": [[OFFBIN, "ls", blas]],
        "offbin kernels, oneMKL BLAS": [[OFFBIN, "kernels", blas]],
        "offbin.open(), oneMKL BLAS": [python(f"import offbin; offbin.open('{blas}')")],
    }
    compare("list", contenders, scratch, runs=15)

    # The only large library tried on which the vendor's extractor works. It writes payloads alone.
    ufunc = wheel("dpnp==0.20.0", "_ufunc_impl*.so")
    extractor = Dpcpp().tool("clang-offload-extract")
    out = scratch / "out"
    contenders = {
        "clang-offload-extract": [[extractor, "-q", "--stem=out/image", ufunc]],
        "offbin extract": [[OFFBIN, "extract", ufunc, "-o", "out/images"]],
        "offbin ls": [[OFFBIN, "ls", ufunc]],
    }

    def empty_folder():
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    compare("extract 584 images of dpnp", contenders, scratch, before=empty_folder)
