"""Whether the local memory that a SYCL kernel declares fits the device.

What a launch adds, as through a `local_accessor`, is in no image. A compiler that knows its GPU
refuses too much by itself, so native GPU code is not judged.
"""

from collections.abc import Sequence

from ...formats.base.errors import within
from ...formats.code import kinds
from ..model.image import Image
from ..targets.device import Device
from .index import SearchPath
from .problem import Cause, Problem

REMEDY = "make its arrays in local memory smaller"
_GUARANTEED = 32 << 10  # by SYCL 2020, for every device but a custom one


def excess(
    files: SearchPath, device: Device, kernel: str, images: Sequence[Image]
) -> Problem | str | None:
    """Return the problem, or the words for a doubt, or None if the kernel's memory fits.

    `images` are those of the kernel that the device could load, the taken one first.
    """
    main, limit = images[0], device.local_memory_size
    # Code that was compiled ahead for a CPU is checked only at its launch, as SPIR-V is.
    usable = images if main.code_type is kinds.INTEL_CPU else [main]
    is_exact = True
    if source := next((image for image in usable if image.code_type is kinds.SPIRV), None):
        source.payload.undefined()  # the same look at its start shows whether it has any
        has_any = source.payload.findings.has_local_variables
        sizes, most = files.remembered(_by_kernel, source) if has_any else ({}, 0)
        # Intel's GPU driver refuses a whole module for its neediest kernel.
        size = most if "gpu" in device.aspects else sizes.get(kernel, 0)
        whose = "" if size == sizes.get(kernel) else " for another of its kernels"
    elif main.code_type in (kinds.INTEL_CPU, kinds.BITCODE) and not main.before_link:
        size, is_exact = files.remembered(_in_all, main), len(main.kernels) == 1
        whose = "" if is_exact else " for all its kernels together"
    else:
        return None
    if size <= (limit or _GUARANTEED):
        return None
    need = f"{size} bytes of local memory{whose}"
    if limit is None:
        return f"needs {need}, which is not known for {device.name}"
    problem = Problem(Cause.LOCAL_MEMORY, main, need, str(limit), device.name)
    return problem if is_exact else problem.reason


def _by_kernel(image: Image) -> tuple[dict[str, int], int]:
    """Return the bytes that each kernel of SPIR-V needs, and the most that any does."""
    from ...formats.code.spirv_module import SpirvModule

    with within(image.origin):
        sizes = SpirvModule(image.payload.read()).local_memory()
    return sizes, max(sizes.values(), default=0)


def _in_all(image: Image) -> int:
    """Return the sum over an image's bitcode, in which only the bodies show who uses what."""
    from ...formats.code.cpu_image import opencl_ir
    from ...formats.llvm import local_memory

    with within(image.origin):
        code = image.payload.region()
        return local_memory.size(code if image.code_type is kinds.BITCODE else opencl_ir(code))
