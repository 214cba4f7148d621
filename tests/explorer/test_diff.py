import random
import re

import pytest

import explorer
import samples
from explorer.diff.changes import Diff
from explorer.diff.overlay import DiffOverlay
from explorer.graph.outline import Outline
from explorer.graph.scene import Scene
from explorer.session.view.folds import Folds
from explorer.session.view.source_lines import SourceLines

T = "4xf32"


def changes(before, after):
    return sorted((change.kind, (change.after or change.before).name) for change in Diff(before, after).changes)


def residual_layers(count):
    lines = []
    for k in range(count):
        x = f"s{k - 1}" if k else "a"
        lines += [
            f"k{k} = 0.5 : {T}",
            f"m{k} = tf.Mul({x}, k{k}) : {T}",
            f"t{k} = tf.Tanh(m{k}) : {T}",
            f"s{k} = tf.Sub({x}, t{k}) : {T}",
        ]
    return lines


def test_names_order_and_printed_form_do_not_count(function):
    one = function(f"a: {T}", f"k = 1.0 : {T}", f"n = tf.Neg(a) : {T}", f"r = tf.Mul(n, k) : {T}")
    other = function(
        f"z: {T}", f"q = tf.Neg(z) : {T}", f"c = [1.0, 1.0, 1.0, 1.000000e+00] : {T}", f"w = tf.Mul(q, c) : {T}"
    )
    assert changes(one, other) == []


@pytest.mark.parametrize("path", samples.programs(), ids=lambda path: path.name)
def test_a_sample_is_like_itself_renamed(path):
    assert changes(explorer.load(path)[0], explorer.parse(re.sub(r"%(\w+)", r"%new_\1", path.read_text()))) == []


def test_swapped_operands_are_a_change(function):
    before, after = (function(f"a: {T}, b: {T}", f"r = tf.Sub({order}) : {T}") for order in ("a, b", "b, a"))
    (change,) = Diff(before, after).changes
    assert change.details == ("operand 0: %a → %b", "operand 1: %b → %a")


@pytest.mark.parametrize("seed", range(25))
def test_edits_among_identical_layers_are_found_and_nothing_else(function, seed):
    text = "\n".join(residual_layers(12))
    changed, added, removed, swapped = random.Random(seed).sample(range(12), 4)
    edited = (
        text.replace(f"k{changed} = 0.5", f"k{changed} = 0.25")
        .replace(f"t{added} = tf.Tanh(m{added})", f"e = tf.Exp(m{added}) : {T}\nt{added} = tf.Tanh(e)")
        .replace(f"t{removed} = tf.Tanh(m{removed}) : {T}\n", "")
        .replace(f", t{removed})", f", m{removed})")
        .replace(f"t{swapped} = tf.Tanh", f"t{swapped} = tf.Relu")
    )
    before, after = (function(f"a: {T}", *lines.split("\n")) for lines in (text, edited))
    expected = [
        ("added", "tf.Exp"),
        ("added", "tf.Relu"),
        ("changed", "tf.Const"),
        ("removed", "tf.Tanh"),
        ("removed", "tf.Tanh"),
    ]
    assert changes(before, after) == expected


@pytest.mark.parametrize("path", samples.programs(), ids=lambda path: path.name)
def test_overlay_shows_both_texts_and_draws_the_removed_ops(path):
    (before,) = explorer.load(path)
    rewritten = explorer.rewrite(before, explorer.load_rules(path.with_suffix(".td"))).module.to_text()
    overlay = DiffOverlay(Diff(before, explorer.parse(rewritten)))
    text = SourceLines(overlay.module, Folds(), overlay.marks, overlay.old_texts)
    gone = [line for row, line in enumerate(text.lines) if text.marks.get(row) == "removed"]
    assert [line for row, line in enumerate(text.lines) if text.marks.get(row) != "removed"] == rewritten.split("\n")
    assert gone
    assert set(gone) <= set(path.read_text().split("\n"))
    outline = Outline(overlay.module)
    scene = Scene(outline, outline.all_groups())
    assert all(scene.shown(op) for op in overlay.marks)


def main_of(*lines, arguments="%a: memref<4xf32>, %b: memref<4xf32>, %x: f32, %y: f32, %c: i1"):
    return f"func.func @main({arguments}) {{\n" + "\n".join(lines) + "\nreturn\n}"


def generic(*body):
    return main_of(
        "linalg.generic {indexing_maps = ["
        + ", ".join(["affine_map<(i) -> (i)>"] * 3)
        + '], iterator_types = ["parallel"]}'
        " ins(%a, %b : memref<4xf32>, memref<4xf32>) outs(%a : memref<4xf32>) {",
        *("^bb0(%p: f32, %q: f32, %o: f32):", *body, "}"),
    )


def loop(*body):
    loads = "%l = affine.load %a[%i] : memref<4xf32>", "%m = affine.load %b[%i] : memref<4xf32>"
    return main_of("affine.for %i = 0 to 4 {", *loads, *body, "affine.store %r, %a[%i] : memref<4xf32>", "}")


DIVISION = generic("%r = arith.divf %p, %q : f32", "linalg.yield %r : f32")
STORE_X, STORE_Y = (f"affine.store {value}, %a[0] : memref<4xf32>" for value in ("%x", "%y"))
LOAD = "%l = affine.load %a[0] : memref<4xf32>"
BRANCHES = main_of("cf.cond_br %c, ^one, ^two", "^one:", STORE_X, "return", "^two:", STORE_Y)
SUBTRACTION = "%r = arith.subf %x, %y : f32"
EDITS = {
    "operands in a body": (DIVISION, {"%p, %q :": "%q, %p :"}, ["linalg.generic"]),
    "what a body yields": (DIVISION, {"yield %r": "yield %p"}, ["linalg.generic"]),
    "what a body captures": (DIVISION.replace("yield %r", "yield %x"), {"yield %x": "yield %y"}, ["linalg.generic"]),
    "an attribute in a body": (DIVISION, {"%q : f32": "%q fastmath<fast> : f32"}, ["linalg.generic"]),
    "loads": (loop("%r = arith.divf %l, %m : f32"), {"%l, %m": "%m, %l"}, ["arith.divf"]),
    "chains from loads": (
        loop("%e = math.exp %l : f32", "%f = math.exp %m : f32", "%r = arith.divf %e, %f : f32"),
        {"%e, %f": "%f, %e"},
        ["arith.divf"],
    ),
    "operands that were replaced": (
        main_of("%e = math.exp %x : f32", "%f = math.exp %y : f32", "%r = arith.divf %e, %f : f32"),
        {"%e, %f": "%f, %e", "math.exp": "math.exp2"},
        ["arith.divf"],
    ),
    "arguments that grew": (
        main_of(SUBTRACTION),
        {"%x, %y": "%y, %x", "i1": "i1, %d: i1"},
        ["arith.subf", "func.func"],
    ),
    "successors": (BRANCHES, {"^one, ^two": "^two, ^one"}, ["cf.cond_br"]),
    "regions": (
        main_of("scf.if %c {", STORE_X, "} else {", "}"),
        {f"{STORE_X}\n}} else {{": f"}} else {{\n{STORE_X}"},
        ["affine.store"],
    ),
    "out of a region": (main_of("scf.if %c {", STORE_X, "}"), {f"{STORE_X}\n}}": f"}}\n{STORE_X}"}, ["affine.store"]),
    "a load and a store": (main_of(LOAD, STORE_X), {f"{LOAD}\n{STORE_X}": f"{STORE_X}\n{LOAD}"}, ["affine.load"]),
    "an unknown syntax": (main_of("%r = mine.cmp lt, %x, %y : f32"), {" lt,": " gt,"}, ["mine.cmp"]),
    "names in an unknown syntax": (main_of("%r = mine.cmp lt, %x, %y : f32"), {"%r": "%s", "%x": "%z"}, []),
    "control inputs": (
        "".join(f'node {{ name: "{name}" op: "{name}" }}\n' for name in "AB")
        + 'node { name: "c" op: "C" input: "^A" }',
        {"^A": "^B"},
        ["tf.C"],
    ),
    "labels": (BRANCHES, {"^one": "^first"}, []),
    "names in a body": (DIVISION, {"%p": "%first"}, []),
}


@pytest.mark.parametrize("case", EDITS)
def test_an_op_whose_meaning_changed_is_the_one_marked(case):
    before, edits, expected = EDITS[case]
    after = before
    for old, new in edits.items():
        after = after.replace(old, new)
    found = changes(explorer.parse(before), explorer.parse(after))
    assert [name for kind, name in found if kind == "changed"] == expected
