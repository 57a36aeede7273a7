"""The mean of a quantity over the rows of each cell, draw by draw and in bounded memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import as_frame, as_numbers, select
from distreg.errors import DataError
from distreg.fit.cells import column_name
from distreg.fit.effects.population import population_means, population_rows
from distreg.fit.effects.predictors import Predictors, with_columns
from distreg.fit.effects.quantities import Quantity
from distreg.fit.evaluation import generator
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior
from distreg.fit.prediction import Options, evaluate
from distreg.formula import Name, variables
from distreg.model.rows import Rows

POPULATION = "population"


class Averager:
    """Rows, divided into the `cells` that the columns `by` make."""

    def __init__(
        self,
        fit: Posterior,
        quantity: Quantity,
        newdata: Any,
        by: Any,
        weights: str | None,
        re_formula: ReFormula,
        options: Options,
    ) -> None:
        structure, self.quantity = fit.structure, quantity
        self.integrates = isinstance(re_formula, str) and re_formula == POPULATION
        self.re_formula = None if self.integrates else re_formula
        self.predictors = Predictors(structure, self.re_formula)
        # With one seed for all calls, a new group has the same effects on both sides of a contrast.
        self.options = options.copy()
        self.options["seed"] = int(generator(options.get("seed")).integers(2**63))
        ndraws = self.options.pop("ndraws", None)
        self.fit = fit if ndraws is None else fit.thin(ndraws)
        evaluate(self.fit.thin(1), None, self.re_formula, self.options)  # Refuses a wrong option.

        data = structure.data if newdata is None else as_frame(newdata)
        if not len(data):
            raise DataError("The data have no rows.")
        self.codes, self.cells = _cells(data, by)
        self.weights = _weights(data, weights)
        is_table = structure.family.kind == "multinomial"
        self._counts = [name.name for name in variables(structure.spec.full.left)] if is_table else []
        wanted = [Name(name) for name in (*self.predictors.names, *self._counts) if name in data]
        self.frame = select(data, wanted, drop_missing=False, optional=[name.name for name in wanted])

    def __call__(self, changes: dict[str, Any]) -> np.ndarray:
        """The means with some columns changed, of the shape (chain, draw, cells, categories or 1).

        A category is averaged over the rows whose tree has it, and is NaN in a cell that has none.
        """
        frame, codes, weights = self._distinct(with_columns(self.frame, changes))
        rows, pieces = self._pieces(frame)
        shares = weights[:, None] * self.quantity.possible(rows)
        totals = np.zeros((len(self.cells), shares.shape[1]))
        np.add.at(totals, codes, shares)
        chains, length = self.fit.values.shape[:2]
        sums = np.zeros((chains * length, *totals.shape))
        for draws, span, part in pieces:
            cells, starts = np.unique(codes[span], return_index=True)
            part *= shares[span]
            sums[draws, cells] += np.add.reduceat(part, starts, axis=1)
        sums /= np.where(totals > 0, totals, np.nan)
        return sums.reshape(chains, length, *totals.shape)

    def _distinct(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """One of each set of rows that must give the same number, in order of cells; its cell and weight."""
        names = self.predictors.behind(self.quantity.parameter)
        names += self._counts if self.quantity.parameter is None else []
        ignored = self.predictors.grouping if self.integrates else []
        keys = [self.codes, *(frame[n].array for n in names if n in frame and n not in ignored)]
        table = pd.DataFrame(dict(enumerate(keys)))
        kinds = table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy()
        first = np.unique(kinds, return_index=True)[1]
        return frame.iloc[first], self.codes[first], np.bincount(kinds, self.weights)

    def _pieces(self, frame: pd.DataFrame) -> tuple[Rows, Iterator[tuple[slice, slice, np.ndarray]]]:
        if self.integrates:
            rows = population_rows(self.fit.structure, frame)
            return rows, population_means(self.fit, self.quantity, rows)
        evaluation = evaluate(self.fit, frame, self.re_formula, self.options)
        parts = ((span, self.quantity.draws(part)) for span, part in evaluation.chunks())
        return evaluation.rows, ((slice(None), span, x.reshape(-1, *x.shape[2:])) for span, x in parts)


def _cells(data: pd.DataFrame, by: Any) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's cell, and each cell's values. Rows with a missing value make a cell too."""
    given = [] if by is None else by if pd.api.types.is_list_like(by) else [by]
    names = list(dict.fromkeys(column_name(data, name, "by") for name in given))
    if not names:
        return np.zeros(len(data), dtype=int), pd.DataFrame(index=range(1))
    frame = select(data, map(Name, names), drop_missing=False, optional=names).reset_index(drop=True)
    codes = frame.groupby(names, dropna=False, observed=True).ngroup().to_numpy()
    return codes, data[names].iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)


def _weights(data: pd.DataFrame, name: str | None) -> np.ndarray:
    if name is None:
        return np.ones(len(data))
    column = select(data, [Name(column_name(data, name, "weights"))], drop_missing=False)[name]
    weights = as_numbers(column, f"The column of weights '{name}'")
    if weights.min() < 0 or not weights.any():
        raise DataError(f"Weights must be 0 or more and not all 0; '{name}' starts at {weights.min():g}.")
    return weights
