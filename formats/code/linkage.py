"""What relocatable PTX and cubins give to a CUDA device link, and the variables that they take."""

import re
from collections.abc import Container

from ..base.region import Region, decode_name
from ..elf.symbols import SymbolTable
from . import kinds

# A compiler starts each declaration on a line of its own. A function's result precedes its name.
_NAME = rb"(?:\s+\.\w+(?:\([^()\n]{0,256}\))?|\s+\d+){1,8}\s*(?:\([^()]{0,256}\)\s*)?([\w$%]+)"
_VISIBLE = rb"\n[ \t]*\.(?:visible|weak|common)" + _NAME
_EXTERN_VARIABLE = rb"\n[ \t]*\.extern(?=\s+\.(?:global|const)\b)" + _NAME


def provided(kind: kinds.Code, code: Region) -> list[str]:
    """Return the functions and variables that other inputs of the link can refer to."""
    if kind is kinds.PTX:
        return list(map(decode_name, re.findall(_VISIBLE, code.read())))
    return [symbol.name for symbol in SymbolTable(code).defined() if not symbol.is_local]


def variables_taken(kind: kinds.Code, code: Region, known: Container[str]) -> list[str]:
    """Return the variables that the code uses, and leaves to other inputs of the link.

    A cubin lists these among what a driver supplies, so there only the `known` names count.
    """
    if kind is not kinds.PTX:
        return [name for name in SymbolTable(code).undefined() if name in known]
    text = code.read()
    declared = [name for name in re.findall(_EXTERN_VARIABLE, text) if not name.startswith(b"__")]
    used = set(re.findall(rb"[\w$%]+", re.sub(_EXTERN_VARIABLE, b"", text))) if declared else ()
    return [decode_name(name) for name in declared if name in used]
