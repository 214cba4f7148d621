"""A TensorList becomes one tensor of all its elements.

Between steps, `TensorListFromTensor` marks a list whose tensor is known. Each rule moves that mark past one op.
"""

from typing import Any

from explorer.rewriting.packs.common import bodies, is_stateless, yielded
from explorer.rules import New, NoMatch, Op, Survey, Type, Value, op, require, rule
from ir.attributes import Attribute
from ir.core import Block

_MARK = "tf.TensorListFromTensor"
_KNOWN = op(_MARK, "buffer", "_")
_RESIZERS = ("tf.TensorListPushBack", "tf.TensorListPopBack", "tf.TensorListResize")


def _marked(new: New, buffer: Value, type: Type) -> Value:
    sizes = new.constant(-1) if buffer.type.shape is None else [-1 if n is None else n for n in buffer.type.shape[1:]]
    return new(_MARK, buffer, sizes, types=[type])


def _buffer_of(value: Value) -> Value | None:
    return value.producer.operands[0] if value.producer and value.producer.name == _MARK else None


def _with_length(buffer: Value, length: int | None) -> Type:
    return Type.tensor(buffer.type.shape and [length, *buffer.type.shape[1:]], buffer.type.element)


def _element_type(maker: Op, survey: Survey) -> Type:
    """As the list's type or its `element_shape` states it, or else as the first item put into it has it."""
    stated = maker.results[0].type.element.partition("<")[2][:-1]
    types = [Type.of(stated)] if stated else []
    if types and (source := maker.operands[0].producer) and getattr(sizes := source.get("value"), "ndim", 0) == 1:
        types.append(Type.tensor([None if size < 0 else int(size) for size in sizes], types[0].element))
    lists = list(maker.results)
    for value in lists:
        for user in value.users:
            if user.name in ("tf.TensorListSetItem", "tf.TensorListPushBack"):
                types.append(user.operands[-1].type)
            elif "While" in user.name:
                inner = bodies(user, survey)[-1].arguments[user.operands.index(value) :][:1]
                lists += [argument for argument in inner if argument not in lists]
    if known := next((type for type in types if type.is_static and type.dtype), None):
        return known
    raise NoMatch("nothing gives the elements a static shape and a type of number")


@rule(op("tf.TensorListReserve tf.EmptyTensorList", "_", "count"))
def list_as_zeros(root: Op, count: Value, new: New, survey: Survey) -> Value:
    element = _element_type(root, survey)
    length = new("tf.Reshape", count, [1]) if "Reserve" in root.name else new.constant([0])
    shape = new("tf.ConcatV2", length, list(element.shape or ()), new.constant(0)) if element.shape else length
    zeros = new("tf.Fill", shape, new.constant(0, element.element))
    zeros.type = zeros.type if zeros.type.is_static else Type.tensor([None, *(element.shape or ())], element.element)
    return _marked(new, zeros, root.results[0].type)


@rule(op("tf.TensorListSetItem", _KNOWN, "at", "item"))
def set_item_in_buffer(root: Op, buffer: Value, at: Value, item: Value, new: New) -> Value:
    require(not root.get("resize_if_index_out_of_bounds"), "it may grow the list")
    at, rows = new("tf.Reshape", at, [1, 1]), new("tf.ExpandDims", item, new.constant(0))
    return _marked(new, new("tf.TensorScatterUpdate", buffer, at, rows, types=[buffer.type]), root.results[0].type)


@rule(op("tf.TensorListGetItem tf.TensorListGather", _KNOWN, "at", "_"))
def get_items_from_buffer(buffer: Value, at: Value, new: New) -> Any:
    return new("tf.GatherV2", buffer, at, new.constant(0))


@rule(op("tf.TensorListStack", _KNOWN, "_"))
def stack_is_the_buffer(root: Op, buffer: Value, new: New) -> Any:
    return buffer if buffer.type == root.results[0].type else new("tf.Cast", buffer, types=[root.results[0].type])


@rule(op("tf.TensorListLength", _KNOWN))
def length_of_buffer(buffer: Value, new: New) -> Any:
    return new("tf.GatherV2", new("tf.Shape", buffer), new.constant(0), new.constant(0))


@rule(op("tf.TensorListPushBack", _KNOWN, "item"))
def push_onto_buffer(root: Op, buffer: Value, item: Value, new: New) -> Value:
    longer = new("tf.ConcatV2", buffer, new("tf.ExpandDims", item, new.constant(0)), new.constant(0))
    return _marked(new, longer, root.results[0].type)


@rule(op("tf.TensorListPopBack", _KNOWN, "_"))
def pop_from_buffer(root: Op, buffer: Value, new: New) -> Any:
    rest, last = (
        new("tf.StridedSlice", buffer, [begin], [end], [1], shrink_axis_mask=shrinks)
        for begin, end, shrinks in ((0, -1, 0), (-1, 0, 1))
    )
    return [_marked(new, rest, root.results[0].type), last]


def _takes_a_known_list(op: Op) -> bool:
    return any(map(_buffer_of, op.operands))


def _may_resize(block: Block) -> bool:
    """Nothing is known of what a call or a nested loop does to a list."""
    ops = (member for inner in block for member in inner.walk() if member is not block.last)
    return any(
        op.name in _RESIZERS or op.get("resize_if_index_out_of_bounds") or not op.name.startswith("tf.TensorList")
        for op in ops
        if any("variant" in value.type.element for value in op.results) and op.name != "tf.Identity"
    )


@rule(op("tf.Identity", _KNOWN))
def pass_list_on(root: Op) -> Value:
    return root.operands[0]


@rule(op("tf.While tf.StatelessWhile tf.WhileRegion", where=_takes_a_known_list))
def carry_buffer_in_loop(root: Op, new: New, survey: Survey) -> Any:
    condition, body = bodies(root, survey)
    require(len(body.arguments) == len(yielded(body)) == len(root.operands), "its body takes other values than it does")
    buffers = {k: buffer for k, value in enumerate(root.operands) if (buffer := _buffer_of(value))}
    types = {k: _with_length(buffer, None) if _may_resize(body) else buffer.type for k, buffer in buffers.items()}

    def as_lists(values: list[Value], like: list[Value]) -> list[Value]:
        return [_marked(new, value, like[k].type) if k in buffers else value for k, value in enumerate(values)]

    def types_for(values: list[Value]) -> list[Type]:
        return [types.get(k, value.type) for k, value in enumerate(values)]

    starts = [buffers.get(k, value) for k, value in enumerate(root.operands)]
    options = {"is_stateless": is_stateless(root), "parallel_iterations": root.get("parallel_iterations", 10)}
    loop = new("tf.WhileRegion", *starts, types=types_for(root.results), shape_invariant=Attribute("unit"), **options)
    with new.region(loop, types_for(condition.arguments)) as arguments:
        new("tf.Yield", new.inline(condition, as_lists(arguments, condition.arguments))[0], types=[])
    with new.region(loop, types_for(body.arguments)) as arguments:
        results = new.inline(body, as_lists(arguments, body.arguments))
        for k, type in types.items():
            sizes = [-1 if n is None else n for n in type.shape[1:]] if type.shape else new.constant(-1)
            results[k] = new("tf.TensorListStack", results[k], sizes, types=[type])
        new("tf.Yield", *results, types=[])
    return as_lists(loop.results if isinstance(loop, Op) else [loop], root.results)
