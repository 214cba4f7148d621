"""Values, ops, blocks and regions, named as in MLIR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type


class Value:
    """An op's result, or a block's argument. `users` holds an op once for each use that it makes."""

    __slots__ = ("block", "location", "name", "producer", "type", "users")

    def __init__(self, type: Type, name: str = "", producer: Op | None = None) -> None:
        self.type = type
        self.name = name
        self.producer = producer
        self.users: list[Op] = []
        self.block: Block | None = None  # of an argument
        self.location = ""  # of an argument

    def drop_user(self, op: Op) -> None:
        """A merged constant has thousands of users, and the one that goes is most often the last that came."""
        self.users.pop() if self.users[-1] is op else self.users.remove(op)

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"


class Op:
    """`start` and `end` bound the op's text. One that was implied or made by a rewrite has an empty span."""

    __slots__ = (
        "attributes",
        "block",
        "controls",
        "end",
        "is_opaque",
        "label",
        "location",
        "name",
        "next",
        "operands",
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
        self.block: Block | None = None
        self.previous: Op | None = None
        self.next: Op | None = None
        for operand in self.operands:
            operand.users.append(self)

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
    def is_written(self) -> bool:
        return self.end > self.start

    @property
    def is_used(self) -> bool:
        return bool(self.results[0].users) if len(self.results) == 1 else any(value.users for value in self.results)

    @property
    def is_linked(self) -> bool:
        """Whether it is in its block, and not erased from there."""
        return self.block is None or (self.previous.next if self.previous else self.block.first) is self

    @property
    def is_live(self) -> bool:
        """Whether neither it nor an op around it is erased."""
        op = self
        while block := op.block:
            if (op.previous.next if op.previous else block.first) is not op:
                return False
            op = block.region.parent
        return True

    def precedes(self, other: Op) -> bool:
        """Of two ops in one block. Only those that a rewrite made, or that the text implies, can share a start."""
        if self.start != other.start:
            return self.start < other.start
        earlier = other.previous
        while earlier and earlier is not self and earlier.start == self.start:
            earlier = earlier.previous
        return earlier is self

    def get(self, attribute: str, default: Any = None) -> Any:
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

    def children(self) -> Iterator[Op]:
        return (op for region in self.regions for block in region.blocks for op in block)

    def ancestors(self) -> Iterator[Op]:
        op = self.parent
        while op:
            yield op
            op = op.parent

    def walk(self) -> Iterator[Op]:
        """This op and all that it encloses, in the order of the text."""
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
        return f"<{self.name} {self.label or ', '.join(result.name for result in self.results)}".rstrip() + ">"


class Block:
    """Ops in a doubly linked list, so that an edit and its undoing cost the same in a module of any size."""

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
        """The op remembers its block and `previous`, which is where undoing puts it back."""
        if op.previous:
            op.previous.next = op.next
        else:
            self.first = op.next
        if op.next:
            op.next.previous = op.previous
        else:
            self.last = op.previous


class Region:
    __slots__ = ("blocks", "parent")

    def __init__(self, parent: Op) -> None:
        self.parent = parent
        self.blocks: list[Block] = []

    def add_block(self, label: str = "") -> Block:
        self.blocks.append(Block(self, label))
        return self.blocks[-1]
