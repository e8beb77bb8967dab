"""A part as bitcode, IR text or SPIR-V. LLVM may abort here, so this runs in a worker."""

from collections.abc import Mapping, Sequence

from ...formats.base.errors import UsageError
from ...formats.base.region import encode_name
from ..system import toolchain
from .module import dialect, llvm, type_names
from .module.entities import Global
from .module.index import Module
from .module.part import Printer

FORMS = ("bitcode", "text", "spirv")

# The extensions that icpx 2025.3 allows, less those for FPGAs and for ESIMD.
_PORTABLE_EXTENSIONS = """
    SPV_EXT_shader_atomic_float_add SPV_EXT_shader_atomic_float_min_max
    SPV_EXT_shader_atomic_float16_add SPV_KHR_no_integer_wrap_decoration SPV_KHR_float_controls
    SPV_KHR_bit_instructions SPV_KHR_expect_assume SPV_KHR_linkonce_odr SPV_KHR_shader_clock
    SPV_KHR_uniform_group_instructions SPV_KHR_non_semantic_info SPV_KHR_cooperative_matrix
    SPV_INTEL_subgroups SPV_INTEL_media_block_io SPV_INTEL_function_pointers
    SPV_INTEL_inline_assembly SPV_INTEL_variable_length_array
    SPV_INTEL_long_composites SPV_INTEL_cache_controls SPV_INTEL_bindless_images SPV_INTEL_int4
    SPV_INTEL_optnone SPV_INTEL_bfloat16_conversion SPV_INTEL_joint_matrix
    SPV_INTEL_memory_access_aliasing SPV_INTEL_tensor_float32_conversion
"""
# The extensions that llvm-spirv has, and LLVM's own back end lacks.
_TRANSLATOR_EXTENSIONS = """
    SPV_INTEL_unstructured_loop_controls SPV_INTEL_kernel_attributes SPV_INTEL_float_controls2
    SPV_INTEL_fp_fast_math_mode SPV_INTEL_arithmetic_fence SPV_INTEL_global_variable_decorations
    SPV_INTEL_hw_thread_queries SPV_INTEL_masked_gather_scatter SPV_INTEL_fpga_loop_controls
    SPV_INTEL_fpga_buffer_location SPV_INTEL_arbitrary_precision_integers
"""
# This extension keeps the error bounds of arithmetic. icpx allows it for the CPU alone.
_CPU_EXTENSION = "SPV_INTEL_fp_max_error"
# LLVM's back end may demand this even for a format string in the constant address space.
_BACK_END_EXTENSION = "SPV_EXT_relaxed_printf_string_address_space"
# LLVM's back end cannot select these intrinsics, but knows the same functions as built-ins.
_BUILT_INS = {
    "@llvm.ldexp.f16.i32": "@_Z17__spirv_ocl_ldexpDhi",
    "@llvm.ldexp.f32.i32": "@_Z17__spirv_ocl_ldexpfi",
    "@llvm.ldexp.f64.i32": "@_Z17__spirv_ocl_ldexpdi",
}


class Emitter:
    """The writer of one module's parts, in one of `FORMS`.

    With `stable`, the names of a part's types do not depend on the rest of the module.
    """

    def __init__(self, module: Module, form: str, stable: bool = False) -> None:
        if form == "spirv" and not module.triple.startswith("spir"):
            raise UsageError(f"is for {module.triple}, which cannot be written as SPIR-V")
        self._form, self._stable = form, stable
        self._printer = Printer(module)
        self._disguise = dialect.disguise_for(module.globals)
        self._translator = toolchain.find("llvm-spirv") if form == "spirv" else None
        self._uses_back_end = form == "spirv" and not self._translator
        self._extensions = (_PORTABLE_EXTENSIONS + _TRANSLATOR_EXTENSIONS).split()
        if module.triple.startswith("spir64_x86_64"):
            self._extensions.append(_CPU_EXTENSION)

    def emit(self, entities: Mapping[str, Global]) -> bytes:
        """Return the code of a part with these entities."""
        return self.encode(self.text(entities))

    def text(
        self, entities: Mapping[str, Global], lists: Mapping[str, Sequence[str]] | None = None
    ) -> str:
        """Return a part's text, as `encode` takes it, with `lists` as new named metadata."""
        # New entities have no order of their own, and arrive in that of a set, which varies by run.
        entities = {key: entities[key] for key in sorted(entities)}
        if self._form == "text":
            return self._printer.text(entities, "", lists)
        if self._uses_back_end:
            return self._printer.text(_with_built_ins(entities))
        if self._stable:  # the code must set the numbers, as the order of nodes is the module's
            return type_names.renumbered(self._printer.text(entities, self._disguise, lists))
        return self._printer.text(entities, self._disguise, lists, nodes_first=True)

    def encode(self, text: str) -> bytes:
        """Return the code of a part, given what `text` returned for it."""
        if self._form == "text":
            return encode_name(text)
        if self._uses_back_end:
            return llvm.to_spirv(text, [*_PORTABLE_EXTENSIONS.split(), _BACK_END_EXTENSION])
        bitcode = llvm.assemble(text, self._disguise)
        if not self._translator:
            return bitcode
        allowed = ",+".join(["-all", *self._extensions])
        options = ["-spirv-max-version=1.5", "-spirv-debug-info-version=nonsemantic-shader-200"]
        return toolchain.run(
            [self._translator, *options, f"-spirv-ext={allowed}", "-o", "-"], bitcode
        )


def _with_built_ins(entities: Mapping[str, Global]) -> Mapping[str, Global]:
    if _BUILT_INS.keys().isdisjoint(entities):
        return entities
    renamed = (entity.renamed(_BUILT_INS) for entity in entities.values())
    return {entity.key: entity for entity in renamed}
