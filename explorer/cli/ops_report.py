"""The ops that run, as the Markdown that `irx ops` prints and docs/ops.md holds."""

from itertools import groupby

import kernels.ops  # noqa: F401  (fills the registry)
from kernels.definitions.registry import DEFINITIONS

_HEAD = """# Ops that run

`irx ops` prints this page. `mhlo` and `vhlo` have the ops of `stablehlo` too.
[Running](running.md#what-runs) has the limits.
"""


def names() -> list[str]:
    return sorted(DEFINITIONS)


def markdown() -> str:
    own = (name for name in names() if not (name.startswith("mhlo.") and f"stable{name[1:]}" in DEFINITIONS))
    rows = (
        f"| `{dialect}` | {' '.join(f'`{name[len(dialect) + 1 :]}`' for name in group)} |\n"
        for dialect, group in groupby(own, lambda name: name.partition(".")[0])
    )
    return f"{_HEAD}\n| dialect | ops |\n| --- | --- |\n{''.join(rows)}"
