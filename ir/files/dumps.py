"""Picks out the IR of one dump from the log lines around it and inside it."""

import re

from ir.text.terms import STRING, SYMBOL

# This matches one line or, since they are most of a dump, a run of the lines that define values.
_LINES = re.compile(r"(?:[ \t]*+%[^\n]*+\n)++|[^\n]*+\n")
# These indented lines are plainly IR, so inside an op a run of them is taken at once.
_BODY = re.compile(r"(?: ++(?:[%^}]|return\b(?!:)|[a-z_]++\.[a-z_.]++ )[^\n]*+\n)++")
_STRING_OR_COMMENT = re.compile(rf"{STRING}|//[^\n]*+")

# These are matched past a line's indentation.
_ALIAS = re.compile(r"([#!][\w$.-]+) = ")
_OP = re.compile(r'%[\w$.-]+(?::\d+)?(?:,| =)|"\w+\.[\w.$]+"\(|(?:module|func)\b.*[{@]|\w+\.[\w.]+ .*[{@]')
_MODULE = re.compile(r'(?:builtin\.)?module\b|"builtin\.module"')
_DEFINITION = re.compile(rf'[\w.]+ (?:\w+ )?({SYMBOL})|".*?sym_name = ({STRING})')
_DIAGNOSTIC = re.compile(
    r"(?:(?:within split at )?(?>[^\s\"%]+?:\d)[^\"\n]*?: |loc\(.*\): )?(?:error|warning|remark|note): (?!\"0x)"
)
_QUOTED_SOURCE = re.compile(r"[^\n]*+\n[ \t~]*+\^~*+[ \t]*+\n")
_LOG_PREFIX = re.compile(
    r"""[IWEF]\d{4}\ | \[?\d{4}-\d\d-\d\d | \[?\d\d:\d\d:\d\d | [\w./\\-]+\.\w+:\d+[:\]]
    | \[?(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b(?!\ =|:\ "0x)""",
    re.VERBOSE,
)
_PROSE = re.compile(
    r"""[A-Z][\w-]*+(?:[.!]*$|:?\ (?![=%"{]))                      # a sentence
    | (?!.*(?:[%^][\w$]|[@={}<]|loc\(|"0x))[\w-]++(?::?\ |\.\.\.)  # words, with none of the marks of IR
    | \[[\w\ :./%-]*\]\ +[A-Za-z]                                  # a tag and a message
    | \d+% | [*+|$~] | [=>-]{2} | [^\x00-\x7f]                     # a rule, a prompt or a progress bar
    """,
    re.VERBOSE,
)


def extract_ir(text: str) -> str:
    """Returns the text with its log lines left empty, so that every line keeps its number.

    Brackets tell where an op ends, and indentation does not. Inside an op, a line is kept unless it is plainly from the
    log, so that a doubtful one is for the reader to accept or report.
    """
    text += "\n"
    dump = _DumpFilter()
    kept: list[str] = []
    position = tried = 0
    while not dump.is_over and (found := _LINES.match(text, position)):
        if position >= tried and dump.is_in_op and (body := _BODY.match(text, position)):
            tried = body.end()
            if dump.accepts_body(body[0]):
                kept.append(body[0])
                position = tried
                continue
        lines = found[0]
        if _DIAGNOSTIC.match(lines.lstrip()):
            lines = text[position : _end_of_diagnostic(text, found)]
            is_ir = False
        else:
            is_ir = dump.accepts(lines)
        kept.append(lines if is_ir else "\n" * lines.count("\n"))
        position += len(lines)
    return "".join(kept).rstrip()


class _DumpFilter:
    """A _DumpFilter follows a dump line by line. A dump has ops, aliases and a `{-# ... #-}` section."""

    def __init__(self) -> None:
        self.is_over = False  # The tool has gone on to print something else, such as its output.
        self._depth = 0
        self._indentation = 0  # It is that of the last line that began an op or an alias.
        self._follows_ir = False
        self._has_op = self._has_module = False
        self._defined: set[str] = set()

    @property
    def is_in_op(self) -> bool:
        return self._depth > 0 and self._indentation == 0

    def accepts_body(self, lines: str) -> bool:
        """Takes some lines of IR together, unless the op has ended by the last of them."""
        depth = self._depth + _bracket_balance(lines)
        if depth > 0:
            self._depth, self._follows_ir = depth, True
        return depth > 0

    def accepts(self, lines: str) -> bool:
        line = lines.lstrip(" \t")
        indentation = len(lines) - len(line)
        if _LOG_PREFIX.match(line) or (indentation <= self._indentation and _PROSE.match(line)):
            is_ir = False
        elif self._depth > 0:
            is_ir = True
        elif self._begins(line):
            is_ir, self._indentation = True, indentation
        elif self.is_over or line.isspace():
            is_ir = False
        else:
            is_lone_word = indentation <= self._indentation and line.strip().isalpha() and line.strip() != "return"
            is_ir = self._follows_ir and not is_lone_word
        if is_ir:
            self._depth = max(0, self._depth + _bracket_balance(lines))
        self._follows_ir = is_ir
        return is_ir

    def _begins(self, line: str) -> bool:
        """Says whether a line outside any brackets starts a further op, alias or section of this dump."""
        if line.startswith("{-#"):
            return self._has_op
        if alias := _ALIAS.match(line):
            self._define(alias[1])
            return not self.is_over
        if not _OP.match(line):
            return False
        if _MODULE.match(line):
            self.is_over = self._has_op
            self._has_module = True
        elif (named := _DEFINITION.match(line)) and (self._follows_ir or not self._has_module):
            self._define((named[1] or named[2]).strip('@"'))
        elif self._has_op and not self._follows_ir:
            return False  # MLIR ends a dump with an empty line, so this op is debug output.
        self._has_op = True
        return not self.is_over

    def _define(self, name: str) -> None:
        """Records an alias or a symbol. One that comes a second time belongs to whatever follows the dump."""
        self.is_over = self._has_op and name in self._defined
        self._defined.add(name)


def _end_of_diagnostic(text: str, first_line: re.Match[str]) -> int:
    """Returns the offset after a diagnostic, which may go on with its op and then a line of source over a caret."""
    end = first_line.end()
    depth = _bracket_balance(first_line[0]) if "see current operation" in first_line[0] else 0
    while depth > 0 and (lines := _LINES.match(text, end)):
        depth, end = depth + _bracket_balance(lines[0]), lines.end()
    quoted = _QUOTED_SOURCE.match(text, end)
    return quoted.end() if quoted else end


def _bracket_balance(lines: str) -> int:
    code = _STRING_OR_COMMENT.sub("", lines) if '"' in lines or "//" in lines else lines
    return sum(map(code.count, "{[(")) - sum(map(code.count, "}])"))
