"""Lowers a region by following its branches on the host, one block after another."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from ir.analysis.subgraph import returned_by
from ir.core import Block, Op, Value
from kernels.definitions.context import LoweringContext, RegionTracer
from kernels.definitions.jumps import Jump
from kernels.definitions.unrolling import uniform_branch
from kernels.definitions.values import TracedValue
from kernels.lowering import limits
from kernels.lowering.errors import LoweringError
from kernels.lowering.scope import Scope
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.runtime.cancellation import raise_if_cancelled


class BlockTracer(RegionTracer, Protocol):
    """A BlockTracer is the part of the tracer that blocks need."""

    scope: Scope

    def lookup(self, value: Value) -> TracedValue: ...
    def run_block(self, block: Block) -> None: ...
    def jump_of(self, terminator: Op) -> Jump: ...
    def end_stage(self, op: Op) -> None: ...


def follow_branches(tracer: BlockTracer, entry: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]:
    """Lowers the blocks on the path that the host takes, and returns the operands of the terminator that ends it."""
    block, visits = entry, Counter[Block]()
    for _ in range(limits.MAX_ITERATIONS):
        raise_if_cancelled()
        bind(tracer, block.arguments, arguments)
        terminator = block.last
        if visits[block] and terminator:
            with tracer.scope.iteration(terminator, visits[block]):
                tracer.run_block(block)
        else:
            tracer.run_block(block)
        if terminator is None or not terminator.successors:
            return [tracer.lookup(value) for value in returned_by(block)]
        visits[block] += 1
        jump, context = tracer.jump_of(terminator), LoweringContext(terminator, tracer)
        taken = jump.successors[uniform_branch(context, jump.selector, len(jump.successors)) if jump.selector else 0]
        block = successor_of(terminator, taken.number)
        arguments = [tracer.lookup(value) for value in terminator.operands[taken.operands]]
        tracer.host.end_iteration()
    raise Unsupported(limits.TOO_MANY_ITERATIONS)


def bind(tracer: BlockTracer, values: Sequence[Value], traced: Sequence[TracedValue]) -> None:
    if len(traced) != len(values):
        raise ShapeError(f"the body takes {len(values)} arguments, but is given {len(traced)}")
    tracer.scope.values.update(zip(values, traced, strict=True))


def successor_of(terminator: Op, number: int) -> Block:
    assert terminator.block
    label = terminator.successors[number]
    for block in terminator.block.region.blocks:
        if block.label == label:
            return block
    raise LoweringError(terminator, f"there is no block {label}", is_invalid=True)
