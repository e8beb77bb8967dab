"""What `offbin cc` has the compiler run in place of sycl-post-link."""

import sys

from ...bundler.compiling.cc.post_link import post_link
from ...formats.base.errors import OffbinError
from ..render.terminal import report_error, reporting_warnings


def main() -> None:
    """Do the work of sycl-post-link, and exit."""
    try:
        with reporting_warnings():
            sys.exit(post_link(sys.argv[1:]))
    except (OffbinError, OSError) as error:
        report_error(error)
        sys.exit(1)
