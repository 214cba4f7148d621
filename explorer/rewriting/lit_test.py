"""A step that differs, as a lit test that holds its counter-example."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from explorer.checking import refinement
from explorer.checking.subjects.step import StepSides
from explorer.checking.verdict import Example
from explorer.rewriting.packs import PACKS
from explorer.rewriting.trace import Step, Trace
from explorer.running.reproducer import as_function
from ir.analysis.subgraph import Subgraph, free_values
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type, element_of
from ir.core import Value
from ir.files.stamps import stamp_of
from ir.files.writing import spare_inputs, write_whole
from ir.text.source import InputError, Problem
from kernels.primitives.tensor import Array


def save_lit_test(
    path: Path, trace: Trace, step: Step, origins: Sequence[str] = (), include_dirs: Sequence[Path] = ()
) -> None:
    """`origins` are the rules' files or packs. By default the test names just the file of the step's rule."""
    if step.verdict != "differs" or step not in trace.steps:
        raise InputError(Problem("only a step that differs can be exported as a test"))
    source = step.rewrite.match.rule.place.source
    spare_inputs([path], [trace.module.source.name, source.name, *origins])
    with trace.visiting():
        trace.go_to(trace.steps.index(step) + 1)
        body = _body(trace, step)
    if step.rewrite.match.rule.record and not stamp_of(source.name):  # its patterns were in a notebook's cell
        write_whole(beside := path.with_suffix(".rules.td"), source.text)
        origins = [*origins, str(beside)]
    options = [("--rules", origin) for origin in origins or [source.name]]
    options += [("-I", str(folder)) for folder in include_dirs]
    named = " ".join(f"{flag} {_argument(value, path.parent)}" for flag, value in options)
    only = _argument(step.rule, None)
    header = f"// RUN: irx rewrite %s {named} --only {only} --check\n//\n"
    write_whole(path, header + _comment(f"{step.rule} changes the numbers: {step.check.reason}") + body)


def _argument(text: str, folder: Path | None) -> str:
    """lit takes `%S` for the test's folder, and hands the line to a shell."""
    is_path = folder is not None and text not in PACKS
    word = " ".join((Path(os.path.relpath(text, folder)).as_posix() if is_path else text).splitlines())
    return "%S/" * is_path + shlex.quote(word).replace("%", "%%")


def _comment(text: str) -> str:
    return f"// {' '.join(text.split()).replace('RUN:', 'RUN').replace('END.', 'END')}\n"


def _body(trace: Trace, step: Step) -> str:
    sides = StepSides(step.rewrite)
    # The test keeps the ops' own types, so the example must not be one of smaller shapes.
    example = refinement.check(replace(sides.subject(), fits_any_shape=False)).example if step.check.example else None
    given = example.values if example else {}
    with step.rewrite.edit.undone():
        outputs = [*(old for old, _ in sides.pairs), *sides.variables]
        subgraph = Subgraph(sides.before, outputs)
        types = {value: _argument_type(value, given.get(value)) for value in free_values(subgraph)}
        matched = as_function("matched", trace.module, subgraph, types)
    if example is None or not given.keys() >= types.keys() or example.output not in (v.name for v in outputs):
        return matched
    return matched + "\n" + _main(example, types, outputs)


def _argument_type(value: Value, array: Array | None) -> Type:
    """A GraphDef often leaves a value's type unsaid."""
    is_known = array is None or value.type.dtype or value.type.is_resource
    return value.type if is_known or array is None else _type_of(array)


def _type_of(array: Array) -> Type:
    return Type.tensor(array.shape, element_of(array.dtype))


def _main(example: Example, types: dict[Value, Type], outputs: list[Value]) -> str:
    """Gives the matched ops the counter-example, and returns what they compute and what they should."""
    assert example.before is not None
    lines = [
        line
        for k, (value, type) in enumerate(types.items())
        for line in _making(f"%in{k}", example.values[value], type)
    ]
    inputs, results = (
        ", ".join(map(str, types.values())),
        ", ".join(str(types.get(value, value.type)) for value in outputs),
    )
    arguments = ", ".join(f"%in{k}" for k in range(len(types)))
    lines.append(f"%out:{len(outputs)} = func.call @matched({arguments}) : ({inputs}) -> ({results})")
    position, output = next((k, value) for k, value in enumerate(outputs) if value.name == example.output)
    computed, type = f"%out#{position}", output.type
    if type.is_resource:
        computed, type = "%computed", _type_of(example.before)
        lines.append(f'%computed = "tf.ReadVariableOp"(%out#{position}) : ({output.type}) -> {type}')
    lines += _making("%expected", example.before, _type_of(example.before))
    both = f"{type}, {_type_of(example.before)}"
    body = "".join(f"  {line}\n" for line in (*lines, f"return {computed}, %expected : {both}"))
    comment = _comment("The counter-example. The two results are equal before the rewrite.")
    return f"{comment}func.func @main() -> ({both}) {{\n{body}}}\n"


def _making(name: str, array: Array, type: Type) -> list[str]:
    literal, exact = Attribute.of(array).text, _type_of(array)
    if type.is_resource:
        return [
            f"{name}_value = arith.constant {literal}",
            f'{name} = "tf.MlirLocalVarOp"() : () -> {type}',
            f'"tf.AssignVariableOp"({name}, {name}_value) : ({type}, {exact}) -> ()',
        ]
    if type.quantization:
        return [f'{name} = "stablehlo.constant"() {{value = {literal}}} : () -> {type}']
    if not type.container:
        return [f"{name} = arith.constant {literal.partition(' : ')[0][6:-1]} : {type}"]
    if type == exact:
        return [f"{name} = arith.constant {literal}"]
    return [f"{name}_value = arith.constant {literal}", f"{name} = tensor.cast {name}_value : {exact} to {type}"]
