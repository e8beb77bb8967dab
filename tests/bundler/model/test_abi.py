"""The SYCL ABI: as asked, else as recorded, else as the compiler on PATH; never guessed."""

import pytest

import offbin
from support.samples import POSTLINK, SYCL, wrapped

UNRECORDED, V2, V3 = POSTLINK / "spv.table", SYCL / "vadd.exe", SYCL / "libfeatures.v3.so"
BOTH_CHOICES = "--sycl-abi 8 .*--sycl-abi 9 "


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """Empties PATH, and puts compilers on it that preprocess the libsycl version macro."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(compilers):
        for name, major in compilers.items():
            script = (
                f'while read -r line; do echo "${{line%%__LIBSYCL_MAJOR_VERSION*}}{major}"; done'
            )
            (folder / name).write_text(f"#!/bin/sh\n{script if major else 'exit 1'}\n")
            (folder / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("inputs", "asked", "compilers", "expected"),
    [
        pytest.param(V2, 9, {"icpx": 8}, 9, id="option before input"),
        pytest.param([V2, V3], 8, {}, 8, id="option settles mixed input"),
        pytest.param(V2, None, {"icpx": 9}, 8, id="v2 input before compiler"),
        pytest.param(V3, None, {"icpx": 8}, 9, id="v3 input before compiler"),
        pytest.param([POSTLINK / "f_0.spv", V3], None, {}, 9, id="one input records it"),
        pytest.param(UNRECORDED, None, {"icpx": 8}, 8, id="2025 compiler"),
        pytest.param(UNRECORDED, None, {"icpx": 9}, 9, id="2026 compiler"),
        pytest.param(UNRECORDED, None, {"icpx": 5}, 8, id="2022 compiler"),
        pytest.param(UNRECORDED, None, {"icpx": 9, "clang++": None}, 9, id="beside a plain clang"),
    ],
)
def test_choice(tmp_path, install, inputs, asked, compilers, expected):
    install(compilers)
    assert {one.sycl_abi for one in wrapped(tmp_path, inputs, sycl_abi=asked).images} == {expected}


@pytest.mark.parametrize(
    ("inputs", "asked", "compilers"),
    [
        pytest.param(UNRECORDED, None, {}, id="no compiler"),
        pytest.param(UNRECORDED, None, {"clang++": None}, id="compiler without SYCL"),
        pytest.param(UNRECORDED, None, {"icpx": 10}, id="future compiler"),
        pytest.param(UNRECORDED, None, {"icpx": 8, "clang++": 9}, id="compilers disagree"),
        pytest.param([V2, V3], None, {"icpx": 8}, id="inputs disagree"),
        pytest.param(V2, 7, {}, id="no such ABI"),
    ],
)
def test_refusal_names_both_choices(tmp_path, install, inputs, asked, compilers):
    install(compilers)
    with pytest.raises(offbin.UsageError, match=BOTH_CHOICES):
        wrapped(tmp_path, inputs, sycl_abi=asked)
