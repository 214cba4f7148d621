"""Defines values, ops, blocks and regions, named as in MLIR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.dialects.registry import lookup
from ir.dialects.traits import Trait


class Value:
    """A Value is an op's result or a block's argument. `users` holds an op once for each use that it makes."""

    __slots__ = ("block", "location", "name", "producer", "type", "users")

    def __init__(self, type: Type, name: str = "", producer: Op | None = None) -> None:
        self.type = type
        self.name = name
        self.producer = producer
        self.users: list[Op] = []
        self.block: Block | None = None  # of an argument
        self.location = ""  # of an argument

    @property
    def owner(self) -> Op | None:
        """Returns the op that it is a result of, or that holds the block that it is an argument of."""
        if self.producer:
            return self.producer
        return self.block.region.parent if self.block else None

    def drop_user(self, op: Op) -> None:
        """Removes one use. A merged constant has thousands, and the one that goes is most often the last that came."""
        if self.users[-1] is op:
            self.users.pop()
        else:
            self.users.remove(op)

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"


class Op:
    """An Op is one operation. What kind of op it is, is asked of its `definition` with `has_trait`.

    `preorder` and `postorder` give its place in the module: a walk of the module as it was read counts up on entering
    and on leaving each op. An op that a rewrite made takes, for both, the postorder of the op that it follows.
    `start` and `end` bound its source text, and serve only to show, print and point at it.
    """

    __slots__ = (
        "attributes",
        "block",
        "controls",
        "definition",
        "end",
        "is_opaque",
        "label",
        "location",
        "name",
        "next",
        "operands",
        "postorder",
        "preorder",
        "previous",
        "regions",
        "results",
        "start",
        "successors",
    )

    def __init__(
        self, name: str, operands: Iterable[Value] = (), attributes: Mapping[str, Attribute] = {}, start: int = 0
    ) -> None:
        self.name = name
        self.definition = lookup(name)
        self.operands = list(operands)
        self.results: list[Value] = []
        self.attributes = attributes  # shared between ops that are spelled alike, so never changed in place
        self.regions: Sequence[Region] = ()
        self.successors: Sequence[str] = ()  # block labels
        self.controls: Sequence[str] = ()  # the labels of the nodes that a GraphDef node waits for
        self.label = ""  # a GraphDef node's name
        self.location = ""  # the text of `loc(...)`
        self.is_opaque = False  # in a custom syntax that we know only by its token structure
        self.start = self.end = start
        self.preorder = self.postorder = 0
        self.block: Block | None = None
        self.previous: Op | None = None
        self.next: Op | None = None
        for operand in self.operands:
            operand.users.append(self)

    def has_trait(self, trait: Trait) -> bool:
        return trait in self.definition.traits

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def parent(self) -> Op | None:
        return self.block.region.parent if self.block else None

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def has_body(self) -> bool:
        return bool(self.regions and self.regions[0].blocks)

    @property
    def is_written(self) -> bool:
        """Says whether it has text in the source. An op that the text only implies has none."""
        return self.end > self.start

    @property
    def is_original(self) -> bool:
        """Says whether it was read with its module, and not made by a rewrite."""
        return self.postorder > self.preorder

    @property
    def is_node(self) -> bool:
        """Says whether it is a node of a dataflow region. The functions and the return that lie there are not."""
        if self.block is None or not self.block.region.is_dataflow:
            return False
        return not self.regions and not self.has_trait(Trait.RETURN_LIKE)

    @property
    def is_used(self) -> bool:
        if len(self.results) == 1:
            return bool(self.results[0].users)
        return any(value.users for value in self.results)

    @property
    def is_linked(self) -> bool:
        """Says whether it is in its block, and not erased from there."""
        if self.block is None:
            return True
        in_its_place = self.previous.next if self.previous else self.block.first
        return in_its_place is self

    @property
    def is_live(self) -> bool:
        """Says whether neither it nor an op around it is erased."""
        op = self
        while block := op.block:
            if (op.previous.next if op.previous else block.first) is not op:
                return False
            op = block.region.parent
        return True

    def precedes(self, other: Op) -> bool:
        """Says whether it comes before another op of its block. Only ops that rewrites made can share a preorder."""
        if self.preorder != other.preorder:
            return self.preorder < other.preorder
        earlier = other.previous
        while earlier and earlier is not self and earlier.preorder == self.preorder:
            earlier = earlier.previous
        return earlier is self

    def place_after(self, other: Op) -> None:
        """Gives a new op its place in the module's order and in the source, at the end of another op."""
        self.preorder = self.postorder = other.postorder
        self.start = self.end = other.end

    def get(self, attribute: str, default: Any = None) -> Any:
        """Returns an attribute as a plain Python value or NumPy array."""
        found = self.attributes.get(attribute)
        return default if found is None else found.value

    def add_result(self, type: Type, name: str = "") -> Value:
        self.results.append(Value(type, name, self))
        return self.results[-1]

    def add_region(self) -> Region:
        if not isinstance(self.regions, list):  # Ops with no regions share the empty tuple.
            self.regions = list(self.regions)
        self.regions.append(Region(self))
        return self.regions[-1]

    def set_operands(self, operands: Iterable[Value]) -> None:
        for operand in self.operands:
            operand.users.remove(self)
        self.operands = list(operands)
        for operand in self.operands:
            operand.users.append(self)

    def blocks(self) -> list[Block]:
        """Returns the blocks of all its regions."""
        return [block for region in self.regions for block in region.blocks]

    def children(self) -> Iterator[Op]:
        return (op for region in self.regions for block in region.blocks for op in block)

    def ancestors(self) -> Iterator[Op]:
        op = self.parent
        while op:
            yield op
            op = op.parent

    def walk(self) -> Iterator[Op]:
        """Yields this op and all that it encloses, in preorder."""
        yield self
        pending = [self.children()]
        while pending:
            for op in pending[-1]:
                yield op
                if op.regions:
                    pending.append(op.children())
                    break
            else:
                pending.pop()

    def __repr__(self) -> str:
        names = self.label or ", ".join(result.name for result in self.results)
        return f"<{self.name} {names}>" if names else f"<{self.name}>"


class Block:
    """A Block holds its ops in a doubly linked list, so that an edit and its undoing take constant time."""

    __slots__ = ("arguments", "first", "label", "last", "region")

    def __init__(self, region: Region, label: str = "") -> None:
        self.region = region
        self.label = label
        self.arguments: list[Value] = []
        self.first: Op | None = None
        self.last: Op | None = None

    def __iter__(self) -> Iterator[Op]:
        op = self.first
        while op:
            yield op
            op = op.next

    def add_argument(self, argument: Value) -> Value:
        argument.block = self
        self.arguments.append(argument)
        return argument

    def append(self, op: Op) -> Op:
        return self.insert(op, after=self.last)

    def insert(self, op: Op, after: Op | None) -> Op:
        following = after.next if after else self.first
        op.block, op.previous, op.next = self, after, following
        if after:
            after.next = op
        else:
            self.first = op
        if following:
            following.previous = op
        else:
            self.last = op
        return op

    def remove(self, op: Op) -> None:
        """Unlinks an op. It remembers its block and `previous`, which is where undoing puts it back."""
        if op.previous:
            op.previous.next = op.next
        else:
            self.first = op.next
        if op.next:
            op.next.previous = op.previous
        else:
            self.last = op.previous


class Region:
    """A Region is a list of blocks.

    One that `is_dataflow` is a GraphDef's graph or function. Its ops are nodes: they are known by their labels, only
    edges order them, one whose results are unused is an output, and none holds a region.
    """

    __slots__ = ("blocks", "is_dataflow", "parent")

    def __init__(self, parent: Op) -> None:
        self.parent = parent
        self.blocks: list[Block] = []
        self.is_dataflow = False

    def add_block(self, label: str = "") -> Block:
        self.blocks.append(Block(self, label))
        return self.blocks[-1]
