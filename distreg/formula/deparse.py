"""A tree back to text, as R prints it. Coefficients take their names from this."""

import math
from decimal import Decimal

from distreg.formula.expr import Binary, Call, Literal, Name, Node, Unary
from distreg.formula.tokens import BINARY, COMPARISONS, ESCAPES, UNARY, is_plain_name

_UNSPACED = {"^", ":", "/", "%%", "%/%"}
_ESCAPED = {character: "\\" + code for code, character in ESCAPES.items()}


def quote(name: str) -> str:
    """Put a name between backticks if a formula needs them.

    Examples
    --------
    >>> quote("rt.ms"), quote("r t")
    ('rt.ms', '`r t`')
    """
    return name if is_plain_name(name) else _enclose(name, "`")


def deparse(expr: Node, *, exact: bool = False) -> str:
    """Write an expression with R's spacing and numbers, and the brackets written within it.

    Parameters
    ----------
    expr : Expr
    exact : bool
        Keep every digit of a number, where R keeps 15, so that the text gives the same tree.

    Examples
    --------
    >>> from distreg.formula import parse_expression
    >>> deparse(parse_expression("I(x**2+y / 1e3)"))
    'I(x^2 + y/1000)'
    """
    pieces: list[str] = []
    # `a | b` is a group term only between brackets, so these stay even at the outside.
    is_group = isinstance(expr, Binary) and expr.op in ("|", "||") and expr.bracketed
    stack: list[Node | str] = [")", expr, "("] if is_group else [expr]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            pieces.append(item)
        else:
            stack += reversed(_pieces(item, exact))
    return "".join(pieces)


def caption(expr: Node) -> str:
    """What a message or an axis calls an expression: a lone name has no backticks."""
    return expr.name if isinstance(expr, Name) else deparse(expr)


def _pieces(node: Node, exact: bool) -> list[Node | str]:
    match node:
        case Name(name):
            return [quote(name)]
        case Literal(value):
            return [_literal(value, exact)]
        case Unary(op, operand):
            return [op, *_operand(operand, UNARY[op] + (op == "~"), leading=False)]
        case Binary(op, left, right):
            power = BINARY[op]
            return [
                *_operand(left, power + (op == "^" or op in COMPARISONS), leading=True),
                op if op in _UNSPACED else f" {op} ",
                *_operand(right, power + (op != "^"), leading=False),
            ]
    assert isinstance(node, Call)
    pieces: list[Node | str] = []
    for argument in node.args:
        pieces += ", ", *_operand(argument, 0, leading=False)
    for key, argument in node.kwargs.items():
        pieces += ", ", f"{quote(key)} = ", *_operand(argument, 0, leading=False)
    return [f"{quote(node.name)}(", *pieces[1:], ")"]


def _operand(node: Node, least: int, *, leading: bool) -> list[Node | str]:
    """Bracket a node that was written so, or binds less tightly than its place requires."""
    match node:
        case Binary(op):
            loose = BINARY[op] < least
        case Unary("-" | "+" as op):
            loose = leading and UNARY[op] < least
        case Unary(op):
            loose = UNARY[op] < least
        case _:
            loose = False
    return ["(", node, ")"] if loose or node.bracketed else [node]


def _literal(value: float | str | bool | None, exact: bool) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return _enclose(value, '"')
    if isinstance(value, bool):
        return str(value).upper()
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    # R takes the shorter of the two notations, and the fixed one at a tie.
    number = Decimal(repr(float(value)) if exact else f"{value:.15g}")
    digits = len("".join(map(str, number.as_tuple().digits)).strip("0")) or 1
    scientific = f"{value:.{digits - 1}e}"
    fixed = f"{value:.{max(0, digits - 1 - number.adjusted()) if value else 0}f}"
    return fixed if len(fixed) <= len(scientific) else scientific


def _enclose(text: str, mark: str) -> str:
    return mark + "".join(_ESCAPED[c] if c in f"\n\r\t\\{mark}" else c for c in text) + mark
