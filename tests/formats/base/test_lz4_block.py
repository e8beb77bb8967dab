"""Large LZ4 blocks, unpacked in parts, judged by the library on the whole."""

import random

import lz4.block
import pytest

from offbin.formats.base import lz4_block
from offbin.formats.base.errors import FormatError
from offbin.formats.base.region import Region


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(lz4_block, "_WHOLE_UP_TO", 0)
    monkeypatch.setattr(lz4_block, "_STEP", 700)
    monkeypatch.setattr(lz4_block, "CHUNK", 5000)


def mixture(seed):
    """Literals and matches of all lengths, near and far."""
    chance, data = random.Random(seed), bytearray(b"start")
    while len(data) < 200_000:
        length = chance.randrange(chance.choice([20, 20, 20, 20, 300, 300, 3000]))
        distance = chance.randint(1, min(len(data), chance.choice([3, 65535])))
        match = (data[-distance:] * (length // distance + 1))[:length]
        data += chance.choice([chance.randbytes(length), match])
    return bytes(data)


CONTENTS = {
    "short": b"a",
    "zeros": bytes(1_000_000),
    "period": b"abcdefg" * 100_000,
    "noise": random.Random(0).randbytes(100_000),
    **{f"mixture {seed}": mixture(seed) for seed in range(4)},
}


@pytest.mark.parametrize("name", CONTENTS)
def test_the_parts_are_small_and_make_the_whole(name):
    content = CONTENTS[name]
    block = Region(lz4.block.compress(content, store_size=False))
    parts = list(lz4_block.decompress(block, len(content)))
    assert b"".join(parts) == content
    assert max(map(len, parts)) <= 700 * 255


def test_damage_is_refused_or_gives_what_the_library_does():
    content, chance, refused = mixture(0), random.Random(0), 0
    sound = lz4.block.compress(content, store_size=False)
    for _ in range(100):
        at = chance.randrange(len(sound))
        block = sound[:at] + chance.choice([b"", chance.randbytes(9) + sound[at + 9 :]])
        try:
            found = b"".join(lz4_block.decompress(Region(block), len(content)))
        except FormatError:
            refused += 1
        else:
            assert found == lz4.block.decompress(block, uncompressed_size=len(content))
    assert 50 < refused < 100
