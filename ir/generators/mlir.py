"""Writes the `.ops` tables from upstream's ODS: `python -m ir.generators.mlir MLIR_INCLUDE_DIR SHARDY_CHECKOUT`."""

import sys
from dataclasses import replace
from pathlib import Path

from ir.dialects.spec_tables import FILES, TABLES, print_row
from ir.dialects.specs import OpSpec
from ir.files.decoding import read_source
from ir.ods.extension import OdsDialect
from ir.ods.formats import parse_format
from ir.ods.loader import evaluate_with_prelude

_MAP_OPERANDS = "$map `(` ${0} `)` (`[` ${0}^ `]`)? attr-dict"
# We give formats to the ops whose C++ parsers need nothing more, and let others also take an older syntax.
_OWN_FORMATS = {
    "affine.apply": _MAP_OPERANDS.format("mapOperands"),
    "affine.max": _MAP_OPERANDS.format("operands"),
    "affine.min": _MAP_OPERANDS.format("operands"),
    "linalg.yield": "$values attr-dict (`:` type($values)^)?",
    **{
        f"tosa.{mnemonic}": "operands attr-dict `:` functional-type(operands, results)"
        for mnemonic in (
            *("apply_scale", "argmax", "cast_from_block_scaled", "cast_to_block_scaled", "clamp", "max_pool2d"),
            *("matmul_t_block_scaled", "maximum", "minimum", "reduce_max", "reduce_min", "rescale", "resize"),
        )
    },
    **dict.fromkeys(
        ("memref.expand_shape", "tensor.expand_shape"),
        "$src $reassociation (`output_shape` custom<DynamicIndexList>($output_shape, $static_output_shape)^)?"
        " attr-dict `:` type($src) `into` type($result)",
    ),
}


def read_specs(dialect: str, include_dirs: list[Path]) -> list[OpSpec]:
    specs: dict[str, OpSpec] = {}
    for file in FILES[dialect]:
        path = next(folder / file for folder in include_dirs if (folder / file).is_file())
        ods = OdsDialect(list(evaluate_with_prelude(read_source(path), include_dirs).defs.values()))
        specs |= {name: ods.spec(name) for name in ods.index.ops if name.startswith(f"{dialect}.")}
    for name in specs.keys() & _OWN_FORMATS:
        specs[name] = replace(specs[name], format=parse_format(_OWN_FORMATS[name]))
    return [specs[name] for name in sorted(specs)]


def main() -> None:
    include_dirs = [Path(argument) for argument in sys.argv[1:]]
    for dialect in FILES:
        origin = "Shardy (Apache-2.0)" if dialect == "sdy" else "MLIR (Apache-2.0 with LLVM exceptions)"
        heading = f"# Facts from the ODS of {origin}, as ir/generators/mlir.py lists them."
        lines = [heading, *map(print_row, read_specs(dialect, include_dirs))]
        (TABLES / f"{dialect}.ops").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
