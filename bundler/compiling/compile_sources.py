"""The files that the compiler is given: the source, its registered kernels and its headers."""

import os
import re
from collections.abc import Sequence

from ...formats.base.errors import UsageError
from .compile_job import Job

_SOURCE = ".offbin-source.cpp"


def _literal(text: str) -> bytes:
    """Return the text as a C++ string literal.

    Octal escapes end by themselves, unlike hexadecimal ones. `?` could start a trigraph.
    """
    escaped = re.sub(rb'[\0-\x1f"?\\\x7f]', lambda m: b"\\%03o" % ord(m[0]), os.fsencode(text))
    return b'"' + escaped + b'"'


def _registration(expressions: Sequence[str]) -> bytes:
    """Return the attribute by which the compiler instantiates kernels and reports their names."""
    for text in expressions:
        # Each becomes a key in a property file, which has a line for each.
        if not text.strip() or not text.isprintable():
            raise UsageError(f"registered name {text!r} is not a C++ expression on one line")
    pairs = b",\n".join(b"{%s, %s}" % (_literal(text), text.encode()) for text in expressions)
    return b'[[__sycl_detail__::__registered_kernels__(\n#line 1 "<registered>"\n%s\n)]];\n' % pairs


def write_sources(job: Job, folder: str) -> str:
    """Write the source and its headers into `folder`, and return the source's path.

    They lie side by side, so that these headers come before all others for both kinds of #include.
    """
    if _SOURCE in dict(job.includes):
        raise UsageError(f"include name {_SOURCE!r} is reserved")
    # Two line ends, as the source may end in a backslash.
    source = b"#line 1 %s\n%s\n\n" % (_literal(job.name), job.source)
    if job.registered:
        source += _registration(job.registered)
    for name, content in [(_SOURCE, source), *job.includes]:
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(content)
    return os.path.join(folder, _SOURCE)
