"""SPIR code as code for the host or for NVIDIA GPUs: conventions, address spaces and work-items."""

import re

from . import builtins, preparation, tokens
from .calls import Operand
from .entities import Function, Variable
from .float_builtins import LIBRARY
from .generate import NEW, function
from .index import Module
from .part import Printer
from .rewrite import by_value_type
from .tokens import STRING
from .work_items import Queries, provide

HOST_ENTRY = "offbin_launch"
HOST_FUNCTIONS = frozenset(
    # The optimizer makes `puts` and `putchar` of `printf`, and `sincos` of `sin` and `cos`.
    ["puts", "putchar", "printf", "sincos", "sincosf"]
    + [name + suffix for name in LIBRARY for suffix in ("", "f")]
)
CUDA_LOCAL_MEMORY = "offbin_local_memory"

_CONVENTION = re.compile(rf"(?<= )(?:spir_func|spir_kernel|ptx_kernel|amdgpu_kernel) |({STRING})")
_SPACE = re.compile(rf" addrspace\(([24])\)|({STRING})")
_CAST = re.compile(rf"addrspacecast (?=\(?ptr )|{STRING}")
_HOST_QUERIES: Queries = {
    **{
        name: [f"%r = load i64, ptr @offbin.{name}.D"]
        for name in ("GlobalInvocationId", "GlobalSize", "WorkgroupSize")
    },
    "LocalInvocationId": "urem GlobalInvocationId WorkgroupSize",
    "WorkgroupId": "udiv GlobalInvocationId WorkgroupSize",
    "NumWorkgroups": "udiv GlobalSize WorkgroupSize",
    "GlobalOffset": 0,
    "SubgroupSize": 1,
    "SubgroupMaxSize": 1,
    "SubgroupLocalInvocationId": 0,
}
_CUDA_QUERIES: Queries = {
    **{
        name: [f"%n = call i32 @llvm.nvvm.read.ptx.sreg.{register}()", "%r = zext i32 %n to i64"]
        for name, register in (
            ("LocalInvocationId", "tid.D"),
            ("WorkgroupId", "ctaid.D"),
            ("WorkgroupSize", "ntid.D"),
            ("NumWorkgroups", "nctaid.D"),
            ("SubgroupLocalInvocationId", "laneid"),
        )
    },
    "GroupStart": "mul WorkgroupId WorkgroupSize",
    "GlobalInvocationId": "add GroupStart LocalInvocationId",
    "GlobalSize": "mul NumWorkgroups WorkgroupSize",
    "GlobalOffset": 0,
    "SubgroupMaxSize": 32,
}
_CUDA_FUNCTIONS = {
    # Its first operand is the scope, where 3 is the sub-group.
    "ControlBarrier": [
        "%warp = icmp eq i32 %p0, 3",
        "br i1 %warp, label %narrow, label %wide",
        "narrow:",
        "call void @llvm.nvvm.bar.warp.sync(i32 -1)",
        "ret void",
        "wide:",
        "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
        "ret void",
    ],
    "MemoryBarrier": ["fence seq_cst", "ret void"],
}


def for_host(module: Module, kernel: str) -> str:
    """Return the module as text for the host, with HOST_ENTRY(arguments, sizes) as its entry.

    That function runs the kernel over a range, one work-item after another. The address spaces may
    stay: the CPU back ends treat them all as one.
    """
    preparation.hide_definitions(module, kernel)
    provide(module, _HOST_QUERIES, {"MemoryBarrier": ["ret void"]}, lambda name: name)
    entry = module.globals[preparation.KERNEL]
    assert isinstance(entry, Function)
    module.put(_host_entry(entry))
    for name in ("GlobalInvocationId", "GlobalSize", "WorkgroupSize"):
        for key in (f"@offbin.{name}.{axis}" for axis in "xyz"):
            module.put(Variable(key, f"{key} = internal global i64 0", NEW))
    printers = [f for f in module.functions() if _is_printf(f)]
    module.rename({printer.key: "@printf" for printer in printers})
    return _CONVENTION.sub(r"\1", _printed(module))


def _is_printf(declared: Function) -> bool:
    variadic = declared.parameter_types[1:] == ("...",)
    return variadic and not declared.is_definition and builtins.base_name(declared.name) == "printf"


def for_cuda(module: Module, kernel: str) -> str:
    """Return the module as text for NVPTX.

    NVPTX has its generic address space at 0, and SPIR at 4. Constants go to global memory.
    """
    preparation.hide_definitions(module, kernel)
    preparation.call_for_remainders(module)
    provide(module, _CUDA_QUERIES, _CUDA_FUNCTIONS, lambda name: f"__nv_{name}")
    inner = module.globals[preparation.KERNEL]
    assert isinstance(inner, Function)
    key = f"@{CUDA_LOCAL_MEMORY}"
    module.put(Variable(key, f"{key} = external addrspace(3) global [0 x i8], align 128", NEW))
    module.put(_cuda_entry(tokens.name_of(kernel), inner))
    text = _CONVENTION.sub(r"\1", _printed(module))
    text = text.replace(f"define void {kernel}(", f"define ptx_kernel void {kernel}(", 1)
    if not module.triple.startswith("spir"):
        return text
    text = _SPACE.sub(lambda m: m[2] or (" addrspace(1)" if m[1] == "2" else ""), text)
    return _CAST.sub(_cast, text)


def _cast(match: re.Match[str]) -> str:
    """Return `bitcast` for an `addrspacecast` between address spaces that have become one."""
    if match[0][0] == '"':
        return match[0]
    text, start = match.string, match.end()
    inside = text[start] == "("
    end = tokens.closing(text, start) if inside else text.index("\n", start)
    words = tokens.words(tokens.items(text[start + inside : end])[0])
    return "bitcast " if tokens.leading_type(words)[0] == tokens.trailing_type(words) else match[0]


def _cuda_entry(name: str, kernel: Function) -> Function:
    """Return the entry function that calls the kernel.

    A pointer to local memory arrives as an offset into the launch's shared memory.
    """
    body, parameters, arguments = [], [], []
    for index, parameter in enumerate(map(Operand.parse, kernel.parameters)):
        kind = parameter.type
        if kind == "ptr addrspace(3)":
            body.append(f"%a{index} = getelementptr i8, {kind} @{CUDA_LOCAL_MEMORY}, i64 %p{index}")
            parameters.append("i64")
            arguments.append(f"{kind} %a{index}")
        else:
            copied = by_value_type(parameter)
            parameters.append(f"ptr byval({copied})" if copied else kind)
            arguments.append(f"{parameters[-1]} %p{index}")
    call = f"call void {kernel.key}({', '.join(arguments)})"
    return function(name, "void", parameters, [*body, call, "ret void"])


def _printed(module: Module) -> str:
    return Printer(module).text(module.globals)


def _host_entry(kernel: Function) -> Function:
    body, arguments = ["start:"], []
    for index, parameter in enumerate(map(Operand.parse, kernel.parameters)):
        body += [
            f"%slot{index} = getelementptr ptr, ptr %p0, i64 {index}",
            f"%at{index} = load ptr, ptr %slot{index}",
        ]
        if copied := by_value_type(parameter):
            arguments.append(f"ptr byval({copied}) %at{index}")
        else:
            body.append(f"%a{index} = load {parameter.type}, ptr %at{index}, align 1")
            arguments.append(f"{parameter.type} %a{index}")
    sizes = [(name, axis) for name in ("GlobalSize", "WorkgroupSize") for axis in "xyz"]
    for index, (name, axis) in enumerate(sizes):
        body += [
            f"%size{index} = getelementptr i64, ptr %p1, i64 {index}",
            f"%{name}.{axis} = load i64, ptr %size{index}",
            f"store i64 %{name}.{axis}, ptr @offbin.{name}.{axis}",
        ]
    for axis, outer in (("z", "start"), ("y", "z"), ("x", "y")):
        body += [
            f"br label %{axis}",
            f"{axis}:",
            f"%i{axis} = phi i64 [ 0, %{outer} ], [ %next.{axis}, %end.{axis} ]",
            f"store i64 %i{axis}, ptr @offbin.GlobalInvocationId.{axis}",
        ]
    body += [f"call void {kernel.key}({', '.join(arguments)})", "br label %end.x"]
    for axis, after in (("x", "end.y"), ("y", "end.z"), ("z", "done")):
        body += [
            f"end.{axis}:",
            f"%next.{axis} = add nuw nsw i64 %i{axis}, 1",
            f"%more.{axis} = icmp ult i64 %next.{axis}, %GlobalSize.{axis}",
            f"br i1 %more.{axis}, label %{axis}, label %{after}",
        ]
    return function(HOST_ENTRY, "void", ["ptr", "ptr"], [*body, "done:", "ret void"])
