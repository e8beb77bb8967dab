"""Reading something from every image of a large file, on all cores."""

import os
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

from ...formats.base.region import Region
from ..system.progress import progress
from ..system.threads import cores
from ..targets.target import Misfit
from .image import Image
from .payload import Findings

if TYPE_CHECKING:
    from ..targets.device import Device

_Result = TypeVar("_Result")
_WORTH_FORKING = 16 << 20
_MAX_WORKERS = 16  # each holds an unpacked image
_RUNS_PER_WORKER = 1024  # it copies each page that it touches, so a new one then takes over
_RELEASE_AFTER = 1 << 16
_REUSED_UP_TO = 31 << 20  # glibc adapts to blocks of less than 32 MiB


def survey(images: Sequence[Image], read: Callable[[Image], _Result]) -> Iterator[_Result]:
    """Yield what `read` returns for each image, in order.

    Large files are read in forked workers. Images that share a compressed stream stay with one.
    """

    touched = 0

    def read_run(run: list[Image]) -> list[_Result]:
        nonlocal touched
        results = list(map(read, run))
        stored = run[-1].payload.stored
        touched += sum(image.payload.stored_size for image in run)
        if isinstance(stored, Region) and touched >= _RELEASE_AFTER:
            stored.release()
            touched = 0
        return results

    def read_apart(run: list[Image]) -> tuple[list[_Result], list[Findings]]:
        """Hand the findings over. A worker that kept them would hold all their names again."""
        _reuse_freed_memory()
        results, findings = read_run(run), [image.payload.findings for image in run]
        for image in run:
            image.payload.findings = Findings()
        return results, findings

    def read_in_workers() -> Iterator[list[_Result]]:
        """Yield each run's results, and keep what its worker learned of the payloads."""
        from ..system.isolate import parallel

        jobs = min(cores(), _MAX_WORKERS)
        size = jobs * _RUNS_PER_WORKER
        rounds = (runs[start : start + size] for start in range(0, len(runs), size))
        results = (result for some in rounds for result in parallel(read_apart, some, jobs))
        for run, (found, findings) in zip(runs, results, strict=True):
            for image, learned in zip(run, findings, strict=True):
                image.payload.findings = _sharing_names(learned)
            yield found

    # A file that has changed is one error, and not damage in each of its images.
    places = (image.payload.stored for image in images)
    for region in {id(one.buffer): one for one in places if isinstance(one, Region)}.values():
        region.check()
    runs = [list(run) for _, run in groupby(images, lambda image: image.payload.lane)]
    forks = hasattr(os, "fork") and sum(image.payload.size for image in images) >= _WORTH_FORKING
    results = read_in_workers() if forks else map(read_run, runs)
    return (result for run in progress.get()(results, len(runs)) for result in run)


@cache  # once in each worker
def _reuse_freed_memory() -> None:
    """Have glibc keep the memory of one unpacked image for the next, which saves its page faults.

    It returns large blocks to the system until it has seen a larger one freed: see
    M_MMAP_THRESHOLD in mallopt(3). The block here is never touched, and so takes no memory.
    """
    bytes(_REUSED_UP_TO)


def _sharing_names(findings: Findings) -> Findings:
    """Return the findings with one copy of each name, which recurs in the image for each target."""
    kernels, undefined = findings.kernels, findings.undefined
    return findings._replace(
        kernels=kernels and tuple(map(sys.intern, kernels)),
        undefined=undefined and tuple(map(sys.intern, undefined)),
    )


def read_kernels(
    images: Iterable[Image], is_judged: Callable[[Image], bool] = lambda _: True
) -> None:
    """Read the kernels of all images that list none, so that `Image.kernels` costs nothing.

    An image that `is_judged` is unpacked whole, so that damage shows, and what it leaves undefined
    is read too. Of the others, no more is unpacked than shows the names.
    This may fork. Commands call it before they ask `resolve`, which starts no process itself.
    """
    deque(with_kernels(images, is_judged), maxlen=0)


def read_kernels_for(images: Iterable[Image], devices: "Sequence[Device]") -> None:
    """Do `read_kernels`, with only the names of CUDA code that none of the devices can load."""
    verdicts: dict[Hashable, bool] = {}

    def may_be_loaded(image: Image) -> bool:
        if image.payload.stated_code not in ("cubin", "ptx"):
            return True
        if (key := (image.target, image.payload.stated_code)) not in verdicts:
            fits = (device.fit(image.parsed_target, image) for device in devices)
            verdicts[key] = not all(isinstance(one, Misfit) and one.is_certain for one in fits)
        return verdicts[key]

    read_kernels(images, may_be_loaded)


def with_kernels(images: Iterable[Image], is_judged: Callable[[Image], bool]) -> Iterator[Image]:
    """Do as `read_kernels` does, and yield each image as soon as its kernels are read."""
    images = list(images)
    judged = set(filter(is_judged, images))

    def is_unread(image: Image) -> bool:
        findings = image.payload.findings
        lacks_undefined = image in judged and _is_linked(image) and findings.undefined is None
        return image.symbols is None and (findings.kernels is None or lacks_undefined)

    unread = dict.fromkeys(filter(is_unread, images))
    results = survey(list(unread), lambda image: _read_symbols(image, image in judged))
    for image, _ in zip(unread, results, strict=True):
        yield image
    yield from (image for image in images if image not in unread)


def _is_linked(image: Image) -> bool:
    """Return whether it is packed code on whose undefined symbols a verdict may hang.

    Plain code costs nothing to look at again.
    """
    return bool(image.payload.compression) and not (image.before_link or image.loaded_by_host)


def _read_symbols(image: Image, is_judged: bool) -> None:
    payload = image.payload
    if is_judged and _is_linked(image):
        data = payload.region()
        image.kernels_in(data)
        payload.undefined(data)
    else:
        image.kernels_in(None if is_judged else payload.outline())
