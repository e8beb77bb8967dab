"""Run by test_backends.py, with an NVIDIA GPU, torch, CuPy, JAX and Numba."""

import gc
import os
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
import torch
from cuda.bindings import driver

import offbin
from offbin.bundler.runtime.cuda_driver import call
from support.arrays import Interface, Through
from support.loading import COUNTER, choose, images, load

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
N = 1024
BUSY = 400_000_000  # cycles: a fifth of a second


@pytest.fixture(scope="module")
def twice():
    return load(images("fuse/operators.bc", imports=True), "fused", functions={"chain": ["twice"]})


@pytest.fixture
def tensors(twice):
    """Ones and zeros. The first use of any kernel waits for the device, so that is done here."""
    x, y = torch.ones(N, device="cuda"), torch.zeros(N, device="cuda")
    twice.launch(N, y, y)
    torch.cuda._sleep(1)
    x.clone().add_(1)
    torch.cuda.synchronize()
    return x, y


def on_jax(values):
    import jax.numpy

    return jax.numpy.asarray(values)


def on_numba(values):
    from numba import cuda

    return cuda.to_device(values)


def interface_of(array):
    return Interface(array, **array.__cuda_array_interface__)


MAKERS = {
    "torch": lambda values: torch.from_numpy(values).cuda(),
    "torch parameter": lambda values: torch.nn.Parameter(torch.from_numpy(values).cuda()),
    "torch on the CPU": torch.from_numpy,
    "torch pinned": lambda values: torch.from_numpy(values).pin_memory(),
    "torch by DLPack": lambda values: Through(torch.from_numpy(values).cuda()),
    "cupy": cupy.asarray,
    "cupy by DLPack": lambda values: Through(cupy.asarray(values)),
    "cupy by the interface": lambda values: interface_of(cupy.asarray(values)),
    "jax": on_jax,
    "numba": on_numba,
    "numpy": np.asarray,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_each_library_as_the_input(twice, make):
    values = np.arange(N, dtype="f4")
    for out in (cupy.zeros(N, "f4"), torch.zeros(N, device="cuda"), torch.zeros(N), values * 0):
        twice.launch(N, make(values), out)
        assert out.tolist() == (2 * values).tolist()
    with pytest.raises(
        offbin.UsageError, match=r"argument 0: is a buffer of f32, but one of (f64|i32)"
    ):
        twice.launch(N, make(values.astype("i4" if make is on_jax else "f8")), out)


def test_numba_as_the_output(twice):
    twice.launch(N, on_numba(np.ones(N, "f4")), out := on_numba(np.zeros(N, "f4")))
    assert (out.copy_to_host() == 2).all()


def test_jax_is_read_only(twice, tensors):
    with pytest.raises(offbin.UsageError, match="argument 1: is read-only"):
        twice.launch(N, tensors[0], on_jax(np.zeros(N, "f4")))


def test_slices_are_taken_where_they_start(twice):
    for array in (torch.arange(8.0, device="cuda"), cupy.arange(8, dtype="f4")):
        twice.launch(2, array[1:3], Through(array[5:7]))
        assert array.tolist() == [0, 1, 2, 3, 4, 2, 4, 7]


def test_complex_numbers_are_pairs_of_floats(twice):
    array = torch.full((2,), 1 + 2j, device="cuda")
    twice.launch(4, array, array)
    assert array.tolist() == [2 + 4j] * 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[::2], "must be contiguous"),
        (lambda x: cupy.asarray(x).reshape(2, -1).T, "must be contiguous"),
        (lambda x: Through(x.view(2, -1).T), "must be contiguous"),
        (lambda x: x[:0], "is an empty buffer"),
        (lambda x: x.bfloat16(), "one of bfloat16 was given"),
        (lambda x: Through(x.bfloat16()), "one of bfloat16 was given"),
        (lambda x: x.bool(), "one of i8 was given"),
        (lambda x: x.to(torch.float8_e4m3fn), "one of f8 was given"),
        (lambda x: x.to(torch.complex64).conj(), "conjugated"),
        (lambda x: x.to(torch.complex64).conj().imag[:1], "negated"),
        (lambda x: x.to_sparse(), "its memory cannot be had"),
        (lambda x: x.to("meta"), "is in the memory of meta"),
        (lambda x: Interface(x, np.ones(4, "f4").ctypes.data), "not memory that CUDA knows"),
    ],
)
def test_wrong_arrays(twice, tensors, spoil, message):
    with pytest.raises(offbin.UsageError, match=f"argument 0: .*{message}"):
        twice.launch(1, spoil(tensors[0]), tensors[1])


@pytest.mark.parametrize("name", ["torch", "cupy", "jax", "numba"])
def test_the_host_refuses_device_arrays(name):
    program = offbin.load(choose(images(COUNTER), device="host"))
    with pytest.raises(offbin.UsageError, match=r"is in the memory of .*runs on host"):
        program.launch(1, MAKERS[name](np.zeros(1, "f4")))


@pytest.mark.parametrize("wrap", [lambda x: x, Through], ids=["direct", "DLPack"])
def test_follows_the_current_stream_and_does_not_wait(twice, tensors, wrap):
    x, y = tensors
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY)
        x.add_(1)
        twice.launch(N, wrap(x), y)
        assert not stream.query()
        assert (y == 4).all()


@pytest.mark.parametrize(
    "form", [lambda s: s, lambda s: s.cuda_stream, cupy.cuda.Stream.from_external]
)
def test_a_given_stream(twice, tensors, form):
    (x, y), stream = tensors, torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(BUSY)
    twice.launch(N, x, y, stream=form(stream))
    assert y.tolist() == [0] * N
    stream.synchronize()
    assert y.tolist() == [2] * N


@pytest.mark.parametrize("torch_is_first", [True, False])
def test_two_libraries_on_their_own_streams(twice, tensors, torch_is_first):
    x, array = tensors[0], cupy.zeros(N, "f4")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(BUSY)
        x.add_(1)
        if torch_is_first:
            twice.launch(N, x, array)
            assert (array.get() == 4).all()
        else:
            twice.launch(N, array, x)
            assert (x == 0).all()


def test_a_host_buffer_waits_for_the_stream(twice, tensors):
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY)
        twice.launch(N, tensors[0].add_(1), out := np.zeros(N, "f4"))
        assert (out == 4).all()


def test_a_lent_array_lives_until_the_kernel_ends(twice, tensors):
    lent = Through(tensors[0])
    alive = weakref.ref(lent)
    torch.cuda._sleep(BUSY)
    twice.launch(N, lent, tensors[1])
    del lent
    assert alive()
    torch.cuda.synchronize()
    time.sleep(0.2)
    assert not alive()


def test_a_graph_outlives_its_program():
    program, out = load(images(COUNTER)), torch.zeros(1, dtype=torch.int32, device="cuda")
    others = [load(images(COUNTER)) for _ in range(2)]
    others[0].launch(1, out.clone())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        program.launch(1, out)
        with pytest.raises(offbin.UsageError, match="being captured"):
            program.launch(1, np.zeros(1, "i4"), stream=torch.cuda.current_stream())
        del program, others
        gc.collect()
    for _ in range(40):
        load(images(COUNTER)).launch(1, out.clone())
    for _ in range(3):
        graph.replay()
    assert out.item() == 3


def test_a_cupy_graph(twice):
    x, stream = cupy.ones(N, "f4"), cupy.cuda.Stream()
    stream.begin_capture()
    twice.launch(N, x, x, stream=stream)
    graph = stream.end_capture()
    for _ in range(3):
        graph.launch(stream)
    stream.synchronize()
    assert (x == 8).all()


def test_a_dropped_program_finishes_its_work(tensors):
    out = torch.zeros(40, dtype=torch.int32, device="cuda")
    torch.cuda._sleep(BUSY)
    for index in range(40):
        load(images(COUNTER)).launch(1, out[index:])
    assert out.tolist() == [1] * 40


@pytest.mark.parametrize("make", [MAKERS["torch"], cupy.asarray, on_numba])
def test_whichever_context_is_current(twice, make):
    array, out = make(np.ones(N, "f4")), torch.zeros(N, device="cuda")
    twice.launch(N, array, array)
    with ThreadPoolExecutor(1) as pool:  # a new thread has none
        pool.submit(twice.launch, N, array, array).result()
    other = call(driver.cuCtxCreate, None, 0, 0)
    try:
        twice.launch(N, array, array)
        assert int(call(driver.cuCtxGetCurrent)) == int(other)
    finally:
        call(driver.cuCtxDestroy, other)
    twice.launch(N, array, out)
    assert (out == 16).all()


def test_threads_share_a_program(twice):
    arrays = [cupy.full(N, start, "f4") for start in range(8)]

    def double(array):
        for _ in range(100):
            twice.launch(N, array, array)
        return array.get()[-1]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(double, arrays)) == [start * 2.0**100 for start in range(8)]


@pytest.mark.parametrize("make", [MAKERS["torch"], cupy.asarray, on_numba])
def test_an_accessor_is_one_device_array(make):
    fat = images("load/source.named.bc", "source")
    names = (name for image in fat.images for name in image.kernels)
    program = load(fat, next(one for one in names if "5Plane" in one and "wrapper" not in one))
    program.launch((2, 3), out=(out := make(np.zeros((2, 3), "i4"))))
    assert cupy.asarray(out).tolist() == [[0, 10, 20], [100, 110, 120]]
