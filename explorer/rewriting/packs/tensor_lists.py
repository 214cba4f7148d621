"""Turn each TensorList into a tensor.

Between steps, `TensorListFromTensor` serves as a cast from a list's buffer to the list, as in a dialect conversion.
Each rule moves that cast past one op. The cast keeps the `element_shape` that the list was made with. Unless that is
static, a list may take items of several shapes, which no tensor can hold.
"""

from collections.abc import Sequence
from typing import Any

from explorer.rewriting.utils.constants import constant_or_none
from explorer.rewriting.utils.control_flow import (
    BRANCHES,
    CALLS,
    LOOPS,
    bodies,
    inline_callees,
    is_stateless,
    loop_bodies,
    results_of,
    yielded,
)
from explorer.rewriting.utils.list_origins import origin_of
from explorer.rules import New, NoMatch, Op, Survey, Type, Value, op, require, rule
from ir.builtin.attributes import Attribute

_CAST = "tf.TensorListFromTensor"
_WHILE_LOOPS = f"{LOOPS} tf.StatelessWhileRegion tf.XlaWhile".split()
_LOWERED_LIST = op(_CAST, "buffer", "element_shape")


def _as_list(new: New, buffer: Value, element_shape: Any, type: Type) -> Value:
    return new(_CAST, buffer, element_shape, types=[type])


def _element_shape_of(lowered_list: Value) -> Value:
    assert lowered_list.producer
    return lowered_list.producer.operands[1]


def _static_sizes(element_shape: Value) -> list[int] | None:
    """Returns an `element_shape`, if it is a constant with no dynamic size."""
    sizes = constant_or_none(element_shape)
    return sizes.tolist() if sizes is not None and sizes.ndim == 1 and (sizes >= 0).all() else None


def _row_type(rows: Value) -> Type:
    return Type.tensor(rows.type.shape and rows.type.shape[1:], rows.type.element)


def _buffer_of(value: Value) -> Value | None:
    """Returns the buffer that a list was cast from, or None if it is no such list."""
    return value.producer.operands[0] if value.producer and value.producer.name == _CAST else None


def _with_length(buffer: Value, length: int | None) -> Type:
    return Type.tensor(buffer.type.shape and [length, *buffer.type.shape[1:]], buffer.type.element)


def _element_type(creator: Op, survey: Survey) -> Type:
    """Infers the type of a list's items from its own type or its `element_shape`, or else from the first item added."""
    types = _declared_item_types(creator) + _added_item_types(creator, survey)
    element = next((type for type in types if type.is_static and type.dtype), None)
    if element is None:
        raise NoMatch("nothing gives the elements a static shape and a type of number")
    require(all(map(element.is_compatible, types)), "its elements differ in shape")
    return element


def _declared_item_types(creator: Op) -> list[Type]:
    subtype_text = creator.results[0].type.element.partition("<")[2][:-1]
    if not subtype_text:
        return []
    subtype = Type.of(subtype_text)
    sizes = constant_or_none(creator.operands[0])
    if sizes is None or sizes.ndim != 1:
        return [subtype]
    return [subtype, Type.tensor([None if size < 0 else int(size) for size in sizes], subtype.element)]


def _added_item_types(creator: Op, survey: Survey) -> list[Type]:
    """Returns the types of the items that are added to a new list, directly or in the loops that carry it."""
    types = []
    aliases = list(creator.results)
    for value in aliases:
        for user in value.users:
            if user.name in ("tf.TensorListSetItem", "tf.TensorListPushBack"):
                types.append(user.operands[-1].type)
            elif user.name in _WHILE_LOOPS:
                arguments = bodies(user, survey)[-1].arguments
                position = user.operands.index(value)
                if position < len(arguments) and arguments[position] not in aliases:
                    aliases.append(arguments[position])
    return types


def _require_uniform_rows(update: Op, buffer: Value, element_shape: Value) -> None:
    """Refuses an update that may add an item of another shape. A static `element_shape` makes that an error anyway."""
    if update.name == "tf.TensorListPopBack":
        return
    row = _row_type(buffer)
    item = _row_type(update.operands[1]) if "Scatter" in update.name else update.operands[-1].type
    require(row.is_compatible(item), "the item has another shape than the rest", update)
    is_guaranteed = (row.is_static and item.is_static) or _static_sizes(element_shape) is not None
    require(is_guaranteed, "the item may have another shape than the rest", update)


@rule(op("tf.TensorListReserve tf.EmptyTensorList", "element_shape", "count"))
def list_as_zeros(root: Op, element_shape: Value, count: Value, new: New, survey: Survey) -> Value:
    element = _element_type(root, survey)
    length = new("tf.Reshape", count, [1]) if "Reserve" in root.name else new.constant([0])
    item_shape = list(element.shape or ())
    shape = new("tf.ConcatV2", length, item_shape, new.constant(0)) if item_shape else length
    zeros = new("tf.Fill", shape, new.constant(0, element.element))
    if not zeros.type.is_static:
        zeros.type = Type.tensor([None, *item_shape], element.element)
    return _as_list(new, zeros, element_shape, root.results[0].type)


@rule(op("tf.TensorListSetItem", _LOWERED_LIST, "at", "item"))
def set_item_in_buffer(root: Op, buffer: Value, element_shape: Value, at: Value, item: Value, new: New) -> Value:
    require(not root.get("resize_if_index_out_of_bounds"), "it may grow the list")
    _require_uniform_rows(root, buffer, element_shape)
    at = new("tf.Reshape", at, [1, 1])
    rows = new("tf.ExpandDims", item, new.constant(0))
    updated = new("tf.TensorScatterUpdate", buffer, at, rows, types=[buffer.type])
    return _as_list(new, updated, element_shape, root.results[0].type)


@rule(op("tf.TensorListScatterIntoExistingList", _LOWERED_LIST, "rows", "at"))
def scatter_into_buffer(root: Op, buffer: Value, element_shape: Value, rows: Value, at: Value, new: New) -> Value:
    _require_uniform_rows(root, buffer, element_shape)
    indices = constant_or_none(at)
    length = buffer.type.shape[0] if buffer.type.shape else None
    require(indices is not None and length is not None and (indices < length).all(), "it may grow the list")
    require(len(set(indices.flat)) == indices.size, "it repeats an index, and a scatter need not keep the last item")
    updated = new("tf.TensorScatterUpdate", buffer, new("tf.Reshape", at, [-1, 1]), rows, types=[buffer.type])
    return _as_list(new, updated, element_shape, root.results[0].type)


@rule(op("tf.TensorListElementShape", _LOWERED_LIST))
def element_shape_of_buffer(root: Op, element_shape: Value, new: New) -> Value:
    sizes = _static_sizes(element_shape)
    require(sizes is not None, "the shape that it was made with is not static")
    return new.constant(sizes, root.results[0].type.element)


@rule(op("tf.TensorListGetItem tf.TensorListGather", _LOWERED_LIST, "at", "_"))
def get_items_from_buffer(buffer: Value, at: Value, new: New) -> Any:
    return new("tf.GatherV2", buffer, at, new.constant(0))


@rule(op("tf.TensorListStack", _LOWERED_LIST, "_"))
def stack_is_the_buffer(root: Op, buffer: Value, new: New) -> Any:
    return buffer if buffer.type == root.results[0].type else new("tf.Cast", buffer, types=[root.results[0].type])


@rule(op("tf.TensorListLength", _LOWERED_LIST))
def length_of_buffer(buffer: Value, new: New) -> Any:
    return new("tf.GatherV2", new("tf.Shape", buffer), new.constant(0), new.constant(0))


@rule(op("tf.TensorListPushBack", _LOWERED_LIST, "item"))
def push_onto_buffer(root: Op, buffer: Value, element_shape: Value, item: Value, new: New) -> Value:
    _require_uniform_rows(root, buffer, element_shape)
    longer = new("tf.ConcatV2", buffer, new("tf.ExpandDims", item, new.constant(0)), new.constant(0))
    return _as_list(new, longer, element_shape, root.results[0].type)


@rule(op("tf.TensorListPopBack", _LOWERED_LIST, "_"))
def pop_from_buffer(root: Op, buffer: Value, element_shape: Value, new: New) -> Any:
    rest = new("tf.StridedSlice", buffer, [0], [-1], [1], shrink_axis_mask=0)
    last = new("tf.StridedSlice", buffer, [-1], [0], [1], shrink_axis_mask=1)
    return [_as_list(new, rest, element_shape, root.results[0].type), last]


def _takes_a_lowered_list(op: Op) -> bool:
    return any(map(_buffer_of, op.operands))


def _may_resize(update: Op) -> bool:
    return update.name != "tf.TensorListSetItem" or bool(update.get("resize_if_index_out_of_bounds"))


def _shared_element_shape(lists: Sequence[Value], branch: Op) -> Any:
    """Returns the `element_shape` of all these lists, as an array or a value from outside the branch, or else None."""
    shapes = [_element_shape_of(value) for value in lists]
    arrays = [constant_or_none(shape) for shape in shapes]
    if all(array is not None for array in arrays):
        return arrays[0] if all(array.tolist() == arrays[0].tolist() for array in arrays) else None
    first = shapes[0]
    is_outside = not first.producer or branch not in first.producer.ancestors()
    return first if is_outside and all(shape is first for shape in shapes) else None


@rule(op(f"{CALLS} {BRANCHES}", where=_takes_a_lowered_list))
def follow_list_into_functions(root: Op, new: New, survey: Survey) -> Any:
    return inline_callees(root, new, survey)


@rule(op("tf.IfRegion tf.CaseRegion", "selector"))
def yield_buffer_from_branches(root: Op, selector: Value, new: New, survey: Survey) -> Any:
    """Moves the casts out of a branch, for each result that every region yields as a cast of a like buffer."""
    blocks = bodies(root, survey)
    yields = [yielded(block) for block in blocks]
    require(all(len(values) == len(root.results) for values in yields), "a branch yields other values than it has")
    buffer_types: dict[int, Type] = {}
    element_shapes: dict[int, Any] = {}
    for k, lists in enumerate(zip(*yields, strict=True)):
        buffers = [buffer for buffer in map(_buffer_of, lists) if buffer]
        if len(buffers) < len(blocks) or len({_with_length(buffer, None) for buffer in buffers}) > 1:
            continue
        element_shapes[k] = _shared_element_shape(lists, root)
        if element_shapes[k] is not None:
            have_one_length = len({buffer.type for buffer in buffers}) == 1
            buffer_types[k] = buffers[0].type if have_one_length else _with_length(buffers[0], None)
    require(buffer_types, "no result is a lowered list in every branch")
    types = [buffer_types.get(k, value.type) for k, value in enumerate(root.results)]
    branch = new(root.name, selector, types=types, **root.attributes)
    for block in blocks:
        with new.region(branch):
            values = new.inline(block, [])
            lowered = (_buffer_of(value) if k in buffer_types else value for k, value in enumerate(values))
            new("tf.Yield", *lowered, types=[])
    results = list(results_of(branch))
    for k in buffer_types:
        results[k] = _as_list(new, results[k], element_shapes[k], root.results[k].type)
    return results


@rule(op("tf.Identity", _LOWERED_LIST))
def pass_list_on(root: Op) -> Value:
    return root.operands[0]


def _row_sizes(new: New, buffer: Value) -> Any:
    """Returns all the sizes of an item, without which a list that may be empty cannot be stacked."""
    row = _row_type(buffer)
    if row.is_static:
        return list(row.shape or ())
    return new("tf.StridedSlice", new("tf.Shape", buffer), [1], [0], [1], end_mask=1)


@rule(op(LOOPS, where=_takes_a_lowered_list))
def carry_buffer_in_loop(root: Op, new: New, survey: Survey) -> Any:
    """Makes a loop carry the buffer of each lowered list. Its regions cast the buffer back, for further steps."""
    condition, body = loop_bodies(root, survey)
    buffers = {k: buffer for k, value in enumerate(root.operands) if (buffer := _buffer_of(value))}
    element_shapes = {k: _element_shape_of(root.operands[k]) for k in buffers}
    types: dict[int, Type] = {}
    for k, buffer in buffers.items():
        origin, updates = origin_of(yielded(body)[k], survey)
        require(origin is body.arguments[k], "the loop may trade its list for another")
        for update in updates:
            _require_uniform_rows(update, buffer, element_shapes[k])
        types[k] = _with_length(buffer, None) if any(map(_may_resize, updates)) else buffer.type

    def as_lists(values: list[Value], like: list[Value]) -> list[Value]:
        return [
            _as_list(new, value, element_shapes[k], like[k].type) if k in buffers else value
            for k, value in enumerate(values)
        ]

    def types_for(values: list[Value]) -> list[Type]:
        return [types.get(k, value.type) for k, value in enumerate(values)]

    initial = [buffers.get(k, value) for k, value in enumerate(root.operands)]
    options = {"is_stateless": is_stateless(root), "parallel_iterations": root.get("parallel_iterations", 10)}
    loop = new("tf.WhileRegion", *initial, types=types_for(root.results), shape_invariant=Attribute("unit"), **options)
    with new.region(loop, types_for(condition.arguments)) as arguments:
        new("tf.Yield", new.inline(condition, as_lists(arguments, condition.arguments))[0], types=[])
    with new.region(loop, types_for(body.arguments)) as arguments:
        results = new.inline(body, as_lists(arguments, body.arguments))
        for k, type in types.items():
            results[k] = new("tf.TensorListStack", results[k], _row_sizes(new, arguments[k]), types=[type])
        new("tf.Yield", *results, types=[])
    return as_lists(results_of(loop), root.results)
