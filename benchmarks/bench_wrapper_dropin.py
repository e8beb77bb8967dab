"""offbin-wrapper beside clang-offload-wrapper, each with the `clang -c` that follows it."""

import shutil

from bench_wrap import make_images
from harness import OFFBIN, Dpcpp, compare


def run(scratch):
    dpcpp = Dpcpp()
    tools = [dpcpp.tool("clang-offload-wrapper"), OFFBIN.with_name("offbin-wrapper")]
    for job, count, size in (
        ("wrapper drop-in, 6 x 2 KB", 6, 2000),
        ("wrapper drop-in, 2,000 x 100 KB", 2000, 100_000),
        ("wrapper drop-in, 4 x 128 MB", 4, 128 << 20),
    ):
        folder = scratch / "images"
        make_images(folder, count, size)
        flags = ["-o=w.bc", "-target=spir64", "-kind=sycl", "-batch", "t.table"]
        compile_ = [dpcpp.tool("clang"), "-fPIC", "-c", "w.bc", "-o", "w.o"]
        contenders = {f"{tool.name}, clang -c": [[tool, *flags], compile_] for tool in tools}

        def remove_outputs(folder=folder):
            for output in folder.glob("w.*"):
                output.unlink()

        compare(job, contenders, folder, runs=3, env=dpcpp.env, before=remove_outputs)
        shutil.rmtree(folder)
