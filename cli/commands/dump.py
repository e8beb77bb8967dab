"""`offbin dump`."""

from typing import Annotated

import typer

from ...bundler.model.file import FatBinary
from ...bundler.model.holders import find_kernels
from ...bundler.model.image import Image
from ...bundler.model.kernels import Kernel
from ...bundler.model.names import demangle, shortened, some_names
from ...formats.base.errors import OffbinError, UsageError
from ..options.common import File, ImageFilter, Json, Mangled, TargetFilter, chosen_images, read_one
from ..process import ERROR
from ..render import terminal

OneKernel = Annotated[
    str,
    typer.Option(
        "--kernel",
        metavar="K",
        help="The kernel: its mangled or source name, the last part of that name, or a glob.",
    ),
]
Every = Annotated[bool, typer.Option("--all", help="If K matches several kernels, print them all.")]


def command(
    file: File,
    kernel: OneKernel,
    image: ImageFilter = None,
    target: TargetFilter = None,
    every: Every = False,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """Print the code of a kernel, and of the functions that it calls, as text.

    The code is printed from each image that holds the kernel. PTX and LLVM IR need no other
    program. SPIR-V needs spirv-dis, and machine code needs nvdisasm, llvm-objdump or iga64.

    Example: offbin dump libapp.so --kernel saxpy --target sm_90
    """
    from ...bundler.reports.dump import dump
    from ...bundler.system.threads import in_order

    def find(fat: FatBinary) -> list[Kernel]:
        return find_kernels(chosen_images(fat, image, target, None), [kernel])

    def attempt(job: tuple[Image, str]) -> str | OffbinError:
        try:
            return dump(*job)
        except OffbinError as error:  # one missing tool must not hide the other images
            return error

    found, status = read_one(file, find)
    if not found:
        where = " in the chosen images" if image or target else ""
        raise UsageError(f"no kernel{where} matches {kernel}; `offbin kernels` lists them").at(file)
    names = [one.name for one in found]
    if len(found) > 1 and not every:
        choice = f"give --all, or choose one of {some_names(names)}"
        raise UsageError(f"{kernel} names {len(found)} kernels; {choice}").at(file)
    titles = {name: name for name in names} if mangled else shortened(names)
    jobs = [(holder, one.name) for one in found for holder in one.images]
    documents = []
    # LLVM reads IR in a fork, which must not happen beside other threads.
    has_ir = any(holder.code in ("bitcode", "ir") for holder, _ in jobs)
    texts = map(attempt, jobs) if has_ir else in_order(attempt, jobs, lead=1)
    for (holder, name), text in zip(jobs, texts, strict=True):
        if isinstance(text, OffbinError):
            terminal.report_error(text)
            status = ERROR
        elif json:
            place = {"image": holder.index, "target": holder.target, "code": holder.code}
            documents.append({"name": name, "demangled": demangle(name), **place, "text": text})
        else:
            heading = [_heading(holder, titles[name])] if len(jobs) > 1 else []
            terminal.print_lines([*heading, *_lines(text), *([""] if heading else [])])
    if json:
        terminal.print_json(file=file, dumps=documents)
    return status


def _heading(image: Image, kernel: str) -> str:
    title = f"==== image {image.index}, {image.target} ({image.code_type.suffix[1:]}): {kernel}"
    return terminal.styled(terminal.safe(title), terminal.BOLD)


def _lines(text: str) -> list[str]:
    """Return the lines of some code, with all control characters but tabs escaped."""
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return ["\t".join(map(terminal.safe, line.split("\t"))) for line in lines]
