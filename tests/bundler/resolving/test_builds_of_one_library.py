"""Two builds of one library never share a process, so their names do not clash."""

import zipfile

import offbin
from support.samples import image, words

VARIABLE = {"SYCL/device globals": {"counter": words(4, 1)}}


def wheels(tmp_path, *members):
    offbin.wrap([image("k", sets=VARIABLE)], tmp_path / "k.o", sycl_abi=8)
    for number, member in enumerate(members):
        with zipfile.ZipFile(path := tmp_path / f"{number}.whl", "w") as wheel:
            wheel.write(tmp_path / "k.o", member)
        yield offbin.open(path)


def test_wheels_for_two_versions_of_python(tmp_path):
    names = (f"pkg/ext.cpython-{version}-x86_64-linux-gnu.so" for version in (311, 312))
    assert offbin.check(wheels(tmp_path, *names), "x86_64").ok


def test_two_libraries_still_clash(tmp_path):
    findings = offbin.check(wheels(tmp_path, "pkg/a.so", "pkg/b.so"), "x86_64").findings
    assert "shared-variable" in {finding.problem for finding in findings}
