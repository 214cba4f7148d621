"""A run reports the first trap that goes off, with its op, its index and its iteration, and leaves its loops rolled."""

import numpy as np
import pytest

import explorer
from explorer.running.lowering import LoweredSubgraph
from explorer.running.targets import Entry
from kernels.primitives.graph import nested_graphs

CONSTANTS = """%c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0.0 : f32"""
X = [1, 2, 3, 4]


def program(arguments, body, result="f32"):
    return explorer.parse(
        f"func.func @main(%x: tensor<4xf32>{arguments}) -> {result} {{\n{CONSTANTS}\n{body}\nreturn %r : {result}\n}}"
    )


def summing(arguments, bound, lines):
    loop = f"%r = scf.for %i = %c0 to {bound} step %c1 iter_args(%sum = %zero) -> f32"
    return program(arguments, f"{loop} {{\n{lines}\n%next = arith.addf %sum, %v : f32\nscf.yield %next : f32\n}}")


def failure(module, inputs=None, device="reference", fuse=False):
    """Returns the message of a run's error, and the line that it points at."""
    with pytest.raises(explorer.InputError) as caught:
        explorer.run(module, inputs, device=device, fuse=fuse)
    return caught.value.problem.message, module.source.text.splitlines()[caught.value.line - 1]


def is_rolled(module):
    graph = LoweredSubgraph(module, Entry(module, "main").subgraph(None, {})).graph
    return graph is not None and any(nested_graphs(graph))


LOOKUP = "%k = tensor.extract %at[%i] : tensor<3xindex>\n%v = tensor.extract %x[%k] : tensor<4xf32>"


@pytest.mark.parametrize("fuse", [False, True])
def test_first_bad_index_in_a_loop_is_named(each_device, fuse):
    module = summing(", %at: tensor<3xindex>", "%c3", LOOKUP)
    assert is_rolled(module)
    assert explorer.run(module, [X, [3, 0, 3]], device=each_device, fuse=fuse).outputs == [9]
    message, line = failure(module, [X, [0, 7, -2]], each_device, fuse)
    assert message.endswith("of size 4, in iteration 1 of scf.for (index 7)")
    assert "%v = tensor.extract" in line


@pytest.mark.parametrize("index", [-1, 4, 2**31 - 1, -(2**31), 2**62, 2**63 - 1, -(2**63)])
def test_index_is_reported_in_full(index):
    alone = program(", %k: index", "%r = tensor.extract %x[%k] : tensor<4xf32>")
    assert failure(alone, [X, index])[0].endswith(f"(index {index})")
    assert failure(summing(", %at: tensor<3xindex>", "%c3", LOOKUP), [X, [0, index, 1]])[0].endswith(f"(index {index})")


def test_earlier_iteration_comes_before_earlier_op():
    lines = """%j = arith.addi %i, %c3 : index
      %a = tensor.extract %x[%i] : tensor<4xf32>
      %v = tensor.extract %x[%j] : tensor<4xf32>"""
    message, line = failure(summing("", "%c5", lines), [X])
    assert "in iteration 1 of scf.for (index 4)" in message
    assert "%v = " in line


def test_each_loop_of_a_nest_is_named_and_each_site_has_its_place():
    loads = "\n".join(f"%a{k} = tensor.extract %x[%j] : tensor<4xf32>" for k in range(50))
    lines = f"""%v = scf.for %j = %c0 to %c3 step %c1 iter_args(%s = %zero) -> f32 {{
      {loads}
      %k = arith.muli %i, %j : index
      %last = tensor.extract %x[%k] : tensor<4xf32>
      scf.yield %last : f32
    }}"""
    message, line = failure(summing(", %n: index", "%n", lines.replace("%c3", "%c4")), [X, 9])
    assert message.endswith("in iteration 2 of scf.for, in iteration 2 of scf.for (index 4)")
    assert "%last" in line


def test_generated_inputs_excuse_only_the_faults_that_they_may_cause():
    assert "(index 4)" in failure(summing("", "%c5", "%v = tensor.extract %x[%i] : tensor<4xf32>"))[0]
    module = summing(
        ", %n: index", "%c3", "%k = arith.addi %n, %c4 : index\n%v = tensor.extract %x[%k] : tensor<4xf32>"
    )
    with pytest.warns(UserWarning, match="generated inputs may be the cause"):
        explorer.run(module, {"x": X}, device="reference")


def test_constant_fault_counts_only_if_its_branch_runs():
    module = program(
        ", %p: i1",
        """%r = scf.if %p -> f32 {
          %v = tensor.extract %x[%c5] : tensor<4xf32>
          scf.yield %v : f32
        } else {
          scf.yield %zero : f32
        }""",
    )
    assert is_rolled(module)
    assert explorer.run(module, [X, False], device="reference").outputs == [0]
    assert "(index 5)" in failure(module, [X, True])[0]


SEARCH = """%r = scf.while (%i = %c0) : (index) -> index {
    %v = tensor.extract %x[%i] : tensor<4xf32>
    %more = arith.cmpf one, %v, %zero : f32
    scf.condition(%more) %i : index
  } do {
  ^bb0(%i: index):
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }"""


@pytest.mark.parametrize("fuse", [False, True])
def test_fault_ends_a_loop_that_would_not_end(each_device, fuse):
    module = program("", SEARCH, "index")
    assert explorer.run(module, [[1, 2, 0, 4]], device=each_device, fuse=fuse).outputs == [2]
    assert "in iteration 4 of scf.while (index 4)" in failure(module, [X], each_device, fuse)[0]


def test_failed_assertion_keeps_the_loop_that_it_guards_from_starting():
    body = """%r = scf.execute_region -> index {
      %ok = arith.cmpi sge, %n, %c0 : index
      cf.assert %ok, "n is negative"
      %last = scf.while (%i = %c0) : (index) -> index {
        %more = arith.cmpi ne, %i, %n : index
        scf.condition(%more) %i : index
      } do {
      ^bb0(%i: index):
        %next = arith.addi %i, %c1 : index
        scf.yield %next : index
      }
      scf.yield %last : index
    }"""
    module = program(", %n: index", body, "index")
    assert is_rolled(module)
    assert explorer.run(module, [X, 3], device="reference").outputs == [3]
    assert "cf.assert cannot run: its condition is false" in failure(module, [X, -1])[0]


def test_assertion_in_a_loop_leaves_it_rolled():
    lines = '%v = tensor.extract %x[%i] : tensor<4xf32>\n%ok = arith.cmpf ogt, %v, %zero : f32\ncf.assert %ok, "no"'
    module = summing("", "%c4", lines)
    assert is_rolled(module)
    assert "in iteration 2 of scf.for" in failure(module, [[1, 2, -3, -4]])[0]


def test_fault_in_a_structured_op_points_at_the_access():
    body = """%e = tensor.empty() : tensor<3xf32>
      %r = linalg.map ins(%at : tensor<3xindex>) outs(%e : tensor<3xf32>) (%k: index, %old: f32) {
        %v = tensor.extract %x[%k] : tensor<4xf32>
        linalg.yield %v : f32
      }"""
    message, line = failure(program(", %at: tensor<3xindex>", body, "tensor<3xf32>"), [X, np.array([1, 9, 5])])
    assert message.endswith("(index 9)")
    assert "tensor.extract" in line
