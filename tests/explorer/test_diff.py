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
