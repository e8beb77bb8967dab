"""The start of `offbin cc`, which tells a compile command from a link.

A build runs this once for each source, so all that only a link needs is imported later.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ....formats.base.errors import UsageError
from ...system import toolchain
from .headers import with_headers

_NO_LINK = frozenset(("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-fsycl-device-only"))
# With these, each compile command links its own device code.
_EARLY_DEVICE_LINK = frozenset(("-fno-sycl-rdc", "-fno-gpu-rdc"))
_OTHER_LAUNCHERS = frozenset(("ccache", "sccache", "buildcache", "distcc", "icecc"))


class Request(NamedTuple):
    """A compiler's command, and how `offbin cc` is to run it."""

    launchers: list[str]  # such as ccache, between offbin and the compiler
    compiler: str
    given: list[str]
    arguments: list[str]  # `given`, with its response files expanded
    jobs: int | None
    cache: bool
    device: str | None

    @property
    def links(self) -> bool:
        """Whether the command goes on after compiling. The linker has its own -E, -S and -M."""
        pairs = pairwise(["", *self.arguments])
        return _NO_LINK.isdisjoint(word for before, word in pairs if before != "-Xlinker")


def cc(
    command: Sequence[str],
    *,
    jobs: int | None = None,
    cache: bool = True,
    device: str | None = None,
) -> int:
    """Run a SYCL compile or link command, rebuilding only the device images that have changed.

    Calls of `if_device_has` and `if_architecture_is` become add-on images, and the program gets
    start-up code (the selector) that chooses among them. The compiler prints to this process's
    stdout and stderr. A command without `-fsycl` runs unchanged.

    Args:
        command: the compiler and its arguments, such as `["icpx", "-fsycl", "a.cpp"]`. A compiler
            cache such as `ccache` may come first.
        jobs: the most tools to run at once. The default is `$OFFBIN_JOBS`, or else the number of
            usable cores. The job server of make or ninja may allow fewer.
        cache: whether to look for built images in the cache, and to store new ones there.
        device: the name of a device. The program then takes that device's branches, whichever
            device it runs on.

    Returns:
        The compiler's exit status.

    Raises:
        UsageError: the command uses `--offload-new-driver`, or would link add-on images without the
            selector, or `device` is not known.
        OffbinError: the conditional calls cannot be built, or the selector cannot be compiled or
            put into the output object.
        OSError: the compiler cannot be started.
    """
    words, launchers = list(command), []
    while words and os.path.basename(words[0]) in _OTHER_LAUNCHERS:
        launchers.append(words.pop(0))
    if not words:
        raise UsageError("the command names no compiler")
    if jobs is not None and jobs < 1:
        raise UsageError(f"the number of jobs must be 1 or more, not {jobs}")
    compiler, *given = words
    arguments = list(toolchain.expanded(given))
    request = Request(launchers, compiler, given, arguments, jobs, cache, device)
    options = {*arguments, *_configured(compiler, arguments)}
    if "-fsycl" not in options and not os.path.basename(compiler).startswith("dpcpp"):
        if request.links:
            from .linking import check_host_link

            check_host_link(arguments, device)
        return toolchain.run_attached(command)
    if refused := sorted(a for a in options if a.startswith(("--offload-new-driver", "-fsyclbin"))):
        raise UsageError(
            f"{refused[0]} links device code without sycl-post-link, so conditional calls "
            "would stay undefined; drop the option, or build without `offbin cc`"
        )
    if request.links or not _EARLY_DEVICE_LINK.isdisjoint(options):
        from .linking import link

        return link(request)
    return toolchain.run_attached([*launchers, compiler, *with_headers(given, arguments)])


def _configured(compiler: str, arguments: Sequence[str]) -> Iterator[str]:
    """Yield the options that the driver takes from the configuration files that the user names."""
    paths = (
        [os.getenv("ICPXCFG", "")] if re.search("icpx|dpcpp", os.path.basename(compiler)) else []
    )
    for before, word in pairwise(["", *arguments]):
        if before == "--config" or word.startswith("--config="):
            paths.append(word.removeprefix("--config="))
    for path in filter(os.path.isfile, paths):
        with open(path, errors="replace") as file:
            lines = [line for line in file if not line.lstrip().startswith("#")]
        yield from toolchain.expanded([word.strip("'\"") for word in " ".join(lines).split()])
