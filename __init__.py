"""Wrap, inspect, extract and resolve offload (fat) binaries.

cli       the commands
bundler   images, and what can be done with them
formats   the file formats

The public names load on first use, so that importing offbin costs nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .bundler.compiling.cc.launcher import cc as cc
    from .bundler.compiling.compile import Compiled as Compiled
    from .bundler.compiling.compile import CompileError as CompileError
    from .bundler.compiling.compile import compile as compile
    from .bundler.containers.loose.sidecars import read_properties as read_properties
    from .bundler.editing.compress import compress as compress
    from .bundler.editing.compress import decompress as decompress
    from .bundler.editing.edit import edit as edit
    from .bundler.editing.prune import prune as prune
    from .bundler.ir.groups import EntryPoint as EntryPoint
    from .bundler.ir.split import split as split
    from .bundler.model import Container as Container
    from .bundler.model import FatBinary as FatBinary
    from .bundler.model import Image as Image
    from .bundler.model import Origin as Origin
    from .bundler.model.filters import select as select
    from .bundler.model.kernels import Kernel as Kernel
    from .bundler.model.kernels import kernels as kernels
    from .bundler.model.names import demangle as demangle
    from .bundler.model.payload import Payload as Payload
    from .bundler.packaging.extract import extract as extract
    from .bundler.packaging.wrap import wrap as wrap
    from .bundler.reading.scan import open as open
    from .bundler.reports.check import check as check
    from .bundler.reports.diff import diff as diff
    from .bundler.reports.report import report as report
    from .bundler.reports.size import size as size
    from .bundler.reports.verify import verify as verify
    from .bundler.resolving.resolution import Resolution as Resolution
    from .bundler.resolving.resolve import resolve as resolve
    from .bundler.resolving.resolve import resolve_all as resolve_all
    from .bundler.runtime.arguments import Local as Local
    from .bundler.runtime.backends import live_devices as live_devices
    from .bundler.runtime.bindings import Definition as Definition
    from .bundler.runtime.link import link as link
    from .bundler.runtime.load import Program as Program
    from .bundler.runtime.load import load as load
    from .bundler.targets.device import Device as Device
    from .formats.base.errors import FormatError as FormatError
    from .formats.base.errors import OffbinError as OffbinError
    from .formats.base.errors import OffbinWarning as OffbinWarning
    from .formats.base.errors import UnsupportedError as UnsupportedError
    from .formats.base.errors import UsageError as UsageError
    from .formats.sycl.conditions import And as And
    from .formats.sycl.conditions import ArchIs as ArchIs
    from .formats.sycl.conditions import Condition as Condition
    from .formats.sycl.conditions import Has as Has
    from .formats.sycl.conditions import Not as Not
    from .formats.sycl.conditions import Or as Or
    from .formats.sycl.conditions import parse_condition as parse_condition
    from .formats.sycl.properties import ByteArray as ByteArray
    from .formats.sycl.sets import PropertySets as PropertySets

_PUBLIC = {
    "bundler.compiling.cc.launcher": "cc",
    "bundler.targets.device": "Device",
    "bundler.editing.compress": "compress decompress",
    "bundler.editing.edit": "edit",
    "bundler.editing.prune": "prune",
    "bundler.packaging.extract": "extract",
    "bundler.model.filters": "select",
    "bundler.ir.groups": "EntryPoint",
    "bundler.ir.split": "split",
    "bundler.model.kernels": "Kernel kernels",
    "bundler.model": "Container FatBinary Image Origin",
    "bundler.model.names": "demangle",
    "bundler.model.payload": "Payload",
    "bundler.reports.check": "check",
    "bundler.reports.diff": "diff",
    "bundler.reports.report": "report",
    "bundler.reports.size": "size",
    "bundler.reports.verify": "verify",
    "bundler.resolving.resolution": "Resolution",
    "bundler.resolving.resolve": "resolve resolve_all",
    "bundler.runtime.arguments": "Local",
    "bundler.runtime.backends": "live_devices",
    "bundler.runtime.bindings": "Definition",
    "bundler.compiling.compile": "Compiled CompileError compile",
    "bundler.runtime.link": "link",
    "bundler.runtime.load": "Program load",
    "bundler.reading.scan": "open",
    "bundler.containers.loose.sidecars": "read_properties",
    "bundler.packaging.wrap": "wrap",
    "formats.base.errors": "FormatError OffbinError OffbinWarning UnsupportedError UsageError",
    "formats.sycl.conditions": "And ArchIs Condition Has Not Or parse_condition",
    "formats.sycl.properties": "ByteArray",
    "formats.sycl.sets": "PropertySets",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
