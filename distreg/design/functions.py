"""The functions that a term may call. Each takes its arguments under R's names."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from distreg.design import transforms
from distreg.design.argument import Argument
from distreg.design.columns import not_numbers
from distreg.design.contrasts import scheme_named
from distreg.design.factors import PLAIN_NUMBER, Factor, Origin, cross, sort_labels
from distreg.design.scope import Scope, Value
from distreg.errors import listing, suggestion
from distreg.formula import Call, Name

AS_FACTOR = ("factor", "as.factor", "ordered", "as.ordered", "relevel")
"""The functions that make a factor of one column, with that column's own levels."""
FACTOR_CALLS = (*AS_FACTOR, "C", "interaction", "as.character")
"""All the functions that read their arguments as levels."""


def call(scope: Scope, evaluate: Callable[[Scope], Value]) -> Value:
    """Apply the function that the scope's node names."""
    node = scope.node
    assert isinstance(node, Call)
    if node.name not in FUNCTIONS:
        raise scope.error(f"There is no function '{node.name}'. {suggestion(node.name, FUNCTIONS)}")
    function = FUNCTIONS[node.name]
    args = [Argument(scope.at(arg), evaluate) for arg in node.args]
    # Incomplete rows are gone already, so `na.rm` changes nothing.
    named = {key: arg for key, arg in node.kwargs.items() if key != "na.rm"}
    kwargs = {key.replace(".", "_").lower(): Argument(scope.at(arg), evaluate) for key, arg in named.items()}
    signature = inspect.signature(function)
    try:
        signature.bind(scope, *args, **kwargs)
    except TypeError as error:
        takes = listing(name.replace("_", ".") for name in list(signature.parameters)[1:])
        raise scope.error(f"{node.name}() cannot take these arguments: {error}. It takes {takes}.") from None
    return function(scope, *args, **kwargs)


def _pointwise(function: Callable) -> Callable:
    return lambda scope, /, x: np.asarray(function(x.numbers()))


def _summary(function: Callable) -> Callable:
    return lambda scope, /, x: np.asarray(scope.learned(lambda: float(function(x.column()))))


def _variance(x: np.ndarray) -> float:
    return float(x.var(ddof=1)) if len(x) > 1 else np.nan


def _parallel(function: Callable) -> Callable:
    return lambda scope, /, x, *more: np.asarray(reduce(function, [a.numbers() for a in (x, *more)]))


def _log(scope: Scope, /, x: Argument, base: Argument | None = None) -> Value:
    return np.asarray(np.log(x.numbers()) / (np.log(base.numbers()) if base else 1.0))


def _round(scope: Scope, /, x: Argument, digits: Argument | None = None) -> Value:
    """As in R: the nearer of the two candidates, and the even one at a tie."""
    values, unit = x.numbers(), 10.0 ** (digits.integer(-15, 15) if digits else 0)
    below = np.floor(values * unit)
    down, up = below / unit, np.ceil(values * unit) / unit
    margin = (up - values) - (values - down)
    return np.where((margin > 0) | ((margin == 0) & (below % 2 == 0)), down, up)


def _combine(scope: Scope, /, *values: Argument) -> Value:
    return tuple(item for argument in values for item in argument.items())


def _ifelse(scope: Scope, /, test: Argument, yes: Argument, no: Argument) -> Value:
    chosen = test.column() != 0
    if any(isinstance(side.value, Factor | str) for side in (yes, no)):
        a, b = yes.factor(), no.factor()
        levels = sort_labels({*a.levels, *b.levels})
        return Factor(np.where(chosen, a.arranged(levels).codes, b.arranged(levels).codes), tuple(levels))
    values = np.where(chosen, yes.numbers(), no.numbers())
    return values != 0 if yes.is_logical and no.is_logical else values


def _factor(
    scope: Scope,
    /,
    x: Argument,
    levels: Argument | None = None,
    labels: Argument | None = None,
    *,
    ordered: Argument | None = None,
) -> Factor:
    factor = x.factor().used()
    is_ordered = ordered.flag() if ordered else factor.ordered
    origin: Origin = "number" if factor.origin == "number" else "declared"
    if not (levels or labels):
        return Factor(factor.codes, factor.levels, is_ordered, origin)
    values = levels.labels() if levels else scope.learned(lambda: list(factor.levels))
    names = labels.labels() if labels else values
    if len(set(values)) < len(values) or len(names) != len(values):
        raise scope.error(f"factor() needs distinct levels and a label for each. Its levels are {listing(values)}.")
    codes = factor.codes_among(values, x.scope.what, scope.frame.index)
    return Factor(codes, tuple(names), is_ordered).arranged(list(dict.fromkeys(names)))


def _ordered(scope: Scope, /, x: Argument, levels: Argument | None = None, labels: Argument | None = None) -> Value:
    return replace(_factor(scope, x, levels, labels), ordered=True)


def _relevel(scope: Scope, /, x: Argument, ref: Argument) -> Value:
    factor = x.factor()

    def first() -> str:
        if not isinstance(ref.value, str):
            return factor.levels[ref.integer(1, len(factor.levels)) - 1]
        if ref.value not in factor.levels:
            raise ref.scope.error(f"{x.scope.what} has no such level. {suggestion(ref.value, factor.levels)}")
        return ref.value

    baseline = first() if scope.state is None else scope.learned(first)
    levels = sorted(factor.levels, key=lambda level: level != baseline)
    return replace(factor.arranged(levels), origin="number" if factor.origin == "number" else "declared")


def _contrast(scope: Scope, /, object: Argument, contr: Argument) -> Value:
    node = contr.scope.node
    scheme = scheme_named(node.name if isinstance(node, Name) else contr.text())
    return replace(_factor(scope, object), contrast=scheme)


def _interaction(scope: Scope, /, x: Argument, *more: Argument, sep: Argument | None = None, drop: Any = None) -> Value:
    return cross([a.factor() for a in (x, *more)], sep.text() if sep else ".", scope.what)


def _as_character(scope: Scope, /, x: Argument) -> Value:
    factor = x.factor()
    return Factor(factor.codes, factor.levels).arranged(sort_labels(factor.levels))


def _as_numeric(scope: Scope, /, x: Argument) -> np.ndarray:
    """As in R, a factor gives the positions of its levels, and `as.character(f)` gives their labels."""
    node, rows = x.scope.node, scope.frame.index
    if isinstance(node, Call) and node.name == "as.character":
        factor = x.factor().used()
        if not all(map(PLAIN_NUMBER.fullmatch, factor.levels)):
            raise not_numbers(replace(factor, origin="text"), x.scope.what, rows)
        return np.array([*map(float, factor.levels), np.nan])[factor.codes]

    def learn() -> list[str] | None:
        if isinstance(x.value, Factor) and x.value.origin in ("declared", "number"):
            return list(x.value.used().levels)
        return None

    levels = learn() if scope.state is None else scope.learned(learn)
    return x.numbers() if levels is None else x.factor().codes_among(levels, x.scope.what, rows) + 1.0


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "I": lambda scope, /, x: x.value,
    "c": _combine,
    "log": _log,
    "round": _round,
    "ifelse": _ifelse,
    "pmin": _parallel(np.minimum),
    "pmax": _parallel(np.maximum),
    "factor": _factor,
    "as.factor": lambda scope, /, x: _factor(scope, x),
    "ordered": _ordered,
    "as.ordered": lambda scope, /, x: _ordered(scope, x),
    "relevel": _relevel,
    "C": _contrast,
    "interaction": _interaction,
    "as.character": _as_character,
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda scope, /, x: np.asarray(np.trunc(_as_numeric(scope, x))),
    "as.logical": lambda scope, /, x: x.column() != 0,
    "scale": transforms.scale,
    "poly": transforms.poly,
    "bs": transforms.bs,
    "ns": transforms.ns,
    **{name: _summary(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
    "var": _summary(_variance),
    "sd": _summary(lambda x: np.sqrt(_variance(x))),
    **{
        name: _pointwise(getattr(np, name))
        for name in "log2 log10 log1p exp expm1 sqrt abs sign floor trunc sin cos tan asin acos atan "  # noqa: SIM905
        "sinh cosh tanh asinh acosh atanh".split()
    },
    "ceiling": _pointwise(np.ceil),
    **dict.fromkeys(("plogis", "inv_logit"), _pointwise(lambda x: 1 / (1 + np.exp(-x)))),
    **dict.fromkeys(("qlogis", "logit"), _pointwise(lambda p: np.log(p) - np.log1p(-p))),
}
