"""What AMD's comgr takes from each bundle that a library registers, found without offbin.

As a program, `python -m support.comgr OLD NEW GPU...` compares a library with its pruned copy.
"""

import ctypes
import hashlib
import struct
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint64

import zstandard
from elftools.elf.elffile import ELFFile

from .toolchains import Toolchain

_RECORD_SIZE, _POINTER_OFFSET = 24, 8
_VERSION_3_HEADER_SIZE = 32
_TABLE_SIZE = 4096  # of a plain bundle, the runtime gives comgr no more
_EXECUTABLE, _FATBIN, _OBJ_BUNDLE, _UNBUNDLE = 0x8, 0x10, 0x14, 0x12


class _Query(ctypes.Structure):
    _fields_ = (("isa", c_char_p), ("size", c_size_t), ("offset", c_uint64))


class Comgr:
    """The calls by which the HIP runtime of ROCm 6.3 picks a code object."""

    def __init__(self):
        self._library = ctypes.CDLL(str(Toolchain("comgr").lib / "libamd_comgr.so"))

    def _call(self, name, *arguments):
        status = getattr(self._library, f"amd_comgr_{name}")(*arguments)
        assert status == 0, f"amd_comgr_{name} gives {status}"

    def _made(self, name, *arguments):
        handle = c_uint64()
        self._call(name, *arguments, byref(handle))
        return handle

    def _data(self, kind, content):
        data = self._made("create_data", kind)
        self._call("set_data", data, c_size_t(len(content)), content)
        self._call("set_data_name", data, b"bundle")
        return data

    def _from_plain(self, file, start, isa):
        query, table = _Query(isa), self._data(_FATBIN, file[start : start + _TABLE_SIZE])
        self._call("lookup_code_object", table, byref(query), c_size_t(1))
        self._call("release_data", table)
        return file[start + query.offset : start + query.offset + query.size]

    def _from_compressed(self, file, start, isa):
        if file[start + 4] == 3:  # newer than this comgr, which is given the bundle inside
            (size,) = struct.unpack_from("<Q", file, start + 8)
            stream = file[start + _VERSION_3_HEADER_SIZE : start + size]
            return self._from_plain(zstandard.decompress(stream), 0, isa)
        (size,) = struct.unpack_from("<I", file, start + 8)
        inputs, outputs = self._made("create_data_set"), self._made("create_data_set")
        self._call("data_set_add", inputs, self._data(_OBJ_BUNDLE, file[start : start + size]))
        action, ids = self._made("create_action_info"), (c_char_p * 1)(b"hipv4-" + isa)
        self._call("action_info_set_bundle_entry_ids", action, ids, c_size_t(1))
        self._call("do_action", _UNBUNDLE, action, inputs, outputs)
        found = self._made("action_data_get_data", outputs, _EXECUTABLE, c_size_t(0))
        length = c_size_t()
        self._call("get_data", found, byref(length), None)
        code = ctypes.create_string_buffer(length.value)
        self._call("get_data", found, byref(length), code)
        return code.raw

    def choices(self, path, gpu):
        """The digest of the code that each record of a library gives the GPU, or None."""
        file, isa = path.read_bytes(), f"amdgcn-amd-amdhsa--{gpu}".encode()
        found = []
        for start in _bundles(path):
            is_compressed = file.startswith(b"CCOB", start)
            code = (self._from_compressed if is_compressed else self._from_plain)(file, start, isa)
            found.append(hashlib.sha256(code).hexdigest() if code else None)
        return found


def _bundles(path):
    """The file offsets that the records lead to, once the loader has relocated them."""
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        records = elf.get_section_by_name(".hipFatBinSegment")
        first = records["sh_addr"] + _POINTER_OFFSET
        table = struct.iter_unpack("<QQq", elf.get_section_by_name(".rela.dyn").data())
        addends = {address: addend for address, _, addend in table}
        slots = range(first, first + records["sh_size"], _RECORD_SIZE)
        return [next(elf.address_offsets(addends[slot])) for slot in slots]


if __name__ == "__main__":
    from pathlib import Path

    comgr, (old, new, *gpus) = Comgr(), sys.argv[1:]
    for gpu in gpus:
        before, after = comgr.choices(Path(old), gpu), comgr.choices(Path(new), gpu)
        assert before == after, f"{gpu} gets other code"
        print(f"{gpu}: {len(after)} bundles alike, {sum(map(bool, after))} with code")
