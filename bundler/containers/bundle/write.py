"""Images into one of Clang's offload bundles."""

from collections.abc import Sequence

from ....formats.base.errors import UsageError
from ....formats.base.pieces import Piece, total_size
from ....formats.elf import structs as elf
from ....formats.offload import bundle, bundle_id, compressed
from ...model.image import Image
from ...targets.target import Kind
from ..format import Settings
from ..shared import conversion
from . import bundles
from .details import BundleEntry

_CODE_OBJECT_V4 = 2  # as an ELF ABI version


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """Return one bundle, with the empty host entry that the HIP runtime expects first."""
    for image in images:
        _check(image)
    ids = [_entry_id(image) for image in images]
    _check_together(images, ids)
    host = BundleEntry.of(images[0]).bundle_host or bundles.USUAL_HOST
    entries = [(one.text, image.payload.unpacked()) for one, image in zip(ids, images, strict=True)]
    is_hip = any(one.runtime == Kind.HIP for one in ids)
    pieces = bundle.build([(host, b""), *entries], bundle.HIP_ALIGNMENT if is_hip else 1)
    was_compressed = any(i.payload.compression or i.wants_compression for i in images)
    if not (was_compressed if settings.compress is None else settings.compress):
        return pieces
    from ...model.compress import compress_bundle
    from ..shared import runtimes

    newest_form = runtimes.new_bundle_version(settings)
    # More runtimes read version 2. The margin is for content that does not shrink.
    needs_3 = not compressed.fits(2, total_size(pieces) * 101 // 100)
    was_3 = any(BundleEntry.of(image).bundle_version == 3 for image in images)
    version = 3 if (needs_3 or was_3) and newest_form >= 3 else 2
    return compress_bundle(pieces, version, settings.level or compressed.DEFAULT_LEVEL)


def _check(image: Image) -> None:
    if image.kind == Kind.CUDA and not image.target_is_inferred:
        raise UsageError("a bundle cannot hold a cuda image; choose a --format").at(image.origin)
    parts = {
        "property sets": image.properties,
        "options": image.compile_options or image.link_options,
        "a list of kernels that differs from the code's": conversion.has_own_symbols(image),
    }
    conversion.refuse(image, "a bundle", parts)


def _entry_id(image: Image) -> bundle_id.EntryId:
    """Return the ID that an image came with, or a new one if it has another target by now."""
    given = bundle_id.parse(BundleEntry.of(image).bundle_id or "")
    if (given.runtime, given.target_id or given.triple) == (image.kind, image.target):
        return given
    kind, triple, processor = image.kind, image.target, ""
    target = image.parsed_target
    if target.processor:
        triple, processor = image.triple or target.triple, image.target
        if image.target_is_inferred or kind == Kind.CUDA:
            # Only OpenMP reads CUDA code from a bundle.
            kind = Kind.OPENMP if target.usual_kind == Kind.CUDA else target.usual_kind
    elif image.triple and not image.triple.startswith(image.target.partition("-")[0]):
        triple, processor = image.triple, image.target
    elif target.usual_kind != Kind.SYCL and not target.family.startswith("spir"):
        raise UsageError("a bundle needs the image's processor; give --target").at(image.origin)
    elif image.triple.startswith(f"{triple}-"):
        triple = image.triple
    if kind == Kind.HIP and image.code == "elf":
        head = image.payload.head(elf.EHDR.size).ljust(elf.EHDR.size, b"\0")
        kind = "hipv4" if head[elf.EHDR.offsets["ei_abiversion"]] >= _CODE_OBJECT_V4 else kind
    return bundle_id.parse(bundle_id.build(kind, triple, processor))


def _check_together(images: Sequence[Image], ids: Sequence[bundle_id.EntryId]) -> None:
    """Refuse images that cannot share a bundle, as a runtime takes the first that fits."""
    seen: dict[object, Image] = {}
    for image, one in zip(images, ids, strict=True):
        key = (bundle_id.build(one.runtime, one.triple, one.processor), *sorted(one.features))
        if key in seen:
            raise UsageError(
                f"a bundle holds one image for {image.target}, and {seen[key].origin} is for it too"
            ).at(image.origin)
        seen[key] = image
    if pair := bundle_id.conflict(ids):
        raise UsageError(
            f"a bundle cannot hold both {pair[0].target_id} "
            f"and {pair[1].target_id}, since they do not name the same features"
        ).at(images[ids.index(pair[1])].origin)
    first = images[0]
    for image in images:
        if image.group == first.group or not (first.kernels and image.kernels):
            continue
        if set(image.kernels).isdisjoint(first.kernels):
            raise UsageError(
                f"has none of the kernels of {first.origin}, and a device loads "
                "one image of a bundle; give each source a bundle of its own"
            ).at(image.origin)
