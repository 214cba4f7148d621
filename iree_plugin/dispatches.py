"""Restates a dispatch as a function from the contents of its bindings to their contents after all its workgroups."""

from collections.abc import Iterator, Mapping, Sequence

from explorer.normalizing import Attribute, Builder, Case, Op, Program, Type, Unsupported, Value, erase, replace_uses
from iree_plugin.assumptions import drop_assumptions
from iree_plugin.bindings import SUBSPANS, Span, buffer_types, is_binding, spans_of, view
from iree_plugin.host import function_type
from iree_plugin.push_constants import choices, push_constants, usages
from iree_plugin.shapes import to_buffer, to_tensor
from iree_plugin.stacks import privatize_stacks
from iree_plugin.tensors import restate_ops
from iree_plugin.workgroups import loop_over_workgroups, stated_workload, workgroup_counts

_ORDINAL = "iree_tensor_ext.dispatch.workload.ordinal"


def is_dispatch(function: Op) -> bool:
    return any(map(is_binding, function.body.arguments)) or any(op.name == SUBSPANS[0] for op in function.walk())


def dispatch_cases(originals: Sequence[Program]) -> Iterator[Case]:
    """Yields a case for each choice of the push constants that can be restated, or says why the first cannot."""
    functions = [program.entry for program in originals]
    if not all(map(is_dispatch, functions)):
        raise Unsupported("only one version of it takes bindings")
    signatures = {tuple(map(is_binding, function.body.arguments)) for function in functions}
    if len(signatures - {()}) > 1:
        raise Unsupported("its bindings or push constants have changed, which only its callers can make right")
    used = usages(functions)
    refusals = []
    all_choices = choices(used)
    for chosen in all_choices:
        programs = [program.copy() for program in originals]
        sizes = [number for ordinal, number in chosen.items() if used[ordinal].is_size]
        try:
            _restate(programs, chosen, sizes)
        except Unsupported as refusal:
            refusals.append(refusal)
            continue
        listed = ", ".join(str(chosen.get(ordinal, "any")) for ordinal in range(max(chosen, default=-1) + 1))
        yield Case(programs, f"push constants [{listed}]" if chosen else "")
    if len(refusals) == len(all_choices):
        raise refusals[0]


def _restate(programs: Sequence[Program], chosen: Mapping[int, int], sizes: Sequence[int]) -> None:
    workload: dict[int, int] = {}
    for program in programs:
        _fix_constants(program.entry, chosen)
        drop_assumptions(program.entry)
        workload = stated_workload(program.entry) | workload
        restate_ops(program.entry, only=_ORDINAL)
    # Once the marks are dropped, no dump shows the workload. IREE passes it as the dynamic sizes, in order.
    workload = workload or dict(enumerate(sizes))
    spans = [list(spans_of(program.entry)) for program in programs]
    buffers = buffer_types(spans)
    inputs = {ordinal: value.type for each in programs for ordinal, value in push_constants(each.entry) if value.users}
    for program, its_spans in zip(programs, spans, strict=True):
        _rebuild(program, its_spans, buffers, dict(sorted(inputs.items())), workgroup_counts(program, workload))


def _fix_constants(function: Op, chosen: Mapping[int, int]) -> None:
    builder = Builder(function, function.body)
    for ordinal, value in list(push_constants(function)):
        if ordinal in chosen:
            replace_uses(value, builder.constant(chosen[ordinal], value.type.text))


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
