"""`offbin extract`."""

from ...bundler.model.file import FatBinary
from ...bundler.model.image import Image
from ...bundler.packaging.extract import extract, rehearse
from ..options.common import (
    File,
    ImageFilter,
    Json,
    KernelFilter,
    OutputFolder,
    TargetFilter,
    chosen_images,
    read_one,
)
from ..render import terminal


def command(
    file: File,
    output: OutputFolder,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    json: Json = False,
) -> int:
    """Write each image to a file, with a table from which `wrap` can package them again.

    Example: offbin extract app -o images
    """

    def chosen(fat: FatBinary) -> list[Image]:
        images = chosen_images(fat, image, target, kernel)
        if image or not kernel:
            return images
        from ...bundler.resolving.index import with_dependencies

        return with_dependencies(fat, images)

    def write(fat: FatBinary) -> tuple[str, list[Image]]:
        images = chosen(fat)
        return extract(images, output), images

    (table, images), status = read_one(file, write, lambda member: rehearse(chosen(member)))
    if json:
        terminal.print_json(table=table, images=[one.index for one in images])
    else:
        terminal.print_lines([terminal.safe(f"{table}: {terminal.count(len(images), 'image')}")])
    return status
