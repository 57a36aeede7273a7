"""The text of a branch or a restriction, as an expression."""

import re
import unicodedata

from distreg.errors import FamilyError, FormulaError
from distreg.formula import Expr, error_at, parse_expression, quote, variables
from distreg.formula.expr import Span

NAME = re.compile(r"(?<![\w.`])(?:[^\W\d]|\.(?!\d))[\w.]*")
# Word processors and PDFs put these in place of the ASCII signs.
_SIGNS = str.maketrans(
    dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-")
    | dict.fromkeys("\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}\N{ASTERISK OPERATOR}", "*")
)


def parse(text: str) -> Expr:
    """Parse with every word as a parameter, even one that R reserves, such as ``T`` or ``NA``."""
    text = unicodedata.normalize("NFC", text).translate(_SIGNS)
    if (comma := text.find(",")) >= 0:
        message = "Unexpected comma. Write a number with a point (0.5), and each branch or restriction apart."
        raise error_at(Span(text, comma, comma + 1), message, FamilyError)
    try:
        expr = parse_expression(NAME.sub(lambda word: quote(word[0]), text))
    except FormulaError as error:
        raise FamilyError(str(error)) from None
    for variable in variables(expr):
        if not NAME.fullmatch(variable.name):
            message = "A parameter's name holds letters, digits, dots and underscores, and no digit first."
            raise error_at(variable, message, FamilyError)
    return expr
