"""The one door to other programs."""

import re
import shutil
import subprocess

_SYCL_COMPILERS = ("icpx", "clang++")
_PROBE = "#include <sycl/version.hpp>\nlibsycl=__LIBSYCL_MAJOR_VERSION\n"
_PROBE_SECONDS = 30


def libsycl_versions() -> dict[str, int]:
    """The major version of libsycl for each SYCL compiler on PATH, as its own header states it."""
    versions = {}
    for compiler in filter(None, map(shutil.which, _SYCL_COMPILERS)):
        command = [compiler, "-fsycl", "-fsycl-device-only", "-E", "-x", "c++", "-", "-o", "-"]
        try:
            output = subprocess.run(
                command, input=_PROBE.encode(), capture_output=True, timeout=_PROBE_SECONDS
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            continue
        if match := re.search(rb"^libsycl= ?(\d+)", output, re.MULTILINE):
            versions[compiler] = int(match[1])
    return versions
