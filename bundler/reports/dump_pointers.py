"""Noticing calls through pointers in a kernel's text. Their callees are chosen at run time."""

import re

from ...formats.code import kinds

_NOTE = "This code may call through a pointer. Only the functions that it names are shown."
_IR_CALL = r'\b(?:call|invoke) [^@"\n]*%[-\w.$]+\('
_CPU_CALL = r"\t(?:(?:call|jmp)q?\s+\*(?!\w*\(%rip\))|bl?r\s+x\d)"
# For each kind of code, how a comment starts and what such a call looks like.
_FORMS = {
    kinds.PTX: ("//", r"\bcall(?:\.uni)?\s+(?:\([^()]*\)\s*,\s*)?%|\.call(?:prototype|targets)\b"),
    kinds.CUBIN: ("//", r"\bCALL[.\w]*\s+U?R\d"),
    kinds.SPIRV: (";", r"\bOpFunctionPointerCall"),
    kinds.BITCODE: (";", _IR_CALL),
    kinds.IR_TEXT: (";", _IR_CALL),
    kinds.INTEL_GPU: ("//", r"\bcalla\b"),
    kinds.INTEL_CPU: ("//", _CPU_CALL),
    kinds.HOST_ELF: ("//", _CPU_CALL),
}
# An instruction, the first register that it names, and the next pair if there is one.
_AMD_INSTRUCTION = re.compile(r"^\s*(\w+) s\[?(\d+)(?::(\d+)\])?(?:, s\[(\d+))?", re.MULTILINE)
_AMD_RETURN_ADDRESS = "30"


def note(kind: kinds.Code, text: str) -> str:
    """Return a line of comment if this code may call through a pointer, or else ""."""
    if kind in (kinds.AMDGPU, kinds.AMDGPU_ASSEMBLY):
        return f"; {_NOTE}\n" if _amd_calls_pointer(text) else ""
    comment, call = _FORMS[kind]
    return f"{comment} {_NOTE}\n" if re.search(call, text) else ""


def _amd_calls_pointer(text: str) -> bool:
    """Return whether a call's register holds anything but a distance from the code itself."""
    direct: set[str] = set()
    for name, first, last, source in _AMD_INSTRUCTION.findall(text):
        name = name.replace("_pc", "pc")
        if name.startswith("s_getpc"):
            direct.add(first)
        elif name.startswith("s_swappc"):
            if source not in direct:
                return True
        elif name.startswith("s_setpc"):
            if first not in (*direct, _AMD_RETURN_ADDRESS):
                return True
        elif not name.startswith("s_add"):
            direct = {one for one in direct if not int(first) <= int(one) <= int(last or first)}
    return False
