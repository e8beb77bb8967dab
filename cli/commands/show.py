"""`offbin show`."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...bundler.model.builds import members
from ...bundler.model.describe import describe, plain
from ...bundler.model.file import Container, FatBinary
from ...bundler.model.image import Image
from ...bundler.model.names import demangle
from ...bundler.reading import hosts
from ...bundler.resolving.needs import Need, of_images
from ..options.common import (
    File,
    ImageFilter,
    Json,
    KernelFilter,
    Mangled,
    TargetFilter,
    chosen_images,
    read_one,
)
from ..render import terminal
from ..render.need_text import need_document, need_text
from ..render.property_text import property_lines
from .ls import summary


def command(
    file: File,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """Show images in full: code, options, kernels and property sets.

    Example: offbin show app --image 0
    """

    def read(fat: FatBinary) -> dict[str, Any] | list[str]:
        images = chosen_images(fat, image, target, kernel)
        needs = [name for name in hosts.needed(fat) or () if name.startswith(("libsycl", "sycl"))]
        wanted = set(images)
        oldest = {i: n for leaf in fat.root.leaves() for i, n in of_images(leaf, wanted).items()}
        if json:
            containers = list(map(_container_document, fat.containers))
            documents = [_document(one, oldest[one]) for one in images]
            return {"file": file, "needs": needs, "containers": containers, "images": documents}
        title = f"{file}: {terminal.count(len(fat.images), 'image')}"
        title += f" in {terminal.count(len(fat.containers), 'container')}"
        lines = [terminal.safe(title + "".join(f", needs {library}" for library in needs))]
        for one in images:
            lines += ["", *_lines(one, oldest[one], mangled)]
        return lines

    output, status = read_one(file, read)
    if isinstance(output, dict):
        terminal.print_json(**output)
    else:
        terminal.print_lines(output)
    return status


def _container_document(container: Container) -> dict[str, Any]:
    return {
        "format": container.format,
        "version": container.version,
        "origin": str(container.origin),
        "images": [one.index for one in container.images],
    }


def _document(image: Image, needs: Sequence[Need]) -> dict[str, Any]:
    return {
        **summary(image),
        "code": image.code,
        "fields": plain(dict(image.fields)),
        "needs": list(map(need_document, needs)),
        "sycl_abi": image.sycl_abi,
        "compile_options": image.compile_options,
        "link_options": image.link_options,
        "kernels": [{"name": name, "demangled": demangle(name)} for name in image.kernels],
        "symbols": list(image.entries),
        "requirements": plain(image.properties.requirements),
        "properties": describe(image.properties),
    }


def _lines(image: Image, needs: Sequence[Need], mangled: bool) -> Iterator[str]:
    payload = image.payload
    code = f"{image.code}, {payload.size} bytes"
    if payload.compression:
        code += f", stored in {payload.stored_size} with {payload.compression}"
    title = f"image {image.index}: {image.kind} {image.target}"
    yield terminal.styled(terminal.safe(title), terminal.BOLD)
    for label, value in (
        ("origin", image.origin),
        ("triple", image.triple),
        ("code", code),
        ("members", ", ".join(dict.fromkeys(map(str, members(image))))),
        *(("needs", need_text(need)) for need in needs),
        ("loaded by", "the host's own code" if image.loaded_by_host else ""),
        ("stage", "before the device link" if image.before_link else ""),
        ("SYCL ABI", image.sycl_abi),
        ("compile options", image.compile_options),
        ("link options", image.link_options),
        *(("kernel", name if mangled else demangle(name)) for name in image.kernels),
    ):
        if value:
            yield terminal.safe(f"  {label:16} {value}")
    yield from property_lines(image.properties, mangled, "  ")
