"""`offbin show`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...bundler.model.builds import members
from ...bundler.model.describe import describe, plain
from ...bundler.model.file import Container, FatBinary
from ...bundler.model.filters import matching_kernels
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

if TYPE_CHECKING:
    from ...bundler.reports.resources import KernelDetails

ByKernel = dict[str, list["KernelDetails"]]


def command(
    file: File,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """Show each image in full: its kind of code, options, kernels and properties.

    With --kernel, only that kernel is shown, with its resources, parameters and source line.

    Example: offbin show app --image 0
    """

    def read(fat: FatBinary) -> dict[str, Any] | list[str]:
        images = chosen_images(fat, image, target, kernel)
        needs = [name for name in hosts.needed(fat) or () if name.startswith(("libsycl", "sycl"))]
        wanted = set(images)
        oldest = {i: n for leaf in fat.root.leaves() for i, n in of_images(leaf, wanted).items()}
        details = _details(images, kernel) if kernel else {}
        if json:
            containers = list(map(_container_document, fat.containers))
            documents = [_document(one, oldest[one], details.get(one)) for one in images]
            return {"file": file, "needs": needs, "containers": containers, "images": documents}
        title = f"{file}: {terminal.count(len(fat.images), 'image')}"
        title += f" in {terminal.count(len(fat.containers), 'container')}"
        lines = [terminal.safe(title + "".join(f", needs {library}" for library in needs))]
        for one in images:
            lines += ["", *_lines(one, oldest[one], details.get(one), mangled)]
        return lines

    output, status = read_one(file, read)
    if isinstance(output, dict):
        terminal.print_json(**output)
    else:
        terminal.print_lines(output)
    return status


def _details(images: list[Image], kernel: list[str]) -> dict[Image, ByKernel]:
    """Return the builds of the chosen kernels in each image."""
    from ...bundler.reports.resources import kernel_details

    wanted = set(matching_kernels((name for one in images for name in one.kernels), kernel, images))
    found: dict[Image, ByKernel] = {image: {} for image in images}
    for image in images:
        for one in kernel_details(image, wanted.intersection(image.kernels)):
            found[image].setdefault(one.build.kernel, []).append(one)
    return found


def _container_document(container: Container) -> dict[str, Any]:
    return {
        "format": container.format,
        "version": container.version,
        "origin": str(container.origin),
        "images": [one.index for one in container.images],
    }


def _document(image: Image, needs: Sequence[Need], details: ByKernel | None) -> dict[str, Any]:
    kernels: list[dict[str, Any]] = [{"name": n, "demangled": demangle(n)} for n in image.kernels]
    if details:
        from ..render.resource_text import details_document

        for one in kernels:
            if one["name"] in details:
                one["resources"] = list(map(details_document, details[one["name"]]))
    return {
        **summary(image),
        "code": image.code,
        "fields": plain(dict(image.fields)),
        "needs": list(map(need_document, needs)),
        "sycl_abi": image.sycl_abi,
        "compile_options": image.compile_options,
        "link_options": image.link_options,
        "kernels": kernels,
        "symbols": list(image.entries),
        "requirements": plain(image.properties.requirements),
        "properties": describe(image.properties),
    }


def _lines(
    image: Image, needs: Sequence[Need], details: ByKernel | None, mangled: bool
) -> Iterator[str]:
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
        *(_kernel_lines(image, details, mangled)),
    ):
        if value:
            yield terminal.safe(f"  {label:16} {value}")
    yield from property_lines(image.properties, mangled, "  ")


def _kernel_lines(
    image: Image, details: ByKernel | None, mangled: bool
) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each kernel; or, for the chosen ones, all their details."""
    if not details:
        yield from (("kernel", name if mangled else demangle(name)) for name in image.kernels)
        return
    from ..render.resource_text import declaration_lines, resource_lines, target_text

    for name, builds in details.items():
        yield "kernel", name if mangled else demangle(name)
        previous = None
        for one in builds:
            indent = "    " if len(builds) > 1 else "  "
            if len(builds) > 1:
                yield "  for", target_text(one.build)
            lines, declared = (
                list(resource_lines(one.build.resources)),
                list(declaration_lines(one)),
            )
            lines += [("parameters", "as above")] if declared == previous else declared
            yield from ((indent + label, text) for label, text in lines)
            previous = declared
    if others := len(image.kernels) - len(details):
        yield "other kernels", str(others)
