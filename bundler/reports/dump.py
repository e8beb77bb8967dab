"""One kernel's code, and what it calls, as text."""

from ...formats.base.errors import FormatError, UnsupportedError, UsageError, within
from ...formats.base.graph import reached
from ...formats.code import kinds, ptx_statements
from ...formats.elf.references import References
from ..model.image import Image
from ..system.disassemblers import INPUT, NVDISASM, holding


def dump(image: Image, kernel: str) -> str:
    """Return a kernel's code and that of all it calls, as text.

    Args:
        image: an image that holds the kernel.
        kernel: the kernel's mangled name.
    """
    with within(image.origin):
        if kernel not in image.kernels:
            raise UsageError(f"has no kernel {kernel}")
        kind, code = image.code_type, image.payload.region()
        if kind is kinds.PTX:
            return ptx_statements.kernel_text(code, kernel)
        if kind in (kinds.BITCODE, kinds.IR_TEXT):
            from ..ir.listing import kernel_text

            return kernel_text(image, kernel)
        if kind is not kinds.CUBIN:
            raise UnsupportedError(f"there is no disassembler for {kind.name} code")
        references = References(code)
        if not (root := references.named(kernel)):
            raise FormatError(f"has no code for {kernel}")
        rows = [str(one.row) for one in reached([root], references.referred_to) if one.is_code]
        with holding(code) as folder:
            return NVDISASM.run(["-c", "-fun", ",".join(rows), INPUT], folder)
