"""R's operators on columns. A tree is walked; nothing that a user wrote is run."""

from typing import Any

import numpy as np
import pandas as pd

from distreg.design.columns import ORIGINS, categorical, not_numbers, values_of
from distreg.design.factors import Factor, label, name_rows
from distreg.design.frames import CONSTANTS
from distreg.design.functions import call
from distreg.design.headers import unknown_column
from distreg.design.scope import Scope, State, Value
from distreg.errors import DataError, listing
from distreg.formula import Binary, Call, Expr, Literal, Name, Unary, deparse, variables, walk

_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_LOGIC = {"&": np.logical_and, "|": np.logical_or}
_LONGEST_RANGE = 100_000


def evaluate(expr: Expr, frame: pd.DataFrame, state: State | None = None) -> pd.Series:
    """Evaluate an expression of columns.

    Parameters
    ----------
    expr : Expr
    frame : pandas.DataFrame
        From `select`.
    state : dict, optional
        Filled with plain JSON on the training data, and read on any data after that. Without it,
        `scale()`, `mean()` and the other functions of a whole column are refused.

    Returns
    -------
    pandas.Series
        A value for each row. A column keeps its type; arithmetic gives float64. Finite input that
        gives an infinite or undefined value is an error; infinite input passes (see `as_numbers`).

    Examples
    --------
    >>> from distreg.formula import parse_expression
    >>> state, centred = {}, parse_expression("x - mean(x)")
    >>> evaluate(centred, pd.DataFrame({"x": [1.0, 3.0]}), state).tolist()
    [-1.0, 1.0]
    >>> evaluate(centred, pd.DataFrame({"x": [5.0]}), state).tolist()
    [3.0]
    """
    if isinstance(expr, Name) and expr.name in frame.columns:
        return frame[expr.name]
    scope = Scope(frame, state, expr)
    value = value_of(scope)
    if isinstance(value, Factor | str):
        factor = scope.factor(value)
        series = pd.Series(categorical(factor), index=frame.index, name=deparse(expr))
        series.attrs[ORIGINS] = {series.name: factor.origin}
        return series
    array = value if isinstance(value, np.ndarray) else scope.numbers(value)
    return pd.Series(np.broadcast_to(array, len(frame)), index=frame.index, name=deparse(expr))


def value_of(scope: Scope) -> Value:
    """Evaluate the scope's node, refusing values that it leaves undefined."""
    with np.errstate(all="ignore"):
        value = _value(scope)
    if isinstance(value, np.ndarray) and not isinstance(scope.node, Name):
        _refuse_undefined(scope, ~np.isfinite(value))
    return value


def _refuse_undefined(scope: Scope, bad: np.ndarray) -> None:
    """Refuse the rows where finite input gave no finite result, showing that input."""
    if not bad.any() or Literal(np.inf) in walk(scope.node):
        return
    frame = scope.frame
    names = [name.name for name in variables(scope.node) if name.name in frame.columns]
    bad = np.broadcast_to(bad, len(frame))
    for name in names:
        bad = bad & np.isfinite(frame[name].to_numpy()) if frame[name].dtype.kind == "f" else bad
    if bad.any():
        first = int(bad.argmax())
        inputs = listing(f"{name} is {label(frame[name].iloc[first])}" for name in names)
        example = f" (in row {frame.index[first]}, {inputs})" if names else ""
        raise DataError(
            f"{scope.what} is infinite or undefined in {name_rows(frame.index[bad])}{example}. "
            "Correct or remove those rows, or use a transform that is defined for them."
        )


def _value(scope: Scope) -> Value:
    match node := scope.node:
        case Name():
            return _lookup(scope, node)
        case Literal(value):
            return value if value is None or isinstance(value, str) else np.asarray(value)
        case Call():
            return call(scope, _value)
        case Unary(op, operand):
            inner = scope.at(operand)
            if op == "~":
                raise scope.error("'~' has no meaning inside a term.")
            if op == "!":
                return np.asarray(_defined(inner, _value(inner)) == 0)
            return np.asarray(inner.numbers(_value(inner)) * (-1.0 if op == "-" else 1.0))
    # A long sum is a deep tree, so its left side is followed in a loop.
    steps = []
    while isinstance(node, Binary):
        steps.append(node)
        node = node.left
    result = _value(scope.at(node))
    for step in reversed(steps):
        result = _binary(scope, step, result, _value(scope.at(step.right)))
    return result


def _lookup(scope: Scope, node: Name) -> Value:
    present = node.name in scope.frame.columns
    # If `T` was a column in training it stays one, and if it was TRUE it stays TRUE.
    if node.name in CONSTANTS and not (present if scope.state is None else scope.learned(lambda: present)):
        return np.asarray(CONSTANTS[node.name])
    if not present:
        raise unknown_column(node, scope.frame)
    return values_of(scope.frame[node.name])


def _defined(scope: Scope, value: Value) -> np.ndarray:
    """Numbers that are about to become true or false, which would hide a NaN."""
    numbers = scope.numbers(value)
    _refuse_undefined(scope, np.isnan(numbers))
    return numbers


def _binary(outer: Scope, node: Binary, a: Value, b: Value) -> Value:
    scope, left, right, op = outer.at(node), outer.at(node.left), outer.at(node.right), node.op
    if op in _ARITHMETIC:
        return np.asarray(_ARITHMETIC[op](left.numbers(a), right.numbers(b)))
    if op in _LOGIC:
        return np.asarray(_LOGIC[op](_defined(left, a), _defined(right, b)))
    if op == "%in%":
        return left.factor(a).arranged(right.labels(b)).codes >= 0
    if op == ":":
        first, last = left.numbers(a), right.numbers(b)
        if first.ndim or last.ndim or not abs(last - first) <= _LONGEST_RANGE:
            raise scope.error("Here ':' makes a short range, such as 1:5. To multiply columns, write '*'.")
        step = 1 if last >= first else -1
        return tuple(np.asarray(first + step * i) for i in range(int(abs(last - first)) + 1))
    if op not in _COMPARISONS:
        raise scope.error(f"'{op}' has no meaning inside a term." + f" Write '{op[0]}'." * (op[0] in _LOGIC))
    if not any(isinstance(side, Factor | str) for side in (a, b)):
        return np.asarray(_COMPARISONS[op](_defined(left, a), _defined(right, b)))
    return _compare_levels(scope, op, [(left, a), (right, b)])


def _compare_levels(scope: Scope, op: str, sides: list[tuple[Scope, Any]]) -> np.ndarray:
    first, second = (side.factor(value) for side, value in sides)
    if op in ("==", "!="):
        same = (second.arranged(first.levels).codes == first.codes) & (first.codes >= 0)
        return same if op == "==" else ~same

    def order() -> list[str]:
        for factor in first, second:
            if factor.ordered:
                return list(factor.levels)
        for side, value in sides:
            if isinstance(value, Factor) and value.origin == "date":
                return []
            if isinstance(value, Factor):
                raise not_numbers(value, side.what, scope.frame.index)
        raise scope.error(f"'{op}' compares numbers, or an ordered factor with one of its levels.")

    # Dates have no fixed levels, and their labels sort in time.
    levels = (order() if scope.state is None else scope.learned(order)) or sorted({*first.levels, *second.levels})
    ranks = [f.codes_among(levels, s.what, scope.frame.index) for f, (s, _) in zip((first, second), sides, strict=True)]
    return _COMPARISONS[op](*ranks)
