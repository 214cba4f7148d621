"""Loads rules and dialects from TableGen files, Python files and built-in packs."""

import linecache
import runpy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from pickle import PicklingError
from typing import Any

from explorer.rewriting.installed import files_loader
from explorer.rewriting.packs import PACKS, pack_summaries
from explorer.rules import MarkedHelper
from ir import plugins
from ir.dialects.hooks import Hook
from ir.dialects.meanings import Meaning, collecting_meanings
from ir.dialects.registry import Extension, OpDefinition
from ir.files.decoding import read_source
from ir.files.stamps import Stamp, stamp_of
from ir.rewriting.python import place_in_traceback, place_of_line
from ir.rewriting.rules import Rule
from ir.text.source import InputError, Problem, Source

RuleSource = str | Path | Rule | Meaning | Source  # A Source holds TableGen.
DialectSource = str | Path | Meaning | Source


@dataclass(frozen=True, eq=False)
class DialectFiles:
    """DialectFiles is the extension that one load gives. It keeps what an exported test needs to load it again."""

    extensions: Sequence[Extension]
    names: Sequence[str]
    include_dirs: Sequence[Path] = ()
    stamps: Mapping[Path, Stamp] | None = None  # It has these only if loading their files gives all of it again.

    def __reduce__(self) -> tuple[Any, ...]:
        """Has another process load the same files, since their functions cannot be sent."""
        if self.stamps is None:
            raise PicklingError("these dialects are not all in files")
        return _loaded_again, (self.stamps, [folder.absolute() for folder in self.include_dirs])

    def __call__(self, definition: OpDefinition) -> OpDefinition:
        for extend in self.extensions:
            definition = extend(definition)
        return definition


def load_rules(
    source: RuleSource | Iterable[RuleSource],
    include_dirs: Iterable[str | Path] = (),
    helpers: Mapping[str, Callable[..., Any]] = {},
) -> list[Rule]:
    """Returns the rules of a `.td` file, a `.py` file or a built-in pack, or of several. A `.py` file is run."""
    sources = dict.fromkeys([source] if isinstance(source, RuleSource) else source)
    definitions = [definition for each in sources for definition in _definitions_in(each)]
    # A helper serves every TableGen file, whichever comes first.
    all_helpers = _helpers_among(definitions) | dict(helpers)
    folders = [Path(folder) for folder in include_dirs]
    rules: list[Rule] = []
    for definition in definitions:
        if isinstance(definition, Path | Source):
            from ir.drr.loader import read_rules  # TableGen is slow to import, and most packs are Python.

            source_text = read_source(definition) if isinstance(definition, Path) else definition
            rules += read_rules(source_text, folders, all_helpers)
        elif isinstance(definition, Rule) and definition not in rules:
            rules.append(definition)
    if meanings := _meanings_among(definitions):
        brought = DialectFiles(meanings, [name for name in _file_names(sources) if name.endswith(".py")])
        rules = [replace(rule, extensions=(*rule.extensions, brought)) for rule in rules]
    return _with_unique_names(rules)


def load_dialects(
    origins: DialectSource | Iterable[DialectSource], include_dirs: Iterable[str | Path] = ()
) -> list[Extension]:
    """Returns what some files say about ops.

    A `.td` file gives their ODS, and its patterns give them meanings. A `.py` file is run, for meanings and helpers.
    """
    folders = [Path(folder) for folder in include_dirs]
    definitions: list[object] = []
    distinct = dict.fromkeys([origins] if isinstance(origins, DialectSource) else origins)
    names = _file_names(distinct)
    stamps = {Path(name).absolute(): stamp_of(name) for name in names}
    for origin in distinct:
        if not isinstance(origin, str | Path):
            definitions.append(origin)
        elif Path(origin).suffix == ".py":
            definitions += _python_definitions(Path(origin))
        else:
            definitions.append(read_source(origin))
    helpers = _helpers_among(definitions)
    sources = [each for each in definitions if isinstance(each, Source)]
    extensions = [extension for source in sources for extension in _read_dialect(source, folders, helpers)]
    extensions += _meanings_among(definitions)
    extensions += [each.extend for each in definitions if isinstance(each, Hook)]
    is_in_files = len(stamps) == len(distinct) and all(stamps.values())
    return [DialectFiles(extensions, names, folders, stamps if is_in_files else None)] if extensions else []


def _loaded_again(stamps: Mapping[Path, Stamp], include_dirs: Sequence[Path]) -> Extension:
    if changed := [path for path, stamp in stamps.items() if stamp_of(path) != stamp]:
        raise InputError(Problem("it has changed since it was loaded", str(changed[0])))
    return load_dialects(stamps, include_dirs)[0]


def _file_names(origins: Iterable[RuleSource]) -> list[str]:
    named = (origin for origin in origins if isinstance(origin, str | Path | Source))
    return [origin.name if isinstance(origin, Source) else str(origin) for origin in named]


def _read_dialect(source: Source, folders: list[Path], helpers: Mapping[str, Callable[..., Any]]) -> list[Extension]:
    from ir.drr.loader import rules_in
    from ir.ods.loader import dialect_in, evaluate_with_prelude

    records = evaluate_with_prelude(source, folders)
    if rules := rules_in(records, source, helpers):
        from explorer.meanings.patterns import LoweringPatterns  # It brings NumPy, which reading does not need.

        return [*rules[0].extensions, LoweringPatterns(rules)]
    return [dialect_in(records, source)]


def _helpers_among(definitions: Iterable[object]) -> dict[str, Callable[..., Any]]:
    return {each.name: each.function for each in definitions if isinstance(each, MarkedHelper)}


def _meanings_among(definitions: Iterable[object]) -> list[Extension]:
    """Returns an extension for each Python meaning. No two may be of one op."""
    meanings = list(dict.fromkeys(each for each in definitions if isinstance(each, Meaning)))
    by_op: dict[str, Meaning] = {}
    for meaning in meanings:
        for name in meaning.op_names:
            if (first := by_op.setdefault(name, meaning)) is not meaning:
                raise meaning.place.error(f"{name} already has a meaning, at {first.origin}")
    return [meaning.extend for meaning in meanings]


def _definitions_in(source: RuleSource) -> list[object]:
    """Returns what a Python source defines, or a TableGen source itself as a path or a text."""
    if isinstance(source, Rule | Meaning | Source):
        return [source]
    if isinstance(source, str) and source in PACKS:
        file = PACKS[source].file
        if file.suffix == ".td":
            return [file]
        members = vars(import_module(f"explorer.rewriting.packs.{file.stem}"))
        return list(members.get("RULES", ())) or [member for member in members.values() if isinstance(member, Rule)]
    if isinstance(source, str) and (entry := plugins.entry_points("packs").get(source)):
        return list(entry.load(files_loader(entry, load_rules)))
    path = Path(source)
    if not path.suffix and not path.exists() and source != "-":
        packs = ", ".join(pack_summaries())
        raise InputError(Problem(f"expected a file of rules or one of these packs: {packs}", str(source)))
    if path.suffix == ".py":
        return _python_definitions(path)
    return [path]


def _python_definitions(path: Path) -> list[object]:
    """Runs a file, and returns the rules, helpers and meanings that it defines or imports."""
    with collecting_meanings() as made:
        members = _run_file(path).values()
    return [*made, *(member for member in members if isinstance(member, Rule | MarkedHelper | Meaning | Hook))]


def _run_file(path: Path) -> dict[str, Any]:
    """Runs a Python file and returns its globals. An exception becomes an error at the line that raised it."""
    read_source(path)  # A file that cannot be read is reported as any other input is.
    linecache.cache.pop(str(path), None)
    try:
        return runpy.run_path(str(path), run_name=path.stem)
    except InputError:
        raise
    except SyntaxError as error:
        raise place_of_line(error.filename or str(path), error.lineno or 1).error(error.msg) from None
    except (Exception, SystemExit) as error:
        raise place_in_traceback(error, place_of_line(str(path), 1)).error(f"the file raised {error!r}") from None


def _with_unique_names(rules: list[Rule]) -> list[Rule]:
    """Numbers each further rule of one name, as `Name#2`."""
    seen: Counter[str] = Counter()
    for position, rule in enumerate(rules):
        seen[rule.name] += 1
        if seen[rule.name] > 1:
            rules[position] = replace(rule, name=f"{rule.name}#{seen[rule.name]}")
    return rules
