"""The left-hand side of a formula: the response, and the additions after its bar."""

from collections.abc import Mapping

from distreg.errors import suggestion
from distreg.formula.arguments import ADDITIONS, as_flag, bind_arguments
from distreg.formula.deparse import deparse
from distreg.formula.expr import Call, Expr, Literal, chain, error_at, operands, variables
from distreg.formula.predictor import check_side, check_variable
from distreg.formula.unsupported import refuse_unsupported

type Additions = Mapping[str, Mapping[str, Expr]]

_EITHER = ("trunc", "thres")  # These need one argument or the other; the rest need their first.
_FLAGS = ("scale", "sigma")


def read_left(expr: Expr) -> tuple[Expr, Additions]:
    """Split `y | cens(c) + weights(w)`."""
    check_side(expr)
    response, bars = chain(expr, ("|", "||"))
    check_variable(response)
    if not variables(response):
        raise error_at(response, "The response must be a column. Write an unusual name between backticks.")
    additions: dict[str, Mapping[str, Expr]] = {}
    for bar in bars:
        if bar.op == "||":
            raise error_at(bar, "Additions follow a single bar, as in y | weights(w).")
        for call in operands(bar.right, "+"):
            name, arguments = _addition(call)
            if name in additions:
                raise error_at(call, f"{name}() is given twice. Keep one.")
            additions[name] = arguments
    return response, additions


def write_left(response: Expr, additions: Additions) -> str:
    """The text that `read_left` reads."""
    calls = []
    for name, arguments in additions.items():
        named = {key: value for key, value in arguments.items() if key != "x"}
        calls.append(deparse(Call(name, (arguments["x"],) if "x" in arguments else (), named), exact=True))
    return deparse(response, exact=True) + (f" | {' + '.join(calls)}" if calls else "")


def _addition(call: Expr) -> tuple[str, dict[str, Expr]]:
    if not isinstance(call, Call):
        raise error_at(call, "After the response's bar come additions joined by '+': y | dec(d) + weights(w).")
    refuse_unsupported(call)
    name = call.name.removeprefix("resp_")
    if name not in ADDITIONS:
        raise error_at(call, f"Unknown addition {call.name}(). {suggestion(name, ADDITIONS)}")
    arguments = bind_arguments(call, ADDITIONS[name], required=int(name not in _EITHER))
    if not arguments:
        raise error_at(call, f"{name}() needs {' or '.join(map(repr, ADDITIONS[name]))}, or both.")
    for key, value in arguments.items():
        check_variable(value)
        if key in _FLAGS:
            arguments[key] = Literal(as_flag(value, key), span=value.span)
    return name, arguments
