"""`offbin extract`."""

from ..bundler import scan
from ..bundler.extract import extract
from ..bundler.symbols import with_add_ons
from . import terminal
from .options import (
    File,
    ImageFilter,
    Json,
    KernelFilter,
    OutputFolder,
    TargetFilter,
    chosen_images,
)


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
        images = with_add_ons(fat, images)
    table = extract(images, output)
    if json:
        terminal.print_json(table=table, images=[one.index for one in images])
    else:
        terminal.print_lines([terminal.safe(f"{table}: {terminal.count(len(images), 'image')}")])
