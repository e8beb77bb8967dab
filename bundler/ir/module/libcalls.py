"""The functions that machine code for the host calls, many of which the IR never names.

LLVM's code generator turns what a processor lacks into calls of the C library, of libm, and of the
compiler's runtime: `llvm.powi`, 128-bit division, conversions to `half`. The process's global scope
has these only by luck, and another library may put its own there, so it is never searched.
"""

import ctypes
from functools import cache

import llvmlite.binding as llvm

# libgcc has `half` only since GCC 12 and `bfloat` since 13, so we define these ourselves.
CONVERSIONS = (
    *("__extendhfsf2", "__extendhfdf2", "__truncsfhf2", "__truncdfhf2"),
    *("__truncsfbf2", "__truncdfbf2"),
)
CONVERSIONS_IR = """
define float @__extendhfsf2(half %x) {
  %narrow = bitcast half %x to i16
  %bits = zext i16 %narrow to i32
  %size = and i32 %bits, u0x7FFF
  %moved = shl i32 %size, 13
  %normal = add i32 %moved, u0x38000000  ; the difference of the exponents' biases
  %special = or i32 %moved, u0x7F800000
  %units = uitofp i32 %size to float
  %scaled = fmul float %units, 0x3E70000000000000  ; 2^-24
  %tiny = bitcast float %scaled to i32
  %is_tiny = icmp ult i32 %size, u0x0400
  %is_finite = icmp ult i32 %size, u0x7C00
  %finite = select i1 %is_tiny, i32 %tiny, i32 %normal
  %positive = select i1 %is_finite, i32 %finite, i32 %special
  %sign = and i32 %bits, u0x8000
  %top = shl i32 %sign, 16
  %all = or i32 %positive, %top
  %result = bitcast i32 %all to float
  ret float %result
}

define double @__extendhfdf2(half %x) {
  %float = call float @__extendhfsf2(half %x)
  %result = fpext float %float to double
  ret double %result
}

define half @__truncsfhf2(float %x) {
  %bits = bitcast float %x to i32
  %size = and i32 %bits, u0x7FFFFFFF
  %rebiased = sub i32 %size, u0x38000000
  %normal = call i32 @shift_to_even(i32 %rebiased, i32 13)
  ; The last place of 0.5 is that of the least half, so the addition does the rounding.
  %absolute = bitcast i32 %size to float
  %sum = fadd float %absolute, 0.5
  %sum_bits = bitcast float %sum to i32
  %tiny = sub i32 %sum_bits, u0x3F000000
  %is_tiny = icmp ult i32 %size, u0x38800000  ; 2^-14
  %is_small = icmp ult i32 %size, u0x47800000  ; 2^16
  %is_nan = fcmp uno float %x, %x
  %small = select i1 %is_tiny, i32 %tiny, i32 %normal
  %special = select i1 %is_nan, i32 u0x7E00, i32 u0x7C00
  %positive = select i1 %is_small, i32 %small, i32 %special
  %high = lshr i32 %bits, 16
  %sign = and i32 %high, u0x8000
  %all = or i32 %positive, %sign
  %narrow = trunc i32 %all to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}

define bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %rounded = call i32 @shift_to_even(i32 %bits, i32 16)
  %is_nan = fcmp uno float %x, %x
  %all = select i1 %is_nan, i32 u0x7FC0, i32 %rounded
  %narrow = trunc i32 %all to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

define half @__truncdfhf2(double %x) {
  %float = call float @round_to_odd(double %x)
  %result = call half @__truncsfhf2(float %float)
  ret half %result
}

define bfloat @__truncdfbf2(double %x) {
  %float = call float @round_to_odd(double %x)
  %result = call bfloat @__truncsfbf2(float %float)
  ret bfloat %result
}

; Drops the low bits, and rounds to the nearest, with ties to even.
define internal i32 @shift_to_even(i32 %bits, i32 %count) {
  %kept = lshr i32 %bits, %count
  %odd = and i32 %kept, 1
  %unit = shl i32 1, %count
  %mask = sub i32 %unit, 1
  %below_half = lshr i32 %mask, 1
  %bias = add i32 %below_half, %odd
  %sum = add i32 %bits, %bias
  %result = lshr i32 %sum, %count
  ret i32 %result
}

; An inexact result gets an odd last bit, so that a second rounding is still right.
define internal float @round_to_odd(double %x) {
  %float = fptrunc double %x to float
  %near = fpext float %float to double
  %bits = bitcast float %float to i32
  %near_size = call double @llvm.fabs.f64(double %near)
  %size = call double @llvm.fabs.f64(double %x)
  %went_up = fcmp ogt double %near_size, %size
  %step = zext i1 %went_up to i32
  %cut = sub i32 %bits, %step
  %is_inexact = fcmp one double %near, %x
  %last = zext i1 %is_inexact to i32
  %odd = or i32 %cut, %last
  %result = bitcast i32 %odd to float
  ret float %result
}
"""


@cache
def _libraries() -> ctypes.CDLL:
    # A look-up in llvmlite's library covers those that it needs: libc, libm and libgcc_s.
    return ctypes.CDLL(llvm.ffi.lib._name)


def system_address(name: str) -> int | None:
    """Return the address of a function of the system's libraries, or None if they lack it."""
    try:
        return ctypes.cast(_libraries()[name], ctypes.c_void_p).value
    except AttributeError:
        return None
