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
    "diff, equal files": ("{path}", "offbin.diff(fat, offbin.open(path))"),
    "diff, a tenth differs": ("{path}.10", "offbin.diff(fat, offbin.open(path + '.10'))"),
    "diff, all differ": ("{path}.1", "offbin.diff(fat, offbin.open(path + '.1'))"),
    "verify": ("", "offbin.verify(fat)"),
    "report": ("-o out", "offbin.report(fat, 'out')"),
    "prune": ("--for x86_64 -o out", "offbin.prune(path, ['x86_64'], 'out')"),
    "compress": (
        "--runtime dpcpp=2025.3 -o out",
        "offbin.compress(path, 'out', runtimes={'dpcpp': '2025.3'})",
    ),
    "edit": ("--image 0 --remove -o out", "offbin.edit(path, 'out', index=0, remove=True)"),
}
# These take a path, and open it themselves.
EDITS = ("prune", "compress", "edit")
GENERATOR = slice(8, 12)  # of SPIR-V: the word that names the compiler and its version


def make(path, count, changed_every=0):
    """One kernel an image; a second target holds every other kernel again.

    With `changed_every`, one kernel in so many has other code.
    """
    (model,) = offbin.select(offbin.open(FIXTURES / "sycl/features.zstd").images, kernel="Atomic64")
    code = model.payload.read()
    # `compress` would leave an image alone that has a variable of image scope, as `counter` is.
    variables = dict.fromkeys(("_Z5table", "_Z7counter"), bytes([8, 0, 0, 0, 0, 0, 0, 0]))
    sets = offbin.PropertySets({**model.properties, "SYCL/device globals": variables})
    model = dataclasses.replace(model, properties=sets)

    def image(number, target):
        name = f"_ZTS8K{number:07}"
        own = bytearray(code.replace(model.kernels[0].encode(), name.encode()))
        if changed_every and number % changed_every == 0:
            own[GENERATOR] = bytes(4)
        payload = offbin.Payload(bytes(own))
        return dataclasses.replace(model, payload=payload, symbols=[name], target=target)

    numbers = range(count * 2 // 3)
    images = [image(number, "spir64") for number in numbers]
    images += [image(number, "spir64_gen") for number in numbers[::2]]
    offbin.wrap(images, path, sycl_abi=8, compress=False)


def run(scratch):
    paths = [scratch / f"{count}.o" for count in COUNTS]
    for path, count in zip(paths, COUNTS, strict=True):
        make(path, count)
        for every in (1, 10):
            make(f"{path}.{every}", count, every)

    def cost(command):
        out = scratch / "out"
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        return measure([command], scratch)

    def command(name, options, path):
        words = [OFFBIN, name, path, *options.format(path=path).split()]
        # The status of `diff` is 1 where the files differ, and 2 for an error.
        return ["sh", "-c", '"$@"; test $? -le 1', "sh", *words] if name == "diff" else words

    sizes = " | ".join(f"{count:,} images" for count in COUNTS)
    print(f"\n| Seconds for | {sizes} | Peak MB | In Python | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for job, (options, call) in JOBS.items():
        name = job.partition(",")[0]
        costs = [cost(command(name, options, path)) for path in paths]
        start = f"import offbin; path = '{paths[-1]}'"
        start += "" if name in EDITS else "; fat = offbin.open(path)"
        library = cost(python(f"{start}; {call}")) if call else None
        in_python = f"{library.seconds:.2f} | {library.megabytes:.0f}" if library else "|"
        seconds = " | ".join(f"{one.seconds:.2f}" for one in costs)
        print(f"| {job} | {seconds} | {costs[-1].megabytes:.0f} | {in_python} |", flush=True)
