"""An array as the four arguments of a SYCL accessor: a pointer, two ranges and an offset."""

from typing import Any, NamedTuple

from ...formats.base.errors import UsageError
from ...formats.code.scalars import LOCAL, Slot
from ..model.values import view_of
from .arguments import Local
from .ranges import WORD, packed

PARTS = 3  # after the pointer come the range that is accessed, that of the memory, and the offset
_OFFSET = 3


class Accessor(NamedTuple):
    """What a kernel's code shows of one accessor."""

    pointer: Slot
    element: int | None  # its size, where that is exactly known
    dimensions: int  # 0 if only the pointer is left
    parts: tuple[int, ...]  # those that the compiler kept, counted from the pointer

    def fill(self, arguments: list[Any], place: int, array: Any) -> None:
        """Put an array, and the ranges and offset that cover all of it, into `arguments`."""
        arguments[place] = array
        if self.pointer.kind == LOCAL and not isinstance(array, Local):
            shape, size = layout_of(array)
            for extent in shape:
                size *= extent
            arguments[place] = Local(size)
        extents = b""
        for part in self.parts:
            if part == _OFFSET:
                arguments[place + part] = bytes(WORD * self.dimensions)
            else:
                arguments[place + part] = extents = extents or packed(self._shape(array))

    def _shape(self, array: Any) -> tuple[int, ...]:
        """Return the accessor's range, which counts its own elements and not the array's."""
        if array is None:
            return (0,) * self.dimensions
        if isinstance(array, Local):
            if self.dimensions > 1 or not self.element or array.size % self.element:
                raise UsageError(
                    "needs a shape; give an array of the local memory's shape and type"
                )
            return (array.size // self.element,)
        shape, size = layout_of(array)
        if len(shape) == self.dimensions + 1 and shape[-1] * size == self.element != size:
            return shape[:-1]  # the rows are the elements, as for a float4
        if len(shape) != self.dimensions:
            raise UsageError(
                f"is a {self.dimensions}-dimensional accessor, but the array has the shape {shape}"
            )
        if (size != self.element) if self.element else size % (self.pointer.size or 1):
            wanted = self.element or f"a multiple of {self.pointer.size}"
            raise UsageError(f"has elements of {wanted} bytes, but the array's have {size}")
        return shape


def layout_of(array: Any) -> tuple[tuple[int, ...], int]:
    """Return the shape of an array of any library, and the size of its elements."""
    try:
        return tuple(array.shape), getattr(array, "dtype", array).itemsize
    except AttributeError:
        pass
    if interface := getattr(array, "__cuda_array_interface__", None):
        return tuple(interface["shape"]), int(interface["typestr"][2:])
    if (view := view_of(array)) is None:
        raise UsageError(f"is an accessor, but a {type(array).__name__} has no shape")
    return tuple(view.shape or ()), view.itemsize


def accessor(array: Any) -> tuple[Any, bytes, bytes, bytes]:
    """Turn an array into the four kernel arguments that a `sycl::accessor` compiles to.

    `Program.launch()` takes a plain array for an accessor if the code marks its accessors. Ordinary
    SPIR-V does not, so there write `program.launch(n, *offbin.accessor(array))`.

    Args:
        array: an array with the accessor's element type and number of dimensions.

    Returns:
        The array, the accessor's range, the memory's range and the offset. Both ranges cover the
        whole array, and the offset is zero.

    Raises:
        UsageError: `array` is not an array of one to three dimensions.
    """
    extents = packed(layout_of(array)[0])
    return array, extents, extents, bytes(len(extents))
