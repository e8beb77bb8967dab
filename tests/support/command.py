"""Running the command inside the test's process."""

import contextlib
import io
import json
import os
from typing import NamedTuple

from offbin.cli.main import run as run_in_process


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [line.split("\t") for line in self.out.splitlines()]

    @property
    def json(self):
        return json.loads(self.out)


def _text_stream():
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)


def run(*arguments):
    """With the output going to something that is no terminal."""
    out, err = _text_stream(), _text_stream()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run_in_process(list(map(str, arguments)))
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def run_on_terminal(*arguments):
    """What a pseudo-terminal receives. It must fit the terminal's buffer, a few kilobytes."""
    reader, writer = os.openpty()
    with open(writer, "w", encoding="utf-8") as terminal, contextlib.redirect_stdout(terminal):
        run_in_process(list(map(str, arguments)))
    received = b""
    with open(reader, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while chunk := screen.read(4096):  # Linux ends with EIO, not with an empty read
            received += chunk
    return received.decode().replace("\r\n", "\n")


def refusal(*arguments):
    """The message of a command that must end with status 2, one line on stderr and no output."""
    status, out, err = run(*arguments)
    assert (status, out) == (2, ""), (status, out, err)
    assert err.startswith("offbin: error: "), err
    assert err.count("\n") == 1, err
    return err
