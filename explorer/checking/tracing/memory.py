"""Makes the memrefs that a side is given, and tells what the code around it can see of one afterward."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ir.builtin.layouts import StridedLayout
from ir.builtin.types import Type
from ir.dialects.traits import Trait
from kernels.algebra.affine import as_tensor
from kernels.algebra.arrays import stack
from kernels.definitions.memory import Buffer, MemRef
from kernels.definitions.memref_types import element_of, holding
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import Shape, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import listening, undefined_where

_OFFSET = 3  # A dynamic offset gets this value.


class Home(NamedTuple):
    """A Home is a buffer that outlives a side: an argument or a global."""

    role: Hashable
    name: str
    type: Type


@dataclass(frozen=True)
class Aliasing:
    """An Aliasing says which buffer a memref is a view of. It has no `home` if the side allocated that."""

    home: Home | None
    placement: Tensor  # This holds its offset and its strides.
    is_constant: bool
    is_open: bool  # The IR leaves it open whether this is a copy.
    is_on_stack: bool
    is_returned: bool  # Otherwise code that we do not run goes on to use it, and may free it.

    def __str__(self) -> str:
        if self.home:
            return f"a view of {self.home.name}"
        return "a constant" if self.is_constant else "on the stack" if self.is_on_stack else "a new buffer"


def is_modelled(type: Type) -> bool:
    """Says whether we can hold a memref of a type."""
    try:
        element_of(type)
    except Unsupported:
        return False
    return not isinstance(type.layout, str)


def given_memref(type: Type, x: Tensor) -> MemRef:
    """Puts a tensor in a memref as a caller might, with gaps wherever its layout is dynamic."""
    shape = x.shape[: x.rank - len(element_of(type)[1])]
    return holding(type, x, is_global=True, symbols=_symbols(type, shape))


def with_gaps(type: Type, traced: TracedValue) -> TracedValue:
    """Lays an input out anew if its layout is dynamic, since dense strides would hide code that ignores them."""
    if isinstance(traced, MemRef) and _symbols(type, traced.shape):
        return given_memref(type, traced.read("an input"))
    return traced


def _symbols(type: Type, shape: Shape) -> list[int]:
    """Chooses the dynamic offset and strides of a layout. Each stride steps over all that the others reach."""
    layout = type.layout
    if not isinstance(layout, StridedLayout) or len(layout.strides) != len(shape):
        return []
    strides = [stride or 0 for stride in layout.strides]
    if min(strides, default=0) < 0:
        return []
    for axis in reversed(range(len(shape))):
        if layout.strides[axis] is None:
            strides[axis] = 2 + sum(stride * max(size - 1, 0) for size, stride in zip(shape, strides, strict=True))
    stated = layout.offset, *layout.strides
    return [number for number, known in zip((_OFFSET, *strides), stated, strict=True) if known is None]


def final_contents(traced: TracedValue, has_returned: bool = False) -> TracedValue:
    """Returns a memref's elements, which are undefined once its life has ended. Any other value is left as it is."""
    if not isinstance(traced, MemRef):
        return traced
    if has_returned and _is_on_stack(traced.buffer.storage):
        return undefined_where(lambda: constant(True), traced.read("a result"), "its buffer was on the stack")
    if (is_freed := traced.buffer.when_freed()) is None:
        return traced.read("a result")
    with listening(None):  # Only a use of it would be a fault.
        contents = traced.read("a result")
    return undefined_where(lambda: is_freed, contents, "its buffer has been freed")


def aliasing_of(ref: MemRef, homes: Mapping[Buffer, Home], is_returned: bool) -> Aliasing:
    storage = ref.buffer.storage
    strides = [stride if size > 1 else 0 for size, stride in zip(ref.shape, ref.strides, strict=True)]
    numbers = [ref.buffer.byte_offset, ref.offset, *strides] if all(ref.shape) else [0]
    placement = stack(list(map(as_tensor, numbers)), 0)
    home, is_on_stack = homes.get(storage), _is_on_stack(storage)
    return Aliasing(home, placement, storage.is_constant, storage.may_be_alias, is_on_stack, is_returned)


def _is_on_stack(storage: Buffer) -> bool:
    owner = storage.owner
    return owner is not None and not owner.has_trait(Trait.GLOBAL) and not owner.has_trait(Trait.FUNCTION)
