"""The functions that register a HIP, CUDA or OpenMP container when its program is loaded."""

import llvmlite.binding as llvm

from ....formats.offload import openmp
from ....formats.offload.entries import LONG_ENTRY
from ....formats.offload.registration import HANDLE, bounds
from ....formats.offload.runtimes import CUDA, OPENMP, Runtime

# The flags of an entry that is no kernel: its type in the low bits, then its qualities.
_TYPE_MASK, _EXTERN_BIT, _CONSTANT_BIT, _NORMALIZED_BIT = 7, 3, 4, 5
_FIELDS = {"Kind": "i16", "Flags": "i32", "size": "i64", "Data": "i32"}
_FIELDS |= dict.fromkeys(("addr", "name", "AuxAddr"), "ptr")

# Every object that we write claims branch protection, so this code must have it.
_COMMON = """
declare i32 @atexit(ptr)
attributes #0 = { nounwind optsize "no-jump-tables"="true" "branch-target-enforcement"
                  "sign-return-address"="non-leaf" "sign-return-address-key"="a_key" }
!llvm.module.flags = !{!0}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
"""

# Both templates unregister through atexit, which runs before the runtime tears itself down.
_OPENMP = """
@{record} = external hidden global i8
declare void @__tgt_register_lib(ptr)
declare void @__tgt_unregister_lib(ptr)

define internal void @.omp_offloading.descriptor_unreg() #0 {{
  call void @__tgt_unregister_lib(ptr @{record})
  ret void
}}

define void @.omp_offloading.descriptor_reg() #0 {{
  call void @__tgt_register_lib(ptr @{record})
  call i32 @atexit(ptr @.omp_offloading.descriptor_unreg)
  ret void
}}
"""

# RegisterSurface and RegisterTexture are weak, as CUDA 12 dropped them.
_FATBIN = """
@{record} = external hidden global i8
@{handle} = external hidden global ptr, align 8
@{begin} = external hidden global [0 x i8]
@{end} = external hidden global [0 x i8]
declare ptr @__{api}RegisterFatBinary(ptr)
declare void @__{api}RegisterFatBinaryEnd(ptr)
declare void @__{api}UnregisterFatBinary(ptr)
declare void @__{api}RegisterFunction(ptr, ptr, ptr, ptr, i32, ptr, ptr, ptr, ptr, ptr)
declare void @__{api}RegisterVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32)
declare void @__{api}RegisterManagedVar(ptr, ptr, ptr, ptr, i64, i32)
declare extern_weak void @__{api}RegisterSurface(ptr, ptr, ptr, ptr, i32, i32)
declare extern_weak void @__{api}RegisterTexture(ptr, ptr, ptr, ptr, i32, i32, i32)

define internal void @.{api}.fatbin_unreg() #0 {{
  %handle = load ptr, ptr @{handle}
  call void @__{api}UnregisterFatBinary(ptr %handle)
  ret void
}}

define void @.{api}.fatbin_reg() #0 {{
start:
  %handle = call ptr @__{api}RegisterFatBinary(ptr @{record})
  store ptr %handle, ptr @{handle}
  br label %loop
loop:
  %entry = phi ptr [ @{begin}, %start ], [ %following, %next ]
  %finished = icmp eq ptr %entry, @{end}
  br i1 %finished, label %done, label %read
read:
{loads}
  %ours = icmp eq i16 %Kind, {kind}
  br i1 %ours, label %own, label %next
own:
  %is_kernel = icmp eq i64 %size, 0
  br i1 %is_kernel, label %kernel, label %data
kernel:
  call void @__{api}RegisterFunction({named}, i32 -1,
                                     ptr null, ptr null, ptr null, ptr null, ptr null)
  br label %next
data:
  switch i32 %type, label %next [ i32 0, label %variable  i32 1, label %managed
                                  i32 2, label %surface  i32 3, label %texture ]
variable:
  call void @__{api}RegisterVar({named}, i32 %extern, i64 %size, i32 %constant, i32 0)
  br label %next
managed:
  call void @__{api}RegisterManagedVar(ptr %handle, ptr %AuxAddr, ptr %addr, ptr %name,
                                       i64 %size, i32 %Data)
  br label %next
surface:
  %no_surfaces = icmp eq ptr @__{api}RegisterSurface, null
  br i1 %no_surfaces, label %next, label %known_surface
known_surface:
  call void @__{api}RegisterSurface({named}, i32 %Data, i32 %extern)
  br label %next
texture:
  %no_textures = icmp eq ptr @__{api}RegisterTexture, null
  br i1 %no_textures, label %next, label %known_texture
known_texture:
  call void @__{api}RegisterTexture({named}, i32 %Data, i32 %normalized, i32 %extern)
  br label %next
next:
  %following = getelementptr i8, ptr %entry, i64 {entry_size}
  br label %loop
done:
  {finish}
  call i32 @atexit(ptr @.{api}.fatbin_unreg)
  ret void
}}
"""


def object_code(runtime: Runtime, triple: str) -> bytes:
    """Return an object file for `triple` with the functions that register with this runtime."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    machine = target.create_target_machine(opt=2, reloc="pic", codemodel="small")
    module = llvm.parse_assembly(_text(runtime) + _COMMON)
    module.triple, module.data_layout = triple, str(machine.target_data)
    return bytes(machine.emit_object(module))


def _text(runtime: Runtime) -> str:
    if runtime is OPENMP:
        return _OPENMP.format(record=runtime.record_section)
    loads = []
    for field, type_ in _FIELDS.items():
        offset = LONG_ENTRY.offsets[field]
        loads.append(f"%{field}.at = getelementptr i8, ptr %entry, i64 {offset}")
        loads.append(f"%{field} = load {type_}, ptr %{field}.at")
    loads.append(f"%type = and i32 %Flags, {_TYPE_MASK}")
    bits = {"extern": _EXTERN_BIT, "constant": _CONSTANT_BIT, "normalized": _NORMALIZED_BIT}
    for name, bit in bits.items():
        loads += [f"%{name}.low = lshr i32 %Flags, {bit}", f"%{name} = and i32 %{name}.low, 1"]
    begin, end = bounds(openmp.LONG_ENTRY_SECTION)
    return _FATBIN.format(
        api=runtime.name,
        record=runtime.record_section,
        handle=HANDLE,
        begin=begin,
        end=end,
        kind=runtime.entry_kind,
        entry_size=LONG_ENTRY.size,
        loads="\n".join(loads),
        named="ptr %handle, ptr %addr, ptr %name, ptr %name",
        finish="call void @__cudaRegisterFatBinaryEnd(ptr %handle)" if runtime is CUDA else "",
    )
