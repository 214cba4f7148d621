"""Turns what a user names or selects into the subgraph that runs and the values that feed it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from explorer.running.array_files import read_input
from ir.analysis import subgraph
from ir.analysis.callers import function_of, through_callers
from ir.analysis.cfg import defining_block
from ir.analysis.graph_results import graph_results
from ir.analysis.memory import has_ordered_effects, is_cut, is_memref, memrefs_used_by, with_earlier_effects
from ir.analysis.reachability import reached
from ir.analysis.subgraph import Subgraph
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import InputError, Problem
from kernels.ops.collectives import replica_count
from kernels.primitives.dtypes import Array, describe
from kernels.primitives.scalars import kind_of
from kernels.runtime.inputs import stated_type

Inputs = Sequence[Any] | Mapping[str, Any] | None


class Entry:
    """An Entry is the function that is run or, for a GraphDef, the graph itself."""

    def __init__(self, module: Module, name: str) -> None:
        self._module = module
        self._block = entry_block(module, name)
        self._ops = list(subgraph.unwrapped(self._block))

    def given(self, inputs: Inputs) -> dict[Value, Array]:
        """Pairs the given inputs with their values. One that is None, or left off the end, is not given."""
        if isinstance(inputs, Mapping):
            pairs = list(zip(self._named(inputs), inputs.values(), strict=True))
        else:
            slots = self._block.arguments or [
                value for op in self._ops if op.has_trait(Trait.GRAPH_INPUT) for value in op.results
            ]
            if len(inputs or ()) > len(slots):
                raise self._error(f"{len(inputs or ())} inputs are given, but there are only {len(slots)}")
            pairs = list(zip(slots, inputs or (), strict=False))
        return {value: _fitted(self._module, data, value) for value, data in pairs if data is not None}

    def subgraph(self, outputs: Sequence[str] | None, cut: Collection[Value]) -> Subgraph:
        wanted = self._named([outputs] if isinstance(outputs, str) else outputs or ())
        if len(self._block.region.blocks) > 1:
            function = self._block.region.parent
            if not wanted:
                return _whole_function(function)
            if any(is_memref(value) or defining_block(value) is not self._block for value in wanted):
                raise self._module.error(function, "only the values of its first block can be outputs, and no memrefs")
        wanted = wanted or [v for v in subgraph.returned_by(self._block) if not subgraph.is_control(v)]
        functions = self._module.functions(self._block.first)
        ordered = [op for op in self._ops if has_ordered_effects(op, functions)]
        memrefs = [] if wanted else list(filter(is_memref, self._block.arguments))
        if not wanted and not memrefs:
            ends = graph_results(self._ops)
            wanted = [value for value in ends if not _is_for_saving(value)] or ends
        changed = {value for value in wanted if value.type.is_resource}
        roots = [value.producer for value in wanted if value.producer and value not in cut]
        roots += [op for op in self._ops if not op.results and (not outputs or changed.intersection(subgraph.uses(op)))]
        roots = [op for op in roots if op.results or any(value.type.is_resource for value in subgraph.uses(op))]
        if not outputs or any(map(is_memref, wanted)):
            roots += [op for op in ordered if not is_cut(op, cut)]
        needed = with_earlier_effects(roots, functions, cut) if ordered else subgraph.backward_slice(roots, cut)
        watched = dict.fromkeys(ordered, memrefs) if memrefs else {}
        return Subgraph(subgraph.topological_order(needed, self._ops), wanted, watched=watched)

    def _named(self, names: Iterable[str]) -> list[Value]:
        names = list(names)
        if not names:
            return []
        known: dict[str, Value] = {}
        results = (value for op in self._block for member in op.walk() for value in member.results)
        for value in (*self._block.arguments, *results):
            aliases = [value.name, value.name.lstrip("%"), f"{value.name}:0"]
            if value.producer is None:
                aliases.append(self._module.syntax.scope_path(value))
            for alias in aliases:
                known.setdefault(alias, subgraph.origin(value))
        if unknown := [name for name in names if name not in known]:
            raise self._error(f"no value or node is named {unknown[0]!r}")
        for name in names:
            if (producer := known[name].producer) and (home := subgraph.home_of(producer)) is not self._block:
                holder = home.region.parent
                message = f"{name!r} is inside {holder.name}, so it cannot be an input or an output"
                raise self._module.error(producer, f"{message}; the window shows its last value, as `keep` does")
        return [known[name] for name in names]

    def _error(self, message: str) -> InputError:
        return InputError(Problem(message, self._module.source.name))


def _whole_function(function: Op) -> Subgraph:
    results = subgraph.returned_by_any(function.regions[0].blocks)
    memrefs = [] if results else list(filter(is_memref, function.body.arguments))
    return Subgraph([function], results, watched={function: memrefs} if memrefs else {})


def _is_for_saving(end: Value) -> bool:
    """Says whether a sink is a saver's: a file name, or the read that TensorFlow adds beside each variable."""
    return end.type.element.endswith("string") or end.name.endswith("/Read/ReadVariableOp")


def _fitted(module: Module, data: Any, value: Value) -> Array:
    """Converts a given input to its value's type.

    One number stands for all the elements of a static shape. An extra first axis holds each replica's input.
    """
    array = read_input(value.name, str(data)) if isinstance(data, str | Path) else np.asarray(data)
    type = stated_type(value)
    dtype = type.dtype or array.dtype
    kinds = "bifc"  # Each holds all the numbers of those before it.
    is_number = kind_of(array.dtype) in kinds and kinds.index(kind_of(array.dtype)) <= kinds.find(kind_of(dtype))
    if not array.ndim and type.is_static and type.shape:
        array = np.full([size or 0 for size in type.shape], array)
    fitted = array.astype(dtype, copy=False) if is_number else array
    fits = type.admits(array.shape)
    if not fits and type.admits(array.shape[1:]) and len(array) > 1:
        fits = len(array) == replica_count(module, module.walk())
    if not is_number or not fits or (kind_of(dtype) == "i" and (fitted != array).any()):
        message = f"{value.name} is {type}, which cannot hold the given {describe(array.dtype, array.shape)}"
        raise InputError(Problem(message, module.source.name))
    return fitted


def input_names(module: Module, chosen: Subgraph) -> dict[Value, str]:
    """Names a subgraph's inputs. Any region may use a name again, so only the entry's values go by theirs alone."""
    try:
        entry: Block | None = entry_block(module, "main")
    except InputError:
        entry = None
    names: dict[Value, str] = {}
    for value in subgraph.free_values(chosen):
        block = subgraph.home_of(value.producer) if value.producer else value.block
        if block is None or block is entry or block is module.op.body:
            names[value] = value.name
        elif function_of(holder := block.region.parent) is holder:
            names[value] = f"{value.name} of @{holder.get('sym_name')}"
        else:
            names[value] = f"{value.name} of {holder.name} at line {module.source.line_of(holder.start)}"
    return names


def typed_inputs(module: Module, names: Mapping[Value, str], given: Mapping[str, Any]) -> dict[Value, Array]:
    return {value: _fitted(module, given[name], value) for value, name in names.items() if name in given}


def entry_block(module: Module, name: str) -> Block:
    functions = module.functions()
    has_graph = any(subgraph.unwrapped(module.op.body))
    if name in functions and not (has_graph and name == "main" and module.is_graph):
        return functions[name].body
    if name == "main":
        public = [op for op in functions.values() if op.get("sym_visibility", "public") == "public"]
        if has_graph and (module.is_graph or not functions):
            return module.op.body
        if len(public) == 1:
            return public[0].body
    known = f"; name one of: {', '.join(list(functions)[:12])}" if functions else ""
    raise InputError(Problem(f"there is no function @{name} to run{known}", module.source.name))


def selected(module: Module, selection: Collection[Op], with_feeders: bool) -> Subgraph:
    """Makes the subgraph of a selection, with what its ops hold, their constants and, if asked for, all feeders."""
    everything = list(module.walk())
    live = set(everything).intersection(selection)
    chosen = {
        member for op in live for member in subgraph.unwrapped(op.children() if subgraph.is_definition(op) else [op])
    }
    chosen = {op for op in chosen if chosen.isdisjoint(op.ancestors()) and not op.has_trait(Trait.GLOBAL)}
    if not chosen:
        raise InputError(Problem("nothing that computes is selected"))
    if holder := next((op.parent for op in everything if op in chosen and op.successors), None):
        # A branch between blocks runs only with all of them.
        if holder.has_trait(Trait.FUNCTION):
            return _whole_function(holder)
        return selected(module, [*chosen, holder], with_feeders)
    used = (value for op in chosen for value in subgraph.uses(op))
    functions = module.functions(next(iter(chosen)))
    ops = with_earlier_effects(chosen, functions) if with_feeders else chosen | subgraph.constant_slice(used)
    homes = dict.fromkeys(subgraph.home_of(op) for op in everything if op in chosen)
    around = (op for home in homes for op in subgraph.unwrapped(home))
    returned = (value for home in homes for value in subgraph.returned_by(home))
    layers, arguments = through_callers(module, ops) if with_feeders else ([], {})
    fed = [*arguments.values(), *(value for op in ops.union(*layers) for value in subgraph.uses(op))]
    loops = _loops_giving(fed) if with_feeders else []
    if loops and not any(op in loops for op, _ in reached(chosen, functions)):  # A recursion has no outermost loop.
        # What a loop carries is known only by running it, and that runs the chosen ops in it and in its callees too.
        inside = {op for op, _ in reached(loops, functions)}
        return selected(module, [*loops, *(chosen - inside)], with_feeders)
    ordered = list(
        dict.fromkeys(op for layer in (*layers, ops) for op in subgraph.topological_order(layer, everything))
    )
    outputs = subgraph.live_outs(dict.fromkeys(op for op in ordered if op in chosen), around, returned)
    watched = {op: memrefs for op in ordered if op in chosen and (memrefs := memrefs_used_by(op))}
    return Subgraph(ordered, outputs, arguments, watched)


def _loops_giving(values: Iterable[Value]) -> list[Op]:
    """Returns the loops whose carried values or induction variables are among some values.

    For an argument that one block passes to another, it returns a branch between those blocks.
    """
    loops: dict[Op, None] = {}
    for value in values:
        if value.producer or not value.block:
            continue
        holder, first = value.block.region.parent, value.block.region.blocks[0]
        if value.block is not first:
            if first.last and first.last.successors:
                loops[first.last] = None
        elif holder.has_trait(Trait.LOOP_LIKE) or (value.type.text == "index" and not holder.has_trait(Trait.FUNCTION)):
            loops[holder] = None
    return list(loops)
