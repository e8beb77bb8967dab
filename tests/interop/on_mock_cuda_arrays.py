"""Run by test_mock_cuda.py: launches on device arrays, and their streams."""

import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver

import offbin
from offbin.bundler.runtime.cuda_driver import activated, call
from support import FIXTURES, arrays
from support.arrays import Capsules, Interface, LegacyCapsules
from support.cuda_kernels import ready
from support.loading import images, load

LEGACY = 1


def allocate(device=0):
    with activated(device):
        return int(call(driver.cuMemAlloc, 256))


def new_program():
    """Its kernel reads floats from the first argument, and writes them to the second."""
    return load(images("fuse/operators.bc", imports=True), "fused", functions={"chain": ["twice"]})


@pytest.fixture
def program(mock):
    made = new_program()
    mock.calls()
    return made


@pytest.fixture
def memory(mock):
    address = allocate()
    mock.calls()
    return address


class CupyArray:
    def __init__(self, address, dtype="f4", device=0, is_contiguous=True):
        self.data = SimpleNamespace(ptr=address, device_id=device)
        self.dtype, self.nbytes, self._c_contiguous = np.dtype(dtype), 16, is_contiguous


class TorchType:
    is_signed, is_complex, is_floating_point, itemsize = True, False, True, 4


class Tensor(Capsules):
    dtype, nbytes, device = TorchType(), 16, type("device", (), {"type": "cpu"})()

    def __init__(self, address, is_cuda=True):
        super().__init__(address, (arrays.CUDA if is_cuda else arrays.CPU, 0))
        self.data_ptr, self.is_cuda, self.get_device = lambda: address, is_cuda, lambda: 0
        self.is_conj = self.is_neg = lambda: False
        self.is_contiguous = lambda: True


@pytest.fixture
def current(monkeypatch):
    """Stand in for torch and CuPy, and return their current streams."""
    streams = SimpleNamespace(torch=0, cupy=0)
    torch, cupy = type(sys)("torch"), type(sys)("cupy")
    torch.Tensor, torch.version = Tensor, SimpleNamespace(hip=None)
    torch.bfloat16 = torch.bool = None
    torch._C = SimpleNamespace(_cuda_getCurrentRawStream=lambda device: streams.torch)
    cupy.ndarray, cupy.cuda = CupyArray, SimpleNamespace(runtime=SimpleNamespace(is_hip=False))
    cupy.cuda.get_current_stream = lambda device: SimpleNamespace(ptr=streams.cupy)
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return streams


def steps(mock):
    return [(one["call"].removeprefix("cu"), one.get("stream")) for one in mock.calls("cu")
            if not one["call"].startswith("cuFunc")]  # fmt: skip


def addresses(launch):
    return [int.from_bytes(one, "little") for one in launch["parameters"]]


@pytest.mark.parametrize(
    "make", [Tensor, CupyArray, Capsules, LegacyCapsules, lambda at: Interface(address=at)]
)
def test_memory_is_taken_as_it_is_with_no_wait(mock, current, program, memory, make):
    for offset in (16, 32, 48):
        program.launch(4, make(memory), make(memory + offset))
        assert addresses(mock.launch()) == [memory, memory + offset]
    program.launch(4, make(memory), make(memory))
    assert not [name for name in mock.names() if "Mem" in name or "Synchronize" in name]


def test_byte_offset_and_handshake(mock, program, memory):
    x, y = Capsules(memory, offset=8), LegacyCapsules(memory, offset=24)
    program.launch(4, x, y)
    program.launch(4, x, y, stream=70)
    assert x.streams == y.streams == [LEGACY, 70]
    assert addresses(mock.launch()) == [memory + 8, memory + 24]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda at: Capsules(at, (arrays.CUDA, 1)), "memory of cuda:1, but .* runs on cuda:0"),
        (lambda at: Capsules(at, (arrays.ROCM, 0)), "memory of rocm:0"),
        (lambda at: Capsules(at, element=arrays.F64), "of f32, but one of f64"),
        (lambda at: Capsules(at, element=arrays.BFLOAT16), "one of bfloat16"),
        (lambda at: Capsules(at, shape=(2, 2), strides=(1, 2)), "must be contiguous"),
        (lambda at: Capsules(at, flags=1), "is read-only, but the kernel writes to it"),
        (lambda at: Capsules(at, offset=2), "must start at a multiple of 4 bytes"),
        (lambda at: Capsules(0), "has no memory"),
        (lambda at: Interface(address=allocate(1)), "memory of cuda:1"),
        (lambda at: Interface(address=64), "is not memory that CUDA knows"),
        (lambda at: Interface(address=at, typestr="|b1"), "one of i8"),
        (lambda at: Interface(address=at, typestr="<c16"), "one of f64"),
        (lambda at: Interface(address=at, typestr=">f4"), "byte order"),
        (lambda at: Interface(address=at, strides=(8,)), "must be contiguous"),
        (lambda at: Interface(address=0, shape=(0,)), "is an empty buffer"),
        (lambda at: Interface(data=(at, True)), "is read-only, but the kernel writes to it"),
        (lambda at: Interface(address=at, mask=Interface(address=at)), "has a mask"),
        (lambda at: Interface(address=at, stream=0), "names stream 0"),
        (lambda at: Interface(data=None), "its memory cannot be had"),
        (lambda at: CupyArray(at, "i4"), "one of i32"),
        (lambda at: CupyArray(at, device=1), "memory of cuda:1"),
        (lambda at: CupyArray(at, is_contiguous=False), "must be contiguous"),
    ],
)
def test_wrong_array_after_a_right_one(mock, current, program, memory, make, message):
    for right in (Capsules(memory), Interface(address=memory), CupyArray(memory)):
        program.launch(4, None, right)
    mock.calls()
    with pytest.raises(offbin.UsageError, match=f"^__sycl_kernel_fused: argument 1: .*{message}"):
        program.launch(4, None, make(memory))
    assert not mock.calls("cuLaunch")


@pytest.mark.parametrize(
    "keys",
    [
        {"typestr": "<c8"},
        {"typestr": "|V12"},
        {"shape": (1, 4, 1), "strides": (0, 4, 96)},
        {"shape": ()},
    ],
)
def test_right_read_only_input(mock, program, memory, keys):
    program.launch(1, Interface(data=(memory, True), **keys), None)
    assert addresses(mock.launch()) == [memory, 0]


def test_built_code_takes_arrays_where_a_pointer_fits(mock, current, memory):
    program = load(ready(FIXTURES / "cuda/axpy_sm80.ptx"))
    for factor in np.float32([2, 3]):
        program.launch(4, factor, CupyArray(memory + 4), CupyArray(memory))
        launch = mock.launch()
        assert launch["parameters"][0] == factor.tobytes()
        assert addresses(launch)[1:] == [memory + 4, memory]
    with pytest.raises(offbin.UsageError, match="argument 0: is f32, but a CupyArray"):
        program.launch(4, *[CupyArray(memory)] * 3)


@pytest.mark.parametrize(("library", "make"), [("torch", Tensor), ("cupy", CupyArray)])
def test_current_stream_is_the_default(mock, current, program, memory, library, make):
    with activated(0):
        for stream in (0, 70, 80, 0):
            setattr(current, library, stream)
            program.launch(4, make(memory), make(memory))
            assert steps(mock) == [("LaunchKernel", stream or LEGACY)]


@pytest.mark.parametrize(
    "stream",
    [
        70,
        driver.CUstream(70),
        SimpleNamespace(cuda_stream=70),
        SimpleNamespace(ptr=70, wait_event=None),
        SimpleNamespace(__cuda_stream__=lambda: (0, 70)),
    ],
)
def test_forms_of_a_stream(mock, current, program, memory, stream):
    program.launch(4, Tensor(memory), Tensor(memory), stream=stream)
    assert steps(mock) == [("LaunchKernel", 70)]


@pytest.mark.parametrize("stream", ["0", True, -1, SimpleNamespace(__cuda_stream__=lambda: (1, 7))])
def test_wrong_stream(current, program, memory, stream):
    with pytest.raises(offbin.UsageError, match="stream"):
        program.launch(4, Tensor(memory), Tensor(memory), stream=stream)


def test_two_streams_are_ordered_both_ways(mock, current, program, memory):
    current.torch, current.cupy = 70, 80
    program.launch(4, Tensor(memory), CupyArray(memory))
    before = [("EventRecord", 80), ("StreamWaitEvent", 70)]
    after = [("EventRecord", 70), ("StreamWaitEvent", 80)]
    assert steps(mock) == [*before, ("LaunchKernel", 70), *after]


def test_stream_of_the_interface(mock, program, memory):
    program.launch(4, Interface(address=memory, stream=80), None)
    assert steps(mock)[0] == ("LaunchKernel", 80)
    program.launch(4, Interface(address=memory, stream=80), None, stream=70)
    assert steps(mock)[:3] == [("EventRecord", 80), ("StreamWaitEvent", 70), ("LaunchKernel", 70)]


def test_a_host_buffer_beside_a_device_array_is_copied(mock, current, program, memory):
    current.torch, values = 70, np.ones(4, "f4")
    program.launch(4, Tensor(memory), Tensor(memory))
    for on_host in (values, Tensor(values.ctypes.data, is_cuda=False)):
        mock.calls()
        program.launch(4, Tensor(memory), on_host)
        copying = [("MemcpyHtoDAsync", 70), ("LaunchKernel", 70), ("StreamSynchronize", 70)]
        assert steps(mock) == [("MemAlloc", None), *copying, ("MemcpyDtoH", 0), ("MemFree", None)]


def test_a_lent_array_lives_until_its_work_is_done(mock, program, memory, tmp_path):
    (busy := tmp_path / "busy").touch()
    mock.set(busy_while=busy)
    array, freed = Capsules(memory), threading.Event()
    weakref.finalize(array, freed.set)
    program.launch(4, array, None)
    del array
    was_freed_early = freed.wait(0.05)
    busy.unlink()
    assert freed.wait(30)
    assert not was_freed_early


def unloads(mock, launch):
    """Return the waits and unloads that follow from launching and dropping many programs."""
    for _ in range(40):
        launch(new_program())
        mock.set()
    gc.collect()
    return [name for name in mock.names() if name in ("cuCtxSynchronize", "cuModuleUnload")]


def test_a_module_is_unloaded_only_after_a_wait(mock, current, memory):
    found = unloads(mock, lambda program: program.launch(4, Tensor(memory), None))
    assert found[0] == "cuCtxSynchronize"
    assert found.count("cuModuleUnload") >= 16


def test_a_module_in_a_graph_stays(mock, current, memory):
    def launch(program):
        with activated(0):
            for current.torch in (0, 70):
                program.launch(4, Tensor(memory), None)

    mock.set(capturing=70)
    launch(new_program())  # this load unloads what earlier tests have left
    mock.calls()
    assert not unloads(mock, launch)


def test_what_a_graph_cannot_hold_is_refused(mock, current, program, memory):
    mock.set(capturing=70)
    current.torch = 70
    with pytest.raises(offbin.UsageError, match="cannot hold a copy of a host buffer"):
        program.launch(4, Tensor(memory), np.ones(4, "f4"))
    with pytest.raises(offbin.UsageError, match="streams differ; give stream="):
        program.launch(4, CupyArray(memory), Tensor(memory))
    program.launch(4, Interface(address=memory, stream=80), Tensor(memory), stream=70)
    assert steps(mock) == [("LaunchKernel", 70)]


def test_threads_keep_their_own_arguments(mock, current, program, memory):
    def launch(index):
        with activated(index % 2):  # the other device's context is current in half of them
            for _ in range(50):
                program.launch(
                    4, CupyArray(memory + 4 * index), CupyArray(memory), stream=70 + index
                )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(launch, range(4)))
    launches = mock.calls("cuLaunchKernel")
    assert len(launches) == 200
    for one in launches:
        expected = memory + 4 * (one["stream"] - 70)
        assert one["parameters"][0] == expected.to_bytes(8, "little").hex()
