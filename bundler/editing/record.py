"""The RECORD of a wheel or an installed distribution: the hash and size of each of its files."""

import csv
import io
from base64 import urlsafe_b64encode
from codecs import BOM_UTF8
from collections.abc import Mapping

from ...formats.base.errors import FormatError
from ...formats.base.region import decode_name, encode_name


def rows_of(record: bytes) -> list[list[str]]:
    """Return the rows. The first field of each is a file's name."""
    text = decode_name(record.removeprefix(BOM_UTF8))  # some editors save that mark
    try:
        return list(filter(None, csv.reader(io.StringIO(text, newline=""))))
    except csv.Error as error:
        raise FormatError(f"damaged RECORD: {error}") from None


def row(name: str, sha256: bytes, size: int) -> list[str]:
    """Return the row for a file with this digest and size."""
    return [name, f"sha256={urlsafe_b64encode(sha256).decode().rstrip('=')}", str(size)]


def with_rows(record: bytes, rows: Mapping[str, list[str]]) -> bytes:
    """Return `record` with `rows` for those of their names. An empty row removes the old one.

    A byte order mark goes, since an installer takes it for part of the first name.
    """
    old, output = rows_of(record), io.StringIO()
    writer = csv.writer(output, lineterminator="\r\n" if b"\r\n" in record else "\n")
    listed = {one[0] for one in old}
    writer.writerows(filter(None, (rows.get(one[0], one) for one in old)))
    writer.writerows(one for name, one in rows.items() if one and name not in listed)
    return encode_name(output.getvalue())
