"""Lists the ops that run, as the Markdown that `irx ops` prints and docs/ops.md holds."""

import kernels.ops  # noqa: F401  (Importing it fills the registry.)
from kernels.definitions.registry import LOWERINGS

_PREAMBLE = """# Ops that run

`irx ops` prints this page. `mhlo` and `vhlo` have the ops of `stablehlo` too.
[Running](running.md#what-runs) has the limits.
"""


def names() -> list[str]:
    return sorted(LOWERINGS)


def markdown() -> str:
    """Returns the page. It leaves out each `mhlo` op that `stablehlo` has too."""
    mnemonics: dict[str, list[str]] = {}
    for name in names():
        dialect, _, mnemonic = name.partition(".")
        if not (dialect == "mhlo" and f"stablehlo.{mnemonic}" in LOWERINGS):
            mnemonics.setdefault(dialect, []).append(f"`{mnemonic}`")
    rows = "".join(f"| `{dialect}` | {' '.join(ops)} |\n" for dialect, ops in mnemonics.items())
    return f"{_PREAMBLE}\n| dialect | ops |\n| --- | --- |\n{rows}"
