"""`offbin-packager` beside llvm-offload-binary, on 8 images of 64 MB."""

import random
import shutil

from harness import OFFBIN, compare, find


def run(scratch):
    folder = scratch / "packager"
    folder.mkdir()
    block = random.Random(1).randbytes(1 << 20)
    targets = [f"triple=amdgcn-amd-amdhsa,arch=gfx90{number},kind=hip" for number in range(8)]
    for number in range(len(targets)):
        (folder / f"{number}.o").write_bytes(block * 64)
    pack = ["-o", "packed", *(f"--image=file={n}.o,{keys}" for n, keys in enumerate(targets))]
    unpack = ["packed", *(f"--image=file={n}.out,{keys}" for n, keys in enumerate(targets))]
    tools = {
        "llvm-offload-binary": find("llvm-offload-binary-22"),
        "offbin-packager": OFFBIN.with_name("offbin-packager"),
    }
    for job, arguments, outputs in (
        ("pack 8 x 64 MB", pack, "packed"),
        ("unpack 8 x 64 MB", unpack, "*.out"),
        ("unpack one of them", unpack[:2], "*.out"),
    ):

        def remove_outputs(outputs=outputs):
            for output in folder.glob(outputs):
                output.unlink()

        contenders = {name: [[tool, *arguments]] for name, tool in tools.items()}
        compare(job, contenders, folder, runs=3, before=remove_outputs)
    shutil.rmtree(folder)
