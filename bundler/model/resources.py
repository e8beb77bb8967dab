"""What kernels take of a GPU: registers, memory, spills and launch bounds."""

from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.code import kinds, resources
from ...formats.code.usage import Resources as Resources
from .builds import Build, builds, with_code
from .image import Image

UNKNOWN = Resources()
# Their readers of resources find every kernel, so no pass is needed for the names.
_NAME_THEIR_KERNELS = (kinds.CUBIN, kinds.PTX)


def resources_by_build(
    image: Image, data: Region | None = None
) -> list[tuple[Build, dict[str, Resources]]]:
    """Return each build of an image, with its kernels' resources by mangled name.

    Args:
        image: an image. Intel's archives, and fatbins or bundles in SYCL images, have many builds.
        data: its unpacked code, if that is at hand.

    Raises:
        FormatError: the code is damaged.
    """
    code = image.payload.region() if data is None else data
    found = []
    with within(image.origin):
        if (
            image.symbols is None
            and not image.properties
            and image.code_type in _NAME_THEIR_KERNELS
        ):
            return [(builds(image, code)[0], resources.of_code(image.code_type, code))]
        names = image.kernels_in(code)
        for build, member in with_code(image, code):
            stated = resources.of_code(build.code_type, member) if member and names else {}
            found.append((build, {name: stated.get(name, UNKNOWN) for name in names}))
    return found


def resources_of(image: Image, data: Region | None = None) -> dict[str, Resources]:
    """Return the resources of each kernel of an image, by mangled name.

    An image with machine code for several GPUs gives, for each kernel, the build that spills most,
    or else takes most stack and registers. `resources_by_build` has them all.

    Args:
        image: an image.
        data: its unpacked code, if that is at hand.

    Raises:
        FormatError: the code is damaged.
    """
    found = resources_by_build(image, data)
    tables = [table for build, table in found if not build.is_ir] or [table for _, table in found]
    if len(tables) == 1:
        return tables[0]
    return {name: max((table[name] for table in tables), key=_weight) for name in tables[0]}


def _weight(one: Resources) -> tuple[int, ...]:
    return one.spill_count or 0, one.spills is None, one.stack_bytes or 0, one.registers or 0
