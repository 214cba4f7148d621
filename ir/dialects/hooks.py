"""A hook is a user's function that the definitions of some ops carry: their parser, or their normalizer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from ir.dialects.registry import OpDefinition

Role = Literal["parser", "normalizer"]


@dataclass(frozen=True)
class Hook:
    """A Hook is what `@parses` or `@normalizer` makes of a function. It holds only where its file was loaded."""

    role: Role
    op_names: tuple[str, ...]  # A name may hold a `*`.
    function: Callable[..., Any]

    def extend(self, definition: OpDefinition) -> OpDefinition:
        """Gives the function to the ops that it names. This method is an `Extension`."""
        if not any(fnmatchcase(definition.name, pattern) for pattern in self.op_names):
            return definition
        if self.role == "parser":
            return replace(definition, parser=self.function)
        return replace(definition, normalizer=self.function)


def hook(role: Role, op_names: str) -> Callable[[Callable[..., Any]], Hook]:
    if not isinstance(op_names, str) or not op_names.split() or not all("." in name for name in op_names.split()):
        raise TypeError(f'expected the full name of an op, such as "acme.add", found {op_names!r}')
    return lambda function: Hook(role, tuple(op_names.split()), function)
