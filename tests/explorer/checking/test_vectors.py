"""Checks of changes to vector ops, in which masks decide what is undefined and what is observed."""

import pytest

V, MASK = "vector<4xf32>", "vector<4xi1>"
PRELUDE = f"""%c0 = arith.constant 0 : index
%c2 = arith.constant 2 : index
%two = vector.constant_mask [2] : {MASK}
%three = vector.constant_mask [3] : {MASK}
%poison = ub.poison : f32"""


def function(body):
    arguments = f"%v: {V}, %t: tensor<4xf32>, %m: memref<4xf32>, %p: f32"
    return f"func.func @main({arguments}) -> f32 {{\n{PRELUDE}\n{body}\nreturn %r : f32\n}}"


def masked_sum(mask, vector="%v"):
    return f"%r = vector.mask {mask} {{ vector.reduction <add>, {vector} : {V} into f32 }} : {MASK} -> f32"


def tail(mask, padding="%poison"):
    read = f"vector.transfer_read %t[%c2], {padding} {{in_bounds = [true]}} : tensor<4xf32>, {V}"
    return f"%w = vector.mask {mask} {{ {read} }} : {MASK} -> {V}\n"


def masked_write(mask):
    return f"vector.mask {mask} {{ vector.transfer_write %v, %m[%c0] : {V}, memref<4xf32> }} : {MASK}\n{FIRST}"


FIRST = f"%r = vector.extract %v[0] : f32 from {V}"
LAST_TWO = """%w = vector.transfer_read %t[%c2], %p : tensor<4xf32>, vector<2xf32>
%r = vector.reduction <add>, %w : vector<2xf32> into f32"""
POISON_LANE = f"%w = vector.shuffle %v, %v [0, -1] : {V}, {V}\n%r = vector.extract %w[{{}}] : f32 from vector<2xf32>"
PRINT = "vector.print {} : f32\n"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (masked_sum("%two"), masked_sum("%three"), "differs"),
        (masked_sum("%two"), f"%r = vector.reduction <add>, %v : {V} into f32", "differs"),
        # The lanes that are off lie outside the tensor, and hold poison.
        (LAST_TWO, tail("%two") + masked_sum("%two", "%w"), "same"),
        (LAST_TWO, tail("%three") + masked_sum("%two", "%w"), "differs"),
        (LAST_TWO, tail("%two") + masked_sum("%three", "%w"), "differs"),
        (FIRST, POISON_LANE.format(0), "same"),
        (FIRST, POISON_LANE.format(1), "differs"),
        (f"%r = vector.extract %v[-1] : f32 from {V}", FIRST, "same"),
        (FIRST, f"%r = vector.extract %v[-1] : f32 from {V}", "differs"),
        (masked_write("%two"), masked_write("%three"), "differs"),
        (PRINT.format("%p") + FIRST, FIRST, "differs"),
        (PRINT.format("%p") + FIRST, f"{FIRST}\n{PRINT.format('%r')}", "differs"),
        (PRINT.format("%p") + FIRST, PRINT.format("%p") + POISON_LANE.format(0), "same"),
    ],
)
def test_verdicts(check_pass, before, after, verdict):
    check = check_pass(function(before), function(after))
    assert check.verdict == verdict, check.reason
