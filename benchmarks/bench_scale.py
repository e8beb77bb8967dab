"""Each command and its library call on a small file, a large one, and one ten times larger."""

import dataclasses
import shutil

from harness import FIXTURES, OFFBIN, measure, python

import offbin

COUNTS = (6, 2000, 20000)
JOBS = {
    "ls": ("", "[image.target for image in fat.images]"),
    "kernels": ("", "offbin.kernels(fat.images)"),
    "show": ("", None),
    "props": ("", None),
    "extract": ("-o out", "offbin.extract(fat.images, 'out')"),
    "wrap": ("-o out", "offbin.wrap(fat, 'out')"),
    "resolve": ("--device x86_64", "offbin.resolve_all(fat, 'x86_64')"),
    "check": ("--for x86_64", "offbin.check(fat, 'x86_64')"),
    "size": ("", "offbin.size(fat)"),
    "diff": ("{}", "offbin.diff(fat, offbin.open(path))"),
    "verify": ("", "offbin.verify(fat)"),
    "report": ("-o out", "offbin.report(fat, 'out')"),
    "prune": ("--for x86_64 -o out", "offbin.prune(path, ['x86_64'], 'out')"),
    "compress": ("--runtime dpcpp=2025.3 -o out", None),
    "edit": ("--image 0 --remove -o out", None),
}


def make(path, count):
    """One kernel an image; a second target holds every other kernel again."""
    (model,) = offbin.select(offbin.open(FIXTURES / "sycl/features.zstd").images, kernel="Atomic64")
    code, names = model.payload.read(), [f"_ZTS8K{n:07}" for n in range(count * 2 // 3)]
    images = [
        dataclasses.replace(
            model,
            payload=offbin.Payload(code.replace(model.kernels[0].encode(), name.encode())),
            symbols=[name],
            target=target,
        )
        for target, own in (("spir64", names), ("spir64_gen", names[::2]))
        for name in own
    ]
    offbin.wrap(images, path, compress=False)


def run(scratch):
    paths = [scratch / f"{count}.o" for count in COUNTS]
    for path, count in zip(paths, COUNTS, strict=True):
        make(path, count)

    def cost(command):
        out = scratch / "out"
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        return measure([command], scratch)

    sizes = " | ".join(f"{count:,} images" for count in COUNTS)
    print(f"\n| Seconds for | {sizes} | Peak MB | In Python |\n|---|--:|--:|--:|--:|--:|")
    for name, (options, call) in JOBS.items():
        costs = [cost([OFFBIN, name, path, *options.format(path).split()]) for path in paths]
        opened = f"import offbin; path = '{paths[-1]}'; fat = offbin.open(path)"
        in_python = f"{cost(python(f'{opened}; {call}')).seconds:.2f}" if call else ""
        seconds = " | ".join(f"{one.seconds:.2f}" for one in costs)
        print(f"| {name} | {seconds} | {costs[-1].megabytes:.0f} | {in_python} |", flush=True)
