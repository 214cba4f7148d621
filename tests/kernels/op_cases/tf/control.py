"""TensorFlow's calls, branches and loops: with functions, with regions, and as cycles in a graph."""

import numpy as np
import tensorflow as tf

from tests.kernels.op_cases.tf.graphs import after, each, function, graph, op, raw
from tests.kernels.op_cases.values import ROW, f32, i32

F32, I32 = tf.float32, tf.int32
TRUE, FALSE = np.array(True), np.array(False)
NEGATE = function("negate", lambda x: raw("Neg", x), F32)
SQUARE = function("square", lambda x: raw("Square", x), F32)
FLOOR = function("floor", lambda x: raw("Floor", x), F32)
SUBTRACT = function("subtract", lambda x, y: raw("Sub", x, y), F32, F32)
IS_BELOW_THREE = function("is_below_three", lambda count, x: raw("Less", count, 3), I32, F32)
DOUBLE = function("double", lambda count, x: (raw("AddV2", count, 1), raw("AddV2", x, x)), I32, F32)

IF = {"Tout": [F32], "then_branch": NEGATE, "else_branch": SQUARE}
CASE = {"Tout": [F32], "branches": [NEGATE, SQUARE, FLOOR]}
WHILE = {"cond": IS_BELOW_THREE, "body": DOUBLE}


def asserted(x):
    return after(raw("Assert", raw("All", raw("Less", x, 9.0), 0), [x]), "Neg", x)


def branch(x, condition):
    if_false, if_true = raw("Switch", x, condition)
    return raw("Merge", [raw("Neg", if_false), raw("Square", if_true)])


def branch_on_reference(x, condition):
    merged, index = raw("RefMerge", list(raw("RefSwitch", x, condition)))
    return raw("Neg", merged), index


def branch_by_index(x, index):
    first, second, third = raw("_SwitchN", x, index, num_outs=3, name="switch")
    return raw("Merge", [raw("Neg", first), raw("Square", second), raw("Floor", third)])


def triggered(x, condition):
    """Waits for the side that is not taken. Only a ControlTrigger runs after a dead op."""
    untaken = raw("Neg", raw("Switch", x, condition)[0])
    return after(after(untaken, "ControlTrigger"), "Square", x)


def cycle(x, limit):
    """Squares `x` until it reaches the limit."""
    entered = raw("Enter", x, frame_name="loop")
    merged, _ = raw("Merge", [entered, entered])
    goes_on = raw("LoopCond", raw("Less", merged, raw("Enter", limit, frame_name="loop", is_constant=True)))
    finished, continuing = raw("Switch", merged, goes_on)
    # A cycle can only be closed once both of its ends exist.
    merged.op._update_input(1, raw("NextIteration", raw("Square", continuing)))
    return raw("Exit", finished)


ROWS = [
    *each("PartitionedCall StatefulPartitionedCall", [ROW, f32(0.5)], Tout=[F32], f=SUBTRACT),
    graph("LegacyCall", SUBTRACT, ROW, f32(0.5)),
    op("If", TRUE, [ROW], **IF),
    op("Case", i32(1), [ROW], **CASE),
    op("While", [i32(1), ROW], **WHILE),
    op("ToBool", f32(0)),
    op("ToBool", f32([0, 0])),
    graph("Assert", asserted, ROW),
]

# TensorFlow's own pass turns the functions of these into regions.
WITH_REGIONS = [
    graph("IfRegion", lambda condition, x: raw("If", condition, [x], **IF), FALSE, ROW),
    graph("CaseRegion", lambda index, x: raw("Case", index, [x], **CASE), i32(1), ROW),
    graph("WhileRegion", lambda count, x: raw("While", [count, x], **WHILE), i32(0), ROW),
]

# These stay in the tf_executor dialect.
IN_EXECUTOR = [
    graph("tf_executor.Switch tf_executor.Merge", branch, ROW, TRUE),
    graph("tf_executor._SwitchN", branch_by_index, ROW, i32(1)),
    graph("tf_executor.ControlTrigger", triggered, ROW, TRUE),
    graph(
        "tf_executor.Enter tf_executor.Exit tf_executor.LoopCond tf_executor.NextIteration.Source",
        cycle,
        f32(1.5),
        f32(20),
    ),
]

# These stay GraphDefs, since the import renames or drops their ops.
AS_GRAPHDEFS = [
    op("StatelessIf", i32(0), [ROW], **IF),
    op("StatelessCase", i32(-1), [ROW], **CASE),
    op("StatelessWhile", [i32(0), ROW], **WHILE),
    *(graph("Switch Merge", branch, ROW, condition) for condition in (TRUE, FALSE)),
    graph("RefSwitch RefMerge", branch_on_reference, ROW, TRUE),
    graph("_SwitchN", branch_by_index, ROW, i32(2)),
    graph("ControlTrigger", triggered, ROW, TRUE),
    graph("NoOp", lambda x: after(after(raw("Neg", x), "NoOp"), "Square", x), ROW),
    graph("Enter Exit LoopCond", cycle, f32(1.5), f32(20)),
]
