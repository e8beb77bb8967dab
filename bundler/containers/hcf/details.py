"""What an HCF says about one of its images."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Self

from ....formats.base.errors import within
from ....formats.code import kinds
from ....formats.offload import hcf

GENERIC = "generic"  # the target of IR that is compiled for any device
PROVIDERS = "image-providers"  # the node that lists the images which hold a kernel


def target_of(holder: hcf.Node) -> str:
    """Return the target of the image that a node holds."""
    # The generic flow's IR is compiled for any device; other flows name a node for its target.
    return GENERIC if holder.get("format") == "llvm-ir" else holder.name


class HcfBlob(NamedTuple):
    """An image's place in an HCF. Each image carries the whole tree, which the runtime needs."""

    blob: int  # its number among the nodes that hold code
    marker: str  # the text between the tree and the code
    tree: str

    def to_json(self) -> dict[str, object]:
        return {"hcf": self._asdict()}

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from ..shared.json_values import Values

        given = Values(values).nested("hcf", cls._fields)
        blob, tree = given.number("blob", 32), given.text("tree")
        marker = given.choice("marker", hcf.MARKERS)
        if blob is None or marker is None or tree is None:
            raise Values(values).malformed("hcf", "blob, marker and tree")
        with within("the field hcf.tree is malformed"):
            count = _blob_count(tree)
        if blob >= count:
            raise given.malformed("blob", f"a number below {count}")
        return cls(blob, marker, tree)

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return self


@lru_cache(maxsize=1)  # the rows of a table repeat their tree
def _blob_count(tree: str) -> int:
    return len(hcf.parse_text(tree).holders())
