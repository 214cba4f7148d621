"""Defines Pygments lexers for IR and rules. They go line by line, so that a view colours only what it shows."""

from contextlib import suppress
from functools import cache
from typing import ClassVar

from pygments.lexer import Lexer, RegexLexer
from pygments.token import Comment, Keyword, Name, Number, String, Text
from pygments.util import ClassNotFound

from ir.mlir.names import USE
from ir.text.terms import STRING, SYMBOL

_NUMBER = r"-?(?:0x[0-9a-fA-F]+|\d+\.?\d*(?:[eE][-+]?\d+)?)"


class MlirLexer(RegexLexer):
    tokens: ClassVar = {
        "root": [
            (r"//.*", Comment),
            (r'loc\((?:[^()"]|"[^"]*"|\([^()]*\))*\)', Comment),
            (r'"\w+\.[\w.]+"(?=\()', Name.Function),
            (STRING, String),
            (rf"{USE}|\^[\w$.-]+", Name.Variable),
            (SYMBOL, Name.Decorator),
            (r"(?:tensor|memref|vector)<[^<>]*(?:<[^<>]*(?:<[^<>]*>)?>)?>|![\w.]+|(?:[su]?i|b?f)\d+\b", Keyword.Type),
            (r"[\w.$]+(?=\s*=)", Name.Attribute),
            (r"(?:return|call|module|func)\b(?!\.)|[A-Za-z_]\w*\.[\w.]+", Name.Function),
            (r"(?:true|false|dense|array)\b", Keyword.Constant),
            (_NUMBER, Number),
            (r"#?[\w.]+|\s+|.", Text),
        ]
    }


class GraphDefLexer(RegexLexer):
    tokens: ClassVar = {
        "root": [
            (r"#.*", Comment),
            (rf"{STRING}|'[^']*'", String),
            (r"(?:node|node_def|function|library)\b", Keyword),
            (r"\w+(?=\s*[:{<])", Name.Variable),
            (r"DT_\w+", Keyword.Type),
            (_NUMBER, Number),
            (r"\w+|\s+|.", Text),
        ]
    }


class TableGenLexer(RegexLexer):
    tokens: ClassVar = {
        "root": [
            (r"//.*", Comment),
            (STRING, String),
            (r"\$\w+", Name.Variable),
            (r"(?:class|def|defm|defvar|foreach|in|include|let|multiclass)\b|![a-z]+", Keyword),
            (r"\w+Op\b", Name.Function),
            (r"\d+\b", Number),
            (r"\w+|\s+|.", Text),
        ]
    }


@cache
def lexer_of(language: str) -> Lexer:
    own = {"mlir": MlirLexer, "graphdef": GraphDefLexer, "tablegen": TableGenLexer}
    if language in own:
        return own[language]()
    from pygments.lexers import get_lexer_by_name  # Its table of all languages is slow to import.

    with suppress(ClassNotFound):
        return get_lexer_by_name(language)
    return lexer_of("text")
