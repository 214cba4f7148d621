"""What the reference model cannot show of tosa: poison and traps, MLIR's types, and invalid ops."""

import numpy as np
import pytest

import explorer
from ir.text.source import InputError
from tests.kernels.op_cases.case_files import type_of
from tests.kernels.op_cases.tosa.programs import const, op, program
from tests.kernels.op_cases.tosa.table import BIAS, FILTERS, WINDOW, ZERO, i16, rescale
from tests.kernels.op_cases.values import IMAGE, X, f32, i8, i32, mixed
from tests.kernels.test_linalg import work_of
from tests.kernels.test_undefined import outcome

LEAST, GREATEST = -(2**31), 2**31 - 1
ROWS = mixed(1, 3, 2)


def undefined(call):
    """Returns where an op's result is poison, and whether the op traps."""
    case = program(call)
    body = "\n".join(case.text.splitlines()[1:-2])
    for number, name in enumerate("abcd"):
        body = body.replace(f"%arg{number}", f"%{name}")
    _, poison, traps = outcome(body, [f"tensor<{type_of(x)}>" for x in case.inputs], *case.inputs)
    return poison.reshape(-1).tolist(), any(condition.any() for condition in traps)


def run(text, *inputs):
    return explorer.run(explorer.parse(text), list(inputs), device="reference").outputs


# In each of these, the first element is just within the specification's REQUIRE, and the second is just outside.
POISONED = [
    op("add", i32([GREATEST - 1, GREATEST]), i32([1])),
    op("sub", i32([LEAST + 1, LEAST]), i32([1])),
    op("abs", i32([LEAST + 1, LEAST])),
    op("negate", i32([LEAST + 1, LEAST]), const(0, "i32"), const(0, "i32")),
    op("logical_left_shift", i8([1, 1]), i8([7, 8])),
    op("arithmetic_right_shift", i8([1, 1]), i8([0, -1]), round=True),
    op("mul", i32([GREATEST, GREATEST]), i32([2, 3]), const(1, "i8")),
    op("cast", f32([np.inf, np.nan]), to="2xi8"),
    op("reduce_sum", i32([[GREATEST, 0], [GREATEST, 1]]), axis=1, to="2x1xi32"),
    op("table", i16([-32768, -32640]), i16([-1, 32766, -3, *[0] * 510]), to="2xi32"),
    op("apply_scale", i32([1, 1]), i32([-1, -1]), i8([63, 64]), rounding_mode="SINGLE_ROUND"),
    rescale(i32([511, 512]), 2**30, 10, to="2xi8"),
    rescale(i32([1, 1]), [0, -1], [30, 30], to="2xi8"),
    rescale(i32([1, 1]), [1, 1], [62, 63], to="2xi8"),
    rescale(i32([GREATEST, GREATEST]), [4, 5], [2, 2], to="2xi8", is_narrow=True),
]


@pytest.mark.parametrize("call", POISONED, ids=lambda call: call.name)
def test_an_unpredictable_element_is_poison(call):
    assert undefined(call) == ([False, True], False)


@pytest.mark.parametrize(
    ("make", "good", "bad"),
    [
        (lambda b: op("intdiv", i32([LEAST]), i32(b)), [1], [0]),
        (lambda b: op("intdiv", i32([LEAST]), i32(b)), [-2], [-1]),
        (lambda at: op("gather", ROWS, i32([at]), to="1x2x2xf32"), [2, 2], [2, 3]),
        (lambda at: op("scatter", ROWS, i32([at]), mixed(1, 2, 2)), [2, 0], [2, -1]),
        (lambda at: op("scatter", ROWS, i32([at]), mixed(1, 2, 2)), [2, 0], [2, 2]),
        (lambda b: op("mod_shape", [7], b), [1], [0]),
        (lambda a: op("exp2_shape", a), [0], [-1]),
        (lambda a: op("log2_floor_shape", a), [1], [0]),
    ],
)
def test_traps(make, good, bad):
    assert [undefined(make(operand))[1] for operand in (good, bad)] == [False, True]


def test_pow_takes_a_negative_base_as_converters_expect():
    cube = op("pow", f32([-2]), const(3.0, "f32"))
    assert undefined(cube) == ([False], False)
    assert run(program(cube).text, f32([-2]))[0].tolist() == [-8]


def test_quantized_types_are_their_stored_integers():
    unsigned, signed = "tensor<3x!quant.uniform<u8:f32, 0.5:128>>", "tensor<3x!quant.uniform<i8:f32, 0.25:3>>"
    text = f"""func.func @main(%x: {unsigned}) -> {signed} {{
      %0 = tosa.rescale %x {{input_zp = 128 : i32, output_zp = 3 : i32, multiplier = array<i32: {2**30}>,
          shift = array<i8: 29>, scale32 = true, double_round = false, per_channel = false}} : ({unsigned}) -> {signed}
      %1 = "tosa.const"() <{{values = dense<[0, 9, 0]> : tensor<3xi8>}}> : () -> {signed}
      %2 = tosa.maximum %0, %1 : ({signed}, {signed}) -> {signed}
      return %2 : {signed}
    }}"""
    assert run(text, np.array([130, 128, 255], np.uint8))[0].tolist() == [7, 9, 127]


def test_sizes_may_be_dynamic():
    text = """func.func @main(%x: tensor<?x4xf32>, %y: tensor<?x?xf32>) -> tensor<?x2x2xf32> {
      %sum = tosa.add %x, %y : (tensor<?x4xf32>, tensor<?x?xf32>) -> tensor<?x4xf32>
      %shape = tosa.const_shape {values = dense<[-1, 2, 2]> : tensor<3xindex>} : () -> !tosa.shape<3>
      %0 = tosa.reshape %sum, %shape : (tensor<?x4xf32>, !tosa.shape<3>) -> tensor<?x2x2xf32>
      return %0 : tensor<?x2x2xf32>
    }"""
    x, y = mixed(3, 4), mixed(1, 1)
    np.testing.assert_array_equal(run(text, x, y)[0], (x + y).reshape(3, 2, 2))


WIDE = """func.func @main() -> tensor<2xi48> {{
  %0 = "tosa.const"() <{{values = dense<"0x010000000001FEFFFFFFFFFF"> : tensor<2xi48>}}> : () -> tensor<2xi48>
  %1 = {}
  return %1 : tensor<2xi48>
}}"""


def test_i48_is_given_as_i64():
    (result,) = run(WIDE.format("tosa.identity %0 : (tensor<2xi48>) -> tensor<2xi48>"))
    assert (result.tolist(), result.dtype) == ([2**40 + 1, -2], np.int64)


@pytest.mark.parametrize(
    "line", ["arith.muli %0, %0 : tensor<2xi48>", "tosa.clz %0 : (tensor<2xi48>) -> tensor<2xi48>"]
)
def test_an_op_that_depends_on_the_width_of_i48_is_refused(line):
    with pytest.raises(InputError, match="on i48"):
        run(WIDE.format(line))


def test_elided_weights_are_inputs():
    text = """func.func @main() -> tensor<2xf32> {
      %0 = "tosa.const"() <{values = dense_resource<__elided__> : tensor<2xf32>}> : () -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }"""
    with pytest.warns(UserWarning, match="1 weight"):
        assert explorer.run(explorer.parse(text), device="reference").generated


def convolution(weights=FILTERS, zero=ZERO, **changes):
    return op("conv2d", IMAGE, weights, BIAS, zero, ZERO, **WINDOW | changes, acc_type="f32", to="1x3x3x3xf32")


def test_a_convolution_is_a_matmul_and_zero_points_of_0_cost_nothing():
    assert work_of(program(convolution()).text) == {"Pad": 1, "Matmul": 1, "add": 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (convolution(mixed(3, 2, 2, 1)), "must have the shapes"),
        (convolution(zero=const(1.0, "f32")), "zero point .* must be 0"),
        (convolution(pad=[1, 0]), "window over 2 axes"),
        (convolution(pad=[2, -1, 0, 1]), "is negative"),
        (convolution(stride=[0, 1]), "must be positive"),
        (op("max_pool2d", IMAGE, kernel=[1, 1], stride=[1, 1], pad=[1, 0, 0, 0]), "less than its kernel"),
        (op("reduce_sum", X, axis=2), "no axis 2"),
        (op("slice", X, [1, 1], [2, 2]), "reaches outside"),
        (op("reshape", X), "neither an operand nor an attribute"),
        (op("table", i8([1]), i8([1, 2])), "256 entries"),
        (op("mul", X, X, const(1, "i8")), "only products of i32"),
        (op("clamp", X, min_val="1.0 : f32", max_val="0.0 : f32"), "are not in order"),
        (op("maximum", X, X, nan_mode="SOMETIMES"), "nan_mode"),
        (op("resize", IMAGE, [1, 0, 1, 1], [0, 0], [0, 0], mode="BILINEAR"), "not positive"),
        (rescale(i32([1, 2, 3]), [1, 1], [30, 30], to="3xi8"), "each channel"),
    ],
)
def test_an_invalid_op_says_what_is_wrong(call, message):
    case = program(call)
    with pytest.raises(InputError, match=message):
        run(case.text, *case.inputs)


COUNTING = """
tosa.variable @count {}
func.func @main(%limit: tensor<i32>) -> tensor<i32> {{
  tosa.while_loop : () -> () {{
    %count = tosa.variable_read @count : tensor<i32>
    %goes_on = tosa.greater %limit, %count : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %goes_on : tensor<i1>
  }} do {{
    %count = tosa.variable_read @count : tensor<i32>
    %twice = tosa.add %count, %count : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.variable_write @count, %twice : tensor<i32>
    "tosa.yield"() : () -> ()
  }}
  %count = tosa.variable_read @count : tensor<i32>
  return %count : tensor<i32>
}}"""


def test_a_loop_carries_a_variable_and_each_run_starts_anew():
    module = explorer.parse(COUNTING.format("= dense<3> : tensor<i32>"))
    program = explorer.prepare(module, [i32(20)], device="reference")
    assert [int(program.run().outputs[0]) for _ in range(2)] == [24, 24]


def test_a_variable_is_used_at_its_own_type():
    with pytest.raises(InputError, match="@count is tensor<2xf32>"):
        run(COUNTING.format(": tensor<2xf32>"), i32(20))
