"""The files that ROCm's libraries open for one GPU only, and whose content is not read here.

Nothing but its name ties such a file to a GPU, so each rule follows the source of one loader.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ..model.image import Origin
from ..resolving.per_gpu import processors_in
from ..resolving.spare_files import with_stand_ins
from ..targets import amd
from ..targets.device import Device

_PROCESSOR = r"(?P<gpu>gfx(?:[89][0-9]|1[0-9]{2})[0-9a-f])"
_TENSILE_DATA = r"\.(?:dat|yaml)(?:\.zlib)?"
# rocBLAS and hipBLASLt open the device's own index, and then the indexes that this one names.
_TENSILE = re.compile(rf"Tensile(?:Lite)?Library_(?:.*_)?{_PROCESSOR}(?:[-_].*)?{_TENSILE_DATA}")
# An index for all GPUs names the indexes of them all, and `rocblas_initialize` opens each.
_TENSILE_FOR_ALL = re.compile(rf"TensileLibrary(?:_lazy)?{_TENSILE_DATA}")
_BY_PATH = (
    # MIOpen takes the database of the device's processor with the nearest count of compute units.
    # Its `.model` files stay, as one processor's model serves others.
    re.compile(rf"(?:^|/)miopen/db/{_PROCESSOR}[^/]*\.(?:kdb|db|db\.txt|fdb\.txt)$"),
    # AOTriton has a folder for each processor, or for a group such as `gfx11xx`.
    re.compile(r"(?:^|/)aotriton\.images/amd-(?P<gpu>gfx[0-9][0-9a-fx]{2,3})/.*\.(?:aks2|zip)$"),
)


def of_other_gpus(
    files: Iterable[Origin],
    with_code: Collection[Origin],
    spare: Collection[Origin],
    devices: Sequence[Device],
) -> set[Origin]:
    """Return those of a wheel's or folder's files that none of the devices opens.

    `with_code` has the files whose code was read, and `spare` those of them that go.
    """
    own = [one.processor for one in with_stand_ins(devices) if one.target.family == amd.FAMILY]
    if not (own and all(own)):
        return set()
    paths = {one: one.members[-1] if one.members else os.path.abspath(one.file) for one in files}
    return {
        origin
        for origin, gpu in (*_by_path(paths), *_tensile_indexes(paths, with_code, spare))
        if origin not in with_code and not any(one.startswith(gpu.rstrip("x")) for one in own)
    }


def _by_path(paths: Mapping[Origin, str]) -> Iterator[tuple[Origin, str]]:
    for origin, path in paths.items():
        yield from ((origin, match["gpu"]) for rule in _BY_PATH if (match := rule.search(path)))


def _tensile_indexes(
    paths: Mapping[Origin, str], with_code: Collection[Origin], spare: Collection[Origin]
) -> Iterator[tuple[Origin, str]]:
    """Yield each index with its processor, if its folder loses all that processor's code."""
    places = {origin: os.path.split(path) for origin, path in paths.items()}
    shared = {folder for folder, name in places.values() if _TENSILE_FOR_ALL.fullmatch(name)}
    goes: dict[tuple[str, int | str], bool] = {}
    for origin, (folder, name) in places.items():
        for gpu in processors_in(name) if origin in with_code else ():
            goes[folder, gpu] = goes.get((folder, gpu), True) and origin in spare
    for origin, (folder, name) in places.items():
        match = _TENSILE.fullmatch(name)
        if match and folder not in shared and goes.get((folder, match["gpu"])):
            yield origin, match["gpu"]
