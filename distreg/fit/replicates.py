"""Data sets that a fit simulates, beside the observed one: what predictive checks start from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distreg.design import as_frame
from distreg.errors import ArgumentError, DataError
from distreg.families import Columns
from distreg.families.wrappers.cens import OPEN_ENDS
from distreg.fit.cells import By, group_codes
from distreg.fit.evaluation import all_draws
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior
from distreg.fit.prediction import Options, evaluate
from distreg.formula import caption, variables
from distreg.model.structure import Structure

_CELLS = 4_000_000
"""Replicates times rows, beyond which a check takes fewer replicates by default."""


_MOST_COPIES = 200_000
"""The largest total of whole-number weights for which each row is replicated as often as it counts."""


@dataclass(frozen=True, eq=False)
class Replicates:
    """`outcome` holds the family's columns with a row for each data set, any observed one first.

    `ends` are the bounds of the observed rows, as in `OPEN_ENDS`. `codes` say which of `groups` a row is in.
    """

    structure: Structure
    outcome: Columns
    is_observed: bool
    weights: np.ndarray
    ends: Columns
    codes: np.ndarray
    groups: pd.Index

    @property
    def y(self) -> np.ndarray:
        """The response as a number: the time in a diffusion model, and a rank from 1 in an ordinal one."""
        y = next(iter(self.outcome.values()))
        return y + 1 if self.structure.family.kind == "ordinal" else y

    @property
    def label(self) -> str:
        return caption(self.structure.spec.full.left)

    @property
    def is_censored(self) -> bool:
        return any(np.isfinite(end).any() for end in self.ends.values())

    def split(self, array: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        """The observed part and the replicated part of an array with a row for each data set."""
        return (array[0], array[1:]) if self.is_observed else (None, array)

    def by_group(self) -> list[Self]:
        order = np.argsort(self.codes, kind="stable")
        return [
            replace(
                self,
                outcome={name: column[:, rows] for name, column in self.outcome.items()},
                weights=self.weights[rows],
                ends={name: end[rows] for name, end in self.ends.items()},
                codes=self.codes[rows],
            )
            for rows in np.split(order, np.cumsum(np.bincount(self.codes))[:-1])
        ]

    def require_uncensored(self) -> None:
        if self.is_censored:
            raise ArgumentError(
                "Some rows are censored, so their values cannot be held against complete replicates. "
                'Use pp_check(type="ecdf"), which allows for censoring.'
            )


def replicate(
    fit: Posterior, group: By, newdata: Any, re_formula: ReFormula, options: Options, usual: int
) -> Replicates:
    """Simulate the rows anew: `usual` times, unless the options or a large data set say otherwise."""
    structure = fit.structure
    frame = structure.data if newdata is None else as_frame(newdata)
    is_observed = structure.rows.has_outcome
    if newdata is not None:
        is_observed = not fit.is_prior or all(v.name in frame for v in variables(structure.spec.full.left))
    evaluation = evaluate(fit, newdata, re_formula, {**options, "ndraws": None}, outcome=is_observed)
    kept, weights = _copies(evaluation.rows.columns.get("weights", np.ones(len(frame))))
    if not kept.size:
        raise DataError("There is nothing to check: the data have no row, or none with a positive weight.")
    codes, groups = group_codes(frame.iloc[kept], group)
    rows, names = evaluation.rows.take(kept), structure.family.outcome_names
    if (ndraws := options.get("ndraws")) is None:
        ndraws = min(usual, max(100, _CELLS // (len(rows) * len(names))))
    values = replace(fit, values=evaluation.values).thin(ndraws).values
    drawn = replace(evaluation, rows=rows, values=all_draws(values)[:ndraws]).sample()
    if is_observed:
        drawn = {name: np.vstack([rows.columns[name], drawn[name]]) for name in names}
    ends = {name: rows.columns.get(name, np.full(len(rows), end)) for name, end in OPEN_ENDS.items()}
    return Replicates(structure, drawn, is_observed, weights, ends, codes, groups)


def _copies(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to replicate, and their weights. A row of weight 3 stands for three independent ones."""
    if (weights == np.round(weights)).all() and weights.sum() <= max(_MOST_COPIES, len(weights)):
        kept = np.repeat(np.arange(len(weights)), weights.astype(int))
        return kept, np.ones(len(kept))
    return np.flatnonzero(weights), weights[weights > 0]
