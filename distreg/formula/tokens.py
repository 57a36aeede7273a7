"""R's tokens, and the precedence of its operators."""

import math
import re
import unicodedata
from typing import NamedTuple

from distreg.errors import ArgumentError, DistregError, LimitError
from distreg.formula.expr import Span, error_at
from distreg.limits import MAX_TEXT_LENGTH

# How tightly each operator binds. `^` groups from the right, comparisons not at all.
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
BINARY = {"~": 1, "|": 2, "||": 2, "&": 3, "&&": 3, **dict.fromkeys(COMPARISONS, 5), "+": 6, "-": 6}
BINARY |= {"*": 7, "/": 7, "%%": 8, "%/%": 8, "%in%": 8, ":": 9, "^": 11}
UNARY = {"~": 1, "!": 4, "+": 10, "-": 10}

CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "NA": math.nan, "NaN": math.nan, "Inf": math.inf}
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'", "`": "`"}

_TOKEN = re.compile(
    r"""(?P<blank>(?:[\s\ufeff]|\#[^\n\r]*+)++)
      | (?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?L?)
      | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
      | (?P<quoted>`(?:[^`\\]|\\.)*+`)
      | (?P<symbol>%[^%\s]{0,20}%|\*\*|[=!<>]=|&&|\|\||::|<-|[-+*/^:~|&!<>=(),])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)

_REMEDIES = {
    "$": "Name a column without its data frame: x, not data$x.",
    "[]": "Indexing is not supported: make a column that holds the values.",
    "{}": "Use round brackets, and I(...) for arithmetic in a linear formula.",
    ";": "Pass each formula to bf() as a string of its own.",
    "\"'": "This string has no closing quote.",
    "`": "This name has no closing backtick.",
    "_": "A name starts with a letter; write any other between backticks.",
    "%": "The operators are %in%, %% and %/%.",
    "\u2018\u2019\u201c\u201d": 'Use straight quotes: "text".',
    "\u2010\u2011\u2012\u2013\u2014\u2212": "Use a plain minus sign: -.",
    "\u02dc\u223c\uff5e": "Use a plain tilde: ~.",
    "\u00b7\u00d7\u2217": "Use an asterisk: *.",
    "\u00b2\u00b3": "Write a power as I(x^2).",
}


class Token(NamedTuple):
    """`kind` is "name", "literal", "end", or the operator or bracket itself."""

    kind: str
    value: float | str | bool | None
    span: Span


def tokenize(text: str) -> list[Token]:
    """Split a text into tokens, the last of kind "end". Line breaks count as spaces."""
    if not isinstance(text, str):
        raise ArgumentError(f"Expected text, such as 'y ~ x', but got a {type(text).__name__}.")
    check_length(text)
    tokens, start = [], 0
    while start < len(text):
        if match := _TOKEN.match(text, start):
            span = Span(text, start, match.end())
            if match.lastgroup != "blank":
                tokens.append(_read(match.lastgroup, match.group(), span))
        elif (end := _name_end(text, start)) > start:
            span, word = Span(text, start, end), text[start:end]
            tokens.append(Token("literal", CONSTANTS[word], span) if word in CONSTANTS else Token("name", word, span))
        else:
            raise _stray(text, start)
        start = span.end
    end = tokens[-1].span.end if tokens else 0
    return [*tokens, Token("end", None, Span(text, end, end))]


def check_length(text: str) -> None:
    """Refuse a text that is too long."""
    if len(text) > MAX_TEXT_LENGTH:
        raise LimitError(f"The text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")


def is_plain_name(name: str) -> bool:
    """Whether a name can be written without backticks."""
    return name not in CONSTANTS and not _TOKEN.match(name) and 0 < _name_end(name, 0) == len(name)


def _name_end(text: str, start: int) -> int:
    if start == len(text) or not (text[start].isalpha() or text[start] == "."):
        return start
    end = start + 1
    # Marks (category M) are the accents and vowel signs that many scripts write after a letter.
    while end < len(text) and (
        text[end].isalpha() or text[end].isdecimal() or text[end] in "._" or unicodedata.category(text[end])[0] == "M"
    ):
        end += 1
    return end


def _read(kind: str | None, word: str, span: Span) -> Token:
    if kind == "number":
        return Token("literal", float(word.removesuffix("L")), span)
    if kind == "string":
        return Token("literal", _unescape(word[1:-1], span), span)
    if kind == "quoted":
        if word == "``":
            raise error_at(span, "There is no name between these backticks.")
        return Token("name", _unescape(word[1:-1], span), span)
    if word == "<-":
        raise error_at(span, "R reads '<-' as an assignment. Write '~' in a formula, or '< -' to compare.")
    if word == "::":
        raise error_at(span, "Unexpected '::'. Name a function without its package, and an interaction with one ':'.")
    if word[0] == "%" and word not in BINARY:
        raise error_at(span, f"Unknown operator {word!r}. {_REMEDIES['%']}")
    return Token("^" if word == "**" else word, None, span)


def _unescape(body: str, span: Span) -> str:
    def replace(match: re.Match[str]) -> str:
        code = match.group(1)
        if len(code) > 1 and not 0xD800 <= int(code[1:], 16) <= 0xDFFF:
            return chr(int(code[1:], 16))
        if code not in ESCAPES:
            raise error_at(span, f"Unknown escape {match.group()!r}. Write a backslash as two.")
        return ESCAPES[code]

    return _ESCAPE.sub(replace, body)


def _stray(text: str, at: int) -> DistregError:
    remedy = next(
        (remedy for characters, remedy in _REMEDIES.items() if text[at] in characters),
        "Remove it; if it is part of a column's name, write that name between backticks.",
    )
    return error_at(Span(text, at, at + 1), f"Unexpected character {text[at]!r}. {remedy}")
