"""A large program is checked region by region, and is run as a whole only if that does not settle it."""

import pytest

import explorer
from explorer.checking import strategy
from explorer.checking.subjects.programs import check_entry
from explorer.checking.verdict import Check

T, MASK = "tensor<64x64xf32>", "tensor<64x64xi1>"


@pytest.fixture(autouse=True)
def _small_programs_count_as_large(monkeypatch):
    monkeypatch.setattr(strategy, "_SEARCH", strategy._SEARCH._replace(seconds=0))


@pytest.fixture
def no_whole_run(monkeypatch):
    monkeypatch.setattr(strategy, "_whole", lambda *_: Check("unchecked", "it was run as a whole"))


def splat(name, number):
    return f"%{name} = stablehlo.constant dense<{number}> : {T}"


def model(*layers, ending=f"return %x : {T}", result=T):
    """Returns a model of matrix products, with a layer after each that computes `%y` from `%h`."""
    lines = [splat(*each) for each in (("zero", "0.0"), ("half", "0.5"), ("two", "2.0"), ("huge", "1.0e+30"))]
    for number, layer in enumerate(layers):
        source = f"%y{number - 1}" if number else "%input"
        lines.append(f"%h{number} = stablehlo.dot {source}, %w : ({T}, {T}) -> {T}")
        for line in layer.split(";"):
            for name in ("%h ", "%h,", "%t ", "%t,", "%y "):
                line = f"{line} ".replace(name, f"{name[:2]}{number}{name[2]}")
            lines.append(line if ":" in line else f"{line} : {T}")
    body = "\n".join([*lines, ending.replace("%x", f"%y{len(layers) - 1}")])
    return explorer.parse(f"func.func @main(%input: {T}, %w: {T}) -> {result} {{\n{body}\n}}")


DIVIDED = "%t = stablehlo.divide %h, %two; %y = stablehlo.tanh %t"
HALVED = "%t = stablehlo.multiply %h, %half; %y = stablehlo.tanh %t"
DOUBLED = "%t = stablehlo.multiply %h, %two; %y = stablehlo.tanh %t"


def test_local_rewrites_need_no_run_of_the_whole(no_whole_run):
    check = check_entry(model(*[DIVIDED] * 6), model(*[HALVED] * 6), "main")
    assert (check.verdict, check.reason) == (
        "same",
        "equal on generated inputs in 6 changed regions; the rest is proved",
    )


def test_a_change_of_shape_alone_is_proved(no_whole_run):
    flat = "tensor<4096xf32>"
    reshaped = (
        f"%t = stablehlo.reshape %h : ({T}) -> {flat}; %u = stablehlo.tanh %t : {flat};"
        f"%y = stablehlo.reshape %u : ({flat}) -> {T}"
    )
    check = check_entry(model("%y = stablehlo.tanh %h"), model(reshaped), "main")
    assert check.verdict == "same"
    assert check.reason.startswith("proved")


@pytest.mark.parametrize(
    "wrong", [DOUBLED, "%t = stablehlo.transpose %h, dims = [1, 0] : ({T}) -> {T}; %y = stablehlo.tanh %t"]
)
def test_one_wrong_rewrite_among_right_ones_differs(wrong):
    before = model(DIVIDED, DIVIDED if wrong is DOUBLED else "%y = stablehlo.tanh %h", DIVIDED)
    assert check_entry(before, model(HALVED, wrong.replace("{T}", T), HALVED), "main").verdict == "differs"


def test_the_edge_of_a_region_carries_over():
    plus_zero = "%t = stablehlo.add %h, %zero; %y = stablehlo.tanh %t"
    assert check_entry(model(plus_zero), model("%y = stablehlo.tanh %h"), "main").verdict == "edge"


def test_a_difference_past_a_cut_counts_only_from_the_real_inputs():
    rectified = "%t = stablehlo.logistic %h; %u = stablehlo.abs %t; %y = stablehlo.sine %u"
    check = check_entry(model(rectified), model("%t = stablehlo.logistic %h; %y = stablehlo.sine %t"), "main")
    assert check.verdict == "same"


def test_a_fault_that_the_results_mask_is_reported():
    ending = f"%m = stablehlo.compare LT, %x, %huge : ({T}, {T}) -> {MASK}\nreturn %m : {MASK}"
    before, after = (model(layer, HALVED, HALVED, HALVED, ending=ending, result=MASK) for layer in (HALVED, DOUBLED))
    check = check_entry(before, after, "main")
    assert check.verdict == "unchecked"
    assert "an inner" in check.reason


def test_a_new_trap_is_not_merged_away(no_whole_run):
    type = "tensor<64x64xi32>"
    text = f"func.func @main(%x: {type}, %y: {type}) -> {type} {{\nDEAD\nreturn %x : {type}\n}}"
    before, after = (explorer.parse(text.replace("DEAD", op)) for op in ("", f"%q = arith.divsi %x, %y : {type}"))
    assert check_entry(before, after, "main").verdict != "same"
