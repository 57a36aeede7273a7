"""A data frame as the numbers that a model reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import Design, as_numbers, evaluate
from distreg.errors import DataError, listing
from distreg.families import Columns, Response
from distreg.formula import Call, Expr, Formula, Name, deparse, error_at, variables
from distreg.model.specification import Specification


@dataclass(frozen=True, eq=False)
class Rows:
    """`covariates` are what non-linear formulas read, and `columns` what the family reads."""

    index: pd.Index
    designs: Mapping[str, Design]
    covariates: Columns
    columns: Columns
    has_outcome: bool

    def __len__(self) -> int:
        return len(self.index)

    def take(self, positions: np.ndarray | slice) -> Rows:
        """Some of the rows. Group levels keep their numbers, even those that are left with no row."""

        def pick[R](record: R, *fields: str) -> R:
            arrays = {name: getattr(record, name, None) for name in fields}
            taken = {name: array[positions] for name, array in arrays.items() if array is not None}
            return record and replace(record, **taken)  # type: ignore[type-var]

        designs = {
            par: replace(
                pick(design, "matrix", "offset"),
                groups=tuple(pick(group, "codes", "matrix") for group in design.groups),
                smooths=tuple(pick(smooth, "linear", "penalized") for smooth in design.smooths),
                monotonic=tuple(pick(term, "codes", "weight") for term in design.monotonic),
            )
            for par, design in self.designs.items()
        }
        covariates, columns = (
            {k: v[positions] for k, v in part.items()} for part in (self.covariates, self.columns)
        )
        return Rows(self.index[positions], designs, covariates, columns, self.has_outcome)

    def with_outcome(self, columns: Columns) -> Rows:
        """The same rows with other outcome columns, such as simulated ones."""
        return replace(self, columns=self.columns | columns, has_outcome=True)


def read_response(formula: Formula, frame: pd.DataFrame, state: dict[str, Any]) -> Response:
    """Evaluate the left-hand side, as far as the frame has its columns."""

    def known(expr: Expr) -> bool:
        return all(name.name in frame for name in variables(expr))

    assert formula.response is not None
    left, values = formula.response, None
    if known(left):
        parts = left.args if isinstance(left, Call) and left.name == "cbind" else (left,)
        values = pd.DataFrame({i: evaluate(part, frame, state).array for i, part in enumerate(parts)})
        values = values.set_axis(frame.index).set_axis([_label(part) for part in parts], axis=1)
    additions = {
        name: {
            key: evaluate(expr, frame, state).rename(_label(expr))
            for key, expr in args.items()
            if known(expr)
        }
        for name, args in formula.additions.items()
    }
    return Response(_label(left), frame.index, values, additions)


def read_covariates(spec: Specification, frame: pd.DataFrame, state: dict[str, Any]) -> Columns:
    """The data of the non-linear formulas, as floats."""
    columns = {}
    for text, expr in spec.covariates.items():
        column = evaluate(expr, frame, state)
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            raise error_at(
                expr,
                f"{text} is a factor ({listing(levels, 4)}), but a non-linear formula computes with numbers. Compare "
                f'it, as in ({text} == "{levels[0]}"), or put it in the formula of a non-linear parameter.',
                DataError,
            )
        columns[text] = as_numbers(column, text)
    return columns


def _label(expr: Expr) -> str:
    return expr.name if isinstance(expr, Name) else deparse(expr)
