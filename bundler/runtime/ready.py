"""Binding in code that is past LLVM IR: SPIR-V, PTX and native code."""

import os
import tempfile
from typing import NamedTuple

from ...formats.base.errors import within
from ...formats.code.spirv_module import SpirvModule
from ..model import constants
from ..model.image import Image
from ..system import toolchain
from ..system.output import write_file
from .bindings import Request


class Ready(NamedTuple):
    """An image's code with its specialization constants set."""

    code: bytes
    defaults: bytes  # the values of all its constants, back to back
    emulated: bytes  # the same if the kernel reads them from a buffer, and else empty


def set_constants(wanted: Request, image: Image, freeze: bool = False) -> Ready:
    """Return the image's code with the wanted constants as defaults, or with `freeze`, final."""
    code = image.payload.read()
    with within(image.origin):
        module = SpirvModule(code) if image.code == "spirv" else None
        native = module.constant_types() if module else {}
        defaults = constants.defaults_with(image, wanted.constants, native)
        if not (module and native):
            return Ready(code, defaults, defaults)
        special = wanted.choice.constants.get(image, {})
        values = constants.by_id(image, defaults, wanted.constants, special)
        return Ready(module.with_constants(values, freeze), defaults, b"")


def translated(translator: str, code: bytes) -> bytes:
    """Return SPIR-V as bitcode. `translator` is the path of llvm-spirv."""
    with tempfile.TemporaryDirectory() as folder:
        write_file(path := os.path.join(folder, "image.spv"), [code])  # it reads no pipe
        options = ["-r", "--spirv-target-env=SPV-IR", "--spirv-builtin-format=function", "-o", "-"]
        return toolchain.run([translator, *options, path])
