"""Loops and branches whose values are not plain tensors: tuples, memrefs, variables and the seeds of random ops."""

import numpy as np
import pytest

import explorer
from explorer.running.program import Program
from kernels.lowering.tracer import Tracer
from tests.kernels.rolling import assert_rolled, node_count, numbers, prepared

INDICES = "\n".join(f"%c{k} = arith.constant {k} : index" for k in range(4))
ROW = "memref<4xf32>"


def test_loop_that_carries_a_tuple_with_a_token():
    state = "tuple<tensor<i32>, tuple<tensor<2xf32>, !stablehlo.token>>"
    inner = "tuple<tensor<2xf32>, !stablehlo.token>"

    def case(count):
        text = f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
          %zero = stablehlo.constant dense<0> : tensor<i32>
          %one = stablehlo.constant dense<1> : tensor<i32>
          %count = stablehlo.constant dense<{count}> : tensor<i32>
          %token = stablehlo.after_all : !stablehlo.token
          %pair = stablehlo.tuple %x, %token : {inner}
          %first = stablehlo.tuple %zero, %pair : {state}
          %last = stablehlo.while(%s = %first) : {state} cond {{
            %i = stablehlo.get_tuple_element %s[0] : ({state}) -> tensor<i32>
            %go = stablehlo.compare LT, %i, %count : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %go : tensor<i1>
          }} do {{
            %i = stablehlo.get_tuple_element %s[0] : ({state}) -> tensor<i32>
            %p = stablehlo.get_tuple_element %s[1] : ({state}) -> {inner}
            %y = stablehlo.get_tuple_element %p[0] : ({inner}) -> tensor<2xf32>
            %j = stablehlo.add %i, %one : tensor<i32>
            %z = stablehlo.add %y, %x : tensor<2xf32>
            %q = stablehlo.tuple %z, %token : {inner}
            %next = stablehlo.tuple %j, %q : {state}
            stablehlo.return %next : {state}
          }}
          %lp = stablehlo.get_tuple_element %last[1] : ({state}) -> {inner}
          %r = stablehlo.get_tuple_element %lp[0] : ({inner}) -> tensor<2xf32>
          return %r : tensor<2xf32>
        }}"""
        return text, [numbers(2)], numbers(2) * (count + 1)

    assert_rolled(case)


def with_memory(count, body, arguments=""):
    """Wraps ops that leave a result in `%r`. `%a` starts with `%x` at 0, and `@step` adds one to a buffer's first."""
    return f"""func.func @step(%from: {ROW}, %to: {ROW}) {{
      {INDICES}
      %one = arith.constant 1.0 : f32
      %v = memref.load %from[%c0] : {ROW}
      %w = arith.addf %v, %one : f32
      memref.store %w, %to[%c0] : {ROW}
      return
    }}
    func.func @main(%x: f32{arguments}) -> f32 {{
      {INDICES}
      %n = arith.constant {count} : index
      %a = memref.alloc() : {ROW}
      %b = memref.alloc() : {ROW}
      memref.store %x, %a[%c0] : {ROW}
      memref.store %x, %b[%c0] : {ROW}
      {body}
      return %r : f32
    }}"""


@pytest.mark.parametrize("counts", [(6, 12), (7, 13)])
@pytest.mark.parametrize("read", ["%last#0", "%a"])
def test_loop_that_swaps_two_buffers(counts, read):
    body = f"""%last:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a, %q = %b) -> ({ROW}, {ROW}) {{
        func.call @step(%p, %q) : ({ROW}, {ROW}) -> ()
        scf.yield %q, %p : {ROW}, {ROW}
      }}
      %r = memref.load {read}[%c0] : {ROW}"""

    def case(count):
        return with_memory(count, body), [0.5], 0.5 + (count - count % 2 if read == "%a" else count)

    assert_rolled(case, counts)


def test_loop_that_yields_a_new_buffer_and_frees_the_old():
    body = f"""%last = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a) -> {ROW} {{
        %q = memref.alloc() : {ROW}
        func.call @step(%p, %q) : ({ROW}, {ROW}) -> ()
        memref.dealloc %p : {ROW}
        scf.yield %q : {ROW}
      }}
      %r = memref.load %last[%c0] : {ROW}"""
    assert_rolled(lambda count: (with_memory(count, body), [0.5], 0.5 + count))


def test_two_carried_memrefs_of_one_new_buffer_still_alias():
    body = f"""%last:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a, %q = %a) -> ({ROW}, {ROW}) {{
        %new = memref.alloc() : {ROW}
        func.call @step(%p, %p) : ({ROW}, {ROW}) -> ()
        func.call @step(%q, %new) : ({ROW}, {ROW}) -> ()
        scf.yield %new, %new : {ROW}, {ROW}
      }}
      %r = memref.load %last#1[%c0] : {ROW}"""
    assert prepared(with_memory(5, body), 0.5).run().outputs[0] == 10.5


def test_loop_that_yields_a_buffer_from_outside_writes_that_buffer():
    body = f"""%last = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a) -> {ROW} {{
        func.call @step(%p, %p) : ({ROW}, {ROW}) -> ()
        scf.yield %b : {ROW}
      }}
      %r = memref.load %b[%c0] : {ROW}"""
    assert_rolled(lambda count: (with_memory(count, body), [0.5], count - 0.5))


def test_loop_that_moves_a_view_along_its_buffer():
    view = "memref<1xf32, strided<[1], offset: ?>>"

    def case(count):
        whole = f"memref<{count + 1}xf32>"
        text = f"""func.func @main(%x: {whole}) -> f32 {{
          {INDICES}
          %n = arith.constant {count} : index
          %zero = arith.constant 0.0 : f32
          %first = memref.subview %x[%c0] [1] [1] : {whole} to {view}
          %last:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %first, %sum = %zero) -> ({view}, f32) {{
            %v = memref.load %p[%c0] : {view}
            %total = arith.addf %sum, %v : f32
            %j = arith.addi %i, %c1 : index
            %next = memref.subview %x[%j] [1] [1] : {whole} to {view}
            scf.yield %next, %total : {view}, f32
          }}
          %end = memref.load %last#0[%c0] : {view}
          %r = arith.subf %last#1, %end : f32
          return %r : f32
        }}"""
        x = numbers(count + 1)
        return text, [x], x[:-1].sum() - x[-1]

    assert_rolled(case)


@pytest.mark.parametrize(("flag", "expected"), [(True, 1.5), (False, 2.5)])
def test_branch_whose_arms_yield_new_buffers(flag, expected):
    step = f"func.call @step(%a, %new) : ({ROW}, {ROW}) -> ()"
    body = f"""%m = scf.if %flag -> {ROW} {{
        %new = memref.alloc() : {ROW}
        {step}
        scf.yield %new : {ROW}
      }} else {{
        %new = memref.alloc() : {ROW}
        {step}
        {step.replace("%a", "%new")}
        scf.yield %new : {ROW}
      }}
      %r = memref.load %m[%c0] : {ROW}"""
    program = prepared(with_memory(0, body, ", %flag: i1"), 0.5, flag)
    assert node_count(program)
    assert program.run().outputs[0] == expected


@pytest.mark.parametrize(("flag", "expected"), [(True, 1.5), (False, 0.5)])
def test_branch_that_picks_an_old_buffer_gives_that_very_buffer(flag, expected):
    body = f"""%m = scf.if %flag -> {ROW} {{ scf.yield %a : {ROW} }} else {{ scf.yield %b : {ROW} }}
      func.call @step(%m, %m) : ({ROW}, {ROW}) -> ()
      %r = memref.load %a[%c0] : {ROW}"""
    assert prepared(with_memory(0, body, ", %flag: i1"), 0.5, flag).run().outputs[0] == expected


def test_optimizer_in_a_loop():
    handle = "tensor<!tf_type.resource<tensor<2xf32>>>"

    def case(count):
        text = f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
          {INDICES}
          %n = arith.constant {count} : index
          %rate = arith.constant dense<0.25> : tensor<f32>
          %v = "tf.VarHandleOp"() {{container = "", shared_name = "v"}} : () -> {handle}
          "tf.AssignVariableOp"(%v, %x) : ({handle}, tensor<2xf32>) -> ()
          scf.for %i = %c0 to %n step %c1 {{
            %g = "tf.ReadVariableOp"(%v) : ({handle}) -> tensor<2xf32>
            "tf.ResourceApplyGradientDescent"(%v, %rate, %g) : ({handle}, tensor<f32>, tensor<2xf32>) -> ()
          }}
          %r = "tf.ReadVariableOp"(%v) : ({handle}) -> tensor<2xf32>
          return %r : tensor<2xf32>
        }}"""
        return text, [numbers(2)], numbers(2) * 0.75**count

    assert_rolled(case)


def test_random_op_in_a_loop_draws_what_it_does_unrolled():
    def text(count):
        return f"""func.func @main(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {{
          {INDICES}
          %n = arith.constant {count} : index
          %shape = arith.constant dense<3> : tensor<1xi32>
          %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x, %new = %x) -> (tensor<3xf32>, tensor<3xf32>) {{
            %u = "tf.RandomUniform"(%shape) {{seed = 3 : i64, seed2 = -9 : i64}} : (tensor<1xi32>) -> tensor<3xf32>
            scf.yield %new, %u : tensor<3xf32>, tensor<3xf32>
          }}
          return %r#0, %r#1 : tensor<3xf32>, tensor<3xf32>
        }}"""

    program = prepared(text(4), numbers(3))
    before, last = program.run().outputs
    assert not (before == last).any()
    np.testing.assert_array_equal([before, last], Program(program._lowered.unrolled(), "reference").run().outputs)
    assert node_count(program) == node_count(prepared(text(40), numbers(3)))


def test_nest_of_branches_that_cannot_be_rolled_is_not_lowered_exponentially_often(monkeypatch):
    depth, any_row = 24, "tensor<?xf32>"
    body = f"scf.yield %long : {any_row}"
    for level in range(depth):
        result = f"%r{level} = scf.if %flag -> {any_row} {{ {body} }} else {{ scf.yield %short : {any_row} }}"
        body = f"{result}\n scf.yield %r{level} : {any_row}"
    text = f"""func.func @main(%flag: i1, %long: {any_row}, %short: {any_row}) -> {any_row} {{
      {body.rpartition("scf.yield")[0]} return %r{depth - 1} : {any_row}
    }}"""
    lower, budget = Tracer.lower, iter(range(20 * depth**2))

    def counted(tracer, op):
        if next(budget, None) is None:
            pytest.fail("too many ops are lowered")
        lower(tracer, op)

    monkeypatch.setattr(Tracer, "lower", counted)
    assert prepared(text, True, numbers(3), numbers(2)).run().outputs[0].shape == (3,)


def test_recursion_that_only_the_data_ends():
    text = """func.func @main(%n: i32) -> i32 {
      %one = arith.constant 1 : i32
      %done = arith.cmpi eq, %n, %one : i32
      %r = scf.if %done -> i32 { scf.yield %one : i32 } else {
        %m = arith.subi %n, %one : i32
        %rest = func.call @main(%m) : (i32) -> i32
        %product = arith.muli %n, %rest : i32
        scf.yield %product : i32
      }
      return %r : i32
    }"""
    assert explorer.run(explorer.parse(text), [6], device="reference").outputs[0] == 720


def test_generated_inputs_suit_their_uses_in_a_loop():
    text = f"""func.func @main(%table: tensor<2xf32>, %indices: tensor<40xi32>) -> tensor<40xf32> {{
      {INDICES}
      %zeros = arith.constant dense<0.0> : tensor<40xf32>
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %zeros) -> tensor<40xf32> {{
        %x = "tf.Gather"(%table, %indices) : (tensor<2xf32>, tensor<40xi32>) -> tensor<40xf32>
        %root = math.sqrt %x : tensor<40xf32>
        %next = arith.addf %sum, %root : tensor<40xf32>
        scf.yield %next : tensor<40xf32>
      }}
      return %r : tensor<40xf32>
    }}"""
    program = prepared(text)
    assert not program.run().warnings
    table, indices = sorted(program.inputs.values(), key=len)
    assert (table >= 0.5).all()
    assert set(indices) == {0, 1}
