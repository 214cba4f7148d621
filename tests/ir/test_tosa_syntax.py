"""tosa's custom syntax, as several versions of MLIR print it, is held to the generic form."""

import pytest

import explorer
from ir.analysis.equivalence import structure

T, B, IMAGE = "tensor<2xf32>", "tensor<i1>", "tensor<1x2x2x1xf32>"
THEN = f"{{ tosa.yield %x : {T} }}"
GENERIC_THEN = f'{{ "tosa.yield"(%x) : ({T}) -> () }}'
TAKING = f"{{ ^bb0(%a: {T}): tosa.yield %a : {T} }}"
SPELLINGS = {
    "cond_if": (
        f"%0 = tosa.cond_if %c : {B} -> {T} {THEN} else {THEN} {{note}}",
        f'%0 = "tosa.cond_if"(%c) ({GENERIC_THEN}, {GENERIC_THEN}) {{note}} : ({B}) -> {T}',
    ),
    "cond_if with inputs": (
        f"%0 = tosa.cond_if %c (%b = %x) : {B} ({T}) -> {T} {TAKING} else {TAKING}",
        f'%0 = "tosa.cond_if"(%c, %x) ({TAKING}, {TAKING}) : ({B}, {T}) -> {T}',
    ),
    "older cond_if": (
        f"%0 = tosa.cond_if %c -> ({T}) {THEN} else {THEN}",
        f'%0 = "tosa.cond_if"(%c) ({GENERIC_THEN}, {GENERIC_THEN}) : ({B}) -> {T}',
    ),
    "while_loop": (
        f"%0 = tosa.while_loop (%a = %x) : ({T}) -> {T} {{ tosa.yield %c : {B} }} do {TAKING} attributes {{note}}",
        f'%0 = "tosa.while_loop"(%x) ({{ ^bb0(%a: {T}): tosa.yield %c : {B} }}, {TAKING}) {{note}} : ({T}) -> {T}',
    ),
    "variable": (
        "tosa.variable @w : tensor<2x3xi32>",
        '"tosa.variable"() <{sym_name = "w", type = i32, var_shape = dense<[2, 3]> : tensor<2xindex>}> : () -> ()',
    ),
    "variable with a value": (
        f"tosa.variable @v = dense<1.0> : {T}",
        f'"tosa.variable"() <{{initial_value = dense<1.0> : {T}, sym_name = "v", type = f32, '
        "var_shape = dense<2> : tensor<1xindex>}> : () -> ()",
    ),
    "fewer operands": (
        f"%0 = tosa.mul %x, %x {{shift = 0 : i8}} : ({T}, {T}) -> {T}",
        f'%0 = "tosa.mul"(%x, %x) {{shift = 0 : i8}} : ({T}, {T}) -> {T}',
    ),
    "retired op": (
        f"%0 = tosa.reduce_prod %x {{axis = 0 : i32}} : ({T}) -> tensor<1xf32>",
        f'%0 = "tosa.reduce_prod"(%x) {{axis = 0 : i32}} : ({T}) -> tensor<1xf32>',
    ),
    "newer const": (
        f"%0 = tosa.const  values(dense<1.0> : {T}) : () -> {T}",
        f'%0 = "tosa.const"() <{{values = dense<1.0> : {T}}}> : () -> {T}',
    ),
    "newer clauses": (
        f"%0 = tosa.max_pool2d %i kernel([1, 1]) stride([1, 1]) pad([0, 0, 0, 0]) nan_mode<IGNORE> : ({IMAGE}) -> {IMAGE}",
        '%0 = "tosa.max_pool2d"(%i) <{kernel = array<i64: 1, 1>, stride = array<i64: 1, 1>, '
        f"pad = array<i64: 0, 0, 0, 0>, nan_mode = #tosa.nan_mode<IGNORE>}}> : ({IMAGE}) -> {IMAGE}",
    ),
}


def read(line):
    return explorer.parse(f"func.func @main(%c: {B}, %x: {T}, %i: {IMAGE}) {{\n{line}\nreturn\n}}")


@pytest.mark.parametrize(("custom", "generic"), SPELLINGS.values(), ids=SPELLINGS)
def test_custom_syntax_reads_as_the_generic_form(custom, generic):
    module = read(custom)
    assert not module.problems and not any(op.is_opaque for op in module.walk())
    assert structure(module.op.body, {}) == structure(read(generic).op.body, {})


def test_an_unknown_clause_leaves_its_op_opaque():
    module = read(f"%0 = tosa.abs %x saturating(true) : ({T}) -> {T}")
    assert [op.name for op in module.walk() if op.is_opaque] == ["tosa.abs"]
