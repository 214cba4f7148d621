"""StableHLO's ops across replicas. Each input and result has a first axis with one entry for each replica."""

from dataclasses import replace

from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.programs import with_replicas
from tests.kernels.op_cases.values import counting
from tests.kernels.op_cases.xla.stablehlo import combining, op

REPLICA_COUNT = 4
SHARES = counting(REPLICA_COUNT, 1, 2)
PAIRS = "dense<[[0, 3], [2, 1]]> : tensor<2x2xi64>"


def on_replicas(case: Case) -> Case:
    return replace(case, text=with_replicas(case.text, REPLICA_COUNT), inputs=[SHARES for _ in case.inputs])


ROWS = [
    on_replicas(case)
    for case in [
        op("replica_id", to="ui32"),
        op("partition_id", to="ui32"),
        op("all_reduce", SHARES[0], replica_groups=PAIRS, regions=[combining("multiply")]),
        op("cross-replica-sum", SHARES[0], replica_groups=PAIRS),
        op(
            "reduce_scatter",
            SHARES[0],
            replica_groups=PAIRS,
            scatter_dimension=1,
            regions=[combining("add")],
            to="1x1xf32",
        ),
        op("all_gather", SHARES[0], replica_groups=PAIRS, all_gather_dim=1, to="1x4xf32"),
        op(
            "all_to_all",
            SHARES[0],
            replica_groups=PAIRS,
            split_dimension=1,
            concat_dimension=0,
            split_count=2,
            to="2x1xf32",
        ),
        op("collective_permute", SHARES[0], source_target_pairs="dense<[[0, 1], [1, 3], [3, 0]]> : tensor<3x2xi64>"),
    ]
]
