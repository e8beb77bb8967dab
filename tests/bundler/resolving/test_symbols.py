"""Undefined symbols, clashing names and local memory, in small modules made on the spot."""

import dataclasses
import warnings

import pytest

import offbin
from offbin.bundler.ir.module import llvm
from offbin.formats.base.region import Region
from offbin.formats.code import behaviour, kinds, undefined
from support import FIXTURES
from support.samples import EXPORTS, IMPORTS, SYCL, image, native_image, words, wrapped

TRIPLE = 'target triple = "spir64-unknown-unknown"\n'
PTX = """
.version 8.0
.target sm_80
.extern .func (.param .b32 r) vprintf(.param .b64 a);
.extern .func unused();
.extern .func (.param .b32 r) helper(.param .b32 a);
.extern .shared .align 4 .b8 dynamic[];
.visible .entry k() { call.uni (q), vprintf, (p); %s }
"""


def kernel(name="k", body="", value="1", linkage=""):
    return f"""define {linkage} spir_kernel void @{name}(ptr addrspace(1) %p) {{
      {body}
      store i32 {value}, ptr addrspace(1) %p
      ret void
    }}\n"""


def calling(callee, name="k"):
    call = f"%v = call spir_func i32 @{callee}(i32 1)"
    return f"declare spir_func i32 @{callee}(i32)\n" + kernel(name, call, "%v")


def function(name, linkage=""):
    return f"define {linkage} spir_func i32 @{name}(i32 %x) {{ ret i32 %x }}\n"


def spirv(text):
    return llvm.to_spirv(TRIPLE + text, ["SPV_KHR_linkonce_odr"])


def made(text, *names, **options):
    return image(*names or ["k"], code=spirv(text), **options)


def causes(answer):
    return [problem.cause for problem in answer.causes]


def faults(fat, *libraries):
    return [fault.kind for fault in offbin.verify(fat, libraries=libraries).faults]


def test_undefined_function_fails_every_kernel_of_its_image(tmp_path):
    images = [made(calling("helper") + kernel("j"), "k", "j"), made(kernel("i"), "i")]
    fat = wrapped(tmp_path, images)
    answers = {answer.kernel: answer for answer in offbin.resolve_all(fat, "x86_64")}
    assert {name: one.ok for name, one in answers.items()} == {"k": False, "j": False, "i": True}
    assert answers["j"].problems == ("image 0 imports helper, which nothing defines",)
    assert (faults(fat), offbin.check(fat, "x86_64").ok) == (["undefined"], False)


@pytest.mark.parametrize(
    ("callee", "on_cpu", "on_gpu"),
    [
        ("_Z6helperi", False, False),
        ("_Z31call_if_on_device_conditionallyi", False, False),
        ("__devicelib_abs", False, False),
        ("__builtin_IB_lane", True, True),
        ("__reserved", None, None),
        ("csqrtf", False, False),
        ("toupper", None, False),
    ],
)
def test_who_may_define_a_name(tmp_path, callee, on_cpu, on_gpu):
    fat = wrapped(tmp_path, [made(calling(callee))])
    assert [offbin.resolve(fat, device).ok for device in ("x86_64", "pvc")] == [on_cpu, on_gpu]
    assert faults(fat) == (["undefined"] if on_cpu is False else [])


def test_runtime_links_the_device_libraries_that_the_mask_asks_for(tmp_path):
    sets = {"SYCL/devicelib req mask": {"DeviceLibReqMask": 512}}
    fat = wrapped(tmp_path, [made(calling("__devicelib_abs"), sets=sets)])
    assert offbin.resolve(fat, "x86_64").ok


def test_call_that_no_kernel_reaches_is_harmless(tmp_path):
    unreached = calling("helper", "f").replace("spir_kernel", "spir_func")
    assert offbin.resolve(wrapped(tmp_path, [made(kernel() + unreached)]), "x86_64").ok


def test_bitcode_declaration_is_undefined_too(tmp_path):
    with pytest.warns(offbin.OffbinWarning, match="nothing defines"):
        images = offbin.split((TRIPLE + calling("helper")).encode(), sycl_abi=8, libraries=[])
    assert causes(offbin.resolve(wrapped(tmp_path, images), "x86_64")) == ["missing-import"]


def test_only_a_listed_import_is_looked_up(tmp_path):
    library = wrapped(tmp_path, [made(function("f"), "f", sets={EXPORTS: {"f": 1}})])
    programs = [made(calling("f"), sets=sets) for sets in ({IMPORTS: {"f": 1}}, {})]
    answers = [offbin.resolve(wrapped(tmp_path, [p]), "pvc", libraries=[library]) for p in programs]
    assert [answer.ok for answer in answers] == [True, False]


@pytest.mark.parametrize(("linkage", "expected"), [("", ["defined-twice"]), ("linkonce_odr", [])])
def test_each_symbol_is_looked_up_on_its_own(tmp_path, linkage, expected):
    main = made(kernel(), sets={IMPORTS: {"f": 1, "g": 1}})
    both = made(function("f") + function("g", linkage), "f", "g", sets={EXPORTS: {"f": 1, "g": 1}})
    later = made(function("g", linkage), "g", sets={EXPORTS: {"g": 1}})
    fat = wrapped(tmp_path, [main, both, later])
    answer = offbin.resolve(fat, "x86_64")
    assert ([one.index for one in answer.images], causes(answer)) == ([0, 1, 2], expected)
    assert faults(fat) == ["clash"] * len(expected)


@pytest.mark.parametrize("inline", range(3))
def test_inline_copy_does_not_hide_two_other_definitions(tmp_path, inline):
    main = made(kernel(), sets={IMPORTS: dict.fromkeys("abc", 1)})
    libraries = [
        made(
            function(own) + function("g", "linkonce_odr" if number == inline else ""),
            own,
            "g",
            sets={EXPORTS: {own: 1, "g": 1}},
        )
        for number, own in enumerate("abc")
    ]
    fat = wrapped(tmp_path, [main, *libraries])
    assert causes(offbin.resolve(fat, "x86_64")) == ["defined-twice"]


@pytest.mark.parametrize(
    ("target", "device", "ok"), [("spir64_x86_64", "x86_64", False), ("spir64_gen", "pvc", None)]
)
def test_native_code_cannot_import(tmp_path, target, device, ok):
    images = [
        image("k", target=target, sets={IMPORTS: {"f": 1}}),
        image("f", target=target, sets={EXPORTS: {"f": 1}}),
    ]
    answer = offbin.resolve(wrapped(tmp_path, images), device)
    assert answer.ok is ok
    assert f"links no {target} images" in " ".join(answer.problems + answer.unknowns)


@pytest.mark.parametrize(("text", "ok"), [(kernel(), True), (calling("area"), False)])
def test_virtual_set_without_a_provider_fails_only_if_the_code_names_it(tmp_path, text, ok):
    sets = {"SYCL/virtual functions": {"uses-virtual-functions-set": b"_ZTSv"}}
    user = made(kernel("j"), "j", sets=sets)  # the runtime links the set's users together
    fat = wrapped(tmp_path, [made(text, sets=sets), user])
    assert [answer.ok for answer in offbin.resolve_all(fat, "x86_64")] == [ok, ok]


@pytest.mark.parametrize(("call", "names"), [("", ()), ("call (q), helper, (p);", ("helper",))])
def test_ptx_needs_only_the_functions_that_it_calls(call, names):
    code = (PTX % call).encode()
    assert undefined.of_code(kinds.PTX, lambda: Region(code)) == names
    fat = offbin.FatBinary.of([native_image("compute_80", "k", code=code)])
    assert offbin.resolve(fat, "sm_90").ok is (not names)


def verdicts(tmp_path, name, first, second, **options):
    ours = wrapped(tmp_path, [made(kernel(name, *first), name)])
    theirs = wrapped(tmp_path, [made(kernel(name, *second), name, **options)])
    return offbin.resolve(ours, "x86_64", libraries=[theirs]).ok, faults(ours, theirs)


LOAD = "%x = load i32, ptr addrspace(1) %p\n"
SUM, PRODUCT = (LOAD + "%v = add i32 %x, 3", "%v"), (LOAD + "%v = mul i32 %x, 3", "%v")


@pytest.mark.parametrize(
    ("name", "first", "second", "options", "expected"),
    [
        ("_ZTS4Fill", ("", "11"), ("", "22"), "", (False, ["clash"])),
        ("_ZTS4Fill", ("", "11"), ("", "22"), "-O0", (False, ["clash"])),
        ("_ZTS4Fill", SUM, PRODUCT, "", (False, ["clash"])),
        ("_ZTS4Fill", SUM, PRODUCT, "-O0", (None, [])),
        ("_ZTS4FillIiE", ("", "11"), ("", "22"), "", (False, ["clash"])),
        ("_ZTS4FillIiE", SUM, PRODUCT, "", (True, [])),
        ("_ZTS4Fill", SUM, SUM, "-O0", (True, [])),
    ],
)
def test_one_name_in_two_libraries(tmp_path, name, first, second, options, expected):
    assert verdicts(tmp_path, name, first, second, compile_options=options) == expected


def test_behaviour_ignores_what_else_a_module_holds():
    alone, crowded = (kernel("k", *SUM), kernel("j", *PRODUCT) + kernel("k", *SUM))
    first, second = (behaviour.of_kernels(Region(spirv(text))) for text in (alone, crowded))
    assert first["k"] == second["k"] != second["j"]


@pytest.mark.parametrize(("scope", "expected"), [(1, ["shared-variable"]), (0, [])])
def test_variable_of_image_scope_in_two_libraries(tmp_path, scope, expected):
    sets = {"SYCL/device globals": {"table": words(4, scope)}}
    ours, theirs = (wrapped(tmp_path, [made(kernel(n), n, sets=sets)]) for n in "kj")
    assert causes(offbin.resolve(ours, "x86_64", libraries=[theirs])) == expected
    assert faults(ours, theirs) == ["clash"] * len(expected)


@pytest.mark.parametrize(("value", "count"), [("2", 1), ("1", 0)])
def test_split_warns_of_a_dropped_body(value, count):
    inputs = [(TRIPLE + kernel(value=v, linkage="weak_odr")).encode() for v in ("1", value)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        offbin.split(inputs, sycl_abi=8, libraries=[])
    assert sum("code for k is dropped" in str(one.message) for one in caught) == count


def with_local_array(size):
    array = f"@tile = internal addrspace(3) global [{size // 4} x i32] undef\n"
    return array + kernel(body="%v = load i32, ptr addrspace(3) @tile", value="%v")


@pytest.mark.parametrize(
    ("size", "device", "expected"),
    [
        (256 << 10, "x86_64", [True, True]),
        (257 << 10, "x86_64", [True, False]),
        (65 << 10, "pvc", [True, True]),
        (65 << 10, "acm_g10", [False, False]),
        (65 << 10, "intel_gpu_40_1", [None, None]),
    ],
)
def test_local_memory(tmp_path, size, device, expected):
    fat = wrapped(tmp_path, [made(with_local_array(size) + kernel("j"), "j", "k")])
    assert [answer.ok for answer in offbin.resolve_all(fat, device)] == expected


@pytest.mark.parametrize(("size", "ok"), [(256 << 10, True), (257 << 10, False)])
def test_local_memory_in_bitcode(tmp_path, size, ok):
    images = offbin.split((TRIPLE + with_local_array(size)).encode(), sycl_abi=8, libraries=[])
    assert offbin.resolve(wrapped(tmp_path, images), "x86_64").ok is ok


def test_driver_compiles_the_ir_of_an_archive_for_other_gpus():
    (answer, *_) = offbin.resolve_all(offbin.open(SYCL / "libshift.aotgpu2.so"), "pvc")
    assert (answer.ok, answer.is_rebuilt) == (True, True)


def test_native_code_for_other_gpus_without_ir_does_not_run(tmp_path):
    cubin = (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes()
    fat = wrapped(tmp_path, [image("k", code=cubin, target="nvptx64")])
    assert [offbin.resolve(fat, device).ok for device in ("sm_86", "sm_90")] == [True, False]


def test_last_amd_image_that_names_the_processor_is_taken(tmp_path):
    objects = offbin.open(FIXTURES / "llvm/hip22.o").images[:2]
    first, second = (image("k", code=one.payload.read(), target="amdgcn") for one in objects)
    fat = wrapped(tmp_path, [first, dataclasses.replace(first), second])
    assert [offbin.resolve(fat, one.target).main.index for one in objects] == [1, 2]


@pytest.mark.parametrize("device", ["sm_90", "gfx90a", "pvc", "x86_64"])
def test_adaptivecpps_generic_ir_fits_any_device(device):
    (generic,) = offbin.open(FIXTURES / "tables/hcf/images.table").images
    fat = offbin.FatBinary.of([dataclasses.replace(generic, symbols=["k"])])
    answers = offbin.resolve_all(fat, device)
    assert {(one.ok, one.stock_runtime, one.remedies) for one in answers} == {(True, None, ())}


@pytest.mark.parametrize(("name", "is_sound"), [("k.o", True), ("k.ptx", False)])
def test_ptx_that_is_named_as_an_object_awaits_its_link(tmp_path, name, is_sound):
    (tmp_path / name).write_text(
        ".version 8.0\n.target sm_80\n.address_size 64\n.extern .func other();\n"
        ".visible .entry k()\n{\ncall other, ();\nret;\n}\n"
    )
    assert offbin.verify(offbin.open(tmp_path / name)).ok is is_sound
