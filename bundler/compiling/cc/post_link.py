"""The stand-in for sycl-post-link, which the compiler runs as `FLAGS... -o [TARGET,]TABLE IR`."""

import json
import os
from collections.abc import Sequence

from ....formats.base.errors import UsageError
from ...system import toolchain
from ...system.files import map_file, read_file
from .launcher import SETTINGS, TOOL
from .selector import link_selector

# The compiler gives each conditional caller a name of its own, with this in it.
_CALLER = b"call_if_on_device_conditionally"


def post_link(arguments: Sequence[str]) -> int:
    """Do one run of sycl-post-link, and return its exit status."""
    compiler, options, linker_options, search_path = json.loads(read_file(os.environ[SETTINGS]))
    os.environ["COMPILER_PATH"] = search_path
    tool = os.fsdecode(toolchain.run([compiler, f"-print-prog-name={TOOL}"])).strip()
    *flags, dash_o, output, ir = arguments
    if map_file(ir).buffer.find(_CALLER) < 0:
        return toolchain.run_attached([tool, *arguments])
    if dash_o != "-o" or "-ir-output-only" in flags:
        raise UsageError(f"conditional calls cannot be built when {TOOL} is run in this way")
    from .lowering import lower

    if lower(tool, flags, output, ir) and linker_options:
        link_selector(compiler, options, linker_options)
    return 0
