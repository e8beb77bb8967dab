"""What a back end gives for a kernel that it has loaded, and how it takes a launch's arguments.

Launches repeat, so all that depends only on the types of the arguments is done once: the back end
picks an `Adaptor` for each type of device array, and plans a `Launch` for each list of `Form`s.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

from .ranges import Size3


class Layout(NamedTuple):
    """What the checks need to know of an array in a device's memory.

    Attributes:
        element: the type of its elements as in numpy's `dtype.str`, such as "<f4", or "bfloat16".
            It is empty for raw memory.
        alignment: the largest power of two that divides its address; 0 if that is null, and None if
            the back end hides it.
    """

    element: str
    size: int  # in bytes
    is_contiguous: bool = True
    is_read_only: bool = False
    alignment: int | None = None


class Adaptor(NamedTuple):
    """The way to take one type of device array.

    Attributes:
        read: takes an array and the caller's `stream`. It returns what the `Launch` gets for the
            array, and its traits. It runs at each launch, so it must be quick.
        layout: returns the layout for these traits, or raises a UsageError if the memory is not
            this device's. None means that this array is to be taken as a host buffer. It runs only
            for traits that have not passed the checks before.
    """

    read: Callable[[Any, Any], tuple[Any, Hashable]]
    layout: Callable[[Any], Layout | None]


# What a parameter gets: the result of an adaptor, or else a value of this type. That is `bytes` to
# pass by value, a writable `memoryview` of bytes, `Local`, `Placed`, or `NoneType` for null.
Form = Adaptor | type

# Takes a new list of each parameter's checked value, the range, the work-group size, and the
# caller's `stream` or None. With a `memoryview` or a `Placed`, or with neither a device array nor a
# stream, it waits, and copies the views back. Threads may call it at once. Each of its `bytes` has
# the same size at every call.
Launch = Callable[[list[Any], Size3, Size3 | None, Any], None]


class Loaded(Protocol):
    """A kernel on its device. It stays loaded while this, its `function` or a `Launch` lives."""

    @property
    def function(self) -> Any:
        """The driver's own object for the kernel."""

    @property
    def code(self) -> bytes:
        """The linked code, in a form that other libraries load."""

    def adaptor(self, value: Any) -> Adaptor | None:
        """Return the adaptor for all values of this one's type, if they are the device's arrays."""

    def launcher(self, forms: Sequence[Form]) -> Launch:
        """Plan the launches whose arguments have these forms."""

    def read_variable(self, name: str, size: int) -> bytes:
        """Return the first bytes of a variable in the code, after all launches so far."""

    def write_variable(self, name: str, data: bytes) -> None:
        """Set the first bytes of a variable in the code, after all launches so far."""
