"""Restates a dispatch as a function from the contents of its bindings to their contents after all its workgroups."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import explorer
from explorer.normalizing import Attribute, Builder, Case, Op, Program, Type, Unsupported, Value, erase, replace_uses
from iree_plugin.assumptions import drop_assumptions
from iree_plugin.bindings import SUBSPANS, Span, buffer_types, is_binding, spans_of, view
from iree_plugin.choices import Choice, choices
from iree_plugin.halves import fold_high_halves
from iree_plugin.host import function_type
from iree_plugin.promises import refuse_new_promises
from iree_plugin.push_constants import Usage, push_constants, usages
from iree_plugin.shapes import to_buffer, to_tensor
from iree_plugin.stacks import privatize_stacks
from iree_plugin.tensors import restate_ops
from iree_plugin.workgroups import ORDINAL, largest_tile, loop_over_workgroups, stated_workload, workgroup_counts

_MOST_ELEMENTS = 1 << 24  # No buffer is made larger than this by our own choice of sizes.


def is_dispatch(function: Op) -> bool:
    return any(map(is_binding, function.body.arguments)) or any(op.name == SUBSPANS[0] for op in function.walk())


def dispatch_cases(originals: Sequence[Program]) -> Iterator[Case]:
    """Yields a case for each choice of the push constants that can be restated, and then says why any cannot."""
    functions = [program.entry for program in originals]
    if not all(map(is_dispatch, functions)):
        raise Unsupported(
            "only one version of it takes bindings, and the plug-in for IREE stops before the LLVM dialect"
        )
    signatures = {tuple(map(is_binding, function.body.arguments)) for function in functions}
    if len(signatures - {()}) > 1:
        raise Unsupported("its bindings or push constants have changed, which only its callers can make right")
    used = usages(functions)
    refusals = []
    for chosen in choices(used, max(map(largest_tile, originals)), partial(_runs, originals[0], used)):
        try:
            programs = _restated(originals, used, chosen)
        except Unsupported as refusal:
            refusals.append(refusal)
            continue
        listed = ", ".join(str(chosen.get(ordinal, "any")) for ordinal in range(max(chosen, default=-1) + 1))
        yield Case(programs, f"push constants [{listed}]" if chosen else "")
    if refusals:
        raise refusals[0]


def _runs(original: Program, used: Mapping[int, Usage], chosen: Choice) -> bool:
    """Says whether a dispatch runs with some push constants, with no fault that its inputs have no part in."""
    try:
        (program,) = _restated([original], used, chosen)
        program.settle()
        loaded = explorer.prepare(program.module, entry=program.name, device="reference")
        loaded.warns = False
        loaded.ignore_undefined_data()
        loaded.run()
    except (explorer.InputError, Unsupported):
        return False
    return True


def _restated(originals: Sequence[Program], used: Mapping[int, Usage], chosen: Choice) -> list[Program]:
    programs = [program.copy() for program in originals]
    sizes = [number for ordinal, number in chosen.items() if used[ordinal].is_size]
    for program in programs:
        _fix_constants(program.entry, chosen)
        drop_assumptions(program.entry)
    # Once the marks are dropped, no dump shows the workload. IREE passes it as the dynamic sizes, in order.
    workload = stated_workload([program.entry for program in programs]) or dict(enumerate(sizes))
    for program in programs:
        restate_ops(program.entry, only=ORDINAL)
    spans = [list(spans_of(program.entry)) for program in programs]
    buffers = buffer_types(spans)
    refuse_new_promises([program.entry for program in programs], spans)
    if any(not span.type.is_static and math.prod(span.shape) > _MOST_ELEMENTS for span in spans[0]):
        raise Unsupported(f"its buffers are too large at the sizes {sizes}, which its tiles call for")
    inputs = {ordinal: value.type for each in programs for ordinal, value in push_constants(each.entry) if value.users}
    for program, its_spans in zip(programs, spans, strict=True):
        _rebuild(program, its_spans, buffers, dict(sorted(inputs.items())), workgroup_counts(program, workload))
    return programs


def _fix_constants(function: Op, chosen: Mapping[int, int]) -> None:
    builder = Builder(function, function.body)
    for ordinal, value in list(push_constants(function)):
        if ordinal in chosen:
            replace_uses(value, builder.constant(chosen[ordinal], value.type.text))
    fold_high_halves(function)


def _rebuild(
    program: Program,
    spans: Sequence[Span],
    buffer_types: Mapping[tuple[int, str], Type],
    inputs: Mapping[int, Type],
    counts: Sequence[int],
) -> None:
    """Replaces the entry point with one that takes and returns each buffer's tensor."""
    old = program.entry
    new = Builder.before(old).op("func.func", sym_name=Attribute.of(program.name))
    body = new.add_region().add_block()
    builder = Builder(old, body)
    tensors = {key: body.add_argument(Value(type, _name(key, buffer_types))) for key, type in buffer_types.items()}
    constants = {ordinal: body.add_argument(Value(type, f"%constant{ordinal}")) for ordinal, type in inputs.items()}
    buffers = {key: to_buffer(builder, tensor) for key, tensor in tensors.items()}
    for span in spans:
        _substitute(span.value, view(builder, span, buffers[span.key]))
    for ordinal, value in list(push_constants(old)):
        if value.users and value.type != inputs[ordinal]:
            raise Unsupported(f"its push constant {ordinal} has changed its type")
        _substitute(value, constants.get(ordinal, value))
    restate_ops(old)
    privatize_stacks(old)
    loop_over_workgroups(builder, old, counts).inline(old.regions[0], old.body.arguments)
    results = [to_tensor(builder, buffers[key], tensor.type) for key, tensor in tensors.items()]
    for result, tensor in zip(results, tensors.values(), strict=True):
        result.name = f"{tensor.name}_out"
    builder.op("func.return", results)
    new.attributes = {**new.attributes, "function_type": function_type(body.arguments, results)}
    erase(old)


def _substitute(old: Value, new: Value) -> None:
    replace_uses(old, new)
    if old.producer:
        erase(old.producer)


def _name(key: tuple[int, str], buffers: Mapping[tuple[int, str], Type]) -> str:
    binding, element = key
    is_shared = sum(binding == other for other, _ in buffers) > 1
    return f"%binding{binding}_{element}" if is_shared else f"%binding{binding}"
