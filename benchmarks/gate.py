"""Runs `check` on real libraries, and on those libraries with a target taken from one source.

    python benchmarks/gate.py [PART_OF_A_NAME...]
    python benchmarks/gate.py PATH...

Prints a Markdown row for each library: its verdict for
each device, and how many mutants `check` caught. A mutant is the library without the images that
serve one device in one source. "Ordinary" are the sources with the library's widest targets, and
"other" the rest, which are specialized to begin with. Each list of targets is tried for each
device that it serves. Exits with 1 if over 1% of the ordinary mutants pass. The packages, about
4 GB, are downloaded once.
"""

import os
import random
import sys
from collections import Counter

from survey import download

import offbin
from offbin.bundler.model.survey import read_kernels
from offbin.bundler.resolving import native
from offbin.bundler.resolving.intent import Intent, components
from offbin.bundler.resolving.specialized import Peers
from offbin.bundler.targets.target import Fit

PACKAGES = """
    nvidia-cublas==13.11.0.59 nvidia-cusparse==12.9.8.2 nvidia-cusparselt-cu13==0.10.0
    nvidia-nccl-cu13==2.32.7 nvidia-cudnn-cu13==9.29.0.40 torch==2.14.1 vllm==0.36.0
    onnxruntime-gpu==1.32.0 bitsandbytes==0.51.0 jax-cuda13-pjrt==0.12.2
"""
DEVICES = ["sm_80", "sm_90"]
SOURCES_TRIED = 20  # for each list of targets
CONFIRMED = 3  # mutants of each library that go through all of `check`, which takes much longer


def verdict(result, name, device):
    failing = [one for one in result.findings if (one.file, one.device) == (name, device)]
    count = sum(len(one.kernels) for one in failing)
    return f"{count:,} kernels fail" if failing else "passes"


def mutants(component):
    """Yield (is ordinary, source, device, the images to drop), for every target of each source."""
    peers = Peers(component.sources.values())
    sources = [one for one in peers.sources if not one.images[0].before_link]
    random.Random(0).shuffle(sources)
    inputs = [image for unit in component.sources for image in unit if image.before_link]
    linked, tried = component.linked_images, Counter()
    for source in sources:
        tried[source.builds] += 1
        if tried[source.builds] > SOURCES_TRIED:
            continue
        names = {
            f"sm_{build.number}" if build.number else build.processor for build in source.builds
        }
        for device in map(offbin.Device.named, sorted(names)):
            # The driver would link the inputs of a device link again, so they lose the target too.
            images = [*source.images, *(inputs if source.images[0] in linked else ())]
            fitting = {i for i in images if isinstance(native.best_case(i, device), Fit)}
            if not (fitting.isdisjoint(source.images) or fitting.issuperset(source.images)):
                yield source.builds in peers.widest, source, device, fitting


def without(library, dropped):
    containers = (
        one._replace(images=tuple(image for image in one.images if image not in dropped))
        for one in library.containers
    )
    return offbin.FatBinary(library._replace(containers=tuple(containers)))


def fails_at(library, source, device, dropped):
    """Whether `check` itself fails the kernels of the source that was changed."""
    findings = offbin.check(without(library, dropped), device).findings
    return source.kernels <= {kernel for one in findings for kernel in one.kernels}


def mutate(component):
    """Return how many mutants there were and how many were caught, by whether they are ordinary."""
    images = {image for unit in component.sources for image in unit}
    total, caught = Counter(), Counter()
    for is_ordinary, source, device, dropped in mutants(component):
        unserved = Intent([component], device, images - dropped).unserved(component)
        is_caught = unserved[source.images] is None
        if total.total() < CONFIRMED and len(component.libraries) == 1:
            confirmed = fails_at(component.libraries[0], source, device, dropped)
            assert confirmed == is_caught, (component.name, device.name)
        total[is_ordinary] += 1
        caught[is_ordinary] += is_caught
    return total, caught


def main():
    arguments = sys.argv[1:]
    paths = [one for one in arguments if os.path.exists(one)] or [
        download("PyPI", "x86-64", name)
        for name in PACKAGES.split()
        if not arguments or any(part in name for part in arguments)
    ]
    print(f"| Library | Sources | {' | '.join(DEVICES)} | Ordinary caught | Other caught |")
    print(f"|---|--:|{'---|' * len(DEVICES)}--:|--:|")
    total, caught = Counter(), Counter()
    for path in paths:
        fat = offbin.open(path)
        read_kernels(fat.images)
        result = offbin.check(fat, DEVICES)
        for component in (one for one in components([fat]) if one.sources):
            is_cuda = any(unit[0].kind == "cuda" for unit in component.sources)
            cells = [os.path.basename(component.name.rstrip(")")), len(component.sources)]
            cells += [verdict(result, component.name, one) if is_cuda else "" for one in DEVICES]
            own_total, own_caught = mutate(component)
            cells += [f"{own_caught[kind]} of {own_total[kind]}" for kind in (True, False)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            total, caught = total + own_total, caught + own_caught
    print(f"\nCaught {caught[True]} of {total[True]} ordinary mutants,", end=" ")
    print(f"and {caught[False]} of {total[False]} others.")
    return 0 if caught[True] >= 0.99 * total[True] else 1


if __name__ == "__main__":
    sys.exit(main())
