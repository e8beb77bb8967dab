"""Run by test_mock_cuda.py: devices, builds and the limits of a launch."""

import ctypes
import gc
import os
import struct
import subprocess
import sys
from math import prod

import numpy as np
import pytest
from cuda.bindings import driver

import offbin
from offbin.bundler.runtime import cuda
from offbin.bundler.runtime.cuda_driver import activated
from offbin.formats.base.region import Region
from offbin.formats.elf.file import SectionTable, parse_header
from support import FIXTURES
from support.cuda_kernels import DECLARES_64_KB, SCRATCH, bounded, ready
from support.loading import COPY, choose, images, ints, load

CUDA = FIXTURES / "cuda"


def shape(mock, items, fat=None, **options):
    load(fat or bounded("")).launch(items, ints(0), **options)
    launch = mock.launch()
    return launch["grid"], launch["block"]


def test_host_buffers_are_copied_both_ways(mock):
    load(images(COPY)).launch(512, np.zeros(4, np.int32), None)
    calls = {call["call"]: call for call in mock.calls()}
    launch, pointer = calls["cuLaunchKernel"], calls["cuMemAlloc"]["pointer"]
    assert (launch["grid"], launch["block"]) == ([2, 1, 1], [256, 1, 1])
    assert launch["parameters"] == [pointer.to_bytes(8, "little").hex(), "00" * 8]
    assert "cuMemFree" in calls


class TestBlocks:
    @pytest.mark.parametrize(
        ("items", "block"),
        [
            (4, [4, 1, 1]),
            (1 << 24, [256, 1, 1]),
            (1000, [250, 1, 1]),
            (257, [257, 1, 1]),
            (2 * 509 * 1031, [509, 1, 1]),
            (1031, [1, 1, 1]),
            ((512, 1031), [1, 256, 1]),
            ((100_000, 256), [128, 2, 1]),
            ((100_000, 1, 256), [128, 1, 2]),
            ((65_535 * 1024, 2), [1, 1024, 1]),
        ],
    )
    def test_default(self, mock, items, block):
        grid, chosen = shape(mock, items)
        assert chosen == block
        assert prod(grid) * prod(block) == np.prod(items)

    def test_default_is_within_the_kernels_maximum(self, mock):
        mock.set(max_threads=96)
        assert shape(mock, 1024) == ([16, 1, 1], [64, 1, 1])

    def test_group_beyond_the_kernels_maximum(self, mock):
        mock.set(max_threads=96)
        with pytest.raises(offbin.UsageError, match="allow 96 work-items a group, not 128"):
            shape(mock, 1024, group=128)

    def test_required_block_is_the_default(self, mock):
        assert shape(mock, (4, 64), bounded(".reqntid 32, 2")) == ([2, 2, 1], [32, 2, 1])

    @pytest.mark.parametrize(("items", "group"), [((4, 64), (1, 64)), ((3, 64), None)])
    def test_required_block_is_the_only_one(self, mock, items, group):
        with pytest.raises(offbin.UsageError, match="requires the work-group size 2x32"):
            shape(mock, items, bounded(".reqntid 32, 2"), group=group)

    @pytest.mark.parametrize(
        ("items", "group"), [((65_537, 1), None), ((65_536, 1, 4), (1, 1, 4)), (1 << 31, 1)]
    )
    def test_grid_that_is_too_large(self, mock, items, group):
        with pytest.raises(offbin.UsageError, match="CUDA allows at most 65535x65535x2147483647"):
            shape(mock, items, group=group)

    def test_repeated_launch_asks_nothing(self, mock):
        program = load(bounded(""))
        program.launch(64, ints(0))
        assert mock.calls("cuFunc")
        program.launch(64, ints(0))
        assert not mock.calls("cuFunc")


class TestSharedMemory:
    def test_usual_amount_needs_no_permission(self, mock):
        load(images(SCRATCH)).launch(1, ints(0), offbin.Local(48 << 10), 0)
        assert not mock.calls("cuFuncSetAttribute")

    @pytest.mark.parametrize("static", [0, 1024])
    def test_up_to_the_devices_limit(self, mock, static):
        mock.set(static_shared=static)
        program = load(images(SCRATCH))
        for size in (48 << 10, (227 << 10) - static, 64 << 10, (227 << 10) - static):
            program.launch(1, ints(0), offbin.Local(size), 0)
            assert mock.launch()["shared"] == size

    def test_beyond_the_devices_limit(self, mock):
        mock.set(static_shared=1024)
        said = "needs 233472 bytes of local memory, 1024 of them in its code; cuda:0 has 232448"
        with pytest.raises(offbin.UsageError, match=said):
            load(images(SCRATCH)).launch(1, ints(0), offbin.Local(227 << 10), 0)

    def test_resolve_holds_what_code_declares_to_the_lower_limit(self, mock):
        with pytest.raises(offbin.UsageError, match=r"65536 bytes of local memory; .* has 49152"):
            load(images(DECLARES_64_KB))


class TestDriversAndDevices:
    def test_ptx_shows_the_types_of_numbers(self, mock):
        program = load(ready(CUDA / "axpy_sm80.ptx"))
        program.launch(4, 2, ints(0), None)
        assert mock.launch()["parameters"][0] == struct.pack("f", 2)
        with pytest.raises(offbin.UsageError, match="argument 0: is f32, but i32 was given"):
            program.launch(4, np.int32(2), ints(0), None)

    @pytest.mark.parametrize(
        ("name", "first"), [("axpy_sm80.cubin", "4 bytes"), ("lz4.fatbin", "f32")]
    )
    def test_parameters_without_the_drivers_help(self, mock, name, first):
        mock.set(sm=80)
        program = load(ready(CUDA / name))
        assert list(map(str, program.parameters)) == [first, "8 bytes", "8 bytes"]

    @pytest.mark.parametrize(
        ("sm", "target"), [(52, 52), (88, 87), (90, 90), (101, 90), (107, 90), (130, 90)]
    )
    def test_ir_on_any_gpu_with_the_oldest_driver(self, mock, sm, target):
        mock.set(sm=sm, version=12000, ptx=80)
        load(images(COPY)).launch(1, ints(0), ints(0))
        assert [call["sm"] for call in mock.calls("cuModuleLoadData")] == [target]

    @pytest.mark.parametrize("sm", [88, 101, 107, 130])
    def test_ptx_on_a_gpu_without_a_profile(self, mock, sm):
        mock.set(sm=sm)
        load(offbin.open(CUDA / "axpy_sm80.ptx"), "axpy").launch(4, 2, ints(0), ints(0))
        assert mock.launch()["kernel"] == "axpy"

    def test_the_command_runs_on_the_device(self, mock):
        options = ["--device", "cuda", "--kernel", "axpy", "--arg", "2", *["--arg", "f32[2]"] * 2]
        command = [sys.executable, "-m", "offbin", "run", CUDA / "axpy_sm80.ptx", *options]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.stdout, result.stderr) == ("0.0 0.0\n" * 2, "")
        assert len(mock.calls("cuLaunchKernel")) == 2


class TestFailures:
    def test_failed_build_shows_the_log(self, mock):
        mock.set(build_error="\n".join(f"line {number};  error" for number in range(9)))
        with pytest.raises(offbin.OffbinError) as caught:
            load(bounded(""))
        assert "CUDA_ERROR_INVALID_PTX; line 0; error; line 1" in str(caught.value)
        assert "\n" not in str(caught.value)
        assert "line 8" in caught.value.__notes__[0]

    def test_cubin_that_is_cut_short_never_reaches_the_driver(self, mock, tmp_path):
        mock.set(sm=80)
        (path := tmp_path / "cut.cubin").write_bytes((CUDA / "axpy_sm80.cubin").read_bytes()[:-9])
        with pytest.raises(offbin.FormatError):
            load(ready(path))
        assert not mock.calls("cuModuleLoadData")

    def test_section_that_is_larger_than_its_cubin_is_no_damage(self, mock, tmp_path):
        """nvcc writes `.nv_debug.shared` so."""
        mock.set(sm=80)
        code = bytearray((CUDA / "axpy_sm80.cubin").read_bytes())
        index = list(SectionTable(Region(bytes(code))).names()).index(".debug_frame")
        size_at = parse_header(Region(bytes(code))).e_shoff + 64 * index + 32
        struct.pack_into("<Q", code, size_at, 1 << 20)
        (path := tmp_path / "debug.cubin").write_bytes(code)
        assert len(load(ready(path)).parameters) == 3

    def test_crash_on_the_gpu(self, mock):
        program = load(bounded(""))
        mock.set(fail="*=700")
        with pytest.raises(offbin.OffbinError, match=r"crashed on the GPU \(CUDA_ERROR_ILLEGAL_A"):
            program.launch(1, ints(0))

    @pytest.mark.parametrize("step", ["launch", "load", "find the device"])
    def test_forked_process(self, mock, step):
        choice = choose(bounded(""))
        program = offbin.load(choice)
        steps = {
            "launch": lambda: program.launch(1, ints(0)),
            "load": lambda: offbin.load(choice),
            "find the device": lambda: (cuda.devices.cache_clear(), choose(bounded(""))),
        }
        if not (child := os.fork()):
            try:
                steps[step]()
            except offbin.OffbinError as error:
                os._exit("in a fork of a process" not in str(error))
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0


def test_function_keeps_its_module_loaded(mock):
    function = load(bounded("")).function
    gc.collect()
    with activated(0):
        launched = driver.cuLaunchKernel(function, *[1] * 6, 0, 0, ((0,), (ctypes.c_void_p,)), 0)
    assert launched == (driver.CUresult.CUDA_SUCCESS,)
    assert "cuModuleUnload" not in mock.names()
    del function
    gc.collect()
    assert mock.names() == ["cuModuleUnload"]
