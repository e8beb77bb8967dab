"""Which of a library's sources are meant for a device, as `check` and `prune` both must see it."""

import os
from collections.abc import Collection, Iterable, Sequence

from ...formats.base.errors import within
from ...formats.base.lazy import cached_property
from ...formats.elf.symbols import SymbolTable
from ..model.file import FatBinary, File, Packaging
from ..model.image import Image, Origin
from ..reading.unlinked import device_links
from ..targets.device import Device
from ..targets.target import Kind, Target
from . import per_gpu
from .index import library_units
from .per_gpu import Unit
from .sources import Source
from .specialized import Evidence, Judge, Peers


class Component:
    """What is judged as one: a library, a family of per-GPU libraries, or a folder's loose files.

    Attributes:
        families: its files. The files of one family are alternatives of each other.
        folder: where they lie.
    """

    def __init__(self, families: Sequence[Sequence[File]]) -> None:
        self.families = families
        self.folder = per_gpu.folder_of(families[0][0])

    @property
    def name(self) -> str:
        """The origin of its file, of the first of a family, or of the folder of several."""
        return str(self.families[0][0].origin if len(self.families) == 1 else self.folder)

    @property
    def libraries(self) -> list[File]:
        """All its files."""
        return [library for family in self.families for library in family]

    @cached_property
    def linked_images(self) -> set[Image]:
        """The images that a CUDA device link made of several sources."""
        leaves = (leaf for library in self.libraries for leaf in library.leaves())
        return {image for leaf in leaves for link in device_links(leaf) for image in link}

    @cached_property
    def parts(self) -> list[FatBinary]:
        """What `resolve` is asked about: each family whole, or each member of an archive."""
        found: list[FatBinary] = []
        for first, *others in self.families:
            if others:
                whole = File(first.origin, Packaging.FOLDER, members=(first, *others))
                found.append(FatBinary(whole))
            else:
                found += map(FatBinary, first.leaves())
        return found

    @cached_property
    def sources(self) -> dict[Unit, Source]:
        """Its CUDA, HIP and OpenMP sources, by their images."""
        joined = (per_gpu.joined(list(map(library_units, files))) for files in self.families)
        return {unit: Source(unit) for units in joined for unit in units}


def components(fats: Iterable[FatBinary]) -> list[Component]:
    """Divide opened files, folders and packages into what is judged as one."""
    groups: dict[Origin | int, list[list[File]]] = {}
    libraries = [library for fat in fats for library in fat.root.libraries()]
    for number, files in enumerate(per_gpu.families(libraries)):
        is_loose = len(libraries) > 1 and all(map(per_gpu.is_loose, files))
        groups.setdefault(per_gpu.folder_of(files[0]) if is_loose else number, []).append(files)
    return list(map(Component, groups.values()))


class Intent:
    """What the evidence says of the sources that have no target for one device.

    Args:
        given: all that is judged together, since a library's neighbours may speak for it.
        device: the device.
        kept: judge as if only these images were left. None for all.
    """

    def __init__(
        self, given: Sequence[Component], device: Device, kept: Collection[Image] | None = None
    ) -> None:
        self._given, self._device, self._kept = given, device, kept
        self._unserved: dict[Component, dict[Unit, Evidence | None]] = {}

    def unserved(self, component: Component) -> dict[Unit, Evidence | None]:
        """Return the sources without a target for the device, and what excuses each, if anything.

        Sources for another kind of device are not among them.
        """
        if component not in self._unserved:
            own = self._sources(component)
            judge = Judge(Peers(own.values()), self._device)
            found = {unit: judge.evidence(s) for unit, s in own.items() if not judge.is_served(s)}
            self._unserved[component] = found
            if found and not judge.has_code and self._is_optional(component, own.values()):
                found.update(dict.fromkeys(found, Evidence.OPTIONAL))
        return self._unserved[component]

    def _sources(self, component: Component) -> dict[Unit, Source]:
        is_served: dict[Target, bool] = {}
        found: dict[Unit, Source] = {}
        for unit, source in component.sources.items():
            left = unit if self._kept is None else [i for i in unit if i in self._kept]
            for target in {image.parsed_target for image in left}.difference(is_served):
                is_served[target] = self._device.is_served_by(target)
            if any(is_served[image.parsed_target] for image in left):
                found[unit] = source if len(left) == len(unit) else Source(left)
        return found

    def _is_optional(self, component: Component, sources: Iterable[Source]) -> bool:
        """Return whether a library without any code for the device is an extra of its neighbour.

        It must have only `a` and `f` targets. A library in its folder or above must serve the
        device, and have specialized sources of its own for each of these targets.
        """
        builds = {build for source in sources for build in source.builds}
        if not all(build.is_specific for build in builds):
            return False
        own = _path(component.folder)
        for other in self._given:
            if other is not component and own[: len(above := _path(other.folder))] == above:
                shown = {
                    image.target
                    for unit, evidence in self.unserved(other).items()
                    if evidence is Evidence.SPECIFIC
                    for image in unit
                    if self._kept is None or image in self._kept
                }
                if shown >= {build.target for build in builds}:
                    return True
        return False

    def leaves_out_on_purpose(self, component: Component, unit: Unit) -> bool:
        """Return whether it is one source's choice that the unit's images differ in their kernels.

        The images of a device link also differ where one of its inputs missed a target.
        """
        if unit[0].kind == Kind.HIP:
            return len({_source_count(image) for image in unit}) == 1
        if unit[0].kind != Kind.CUDA:
            return False  # OpenMP's host code launches each kernel on any device
        if unit[0] not in component.linked_images:
            return True
        unserved = self.unserved(component)
        inputs = [one for one in component.sources if one[0].before_link]
        missed = (one for one in inputs if one in unserved and not unserved[one])
        return bool(inputs) and not any(component.sources[one].kernels for one in missed)


def _path(folder: Origin) -> list[str]:
    return "/".join([os.path.abspath(folder.file), *folder.members]).split("/")


def _source_count(image: Image) -> int:
    """Return how many sources were linked into a HIP code object. Each leaves one symbol."""
    if image.code != "elf":
        return 0
    with within(image.origin):
        symbols = SymbolTable(image.payload.region()).defined()
        return sum(symbol.name.startswith("__hip_cuid_") for symbol in symbols)
