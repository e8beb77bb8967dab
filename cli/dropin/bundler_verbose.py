"""What `offbin-bundler -verbose` prints: the native lines, apart from the one on speed."""

from ...formats.base.region import Region
from ...formats.offload import compressed


def describe_output(stored_header: bytes, version: int, level: int) -> str:
    """Return the lines about a bundle that was just compressed."""
    header = compressed.HEADERS[version].parse(Region(stored_header))
    assert isinstance(header, compressed.SizedHeader)  # the command never writes version 1
    size, packed = header.UncompressedFileSize, header.FileSize - len(stored_header)
    lines = [
        f"Compressed bundle format version: {version}",
        f"Total file size (including headers): {header.FileSize:,} bytes",
        f"Compression method used: {compressed.METHODS[header.Method]}",
        f"Compression level: {level}",
        f"Binary size before compression: {size:,} bytes",
        f"Binary size after compression: {packed:,} bytes",
        *_rates(size, packed),
        f"Truncated MD5 hash: {_hash(header.Hash)}",
    ]
    return "\n".join(lines)


def describe_input(bundle: compressed.Compressed) -> str:
    """Return the lines about a compressed bundle that is read. This checks its hash."""
    digest = compressed.digest(compressed.content(bundle))
    lines = [f"Compressed bundle format version: {bundle.version}"]
    if bundle.version > 1:
        lines.append(f"Total file size (from header): {len(bundle.stored):,} bytes")
    lines += [
        f"Decompression method: {bundle.method}",
        f"Size before decompression: {len(bundle.stream):,} bytes",
        f"Size after decompression: {bundle.size:,} bytes",
        *_rates(bundle.size, len(bundle.stream)),
        f"Stored hash: {_hash(bundle.hash)}",
        f"Recalculated hash: {_hash(digest)}",
        f"Hashes match: {'Yes' if digest == bundle.hash else 'No'}",
    ]
    return "\n".join(lines)


def _rates(size: int, packed: int) -> list[str]:
    return [
        f"Compression rate: {size / max(packed, 1):.2f}",
        f"Compression ratio: {packed / max(size, 1):.2%}",
    ]


def _hash(digest: bytes) -> str:
    return f"{int.from_bytes(digest, 'little'):#016x}"
