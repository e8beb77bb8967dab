"""The processor of a bitcode module, from its attribute groups (llvm/docs/BitCodeFormat.rst)."""

import re

from ..base.region import Region
from . import bitcode, bitstream

_PARAMATTR_GROUP_BLOCK = 10
_TARGET_CPU = rb"\x04target-cpu\0([\w-]+)\0"  # kind 4 is a string with a value


def processor(module: Region) -> str:
    for item in bitstream.Reader(bitcode.module_block(module)):
        if isinstance(item, bitstream.Block) and item.id == _PARAMATTR_GROUP_BLOCK:
            for group in bitstream.Reader(item).records():
                text = bytes(min(value, 0xFF) for value in group.operands)
                if match := re.search(_TARGET_CPU, text):
                    return match[1].decode()
            break
    return ""
