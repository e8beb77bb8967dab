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
    from .bundler.compiling.compile import compile as compile
    from .bundler.compiling.compile_job import CompileError as CompileError
    from .bundler.compiling.folders import Config as Config
    from .bundler.compiling.folders import config as config
    from .bundler.containers.loose.sidecars import read_properties as read_properties
    from .bundler.editing.compress import compress as compress
    from .bundler.editing.compress import decompress as decompress
    from .bundler.editing.each import Variant as Variant
    from .bundler.editing.each import prune_each as prune_each
    from .bundler.editing.edit import edit as edit
    from .bundler.editing.outcome import EditedFile as EditedFile
    from .bundler.editing.outcome import Outcome as Outcome
    from .bundler.editing.outcome import Uncovered as Uncovered
    from .bundler.editing.prune import prune as prune
    from .bundler.ir.groups import EntryPoint as EntryPoint
    from .bundler.ir.split import split as split
    from .bundler.model.file import Container as Container
    from .bundler.model.file import FatBinary as FatBinary
    from .bundler.model.file import File as File
    from .bundler.model.file import Packaging as Packaging
    from .bundler.model.file import State as State
    from .bundler.model.filters import select as select
    from .bundler.model.image import Image as Image
    from .bundler.model.image import Origin as Origin
    from .bundler.model.kernels import Kernel as Kernel
    from .bundler.model.kernels import kernels as kernels
    from .bundler.model.names import demangle as demangle
    from .bundler.model.payload import Payload as Payload
    from .bundler.packaging.extract import extract as extract
    from .bundler.packaging.wrap import wrap as wrap
    from .bundler.reading.scan import open as open
    from .bundler.reports.check import Check as Check
    from .bundler.reports.check import Detail as Detail
    from .bundler.reports.check import Finding as Finding
    from .bundler.reports.check import check as check
    from .bundler.reports.diff import Change as Change
    from .bundler.reports.diff import Difference as Difference
    from .bundler.reports.diff import Pair as Pair
    from .bundler.reports.diff import diff as diff
    from .bundler.reports.diff_code import code_diff as code_diff
    from .bundler.reports.diff_resources import Regression as Regression
    from .bundler.reports.diff_summary import Summary as Summary
    from .bundler.reports.diff_summary import Tally as Tally
    from .bundler.reports.diff_summary import Totals as Totals
    from .bundler.reports.dump import dump as dump
    from .bundler.reports.explain import AspectUse as AspectUse
    from .bundler.reports.explain import Basis as Basis
    from .bundler.reports.explain import Call as Call
    from .bundler.reports.explain import explain as explain
    from .bundler.reports.gate import Gate as Gate
    from .bundler.reports.gate import gate as gate
    from .bundler.reports.report import report as report
    from .bundler.reports.resources import KernelDetails as KernelDetails
    from .bundler.reports.resources import KernelResources as KernelResources
    from .bundler.reports.resources import kernel_details as kernel_details
    from .bundler.reports.resources import resources as resources
    from .bundler.reports.rules import FileRule as FileRule
    from .bundler.reports.rules import Rules as Rules
    from .bundler.reports.size import Duplicate as Duplicate
    from .bundler.reports.size import DuplicateKernel as DuplicateKernel
    from .bundler.reports.size import Share as Share
    from .bundler.reports.size import Size as Size
    from .bundler.reports.size import size as size
    from .bundler.reports.size_files import FileSize as FileSize
    from .bundler.reports.size_files import PackageSize as PackageSize
    from .bundler.reports.targets import Coverage as Coverage
    from .bundler.reports.targets import LibraryTargets as LibraryTargets
    from .bundler.reports.targets import targets as targets
    from .bundler.reports.verify import Fault as Fault
    from .bundler.reports.verify import Verification as Verification
    from .bundler.reports.verify import verify as verify
    from .bundler.resolving.needs import Need as Need
    from .bundler.resolving.problem import Cause as Cause
    from .bundler.resolving.problem import Problem as Problem
    from .bundler.resolving.resolution import AddOn as AddOn
    from .bundler.resolving.resolution import Import as Import
    from .bundler.resolving.resolution import Rejection as Rejection
    from .bundler.resolving.resolution import Resolution as Resolution
    from .bundler.resolving.resolution import StockRuntime as StockRuntime
    from .bundler.resolving.resolve import resolve as resolve
    from .bundler.resolving.resolve import resolve_all as resolve_all
    from .bundler.runtime.accessors import accessor as accessor
    from .bundler.runtime.arguments import Local as Local
    from .bundler.runtime.backends import live_devices as live_devices
    from .bundler.runtime.bindings import Definition as Definition
    from .bundler.runtime.link import link as link
    from .bundler.runtime.load import Program as Program
    from .bundler.runtime.load import load as load
    from .bundler.system.cache import CacheUsage as CacheUsage
    from .bundler.system.cache import cache_usage as cache_usage
    from .bundler.system.cache import clear_cache as clear_cache
    from .bundler.targets.device import Device as Device
    from .bundler.targets.target import Kind as Kind
    from .bundler.targets.target import Target as Target
    from .bundler.targets.target import Vendor as Vendor
    from .formats.base.errors import FormatError as FormatError
    from .formats.base.errors import OffbinError as OffbinError
    from .formats.base.errors import OffbinWarning as OffbinWarning
    from .formats.base.errors import UnsupportedError as UnsupportedError
    from .formats.base.errors import UsageError as UsageError
    from .formats.code.usage import Location as Location
    from .formats.code.usage import Parameter as Parameter
    from .formats.code.usage import Resources as Resources
    from .formats.sycl.conditions import And as And
    from .formats.sycl.conditions import ArchIs as ArchIs
    from .formats.sycl.conditions import Condition as Condition
    from .formats.sycl.conditions import Has as Has
    from .formats.sycl.conditions import Not as Not
    from .formats.sycl.conditions import Or as Or
    from .formats.sycl.conditions import parse_condition as parse_condition
    from .formats.sycl.known import AddOnRole as AddOnRole
    from .formats.sycl.known import ConditionalAspects as ConditionalAspects
    from .formats.sycl.known import Leaf as Leaf
    from .formats.sycl.known import Requirements as Requirements
    from .formats.sycl.known import SpecConstant as SpecConstant
    from .formats.sycl.properties import ByteArray as ByteArray
    from .formats.sycl.sets import PropertySets as PropertySets
    from .formats.sycl.values import DeviceGlobal as DeviceGlobal
    from .formats.sycl.values import RemovedArguments as RemovedArguments

_PUBLIC = {
    "bundler.compiling.cc.launcher": "cc",
    "bundler.compiling.compile": "Compiled compile",
    "bundler.compiling.compile_job": "CompileError",
    "bundler.compiling.folders": "Config config",
    "bundler.containers.loose.sidecars": "read_properties",
    "bundler.editing.outcome": "EditedFile Outcome Uncovered",
    "bundler.editing.compress": "compress decompress",
    "bundler.editing.each": "Variant prune_each",
    "bundler.editing.edit": "edit",
    "bundler.editing.prune": "prune",
    "bundler.ir.groups": "EntryPoint",
    "bundler.ir.split": "split",
    "bundler.model.file": "Container FatBinary File Packaging State",
    "bundler.model.image": "Image Origin",
    "bundler.model.filters": "select",
    "bundler.model.kernels": "Kernel kernels",
    "bundler.model.names": "demangle",
    "bundler.model.payload": "Payload",
    "bundler.packaging.extract": "extract",
    "bundler.packaging.wrap": "wrap",
    "bundler.reading.scan": "open",
    "bundler.reports.check": "Check Detail Finding check",
    "bundler.reports.diff": "Change Difference Pair diff",
    "bundler.reports.diff_code": "code_diff",
    "bundler.reports.diff_resources": "Regression",
    "bundler.reports.diff_summary": "Summary Tally Totals",
    "bundler.reports.dump": "dump",
    "bundler.reports.explain": "AspectUse Basis Call explain",
    "bundler.reports.gate": "Gate gate",
    "bundler.reports.report": "report",
    "bundler.reports.resources": "KernelDetails KernelResources kernel_details resources",
    "formats.code.usage": "Location Parameter Resources",
    "bundler.reports.rules": "FileRule Rules",
    "bundler.reports.size": "Duplicate DuplicateKernel Share Size size",
    "bundler.reports.size_files": "FileSize PackageSize",
    "bundler.reports.targets": "Coverage LibraryTargets targets",
    "bundler.reports.verify": "Fault Verification verify",
    "bundler.resolving.needs": "Need",
    "bundler.resolving.problem": "Cause Problem",
    "bundler.resolving.resolution": "AddOn Import Rejection Resolution StockRuntime",
    "bundler.resolving.resolve": "resolve resolve_all",
    "bundler.runtime.accessors": "accessor",
    "bundler.runtime.arguments": "Local",
    "bundler.runtime.backends": "live_devices",
    "bundler.runtime.bindings": "Definition",
    "bundler.runtime.link": "link",
    "bundler.runtime.load": "Program load",
    "bundler.system.cache": "CacheUsage cache_usage clear_cache",
    "bundler.targets.device": "Device",
    "bundler.targets.target": "Kind Target Vendor",
    "formats.base.errors": "FormatError OffbinError OffbinWarning UnsupportedError UsageError",
    "formats.sycl.conditions": "And ArchIs Condition Has Not Or parse_condition",
    "formats.sycl.known": "AddOnRole ConditionalAspects Leaf Requirements SpecConstant",
    "formats.sycl.properties": "ByteArray",
    "formats.sycl.sets": "PropertySets",
    "formats.sycl.values": "DeviceGlobal RemovedArguments",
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
