"""Damaged copies of the fixtures through every command, each run capped at 2 GiB and 10 s.

    python tests/damage/sweep.py --cases 3000 --seed 1 --keep faults

A case is one cut or one changed field. It goes through `ls`, and through `--commands` of the
others that take such a file. The exit status is 1 if any run has a fault.
"""

import argparse
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

import offbin
from offbin.cli import main as cli
from support import FIXTURES, damage
from support import command as in_process

MEMORY, SECONDS = 2 << 30, 10
FAULTS = ("traceback", "signal", "hang", "out of memory", "long message", "control code", "loss")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
_DEVICES = {"sycl": "x86_64", "cuda": "sm_80", "hip": "gfx90a", "openmp": "x86_64"}
_BUNDLE_TYPES = {".o": "o", ".obj": "o", ".hipfb": "o", ".bc": "bc", ".ll": "ll", ".s": "s"}
_BUNDLE_TYPES |= {".hipi": "hipi", ".a": "a"}
_SIDECARS = {".prop": ".spv", ".sym": ".spv"}


class Run(NamedTuple):
    status: int  # negative for a signal
    out: str
    err: str


class Sample(NamedTuple):
    path: Path
    data: bytes
    aims: dict
    images: int
    commands: list  # the first is `ls`


def warm_up():
    """The children then import nothing."""
    for package in ("cli", "bundler", "formats"):
        parent = importlib.import_module(f"offbin.{package}")
        for module in pkgutil.walk_packages(parent.__path__, f"{parent.__name__}."):
            if not any(name in module.name for name in ("runtime.opencl", "runtime.cuda")):
                importlib.import_module(module.name)
    for name in ("typer.main", "zstandard", "lz4.block", "zipfile", "hashlib", "pycxxfilt"):
        importlib.import_module(name)
    for name in ("sycl/features.zstd", "llvm/hip22_mixed_lld.so", "cuda/two_tus.a"):
        for reading in ("ls", "show", "size", "verify"):
            in_process.run(reading, FIXTURES / name)
    gc.freeze()


def run(command, folder):
    """The program's own `main`, in a child that works in an empty `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    os.mkdir(folder)
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        if not (child := os.fork()):
            try:
                _become(command, folder, out, err)
            finally:
                traceback.print_exc()
                sys.stderr.flush()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)  # its workers, if it hung
        out.seek(0)
        err.seek(0)
        return Run(status, *(file.read().decode(errors="replace") for file in (out, err)))


def _become(command, folder, out, err):
    os.setsid()
    os.chdir(folder)
    os.dup2(out.fileno(), 1)
    os.dup2(err.fileno(), 2)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(SECONDS)
    os.environ["OFFBIN_CACHE"] = os.path.join(folder, "cache")
    program = command[0].removeprefix("offbin-")
    if program == command[0]:
        sys.argv = ["offbin", *command]
        cli.main()
    sys.argv = list(command)
    importlib.import_module(f"offbin.cli.dropin.{program}").main()


def _commands(path, original, images):
    """Those that take such a file. A sidecar is read with its image."""
    file = str(path.with_suffix(_SIDECARS.get(path.suffix, path.suffix)))
    first = images[0] if images else None
    device = _DEVICES.get(first and first.kind, "x86_64")
    if first and first.target.startswith(("gfx", "sm_")):
        device = first.target
    lines = ["ls --json", "ls", "kernels", "show", "props", "extract -o out", "size", "verify"]
    lines += ["targets", "kernels --resources", "show --kernel *"]
    if first and first.kernels:  # of one image, since each that fails gets a line
        lines += [f"dump --image {first.index} --kernel {first.kernels[0]}"]
    lines += [f"resolve -d {device}", f"check --for {device}", f"report -o out --for {device}"]
    lines += ["wrap -o out --sycl-abi 8" if first and first.kind == "sycl" else "wrap -o out"]
    if first and first.kind in ("cuda", "hip", "openmp"):
        lines += [f"wrap -o out --format {first.kind}"]
    if first and "target_is_inferred" not in first.fields:
        lines += [f"prune --for {device} --allow-empty -o out", "compress -o out"]
        lines += [f"prune --for {device} --each --remove-files --allow-empty -o out"]
        lines += ["decompress -o out", "edit --image 0 --remove --allow-empty -o out"]
        lines += ["edit --image 0 --set made/up=1 -o out"] * (first.kind == "sycl")
    if first and first.code in ("bitcode", "ir"):
        lines += ["split -o out -j 1"]
    if first and first.kind == "sycl" and first.kernels:
        lines += [f"link -d {device} -o out --kernel {first.kernels[0]}"]
    if first and first.kind == "sycl" and first.kernels and first.code in ("bitcode", "ir"):
        lines += [f"run --kernel {first.kernels[0]} --arg i32[64]"]
    commands = [[name, file, *rest] for name, *rest in map(str.split, lines)]
    commands += [["diff", str(original), file]]
    commands += [["check", file, "--for", device, "--baseline", str(original)]]
    return [*commands, *_drop_ins(path, first)]


def _drop_ins(path, first):
    if path.suffix == ".table":
        yield ["offbin-tform", "-extract=Code", "-drop_titles", "-o", "out", str(path)]
    if path.suffix in (".table", *_SIDECARS):
        table = str(path.with_name("spv.table"))
        yield ["offbin-wrapper", "-kind=sycl", "-target=spir64", "-batch", "-o=out", table]
    if first and "offload_binary" in first.fields:
        yield ["offbin-packager", str(path), f"--image=triple={first.triple}"]
        yield ["offbin-packager", str(path), "--archive", f"--image=file=out,kind={first.kind}"]
    if first and "bundle_id" in first.fields and path.suffix in _BUNDLE_TYPES:
        tool = ["offbin-bundler", f"-type={_BUNDLE_TYPES[path.suffix]}", f"-input={path}"]
        target = f"-targets={first.fields['bundle_id']}"
        yield [*tool, "-list"]
        yield [*tool, "-unbundle", target, "-output=out"]
        if path.suffix in (".o", ".obj"):
            yield [
                *tool,
                f"-input={path}",
                "-output=out",
                f"{target},host-x86_64-unknown-linux-gnu",
            ]


@cache
def _sample(path, sound):
    read = path.with_suffix(_SIDECARS.get(path.suffix, path.suffix))
    images, data = offbin.open(read).images, path.read_bytes()
    commands = _commands(path, sound / read.name, images)
    return Sample(path, data, damage.aims(data), len(images), commands)


def faults_of(command, result):
    status, out, err = result
    errors = [line for line in err.splitlines() if "warning: " not in line]
    failed = status == 2 or (status == 1 and command[0].startswith("offbin-"))
    found = {
        "traceback": "Traceback (most recent call last)" in err,
        "signal": status < 0 and status != -signal.SIGALRM,
        "hang": status == -signal.SIGALRM,
        "out of memory": "out of memory" in err,
        "control code": _CONTROL.search(out + err),
    }
    # Each thing that cannot be read gets a line. One damaged byte in a compressed package can spoil
    # both of its files, and then its checksum.
    is_brief = 0 < len(errors) == len(set(errors)) <= 3
    found["long message"] = not found["traceback"] and (
        (failed and not is_brief) or any(not line.startswith("offbin") for line in errors)
    )
    return [name for name, present in found.items() if present]


def _is_short(listing, sample):
    return listing.status == 0 and len(json.loads(listing.out)["images"]) < sample.images


def _is_silent(command, result, reasons):
    """The drop-ins are asked for one image by its name, and keep the native tools' silence."""
    told = "warning: " in result.err or any(reason in result.out for reason in reasons)
    return result.status == 0 and not told and not command[0].startswith("offbin-")


def sweep(cases, seed, per_case, keep=None, say=print):
    """The counts of runs by command, by exit status and by fault."""
    counts = Counter()
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        work, sound = Path(name, "work"), Path(name, "sound")
        paths = damage.sound_files(work)
        shutil.copytree(work, sound)
        for number in range(cases):
            random = Random(f"{seed}/{number}")
            sample = _sample(random.choice(paths), sound)
            harm = damage.choose(sample.data, sample.aims, random)
            sample.path.write_bytes(harm.applied(sample.data))
            listing, *others = sample.commands
            short, excuse, reasons = False, "", []
            for command in [listing, *random.sample(others, min(per_case, len(others)))]:
                result = run(command, os.path.join(name, "run"))
                faults = faults_of(command, result)
                if command is listing and (short := _is_short(result, sample)):
                    reasons = [one["reason"] for one in json.loads(result.out)["unopened"]]
                    excuse = "" if reasons else damage.excuse(sample.data, harm)
                if short and _is_silent(command, result, reasons):
                    faults += [] if excuse else ["loss"]
                    counts[f"unnoticeable: {excuse}"] += bool(excuse) and command is listing
                counts.update(["runs", f"command {command[0]}", f"exit {result.status}", *faults])
                if faults:
                    words = " ".join(command).replace(f"{work}/", "")
                    say(f"{'+'.join(faults)}: case {number}: {harm}: {words}")
                    say("".join(f"    {line!r:.200}\n" for line in result.err.splitlines()[-5:]))
                    if keep:
                        shutil.copy(sample.path, Path(keep, f"{seed}_{number}_{sample.path.name}"))
            counts["cases"] += 1
            sample.path.write_bytes(sample.data)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--commands", type=int, default=3, help="for each case, beside ls")
    parser.add_argument("--keep", help="a folder for the files that show a fault")
    options = parser.parse_args()
    if options.keep:
        os.makedirs(options.keep, exist_ok=True)
    warm_up()
    counts = sweep(
        options.cases, options.seed, options.commands, options.keep, lambda s: print(s, flush=True)
    )
    for name in [*sorted((+counts).keys() - set(FAULTS)), *FAULTS]:
        print(f"{counts[name]:8} {name}")
    return any(counts[name] for name in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
