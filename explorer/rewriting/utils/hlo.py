"""Lets one rule serve both StableHLO and MHLO."""

from collections.abc import Sequence

import numpy as np

from ir.builtin.attributes import Attribute, integer_array


def hlo(mnemonics: str) -> str:
    """Returns the names of some ops in both dialects, separated by spaces as a pattern takes them."""
    return " ".join(f"{dialect}.{mnemonic}" for mnemonic in mnemonics.split() for dialect in ("stablehlo", "mhlo"))


def axes_attribute(dialect: str, axes: Sequence[int]) -> Attribute:
    """Returns a list of axes as a dialect holds one: as dense elements in MHLO, and as an array in StableHLO."""
    return Attribute.of(np.array(axes, np.int64)) if dialect == "mhlo" else integer_array(list(axes))
