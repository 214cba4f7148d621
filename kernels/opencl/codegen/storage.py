"""Maps element types to OpenCL C. A narrow type is stored narrow, and computed as `float` or `char`."""

import numpy as np

from kernels.primitives.dtypes import Array, DType, bit_width, is_float, is_integer, is_signed

INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
# Each has its exponent bits, mantissa bits, bias, and how its top codes are used: see `from_small` below.
_SMALL_FLOATS = {
    "float4_e2m1fn": "2, 1, 1, FINITE",
    "float6_e2m3fn": "2, 3, 1, FINITE",
    "float6_e3m2fn": "3, 2, 3, FINITE",
    "float8_e3m4": "3, 4, 3, IEEE",
    "float8_e4m3": "4, 3, 7, IEEE",
    "float8_e4m3b11fnuz": "4, 3, 11, FNUZ",
    "float8_e4m3fn": "4, 3, 7, FN",
    "float8_e4m3fnuz": "4, 3, 8, FNUZ",
    "float8_e5m2": "5, 2, 15, IEEE",
    "float8_e5m2fnuz": "5, 2, 16, FNUZ",
}
# This says how each type is stored. Any other is left to the host.
STORAGE = {
    "bool": "uchar",
    **{f"{sign}int{bits}": f"{sign}{name}" for bits, name in INTEGERS.items() for sign in ("", "u")},
    **dict.fromkeys(("int2", "int4", "uint2", "uint4", *_SMALL_FLOATS), "uchar"),
    "float16": "ushort",
    "bfloat16": "ushort",
    "float32": "float",
    "float64": "double",
    "complex64": "float2",
    "complex128": "double2",
}

PREAMBLE = """\
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#if defined(__has_builtin) && (defined(__x86_64__) || defined(__aarch64__) || defined(__SPIR64__))
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define PREFETCH(address) prefetch(address, 1)
#endif
static float from_float16(ushort bits) { return vload_half(0, (const half *)&bits); }
static ushort to_float16(float x) { ushort bits; vstore_half_rte(x, 0, (half *)&bits); return bits; }
static float from_bfloat16(ushort bits) { return as_float((uint)bits << 16); }
static ushort to_bfloat16(float x) {
  const uint bits = as_uint(x);
  return isnan(x) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
// IEEE has infinities and NaNs, FN only the last code as NaN, FNUZ NaN in place of -0, and FINITE neither.
enum { IEEE, FN, FNUZ, FINITE };
static float from_small(int bits, int e, int m, int bias, int kind) {
  const int sign = 1 << (e + m), code = bits & (sign - 1), exponent = code >> m, mantissa = code & ((1 << m) - 1);
  float size = ldexp((float)(mantissa | (exponent > 0) << m), max(exponent, 1) - bias - m);
  if (kind == IEEE && exponent == (1 << e) - 1) size = mantissa ? NAN : INFINITY;
  if ((kind == FN && code == sign - 1) || (kind == FNUZ && bits == sign)) size = NAN;
  return bits & sign ? -size : size;
}
static uchar to_small(float x, int e, int m, int bias, int kind) {
  const int top = 1 << (e + m), sign = signbit(x) ? top : 0, infinity = top - (1 << m);
  const float size = fmin(fabs(x), 1e9f);
  const int exponent = max((int)(as_uint(size) >> 23) - 127, 1 - bias);
  const int code = ((exponent + bias - 1) << m) + (int)rint(ldexp(size, m - exponent));
  if (kind == IEEE) return sign | (isnan(x) ? infinity | 1 << (m - 1) : min(code, infinity));
  if (kind == FNUZ) return isnan(x) || code >= top ? top : code ? sign | code : 0;
  return kind == FINITE && isnan(x) ? top ^ sign : sign | min(code, top - 1);
}
static ulong integer_power(ulong base, ulong exponent) {
  ulong result = 1;
  for (; exponent; exponent >>= 1, base *= base) if (exponent & 1) result *= base;
  return result;
}
"""


def c_type(dtype: DType) -> str:
    if is_float(dtype) and dtype.itemsize < 4:
        return "float"
    return "char" if is_signed(dtype) and dtype.itemsize == 1 else STORAGE[dtype.name]


def loaded(bits: str, dtype: DType) -> str:
    if dtype.name in _SMALL_FLOATS:
        return f"from_small({bits}, {_SMALL_FLOATS[dtype.name]})"
    if is_integer(dtype) and (spare := 8 - bit_width(dtype)) > 0:
        return f"({c_type(dtype)})(({bits}) << {spare}) >> {spare}"
    return f"from_{dtype.name}({bits})" if is_float(dtype) and dtype.itemsize == 2 else bits


def stored(value: str, dtype: DType) -> str:
    if dtype.name in _SMALL_FLOATS:
        return f"to_small({value}, {_SMALL_FLOATS[dtype.name]})"
    if is_integer(dtype) and bit_width(dtype) < 8:
        return f"(uchar)(({value}) & {(1 << bit_width(dtype)) - 1})"
    return f"to_{dtype.name}({value})" if is_float(dtype) and dtype.itemsize == 2 else value


def rounded(value: str, dtype: DType) -> str:
    return loaded(stored(value, dtype), dtype)


def literal(scalar: Array) -> str:
    dtype = scalar.dtype
    if dtype.kind == "c":
        return f"({STORAGE[dtype.name]})({literal(np.asarray(scalar.real))}, {literal(np.asarray(scalar.imag))})"
    if not is_float(dtype):
        number = int(scalar)
        if abs(number) >= 2**31:
            return f"0x{number % 2**64:X}UL"
        return str(number) if number >= 0 else f"({number})"
    real = float(scalar)
    if np.isfinite(real):
        return repr(real) if dtype.itemsize == 8 else f"{np.float32(real)!s}f"
    if np.isnan(real):
        return "NAN"
    return "INFINITY" if real > 0 else "-INFINITY"
