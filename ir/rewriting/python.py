"""Rules written in Python: a pattern for the matcher, and a function that decides and builds."""

import inspect
import linecache
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, NoReturn

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.dialects.registry import constant_op
from ir.dialects.signatures import Port
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import Found, Leaf, NoMatch, OpPattern, Pattern
from ir.rewriting.rules import Rule
from ir.rewriting.survey import Survey
from ir.text.source import InputError, Place, Source

# What a bug raises. Anything else, such as a cancellation, passes through our own code.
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
_GIVEN = ("new", "root", "survey")  # parameters that a rule may have besides the names that its pattern binds


def op(
    names: str,
    /,
    *operands: str | OpPattern,
    bind: str = "",
    where: Callable[[Op], object] | None = None,
    **attributes: str,
) -> OpPattern:
    """Any op of the space-separated `names`, or any op at all for `*`. With no `operands`, it may have any.

    An operand is a nested pattern, a name to bind, or `*name` for a list. `axis="n"` binds an attribute's value.
    """
    place = _callers_place()
    ports = [Port("", "", "", isinstance(operand, str) and operand.startswith("*")) for operand in operands]
    members = [Leaf(operand.lstrip("*"), place=place) if isinstance(operand, str) else operand for operand in operands]
    leaves = {attribute: Leaf(name, place=place) for attribute, name in attributes.items()}
    wanted = f"an op that {where.__name__.strip('_').replace('_', ' ')}" if where else ""
    kinds = frozenset(names.split()) - {"*"}
    test = _guarded(where, place) if where else None
    return OpPattern(kinds, bind, ports or None, members, leaves, test=test, wanted=wanted, place=place)


def _guarded(test: Callable[[Op], object], place: Place) -> Callable[[Op], object]:
    def call(op: Op) -> object:
        try:
            return test(op)
        except InputError:
            raise
        except Exception as error:
            raise _crash(test, error, place) from None

    return call


def _is_built_in(function: Callable[..., Any]) -> bool:
    """A user's file is run under its bare name, so it is in no package."""
    return (getattr(function, "__module__", None) or "").startswith("explorer.")


def _fault(function: Callable[..., Any], message: str, place: Place) -> InputError:
    """An error in a rule's own code, which says so if the rule is one of ours."""
    if _is_built_in(function):
        message = f"this is a fault in IR Explorer's built-in rules, not in your files: {message}"
    return place.error(message)


def _crash(function: Callable[..., Any], error: Exception, place: Place) -> Exception:
    if _is_built_in(function) and not isinstance(error, CRASHES):
        return error
    return _fault(function, f"{function.__name__} raised {error!r}", located(error, place))


def require(condition: object, reason: str, at: Op | None = None) -> None:
    """Refuse the match unless `condition` holds. `reason` says what is wrong if it does not."""
    if not condition:
        raise NoMatch(reason, at)


class New:
    """What a rule builds with. `new("tf.Mul", x, 2)` makes an op, and gives its result if it has exactly one."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def __call__(self, name: str, /, *operands: Any, types: Sequence[Type] | None = None, **attributes: Any) -> Any:
        """A number becomes a constant like the first value among the operands, and a list one of i32."""
        like = next((item.type.element for item in operands if isinstance(item, Value)), "f32")
        values = [
            item
            if isinstance(item, Value)
            else self.constant(item, like if type(item) in (int, float) else "", name.partition(".")[0])
            for item in operands
        ]
        given = {key: Attribute.of(value) for key, value in attributes.items() if value is not None}
        made = self._builder.create(name, values, given, types)
        return made.results[0] if len(made.results) == 1 else made

    def constant(self, value: Any, element: str = "", dialect: str = "") -> Value:
        """Of a number, a list, an array or an attribute. It is in the root's dialect unless another is named."""
        if not isinstance(value, Attribute):
            import numpy as np

            default = None if hasattr(value, "dtype") else np.float32 if isinstance(value, float) else np.int32
            value = Attribute.of(np.asarray(value, Type.of(element).dtype if element else default))
        name = constant_op(dialect or self._builder.root.dialect)
        return self._builder.create(name, [], {"value": value}).results[0]

    def region(self, holder: Op | Value, types: Sequence[Type] = ()) -> AbstractContextManager[list[Value]]:
        """In a `with`, new ops go into a further region of `holder`, whose arguments it gives."""
        op = holder.producer if isinstance(holder, Value) else holder
        assert op
        return self._builder.region(op, types)

    def inline(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        return self._builder.inline(block, arguments)

    def beside(self, op: Op) -> AbstractContextManager[None]:
        """In a `with`, new ops go just after `op`."""
        return self._builder.beside(op)

    def replace(self, op: Op, replacement: Any = None) -> None:
        """Replace another op than the root, as if the rule had returned `replacement` for it."""
        self._builder.replace(op, _values_for(op, replacement, self._builder))


class _Accepted(BaseException):
    pass


class _Probe:
    """Stands for `new` while a rule is only asked whether it matches. A rule that starts to build has said yes."""

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise _Accepted

    def __getattr__(self, name: str) -> NoReturn:
        raise _Accepted


_PROBE = _Probe()


def rule(pattern: OpPattern, benefit: int = 0) -> Callable[[Callable[..., Any]], Rule]:
    """Make a rule of a function, which gets the names that it asks for and returns what replaces the root."""

    def compile(function: Callable[..., Any]) -> Rule:
        code, parameters = function.__code__, list(inspect.signature(function).parameters)
        place = place_of_line(code.co_filename, code.co_firstlineno)
        if unbound := sorted(set(parameters) - {*(part.name for part in _parts(pattern)), *_GIVEN}):
            raise place.error(f"expected {', '.join(_GIVEN)} or a name that the pattern binds, found {unbound[0]}")

        of_attributes = {
            leaf.name for part in _parts(pattern) if isinstance(part, OpPattern) for leaf in part.attributes.values()
        }

        def call(found: Found, survey: Survey, new: object) -> Any:
            given = {"new": new, "root": found.ops[0], "survey": survey, **found.bindings}
            for name in of_attributes:
                try:
                    given[name] = given[name] and given[name].value
                except ValueError as error:
                    raise NoMatch(f"the attribute bound to {name} cannot be read: {error}") from None
            try:
                return function(*map(given.__getitem__, parameters))
            except (NoMatch, InputError):
                raise
            except Exception as error:
                raise _crash(function, error, place) from None

        def decide(found: Found, survey: Survey) -> NoMatch | None:
            try:
                call(found, survey, _PROBE)
            except NoMatch as refusal:
                refusal.place, refusal.__context__ = located(refusal, place), None
                return refusal.with_traceback(None)  # or its frames would be garbage that only the collector frees
            except _Accepted:
                pass
            return None

        def build(found: Found, builder: Builder) -> Sequence[Value | None]:
            try:
                return _values_for(builder.root, call(found, builder.survey, New(builder)), builder)
            except NoMatch as refusal:
                message = f"a rule must refuse before it builds: {refusal}"
                raise _fault(function, message, located(refusal, place)) from None
            except ValueError as error:
                raise _fault(function, str(error), place) from None

        return Rule(function.__name__, place, pattern, build, [decide], pattern.size + benefit, is_non_local=True)

    return compile


def _parts(pattern: OpPattern) -> Iterator[Pattern]:
    yield pattern
    for part in (*pattern.operands, *pattern.attributes.values()):
        yield from _parts(part) if isinstance(part, OpPattern) else [part]


def _values_for(op: Op, replacement: Any, builder: Builder) -> Sequence[Value | None]:
    """A new value takes the type of the one that it replaces, if its own agrees with that."""
    values: Any = replacement.results if isinstance(replacement, Op) else replacement
    values = [values] if isinstance(values, Value) else [None] * len(op.results) if values is None else values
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


def located(error: BaseException, fallback: Place) -> Place:
    """The innermost line that an error passed in the file of `fallback`."""
    file, line, level = fallback.source.name, 0, error.__traceback__
    while level:
        line, level = level.tb_lineno if level.tb_frame.f_code.co_filename == file else line, level.tb_next
    return _place(fallback.source, line) if line else fallback


def place_of_line(file: str, line: int) -> Place:
    return _source(file, "".join(linecache.getlines(file))).place_of_line(line)


_place = lru_cache(maxsize=256)(Source.place_of_line)


@lru_cache(maxsize=32)
def _source(file: str, text: str) -> Source:
    return Source(text, file)


def _callers_place() -> Place:
    frame = inspect.currentframe()
    caller = frame and frame.f_back and frame.f_back.f_back
    assert caller
    return place_of_line(caller.f_code.co_filename, caller.f_lineno)
