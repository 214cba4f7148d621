"""Prints `tfl.signatures` from a LiteRT checkout: `python -m ir.generators.tfl CHECKOUT`."""

import sys
from pathlib import Path

from ir.dialects.traits import Trait
from ir.drr.definitions import defined_signature
from ir.drr.loader import read_records
from ir.files.decoding import read_source


def _attribute(name: str, default: str | None) -> str:
    """Returns an attribute as one word of a row. A default that needs a space is only marked as there."""
    if not default:
        return name
    compact = default.replace(" : ", ":")
    return f"{name}=?" if " " in compact else f"{name}={compact}"


def main() -> None:
    checkout = Path(sys.argv[1])
    records = read_records(read_source(checkout / "tflite/converter/ir/tfl_ops.td"), [checkout])
    print("# The ops of LiteRT's tfl dialect (Apache-2.0), as ir/generators/tfl.py lists them.")
    for op in sorted(filter(None, map(defined_signature, records)), key=lambda signature: signature.name):
        operands, results = (
            [f"{port.name}*" if port.is_variadic else port.name for port in ports]
            for ports in (op.operands, op.results)
        )
        attributes = [_attribute(name, default) for name, default in op.defaults.items()]
        mark = "" if Trait.PURE in op.traits else "!"
        print(
            op.name.removeprefix("tfl.") + mark,
            *map(" ".join, (operands, attributes, results)),
            sep=" | ",
        )


if __name__ == "__main__":
    main()
