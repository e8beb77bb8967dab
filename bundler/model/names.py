"""Symbol names for people."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import count

# The demangler recurses on the C stack, at most once a character.
_MAX_LENGTH = 16384
NAME_WIDTH = 100
REMEMBERED_NAMES = 1 << 16  # by `demangle`
_TAG_LENGTH = 8
_TRY_WHOLE = 10  # a name of more widths than this never fits by losing its scopes
# The longer ones are operators. With a class for the brackets, the search takes twice as long.
_BRACKETS = re.compile(r"( (?:[<>]=|<<?|>>) |->|<|>|\(|\))")
_LAST_WORDS = re.compile(r"\b\w++(?!::)")
ANONYMOUS = "(anonymous namespace)"
_SYCL_KERNEL_MARKS = ("_ZTS", "__sycl_kernel_")


def is_sycl_kernel(name: str) -> bool:
    """Return whether a symbol is named as SYCL names its kernels."""
    return any(mark in name[:32] for mark in _SYCL_KERNEL_MARKS)


@lru_cache(maxsize=REMEMBERED_NAMES)
def demangle(name: str) -> str:
    """Return the name of a kernel, function or constant as the source spells it.

    Args:
        name: the mangled name, as a file stores it.

    Returns:
        The source name. A name that is not mangled, or is too long or complex to demangle safely,
        is returned unchanged.
    """
    mangled = name if name.startswith("_Z") else _without_prefix(name)
    if not (mangled.startswith("_Z") and mangled.isascii() and len(mangled) <= _MAX_LENGTH):
        return name
    from .demangler import source_name

    text = source_name(mangled)
    # A lambda's or functor's kernel is named after its type.
    return text.removeprefix("typeinfo name for ") if text else name


def _without_prefix(name: str) -> str:
    """Return a name without what DPC++ or nvcc puts before one that has internal linkage."""
    if static := re.match(r"__nv_static_([0-9]{1,4})_", name):  # the length of the source's id
        return name[static.end() + int(static[1]) :].removeprefix("_")
    return re.sub("^(uid)?[0-9a-f]{1,16}___", "", name)


def shortened(names: Iterable[str], width: int = NAME_WIDTH) -> dict[str, str]:
    """Return the source name of each symbol, cut to about `width` characters.

    A name that is cut, or that two symbols share, ends in `@` and a tag, by which `--kernel` finds
    it. The instances of one template keep the words that tell them apart.
    """
    full = {name: demangle(name) for name in names}
    uses = Counter(full.values())
    short = {}
    families: dict[str, list[str]] = {}
    for name, text in full.items():
        if len(text) > width:
            families.setdefault(_head(text), []).append(name)
        else:
            short[name] = text if uses[text] == 1 else f"{text}@{tag(name)}"
    for head, members in families.items():
        words = {name: _words(full[name]) for name in members}
        counts = Counter(word for own in words.values() for word in own)
        for name in members:
            text = _cut(full[name], head, words[name], counts, width - _TAG_LENGTH - 1)
            short[name] = f"{text}@{tag(name)}"
    return {name: short[name] for name in full}


def short_name(name: str) -> str:
    """Return one symbol's source name, as `shortened` cuts it."""
    return shortened([name])[name]


def tag(name: str) -> str:
    """Return the digits that stand for a symbol at the end of its shortened name."""
    return f"{zlib.crc32(name.encode(errors='surrogateescape')):0{_TAG_LENGTH}x}"


def tag_in(text: str) -> str:
    """Return the tag that a shortened name ends in, or ""."""
    found = re.search(f"@([0-9a-f]{{{_TAG_LENGTH}}})$", text)
    return found[1] if found else ""


def _head(text: str) -> str:
    """Return what a name shares with its kin: its template, or a generated name's first word."""
    return text.partition("_")[0] if text.isidentifier() else family(text)


def _words(text: str) -> list[str]:
    """Return the rest of a name as words, each once and without scopes."""
    if text.isidentifier():
        return list(dict.fromkeys(filter(None, text.split("_")[1:])))
    return list(dict.fromkeys(_LAST_WORDS.findall(text.partition("<")[2].replace(ANONYMOUS, ""))))


def _cut(text: str, head: str, words: list[str], counts: Counter[str], width: int) -> str:
    """Return the fullest form of a name that fits. `counts` has how many of its kin use a word."""
    if len(text) <= _TRY_WHOLE * width:
        bare = re.sub(r"\((?:[^()]|\([^()]*\))*\)$", "(...)", text.removeprefix("void "))
        for form in (bare, re.sub(r"\b\w+::", "", bare.replace(f"{ANONYMOUS}::", ""))):
            if len(form) <= width:
                return form
    head = head.replace("<>", "").rpartition("::")[2] or head
    room, kept = width - len(head) - len("<......>"), set()
    if room < 0 or not words:
        half = max((width - len("...")) // 2, 1)
        return head if len(head) <= width else f"{head[:half]}...{head[-half:]}"
    for word in sorted(words, key=counts.__getitem__):
        if len(word) <= room:
            kept.add(word)
            room -= len(word) + 1
    rest = " ".join(word for word in words if word in kept)
    return f"{head}_...{rest}..." if text.isidentifier() else f"{head}<...{rest}...>"


def some(items: Iterable[str], limit: int = 3) -> str:
    """Join the first few items with commas, and count the rest."""
    listed = list(items)
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def some_names(symbols: Iterable[str], limit: int = 3) -> str:
    """Join the source names of the first few symbols, and count the rest."""
    listed = list(symbols)
    return some([*shortened(listed[:limit]).values(), *listed[limit:]], limit)


def answers_to(symbol: str, name: str) -> bool:
    """Return whether `name` is the symbol's, with or without its parameters and namespaces."""
    full = demangle(symbol)
    bare = full.rpartition("(")[0] if full.endswith(")") else full
    return name in (symbol, full, bare) or bare.endswith(f"::{name}")


def family(source_name: str) -> str:
    """Return a template's name without its arguments, its parameters and its return type."""
    text = source_name.replace(ANONYMOUS, "{anonymous}").replace("operator()", "operator{}")
    pieces = _BRACKETS.split(text)
    kept = "".join([pieces[place] for place in _outside_brackets(tuple(pieces[1::2]))])
    name = re.sub(r" (const|volatile|&&?)(?= |::|$)", "", kept)  # a method's qualifiers
    return name.rpartition(" ")[2].replace("operator{}", "operator()") or source_name


@lru_cache(maxsize=256)  # the instances of a template mostly have the same brackets
def _outside_brackets(marks: tuple[str, ...]) -> tuple[int, ...]:
    """Return which pieces of a split name no bracket encloses. `marks` are the odd pieces."""
    places, angles, parentheses = [0], 0, 0
    for place, mark in zip(count(1, 2), marks, strict=False):
        parentheses -= mark == ")"
        angles -= mark == ">" and not parentheses  # within parentheses it may be an operator
        if angles <= 0 and parentheses <= 0 and mark not in ("(", ")"):
            places.append(place)
        angles += mark == "<" and not parentheses
        parentheses += mark == "("
        if angles <= 0 and parentheses <= 0:
            places.append(place + 1)  # the text after the mark
    return tuple(places)
