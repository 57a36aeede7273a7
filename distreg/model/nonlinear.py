"""Non-linear formulas: what they may call, and their value as a tensor."""

import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import zero_grad
from pytensor.tensor import TensorVariable

from distreg.errors import DistregError, suggestion
from distreg.families import get_link
from distreg.formula import Binary, Call, Expr, Literal, Name, Unary, error_at, fold, walk
from distreg.kernels import special

type Functions = Mapping[str, Callable[..., Any]]


def _flat_where(condition: TensorVariable, x: TensorVariable) -> TensorVariable:
    """x, with no slope where the condition holds.

    At a dose of 0, ``(dose / c)^h`` and ``exp(h * log(dose))`` are 0 whatever c and h are, but the chain rule
    would multiply 0 by infinity.
    """
    return pt.switch(condition, zero_grad(x), x)


def _flat_where_infinite(function: Callable[..., Any]) -> Callable[..., TensorVariable]:
    def apply(*arguments: TensorVariable) -> TensorVariable:
        result = function(*arguments)
        return _flat_where(pt.isinf(result), result)

    return apply


def _power(x: TensorVariable, y: TensorVariable) -> TensorVariable:
    result = x**y
    return _flat_where(pt.isinf(result) | (pt.eq(x, 0) & pt.neq(y, 1)), result)


_OPERATORS: Functions = {
    "+": operator.add,
    "-": operator.sub,
    "*": _flat_where_infinite(operator.mul),
    "/": _flat_where_infinite(operator.truediv),
    "^": _power,
    "==": pt.eq,
    "!=": pt.neq,
    "<": pt.lt,
    "<=": pt.le,
    ">": pt.gt,
    ">=": pt.ge,
    **dict.fromkeys(("&", "&&"), lambda a, b: pt.neq(a, 0) & pt.neq(b, 0)),
    **dict.fromkeys(("|", "||"), lambda a, b: pt.neq(a, 0) | pt.neq(b, 0)),
}
_SIGNS: Functions = {"-": lambda x: -x, "+": lambda x: x, "!": lambda x: pt.eq(x, 0)}
_SAME_NAME = "expm1 log1p abs square sign sin cos tan sinh cosh tanh erf erfc softplus"
_OF_ONE: Functions = {
    **{name: getattr(pt, name) for name in _SAME_NAME.split()},
    **{f"a{name}": getattr(pt, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **dict.fromkeys(("inv_logit", "plogis", "logistic"), get_link("logit").inverse),
    **dict.fromkeys(("logit", "qlogis"), lambda p: special.log(p) - special.log1m(p)),
    **dict.fromkeys(("Phi", "pnorm"), get_link("probit").inverse),
    **dict.fromkeys(("inv_Phi", "qnorm"), lambda p: -math.sqrt(2) * pt.erfcinv(2 * p)),
    **dict.fromkeys(("gamma", "tgamma"), pt.gamma),
    "Phi_approx": get_link("probit_approx").inverse,
    "inv_cloglog": get_link("cloglog").inverse,
    **{name: _flat_where_infinite(getattr(pt, name)) for name in ("exp", "log2", "log10")},
    "log": _flat_where_infinite(special.log),
    "sqrt": lambda x: _flat_where(pt.eq(x, 0), pt.sqrt(x)),
    "log1m": special.log1m,
    "log1p_exp": pt.softplus,
    "log_inv_logit": lambda x: -pt.softplus(-x),
    "lgamma": pt.gammaln,
    "fabs": pt.abs,
    "inv": pt.reciprocal,
    "step": lambda x: pt.ge(x, 0),
    "I": lambda x: x,
}
_OF_TWO: Functions = {
    **dict.fromkeys(("fmin", "pmin"), pt.minimum),
    **dict.fromkeys(("fmax", "pmax"), pt.maximum),
    "pow": _power,
    "atan2": pt.arctan2,
    "log_sum_exp": special.logaddexp,
}
_BUILT_IN = {
    name: (count, function)
    for count, table in enumerate([{"pi": lambda: math.pi}, _OF_ONE, _OF_TWO, {"ifelse": pt.switch}])
    for name, function in table.items()
}


def check(expr: Expr, functions: Functions) -> None:
    """Refuse an operator or a function that a non-linear formula cannot hold."""
    inside_tests = {id(node) for test in filter(_tests_text, walk(expr)) for node in walk(test)}
    for node in walk(expr):
        match node:
            case _ if id(node) in inside_tests:
                pass
            case Call(name=name) if name not in functions and name not in _BUILT_IN:
                raise error_at(
                    node,
                    f"There is no function '{name}'. Pass your own as functions={{'{name}': ...}}. "
                    + suggestion(name, [*functions, *_BUILT_IN]),
                )
            case Call(name=name) if name not in functions and (node.kwargs or len(node.args) != _BUILT_IN[name][0]):
                raise error_at(node, f"{name}() takes {_BUILT_IN[name][0]} unnamed argument(s).")
            case Binary(op=op) | Unary(op=op) if op not in (_SIGNS if isinstance(node, Unary) else _OPERATORS):
                raise error_at(node, f"A non-linear formula is arithmetic, in which '{op}' has no meaning.")
            case Literal(value=value) if not isinstance(value, float | bool) or math.isnan(value):
                raise error_at(node, 'This is not a number. Text can only be compared, as in (group == "a").')


def covariates(expr: Expr, parameters: Collection[str]) -> list[Expr]:
    """The parts that come from the data: columns, and comparisons of a column with text."""

    def combine(node: Expr, found: list[list[Expr]]) -> list[Expr]:
        if _tests_text(node) or (isinstance(node, Name) and node.name not in parameters):
            return [node]
        return [part for parts in found for part in parts]

    return fold(expr, combine)


def value(expr: Expr, look_up: Callable[[Expr], Any], functions: Functions) -> TensorVariable:
    """Evaluate an expression. `look_up` gives the value of a parameter or covariate, or None."""

    def combine(node: Expr, values: list[Any]) -> Any:
        match node:
            case _ if isinstance(node, Name) or _tests_text(node):
                return look_up(node)
            case _ if any(value is None for value in values):  # Part of a comparison with text.
                return None
            case Literal(value=number):
                return special.as_tensor(float(number)) if isinstance(number, float | bool) else None
            case Unary(op=op):
                result = _SIGNS[op](*values)
            case Binary(op=op):
                result = _OPERATORS[op](*values)
            case Call(name=name) if name in functions:
                result = _call_users(node, functions[name], values)
            case Call(name=name):
                result = _BUILT_IN[name][1](*values) if name != "c" else None
        return None if result is None else special.as_tensor(result).astype("float64")

    return fold(expr, combine)


def _call_users(node: Call, function: Callable[..., Any], values: list[Any]) -> TensorVariable:
    count = len(node.args)
    try:
        result = pt.as_tensor(function(*values[:count], **dict(zip(node.kwargs, values[count:], strict=True))))
    except DistregError:
        raise
    except Exception as error:
        raise error_at(
            node,
            f"Your function '{node.name}' failed on PyTensor tensors ({type(error).__name__}: {error}). "
            "Build it from arithmetic and pytensor.tensor, with pt.switch in place of `if`.",
        ) from error
    if result.ndim:
        raise error_at(node, f"Your function '{node.name}' must return one number for one row.")
    return result


def _tests_text(node: Expr) -> bool:
    if not isinstance(node, Binary):
        return False
    has_text = any(isinstance(side, Literal) and isinstance(side.value, str) for side in node.children)
    return node.op == "%in%" or (node.op in ("==", "!=") and has_text)
