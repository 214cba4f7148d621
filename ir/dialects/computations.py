"""Gives one name to each computation on numbers, however a dialect spells it, so that it is known after a lowering."""

from functools import cache

# Each row has the common name, and then the other mnemonics. A contraction goes by the sum that it ends with.
_SPELLINGS = """
    add addf addi addv2 fadd biasadd dot dot_general convolution contract matmul conv2d fma
    sub subf subi subtract fsub
    mul mulf muli multiply fmul
    div divf divsi divui divide fdiv realdiv intdiv reciprocal
    rem remf remsi remui remainder frem srem urem
    max maximum maximumf maxnumf maxsi maxui
    min minimum minimumf minnumf minsi minui
    neg negf negate fneg
    abs absf absi fabs
    pow powf power
    exp exponential
    expm1 exponential_minus_one
    log1p log_plus_one
    sin sine
    cos cosine
    round round_nearest_afz
    roundeven round_nearest_even
    compare cmpf cmpi fcmp icmp equal greater greater_equal
    select selectv2
    and andi bitwise_and logical_and
    or ori bitwise_or logical_or
    xor xori bitwise_xor logical_xor
    shl shli shift_left logical_left_shift
    shr shrsi shrui shift_right_arithmetic shift_right_logical arithmetic_right_shift logical_right_shift
    ctlz count_leading_zeros clz
    ctpop popcnt
    convert cast extf truncf extsi extui trunci sitofp uitofp fptosi fptoui
    log
    tan
    tanh
    atan2
    erf
    sqrt
    rsqrt
    cbrt
    floor
    ceil
"""
CONVERSION = "convert"
_COMMON_NAMES = {word: row.split()[0] for row in _SPELLINGS.splitlines() for word in row.split()}


@cache
def computation_of(op_name: str) -> str:
    """Returns what an op of this name computes, or "" if that is not known."""
    return _COMMON_NAMES.get(op_name.rpartition(".")[2].lower(), "")
