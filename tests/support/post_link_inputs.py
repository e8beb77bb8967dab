"""Small modules of IR text, each about one rule of sycl-post-link."""

SPIR = "spir64-unknown-unknown"
LAYOUT = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
A, B = '"sycl-module-id"="a.cpp"', '"sycl-module-id"="b.cpp"'
FP16 = '!sycl_used_aspects !{!{!"fp16", i32 5}}'
FP64 = '!sycl_used_aspects !{!{!"fp64", i32 6}}'


def module(*entities, triple=SPIR):
    return "\n".join([f'target datalayout = "{LAYOUT}"', f'target triple = "{triple}"', *entities])


def function(name, marks=A, *body, head="spir_func"):
    """A body's item is an instruction, or the name of a function to call."""
    lines = [line if " " in line else f"call spir_func void @{line}()" for line in body]
    return f"define {head} void @{name}() {marks} {{\n" + "\n".join([*lines, "ret void", "}"])


def kernel(name, marks=A, *body):
    return function(name, marks, *body, head="weak_odr spir_kernel")


def declared(*names):
    return "\n".join(f"declare spir_func void @{name}()" for name in names)


def marked(kind, *numbers, bits=32):
    return f"!{kind} !{{{', '.join(f'i{bits} {number}' for number in numbers)}}}"


def work_group(*size):
    return f"{marked('reqd_work_group_size', *size)} {marked('work_group_num_dim', len(size))}"


def sub_group(size):
    return marked("intel_reqd_sub_group_size", size)


def device_global(name, linkage="", scope="false", kind="global"):
    marks = f'"sycl-device-global-size"="4" "sycl-device-image-scope"="{scope}"'
    return (
        f"@{name} = {linkage} addrspace(1) {kind} {{ i32 }} zeroinitializer "
        f'{marks} "sycl-unique-id"="id_{name}"'
    )


def touch(name):
    return f"load volatile i32, ptr addrspace(1) @{name}"


def kept_alive(list_name, *pointers):
    items = ", ".join(f"ptr addrspace(4) addrspacecast ({p} to ptr addrspace(4))" for p in pointers)
    array = f"[{len(pointers)} x ptr addrspace(4)] [{items}]"
    return f'@{list_name} = appending global {array}, section "llvm.metadata"'


def reading(kind, default, by_value, types, emulated):
    """A kernel `k` that stores the constant `value` at `out`, between reads of two others.

    `default` starts with its type, which need not be `kind`.
    """
    scalar = "@_Z37__sycl_getScalar2020SpecConstantValueIcET_PKcPKvS4_"
    getter = "@_Z40__sycl_getComposite2020SpecConstantValueI1TET_PKcPKvS5_"
    after = "@_Z40__sycl_getComposite2020SpecConstantValueI1UET_PKcPKvS5_"
    parameter = ", ptr addrspace(1) align 1 %buffer" if emulated else ""
    buffer = f"ptr addrspace(1) {'%buffer' if emulated else 'null'}"
    operands = f"ptr @value.name, ptr @value, {buffer}"
    if by_value:
        declaration = f"{kind} {getter}(ptr, ptr, ptr addrspace(1))"
        read = f"%v = call spir_func {kind} {getter}({operands})\n"
        read += f"store {kind} %v, ptr addrspace(1) %out"
    else:
        declaration = f"void {getter}(ptr addrspace(1) sret({kind}), ptr, ptr, ptr addrspace(1))"
        read = f"call spir_func void {getter}(ptr addrspace(1) sret({kind}) %out, {operands})"
    return f"""{types}
@first.name = private constant [6 x i8] c"first\\00"
@value.name = private constant [6 x i8] c"value\\00"
@last.name = private constant [5 x i8] c"last\\00"
@first = internal constant {{ i8 }} {{ i8 1 }}
@value = internal constant {{ {_type_of(default)} }} {{ {default} }}
@last = internal constant {{ i32 }} {{ i32 2 }}
declare spir_func i8 {scalar}(ptr, ptr, ptr addrspace(1))
declare spir_func {declaration}
declare spir_func i32 {after}(ptr, ptr, ptr addrspace(1))
define spir_kernel void @k(ptr addrspace(1) %out{parameter}) {{
%first = call spir_func i8 {scalar}(ptr @first.name, ptr @first, {buffer})
{read}
%last = call spir_func i32 {after}(ptr @last.name, ptr @last, {buffer})
ret void
}}"""


def _type_of(constant):
    depth = 0
    for index, letter in enumerate(constant):
        depth += (letter in "{[<") - (letter in "}]>")
        if letter == " " and not depth:
            return constant[:index]
    raise ValueError(constant)


_TILE = "%Tile = type { i32, [1020 x i8] }"
_GAPS = "%Gaps = type <{ float, i8, [3 x i8], i32, i8, [3 x i8] }>"
_NESTED = "%In = type { i8, i32, i8 }\n%Out = type { i8, %In, i8 }"
_ROW = "%Cell = type { i16, [6 x i8] }\n%Row = type { i8, [7 x i8], [2 x %Cell] }"
_CELLS = "[%Cell { i16 2, [6 x i8] undef }, %Cell { i16 3, [6 x i8] undef }]"
# By name: the type that is read, its default, and the named types.
CONSTANTS = {
    "pair": ("%Pair", "%Pair { i16 3, i16 4 }", "%Pair = type { i16, i16 }"),
    "zeros": ("%Zero", "%Zero zeroinitializer", "%Zero = type { [2 x [2 x float]], i64 }"),
    "tail padding": ("%Tile", "%Tile { i32 11, [1020 x i8] undef }", _TILE),
    "zeroed padding": ("%P", "%P zeroinitializer", "%P = type { i32, [4 x i8] }"),
    "one byte of padding": ("%P", "%P <{ i16 1, i8 2, i8 undef }>", "%P = type <{ i16, i8, i8 }>"),
    "padding in two pieces": (
        "%P",
        "%P { i64 1, [7 x i8] undef, i8 undef }",
        "%P = type { i64, [7 x i8], i8 }",
    ),
    "padding that the default omits": (
        "%Gaps",
        "{ float, i8, i32, i8 } { float 0.5, i8 97, i32 42, i8 8 }",
        _GAPS,
    ),
    "nested": ("%Out", "%Out { i8 1, %In { i8 2, i32 3, i8 4 }, i8 5 }", _NESTED),
    "padded elements": ("%Row", f"%Row {{ i8 1, [7 x i8] undef, [2 x %Cell] {_CELLS} }}", _ROW),
    "text": ("%T", '%T { i8 1, [3 x i8] c"ab\\00" }', "%T = type { i8, [3 x i8] }"),
    "vector": ("%V", "%V { <2 x i32> <i32 1, i32 2> }", "%V = type { <2 x i32> }"),
    "vector of three": ("%V", "%V { <3 x i16> <i16 1, i16 2, i16 3> }", "%V = type { <3 x i16> }"),
    "bare vector": ("<2 x double>", "<2 x double> <double 1.0, double 2.0>", ""),
    "bare array": ("[2 x half]", "[2 x half] [half 1.0, half 2.0]", ""),
}

_ASSERT = "__devicelib_assert_fail"
_INDIRECT = '"referenced-indirectly"'
_CALL_POINTER = ("%f = load volatile ptr, ptr null", "call spir_func void %f()")
_MATRIX = '!sycl_joint_matrix !{!"matrix_type::fp32,use::a,8,%d"}'
_MAD = '!sycl_joint_matrix_mad !{!"matrix_type::fp32,8,8,%d"}'
_REGISTERED = '!sycl_registered_kernels = !{!0}\n!0 = !{!{!"one<1>", !"k"}, !{!"two", !"l"}}'

MODULES = {
    "sources": [
        kernel("k", A, "f"),
        kernel("l", B, "f"),
        kernel("m"),
        kernel("unnamed", ""),
        function("f", ""),
    ],
    "no kernels": [function("f", "")],
    "declared kernel": [kernel("k"), "declare spir_kernel void @elsewhere()"],
    "aspects": [
        kernel("k", f"{A} {FP64}"),
        kernel("l", f"{A} {FP16}"),
        kernel("m", f"{A} {marked('sycl_used_aspects', 6, 5)}"),
        kernel("n", f"{A} {marked('sycl_used_aspects', 5, 6)}"),
        kernel("o", f"{A} {marked('sycl_used_aspects', -1)}"),
    ],
    "aspects of a callee": [kernel("k", A, "f"), kernel("l", B), function("f", FP64)],
    "declared aspects": [kernel("k", f"{A} {marked('sycl_declared_aspects', 6)}"), kernel("l")],
    "fixed targets": [kernel("k", f"{A} {marked('sycl_fixed_targets', 2, 1)}"), kernel("l")],
    "one work-group size": [kernel(name, f"{A} {work_group(4, 2)}") for name in "kl"],
    "one sub-group size": [kernel("k", f"{A} {sub_group(16)}"), kernel("l")],
    "register files": [kernel("k", f'{A} "sycl-grf-size"="256"'), kernel("l")],
    "register modes": [kernel("k", f'{A} "sycl-register-alloc-mode"="2"'), kernel("l")],
    "levels": [kernel("k", f'{A} "sycl-optlevel"="0"'), kernel("l", f'{A} "sycl-optlevel"="2"')],
    "matrices": [kernel("k", f"{A} {_MATRIX % 8} {_MAD % 8}"), kernel("l")],
    "removed arguments": [kernel("k", f"{A} {marked('sycl_kernel_omit_args', 1, 0, 1, bits=1)}")],
    "static local memory": [kernel("k", f'{A} "sycl-work-group-static"'), kernel("l")],
    "registered kernels": [kernel("k"), kernel("l", B), _REGISTERED],
    "exports": [kernel("k", A, "f"), function("f", B, "h"), function("h", B), function("idle")],
    "weak export": [kernel("k", A, "f"), function("f", B, head="weak_odr spir_func")],
    "sized export": [kernel("k"), function("f", f"{B} {work_group(8)}")],
    "export of another convention": [kernel("k"), function("f", B, head="")],
    "unused inline export": [kernel("k"), function("f", head="linkonce_odr spir_func")],
    "built-ins": [
        kernel("k", A, "_Z11__spirv_onev", "_Z10__sycl_twov"),
        function("_Z11__spirv_onev"),
        function("_Z10__sycl_twov"),
    ],
    "reserved export": [kernel("k", A, "__reserved"), function("__reserved", B)],
    "imports": [
        kernel("k", A, "f", "_Z8__hiddenv", "__plain", "_Z5shownv"),
        kernel("l", B, "h"),
        declared("f", "h", "_Z8__hiddenv", "__plain", "_Z5shownv", "unused"),
    ],
    "device libraries": [
        kernel("k", A, "call spir_func float @__devicelib_sinf(float 0.0)"),
        kernel("l", B, "call spir_func double @__devicelib_sin(double 0.0)", "__devicelib_memcpy"),
        "declare spir_func float @__devicelib_sinf(float)",
        "declare spir_func double @__devicelib_sin(double)",
        declared("__devicelib_memcpy"),
    ],
    "assertions": [kernel("k", A, "f"), kernel("l"), function("f", "", _ASSERT), declared(_ASSERT)],
    "indirect assertion": [
        kernel("k", A, *_CALL_POINTER),
        kernel("l"),
        function("f", _INDIRECT, _ASSERT),
        function(_ASSERT, ""),
    ],
    "indirect calls": [
        kernel("k", A, *_CALL_POINTER),
        kernel("l", B),
        function("f", f"{_INDIRECT} {FP64}"),
    ],
    "table of functions": [
        "@table = linkonce_odr addrspace(1) constant [1 x ptr] [ptr @f]",
        kernel("k", A, touch("table")),
        kernel("l", B),
        function("f", "", head="linkonce_odr spir_func"),
    ],
    "virtual functions": [
        kernel("k", f'{A} "calls-indirectly"="one,two"'),
        function("f", f'{A} "indirectly-callable"="one"', head="linkonce_odr spir_func"),
        function("h", f'{A} "indirectly-callable"="two"'),
    ],
    "device globals": [
        device_global("shared"),
        device_global("own", "internal"),
        device_global("scoped", "internal", "true"),
        kernel("k", A, touch("shared"), touch("scoped")),
        kernel("l", B, touch("own")),
    ],
    "device globals kept alive": [
        device_global("idle", "weak_odr", kind="constant"),
        device_global("busy", "internal", kind="constant"),
        "@plain = internal addrspace(1) constant i32 0",
        kept_alive(
            "llvm.compiler.used", *(f"ptr addrspace(1) @{n}" for n in ("idle", "busy", "plain"))
        ),
        kernel("k", A, touch("busy")),
        kernel("l", B),
    ],
    "kernels kept alive": [
        kernel("k"),
        kernel("l", B),
        kept_alive("llvm.used", "ptr @k", "ptr @l"),
    ],
}
