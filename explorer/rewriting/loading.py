"""Rules from TableGen files, Python files and built-in packs."""

import linecache
import runpy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from explorer.rewriting.packs import PACKS
from ir.drr.loader import read_rules
from ir.files.decoding import read_source
from ir.rewriting.python import located, place_of_line
from ir.rewriting.rules import Rule
from ir.text.source import InputError, Problem, Source

Origin = str | Path | Rule | Source  # a Source is TableGen


@dataclass(frozen=True)
class _Helper:
    name: str
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Stand in for the C++ function, method or TableGen record that has this function's name."""
    return _Helper(function.__name__, function)


def load_rules(
    source: Origin | Iterable[Origin],
    include_dirs: Iterable[str | Path] = (),
    helpers: Mapping[str, Callable[..., Any]] = {},
) -> list[Rule]:
    """The rules of a `.td` file, a `.py` file or a built-in pack, or of several. A `.py` file is run."""
    origins = list(dict.fromkeys([source] if isinstance(source, Origin) else source))
    members = {origin: _members(origin) for origin in origins}
    found = {m.name: m.function for items in members.values() for m in items if isinstance(m, _Helper)}
    folders, rules = [Path(folder) for folder in include_dirs], list[Rule]()
    for member in (member for items in members.values() for member in items):
        if isinstance(member, Path | Source):
            rules += read_rules(
                read_source(member) if isinstance(member, Path) else member, folders, {**found, **helpers}
            )
        elif isinstance(member, Rule) and member not in rules:
            rules.append(member)
    return _named_apart(rules)


def _members(origin: Origin) -> list[object]:
    """Rules, helpers, and TableGen as paths or texts."""
    if isinstance(origin, Rule | Source):
        return [origin]
    if isinstance(origin, str) and origin in PACKS:
        if (file := PACKS[origin].file).suffix == ".td":
            return [file]
        names = vars(import_module(f"explorer.rewriting.packs.{file.stem}"))
        return list(names.get("RULES", ())) or [item for item in names.values() if isinstance(item, Rule)]
    path = Path(origin)
    if not path.suffix and not path.exists() and origin != "-":
        raise InputError(Problem(f"expected a file of rules or one of these packs: {', '.join(PACKS)}", str(origin)))
    return (
        [item for item in _run(path).values() if isinstance(item, Rule | _Helper)] if path.suffix == ".py" else [path]
    )


def _run(path: Path) -> dict[str, Any]:
    read_source(path)  # for its errors
    linecache.cache.pop(str(path), None)
    try:
        return runpy.run_path(str(path), run_name=path.stem)
    except InputError:
        raise
    except SyntaxError as error:
        raise place_of_line(error.filename or str(path), error.lineno or 1).error(error.msg) from None
    except (Exception, SystemExit) as error:
        raise located(error, place_of_line(str(path), 1)).error(f"the file raised {error!r}") from None


def _named_apart(rules: list[Rule]) -> list[Rule]:
    seen: Counter[str] = Counter()
    for position, rule in enumerate(rules):
        seen[rule.name] += 1
        if seen[rule.name] > 1:
            rules[position] = replace(rule, name=f"{rule.name}#{seen[rule.name]}")
    return rules
