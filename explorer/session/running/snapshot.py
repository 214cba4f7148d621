"""Clones the part of a module that a run needs, so that another thread can read it while the module is stepped."""

from copy import copy
from dataclasses import replace

from ir.analysis.calls import callees
from ir.analysis.memory import globals_used_by
from ir.analysis.subgraph import Subgraph, is_wrapper
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from ir.module import Module, clone_tree, gc_paused


class Snapshot:
    """A Snapshot is a private module with clones of a subgraph's ops and of the functions that they call.

    Lowering also looks at the ops around those, at the producers of their operands, at the readers of their
    variables, at globals and at meshes. These get shallow clones, whose blocks hold only what is cloned for another
    reason, in no particular order. So the cost follows the subgraph, and not the module.
    """

    def __init__(self, module: Module, subgraph: Subgraph) -> None:
        """Reads the module, so it must be called on the thread that owns it."""
        self._ops: dict[Op, Op] = {}
        self._values: dict[Value, Value] = {}
        with gc_paused():
            deep, shallow = _needed_ops(module, subgraph)
            self._clone(deep, shallow)
            self.module = Module(
                self._ops[module.op],
                module.source,
                module.syntax,
                name=module.name,
                dialects=module.dialects,
                lookup=module.lookup,
            )
            self.subgraph = Subgraph(
                [self._ops[op] for op in subgraph.ops],
                [self.clone_of(value) for value in subgraph.outputs],
                {self.clone_of(argument): self.clone_of(passed) for argument, passed in subgraph.arguments.items()},
                {self._ops[op]: list(map(self.clone_of, memrefs)) for op, memrefs in subgraph.watched.items()},
            )
            self.original_ops = {clone: op for op, clone in self._ops.items()}
            self.original_values = {clone: value for value, clone in self._values.items()}

    def clone_of(self, value: Value) -> Value:
        """Returns the clone of a value, which stands alone if its definition was not needed."""
        if value not in self._values:
            self._values[value] = Value(value.type, value.name)
        return self._values[value]

    def find_clone(self, op: Op) -> Op | None:
        return self._ops.get(op)

    def original_of(self, subgraph: Subgraph) -> Subgraph:
        """Maps a subgraph of the snapshot back to the module."""
        values = self.original_values
        return replace(
            subgraph,
            ops=[self.original_ops[op] for op in subgraph.ops],
            outputs=[values[value] for value in subgraph.outputs],
            arguments={values[argument]: values[passed] for argument, passed in subgraph.arguments.items()},
            watched={self.original_ops[op]: [values[v] for v in memrefs] for op, memrefs in subgraph.watched.items()},
        )

    def _clone(self, deep: dict[Op, None], shallow: dict[Op, None]) -> None:
        blocks: dict[Block, Block] = {}
        # An op inside a deep clone comes with it, and needs no clone of its own.
        is_inside: dict[Op | None, bool] = {None: False}

        def is_in_deep_clone(op: Op | None) -> bool:
            if op and op not in is_inside:
                is_inside[op] = op in deep or is_in_deep_clone(op.parent)
            return is_inside[op]

        def place(op: Op) -> None:
            parent = op.parent
            if op in self._ops or is_in_deep_clone(parent):
                return
            if parent:
                place(parent)
            if op in deep or not op.regions:
                clone = clone_tree(op, self._ops, self._values)
            else:
                clone = self._clone_shallowly(op, blocks)
            if op.block:
                blocks[op.block].append(clone)

        for op in (*deep, *shallow):
            place(op)
        for op, clone in self._ops.items():
            clone.set_operands(map(self.clone_of, op.operands))

    def _clone_shallowly(self, op: Op, blocks: dict[Block, Block]) -> Op:
        """Clones an op with its regions, blocks and arguments, but with none of the ops in them."""
        clone = self._ops[op] = copy(op)
        clone.operands, clone.results, clone.regions = [], [], ()
        for result in op.results:
            self._values[result] = clone.add_result(result.type, result.name)
        for region in op.regions:
            new_region = clone.add_region()
            new_region.is_dataflow = region.is_dataflow
            for block in region.blocks:
                blocks[block] = new_region.add_block(block.label)
                for argument in block.arguments:
                    blocks[block].add_argument(self.clone_of(argument))
        return clone


def _needed_ops(module: Module, subgraph: Subgraph) -> tuple[dict[Op, None], dict[Op, None]]:
    """Returns the ops to clone with all that they hold, and those that need only a shallow clone."""
    functions = module.functions(next(iter(subgraph.ops), None))
    deep, shallow = dict.fromkeys(subgraph.ops), {module.op: None}
    pending, seen = list(deep), set[Value]()

    def need_whole(op: Op) -> None:
        if op not in deep:
            deep[op] = None
            pending.append(op)

    def need_definition(value: Value) -> None:
        if value in seen:
            return
        seen.add(value)
        if value.producer and is_wrapper(value.producer):  # The value really comes from inside it.
            need_whole(value.producer)
        elif value.producer:
            shallow[value.producer] = None
        elif value.block:
            shallow[value.block.region.parent] = None
        if value.type.is_resource:  # A variable may have its type only from what reads it.
            shallow.update(dict.fromkeys(value.users))

    for value in (*subgraph.outputs, *subgraph.arguments, *subgraph.arguments.values()):
        need_definition(value)
    # A fault in what a function returns is an error, and in any other output only a warning.
    shallow |= {user: None for value in subgraph.outputs for user in value.users if user.has_trait(Trait.RETURN_LIKE)}
    while pending:
        outermost = pending.pop()
        wrapper = outermost.parent
        while wrapper and is_wrapper(wrapper):  # An op waits for the control operands of the islands around it.
            for value in wrapper.operands:
                need_definition(value)
            wrapper = wrapper.parent
        for op in outermost.walk() if outermost.regions else (outermost,):
            for value in op.operands:
                need_definition(value)
            for name in callees(op):
                if name in functions:
                    need_whole(functions[name])
    shallow.update(dict.fromkeys(globals_used_by(op for outermost in deep for op in outermost.walk())))
    holders = dict.fromkeys(holder for op in deep for holder in op.ancestors() if holder.has_trait(Trait.MODULE))
    if not module.is_graph:  # A GraphDef has no meshes, and all its nodes are at the top.
        for holder in holders:
            shallow.update(dict.fromkeys(op for op in holder.children() if op.has_trait(Trait.MESH)))
    return deep, shallow
