"""`wrap` beside clang-offload-wrapper and the `clang -c` that it needs."""

import random
import shutil

from harness import FIXTURES, OFFBIN, Dpcpp, compare, python

import offbin


def make_images(folder, count, size, kernels=10):
    """Each image has 20 properties, 15 of them with names of its own."""
    generator = random.Random(1)
    block = (FIXTURES / "sycl/postlink/f_4.spv").read_bytes()
    in_code = offbin.Payload(block).kernels()

    def image(number):
        names = [f"_ZTSN5bench6KernelILi{number}ELi{k}EEE" for k in range(kernels)]
        sets = {
            "SYCL/devicelib req mask": {"DeviceLibReqMask": 0},
            "SYCL/device requirements": {"aspects": b"\6\0\0\0", "reqd_sub_group_size": 16},
            "SYCL/kernel param opt": {name: generator.randbytes(2) for name in names},
            "SYCL/misc properties": {"optLevel": 2, "sycl-grf-size": 128},
            "SYCL/device globals": {
                f"_Z1g{number}_{g}": bytes([g + 1, *[0] * 7]) for g in range(5)
            },
        }
        # A third is noise, which compresses about as well as real SPIR-V.
        noise = generator.randbytes(size // 3)
        payload = (block + noise + block * (size // len(block)))[:size]
        # `wrap` reads each image's kernels only as long as the lists name them all.
        listed = [*names, *in_code] if number == 0 else names
        return offbin.Image(offbin.Payload(payload), "spir64", listed, offbin.PropertySets(sets))

    offbin.extract(map(image, range(count)), folder)
    rows = (folder / "images.table").read_text().splitlines()[1:]
    vendor_rows = ["|".join(row.split("|")[:3]) for row in rows]
    (folder / "t.table").write_text("\n".join(["[Code|Properties|Symbols]", *vendor_rows, ""]))


def run(scratch):
    dpcpp = Dpcpp()
    for job, count, size, compress in (
        ("wrap 6 x 2 KB", 6, 2000, False),
        ("wrap 2,000 x 100 KB", 2000, 100_000, False),
        ("wrap 4 x 128 MB", 4, 128 << 20, False),
        ("wrap 2,000 x 100 KB, compressed", 2000, 100_000, True),
    ):
        folder = scratch / "images"
        make_images(folder, count, size)
        wrapper = [dpcpp.tool("clang-offload-wrapper"), "-o=w.bc", "-host=x86_64-unknown-linux-gnu"]
        wrapper += ["-offload-compress"] * compress + ["-target=spir64", "-kind=sycl"]
        call = f"import offbin; offbin.wrap('t.table', 'w.o', sycl_abi=8, compress={compress})"
        flags = ["--sycl-abi=8", *["--compress"] * compress]
        contenders = {
            "clang-offload-wrapper, clang -c": [
                [*wrapper, "-batch", "t.table"],
                [dpcpp.tool("clang"), "-fPIC", "-c", "w.bc", "-o", "w.o"],
            ],
            "offbin wrap": [[OFFBIN, "wrap", "t.table", *flags, "-o", "w.o"]],
            "offbin.wrap()": [python(call)],
        }

        def remove_outputs(folder=folder):
            for output in folder.glob("w.*"):
                output.unlink()

        compare(job, contenders, folder, runs=3, env=dpcpp.env, before=remove_outputs)
        shutil.rmtree(folder)
