"""The formats that `wrap` writes.

The objects that register their images have their rows here and not in `containers`, because their
constructors are compiled by `ir`, which lies above that package.
"""

from ..containers.format import Format, Writer
from ..containers.rows import FORMATS


def _hip_object() -> Writer:
    from ...formats.offload.runtimes import HIP
    from ..containers.bundle import write
    from .registering import ObjectWriter

    return ObjectWriter(HIP, write)


def _cuda_object() -> Writer:
    from ...formats.offload.runtimes import CUDA
    from ..containers.cuda import write
    from .registering import ObjectWriter

    return ObjectWriter(CUDA, write)


def _openmp_object() -> Writer:
    from ...formats.offload.runtimes import OPENMP
    from ..containers.offload_binary import write
    from .registering import ObjectWriter

    return ObjectWriter(OPENMP, write)


_OBJECTS = (
    Format("hip", writer=_hip_object, runtime="rocm", registers=True),
    Format("cuda", writer=_cuda_object, runtime="cuda", registers=True),
    Format("openmp", writer=_openmp_object, registers=True),
)
OUTPUTS = {row.name: row for row in (*FORMATS, *_OBJECTS) if row.writer}
