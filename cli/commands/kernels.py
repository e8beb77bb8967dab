"""`offbin kernels`."""

from functools import lru_cache
from typing import Annotated, Any

import typer

from ...bundler.model.file import FatBinary
from ...bundler.model.filters import select
from ...bundler.model.image import Image
from ...bundler.model.kernels import kernels, needs, read_source_names
from ...formats.sycl import aspects
from ..options.common import (
    ImageFilter,
    Json,
    KernelFilter,
    Mangled,
    Paths,
    TargetFilter,
    read_each,
)
from ..render import terminal
from ..render.kernel_text import kernel_document, kernel_labels
from ..render.property_text import requirements_text


def command(
    paths: Paths,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    aspect: Annotated[
        list[str] | None,
        typer.Option(
            "--needs",
            metavar="ASPECT",
            help="List only the kernels that require this aspect, such as fp64. Repeatable.",
        ),
    ] = None,
    resources: Annotated[
        bool,
        typer.Option("--resources", help="Show registers, spills, memory and launch bounds."),
    ] = False,
    spills: Annotated[
        bool, typer.Option("--spills", help="List only the kernels that spill registers.")
    ] = False,
    where: Annotated[
        list[str] | None,
        typer.Option(
            "--where",
            metavar="TEST",
            help="List only the kernels whose resources pass this test, such as 'registers>128'. "
            "Repeatable.",
        ),
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(
            "--sort",
            metavar="BY",
            help="Sort by registers, spills, stack or shared, largest first.",
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            "--top",
            metavar="N",
            min=1,
            help="List only the N largest by --sort, which defaults to registers, or to spills "
            "with --spills.",
        ),
    ] = None,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """List the kernels, with their targets and what they require of a device.

    --resources prints a line for each target that a kernel is built for. --spills, --where, --sort
    and --top imply it.

    Example: offbin kernels app --kernel '*Gemm*'
    """

    wanted = list(map(aspects.checked, aspect or ()))
    if resources or spills or where or sort or top:
        from .kernel_resources import Query, list_resources

        conditions = [*(where or ()), *(["spills>0"] if spills else [])]
        order = sort or ("spills" if spills else "registers" if top else None)
        query = Query(image, target, kernel, wanted, conditions, order, top)
        return list_resources(paths, query, mangled, json)

    unnamed: list[Image] = []

    def read(fat: FatBinary) -> list[Any]:
        path = fat.name
        images = select(fat.images, index=image, target=target)
        if not (mangled or kernel):
            read_source_names(images)
        found = kernels(images, kernel)
        unnamed.extend(one for one in images if one.is_opaque or one.code == "lto")
        found = [one for one in found if all(needs(one, name) for name in wanted)]
        if json:
            return [kernel_document(path, one) for one in found]
        names = kernel_labels((one.name for one in found), mangled)
        files = (path,) if len(paths) > 1 else ()
        rows = [(*files, *_cells(one.images), names[one.name]) for one in found]
        return sorted(rows, key=lambda row: row[-1])

    files, status = read_each(paths, read)
    found = [one for file in files for one in file]
    if json:
        terminal.print_json(kernels=found)
    elif unnamed and not found:
        terminal.report(f"the kernels of {terminal.count(len(unnamed), 'image')} cannot be read")
    elif not (found or status):
        terminal.report(
            "no kernels" + (" pass the filters" if image or target or kernel or aspect else "")
        )
    elif found:
        titles = ("FILE",) * (len(paths) > 1) + ("IMAGES", "TARGETS", "REQUIRES", "KERNEL")
        terminal.print_table(titles, found)
    return status


@lru_cache(maxsize=1024)  # hundreds of kernels share their images
def _cells(images: tuple[Image, ...]) -> tuple[str, ...]:
    required = dict.fromkeys(requirements_text(i.properties.requirements) or "-" for i in images)
    return (
        ",".join(str(image.index) for image in images),
        ",".join(dict.fromkeys(image.target for image in images)),
        " | ".join(required),
    )
