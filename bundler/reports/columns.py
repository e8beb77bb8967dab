"""The columns of `targets`: the devices and kinds of code that some builds name."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ...formats.sycl import architectures
from ..model.builds import Build
from ..targets import amd, intel, nvidia
from ..targets.target import HOST_CPU, SPIRV, Fit, Target, Vendor
from ..targets.vendors import VENDORS

_NEWER, _FAR_FUTURE_GPU = "newer", "sm_290"


class Column(NamedTuple):
    """One target.

    Attributes:
        name: such as `sm_90`, `gfx90a:xnack+`, `gfx11-generic` or `spir64`.
        vendor: None if that is not known.
        device: the device that it stands for; None for a kind of code, or an unknown processor.
    """

    name: str
    vendor: Vendor | None
    device: Target | None

    @staticmethod
    def of(target: Target) -> "Column":
        """Return the column of the code for `target`. That of `sm_90a` is `sm_90`."""
        vendor, processor = target.vendor, target.processor
        if not (vendor and processor):
            return Column(target.family or "unknown", vendor, None)
        if parts := nvidia.number_and_suffix(processor):
            processor = f"sm_{parts[0]}"
        architecture = vendor.architecture(processor)
        device = vendor.device_target(architecture) if architecture else None
        name = ":".join([processor.removeprefix(intel.GPU_PREFIX), *sorted(target.features)])
        return Column(name, vendor, device and device._replace(features=target.features))

    @property
    def order(self) -> tuple[object, ...]:
        """Sorts by vendor, then devices by their generation, and last the kinds of code."""
        place = VENDORS.index(self.vendor) if self.vendor else len(VENDORS)
        processor = self.device.processor if self.device else self.name
        number = re.match(r"(?:sm_|gfx)([0-9a-f]+)", processor)
        generation = int(number[1], 16) if number else architectures.VALUES.get(processor, 0)
        return place, not self.device, generation, self.name

    def loads(self, build: Build) -> bool:
        """Return whether the build is for this target, or is sure to run on its device."""
        target = build.target
        if Column.of(target).name == self.name:
            return True
        if target.vendor is not self.vendor or self.vendor is None:
            return False
        if target.family == SPIRV:
            return self.name != HOST_CPU
        if _is_for_any_gpu(build):
            return True
        if not (self.device and (target.processor or build.is_ir)):
            return False
        verdict = self.vendor.fit(target, build, self.device)
        return isinstance(verdict, Fit) and (build.is_ir or not verdict.doubt)


def _is_for_any_gpu(build: Build) -> bool:
    """Return whether it is IR for NVIDIA or AMD that names no processor, such as libdevice."""
    target = build.target
    return build.is_ir and not target.processor and target.family in (nvidia.FAMILY, amd.FAMILY)


def columns_for(builds: Collection[Build]) -> list[Column]:
    """Return the columns that the builds name, in order."""
    # IR for any GPU shows under each that is named, and needs a column only if none is.
    columns = {Column.of(build.target) for build in builds if not _is_for_any_gpu(build)}
    named = {column.vendor for column in columns if column.device}
    columns |= {Column.of(build.target) for build in builds if build.target.vendor not in named}
    # Code for any setting of a feature shows under each setting that is named.
    with_features = {column.name.partition(":")[0] for column in columns if ":" in column.name}
    columns = {column for column in columns if column.name not in with_features}
    if any(column.vendor is nvidia.VENDOR and column.device for column in columns):
        columns.add(Column(_NEWER, nvidia.VENDOR, nvidia.VENDOR.device_target(_FAR_FUTURE_GPU)))
    return sorted(columns, key=lambda column: column.order)
