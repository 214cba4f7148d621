"""A run reports uninitialized and poison data that reaches a result or decides its path, and no other."""

from threading import Event

import numpy as np
import pytest

import explorer
from explorer.running.lowering import LoweredSubgraph
from explorer.running.targets import Entry
from explorer.session.running.isolated_program import IsolatedProgram
from kernels.devices import REFERENCE
from kernels.transforms.shadow import ShadowBuilder

CONSTANTS = "".join(f"%c{k} = arith.constant {k} : index\n" for k in range(6)) + "%zero = arith.constant 0.0 : f32"
X = np.float32([1, 2, 3, 4])


def program(body, result="f32", arguments=""):
    return explorer.parse(
        f"func.func @main(%x: tensor<4xf32>{arguments}) -> {result} {{\n{CONSTANTS}\n{body}\nreturn %r : {result}\n}}"
    )


def report(module, *inputs, device="reference", fuse=False):
    """Returns the severity and the message of what a run reports, or an empty string."""
    prepared = explorer.prepare(module, [X, *inputs], device=device, fuse=fuse)
    prepared.warns = False
    try:
        problems = prepared.run().warnings
    except explorer.InputError as error:
        problems = [error.problem]
    return "\n".join(f"{problem.severity}: {problem.message}" for problem in problems)


COPY = """%m = memref.alloc() : memref<4xf32>
  scf.for %i = %c0 to %n step %c1 {
    %v = tensor.extract %x[%i] : tensor<4xf32>
    memref.store %v, %m[%i] : memref<4xf32>
  }
"""
SUM = """%r = scf.for %j = %c0 to %c4 step %c1 iter_args(%sum = %zero) -> f32 {
    %w = memref.load %m[%j] : memref<4xf32>
    %next = arith.addf %sum, %w : f32
    scf.yield %next : f32
  }"""


@pytest.mark.parametrize("fuse", [False, True])
def test_element_that_a_short_loop_leaves_is_named_with_its_reader(each_device, fuse):
    module = program(COPY + SUM, arguments=", %n: index")
    assert not report(module, 4, device=each_device, fuse=fuse)
    assert report(module, 3, device=each_device, fuse=fuse) == (
        "error: element [3] of memref.alloc on line 9 is uninitialized or poison; "
        "memref.load reads it, and it reaches the result %r"
    )


def test_every_run_of_a_program_fails():
    prepared = explorer.prepare(program(COPY + SUM, arguments=", %n: index"), [X, 3], device="reference")
    for _ in range(2):
        with pytest.raises(explorer.InputError, match="uninitialized"):
            prepared.run()


def test_generated_inputs_excuse_only_what_they_may_cause():
    with pytest.raises(explorer.InputError, match="uninitialized"):
        explorer.run(program(COPY.replace("%n", "%c3") + SUM), device="reference")
    bound = "%n = arith.minui %g, %c3 : index\n"
    with pytest.warns(UserWarning, match="uninitialized.*generated inputs may be the cause"):
        explorer.run(program(bound + COPY + SUM, arguments=", %g: index"), device="reference")


def test_result_that_is_only_left_unwritten_is_a_warning():
    module = program(COPY.replace("%m", "%r"), "memref<4xf32>", ", %n: index")
    assert report(module, 2).startswith("warning: element [2] of memref.alloc")
    assert "reaches the result %r[2], where 2 of 4 elements" in report(module, 2)


MATMUL = """%a = tensor.expand_shape %x [[0, 1]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
  %e = tensor.empty() : tensor<2x2xf32>
  %f = linalg.fill ins(%zero : f32) outs(%e : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) outs(%f : tensor<2x2xf32>) -> tensor<2x2xf32>
  %r = arith.negf %p : tensor<2x2xf32>"""
DROPPED_FILL = MATMUL.replace("outs(%f", "outs(%e")


def test_dropped_fill_is_an_error_only_in_the_function_s_results():
    module = program(DROPPED_FILL, "tensor<2x2xf32>")
    assert report(module).startswith("error: element [0, 0] of tensor.empty on line 10")
    assert "linalg.matmul reads it, and it reaches the result %r[0, 0]" in report(module)
    for name in ("e", "p"):
        with pytest.warns(UserWarning, match="tensor.empty"):
            explorer.run(module, [X], outputs=[name], device="reference")


def test_snapshot_of_a_function_fails_as_the_function_does():
    module = program(DROPPED_FILL, "tensor<2x2xf32>")
    isolated = IsolatedProgram(module, Entry(module, "main").subgraph(None, {}), {})
    isolated.load(REFERENCE, False, Event())
    with pytest.raises(explorer.InputError, match=r"tensor\.empty"):
        isolated.measure(finds_nan=False)


JOINED = """%e = tensor.empty() : tensor<8xf32>
  %a = tensor.insert_slice %x into %e[0] [4] [1] : tensor<4xf32> into tensor<8xf32>
  %b = tensor.insert_slice %x into %a[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
  %r = arith.negf %b : tensor<8xf32>"""


@pytest.mark.parametrize(("body", "result"), [(MATMUL, "tensor<2x2xf32>"), (JOINED, "tensor<8xf32>")])
def test_tensors_that_are_plainly_filled_need_no_shadow(body, result):
    module = program(body, result)
    graph = LoweredSubgraph(module, Entry(module, "main").subgraph(None, {})).graph
    assert ShadowBuilder().build(graph, 1, [False]) is None


PADDED = """%e = tensor.empty() : tensor<3x2xf32>
  %a = tensor.expand_shape %x [[0, 1]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
  %b = tensor.insert_slice %a into %e[%at, 0] [2, 2] [1, 1] : tensor<2x2xf32> into tensor<3x2xf32>
  %z = arith.constant dense<0.0> : tensor<3x3xf32>
  %e2 = tensor.empty() : tensor<2x3xf32>
  %t = linalg.transpose ins(%b : tensor<3x2xf32>) outs(%e2 : tensor<2x3xf32>) permutation = [1, 0]
  %p = linalg.matmul ins(%b, %t : tensor<3x2xf32>, tensor<2x3xf32>) outs(%z : tensor<3x3xf32>) -> tensor<3x3xf32>
  %q = tensor.extract_slice %p[0, 0] [2, 2] [1, 1] : tensor<3x3xf32> to tensor<2x2xf32>
  %s = arith.constant dense<0.0> : tensor<2xf32>
  %r = linalg.reduce { arith.addf } ins(%q : tensor<2x2xf32>) outs(%s : tensor<2xf32>) dimensions = [1]"""


def test_padding_that_is_sliced_away_is_not_reported(each_device):
    module = program(PADDED, "tensor<2xf32>", ", %at: index")
    assert not report(module, 0, device=each_device)
    assert report(module, 1, device=each_device).startswith("error: element [0, 0] of tensor.empty")


@pytest.mark.parametrize(
    ("line", "type", "harmless", "harmful"),
    [
        ("arith.andi %u, %k", "i1", False, True),
        ("arith.ori %k, %u", "i1", True, False),
        ("arith.andi %k, %u", "i32", 0, 1),
        ("arith.muli %u, %k", "i32", 0, 2),
        ("arith.select %k, %k, %u", "i1", True, False),
    ],
)
def test_operand_that_decides_the_result_hides_the_other(line, type, harmless, harmful):
    module = program(f"%u = ub.poison : {type}\n%r = {line} : {type}", type, f", %k: {type}")
    assert not report(module, harmless)
    assert "the value of ub.poison" in report(module, harmful)


@pytest.mark.parametrize(
    ("use", "role"),
    [
        ("scf.for %i = %c0 to %u step %c1 { memref.store %zero, %m[%i] : memref<4xf32> }", "a loop's bound in scf.for"),
        (
            "%p = arith.cmpi eq, %u, %c1 : index\nscf.if %p { memref.store %zero, %m[%c0] : memref<4xf32> }",
            "a branch's condition in scf.if",
        ),
        ("memref.store %zero, %m[%u] : memref<4xf32>", "an address in memref.store"),
        ("%v = memref.load %m[%u] : memref<4xf32>\nmemref.store %v, %m[%c0] : memref<4xf32>", "the result %r"),
    ],
)
def test_undefined_data_may_not_decide_the_path(use, role):
    start = "%s = memref.alloca() : memref<index>\n%u = memref.load %s[] : memref<index>\n"
    module = program(f"{start}{COPY.replace('%n', '%c4')}{use}\n{SUM}")
    assert report(module).startswith("error: the value of memref.alloca")
    assert f"it reaches {role}" in report(module)


def test_store_in_a_branch_counts_only_if_it_is_taken():
    body = """%m = memref.alloca() : memref<f32>
      scf.if %p { memref.store %zero, %m[] : memref<f32> }
      %r = memref.load %m[] : memref<f32>"""
    module = program(body, arguments=", %p: i1")
    assert not report(module, True)
    assert "memref.load reads it" in report(module, False)


def test_buffer_that_a_loop_allocates_is_new_in_each_iteration():
    body = """%r = scf.for %i = %c0 to %n step %c1 iter_args(%last = %zero) -> f32 {
      %m = memref.alloca() : memref<4xf32>
      memref.store %last, %m[%i] : memref<4xf32>
      %v = memref.load %m[%c0] : memref<4xf32>
      scf.yield %v : f32
    }"""
    module = program(body, arguments=", %n: index")
    assert not report(module, 1)
    assert "element [0] of memref.alloca" in report(module, 2)


@pytest.mark.parametrize(("value", "is_race"), [("%v", True), ("%zero", False)])
def test_iterations_of_a_forall_that_insert_different_values_at_one_place_race(each_device, value, is_race):
    body = f"""%r = scf.forall (%i) in (4) shared_outs(%o = %x) -> tensor<4xf32> {{
      %v = tensor.extract %x[%i] : tensor<4xf32>
      %t = tensor.from_elements {value} : tensor<1xf32>
      scf.forall.in_parallel {{ tensor.parallel_insert_slice %t into %o[2] [1] [1] : tensor<1xf32> into tensor<4xf32> }}
    }}"""
    assert ("two iterations of scf.forall" in report(program(body, "tensor<4xf32>"), device=each_device)) == is_race


def test_tags_pass_between_segments():
    sized = "%d = tensor.empty(%n) : tensor<?xf32>\n%size = tensor.dim %d, %c0 : tensor<?xf32>\n"
    module = program(COPY + sized + SUM.replace("%c0 to %c4", "%size to %c4"), arguments=", %n: index")
    assert LoweredSubgraph(module, Entry(module, "main").subgraph(None, {})).graph is None
    assert not report(module, 4)
    assert "element [3] of memref.alloc" in report(module, 3)


@pytest.mark.parametrize(
    ("line", "maker", "harmless", "harmful"),
    [
        ("%r = vector.extract %v[%k] : f32 from vector<4xf32>", "the value of vector.extract", 3, 4),
        (
            """%w = vector.insert %zero, %v[%k] : f32 into vector<4xf32>
            %r = vector.reduction <add>, %w : vector<4xf32> into f32""",
            "element [0] of vector.insert",
            0,
            4,
        ),
        (
            """%w = vector.shuffle %v, %v [0, -1] : vector<4xf32>, vector<4xf32>
            %r = vector.extract %w[%k] : f32 from vector<2xf32>""",
            "element [1] of vector.shuffle",
            0,
            1,
        ),
    ],
)
def test_lane_that_a_vector_lacks_is_poison(each_device, line, maker, harmless, harmful):
    module = program(
        f"%v = vector.transfer_read %x[%c0], %zero : tensor<4xf32>, vector<4xf32>\n{line}", arguments=", %k: index"
    )
    assert not report(module, harmless, device=each_device)
    assert maker in report(module, harmful, device=each_device)
