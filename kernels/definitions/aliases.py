"""StableHLO, MHLO and VHLO have the same ops, so the tables of lowerings write `hlo.x` for all three names."""

import re

_VERSIONED = re.compile(r"vhlo\.(\w+)_v\d+")
_HLO_PREFIX = re.compile(r"^(?:stablehlo|mhlo)\.")


def expand(name: str) -> list[str]:
    """Returns the unversioned op names that a name in a table stands for."""
    return [f"stable{name}", f"m{name}"] if name.startswith("hlo.") else [name]


def unversioned(op_name: str) -> str:
    """Returns `stablehlo.add` for `vhlo.add_v1`, and any other dialect's name as it is."""
    versioned = _VERSIONED.fullmatch(op_name)
    return f"stablehlo.{versioned[1]}" if versioned else op_name


def table_name(op_name: str) -> str:
    """Returns `hlo.add` for each of its three names, and any other dialect's name as it is."""
    return _HLO_PREFIX.sub("hlo.", unversioned(op_name))
