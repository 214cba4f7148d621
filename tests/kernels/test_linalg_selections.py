"""A long argmax runs without a loop, and gives what the loop gives, however its body treats ties and NaNs."""

import numpy as np
import pytest

import explorer
from kernels.ops.linalg import nests
from tests.kernels.test_linalg import work_of

ROWS, LENGTH = 12, 37
BY_CONDITION = "%w = arith.select %c, %x, %v : f32\n%j = arith.select %c, %k, %i : i32"
SELECTIONS = {
    "torch-mlir": """%w = arith.maximumf %x, %v : f32
        %c = arith.cmpf ogt, %x, %v : f32
        %j = arith.select %c, %k, %i : i32""",
    "tosa": f"""%greater = arith.cmpf ugt, %x, %v : f32
        %is_number = arith.cmpf ord, %v, %v : f32
        %c = arith.andi %greater, %is_number : i1
        {BY_CONDITION}""",
    "jax": """%greater = arith.cmpf ogt, %v, %x : f32
        %is_nan = arith.cmpf une, %v, %v : f32
        %keeps = arith.ori %greater, %is_nan : i1
        %equal = arith.cmpf oeq, %v, %x : f32
        %earlier = arith.cmpi slt, %i, %k : i32
        %wins_tie = arith.andi %equal, %earlier : i1
        %keeps_index = arith.ori %keeps, %wins_tie : i1
        %w = arith.select %keeps, %v, %x : f32
        %j = arith.select %keeps_index, %i, %k : i32""",
    "first maximum": f"%c = arith.cmpf ogt, %x, %v : f32\n{BY_CONDITION}",
    "last minimum": f"%c = arith.cmpf ole, %x, %v : f32\n{BY_CONDITION}",
}
OTHERS = {
    "restarts after a NaN": f"%c = arith.cmpf ugt, %x, %v : f32\n{BY_CONDITION}",
    "last change": f"%c = arith.cmpf one, %x, %v : f32\n{BY_CONDITION}",
    "with a margin": f"""%margin = arith.constant 0.25 : f32
        %bar = arith.addf %v, %margin : f32
        %c = arith.cmpf ogt, %x, %bar : f32
        {BY_CONDITION}""",
    "below a bound": f"""%bound = arith.constant 2.5 : f32
        %is_low = arith.cmpf olt, %v, %bound : f32
        %greater = arith.cmpf ogt, %x, %v : f32
        %c = arith.andi %is_low, %greater : i1
        {BY_CONDITION}""",
}


def argmax(body, length=LENGTH):
    terms, values, indices = f"tensor<{length}x{ROWS}xf32>", f"tensor<{ROWS}xf32>", f"tensor<{ROWS}xi32>"
    return f"""#all = affine_map<(k, r) -> (k, r)>
    #row = affine_map<(k, r) -> (r)>
    func.func @main(%a: {terms}, %b: {values}, %d: {indices}) -> ({indices}, {values}) {{
      %r:2 = linalg.generic {{indexing_maps = [#all, #row, #row], iterator_types = ["reduction", "parallel"]}}
          ins(%a : {terms}) outs(%b, %d : {values}, {indices}) {{
      ^bb0(%x: f32, %v: f32, %i: i32):
        %position = linalg.index 0 : index
        %k = arith.index_cast %position : index to i32
        {body}
        linalg.yield %w, %j : f32, i32
      }} -> ({values}, {indices})
      return %r#1, %r#0 : {indices}, {values}
    }}"""


@pytest.mark.parametrize("name", [*SELECTIONS, *OTHERS])
def test_only_a_selection_loses_its_loop(name):
    work = work_of(argmax((SELECTIONS | OTHERS)[name], length=5000))
    assert work["Loop"] == (0 if name in SELECTIONS else 1)


@pytest.mark.parametrize("device", ["reference", None])
@pytest.mark.parametrize("name", SELECTIONS)
def test_selection_gives_what_its_loop_gives(name, device, monkeypatch):
    random = np.random.default_rng(0)
    terms = random.integers(-9, 10, (LENGTH, ROWS)).astype("f4")
    terms[:, :5][random.random((LENGTH, 5)) < 0.1] = np.nan
    terms[:, 5], terms[:, 6] = np.nan, -np.inf
    terms[:, 7] = random.choice([0.0, -0.0], LENGTH)
    initial = np.float32([-np.inf, np.inf, 0, 5, np.nan, 1, -np.inf, -0.0, 20, -20, 9, np.nan])
    inputs = [terms, initial, np.full(ROWS, 17, "i4")]
    text = argmax(SELECTIONS[name])

    indices, values = explorer.run(explorer.parse(text), inputs, device="reference").outputs
    monkeypatch.setattr(nests, "_LONG_SELECTION", LENGTH)
    folded_indices, folded_values = explorer.run(explorer.parse(text), inputs, device=device).outputs

    assert folded_indices.tolist() == indices.tolist()
    assert list(map(repr, folded_values.tolist())) == list(map(repr, values.tolist()))
