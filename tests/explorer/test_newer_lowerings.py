"""Holds what the code generator of a compiler on a newer MLIR leaves in its dumps."""

import numpy as np

import explorer
from explorer.checking.subjects.programs import check_entry


def test_attributes_may_stand_outside_the_dictionary():
    module = explorer.parse("""func.func @main(%v: vector<4xf32>) -> vector<2xf32> {
      %m = memref.alloca() alignment = 64 : memref<2xf32>
      %0 = vector.extract_strided_slice %v offsets = [1], sizes = [2], strides = [1] : vector<4xf32> to vector<2xf32>
      return %0 : vector<2xf32>
    }""")
    assert not module.problems
    assert explorer.run(module, [[0, 1, 2, 3]], device="reference").outputs[0].tolist() == [1, 2]


def test_a_vector_runs_past_trailing_axes_of_one_element():
    module = explorer.parse("""func.func @main(%m: memref<2x4x1xf32>) -> vector<4xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %0 = vector.load %m[%c1, %c0, %c0] : memref<2x4x1xf32>, vector<4xf32>
      return %0 : vector<4xf32>
    }""")
    assert explorer.run(module, [np.arange(8).reshape(2, 4, 1)], device="reference").outputs[0].tolist() == [4, 5, 6, 7]


def test_a_long_loop_of_blocks_with_a_fixed_count_is_checked():
    text = """func.func @main(%x: i32) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c13 = arith.constant 13 : index
      %end = arith.muli %c13, %c13 : index
      cf.br ^head(%c0, %x : index, i32)
    ^head(%i: index, %sum: i32):
      %more = arith.cmpi slt, %i, %end : index
      %next = arith.addi %i, %c1 : index
      %new = arith.addi %sum, %x : i32
      cf.cond_br %more, ^head(%next, %new : index, i32), ^exit
    ^exit:
      return %sum : i32
    }"""
    before, after = explorer.parse(text), explorer.parse(text.replace("slt", "sle"))
    assert check_entry(before, after, "main").verdict == "differs"
