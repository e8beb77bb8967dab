"""From a magic number among other data to a container, or to nothing."""

import re
from collections.abc import Callable
from dataclasses import replace

from ....formats.base import limits, zstd
from ....formats.base.errors import FormatError, OffbinError, UnsupportedError
from ....formats.base.region import Region
from ....formats.code import extents, kinds
from ....formats.offload import bundle, compressed, cuda_fatbin
from ...model.details import stated_name
from ...model.file import Container, State
from ...model.image import Image, Origin
from ...model.payload import Payload
from ...targets.target import Kind
from ..cuda.read import container_of
from ..format import Source
from .search import Magic

LABEL = "embedded image"  # the format of the container of an image that has none
_OPENCL = "opencl"  # SPIR-V and Intel's code go to OpenCL or Level Zero, with no SYCL runtime
_KINDS = {kinds.PTX: Kind.CUDA, kinds.CUBIN: Kind.CUDA, kinds.AMDGPU: Kind.HIP}
_MEASURES: dict[kinds.Code, Callable[[Region], extents.Extent]] = {
    kinds.PTX: extents.of_ptx,
    kinds.SPIRV: extents.of_spirv,
    kinds.CUBIN: extents.of_elf,
    kinds.AMDGPU: extents.of_elf,
    kinds.INTEL_GPU: extents.of_elf,
    kinds.BITCODE: extents.of_bitcode,
}
_BARE = {
    Magic.ELF: extents.of_elf,
    Magic.SPIRV: extents.of_spirv,
    Magic.BITCODE: extents.of_bitcode,
}

Found = tuple[Container | None, int]  # and the number of bytes that need no further search


class Reader:
    """Reads what lies at the magic numbers of one host file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._scope = object()
        self._unpacked = limits.packing(len(source.data))

    def read(self, magic: Magic, before: Region, data: Region, origin: Origin) -> Found:
        """Return the container that `data` starts with, or a mark if it is plainly unreadable code.

        `before` is what lies in front and belongs to nothing else.
        """
        try:
            if magic is Magic.FATBIN:
                return self._fatbin(data, origin)
            if magic in (Magic.BUNDLE, Magic.COMPRESSED_BUNDLE):
                return self._bundle(data, origin)
            if magic is Magic.ZSTD:
                return self._frame(data, origin)
            if magic is Magic.PTX:
                return self._ptx(before, data, origin)
            size, is_code = _BARE[magic](data)
            if not is_code:
                return None, size
            code = data.slice(0, size, "image")
            return self._image(code, None, code, origin), size
        except OffbinError as error:
            return _mark(error, origin), 0

    def _fatbin(self, data: Region, origin: Origin) -> Found:
        if not cuda_fatbin.is_start(data):
            return None, 0
        try:
            found = cuda_fatbin.parse(data)
        except OffbinError as error:  # its entries must not be taken for bare images
            size = cuda_fatbin.HEADER.size + cuda_fatbin.HEADER.parse(data).size
            return _mark(error, origin), size if size <= len(data) else 0
        if not found.entries:
            return None, 0
        container = container_of(found, origin, self._source, self._scope, loaded_by_host=True)
        return container, len(found.stored)

    def _bundle(self, data: Region, origin: Origin) -> Found:
        if not _is_bundle(data):
            return None, 0
        from ..bundle import bundles, read

        stored = next(bundles.in_a_row(data)).stored
        # Read as a file of its own, as only a registered bundle is sure to hold no IR.
        in_file = origin.at("", stored.start - self._source.data.start)
        (found,) = read.read_file(self._source._replace(data=stored, origin=in_file)) or []
        shift = (origin.offset or 0) - (in_file.offset or 0)
        images = tuple(
            replace(
                image,
                origin=origin.at(origin.section, (image.origin.offset or 0) + shift),
                loaded_by_host=True,
            )
            for image in found.images
        )
        return found._replace(origin=origin, images=images) if images else None, len(stored)

    def _ptx(self, before: Region, data: Region, origin: Origin) -> Found:
        size, is_code = extents.of_ptx(data)
        if not is_code:
            return None, size
        lead = extents.ptx_lead(before)
        code = Region(data.buffer, data.start - lead, lead + size)
        origin = origin.at(origin.section, (origin.offset or 0) - lead)
        return self._image(code, None, code, origin, kinds.PTX), size

    def _frame(self, data: Region, origin: Origin) -> Found:
        """Read an image that is one zstd frame, as most of cuBLASLt's cubins are."""
        try:
            head = zstd.reader(data)(kinds.HEAD_SIZE)
        except (FormatError, UnsupportedError):  # no encoder uses a window past our limit
            return None, 0
        kind = kinds.identify(head)
        is_container = kind is kinds.FATBIN or head.startswith(bundle.MAGIC)
        if not (is_container or kind in _MEASURES):
            return None, 0
        stored = data.slice(0, zstd.frame_size(data), "zstd frame")
        try:
            if is_container:
                raise UnsupportedError("a container inside a zstd frame is not supported")
            payload = Payload(stored, "zstd", "its content")
            self._unpacked.spend(payload.size)
            code = payload.region()
            start = code.find(Magic.PTX.value) if kind is kinds.PTX else 0
            is_code = _MEASURES[kind](code.slice(start, len(code) - start, "image")).is_code
            return self._image(stored, "zstd", code, origin) if is_code else None, len(stored)
        except OffbinError as error:
            return _mark(error, origin), len(stored)

    def _image(
        self,
        stored: Region,
        compression: str | None,
        code: Region,
        origin: Origin,
        kind: kinds.Code | None = None,
    ) -> Container:
        """Return the container of one image. `code` is what `stored` unpacks to."""
        kind = kind or kinds.identify(code.head(kinds.HEAD_SIZE))
        runtime, target, triple = _identity(kind, code)
        image = Image(
            Payload(stored, compression, origin, len(code), stated_code=stated_name(kind)),
            target,
            kind=runtime,
            origin=origin,
            index=next(self._source.numbers),
            group=object(),
            sources=self._source.paths,
            triple=triple,
            target_is_inferred=True,
            loaded_by_host=True,
        )
        return Container(LABEL, None, origin, (image,), stored=stored)


def _identity(kind: kinds.Code, code: Region) -> tuple[str, str, str]:
    """Return the kind, the target and the triple of an image."""
    if kind is kinds.BITCODE:
        from ...model.identify import identify

        runtime, target, triple = identify(Payload(code))
        return _OPENCL if runtime == Kind.SYCL else runtime, target, triple
    processors = kinds.processors(kind, code) if kind in _KINDS else ()
    target = processors[0] if processors else kind.target
    return _KINDS.get(kind, _OPENCL), target, kinds.TRIPLES.get(kind.target, "")


def _is_bundle(data: Region) -> bool:
    """Return whether a bundle's header follows the magic, and not a program's next string."""
    try:
        if data.head(len(compressed.MAGIC)) == compressed.MAGIC:
            header = compressed.HEADERS[1].parse(data)  # the versions start alike
            return header.Version in compressed.HEADERS and header.Method < len(compressed.METHODS)
        count = bundle.HEADER.parse(data).NumberOfBundles
        id_size = bundle.ENTRY.parse(data, bundle.HEADER.size).TripleSize
        first_id = data.slice(bundle.HEADER.size + bundle.ENTRY.size, id_size, "bundle entry ID")
    except FormatError:
        return False
    return count > 0 and re.match(rb"\w+-", first_id.head(16)) is not None


def _mark(error: OffbinError, origin: Origin) -> Container:
    reason = f"device code among other data cannot be read: {error}"
    if isinstance(error, UnsupportedError):
        return Container.unsupported(LABEL, origin, reason)
    return Container.broken(State.STRAY, origin, reason)
