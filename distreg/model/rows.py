"""A data frame as the numbers that a model reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import Design, MonotonicRows, SmoothRows, as_numbers, evaluate
from distreg.errors import DataError, listing
from distreg.families import Columns, Response
from distreg.formula import Expr, Formula, caption, error_at, variables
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

        def pick(array: np.ndarray | None) -> Any:
            return None if array is None else array[positions]

        designs = {
            par: Design(
                pick(design.matrix),
                pick(design.offset),
                tuple(g and replace(g, codes=pick(g.codes), matrix=pick(g.matrix)) for g in design.groups),
                tuple(SmoothRows(pick(s.linear), pick(s.penalized)) for s in design.smooths),
                tuple(MonotonicRows(pick(m.codes), pick(m.weight)) for m in design.monotonic),
            )
            for par, design in self.designs.items()
        }
        covariates, columns = ({k: v[positions] for k, v in part.items()} for part in (self.covariates, self.columns))
        return Rows(self.index[positions], designs, covariates, columns, self.has_outcome)

    def with_outcome(self, columns: Columns) -> Rows:
        """The same rows with other outcome columns, such as simulated ones."""
        return replace(self, columns=self.columns | columns, has_outcome=True)


def read_response(formula: Formula, frame: pd.DataFrame, state: dict[str, Any]) -> Response:
    """Evaluate the left-hand side, as far as the frame has its columns."""

    def known(expr: Expr) -> bool:
        return all(name.name in frame for name in variables(expr))

    left, values = formula.left, None
    if known(left):
        parts = formula.left_parts
        values = pd.DataFrame({i: evaluate(part, frame, state).array for i, part in enumerate(parts)})
        values = values.set_axis(frame.index).set_axis([caption(part) for part in parts], axis=1)
    additions = {
        name: {key: evaluate(expr, frame, state).rename(caption(expr)) for key, expr in args.items() if known(expr)}
        for name, args in formula.additions.items()
    }
    return Response(caption(left), frame.index, values, additions)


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
