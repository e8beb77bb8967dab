"""Running `offbin-bundler` inside the test's process."""

import contextlib
import io
from unittest import mock

from offbin.cli.dropin import bundler as dropin
from offbin.cli.dropin import options


def bundler(*words):
    """The status, the bytes of stdout, and the text of stderr."""
    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch("sys.argv", ["offbin-bundler"]),
    ):
        arguments = list(map(str, words))
        status = options.run(dropin.tool, dropin.USAGE, dropin.WITH_VALUE, dropin.FLAGS, arguments)
    return status, out.buffer.getvalue(), err.getvalue()
