"""Finding a few kernels in a large file, without demangling the names of all the others."""

import re
from collections.abc import Callable, Sequence

from .filters import matching_kernels
from .image import Image
from .kernels import Kernel, kernels
from .names import tag, tag_in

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

    def may_match(kernel: Kernel) -> bool:
        # Only a fatbin's images surely have no registered names, which match by other rules.
        return any(test(kernel.name) for test in tests) or not all(map(_is_of_cuda, kernel.images))

    near = list(filter(may_match, kernels(images)))
    names = set(matching_kernels((kernel.name for kernel in near), patterns, images))
    return [kernel for kernel in near if kernel.name in names]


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


def _is_of_cuda(image: Image) -> bool:
    return image.payload.stated_code in ("cubin", "ptx") and image.symbols is None
