"""Writes a step that differs as a lit test that holds its counter-example."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from explorer.checking import refinement
from explorer.checking.subjects.step import StepSides
from explorer.checking.verdict import Check, Example
from explorer.rewriting.loading import DialectFiles
from explorer.rewriting.packs import is_pack
from explorer.running.reproducer import as_function
from ir.analysis.subgraph import Subgraph, free_values
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type, element_of
from ir.core import Value
from ir.dialects.registry import Extension
from ir.files.stamps import stamp_of
from ir.files.writing import refuse_overwriting_inputs, write_atomically
from ir.module import Module
from ir.rewriting.driver import Rewrite
from kernels.primitives.dtypes import Array


def write_lit_test(
    path: Path,
    module: Module,
    rewrite: Rewrite,
    check: Check,
    origins: Sequence[str],
    include_dirs: Sequence[Path],
) -> None:
    """Writes a test of the rewrite that was last applied to a module.

    `origins` are the rules' files or packs. If there are none, the test names just the file of the rewrite's rule.
    """
    rule = rewrite.match.rule
    source = rule.place.source
    refuse_overwriting_inputs([path], [module.source.name, source.name, *origins])
    body = _test_body(module, rewrite, check)
    if rule.record and not stamp_of(source.name):  # Its patterns were in a notebook's cell.
        rules_path = path.with_suffix(".rules.td")
        write_atomically(rules_path, source.text)
        origins = [*origins, str(rules_path)]
    options = [f"--rules {_path_argument(origin, path.parent)}" for origin in origins or [source.name]]
    options += dialect_options(path, [*module.dialects, *rule.extensions], origins, include_dirs)
    header = f"// RUN: irx rewrite %s {' '.join(options)} --only {_quoted(rule.name)} --check\n//\n"
    write_atomically(path, header + _comment(f"{rule.name} changes the numbers: {check.reason}") + body)


def dialect_options(
    test: Path, extensions: Iterable[Extension], rules: Sequence[str] = (), include_dirs: Sequence[Path] = ()
) -> list[str]:
    """Returns the options with which a test loads the files behind some extensions, but for those among its rules."""
    loads = [extension for extension in extensions if isinstance(extension, DialectFiles)]
    names = dict.fromkeys(name for load in loads for name in load.names if name not in rules and stamp_of(name))
    refuse_overwriting_inputs([test], list(names))
    folders = dict.fromkeys([*include_dirs, *(folder for load in loads for folder in load.include_dirs)])
    options = [f"--dialect {_path_argument(name, test.parent)}" for name in names]
    return options + [f"-I {_path_argument(str(folder), test.parent)}" for folder in folders]


def _path_argument(path_or_pack: str, test_folder: Path) -> str:
    """Returns a pack's name as it is, and a path relative to `%S`, for which lit substitutes the test's folder."""
    if is_pack(path_or_pack):
        return _quoted(path_or_pack)
    return "%S/" + _quoted(Path(os.path.relpath(path_or_pack, test_folder)).as_posix())


def _quoted(text: str) -> str:
    """Quotes a word of a `RUN` line, both for lit's substitutions and for the shell."""
    return shlex.quote(" ".join(text.splitlines())).replace("%", "%%")


def _comment(text: str) -> str:
    """Returns a comment of one line, in which lit finds no directive."""
    return f"// {' '.join(text.split()).replace('RUN:', 'RUN').replace('END.', 'END')}\n"


def _test_body(module: Module, rewrite: Rewrite, check: Check) -> str:
    """Returns the matched ops as a function and, if there is a counter-example, a `main` that calls them on it."""
    sides = StepSides(rewrite)
    # The test keeps the ops' own types, so the example must not be one of smaller shapes.
    example = refinement.check(replace(sides.subject(), fits_any_shape=False)).example if check.example else None
    given = example.values if example else {}
    with rewrite.edit.undone():
        outputs = [*(old for old, _ in sides.pairs), *sides.variables]
        subgraph = Subgraph(sides.before, outputs)
        types = {value: _argument_type(value, given.get(value)) for value in free_values(subgraph)}
        matched = as_function("matched", module, subgraph, types)
    has_all_inputs = given.keys() >= types.keys()
    if example is None or not has_all_inputs or example.output not in (value.name for value in outputs):
        return matched
    return matched + "\n" + _main_function(example, types, outputs)


def _argument_type(value: Value, array: Array | None) -> Type:
    """Returns a value's type or, where a GraphDef leaves that unsaid, the type of its array in the counter-example."""
    if array is None or value.type.dtype or value.type.is_resource:
        return value.type
    return _type_of(array)


def _type_of(array: Array) -> Type:
    return Type.tensor(array.shape, element_of(array.dtype))


def _main_function(example: Example, types: dict[Value, Type], outputs: list[Value]) -> str:
    """Prints a function that calls the matched ops on the counter-example, and returns the actual and the expected."""
    assert example.before is not None
    lines = []
    for k, (value, type) in enumerate(types.items()):
        lines += _constant_lines(f"%in{k}", example.values[value], type)
    inputs = ", ".join(map(str, types.values()))
    results = ", ".join(str(types.get(value, value.type)) for value in outputs)
    arguments = ", ".join(f"%in{k}" for k in range(len(types)))
    lines.append(f"%out:{len(outputs)} = func.call @matched({arguments}) : ({inputs}) -> ({results})")
    position, output = next((k, value) for k, value in enumerate(outputs) if value.name == example.output)
    computed, type = f"%out#{position}", output.type
    if type.is_resource:
        computed, type = "%computed", _type_of(example.before)
        lines.append(f'%computed = "tf.ReadVariableOp"(%out#{position}) : ({output.type}) -> {type}')
    lines += _constant_lines("%expected", example.before, _type_of(example.before))
    result_types = f"{type}, {_type_of(example.before)}"
    body = "".join(f"  {line}\n" for line in (*lines, f"return {computed}, %expected : {result_types}"))
    comment = _comment("The counter-example. The two results are equal before the rewrite.")
    return f"{comment}func.func @main() -> ({result_types}) {{\n{body}}}\n"


def _constant_lines(name: str, array: Array, type: Type) -> list[str]:
    """Prints the ops that define a value of a type from an array. A resource becomes a variable that holds it."""
    literal = Attribute.of(array).text
    exact = _type_of(array)
    if type.is_resource:
        return [
            f"{name}_value = arith.constant {literal}",
            f'{name} = "tf.MlirLocalVarOp"() : () -> {type}',
            f'"tf.AssignVariableOp"({name}, {name}_value) : ({type}, {exact}) -> ()',
        ]
    if type.quantization:
        return [f'{name} = "stablehlo.constant"() {{value = {literal}}} : () -> {type}']
    if not type.container:
        scalar = literal.partition(" : ")[0].removeprefix("dense<").removesuffix(">")
        return [f"{name} = arith.constant {scalar} : {type}"]
    if type == exact:
        return [f"{name} = arith.constant {literal}"]
    return [f"{name}_value = arith.constant {literal}", f"{name} = tensor.cast {name}_value : {exact} to {type}"]
