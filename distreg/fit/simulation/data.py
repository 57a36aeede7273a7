"""Simulated data sets: as a model to refit, or as a data frame in the user's own coding."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import evaluate, select
from distreg.design.functions import AS_FACTOR
from distreg.errors import DataError, FormulaError
from distreg.families import Response
from distreg.fit.evaluation import Evaluation
from distreg.formula import Binary, Call, Expr, Name, Unary, deparse, error_at, variables
from distreg.model.structure import Structure

_INVERSES: dict[str, Callable[[Any], Any]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda x: 10.0**x,
    "log1p": np.expm1,
    "exp": np.log,
    "expm1": np.log1p,
    "sqrt": np.square,
    "asin": np.sin,
    "asinh": np.sinh,
    "atanh": np.tanh,
    **dict.fromkeys(("logit", "qlogis"), lambda x: 1 / (1 + np.exp(-x))),
}
_UNCHANGED = ("I", *AS_FACTOR, "as.numeric", "as.logical")
_SOLUTIONS: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]] = {
    "+": (np.subtract, np.subtract),
    "-": (np.add, lambda result, left: left - result),
    "*": (np.divide, np.divide),
    "/": (np.multiply, lambda result, left: left / result),
    "^": (lambda result, right: result ** (1 / right), lambda result, left: np.log(result) / np.log(left)),
}
"""For each operator: its left operand from the result and the right one, and the other way round."""


def simulated_response(structure: Structure, values: np.ndarray, rng: np.random.Generator) -> Response:
    """One response for each training row, from one vector of values."""
    drawn = Evaluation.of(structure, values[None], seed=rng).sample()
    columns = {name: column[0] for name, column in drawn.items()}
    if not all(np.isfinite(column).all() for column in columns.values()):
        raise DataError(
            "At these parameter values the response is too large for a number, or undefined. "
            "Choose less extreme values, or tighter priors."
        )
    return structure.family.restore(columns, structure.response())


def simulated_structure(structure: Structure, values: np.ndarray, rng: np.random.Generator) -> Structure:
    """The same designs and priors, with a simulated response to fit."""
    outcome = structure.family.outcome(simulated_response(structure, values, rng))
    return replace(structure, rows=structure.rows.with_outcome(outcome))


def simulated_frame(structure: Structure, values: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """The training rows, with the columns of the left-hand side set so that it has simulated values."""
    response, formula = simulated_response(structure, values, rng), structure.spec.full
    assert response.values is not None
    wanted = [(part, response.values.iloc[:, i]) for i, part in enumerate(formula.left_parts)]
    wanted += [
        (formula.additions[name]["x"], response.additions[name]["x"])
        for name in ("dec", "cens")
        if name in formula.additions
    ]
    frame, state = structure.data.copy(deep=False), dict(structure.state)
    for expr, column in wanted:
        with np.errstate(all="ignore"):
            name, solved = _solve(expr, column.array, structure.data, state)
        frame[name] = _like(solved, structure.data.get(name))
    for expr, column in wanted:
        if not isinstance(expr, Name) and not _holds(expr, column, frame, state):
            raise _unsolvable(expr)
    return frame


def _solve(expr: Expr, result: Any, data: pd.DataFrame, state: dict[str, Any]) -> tuple[str, Any]:
    """A column, and the values that it needs for `expr` to give `result`.

    Of several columns it is the one that the data lack, or else the first.
    """
    names = [name.name for name in variables(expr)]
    if not names:
        raise _unsolvable(expr)
    column = next((name for name in names if name not in data), names[0])

    def reads(part: Expr) -> bool:
        return any(name.name == column for name in variables(part))

    def value(part: Expr) -> pd.Series:
        return evaluate(part, select(data, variables(part), drop_missing=False), state)

    match expr:
        case Name():
            return column, result
        case Call(name=name, args=(inner, *_)) if name in _UNCHANGED:
            return _solve(inner, result, data, state)
        case Call(name=name, args=(inner,)) if name in _INVERSES and not expr.kwargs:
            return _solve(inner, _INVERSES[name](np.asarray(result)), data, state)
        case Call(name="scale", args=(inner, *_)) if column in data:
            line = np.polynomial.Polynomial.fit(value(expr), value(inner), 1)
            return _solve(inner, line(np.asarray(result)), data, state)
        case Unary(op="-", operand=inner):
            return _solve(inner, -np.asarray(result), data, state)
        case Unary(op="!", operand=inner):
            return _solve(inner, np.asarray(result) == 0, data, state)
        case Binary(op=op, left=left, right=right) if op in _SOLUTIONS and reads(left) != reads(right):
            inner, other = (left, right) if reads(left) else (right, left)
            solution = _SOLUTIONS[op][reads(right)](np.asarray(result, float), value(other).to_numpy(float))
            return _solve(inner, solution, data, state)
    if column in data:  # A recoding, such as key == "right", can be undone if the data show it one to one.
        pairs = pd.DataFrame({"code": value(expr).array, "value": data[column].array}).drop_duplicates()
        if pairs["code"].is_unique and ((found := pd.Index(pairs["code"]).get_indexer(result)) >= 0).all():
            return column, pairs["value"].array[found]
    raise _unsolvable(expr)


def _like(values: Any, old: pd.Series | None) -> Any:
    """The values with the categories of the column that they replace, if it has them all."""
    if old is not None and isinstance(old.dtype, pd.CategoricalDtype):
        codes = old.dtype.categories.get_indexer(pd.Index(np.asarray(values)))
        if (codes >= 0).all():
            return pd.Categorical.from_codes(codes, dtype=old.dtype)
    return values


def _holds(expr: Expr, wanted: pd.Series, frame: pd.DataFrame, state: dict[str, Any]) -> bool:
    try:
        with np.errstate(all="ignore"):
            found = evaluate(expr, select(frame, variables(expr), drop_missing=False), state)
    except DataError:
        return False
    if pd.api.types.is_float_dtype(wanted):
        return np.allclose(found.to_numpy(float), wanted, rtol=1e-6, atol=1e-9 * wanted.abs().max())
    return bool((found.to_numpy(object) == wanted.to_numpy(object)).all())


def _unsolvable(expr: Expr) -> Exception:
    return error_at(
        expr,
        f"The model simulates {deparse(expr)}, but its columns do not follow from the simulated values. "
        "Put this expression in a column of its own, and name that column in the formula.",
        FormulaError,
    )
