"""Finding the images of a few kernels in a large file, without unpacking the others.

A cubin starts with the names of its sections, which hold those of its kernels. Unpacking that
little shows which images are worth reading.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...formats.base import zstd
from ...formats.base.errors import FormatError
from ...formats.base.region import Region, decode_name
from ...formats.code import cubin_names, kinds
from .filters import matching_kernels
from .image import Image
from .kernels import Kernel, kernels
from .names import tag, tag_in
from .survey import survey

# The words that a demangler writes, and no mangled name spells.
_GENERATED = """
    basic_string basic_istream basic_ostream basic_iostream char_traits nullptr_t wchar_t char8_t
    char16_t char32_t __int128 __float128 _Float16 _Float32x _Float64x _Float128 _BitInt _Complex
    _Imaginary bfloat16_t static_cast dynamic_cast const_cast reinterpret_cast enable_if co_await
    void bool signed unsigned short long float double half decimal32 decimal64 decimal128 auto
    const volatile restrict complex imaginary vector pixel std allocator iostream anonymous
    namespace lambda unnamed operator new delete true false decltype sizeof alignof typeid typename
    noexcept throw this template requires struct union enum friend default arg literal abi
    guard variable for reference temporary clone parm
"""
_SHORT_WORD = 3  # such as `ul` after a number


def find_kernels(images: Sequence[Image], patterns: Sequence[str]) -> list[Kernel]:
    """Return what `kernels` does for these patterns, quickly where they spell a telling word."""
    tests = [_test_for(pattern) for pattern in patterns]

    def may_match(name: str) -> bool:
        return any(test(name) for test in tests)

    def may_hold(image: Image) -> bool:
        names = _possible_kernels(image)
        return names is None or any(may_match(decode_name(name)) for name in names)

    cubins = [image for image in images if _is_packed_cubin(image)]
    skipped = {i for i, may in zip(cubins, survey(cubins, may_hold), strict=True) if not may}
    if skipped:
        # Only cubins are known to have no registered names, which match by other rules.
        near = [
            kernel
            for kernel in kernels(image for image in images if image not in skipped)
            if may_match(kernel.name) or not all(map(_is_packed_cubin, kernel.images))
        ]
        names = set(matching_kernels((kernel.name for kernel in near), patterns, images))
        return [kernel for kernel in near if kernel.name in names]
    return kernels(images, patterns)


def _test_for(pattern: str) -> Callable[[str], bool]:
    """Return a quick test that each mangled name passes if the pattern names it."""
    if wanted := tag_in(pattern):
        return lambda name: tag(name) == wanted
    spelled = re.findall(r"\b[A-Za-z_]\w*", pattern.partition("[")[0], re.ASCII)
    words = [w for w in dict.fromkeys(spelled) if _is_spelled(w)]
    return lambda name: all(map(name.__contains__, words))


def _is_spelled(word: str) -> bool:
    """Return whether a word, or a glob's part of one, must be in the mangled name too."""
    return len(word) > _SHORT_WORD and word.rstrip("0123456789") not in _GENERATED


def _is_packed_cubin(image: Image) -> bool:
    payload = image.payload
    is_cubin = kinds.BY_NAME.get(payload.stated_code or "") is kinds.CUBIN
    return is_cubin and payload.compression == "zstd" and image.symbols is None


def _possible_kernels(image: Image) -> list[bytes] | None:
    """Return names among which all its kernels are, or None if its start does not show them."""
    stored = image.payload.stored
    if isinstance(stored, Region):
        with suppress(FormatError):  # damage is for the full reading to name
            return cubin_names.functions(zstd.reader(stored), image.payload.size)
    return None
