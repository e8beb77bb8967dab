"""One kernel's code, and what it calls, as text."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ...formats.base.errors import FormatError, UnsupportedError, UsageError, within
from ...formats.base.graph import reached
from ...formats.base.region import Region, decode_name
from ...formats.code import kinds, listings, ptx_statements
from ...formats.elf.file import SectionTable
from ...formats.elf.references import References
from ..model.image import Image
from ..model.names import short_name
from ..model.payload import Payload
from ..system.disassemblers import IGA, INPUT, NVDISASM, SPIRV_DIS, holding
from . import dump_objdump, dump_pointers


def dump(image: Image, kernel: str) -> str:
    """Return the code of a kernel, and of every function that it calls, as text.

    PTX and LLVM IR need no other program. Other code needs its vendor's disassembler: `spirv-dis`,
    `nvdisasm`, `llvm-objdump` or `iga64`. If the image has code for several processors, a comment
    names each. If the code may call through a pointer, a comment says so, since such a callee is
    shown only if the code names it.

    Args:
        image: an image that holds the kernel.
        kernel: the kernel's mangled name, as in `Image.kernels`.

    Raises:
        UsageError: the image has no such kernel.
        UnsupportedError: the disassembler is not installed, or there is none for this kind of code.
        FormatError: the code is damaged.
        OffbinError: the disassembler failed.
    """
    with within(image.origin):
        code = image.payload.region()
        if kernel not in image.kernels_in(code):
            raise UsageError(f"has no kernel {short_name(kernel)}")
        texts = [
            f"// {title}\n{text}" if title else text
            for title, member in _members(image.code_type, code)
            if (text := _text(image, member, kernel))
        ]
        if not texts:
            raise FormatError(f"lists {short_name(kernel)}, but has no code for it")
    return "\n".join(texts)


def _members(kind: kinds.Code, code: Region) -> Iterator[tuple[str, Region]]:
    """Yield the code for each processor after its title, which is "" if that is the whole."""
    from ...formats.offload import bundle

    if kind is kinds.FATBIN:
        from ...formats.code import cubin, fatbin, ptx

        for is_ptx, member in fatbin.codes(code):
            yield f"{ptx.processor(member)} ptx" if is_ptx else cubin.processor(member), member
    elif kind is kinds.INTEL_GPUS:
        from ...formats.code import intel_gpu

        yield from zip(intel_gpu.processors(code), intel_gpu.binaries(code), strict=True)
    elif code.head(len(bundle.MAGIC)) == bundle.MAGIC:
        entries, _ = bundle.parse(code.slice, len(code))
        yield from ((e.id, code.slice(e.offset, e.size, e.id)) for e in entries if e.size)
    else:
        yield "", code


def _text(image: Image, code: Region, kernel: str) -> str:
    """Return the text of a kernel in code for one processor; "" if it is not there."""
    kind = kinds.identify(code.head(kinds.HEAD_SIZE))
    if kind is kinds.UNKNOWN:  # such as PTX after a long comment
        kind = image.code_type
    if kind in (kinds.BITCODE, kinds.IR_TEXT):
        from ..ir.listing import kernel_text

        text = kernel_text(replace(image, payload=Payload(code)), kernel)
    elif kind in _WRITERS:
        text = _WRITERS[kind](code, kernel)
    else:
        raise UnsupportedError(f"there is no disassembler for {kind.name} code")
    return dump_pointers.note(kind, text) + text


def _of_cubin(code: Region, kernel: str) -> str:
    references = References(code)
    if not (root := references.named(kernel)):
        return ""
    rows = [str(one.row) for one in reached([root], references.referred_to) if one.is_code]
    with holding(code) as folder:
        options = ["--print-code", "--cuda-function-index", ",".join(rows)]
        return NVDISASM.run([*options, INPUT], folder)


def _of_spirv(code: Region, kernel: str) -> str:
    from ...formats.code import spirv, spirv_functions

    entries = spirv.kernels(code)
    if kernel not in entries:
        return ""
    functions = spirv_functions.Functions(code)
    with holding(Region(functions.cut(functions.symbols[kernel]))) as folder:
        text = SPIRV_DIS.run(["--no-color", INPUT], folder)
    note = "; without Intel's decorations of global variables, which spirv-dis cannot read\n"
    return note * functions.has_preview + listings.of_spirv(text, entries.index(kernel))


def _of_intel_gpu(code: Region, kernel: str) -> str:
    from ...formats.code import intel_gpu, intel_isa

    texts = []
    for name, instructions in intel_isa.functions(code, kernel):
        with holding(instructions) as folder:
            text = IGA.run(["--disassemble", f"-p={intel_isa.platform(code)}", INPUT], folder)
        lines = text.split("\n")
        while lines and lines[-1].strip() in ("", "illegal"):  # the zeros after the code
            lines.pop()
        texts.append("\n".join([f"// {name}", *lines, ""]))
    if not texts and (module := intel_gpu.ir(code)):
        return _of_spirv(module, kernel)
    return "\n".join(texts)


def _of_intel_cpu(code: Region, kernel: str) -> str:
    if not (machine_code := SectionTable(code).named(".ocl.obj")):
        raise FormatError("the OpenCL CPU image has no section .ocl.obj")
    return dump_objdump.kernel_text(machine_code, kernel)


def _of_amd_assembly(code: Region, kernel: str) -> str:
    return listings.of_amd_assembly(decode_name(code.read()), kernel)


_WRITERS: dict[kinds.Code, Callable[[Region, str], str]] = {
    kinds.PTX: ptx_statements.kernel_text,
    kinds.CUBIN: _of_cubin,
    kinds.SPIRV: _of_spirv,
    kinds.AMDGPU: dump_objdump.kernel_text,
    kinds.AMDGPU_ASSEMBLY: _of_amd_assembly,
    kinds.INTEL_GPU: _of_intel_gpu,
    kinds.INTEL_CPU: _of_intel_cpu,
    kinds.HOST_ELF: dump_objdump.kernel_text,
}
