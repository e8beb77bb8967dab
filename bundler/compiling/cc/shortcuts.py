"""The commands of a plan that only copy bytes, done here for the price of no process.

The driver starts five programs for each object of a link, which is most of the time that a link
takes once its images are cached. Whatever is not plainly a copy is left to the real tool.
"""

import os
from collections.abc import Container

from ....formats.base.errors import OffbinError
from ....formats.base.region import Region
from ....formats.elf import structs as elf
from ....formats.elf.file import SectionTable, parse_header
from ....formats.llvm import bitcode
from ....formats.sycl.structs import BUNDLE_PREFIX
from ...system.files import map_file, read_file
from .foreach import ForEach
from .plan import BUNDLER, FOREACH, TO_IR, Command

_SWITCHES = frozenset(("-type=o", "-unbundle", "-allow-missing-bundles"))
_SETTINGS = ("-targets=", "-input=", "-output=", "-base-temp-dir=")
_HOST_IS_THE_OBJECT = b"\0"  # all that the host's section holds


def unbundle(command: Command, needed: Container[str]) -> bool:
    """Write the `needed` outputs of a command that unbundles an object, or return False.

    The host's part is the object itself, as a final link drops the device sections.
    """
    switches = {word for word in command.words[1:] if not word.startswith(_SETTINGS)}
    inputs, outputs = command.values("-input"), command.values("-output")
    targets = ",".join(command.values("-targets")).split(",")
    if command.tool != BUNDLER or switches != _SWITCHES or len(inputs) != 1:
        return False
    try:
        parts = _parts(map_file(inputs[0]), targets)
    except (OffbinError, OSError):  # the tool has its own words for that
        return False
    if parts is None or len(parts) != len(outputs):
        return False
    for target, part, output in zip(targets, parts, outputs, strict=True):
        if output in needed and target.startswith("host-"):
            os.symlink(os.path.join(os.getcwd(), inputs[0]), output)
        elif output in needed:
            with open(output, "wb") as file:
                file.write(part)
    return True


def _parts(data: Region, targets: list[str]) -> list[bytes] | None:
    """Return each target's code, if the object has just those names or no device code at all."""
    if data.head(len(elf.MAGIC)) != elf.MAGIC or parse_header(data).e_type != elf.ET_REL:
        return None
    sections = SectionTable(data).with_prefix(BUNDLE_PREFIX)
    if not sections:
        return [b""] * len(targets)
    found = {name.removeprefix(BUNDLE_PREFIX): code for name, code in sections}
    if len(found) < len(sections) or not found.keys() >= set(targets):
        return None
    parts = [found[target].read() for target in targets]
    plain = (
        part == _HOST_IS_THE_OBJECT
        if target.startswith("host-")
        else part.startswith(bitcode.MAGIC)
        for target, part in zip(targets, parts, strict=True)
    )
    return parts if all(plain) else None


def keep_ir(command: Command) -> bool:
    """Do the work of spirv-to-ir-wrapper on files that are no SPIR-V, or return False."""
    loop = ForEach.parse(command.words[1:]) if command.tool == FOREACH else None
    words = loop.command if loop else command.words
    if os.path.basename(words[0]) != TO_IR or command.reads != (words[1],):
        return False
    sources = read_file(words[1]).splitlines() if loop else [os.fsencode(words[1])]
    if not all(map(_is_ir, filter(None, sources))):
        return False
    os.symlink(words[1], command.writes[0])
    return True


def _is_ir(path: bytes) -> bool:
    with open(path, "rb", buffering=0) as file:
        return file.read(len(bitcode.MAGIC)) in (bitcode.MAGIC, b"")
