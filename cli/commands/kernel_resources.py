"""`offbin kernels --resources`."""

from fnmatch import fnmatchcase
from itertools import starmap
from typing import Any, NamedTuple

from ...bundler.model.builds import members
from ...bundler.model.file import FatBinary
from ...bundler.model.filters import select
from ...bundler.model.kernels import Kernel, needs
from ...bundler.reports.resource_query import Condition, figure_named, holds
from ...bundler.reports.resources import KernelResources, resources
from ..options.common import read_each
from ..render import terminal
from ..render.kernel_text import kernel_document, kernel_labels
from ..render.resource_text import TITLES, build_document, cells, target_text

_Row = tuple[str, KernelResources]  # a path, and a build in it


class Query(NamedTuple):
    """The command's filters, and its order."""

    image: list[int] | None
    target: list[str] | None
    kernel: list[str] | None
    aspects: list[str]
    conditions: list[str]
    sort: str | None
    top: int | None


def list_resources(paths: list[str], query: Query, mangled: bool, json: bool) -> int:
    """Print the resources of each build of each kernel, and return the exit status."""
    conditions = list(map(Condition.parse, query.conditions))
    figure = figure_named(query.sort) if query.sort else None
    files, status = read_each(paths, lambda fat: [(fat.name, b) for b in _builds(fat, query)])
    rows = every = [row for file in files for row in file]
    undecided = 0
    if conditions:
        judged = [(row, holds(conditions, row[1].resources)) for row in every]
        rows = [row for row, verdict in judged if verdict]
        undecided = sum(verdict is None and not build.ir for (_, build), verdict in judged)
    if figure:
        rows.sort(key=lambda row: 1 if (n := figure(row[1].resources)) is None else -n)
    rows = rows[: query.top]
    if json:
        _print_json(rows, bool(figure), undecided)
    elif rows:
        _print_table(rows, len(paths) > 1, bool(figure), mangled)
    elif not status:
        is_filtered = every or query.image or query.target or query.kernel or query.aspects
        terminal.report("no kernels pass the filters" if is_filtered else "no kernels")
    if conditions and not json:
        _report_undecided(undecided, every, query.conditions)
    return status


def _builds(fat: FatBinary, query: Query) -> list[KernelResources]:
    """Return the builds that pass the filters. `--target` also chooses among an image's members."""
    images = select(fat.images, index=query.image)
    whole = set(select(images, target=query.target))
    chosen = {
        (image, member.target.text)
        for image in images
        if image not in whole
        for member in members(image)
        for pattern in query.target or ()
        if fnmatchcase(member.target.text, pattern) or fnmatchcase(str(member), pattern)
    }
    wanted = whole | {image for image, _ in chosen}
    return [
        build
        for build in resources(filter(wanted.__contains__, images), query.kernel)
        if build.image in whole or (build.image, build.target) in chosen
        if not query.aspects
        or all(needs(Kernel(build.kernel, (build.image,)), name) for name in query.aspects)
    ]


def _report_undecided(undecided: int, every: list[_Row], conditions: list[str]) -> None:
    """Say what the conditions could not be tested on, so that an empty list misleads nobody."""
    if undecided:
        note = f"left out {terminal.count(undecided, 'build')} for which that is not known"
        if any("spill" in text for text in conditions):
            note += "; older compilers mark no spills, but --where 'stack>0' lists what may spill"
        terminal.report(note)
    elif every and all(build.ir for _, build in every):
        terminal.report("there is only IR, whose registers and spills the driver settles")


def _print_table(rows: list[_Row], with_files: bool, is_sorted: bool, mangled: bool) -> None:
    names = kernel_labels((build.kernel for _, build in rows), mangled)
    if not is_sorted:
        ranks = {name: rank for rank, name in enumerate(sorted(names, key=names.__getitem__))}
        rows = sorted(rows, key=lambda row: (row[0], ranks[row[1].kernel]))
    titles = ("FILE", "IMAGE", "TARGET", *TITLES, "KERNEL")
    first = 0 if with_files else 1
    table = (
        (path, str(one.image.index), target_text(one), *cells(one.resources), names[one.kernel])
        for path, one in rows
    )
    terminal.print_table(titles[first:], (row[first:] for row in table), ("IMAGE", *TITLES))


def _print_json(rows: list[_Row], is_sorted: bool, undecided: int) -> None:
    builds: dict[tuple[str, str], list[KernelResources]] = {}
    for path, build in rows:
        builds.setdefault((path, build.kernel), []).append(build)

    def document(path: str, name: str) -> dict[str, Any]:
        own = builds[path, name]
        kernel = Kernel(name, tuple(dict.fromkeys(build.image for build in own)))
        return kernel_document(path, kernel) | {"resources": [*map(build_document, own)]}

    documents = starmap(document, builds if is_sorted else sorted(builds))
    terminal.print_json(kernels=documents, undecided=undecided)
