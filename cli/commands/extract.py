"""`offbin extract`."""

from ...bundler.packaging.extract import extract
from ...bundler.reading import scan
from ...bundler.resolving.index import with_dependencies
from ..options.common import (
    File,
    ImageFilter,
    Json,
    KernelFilter,
    OutputFolder,
    TargetFilter,
    chosen_images,
)
from ..render import terminal


def command(
    file: File,
    output: OutputFolder,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    json: Json = False,
) -> None:
    """Write the images as files, with DIR/images.table, which `wrap` takes back.

    Example: offbin extract app -o images
    """
    fat = scan.open(file)
    images = chosen_images(fat, image, target, kernel)
    if kernel and not image:
        images = with_dependencies(fat, images)
    table = extract(images, output)
    if json:
        terminal.print_json(table=table, images=[one.index for one in images])
    else:
        terminal.print_lines([terminal.safe(f"{table}: {terminal.count(len(images), 'image')}")])
