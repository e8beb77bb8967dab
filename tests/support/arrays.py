"""Stand-ins for other libraries' arrays, each with one protocol and nothing else."""

import ctypes
import struct

_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
CPU, CUDA, ROCM = 1, 2, 10
F32, F64, I32, BFLOAT16, BOOL, COMPLEX64 = (2, 32), (2, 64), (0, 32), (4, 16), (6, 8), (5, 64)


class Through:
    """Shows only the DLPack of a real array."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Interface:
    """Has `__cuda_array_interface__`, by default for four floats at `address`."""

    def __init__(self, owner=None, address=0, **keys):
        usual = {"shape": (4,), "typestr": "<f4", "data": (address, False), "version": 3}
        self.owner, self.__cuda_array_interface__ = owner, usual | keys


class Capsules:
    """Builds DLPack's capsules, and records the streams that it is told of."""

    def __init__(self, address, device=(CUDA, 0), element=F32, shape=(4,), **more):
        self.streams, self._device = [], device
        self._sizes = [
            sizes and (ctypes.c_int64 * len(sizes))(*sizes)
            for sizes in (shape, more.get("strides"))
        ]
        pointers = [ctypes.addressof(sizes) if sizes else 0 for sizes in self._sizes]
        fields = (address, *device, len(shape), *element, 1, *pointers, more.get("offset", 0))
        tensor = struct.pack("=QiiiBBHQQQ", *fields)
        head = struct.pack("=II16xQ", more.get("major", 1), 0, more.get("flags", 0))
        self._versioned = ctypes.create_string_buffer(head + tensor)
        self._legacy = ctypes.create_string_buffer(tensor + bytes(16))

    def __dlpack_device__(self):
        return self._device

    def __dlpack__(self, *, stream=None, max_version=None, copy=None):
        self.streams.append(stream)
        if max_version:
            return _new_capsule(self._versioned, b"dltensor_versioned", None)
        return _new_capsule(self._legacy, b"dltensor", None)


class LegacyCapsules(Capsules):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)
