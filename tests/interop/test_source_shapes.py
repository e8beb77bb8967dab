"""Arguments as in the source, in shapes that depend on how the real icpx optimizes."""

import numpy as np
import pytest

import offbin

SOURCE = """#include <sycl/sycl.hpp>
struct Point { float x, y, z; };
struct Last {
  sycl::accessor<Point> points;
  sycl::accessor<float> out;
  bool negated;
  void operator()() const { out[0] = points[points.size() - 1].y * (negated ? -1 : 1); }
};
void run(sycl::handler &h, Last last) { h.single_task(last); }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_accessor_counts_structures_and_a_bool_has_its_name(dpcpp, monkeypatch, level):
    for name in ("PATH", "ICPXCFG"):
        monkeypatch.setenv(name, dpcpp.env[name])
    options = [level, "-fno-discard-value-names", "-D_GLIBCXX_NO_ASSERTIONS"]
    last = offbin.load(offbin.resolve(offbin.compile(SOURCE, options=options), "host", "Last"))
    numbers, out = np.arange(6, dtype=np.float32), np.zeros(1, np.float32)
    last.launch(1, numbers.reshape(2, 3), out, negated=True)
    assert out.tolist() == [-4]
    with pytest.raises(offbin.UsageError, match="has elements of 12 bytes"):
        last.launch(1, numbers, out, False)
