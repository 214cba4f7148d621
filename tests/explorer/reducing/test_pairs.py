"""Reduces two versions of a program with no command to run."""

import time

import numpy as np
import pytest

import explorer
from explorer.reducing import dead_code, shapes
from explorer.reducing.pass_flags import pass_flag

T = "tensor<16x24xf32>"


def chain(*names, type=T):
    """A function that applies some unary ops in turn, and adds its argument after each."""
    lines, last = [], "%x"
    for k, name in enumerate(names):
        lines += [f"%a{k} = {name} {last} : {type}", f"%b{k} = arith.addf %a{k}, %x : {type}"]
        last = f"%b{k}"
    return "\n".join(
        [f"func.func @main(%x: {type}, %unused: {type}) -> {type} {{", *lines, f"return {last} : {type}", "}"]
    )


def op_names(module):
    return [op.name for op in module.functions()["main"].body][:-1]


def reduced(before, after, **options):
    return explorer.reduce(explorer.parse(before), explorer.parse(after), **options)


def test_a_log_is_cut_down_to_the_wrong_op_and_is_still_blamed(tmp_path):
    right, wrong = (chain("math.sin", "math.tanh", name, "math.cos") for name in ("math.exp", "math.expm1"))
    dumps = (("Input", right), ("CSE (cse)", right), ("Fold (fold-exp)", wrong))
    log, small = tmp_path / "run.log", tmp_path / "small.log"
    log.write_text("".join(f"// -----// IR Dump After {name} //----- //\n{text}\n" for name, text in dumps))
    reduction = explorer.reduce(log)
    assert (op_names(reduction.before), op_names(reduction.after)) == (["math.exp"], ["math.expm1"])
    assert [str(value.type) for value in reduction.before.functions()["main"].body.arguments] == ["tensor<1x1xf32>"]
    reduction.save(small)
    assert explorer.passes(small).first_difference().name == "After Fold (fold-exp)"
    with pytest.raises(explorer.InputError, match="overwrite its own input"):
        reduction.save(log)


def test_a_right_rewrite_that_relies_on_a_range_is_not_made_the_failure():
    def program(absolute, last):
        return f"""func.func @main(%x: {T}) -> {T} {{
          %e = math.exp %x : {T}
          {f"%a = math.absf %e : {T}" if absolute else ""}
          %s = math.sin {"%a" if absolute else "%e"} : {T}
          %r = {last} %s : {T}
          return %r : {T}
        }}"""

    reduction = reduced(program(True, "math.tanh"), program(False, "math.atan"))
    assert (op_names(reduction.before), op_names(reduction.after)) == (["math.tanh"], ["math.atan"])


def test_the_first_of_several_faults_is_kept():
    reduction = reduced(chain("math.sin", "math.cos", "math.tanh"), chain("math.sin", "math.atan", "math.erf"))
    assert (op_names(reduction.before), op_names(reduction.after)) == (["math.cos"], ["math.atan"])


def test_sides_that_agree_are_refused():
    with pytest.raises(explorer.InputError, match="nothing to reduce"):
        reduced(chain("math.sin"), chain("math.sin"))


def test_stopping_keeps_the_best_so_far():
    sizes = []
    sides = chain("math.sin", "math.exp", "math.cos"), chain("math.sin", "math.expm1", "math.cos")
    reduction = reduced(*sides, progress=lambda tries, ops: sizes.append(ops), is_stopped=lambda: bool(sizes))
    assert reduction.was_stopped
    assert reduction.ops == sizes[-1] < reduction.original_ops
    assert reduction.check.verdict == "differs"


def loops(*names):
    """The lowering of `chain` to loops over buffers."""
    M, lines, last = "memref<16x24xf32>", [], "%x"
    for k, name in enumerate(names):
        lines.append(f"""%b{k} = memref.alloc() : {M}
          affine.for %i = 0 to 16 {{
            affine.for %j = 0 to 24 {{
              %v = affine.load {last}[%i, %j] : {M}
              %w = affine.load %x[%i, %j] : {M}
              %a = {name} %v : f32
              %s = arith.addf %a, %w : f32
              affine.store %s, %b{k}[%i, %j] : {M}
            }}
          }}""")
        last = f"%b{k}"
    return "\n".join([f"func.func @main(%x: {M}, %unused: {M}) -> {M} {{", *lines, f"return {last} : {M}", "}"])


def test_tensors_are_matched_with_the_buffers_that_they_become(tmp_path):
    reduction = reduced(chain("math.sin", "math.tanh", "math.cos"), loops("math.sin", "math.atan", "math.cos"))
    assert op_names(reduction.before) == ["math.tanh", "arith.addf"]
    assert op_names(reduction.after) == ["memref.alloc", "affine.for"]
    assert "affine.for %0 = 0 to 1 " in reduction.to_text().replace("%i", "%0")

    reduction.pass_name = "ToLoops (to-loops)"
    reduction.save_lit_test(test := tmp_path / "test.mlir", "acme-opt")
    assert test.read_text().startswith("// RUN: acme-opt %s --to-loops ")


def test_a_lost_initialization_is_kept():
    def program(fill):
        return f"""func.func @main(%x: memref<8xf32>) -> memref<8xf32> {{
          %zero = arith.constant 0.0 : f32
          %a = memref.alloc() : memref<8xf32>
          linalg.exp ins(%x : memref<8xf32>) outs(%a : memref<8xf32>)
          %b = memref.alloc() : memref<8xf32>
          {fill}
          %c = memref.alloc() : memref<8xf32>
          linalg.add ins(%a, %b : memref<8xf32>, memref<8xf32>) outs(%c : memref<8xf32>)
          return %c : memref<8xf32>
        }}"""

    reduction = reduced(program("linalg.fill ins(%zero : f32) outs(%b : memref<8xf32>)"), program(""))
    assert "linalg.fill" in op_names(reduction.before)
    assert "linalg.exp" not in op_names(reduction.before)


def test_shapes_shrink_with_their_slices_tables_and_reshapes():
    def program(name):
        return f"""func.func @main(%x: tensor<12x10xf32>) -> tensor<60xf32> {{
          %t = stablehlo.constant dense<{[float(k) for k in range(1, 11)]}> : tensor<10xf32>
          %b = stablehlo.broadcast_in_dim %t, dims = [1] : (tensor<10xf32>) -> tensor<12x10xf32>
          %m = stablehlo.{name} %x, %b : tensor<12x10xf32>
          %s = stablehlo.slice %m [0:6, 0:10] : (tensor<12x10xf32>) -> tensor<6x10xf32>
          %r = stablehlo.reshape %s : (tensor<6x10xf32>) -> tensor<60xf32>
          return %r : tensor<60xf32>
        }}"""

    module = explorer.parse(program("add"))
    smaller = shapes.resized(module, shapes.Resizing({10: 2, 60: 12}, maps_numbers=True))
    assert explorer.run(smaller, [np.zeros((12, 2), "f4")], device="reference").outputs[0].tolist() == [1, 2] * 6
    assert not shapes.has_consistent_types(shapes.resized(module, shapes.Resizing({10: 2}, maps_numbers=True)))


@pytest.mark.parametrize(
    ("header", "flag"),
    [("After CSE (cse)", "--cse"), ("inline", "--inline"), ("TilePass: tile{size=4}", "--tile=size=4"), ("Input", "")],
)
def test_a_header_gives_the_flag_of_its_pass(header, flag):
    assert pass_flag(header) == flag


def test_a_buffer_that_is_reused_keeps_only_the_store_that_matters():
    def program(last):
        steps = [
            ("exp", "%x", "%a"),
            ("tanh", "%a", "%b"),
            ("abs", "%b", "%a"),
            ("sqrt", "%a", "%b"),
            (last, "%x", "%c"),
        ]
        lines = [f"{name} = memref.alloc() : memref<8xf32>" for name in ("%a", "%b", "%c")]
        lines += [f"linalg.{op} ins({a} : memref<8xf32>) outs({b} : memref<8xf32>)" for op, a, b in steps]
        lines += ["linalg.add ins(%b, %c : memref<8xf32>, memref<8xf32>) outs(%a : memref<8xf32>)"]
        return "\n".join(
            ["func.func @main(%x: memref<8xf32>) -> memref<8xf32> {", *lines, "return %a : memref<8xf32>}"]
        )

    assert op_names(reduced(program("floor"), program("ceil")).after) == ["memref.alloc", "linalg.ceil"]


M = "memref<4xf32>"


def through_a_buffer(name, *writers):
    return f"""func.func @main(%x: {M}, %p: i1) -> {M} {{
      %a = memref.alloc() : {M}
      linalg.{name} ins(%x : {M}) outs(%a : {M})
      %b = memref.alloc() : {M}
      linalg.copy ins(%x : {M}) outs(%b : {M})
      {chr(10).join(writers)}
      return %r : {M}
    }}"""


ALIAS = f"%r = memref.cast %b : {M} to {M}"
TRANSPOSE = f"linalg.transpose ins(%a : {M}) outs(%b : {M}) permutation = [0]"


@pytest.mark.parametrize(
    "writers",
    [
        (TRANSPOSE, ALIAS),
        (f"linalg.map {{ arith.negf }} ins(%a : {M}) outs(%b : {M})", ALIAS),
        (f"linalg.reduce {{ arith.addf }} ins(%a : {M}) outs(%b : {M}) dimensions = []", ALIAS),
        (f"%r = arith.select %p, %b, %b : {M}", f"linalg.copy ins(%a : {M}) outs(%b : {M})"),
    ],
)
def test_a_write_that_the_result_depends_on_is_not_dead(writers):
    function = explorer.parse(through_a_buffer("tanh", *writers)).functions()["main"]
    ops = list(function.body)
    dead_code.erase_dead_ops(function)
    assert list(function.body) == ops


def test_a_cut_that_makes_another_difference_is_refused(monkeypatch):
    tensors = """func.func @main(%x: tensor<4xf32>, %p: i1) -> tensor<4xf32> {
      %r = math.tanh %x : tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    has_effect, destinations = dead_code._has_effect, dead_code.destinations
    monkeypatch.setattr(dead_code, "destinations", lambda op: [] if "transpose" in op.name else destinations(op))
    monkeypatch.setattr(dead_code, "_has_effect", lambda op: "transpose" not in op.name and has_effect(op))
    assert "linalg.erf" in op_names(reduced(tensors, through_a_buffer("erf", TRANSPOSE, ALIAS)).after)


def test_a_candidate_whose_loop_is_endless_is_given_up():
    def program(name):
        return f"""func.func @main(%x: f32) -> f32 {{
          %one = arith.constant 1 : i32
          %five = arith.constant 5 : i32
          %r:2 = scf.while (%i = %one, %h = %x) : (i32, f32) -> (i32, f32) {{
            %goes = arith.cmpi slt, %i, %five : i32
            scf.condition(%goes) %i, %h : i32, f32
          }} do {{
          ^bb0(%i: i32, %h: f32):
            %t = {name} %h : f32
            %j = arith.addi %i, %one : i32
            scf.yield %j, %t : i32, f32
          }}
          return %r#1 : f32
        }}"""

    start = time.process_time()
    assert "math.atan" in reduced(program("math.tanh"), program("math.atan"), timeout=0.2).to_text()
    assert time.process_time() - start < 5
