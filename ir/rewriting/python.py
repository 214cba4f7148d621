"""A Python rule is a source pattern and a function, which checks the match and builds the replacement."""

import inspect
import linecache
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.dialects.registry import constant_op
from ir.dialects.signatures import Port
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import Leaf, MatchState, NoMatch, OpPattern
from ir.rewriting.rules import Rule
from ir.rewriting.survey import Survey
from ir.text.source import InputError, Place, Source

# A bug raises one of these. Anything else, such as a cancellation, passes through our own code.
CRASHES = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
)
_SPECIAL_PARAMETERS = ("new", "root", "survey")  # A rule may take these besides the names that its pattern binds.


def op(
    names: str,
    /,
    *operands: str | OpPattern,
    bind: str = "",
    where: Callable[[Op], object] | None = None,
    **attributes: str,
) -> OpPattern:
    """Returns a pattern for an op that has one of the space-separated `names`, or for any op if that is `*`.

    An operand is a nested pattern, a name to bind, or `*name` for a list. With no `operands`, any operands match.
    `axis="n"` binds an attribute's value.
    """
    place = callers_place()
    ports = [Port("", "", "", isinstance(operand, str) and operand.startswith("*")) for operand in operands]
    members = [Leaf(operand.lstrip("*"), place=place) if isinstance(operand, str) else operand for operand in operands]
    leaves = {attribute: Leaf(name, place=place) for attribute, name in attributes.items()}
    description = f"an op that {where.__name__.strip('_').replace('_', ' ')}" if where else ""
    return OpPattern(
        names=frozenset(names.split()) - {"*"},
        name=bind,
        ports=tuple(ports) or None,
        operands=tuple(members),
        attributes=leaves,
        test=_guarded(where, place) if where else None,
        description=description,
        place=place,
    )


def _guarded(test: Callable[[Op], object], place: Place) -> Callable[[Op], object]:
    """Wraps a `where` test so that an exception in it becomes an error at the user's line."""

    def call(op: Op) -> object:
        try:
            return test(op)
        except InputError:
            raise
        except Exception as error:
            raise _crash(test, error, place) from None

    return call


def _is_built_in(function: Callable[..., Any]) -> bool:
    """Tells a built-in rule from a user's, whose file is run under its bare name and so is in no package."""
    return (getattr(function, "__module__", None) or "").startswith("explorer.")


def _rule_error(function: Callable[..., Any], message: str, place: Place) -> InputError:
    """Returns the error for a bug in a rule's function. For a built-in rule, it says that the bug is ours."""
    if _is_built_in(function):
        message = f"this is a fault in IR Explorer's built-in rules, not in your files: {message}"
    return place.error(message)


def _crash(function: Callable[..., Any], error: Exception, place: Place) -> Exception:
    """Returns the exception to raise in place of one that a rule's function raised."""
    if _is_built_in(function) and not isinstance(error, CRASHES):
        return error
    return _rule_error(function, f"{function.__name__} raised {error!r}", place_in_traceback(error, place))


def require(condition: object, reason: str, at: Op | None = None) -> None:
    """Refuses the match unless `condition` holds. `reason` says what is wrong if it does not."""
    if not condition:
        raise NoMatch(reason, at)


class New:
    """A Python rule builds its replacement with a New: `new("tf.Mul", x, 2)` creates an op."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def __call__(self, name: str, /, *operands: Any, types: Sequence[Type] | None = None, **attributes: Any) -> Any:
        """Creates an op, and returns its result if it has exactly one, or else the op.

        A number among the operands becomes a constant of the first value's element type, and a list one of i32.
        """
        element = next((item.type.element for item in operands if isinstance(item, Value)), "f32")
        dialect = name.partition(".")[0]
        values = [self._as_operand(item, element, dialect) for item in operands]
        given = {key: Attribute.of(value) for key, value in attributes.items() if value is not None}
        made = self._builder.create(name, values, given, types)
        return made.results[0] if len(made.results) == 1 else made

    def _as_operand(self, item: Any, element: str, dialect: str) -> Value:
        if isinstance(item, Value):
            return item
        is_number = type(item) in (int, float)
        return self.constant(item, element if is_number else "", dialect)

    def constant(self, value: Any, element: str = "", dialect: str = "") -> Value:
        """Creates a constant from a number, a list, an array or an attribute, by default in the root's dialect."""
        if not isinstance(value, Attribute):
            value = _dense_attribute(value, element)
        name = constant_op(dialect or self._builder.root.dialect)
        return self._builder.create(name, [], {"value": value}).results[0]

    def region(self, holder: Op | Value, types: Sequence[Type] = ()) -> AbstractContextManager[list[Value]]:
        """Adds a region to `holder`. Inside the `with`, which gives the region's arguments, new ops go into it."""
        op = holder.producer if isinstance(holder, Value) else holder
        assert op
        return self._builder.region(op, types)

    def inline(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Clones a block's ops on `arguments`, and returns the values that the block yields."""
        return self._builder.inline(block, arguments)

    def beside(self, op: Op) -> AbstractContextManager[None]:
        """Moves the insertion point to just after `op`, for the length of a `with`."""
        return self._builder.beside(op)

    def replace(self, op: Op, replacement: Any = None) -> None:
        """Replaces an op other than the root, as if the rule had returned `replacement` for it."""
        self._builder.replace(op, _values_for(op, replacement, self._builder))


def _dense_attribute(value: Any, element: str) -> Attribute:
    """Converts a number, a list or an array. With no `element`, an array keeps its type and the rest get 32 bits."""
    import numpy as np

    if element:
        return Attribute.of(np.asarray(value, Type.of(element).dtype))
    if hasattr(value, "dtype"):
        return Attribute.of(np.asarray(value))
    return Attribute.of(np.asarray(value, np.float32 if isinstance(value, float) else np.int32))


class _Accepted(BaseException):
    """Stops a rule's function once it has accepted the match."""


class _Probe:
    """Stands for `new` while a rule is only asked whether it matches. A rule that starts to build has said yes."""

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise _Accepted

    def __getattr__(self, name: str) -> NoReturn:
        raise _Accepted


_PROBE = _Probe()


@dataclass(frozen=True)
class RuleFunction:
    """A RuleFunction is the body of a Python rule. It is opaque: all that can be done with it is to call it."""

    function: Callable[..., Any]
    parameters: tuple[str, ...]
    attribute_names: frozenset[str]  # These bindings are passed as plain values.
    place: Place

    def check(self, found: MatchState, survey: Survey) -> NoMatch | None:
        """Runs the function until it refuses the match or starts to build."""
        try:
            self.call(found, survey, _PROBE)
        except NoMatch as refusal:
            refusal.place = place_in_traceback(refusal, self.place)
            # With its context or its traceback, the frames would be garbage that only the cycle collector frees.
            refusal.__context__ = None
            return refusal.with_traceback(None)
        except _Accepted:
            pass
        return None

    def call(self, found: MatchState, survey: Survey, new: New | _Probe) -> Any:
        available = {"new": new, "root": found.ops[0], "survey": survey, **found.bindings}
        for name in self.attribute_names:
            try:
                if available[name]:
                    available[name] = available[name].value
            except ValueError as error:
                raise NoMatch(f"the attribute bound to {name} cannot be read: {error}") from None
        try:
            return self.function(*map(available.__getitem__, self.parameters))
        except (NoMatch, InputError):
            raise
        except Exception as error:
            raise _crash(self.function, error, self.place) from None


@dataclass(eq=False, repr=False, kw_only=True)
class PythonRule(Rule):
    """A PythonRule calls its function twice: once as its condition, and once to build the replacement."""

    body: RuleFunction

    def build(self, found: MatchState, builder: Builder) -> Sequence[Value | None]:
        try:
            return _values_for(builder.root, self.body.call(found, builder.survey, New(builder)), builder)
        except NoMatch as refusal:
            message = f"a rule must refuse before it builds: {refusal}"
            raise _rule_error(self.body.function, message, place_in_traceback(refusal, self.place)) from None
        except ValueError as error:
            raise _rule_error(self.body.function, str(error), self.place) from None


def rule(pattern: OpPattern, benefit: int = 0) -> Callable[[Callable[..., Any]], Rule]:
    """Makes a rule of a function, which gets the names that it asks for and returns what replaces the root."""

    def decorate(function: Callable[..., Any]) -> Rule:
        place = place_of_function(function)
        parameters = tuple(inspect.signature(function).parameters)
        parts = [node for node in pattern.walk() if isinstance(node, OpPattern | Leaf)]
        if unbound := set(parameters).difference(_SPECIAL_PARAMETERS, (part.name for part in parts)):
            special = ", ".join(_SPECIAL_PARAMETERS)
            raise place.error(f"expected {special} or a name that the pattern binds, found {min(unbound)}")
        attributes = [leaf for part in parts if isinstance(part, OpPattern) for leaf in part.attributes.values()]
        body = RuleFunction(function, parameters, frozenset(leaf.name for leaf in attributes), place)
        return PythonRule(
            name=function.__name__,
            place=place,
            pattern=pattern,
            conditions=(body.check,),
            benefit=pattern.size + benefit,
            is_non_local=True,
            body=body,
        )

    return decorate


def _values_for(op: Op, replacement: Any, builder: Builder) -> Sequence[Value | None]:
    """Converts what a rule returned into one value for each result of `op`.

    A new value takes the type of the one that it replaces, if its own is compatible with that.
    """
    values: Any = replacement
    if isinstance(replacement, Op):
        values = replacement.results
    elif isinstance(replacement, Value):
        values = [replacement]
    elif replacement is None:
        values = [None] * len(op.results)
    if not isinstance(values, list | tuple) or len(values) != len(op.results):
        raise ValueError(
            f"expected a value for each of the {len(op.results)} results of {op.name}, found {replacement}"
        )
    for old, new in zip(op.results, values, strict=True):
        if new is old or not (isinstance(new, Value) or (new is None and not old.users)):
            raise ValueError(f"expected another value to replace {old.name}, found {new}")
        if new and new.producer in builder.edit.added and not new.users and new.type.is_compatible(old.type):
            new.type = old.type
    return values


def place_in_traceback(error: BaseException, fallback: Place) -> Place:
    """Returns the innermost line of the error's traceback that is in the file of `fallback`, or else `fallback`."""
    line = 0
    entry = error.__traceback__
    while entry:
        if entry.tb_frame.f_code.co_filename == fallback.source.name:
            line = entry.tb_lineno
        entry = entry.tb_next
    return _place(fallback.source, line) if line else fallback


def place_of_function(function: Callable[..., Any]) -> Place:
    return place_of_line(function.__code__.co_filename, function.__code__.co_firstlineno)


def place_of_line(file: str, line: int) -> Place:
    return _source(file, "".join(linecache.getlines(file))).place_of_line(line)


_place = lru_cache(maxsize=256)(Source.place_of_line)


@lru_cache(maxsize=32)
def _source(file: str, text: str) -> Source:
    return Source(text, file)


def callers_place() -> Place:
    """Returns the line that called the function that calls this one."""
    frame = inspect.currentframe()
    caller = frame and frame.f_back and frame.f_back.f_back
    assert caller
    return place_of_line(caller.f_code.co_filename, caller.f_lineno)
