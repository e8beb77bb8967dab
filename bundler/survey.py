"""Reading something from every image of a large file, on all cores."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import groupby
from typing import Any, TypeVar

from ..formats.region import Region
from .model import Image

_Result = TypeVar("_Result")
_WORTH_FORKING = 16 << 20

Progress = Callable[[Iterable[Any], int], Iterable[Any]]
progress: ContextVar[Progress] = ContextVar("progress", default=lambda items, _: items)
"""What shows the progress of a survey: it is given the items and their number, and yields them."""


def lane_of(image: Image) -> Hashable:
    """Equal for the images that share a compressed stream."""
    packing = image.payload.packing
    return (packing and packing.lane) or image


def survey(images: Sequence[Image], read: Callable[[Image], _Result]) -> Iterator[_Result]:
    """The results, in order. Images that share a compressed stream stay with one worker."""

    def read_run(run: list[Image]) -> list[_Result]:
        results = list(map(read, run))
        stored = run[-1].payload.stored
        if isinstance(stored, Region) and sum(image.payload.stored_size for image in run) >> 16:
            stored.release()
        return results

    runs = [list(run) for _, run in groupby(images, lane_of)]
    results: Iterable[list[_Result]] = map(read_run, runs)
    if hasattr(os, "fork") and sum(image.payload.size for image in images) >= _WORTH_FORKING:
        from .isolate import parallel

        results = parallel(read_run, runs)
    return (result for run in progress.get()(results, len(runs)) for result in run)


def read_kernels(images: Iterable[Image]) -> None:
    """Fill in `kernels` for all that must be read from their code."""
    unread = [i for i in images if i.symbols is None and "kernels" not in vars(i)]
    for image, names in zip(unread, survey(unread, lambda image: image.kernels), strict=True):
        vars(image)["kernels"] = names
