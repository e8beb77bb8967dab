"""The order in which LLVM's DenseMap yields string keys (llvm/ADT/DenseMap.h and Hashing.h).

llvm-offload-binary stores its keys in this order, so equal bytes need it. No reader depends on it.
"""

from collections.abc import Sequence

from ..base.region import encode_name

_MASK = (1 << 64) - 1
_SEED = 0xFF51AFD7ED558CCD
_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_BUCKETS, _MAX_KEYS, _MAX_LENGTH = 64, 47, 32


def iteration_order(keys: Sequence[str]) -> list[str]:
    """Return distinct keys, given in order of insertion, in the order that the map yields them.

    Unusually many or long keys keep their order.
    """
    encoded = list(map(encode_name, keys))
    if len(keys) > _MAX_KEYS or any(len(key) > _MAX_LENGTH for key in encoded):
        return list(keys)
    buckets: dict[int, str] = {}
    for key, data in zip(keys, encoded, strict=True):
        bucket, step = _hash(data) % _BUCKETS, 1
        while bucket in buckets:
            bucket, step = (bucket + step) % _BUCKETS, step + 1
        buckets[bucket] = key
    return [buckets[bucket] for bucket in sorted(buckets)]


def _hash(key: bytes) -> int:
    """Return LLVM's hash: a variant of CityHash, with one rule for each range of lengths."""
    size = len(key)
    if size == 0:
        return _K2 ^ _SEED
    if size < 4:
        ends = (key[0] + (key[size // 2] << 8)) * _K2 ^ (size + (key[-1] << 2)) * _K3
        return _fold(ends ^ _SEED) * _K2
    if size <= 8:
        return _mix(size + (_word(key[:4]) << 3), _SEED ^ _word(key[-4:]))
    first, last = _word(key[:8]), _word(key[-8:])
    if size <= 16:
        return _mix(_SEED ^ first, _rotate(last + size, size)) ^ last
    a, b, c, d = first * _K1, _word(key[8:16]), last * _K2, _word(key[-16:-8]) * _K0
    low = _rotate(a - b, 43) + _rotate(c ^ _SEED, 30) + d
    return _mix(low, a + _rotate(b ^ _K3, 20) - c + size + _SEED)


def _word(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _fold(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _mix(low: int, high: int) -> int:
    factor = 0x9DDFEA08EB382D69
    return _fold((high ^ _fold((low ^ high) * factor)) * factor) * factor
