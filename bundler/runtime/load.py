"""Programs: a kernel built for a live device, cached by content, and ready to launch."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from numbers import Integral
from typing import Any

from ...formats.base.errors import OffbinError, UsageError, within
from ..model.names import short_name
from ..resolving.resolution import Resolution
from ..targets.device import Device
from . import fences, stored
from .arguments import Local, Signature
from .backends import Backend, Built, backend_of
from .bindings import Functions, Request, Transform, request
from .plans import MAX_REMEMBERED, Plan
from .ranges import Extent, Size3, launch_range
from .source_call import SourceCall
from .variables import Variables

_MAX_IN_MEMORY = 256
_UNCHANGING = (Integral, tuple, type(None))
_recent: dict[Hashable, "tuple[Built, Program | None]"] = {}
_recent_lock = threading.Lock()


class Program:
    """A kernel that is built for a device and ready to launch, as `load()` returns it.

    Each program has its own constants, functions and device variables. Threads may share a program;
    launches that pass host buffers then take turns.

    Attributes:
        kernel: the kernel's mangled name.
        device: the `Device` of this machine that it runs on.
        parameters: a tuple with the kind and size of each parameter that the built code takes. It
            prints as a signature, with the names by which arguments can be passed.
    """

    def __init__(self, wanted: Request, built: Built, device: Device, context: Any = None) -> None:
        self.kernel, self.device = wanted.kernel, device
        bound = built.bound
        self._name = short_name(wanted.kernel)
        self._required = wanted.choice.requirements.work_group_size
        self._signature = Signature(wanted.images[0], wanted.kernel, bound, device.name)
        self._source = SourceCall(self.kernel, bound, self._signature)
        self.parameters, self._plain = self._source.parameters, self._source.plain
        self._storages = bound.variables
        self._alignments = [contents.alignment for contents in bound.contents]
        if context is None:
            self._loaded = backend_of(device.backend).load(built, wanted.kernel, device)
        else:
            from . import opencl

            self._loaded = opencl.load(built, wanted.kernel, device, context)
        self._plans: dict[tuple[type, ...], Plan] = {}
        self._ranges: dict[Hashable, tuple[Size3, Size3 | None]] = {}

    def __repr__(self) -> str:
        return f"<Program {self._name} on {self.device.name}>"

    @property
    def function(self) -> Any:
        """The CUDA function or pyopencl kernel, for other libraries. It keeps the code loaded."""
        return self._loaded.function

    @property
    def code(self) -> bytes:
        """The linked code. On `cuda`, CuPy's `RawModule` can load it; on `opencl`, it is SPIR-V."""
        return self._loaded.code

    @property
    def variables(self) -> Variables:
        """The `device_global` variables that the kernel uses, as a mapping by name.

        Each has `read()`, which returns its value, and `write(value)`, which takes a number, a list
        or a buffer. Both act after all earlier launches.
        """
        return Variables(self._storages, self._loaded)

    def launch(
        self,
        items: Extent,
        *arguments: Any,
        group: Extent | None = None,
        stream: Any = None,
        **captures: Any,
    ) -> None:
        """Run the kernel over a range of work-items.

        The call waits for the kernel to finish if any argument is a buffer in host memory. If all
        buffers are in the device's memory, it returns without waiting.

        Args:
            items: the number of work-items: a number, or up to three in SYCL's order, where the
                last varies fastest.
            *arguments: the kernel's arguments: either all those of the source, or only those that
                the compiler kept. Each is a number, the bytes of a structure, a buffer such as a
                numpy array, an array in the device's memory, None for a null pointer, or a `Local`.
                For an accessor, pass one array.
            group: the work-group size, in the same form as `items`. The default is the size that
                the kernel requires, or else the back end's choice.
            stream: a CUDA stream of any library, its handle, or a pyopencl queue. The default is
                that of the device arrays.
            **captures: further arguments, by the names that `parameters` prints. A name that
                clashes gets an underscore, so a capture called `stream` is passed as `stream_`.

        Raises:
            UsageError: an argument or the range does not suit the kernel, or the kernel writes to a
                read-only buffer.
            OffbinError: the driver reports a failure.
        """
        if captures or len(arguments) not in self._plain:
            self._source.call(self.launch, items, arguments, captures, group=group, stream=stream)
            return
        try:
            types = tuple(map(type, arguments))
            plan = self._plans.get(types) or self._plan(types, arguments)
            try:
                total, local = self._ranges[items, group]
            except (KeyError, TypeError):  # a list is no key
                total, local = self._range(items, group)
            plan.launch(arguments, total, local, stream)
        except OffbinError as error:  # `within` would add a tenth to a small launch
            error.at(self._name)
            raise

    def _plan(self, types: tuple[type, ...], like: Sequence[Any]) -> Plan:
        if len(self._plans) >= MAX_REMEMBERED:
            self._plans.clear()
        return self._plans.setdefault(types, Plan(self._signature, self._loaded, like))

    def _range(self, items: Extent, group: Extent | None) -> tuple[Size3, Size3 | None]:
        checked = launch_range(items, group, self._required, self.device)
        if len(self._ranges) >= MAX_REMEMBERED:
            self._ranges.clear()
        if isinstance(items, _UNCHANGING) and isinstance(group, _UNCHANGING):
            self._ranges[items, group] = checked
        return checked

    def launch_fenced(
        self,
        side: fences.Side,
        items: Extent,
        arguments: Sequence[Any],
        group: Extent | None,
        captures: Mapping[str, Any] | None = None,
    ) -> None:
        """Launch with one side of each buffer, which must be writable, against unmapped memory.

        A kernel that crosses it ends the process or the device's context, so only `supervised`
        calls this.
        """
        if captures or len(arguments) not in self._plain:

            def launch(items: Extent, *spelled: Any) -> None:
                self.launch_fenced(side, items, spelled, group)

            self._source.call(launch, items, arguments, captures or {})
            return
        backend = backend_of(self.device.backend)
        with within(self._name), ExitStack() as stack:
            bound = self._signature.bind(arguments)
            total, local = launch_range(items, group, self._required, self.device)
            for position, number in self._signature.numbers(len(arguments)).items():
                view, alignment = bound[position], self._alignments[position]
                if isinstance(view, Local) and self.device.backend == "host":
                    view = memoryview(bytearray(view.size))  # there it is ordinary memory
                if isinstance(view, memoryview):
                    block = stack.enter_context(backend.fenced_block(self.device, len(view)))
                    place = fences.placed(view, number, block, side, alignment)
                    bound[position] = stack.enter_context(place)
            self._loaded.launcher(list(map(type, bound)))(bound, total, local, None)


def load(
    choice: Resolution,
    *,
    constants: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
    arguments: Mapping[int, Any] | None = None,
    transform: Transform | None = None,
    context: Any = None,
) -> Program:
    """Build a kernel for a device of this machine, and return it ready to launch.

    The kernel is first linked with its add-ons and imports. Builds are cached in memory and on
    disk.

    Args:
        choice: the result of `resolve()` for the kernel and the device. If that device is a profile
            such as `pvc`, the kernel runs on `host` with the profile's add-ons.
        constants: values for specialization constants, by source name or mangled name. A value is a
            number, a list of a composite's scalars, or bytes.
        functions: what to call in place of each placeholder function, by the placeholder's name. A
            value is the name of a device function, the path of an IR file, a `Definition`, or a
            list of these to call in turn.
        arguments: numbers to compile into the kernel as constants, by the position of the argument
            in the source, from 0. A launch must still pass the same values.
        transform: a function that is given the linked module, as llvmlite's `ModuleRef`, before it
            is optimized. It may edit the module, or return another module or IR text. A build with
            a transform is never cached.
        context: for an OpenCL device, the one pyopencl context that the program is to run in. The
            default is the context of each launch's arrays.

    Returns:
        The program. Call `Program.launch()` to run it.

    Raises:
        UsageError: the kernel does not run on the device, or a constant, function or argument does
            not suit it.
        UnsupportedError: the kernel uses something that the back end does not provide.
        OffbinError: the code is damaged, or LLVM or the driver cannot build it.
    """
    wanted = request(choice, constants, functions, arguments, transform)
    device = choice.device if choice.device.backend else Device.named("host")
    backend = backend_of(device.backend)
    if context is not None and device.backend != "opencl":
        raise UsageError(f"a context is for OpenCL devices, not for {device.name}")
    if transform is not None:  # no key can hold what a function does
        built = backend.build(wanted, device)
        program = Program(wanted, built, device, context)
    else:
        built, program = _cached(wanted, backend, device)
        if context is not None:  # the shared program serves any context
            program = Program(wanted, built, device, context)
    wanted.warn_of_unused(built.bound.absent)
    return program


def _cached(wanted: Request, backend: Backend, device: Device) -> tuple[Built, Program]:
    """Return the built kernel and its program, from memory or from disk if they are there.

    A kernel with device variables gets a new program each time, which shares only the code.
    """
    key = stored.key_for(wanted, device)
    built, program = _recent.get(key, (None, None))
    if built is None:
        built = stored.built(key, wanted, backend, device)
    program = program or Program(wanted, built, device)
    with _recent_lock:
        _recent.pop(key, None)
        _recent[key] = built, None if built.bound.has_state else program
        if len(_recent) > _MAX_IN_MEMORY:
            del _recent[next(iter(_recent))]
    return built, program
