"""Run by test_opencl.py: launches on pyopencl's memory, with Intel's OpenCL CPU device."""

import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import array as cla
from pyopencl import tools

import offbin
from support.loading import COUNTER, images, ints, load, output

ADD = """
@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>
define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) align 4 %in, i32 %term) {
  %ids = load <3 x i64>, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId
  %i = extractelement <3 x i64> %ids, i32 0
  %from = getelementptr i32, ptr addrspace(1) %in, i64 %i
  %to = getelementptr i32, ptr addrspace(1) %out, i64 %i
  %value = load i32, ptr addrspace(1) %from
  %sum = add i32 %value, %term
  store i32 %sum, ptr addrspace(1) %to
  ret void
}"""
OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
CONTEXTS = []  # Intel's runtime frees a context that only queues hold


def new_queue(properties=0):
    CONTEXTS.append(cl.Context(cl.get_platforms()[0].get_devices()))
    return cl.CommandQueue(CONTEXTS[-1], properties=properties)


@pytest.fixture(params=[0, OUT_OF_ORDER], ids=["in order", "out of order"])
def queue(request):
    return new_queue(request.param)


@pytest.fixture
def add():
    return load(images(ADD))


@pytest.fixture
def gate(queue):
    """An event that holds work back until `opened`."""
    event = cl.UserEvent(queue.context)
    yield event
    if event.command_execution_status:
        opened(event)


def opened(gate):
    gate.set_status(cl.command_execution_status.COMPLETE)


def on(queue, *values, **options):
    array = cla.to_device(queue, ints(*values), **options)
    array.finish()
    return array


def test_one_program_serves_many_contexts(add):
    arrays = [on(new_queue(), number, 1) for number in range(10)]
    for array in arrays * 2:
        add.launch(2, array, array, 10)
    assert [array.get().tolist() for array in arrays] == [[n + 20, 21] for n in range(10)]


def test_launches_follow_an_arrays_events_and_do_not_wait(add, queue, gate):
    source, out = on(queue, 0, 0), on(queue, 0, 0)
    other, late = cl.CommandQueue(queue.context), ints(5, 6)
    source.add_event(cl.enqueue_copy(other, source.data, late, wait_for=[gate], is_blocking=False))
    add.launch(2, out, source, 1)
    for _ in range(40):  # pyopencl itself would wait after 12
        add.launch(2, out, out, 1)
    assert out.events[-1].command_queue == queue
    assert out.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    opened(gate)
    assert out.get(other).tolist() == [46, 47]


def test_a_buffer_is_ordered_on_the_given_queue(add, queue, gate):
    buffer, late, out = on(queue, 0, 0).data, ints(5, 6), ints(0, 0)
    pending = cl.enqueue_copy(queue, buffer, late, wait_for=[gate], is_blocking=False)
    add.launch(2, buffer, buffer, 1, stream=queue)
    read = cl.enqueue_copy(queue, out, buffer, is_blocking=False)
    opened(gate)
    cl.wait_for_events([pending, read])
    assert out.tolist() == [6, 7]


def test_an_array_without_a_queue_is_waited_for(add):
    array = on(new_queue(), 1, 2)
    bare = array.with_queue(None)
    add.launch(2, bare, bare, 1)
    assert array.events[-1].command_execution_status == cl.command_execution_status.COMPLETE
    assert array.get().tolist() == [2, 3]


def test_host_buffers_mix_with_arrays(add, queue):
    array, out = on(queue, 0, 0), ints(0, 0)
    add.launch(2, array, ints(1, 2), 1)
    add.launch(2, out, array, 1)
    assert out.tolist() == [3, 4]


def in_a_larger_buffer(queue):
    whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1024)
    return lambda size: whole[256 : 256 + size]


@pytest.mark.parametrize(
    ("allocator", "start"),
    [
        (lambda queue: None, 64),
        (lambda queue: tools.MemoryPool(tools.ImmediateAllocator(queue)), 64),
        (in_a_larger_buffer, 64),
        (lambda queue: tools.SVMAllocator(queue.context, queue=queue), 3),
    ],
    ids=["buffer", "pool", "region", "shared"],
)
def test_a_slice_changes_only_its_own_elements(add, allocator, start):
    queue = new_queue()
    allocate = allocator(queue)
    array = on(queue, *range(100), allocator=allocate)
    add.launch(2, array[start:], array[:2], 500)
    assert array.get().tolist() == [*range(start), 500, 501, *range(start + 2, 100)]


def test_shared_virtual_memory(add):
    queue = new_queue()
    shared = cl.fsvm_empty(queue.context, 2, np.int32)
    shared[:] = 1, 2
    allocation = cl.SVMAllocation(queue.context, 8, 0, cl.svm_mem_flags.READ_WRITE)
    add.launch(2, allocation, cl.SVM(shared), 1, stream=queue)
    add.launch(2, cl.SVM(shared), allocation, 1, stream=queue)
    queue.finish()
    assert shared.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda good: good[1:], "starts 4 bytes into its buffer"),
        (lambda good: good[::2], "argument 1: .*contiguous"),
        (lambda good: good.reshape(2, 2).T, "argument 1: .*contiguous"),
        (lambda good: good[:0], "argument 1: .*empty"),
        (lambda good: good.view(np.float32), "argument 1: is a buffer of i32, but one of f32"),
        (lambda good: cl.SVM(np.zeros(4)), "argument 1: is a buffer of i32, but one of f64"),
        (lambda good: cl.SVM(ints(0, 0).view("u1")[1:5].view("i4")), "multiple of 4 bytes"),
        (lambda good: on(new_queue(), 1), "must share one context"),
        (lambda good: on(new_queue(), 1).data, "must share one context"),
    ],
)
def test_unsuitable_memory_is_refused(add, wrong, message):
    good = on(new_queue(), 1, 2, 3, 4)
    add.launch(1, good, good, 0)
    with pytest.raises(offbin.UsageError, match=message):
        add.launch(1, good, wrong(good), 1)


def test_a_refused_launch_leaves_the_order_of_the_others(add, queue, gate):
    array, other = on(queue, 1, 0), cl.CommandQueue(queue.context)
    array.add_event(gate)
    add.launch(1, array, array, 1)
    with pytest.raises(offbin.UsageError, match="starts 4 bytes into"):
        add.launch(1, array[1:], array, 1, stream=other)
    add.launch(1, array, array, 10, stream=other)
    other.flush()
    time.sleep(0.05)
    assert array.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    opened(gate)
    assert array.get().tolist() == [12, 0]


def test_a_pool_does_not_reuse_a_dropped_array_before_the_kernel(add, queue, gate):
    pool, out = tools.MemoryPool(tools.ImmediateAllocator(queue)), on(queue, 0)
    out.add_event(gate)
    add.launch(1, out, on(queue, 5, allocator=pool), 1, stream=cl.CommandQueue(queue.context))
    on(queue, 70, allocator=pool)
    opened(gate)
    assert out.get().tolist() == [6]


def test_shared_memory_lives_until_the_kernel_ends_and_no_longer(add, queue, gate):
    source, out = ints(5), on(queue, 0)
    dropped = threading.Event()
    weakref.finalize(source, dropped.set)
    out.add_event(gate)
    add.launch(1, out, cl.SVM(source), 1)
    del source
    assert not dropped.is_set()
    opened(gate)
    assert out.get().tolist() == [6]
    assert dropped.wait(10)


def test_unsuitable_streams_are_refused(add):
    array = on(new_queue(), 1)
    with pytest.raises(offbin.UsageError, match="has no queue; give stream="):
        add.launch(1, array.data, array.data, 1)
    with pytest.raises(offbin.UsageError, match="must share one context"):
        add.launch(1, array, array, 1, stream=new_queue())
    with pytest.raises(offbin.UsageError, match="must be a pyopencl queue"):
        add.launch(1, array, array, 1, stream=0)


def test_variables_stay_in_one_context(queue):
    counter, array = load(images(COUNTER)), on(queue, 0)
    counter.launch(1, array)
    assert output(counter, 1) == [2]
    with pytest.raises(offbin.UsageError, match="its device variables are in another"):
        counter.launch(1, on(new_queue(), 0))
    counter.function(queue, (1,), None, array.data).wait()
    assert array.get().tolist() == [3]


def test_a_program_keeps_the_context_of_its_load(queue):
    program, array = load(images(ADD), context=queue.context), on(queue, 1, 2)
    program.function(queue, (2,), None, array.data, array.data, np.int32(5)).wait()
    assert array.get().tolist() == [6, 7]
    with pytest.raises(offbin.UsageError, match="it was loaded for another"):
        program.launch(1, ints(0), on(new_queue(), 0), 1)


def test_a_variable_written_first_follows_the_program_to_its_context(queue):
    fat = images("conditional/state.O2.bc", "source")
    program, out = load(fat, "State", constants={"A": 11, "B": 22}), on(queue, 0, 0, 0)
    program.variables["counter"].write(100)
    for _ in range(3):
        program.launch(1, out)
    assert program.variables["counter"].read() == 133


def test_a_read_only_buffer_is_only_read(add, queue):
    array = on(queue, 0)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(queue.context, flags, hostbuf=ints(4))
    add.launch(1, array, buffer, 1)
    assert array.get().tolist() == [5]
    with pytest.raises(offbin.UsageError, match="argument 0: is read-only"):
        add.launch(1, buffer, array, 1)


def test_threads_share_a_program_and_leave_the_warning_filters(add):
    def work(number):
        array, own = on(new_queue(), 0), load(images(ADD), arguments={2: number})
        for _ in range(100):
            add.launch(1, array, array, number)
            own.launch(1, array, array, number)
        return array.get().item()

    images(ADD)
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [0, 200, 400, 600]
    assert warnings.filters == before
