"""TensorFlow's loops are lowered once, with their lists and arrays, whether they are functions or frames."""

import numpy as np
import pytest

import explorer
from tests.kernels.rolling import assert_rolled, numbers, prepared
from tests.kernels.test_old_graphs import FLOAT, INVARIANT, constant, node

LIST, INT, ROW = "tensor<!tf_type.variant>", "tensor<i32>", "tensor<2xf32>"
ADD_ROW = f"""%row = "tf.TensorListGetItem"(%rows, %i, %any) : ({LIST}, {INT}, {INT}) -> {ROW}
    %next = "tf.AddV2"(%sum, %row) : ({ROW}, {ROW}) -> {ROW}"""
SET_ITEM = f'%new = "tf.TensorListSetItem"(%list, %i, %next) : ({LIST}, {INT}, {ROW}) -> {LIST}'


def list_loop(length, count, write=SET_ITEM, loop="tf.WhileRegion", end="tf.Yield"):
    """Writes the running sums of the first `count` rows to a list whose elements' shape is not stated."""
    types, matrix = f"{INT}, {ROW}, {LIST}, {LIST}", f"tensor<{length}x2xf32>"
    arguments = f"^bb0(%i: {INT}, %sum: {ROW}, %rows: {LIST}, %list: {LIST}):"
    integers = {"zero": 0, "one": 1, "any": -1, "length": length, "count": count}
    constants = "\n".join(f"%{name} = arith.constant dense<{value}> : {INT}" for name, value in integers.items())
    return f"""func.func @main(%x: {matrix}) -> tensor<?x2xf32> {{
      {constants}
      %zeros = arith.constant dense<0.0> : {ROW}
      %in = "tf.TensorListFromTensor"(%x, %any) : ({matrix}, {INT}) -> {LIST}
      %out = "tf.TensorListReserve"(%any, %length) : ({INT}, {INT}) -> {LIST}
      %last:4 = "{loop}"(%zero, %zeros, %in, %out) ({{ {arguments}
        %go = "tf.Less"(%i, %count) : ({INT}, {INT}) -> tensor<i1>
        "{end}"(%go) : (tensor<i1>) -> ()
      }}, {{ {arguments}
        {ADD_ROW}
        {write}
        %j = "tf.AddV2"(%i, %one) : ({INT}, {INT}) -> {INT}
        "{end}"(%j, %next, %rows, %new) : ({types}) -> ()
      }}) {{is_stateless = true}} : ({types}) -> ({types})
      %r = "tf.TensorListStack"(%last#3, %any) : ({LIST}, {INT}) -> tensor<?x2xf32>
      return %r : tensor<?x2xf32>
    }}"""


@pytest.mark.parametrize(("loop", "end"), [("tf.WhileRegion", "tf.Yield"), ("tfl.while", "tfl.yield")])
def test_loop_that_reads_one_list_and_writes_another(loop, end):
    assert_rolled(lambda n: (list_loop(n, n, loop=loop, end=end), [numbers(n, 2)], numbers(n, 2).cumsum(0)))


def test_elements_that_a_loop_leaves_unwritten_are_zeros(each_device):
    (result,) = prepared(list_loop(5, 3), numbers(5, 2), device=each_device).run().outputs
    np.testing.assert_allclose(result, [*numbers(5, 2).cumsum(0)[:3], [0, 0], [0, 0]], rtol=1e-5)


def test_loop_that_writes_a_list_at_a_constant_position():
    def case(n):
        expected = np.zeros((n, 2))
        expected[1] = numbers(n, 2).sum(0)
        return list_loop(n, n, SET_ITEM.replace("%i,", "%one,")), [numbers(n, 2)], expected

    assert_rolled(case)


def test_list_that_grows_in_a_loop():
    push = f'%new = "tf.TensorListPushBack"(%list, %next) : ({LIST}, {ROW}) -> {LIST}'
    (result,) = prepared(list_loop(3, 3, push), numbers(3, 2)).run().outputs
    np.testing.assert_allclose(result, [*np.zeros((3, 2)), *numbers(3, 2).cumsum(0)], rtol=1e-5)


def frame(name, variables, invariants, limit, body):
    """Writes a loop as `tf.while_loop` does. `variables` maps each name to its first value and its next.

    The body reads `name/k` and `name/i`, the counter. A variable's last value is `name/k/exit`.
    """
    label = f'attr {{ key: "frame_name" value {{ s: "{name}" }} }}'
    variables = {"i": (f"{name}/zero", f"{name}/later"), **variables}
    anchor = f"^{variables[next(reversed(variables))][0].partition(':')[0]}"
    nodes = [constant(f"{name}/zero", 0, anchor)]
    nodes += [node(f"{name}/{k}", "Enter", source, label + INVARIANT) for k, source in invariants.items()]
    for k, (first, following) in variables.items():
        at = f"{name}/{k}"
        nodes += [
            node(f"{at}/enter", "Enter", first, label),
            node(f"{at}/merge", "Merge", f"{at}/enter {at}/next"),
            node(f"{at}/switch", "Switch", f"{at}/merge {name}/go"),
            node(at, "Identity", f"{at}/switch:1"),
            node(f"{at}/next", "NextIteration", following),
            node(f"{at}/exit", "Exit", f"{at}/switch"),
        ]
    nodes += [
        constant(f"{name}/limit", limit, f"^{name}/i/merge"),
        node(f"{name}/less", "Less", f"{name}/i/merge {name}/limit"),
        node(f"{name}/go", "LoopCond", f"{name}/less"),
        constant(f"{name}/one", 1, f"^{name}/i"),
        node(f"{name}/later", "AddV2", f"{name}/i {name}/one"),
    ]
    return [*nodes, *body]


def graph(*nodes):
    return node("x", "Placeholder", attributes=FLOAT) + "".join(nodes)


def cond(name, predicate, x, on_true, on_false):
    """Writes `tf.cond` of two unary ops."""
    return [
        node(f"{name}/switch", "Switch", f"{x} {predicate}"),
        node(f"{name}/true", on_true, f"{name}/switch:1"),
        node(f"{name}/false", on_false, f"{name}/switch"),
        node(name, "Merge", f"{name}/false {name}/true"),
    ]


def test_frames_in_frames():
    def case(n):
        inner = frame("in", {"v": ("out/v", "sum")}, {"x": "out/x"}, n, [node("sum", "AddV2", "in/v in/x")])
        return graph(*frame("out", {"v": ("x", "in/v/exit")}, {"x": "x"}, n, inner)), [1.5], 1.5 * (n * n + 1)

    assert_rolled(case, outputs=["out/v/exit"])


def array_loop(length, body):
    """Has a body turn `f/flow` into `written`, and gathers the array `f/array`, whose first element is `x`."""
    return graph(
        constant("length", length),
        constant("zero", 0),
        constant("one", 1),
        node("array", "TensorArrayV3", "length", FLOAT),
        node("first", "TensorArrayWriteV3", "array zero x array:1"),
        *frame("f", {"flow": ("first", "written")}, {"array": "array"}, length - 1, body),
        node("all", "Range", "zero length one"),
        node("y", "TensorArrayGatherV3", "array all f/flow/exit", FLOAT),
    )


def test_frame_reads_what_its_last_iteration_wrote_to_an_array(each_device):
    body = [
        node("read", "TensorArrayReadV3", "f/array f/i f/flow", FLOAT),
        node("twice", "AddV2", "read read"),
        node("written", "TensorArrayWriteV3", "f/array f/later twice f/flow"),
    ]
    assert_rolled(lambda n: (array_loop(n, body), [3.0], 3 * 2 ** np.arange(n)), outputs=["y"], device=each_device)


def test_array_that_one_arm_writes_keeps_its_value_on_the_other():
    body = [
        constant("two", 2, "^f/i"),
        node("is_two", "Equal", "f/i two"),
        node("switch", "Switch", "f/flow is_two"),
        constant("seven", 7.0, "^taken"),
        node("taken", "Identity", "switch:1"),
        node("write", "TensorArrayWriteV3", "f/array two seven taken"),
        node("written", "Merge", "switch write"),
    ]

    def case(n):
        return array_loop(n, body), [3.0], [3, 0, 7, *[0] * (n - 3)]

    assert_rolled(case, outputs=["y"])
    assert prepared(array_loop(3, body), 3.0, outputs=["y"]).run().outputs[0].tolist() == [3, 0, 0]


def test_conditional_in_a_frame():
    def case(n):
        body = [
            constant("two", 2.0, "^f/v"),
            node("is_big", "Greater", "f/v two"),
            *cond("picked", "is_big", "f/v", "Log", "Exp"),
        ]
        expected = 0.5
        for _ in range(n):
            expected = np.log(expected) if expected > 2 else np.exp(expected)
        return graph(*frame("f", {"v": ("x", "picked")}, {}, n, body)), [0.5], expected

    assert_rolled(case, (6, 11), outputs=["f/v/exit"])


def test_conditionals_in_a_row_that_share_a_switch():
    body = [
        constant("zero", 0.0, "^f/v"),
        node("p", "Greater", "f/v zero"),
        *cond("first", "p", "f/v", "Square", "Abs"),
        node("again", "Switch", "first p"),
        node("minus", "Sub", "first/switch:1 again:1"),
        node("second", "Merge", "again minus"),
    ]
    text = graph(*frame("f", {"v": ("x", "second")}, {}, 3, body))
    assert prepared(text, 3.0, outputs=["f/v/exit"]).run().outputs[0] == -30  # It goes through -6 and 6.


def test_stack_gives_back_the_value_of_each_iteration():
    element = 'attr { key: "elem_type" value { type: DT_FLOAT } }'
    forward = [node("push", "StackPushV2", "f/stack f/v"), node("twice", "AddV2", "push push")]
    backward = [node("pop", "StackPopV2", "b/stack ^b/v", element), node("rest", "Sub", "pop b/v")]
    text = graph(
        constant("unbounded", -1),
        node("stack", "StackV2", "unbounded", element),
        *frame("f", {"v": ("x", "twice")}, {"stack": "stack"}, 3, forward),
        *frame("b", {"v": ("f/v/exit", "rest")}, {"stack": "stack"}, 3, backward),
    )
    assert prepared(text, 1.0, outputs=["b/v/exit"]).run().outputs[0] == 1 - (2 - (4 - 8))


def test_frame_whose_body_uses_a_value_of_its_condition():
    body = [node("is_early", "Cast", "f/less", FLOAT.replace("dtype", "DstT")), node("sum", "AddV2", "f/v is_early")]
    text = graph(*frame("f", {"v": ("x", "sum")}, {}, 3, body))
    assert prepared(text, 1.0, outputs=["f/v/exit"]).run().outputs[0] == 4


def test_position_out_of_range_in_a_loop_is_reported():
    with pytest.raises(explorer.InputError, match=r"tf\.TensorListGetItem .*out of range.* iteration 3"):
        prepared(list_loop(3, 5), numbers(3, 2)).run()
