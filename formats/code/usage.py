"""What code states about a kernel: its resources, its parameters and its place in the source."""

from collections.abc import Iterable
from itertools import islice
from math import prod
from typing import NamedTuple


class Resources(NamedTuple):
    """What a kernel takes of a GPU. A figure that the code does not state is None, never 0.

    Attributes:
        registers: of each thread: NVIDIA's registers, AMD's VGPRs, or Intel's GRFs.
        shared_bytes: the static shared or local memory of each block or work-group.
        stack_bytes: the private memory of each thread, for arrays, calls and spills. Intel counts
            it for a hardware thread. None too if recursion leaves it open.
        spill_instructions: NVIDIA's stores and loads of spilled registers.
        spilled_registers: AMD's spilled VGPRs.
        spilled_scalar_registers: AMD's spilled SGPRs.
        spill_bytes: Intel's space for spills.
        scalar_registers: AMD's SGPRs.
        max_threads: the most threads that a block or work-group may have.
        required_threads: the only shape of a block or work-group that it may be launched with.
        min_blocks: the blocks that should fit one multiprocessor, as PTX asks.
        max_registers: the limit that the compiler was given.
        sub_group_size: AMD's wavefront size, Intel's SIMD width, or the size that IR requires.
        callees_may_spill: True for an AMD kernel with a stack, in a code object with other
            functions. AMD's counts are those of the kernel's own function.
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
        """How much it spills, in its vendor's unit: instructions, registers or bytes."""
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
        """Whether it spills registers; None if the code does not tell."""
        count = self.spill_count
        return None if count is None else count > 0


class Parameter(NamedTuple):
    """One parameter of a kernel. What the code does not state is None.

    Attributes:
        name: its name in the source.
        type: its type, in the source's words where the code has them.
        size: the bytes that it takes among the arguments.
        offset: where those bytes start.
    """

    name: str | None = None
    type: str | None = None
    size: int | None = None
    offset: int | None = None


class Location(NamedTuple):
    """A place in the source."""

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
