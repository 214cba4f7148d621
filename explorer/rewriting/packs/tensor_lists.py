"""Turn each TensorList into a tensor.

Between steps, `TensorListFromTensor` marks a list whose tensor is known. Each rule moves that mark past one op.
The mark keeps the `element_shape` that the list was made with. Unless that is static, a list may take items of several
shapes, which no tensor can hold.
"""

from collections.abc import Sequence
from typing import Any

from explorer.rewriting.packs.parts.common import (
    BRANCHES,
    CALLS,
    LOOPS,
    bodies,
    in_sight,
    is_stateless,
    known,
    loop_bodies,
    yielded,
)
from explorer.rewriting.packs.parts.list_history import history_of
from explorer.rules import New, NoMatch, Op, Survey, Type, Value, op, require, rule
from ir.builtin.attributes import Attribute

_MARK = "tf.TensorListFromTensor"
_KNOWN = op(_MARK, "buffer", "stated")


def _marked(new: New, buffer: Value, stated: Any, type: Type) -> Value:
    return new(_MARK, buffer, stated, types=[type])


def _stated_of(marked: Value) -> Value:
    assert marked.producer
    return marked.producer.operands[1]


def _static_sizes(stated: Value) -> list[int] | None:
    """An `element_shape`, if it is a constant with no open size."""
    sizes = known(stated)
    return sizes.tolist() if sizes is not None and sizes.ndim == 1 and (sizes >= 0).all() else None


def _row_of(rows: Value) -> Type:
    return Type.tensor(rows.type.shape and rows.type.shape[1:], rows.type.element)


def _buffer_of(value: Value) -> Value | None:
    return value.producer.operands[0] if value.producer and value.producer.name == _MARK else None


def _with_length(buffer: Value, length: int | None) -> Type:
    return Type.tensor(buffer.type.shape and [length, *buffer.type.shape[1:]], buffer.type.element)


def _element_type(maker: Op, survey: Survey) -> Type:
    """As the list's type or its `element_shape` states it, or else as the first item put into it has it."""
    stated = maker.results[0].type.element.partition("<")[2][:-1]
    types = [Type.of(stated)] if stated else []
    if types and (sizes := known(maker.operands[0])) is not None and sizes.ndim == 1:
        types.append(Type.tensor([None if size < 0 else int(size) for size in sizes], types[0].element))
    lists = list(maker.results)
    for value in lists:
        for user in value.users:
            if user.name in ("tf.TensorListSetItem", "tf.TensorListPushBack"):
                types.append(user.operands[-1].type)
            elif "While" in user.name:
                inner = bodies(user, survey)[-1].arguments[user.operands.index(value) :][:1]
                lists += [argument for argument in inner if argument not in lists]
    if not (element := next((type for type in types if type.is_static and type.dtype), None)):
        raise NoMatch("nothing gives the elements a static shape and a type of number")
    require(all(map(element.is_compatible, types)), "its elements differ in shape")
    return element


def _require_rows(change: Op, buffer: Value, stated: Value) -> None:
    """A static `element_shape` makes an item of another shape an error. Without one, the types must rule it out."""
    if change.name == "tf.TensorListPopBack":
        return
    row = _row_of(buffer)
    item = _row_of(change.operands[1]) if "Scatter" in change.name else change.operands[-1].type
    require(row.is_compatible(item), "the item has another shape than the rest", change)
    is_sure = (row.is_static and item.is_static) or _static_sizes(stated) is not None
    require(is_sure, "the item may have another shape than the rest", change)


@rule(op("tf.TensorListReserve tf.EmptyTensorList", "stated", "count"))
def list_as_zeros(root: Op, stated: Value, count: Value, new: New, survey: Survey) -> Value:
    element = _element_type(root, survey)
    length = new("tf.Reshape", count, [1]) if "Reserve" in root.name else new.constant([0])
    shape = new("tf.ConcatV2", length, list(element.shape or ()), new.constant(0)) if element.shape else length
    zeros = new("tf.Fill", shape, new.constant(0, element.element))
    zeros.type = zeros.type if zeros.type.is_static else Type.tensor([None, *(element.shape or ())], element.element)
    return _marked(new, zeros, stated, root.results[0].type)


@rule(op("tf.TensorListSetItem", _KNOWN, "at", "item"))
def set_item_in_buffer(root: Op, buffer: Value, stated: Value, at: Value, item: Value, new: New) -> Value:
    require(not root.get("resize_if_index_out_of_bounds"), "it may grow the list")
    _require_rows(root, buffer, stated)
    at, rows = new("tf.Reshape", at, [1, 1]), new("tf.ExpandDims", item, new.constant(0))
    changed = new("tf.TensorScatterUpdate", buffer, at, rows, types=[buffer.type])
    return _marked(new, changed, stated, root.results[0].type)


@rule(op("tf.TensorListScatterIntoExistingList", _KNOWN, "rows", "at"))
def scatter_into_buffer(root: Op, buffer: Value, stated: Value, rows: Value, at: Value, new: New) -> Value:
    _require_rows(root, buffer, stated)
    places, length = known(at), buffer.type.shape[0] if buffer.type.shape else None
    require(places is not None and length is not None and (places < length).all(), "it may grow the list")
    require(len(set(places.flat)) == places.size, "it repeats an index, and a scatter need not keep the last item")
    changed = new("tf.TensorScatterUpdate", buffer, new("tf.Reshape", at, [-1, 1]), rows, types=[buffer.type])
    return _marked(new, changed, stated, root.results[0].type)


@rule(op("tf.TensorListElementShape", _KNOWN))
def element_shape_of_buffer(root: Op, stated: Value, new: New) -> Value:
    sizes = _static_sizes(stated)
    require(sizes is not None, "the shape that it was made with is not static")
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
def push_onto_buffer(root: Op, buffer: Value, stated: Value, item: Value, new: New) -> Value:
    _require_rows(root, buffer, stated)
    longer = new("tf.ConcatV2", buffer, new("tf.ExpandDims", item, new.constant(0)), new.constant(0))
    return _marked(new, longer, stated, root.results[0].type)


@rule(op("tf.TensorListPopBack", _KNOWN, "_"))
def pop_from_buffer(root: Op, buffer: Value, stated: Value, new: New) -> Any:
    rest, last = (
        new("tf.StridedSlice", buffer, [begin], [end], [1], shrink_axis_mask=shrinks)
        for begin, end, shrinks in ((0, -1, 0), (-1, 0, 1))
    )
    return [_marked(new, rest, stated, root.results[0].type), last]


def _takes_a_known_list(op: Op) -> bool:
    return any(map(_buffer_of, op.operands))


def _may_resize(change: Op) -> bool:
    return change.name != "tf.TensorListSetItem" or bool(change.get("resize_if_index_out_of_bounds"))


def _shared_element_shape(lists: Sequence[Value], branch: Op) -> Any:
    """What the lists of all its bodies were made with, as an array or a value from outside it. None if they differ."""
    first, *others = stated = [_stated_of(value) for value in lists]
    arrays = [known(value) for value in stated]
    if all(array is not None for array in arrays):
        return arrays[0] if all(array.tolist() == arrays[0].tolist() for array in arrays) else None
    is_outside = not first.producer or branch not in first.producer.ancestors()
    return first if is_outside and all(other is first for other in others) else None


@rule(op(f"{CALLS} {BRANCHES}", where=_takes_a_known_list))
def follow_list_into_functions(root: Op, new: New, survey: Survey) -> Any:
    return in_sight(root, new, survey)


@rule(op("tf.IfRegion tf.CaseRegion", "selector"))
def yield_buffer_from_branches(root: Op, selector: Value, new: New, survey: Survey) -> Any:
    blocks, types, stated = bodies(root, survey), dict[int, Type](), dict[int, Any]()
    require(
        all(len(yielded(block)) == len(root.results) for block in blocks), "a branch yields other values than it has"
    )
    for k, column in enumerate(zip(*map(yielded, blocks), strict=True)):
        buffers = [buffer for value in column if (buffer := _buffer_of(value))]
        if len(buffers) < len(blocks) or len({_with_length(buffer, None) for buffer in buffers}) > 1:
            continue
        stated[k] = _shared_element_shape(column, root)
        if stated[k] is not None:
            are_alike = len({buffer.type for buffer in buffers}) == 1
            types[k] = buffers[0].type if are_alike else _with_length(buffers[0], None)
    require(types, "no result is a known list in every branch")
    branch = new(
        root.name, selector, types=[types.get(k, v.type) for k, v in enumerate(root.results)], **root.attributes
    )
    for block in blocks:
        with new.region(branch):
            values = new.inline(block, [])
            new("tf.Yield", *(_buffer_of(value) if k in types else value for k, value in enumerate(values)), types=[])
    results = branch.results if isinstance(branch, Op) else [branch]
    return [
        _marked(new, value, stated[k], root.results[k].type) if k in types else value for k, value in enumerate(results)
    ]


@rule(op("tf.Identity", _KNOWN))
def pass_list_on(root: Op) -> Value:
    return root.operands[0]


def _row_sizes(new: New, buffer: Value) -> Any:
    """A list that may be empty can be stacked only if it is told all the sizes of an item."""
    if (row := _row_of(buffer)).is_static:
        return list(row.shape or ())
    return new("tf.StridedSlice", new("tf.Shape", buffer), [1], [0], [1], end_mask=1)


@rule(op(LOOPS, where=_takes_a_known_list))
def carry_buffer_in_loop(root: Op, new: New, survey: Survey) -> Any:
    condition, body = loop_bodies(root, survey)
    buffers = {k: buffer for k, value in enumerate(root.operands) if (buffer := _buffer_of(value))}
    stated, types = {k: _stated_of(root.operands[k]) for k in buffers}, dict[int, Type]()
    for k, buffer in buffers.items():
        origin, changes = history_of(yielded(body)[k], survey)
        require(origin is body.arguments[k], "the loop may trade its list for another")
        for change in changes:
            _require_rows(change, buffer, stated[k])
        types[k] = _with_length(buffer, None) if any(map(_may_resize, changes)) else buffer.type

    def as_lists(values: list[Value], like: list[Value]) -> list[Value]:
        return [
            _marked(new, value, stated[k], like[k].type) if k in buffers else value for k, value in enumerate(values)
        ]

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
            results[k] = new("tf.TensorListStack", results[k], _row_sizes(new, arguments[k]), types=[type])
        new("tf.Yield", *results, types=[])
    return as_lists(loop.results if isinstance(loop, Op) else [loop], root.results)
