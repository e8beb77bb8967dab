"""Run by test_mock_cuda.py: devices, builds and the limits of a launch."""

import numpy as np

from support import FIXTURES
from support.loading import COPY, images, load

CUDA = FIXTURES / "cuda"


def test_host_buffers_are_copied_both_ways(mock):
    load(images(COPY)).launch(512, np.zeros(4, np.int32), None)
    calls = {call["call"]: call for call in mock.calls()}
    launch, pointer = calls["cuLaunchKernel"], calls["cuMemAlloc"]["pointer"]
    assert (launch["grid"], launch["block"]) == ([2, 1, 1], [256, 1, 1])
    assert launch["parameters"] == [pointer.to_bytes(8, "little").hex(), "00" * 8]
    assert "cuMemFree" in calls
