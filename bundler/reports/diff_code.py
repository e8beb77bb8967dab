"""How one kernel's code changed, as a unified diff of its text."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...formats.base.region import decode_name, encode_name
from ...formats.code.build_marks import unmarked_name, unmarked_text
from ..model.image import Image
from .dump import dump

# What only says where code lies, and what stands in its place.
_PLACES = [
    (
        r"(MOV R\d+, )0x([0-9a-f]+)(?=(?:.*\n){1,32}?.*CALL.*\n(?:\S.*\n)*\s*/\*0*\2\*/)",
        r"\1RETURN",
    ),
    (r"/\*[0-9a-f]{4,}\*/", ""),  # nvdisasm
    (r"(?:^[ \t]*NOP ?;\n)+(?=\.L_x_\d+:$|\Z)", ""),
    (r"^//-+ (.*) -+$", r"// \1"),
    (r"// [0-9A-F]{12}:(?: [0-9A-F]{8})+", ""),  # llvm-objdump
    (r"0x[0-9a-f]+(?=\(%rip\))|0x[0-9a-f]+ (?=<.*>$)", ""),
    (r"^[0-9a-f]{8,16} (?=<)|^ +[0-9a-f]+:(?=\s)", ""),
    (r"(s_getpc_b64 .*\n(?:.*\n){0,2}?\s*s_add(?:_co)?_u32 \w+, \w+, )\S+", r"\1ADDRESS"),
    (r"^; Bound: \d+\n", ""),  # spirv-dis
    (r"^(?=\d+:)", "%"),  # LLVM IR, whose labels are values
    (r"(\$L__BB|__local_depot)\d+", r"\1"),  # PTX
]
# Labels, values and virtual registers, whose numbers change with all that comes before them.
_NUMBERED = re.compile(
    r"(%[a-z]{0,2}|[!#]|\.L_x_|\$L__BB_|\$L__tmp|\$__internal_|\bL)(\d{1,9})(?!\d)"
)
_DEFINITION = re.compile(r"\S+ = |\S+:")
_Name = tuple[str, str]  # a prefix and a number


def code_diff(old: Image, new: Image, kernel: str) -> list[str]:
    """Compare a kernel's code in two images, and return the lines of a unified diff.

    The text is that of `dump()`. To keep the diff short, it ignores addresses and the parts of
    names that change with every build, and renumbers the new labels and values to match the old.

    Args:
        old: the earlier image. `Difference.pairs` lists the images worth comparing.
        new: the later image.
        kernel: the kernel's mangled name in either image, or its key in `Difference.pairs`.

    Returns:
        The hunks of the diff, without the two header lines. Empty if the text is the same.

    Raises:
        UnsupportedError: the code needs a disassembler that is not installed.
    """
    before, after = (_lines(image, unmarked_name(kernel)) for image in (old, new))
    return list(difflib.unified_diff(before, renumbered(before, after), lineterm=""))[2:]


def _lines(image: Image, kernel: str) -> list[str]:
    names = [name for name in image.kernels if unmarked_name(name) == kernel] or [kernel]
    return without_places("\n".join(dump(image, name) for name in names))


def without_places(text: str) -> list[str]:
    """Return the lines of a listing without addresses, build marks and padding."""
    text = _with_labels(decode_name(unmarked_text(encode_name(text))))
    for pattern, plain in _PLACES:
        text = re.sub(pattern, plain, text, flags=re.MULTILINE)
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _with_labels(text: str) -> str:
    """Give AMD's branches labels in place of their distances, which any new instruction changes."""
    labels: dict[int, int] = {}

    def branch(found: re.Match[str]) -> str:
        words = (int(found[2]) ^ 0x8000) - 0x8000  # a signed number of 16 bits
        number = labels.setdefault(int(found[3], 16) + 4 * (words + 1), len(labels))
        return f"{found[1]} L{number} // {found[3]}: 00000000"

    def labelled(found: re.Match[str]) -> str:
        address = int(found[1], 16)
        return f"L{labels[address]}:\n{found[0]}" if address in labels else found[0]

    text = re.sub(r"(s_c?branch\w*) (\d{1,5}) +// ([0-9A-F]{12}):.*", branch, text)
    return re.sub(r"(?m)^.*// ([0-9A-F]{12}):", labelled, text) if labels else text


def renumbered(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Return the new lines with the numbers that their labels and values have in the old ones.

    Different names stay different, so that a changed operand still shows.
    """
    numbers: dict[_Name, str] = {}
    taken: set[_Name] = set()
    for was, now in _counterparts(old, new):
        if now not in numbers and was not in taken:
            numbers[now] = was[1]
            taken.add(was)
    highest = Counter[str]()
    for prefix, number in _NUMBERED.findall("\n".join([*old, *new])):
        highest[prefix] = max(highest[prefix], int(number))

    def rename(found: re.Match[str]) -> str:
        name = prefix, _ = found[1], found[2]
        if name not in numbers and name not in taken:
            return found[0]
        if name not in numbers:
            highest[prefix] += 1
            numbers[name] = str(highest[prefix])
        return prefix + numbers[name]

    return [_NUMBERED.sub(rename, line) for line in new]


def _counterparts(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[_Name, _Name]]:
    """Yield the names in the same places of lines that are otherwise equal, definitions first."""
    before, after = ([_NUMBERED.sub(r"\1", line) for line in lines] for lines in (old, new))
    blocks = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
    lines = [(old[a + step], new[b + step]) for a, b, size in blocks for step in range(size)]
    for was, now in lines:
        if (
            _DEFINITION.match(was)
            and (one := _NUMBERED.match(was))
            and (other := _NUMBERED.match(now))
        ):
            yield (one[1], one[2]), (other[1], other[2])
    for was, now in lines:
        yield from zip(_NUMBERED.findall(was), _NUMBERED.findall(now), strict=False)
