"""Turn each TensorList into a tensor.

Between steps, `TensorListFromTensor` marks a list whose tensor is known. Each rule moves that mark past one op.
"""

from typing import Any

from explorer.rewriting.packs.parts.common import BRANCHES, CALLS, bodies, in_sight, is_stateless, yielded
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
    if not (known := next((type for type in types if type.is_static and type.dtype), None)):
        raise NoMatch("nothing gives the elements a static shape and a type of number")
    require(all(map(known.is_compatible, types)), "its elements differ in shape")
    return known


def _require_a_row(buffer: Value, item: Value) -> None:
    require(item.type.admits(buffer.type.shape and buffer.type.shape[1:]), "the item has another shape than the rest")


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
    _require_a_row(buffer, item)
    at, rows = new("tf.Reshape", at, [1, 1]), new("tf.ExpandDims", item, new.constant(0))
    return _marked(new, new("tf.TensorScatterUpdate", buffer, at, rows, types=[buffer.type]), root.results[0].type)


@rule(op("tf.TensorListScatterIntoExistingList", _KNOWN, "rows", "at"))
def scatter_into_buffer(root: Op, buffer: Value, rows: Value, at: Value, new: New) -> Value:
    require(
        _with_length(rows, None).is_compatible(_with_length(buffer, None)), "the rows have another shape than the rest"
    )
    changed = new("tf.TensorScatterUpdate", buffer, new("tf.Reshape", at, [-1, 1]), rows, types=[buffer.type])
    return _marked(new, changed, root.results[0].type)


@rule(op("tf.TensorListElementShape", _KNOWN))
def element_shape_of_buffer(root: Op, buffer: Value, new: New) -> Value:
    sizes = buffer.type.shape and buffer.type.shape[1:]
    require(sizes is not None and None not in sizes, "its elements' shape is not static")
    return new.constant(sizes, root.results[0].type.element)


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
    _require_a_row(buffer, item)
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


@rule(op(f"{CALLS} {BRANCHES}", where=_takes_a_known_list))
def follow_list_into_functions(root: Op, new: New, survey: Survey) -> Any:
    return in_sight(root, new, survey)


@rule(op("tf.IfRegion tf.CaseRegion", "selector"))
def yield_buffer_from_branches(root: Op, selector: Value, new: New, survey: Survey) -> Any:
    blocks, types = bodies(root, survey), dict[int, Type]()
    require(
        all(len(yielded(block)) == len(root.results) for block in blocks), "a branch yields other values than it has"
    )
    for k, column in enumerate(zip(*map(yielded, blocks), strict=True)):
        buffers = [buffer for value in column if (buffer := _buffer_of(value))]
        if len(buffers) == len(blocks) and len({_with_length(buffer, None) for buffer in buffers}) == 1:
            types[k] = (
                buffers[0].type if len({buffer.type for buffer in buffers}) == 1 else _with_length(buffers[0], None)
            )
    require(types, "no result is a known list in every branch")
    branch = new(
        root.name, selector, types=[types.get(k, v.type) for k, v in enumerate(root.results)], **root.attributes
    )
    for block in blocks:
        with new.region(branch):
            values = new.inline(block, [])
            new("tf.Yield", *(_buffer_of(value) if k in types else value for k, value in enumerate(values)), types=[])
    results = branch.results if isinstance(branch, Op) else [branch]
    return [_marked(new, value, root.results[k].type) if k in types else value for k, value in enumerate(results)]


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
