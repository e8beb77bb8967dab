"""Whether the local memory that a SYCL kernel declares fits the device.

What a launch adds, as through a `local_accessor`, is in no image. A compiler that knows its GPU
refuses too much by itself, so only SPIR-V is judged.
"""

from collections.abc import Sequence

from ...formats.base.errors import within
from ...formats.code import kinds
from ..model.image import Image
from ..model.names import demangle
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
    main = images[0]
    # Code that was compiled ahead for a CPU is checked only at its launch, as SPIR-V is.
    is_cpu = "cpu" in device.aspects
    source = next((i for i in (images if is_cpu else [main]) if i.code_type is kinds.SPIRV), None)
    if source is None:
        return None
    source.payload.undefined()
    if not source.payload.findings.has_local_variables:
        return None
    sizes = files.remembered(_sizes, source)
    # Intel's GPU driver refuses a whole module for its neediest kernel.
    name = max(sizes, key=sizes.__getitem__, default=kernel) if "gpu" in device.aspects else kernel
    limit = device.local_memory_size
    if sizes.get(name, 0) <= (limit or _GUARANTEED):
        return None
    need = f"{sizes[name]} bytes of local memory"
    need += "" if sizes[name] == sizes.get(kernel) else f" for {demangle(name)}"
    if limit is None:
        return f"needs {need}, which is not known for {device.name}"
    return Problem(Cause.LOCAL_MEMORY, main, need, str(limit), device.name)


def _sizes(image: Image) -> dict[str, int]:
    from ...formats.code.spirv_module import SpirvModule

    with within(image.origin):
        return SpirvModule(image.payload.read()).local_memory()
