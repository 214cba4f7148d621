"""TensorFlow's collective ops. Each input has a first axis with one entry for each device."""

from tests.kernels.op_cases.tf.graphs import graph, op, raw
from tests.kernels.op_cases.values import i32, mixed

DEVICE_COUNT = 4
SHARES = mixed(DEVICE_COUNT, 3) + 0.25  # A zero would hide the other factors of a product.


def reduced_in_pairs(x, device):
    size, key = raw("CollectiveAssignGroupV2", [[0, 3], [2, 1]], device, 10)
    return raw("CollectiveReduceV2", x, size, key, 3, [], merge_op="Max", final_op="Id")


ROWS = [
    op(
        "CollectiveReduce",
        SHARES,
        group_size=4,
        group_key=1,
        instance_key=1,
        merge_op="Add",
        final_op="Div",
        subdiv_offsets=[0],
    ),
    graph(
        "CollectiveReduceV2", lambda x: raw("CollectiveReduceV2", x, 4, 2, 2, [], merge_op="Mul", final_op="Id"), SHARES
    ),
    graph("CollectiveAssignGroupV2", reduced_in_pairs, SHARES, i32(range(DEVICE_COUNT))),
]
