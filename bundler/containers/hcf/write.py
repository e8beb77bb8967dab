"""Images into an AdaptiveCpp HCF."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

from ....formats.base.errors import UsageError, within
from ....formats.base.pieces import Piece
from ....formats.base.region import encode_name
from ....formats.offload import hcf
from ....formats.offload.hcf import Node
from ...model.image import Image
from ...targets.target import Kind
from ..format import Settings
from ..shared import conversion
from .details import PROVIDERS, HcfBlob, target_of

_NAME = "HCF"


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """Return one HCF. Images from an HCF keep its tree; any other gets a new node."""
    conversion.refuse_compression(settings, _NAME)
    kept = {image: own for image in images if isinstance(own := image.details, HcfBlob)}
    first = next(iter(kept.values()), None)
    for image in images:
        _check(image, kept.get(image), first)
    root = _kept_tree(kept) if kept else _new_tree(images)
    in_order = sorted(kept, key=lambda image: kept[image].blob)
    placed = dict(zip(map(id, root.holders()), in_order, strict=True))
    for image in images:
        if image not in kept:
            placed[id(_add(root, image))] = image
    payloads = [placed[id(holder)].payload for holder in root.holders()]
    hcf.place_blobs(root, list(map(len, payloads)))
    marker = first.marker if first else hcf.MARKER
    return [encode_name(hcf.build_text(root) + marker), *(p.unpacked() for p in payloads)]


def _check(image: Image, own: HcfBlob | None, first: HcfBlob | None) -> None:
    is_other_kind = image.kind not in (Kind.SYCL, image.parsed_target.usual_kind)
    has_other_tree = own and first and own.tree != first.tree
    lost = {
        f"an image of kind {image.kind}": is_other_kind,
        "property sets": image.properties,
        "compile or link options": image.compile_options or image.link_options,
        "the images of two HCF objects, as each has its own id": has_other_tree,
    }
    conversion.refuse(image, _NAME, lost)


def _new_tree(images: Sequence[Image]) -> Node:
    """Return an empty tree whose id, by which the runtime knows it, is a hash of the code."""
    digest = blake2b(digest_size=8)
    for image in images:
        for chunk in image.payload.chunks():
            digest.update(chunk)
    object_id = str(int.from_bytes(digest.digest(), "little"))
    return Node("root", [(hcf.FIRST_KEY, object_id), ("generator", "offbin")], [])


def _kept_tree(kept: Mapping[Image, HcfBlob]) -> Node:
    """Return the images' tree, less the nodes and kernels of the images that were left out."""
    first = next(iter(kept))
    with within(first.origin):
        root = hcf.parse_text(kept[first].tree)
    absent = dict(enumerate(root.holders()))
    for image, own in kept.items():
        holder = absent.pop(own.blob, None)
        if holder is None or target_of(holder) != image.target:
            raise UsageError(f"its HCF has no free node for {image.target}").at(image.origin)
        if holder.get("format") == "llvm-ir" and image.code not in ("bitcode", "unknown"):
            raise UsageError(f"its HCF node holds bitcode, not {image.code} code").at(image.origin)
    gone = {id(holder.child(hcf.BINARY)) for holder in absent.values()}
    names = {holder.name for holder in absent.values()}
    for holder in absent.values():
        if len(holder.holders()) == 1:
            gone.add(id(holder))
    for kernel in root.listed("kernels"):
        providers = kernel.listed(PROVIDERS)
        gone.update(id(provider) for provider in providers if provider.name in names)
        if providers and all(provider.name in names for provider in providers):
            gone.add(id(kernel))
    for node in root.walk():
        node.children[:] = [child for child in node.children if id(child) not in gone]
    return root


def _add(root: Node, image: Image) -> Node:
    if root.child(image.target) or image.target in ("kernels", hcf.BINARY):
        raise UsageError(f"{_NAME} cannot hold a second node named {image.target}").at(image.origin)
    holder = _child(root, image.target)
    _child(holder, hcf.BINARY)
    if conversion.has_own_symbols(image):
        kernels = _child(root, "kernels")
        known = {kernel.name: kernel for kernel in kernels.children}
        for name in dict.fromkeys(image.kernels):
            if name not in known:
                known[name] = Node(name, [], [])
                kernels.children.append(known[name])
            _child(_child(known[name], PROVIDERS), holder.name)
    return holder


def _child(parent: Node, name: str) -> Node:
    child = parent.child(name)
    if child is None:
        parent.children.append(child := Node(name, [], []))
    return child
