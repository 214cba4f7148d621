"""TensorFlow's variables, optimizers, lists, arrays and stacks. A row sets one up, uses it, and reads what is left."""

import tensorflow as tf

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.tf.graphs import after, graph, raw
from tests.kernels.op_cases.values import X, Y, counting, f32, i32

F32 = tf.float32
WEIGHTS, GRADIENT = f32([1, -2, 0.0625]), f32([0.5, -1.5, 0.25])
MOMENT, SQUARES = f32([-0.25, 0.5, 0.125]), f32([2, 0.5, 4])
ROWS_OF_TWO = counting(3, 2)


def variable(value, name: str = "v"):
    """Gives a variable's handle, and the op that sets it."""
    handle = raw("VarHandleOp", dtype=value.dtype, shape=value.shape, shared_name=name)
    return handle, raw("AssignVariableOp", handle, value)


def update(name: str, states: list, *operands, **attributes):
    """Makes a row for an op whose first operands are variables. Its results are their values afterwards."""
    given = [operand for operand in operands if hasattr(operand, "shape")]

    def build(*placeholders):
        made = [variable(value, f"v{number}") for number, value in enumerate(placeholders[: len(states)])]
        handles, assignments = zip(*made, strict=True)
        remaining = iter(placeholders[len(states) :])
        filled = [next(remaining) if hasattr(operand, "shape") else operand for operand in operands]
        with tf.control_dependencies(assignments):
            change = raw(name, *handles, *filled, **attributes)
        return [after(change, "ReadVariableOp", handle, dtype=F32) for handle in handles]

    return graph(name, build, *states, *given)


def reading(name: str, *operands, **attributes):
    def build(x):
        handle, assignment = variable(x)
        return after(assignment, name, handle, *operands, **attributes)

    return graph(name, build, X)


def listed(x):
    return raw("TensorListFromTensor", x, [2])


def stacked(items):
    return raw("TensorListStack", items, [2], element_dtype=F32)


def reserved(count: int):
    return raw("TensorListReserve", [2], count, element_dtype=F32)


def pushed_and_popped(x, y):
    items = raw("EmptyTensorList", [2], -1, element_dtype=F32)
    items = raw("TensorListPushBack", raw("TensorListPushBack", items, x), y)
    items, last = raw("TensorListPopBack", items, [2], element_dtype=F32)
    return stacked(items), last


def split_and_joined(x):
    items = raw("TensorListSplit", x, [-1, 2], tf.constant([1, 2], tf.int64))
    second = raw("TensorListGetItem", items, 1, [-1, 2], element_dtype=F32)
    return second, *raw("TensorListConcat", items, element_dtype=F32)


def joined(x):
    items = raw("TensorListFromTensor", x, [3, 2])
    return raw("TensorListConcatV2", items, [3, 2], tf.constant([3, 3], tf.int64), element_dtype=F32)


def array_written_and_read(x, y):
    array, flow = raw("TensorArrayV3", 1, dtype=F32, dynamic_size=True)
    flow = raw("TensorArrayWriteV3", array, 2, y, raw("TensorArrayWriteV3", array, 0, x, flow))
    last, size = raw("TensorArrayReadV3", array, 2, flow, dtype=F32), raw("TensorArraySizeV3", array, flow)
    with tf.control_dependencies([last, size]):
        closing = raw("TensorArrayCloseV3", array)
    return after(closing, "Neg", last), size


def array_scattered_and_gathered(x):
    array, flow = raw("TensorArrayV3", 3, dtype=F32)
    flow = raw("TensorArrayScatterV3", array, [2, 0, 1], x, flow)
    return raw("TensorArrayGatherV3", array, [1, 2], flow, dtype=F32)


def array_split_and_joined(x):
    array, flow = raw("TensorArrayV3", 2, dtype=F32)
    flow = raw("TensorArraySplitV3", array, x, tf.constant([1, 2], tf.int64), flow)
    return raw("TensorArrayConcatV3", array, flow, dtype=F32)


def array_of_gradients(x, y):
    """Writes twice to one element, since such writes add up."""
    array, flow = raw("TensorArrayV3", 1, dtype=F32)
    gradients, flow = raw("TensorArrayGradV3", array, raw("TensorArrayWriteV3", array, 0, x, flow), source="gradients")
    flow = raw("TensorArrayWriteV3", gradients, 0, y, raw("TensorArrayWriteV3", gradients, 0, y, flow))
    return raw("TensorArrayReadV3", gradients, 0, flow, dtype=F32)


def stack_pushed_and_popped(x, y):
    stack = raw("StackV2", 2, elem_type=F32)
    pushed = after(raw("StackPushV2", stack, x), "StackPushV2", stack, y)
    top = after(pushed, "StackPopV2", stack, elem_type=F32)
    bottom = after(top, "StackPopV2", stack, elem_type=F32)
    return after(after(bottom, "StackCloseV2", stack), "Sub", top, bottom)


VARIABLES = [
    reading("ReadVariableOp", dtype=F32),
    reading("VariableShape"),
    reading("ResourceGather", [[2, 0], [1, 1]], batch_dims=1, dtype=F32),
    *(update(name, [X], Y) for name in ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")),
    *(
        update(f"ResourceScatter{kind}", [WEIGHTS], i32([1, 0, 1]), f32([-3, -0.75, 2]))
        for kind in ("Add", "Div", "Max", "Min", "Mul", "Sub")
    ),
    *(
        update(f"ResourceScatterNd{kind}", [X], i32([[1, 1], [0, 0], [1, 1]]), v.ROW)
        for kind in ("Add", "Max", "Min", "Sub")
    ),
    update("ResourceScatterUpdate", [WEIGHTS], i32([2, 0]), f32([8, -9])),
    update("ResourceScatterNdUpdate", [X], i32([[1, 2], [0, 1]]), f32([8, -9])),
    update("ResourceStridedSliceAssign", [X], [1, 2], [0, 0], [1, -2], f32([8, -9]), shrink_axis_mask=1, end_mask=2),
]

# No two settings of a row are equal, so none can stand in for another.
OPTIMIZERS = [
    update("ResourceApplyGradientDescent", [WEIGHTS], 0.25, GRADIENT),
    update("ResourceApplyProximalGradientDescent", [WEIGHTS], 0.25, 0.5, 2.0, GRADIENT),
    update("ResourceApplyMomentum", [WEIGHTS, MOMENT], 0.25, GRADIENT, 0.75, use_nesterov=True),
    update("ResourceApplyKerasMomentum", [WEIGHTS, MOMENT], 0.25, GRADIENT, 0.75),
    update("ResourceApplyAdagrad", [WEIGHTS, SQUARES], 0.25, GRADIENT),
    update("ResourceApplyAdagradV2", [WEIGHTS, SQUARES], 0.25, 0.125, GRADIENT, update_slots=False),
    update("ResourceApplyProximalAdagrad", [WEIGHTS, SQUARES], 0.25, 0.5, 2.0, GRADIENT),
    update("ResourceApplyAdadelta", [WEIGHTS, SQUARES, v.positive(3)], 0.25, 0.875, 0.125, GRADIENT),
    update(
        "ResourceApplyAdam",
        [WEIGHTS, MOMENT, SQUARES],
        0.5,
        0.625,
        0.25,
        0.75,
        0.875,
        0.125,
        GRADIENT,
        use_nesterov=True,
    ),
    update("ResourceApplyAdaMax", [WEIGHTS, MOMENT, SQUARES], 0.5, 0.25, 0.75, 0.875, 0.125, GRADIENT),
    update("ResourceApplyRMSProp", [WEIGHTS, SQUARES, MOMENT], 0.25, 0.875, 0.75, 0.125, GRADIENT),
    update("ResourceApplyCenteredRMSProp", [WEIGHTS, -MOMENT, SQUARES, MOMENT], 0.25, 0.875, 0.75, 0.125, GRADIENT),
    update("ResourceApplyFtrl", [WEIGHTS, SQUARES, MOMENT], GRADIENT, 0.25, 0.5, 2.0, -0.5),
    update(
        "ResourceApplyFtrlV2",
        [WEIGHTS, SQUARES, MOMENT],
        GRADIENT,
        0.25,
        0.5,
        2.0,
        0.125,
        -0.75,
        multiply_linear_by_lr=True,
    ),
]

LISTS = [
    graph(
        "TensorListFromTensor TensorListGetItem",
        lambda x: raw("TensorListGetItem", listed(x), 1, [2], element_dtype=F32),
        ROWS_OF_TWO,
    ),
    graph(
        "TensorListGather", lambda x: raw("TensorListGather", listed(x), [2, 0], [2], element_dtype=F32), ROWS_OF_TWO
    ),
    graph("TensorListLength", lambda x: raw("TensorListLength", listed(x)), ROWS_OF_TWO),
    graph(
        "TensorListElementShape", lambda x: raw("TensorListElementShape", listed(x), shape_type=tf.int32), ROWS_OF_TWO
    ),
    graph(
        "TensorListResize",
        lambda x: [stacked(raw("TensorListResize", listed(x), size)) for size in (2, 4)],
        ROWS_OF_TWO,
    ),
    graph(
        "TensorListReserve TensorListSetItem TensorListStack",
        lambda x: stacked(raw("TensorListSetItem", reserved(3), 1, x)),
        f32([8, -9]),
    ),
    graph("TensorListScatter", lambda x: stacked(raw("TensorListScatter", x, [3, 0, 1], [2])), ROWS_OF_TWO),
    graph("TensorListScatterV2", lambda x: stacked(raw("TensorListScatterV2", x, [3, 0, 1], [2], 5)), ROWS_OF_TWO),
    graph(
        "TensorListScatterIntoExistingList",
        lambda x, y: stacked(raw("TensorListScatterIntoExistingList", listed(x), y, [2, 0])),
        ROWS_OF_TWO,
        v.mixed(2, 2),
    ),
    graph("EmptyTensorList TensorListPushBack TensorListPopBack", pushed_and_popped, f32([1, 2]), f32([8, -9])),
    graph("TensorListSplit TensorListConcat", split_and_joined, ROWS_OF_TWO),
    graph("TensorListConcatV2", joined, counting(2, 3, 2)),
    graph(
        "TensorArrayV3 TensorArrayWriteV3 TensorArrayReadV3 TensorArraySizeV3 TensorArrayCloseV3",
        array_written_and_read,
        WEIGHTS,
        GRADIENT,
    ),
    graph("TensorArrayScatterV3 TensorArrayGatherV3", array_scattered_and_gathered, ROWS_OF_TWO),
    graph("TensorArraySplitV3 TensorArrayConcatV3", array_split_and_joined, ROWS_OF_TWO),
    graph("TensorArrayGradV3", array_of_gradients, WEIGHTS, GRADIENT),
    graph("StackV2 StackPushV2 StackPopV2 StackCloseV2", stack_pushed_and_popped, WEIGHTS, GRADIENT),
]

ROWS = [*VARIABLES, *OPTIMIZERS, *LISTS]
