"""A linalg op sums in the type of its output, while a framework's matmul or reduction leaves the precision open."""

import pytest

MAPS = """indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]"""


def function(type, count, body):
    return f"""func.func @main(%xs: tensor<4x{count}x{type}>) -> tensor<4x{type}> {{
      {body}
      return %ys : tensor<4x{type}>
    }}"""


def in_linalg(type, count, accumulator):
    """Sums the squares of each row."""
    is_wider = accumulator != type
    widened = f"%w = arith.extf %x : {type} to {accumulator}" if is_wider else ""
    narrowed = f"%ys = arith.truncf %sums : tensor<4x{accumulator}> to tensor<4x{type}>" if is_wider else ""
    x, sums = ("%w", "%sums") if is_wider else ("%x", "%ys")
    body = f"""%zeros = arith.constant dense<0.0> : tensor<4x{accumulator}>
      {sums} = linalg.generic {{{MAPS}}} ins(%xs : tensor<4x{count}x{type}>) outs(%zeros : tensor<4x{accumulator}>) {{
      ^bb0(%x: {type}, %s: {accumulator}):
        {widened}
        %p = arith.mulf {x}, {x} : {accumulator}
        %t = arith.addf %s, %p : {accumulator}
        linalg.yield %t : {accumulator}
      }} -> tensor<4x{accumulator}>
      {narrowed}"""
    return function(type, count, body)


def in_loops(type, count):
    body = f"""%zero = arith.constant 0.0 : {type}
      %empty = tensor.empty() : tensor<4x{type}>
      %ys = affine.for %i = 0 to 4 iter_args(%partial = %empty) -> tensor<4x{type}> {{
        %sum = affine.for %k = 0 to {count} iter_args(%s = %zero) -> {type} {{
          %x = tensor.extract %xs[%i, %k] : tensor<4x{count}x{type}>
          %p = arith.mulf %x, %x : {type}
          %t = arith.addf %s, %p : {type}
          affine.yield %t : {type}
        }}
        %next = tensor.insert %sum into %partial[%i] : tensor<4x{type}>
        affine.yield %next : tensor<4x{type}>
      }}"""
    return function(type, count, body)


def in_stablehlo(type, count):
    rows = f"tensor<4x{count}x{type}>"
    body = f"%ys = stablehlo.dot_general %xs, %xs, batching_dims = [0] x [0], contracting_dims = [1] x [1] : ({rows}, {rows}) -> tensor<4x{type}>"
    return function(type, count, body)


@pytest.mark.parametrize(("type", "count"), [("bf16", 128), ("bf16", 2048), ("f16", 64)])
def test_a_narrower_accumulator_differs(check_pass, type, count):
    assert check_pass(in_linalg(type, count, "f32"), in_linalg(type, count, type)).verdict == "differs"


def test_a_wider_accumulator_is_no_fault(check_pass):
    assert check_pass(in_linalg("bf16", 2048, "bf16"), in_linalg("bf16", 2048, "f32")).verdict in ("same", "edge")


def test_a_narrow_sum_may_be_lowered_to_loops(check_pass):
    assert check_pass(in_linalg("bf16", 2048, "bf16"), in_loops("bf16", 2048)).verdict == "same"


@pytest.mark.parametrize("after", [in_linalg("bf16", 2048, "bf16"), in_loops("bf16", 2048)], ids=["linalg", "loops"])
def test_a_sum_of_open_precision_may_be_done_in_its_own_type(check_pass, after):
    assert check_pass(in_stablehlo("bf16", 2048), after).verdict in ("same", "edge")


def test_a_product_of_widened_inputs_may_not_be_done_narrow(check_pass):
    header = "func.func @main(%a: f16, %b: f16) -> f32"
    before = "%x = arith.extf %a : f16 to f32\n%y = arith.extf %b : f16 to f32\n%r = arith.mulf %x, %y : f32"
    after = "%p = arith.mulf %a, %b : f16\n%r = arith.extf %p : f16 to f32"
    assert check_pass(*(f"{header} {{\n{body}\nreturn %r : f32\n}}" for body in (before, after))).verdict == "differs"


def test_a_narrow_vector_sum_may_be_lowered_to_narrow_additions(check_pass):
    header = "func.func @main(%xs: vector<8xf16>) -> f16"
    before = "%s7 = vector.reduction <add>, %xs : vector<8xf16> into f16"
    lanes = [f"%{'x' if k else 's'}{k} = vector.extract %xs[{k}] : f16 from vector<8xf16>" for k in range(8)]
    after = "\n".join([*lanes, *(f"%s{k} = arith.addf %s{k - 1}, %x{k} : f16" for k in range(1, 8))])
    texts = (f"{header} {{\n{body}\nreturn %s7 : f16\n}}" for body in (before, after))
    assert check_pass(*texts).verdict in ("same", "edge")


def test_a_narrow_matmul_may_be_tiled_along_its_sum(check_pass):
    def matmuls(tile):
        lines = ["%c0 = arith.constant dense<0.0> : tensor<4x4xbf16>"]
        for k in range(0, 32, tile):
            a, b = f"tensor<4x{tile}xbf16>", f"tensor<{tile}x4xbf16>"
            lines += [
                f"%a{k} = tensor.extract_slice %a[0, {k}] [4, {tile}] [1, 1] : tensor<4x32xbf16> to {a}",
                f"%b{k} = tensor.extract_slice %b[{k}, 0] [{tile}, 4] [1, 1] : tensor<32x4xbf16> to {b}",
                f"%c{k + tile} = linalg.matmul ins(%a{k}, %b{k} : {a}, {b}) outs(%c{k} : tensor<4x4xbf16>) -> tensor<4x4xbf16>",
            ]
        header = "func.func @main(%a: tensor<4x32xbf16>, %b: tensor<32x4xbf16>) -> tensor<4x4xbf16>"
        return "\n".join([f"{header} {{", *lines, "return %c32 : tensor<4x4xbf16>", "}"])

    assert check_pass(matmuls(32), matmuls(8)).verdict == "same"
