"""What code states about a kernel: its resources, its parameters and its place in the source."""

from collections.abc import Iterable
from itertools import islice
from math import prod
from typing import NamedTuple


class Resources(NamedTuple):
    """The registers and memory that a kernel needs on a GPU, and its launch bounds.

    A figure that the code does not state is None, never 0.

    Attributes:
        registers: the registers for each thread: NVIDIA's registers, AMD's VGPRs, or Intel's GRFs.
        shared_bytes: the static shared (local) memory for each block or work-group.
        stack_bytes: the private memory for each thread, which holds arrays, call frames and spills.
            Intel counts it for a hardware thread. It is also None if recursion makes it unknown.
        spill_instructions: NVIDIA only: the number of stores and loads of spilled registers.
        spilled_registers: AMD only: the number of spilled VGPRs.
        spilled_scalar_registers: AMD only: the number of spilled SGPRs.
        spill_bytes: Intel only: the space for spilled registers.
        scalar_registers: AMD only: the number of SGPRs.
        max_threads: the most threads that a block or work-group may have.
        required_threads: the shape of block or work-group that the kernel must be launched with.
        min_blocks: the number of blocks that should fit on one multiprocessor, as the PTX asks.
        max_registers: the limit on registers that the compiler was given.
        sub_group_size: AMD's wavefront size, Intel's SIMD width, or the size that the IR requires.
        callees_may_spill: True if functions that an AMD kernel calls may spill, although the counts
            here, which cover only the kernel's own function, do not show it.
    """

    registers: int | None = None
    shared_bytes: int | None = None
    stack_bytes: int | None = None
    spill_instructions: int | None = None
    spilled_registers: int | None = None
    spilled_scalar_registers: int | None = None
    spill_bytes: int | None = None
    scalar_registers: int | None = None
    max_threads: int | None = None
    required_threads: tuple[int, ...] | None = None
    min_blocks: int | None = None
    max_registers: int | None = None
    sub_group_size: int | None = None
    callees_may_spill: bool | None = None

    @property
    def spill_count(self) -> int | None:
        """How much the kernel spills, in instructions, registers or bytes; None if unknown."""
        counts = (
            self.spill_instructions,
            self.spilled_registers,
            self.spilled_scalar_registers,
            self.spill_bytes,
        )
        known = [count for count in counts if count is not None]
        return sum(known) if any(known) or (known and not self.callees_may_spill) else None

    @property
    def spills(self) -> bool | None:
        """Whether the kernel spills registers; None if the code does not tell."""
        count = self.spill_count
        return None if count is None else count > 0


class Parameter(NamedTuple):
    """One parameter of a kernel. A field is None if the code does not state it.

    Attributes:
        name: its name in the source.
        type: its type, spelled as in the source if the code records that.
        size: its size in the kernel's block of arguments, in bytes.
        offset: its offset in that block, in bytes.
    """

    name: str | None = None
    type: str | None = None
    size: int | None = None
    offset: int | None = None


class Location(NamedTuple):
    """A place in the source code. It prints as `file:line`.

    Attributes:
        file: the path of the source file, as the debug information gives it.
        line: the line's number.
    """

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Declaration(NamedTuple):
    """How a kernel is declared.

    Attributes:
        parameters: its parameters in order; None if the code does not state them.
        location: where it is defined; None without debug information.
    """

    parameters: list[Parameter] | None = None
    location: Location | None = None


def figure(value: object) -> int | None:
    """Return a count from metadata, or None for None. Raises `ValueError` for anything else."""
    if value is None:
        return None
    number = int(value) if isinstance(value, str) else value
    if not isinstance(number, int) or not 0 <= number < 1 << 64:
        raise ValueError("not a count")
    return number


def shape(values: Iterable[object] | None) -> tuple[int, ...] | None:
    """Return the three sizes of a block from metadata; None if there are none, or one is zero."""
    sizes = [figure(value) or 0 for value in islice(values or (), 3)]
    return (*sizes, 1, 1)[:3] if sizes and all(sizes) else None


def most_threads(required: tuple[int, ...] | None, limit: tuple[int, ...] | None) -> int | None:
    """Return the threads of a block of the required shape, or else of the largest."""
    sizes = required or limit
    return prod(sizes) if sizes else None
