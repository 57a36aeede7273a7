"""How well a tree reproduces its data: the category counts, and Klauer's (2010) statistics T1 and T2."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from distreg.errors import ArgumentError, DataError, listing
from distreg.families.mpt import Mpt
from distreg.fit.cells import By, cells, column_names, ordered_index
from distreg.fit.evaluation import Evaluation, generator
from distreg.fit.posterior import Posterior, warn_if_unconverged
from distreg.fit.tables import labelled_table
from distreg.fit.trees.family import tree_family
from distreg.model.rows import Rows
from distreg.model.rowwise import Rowwise, log_density, row_kinds

_PERSON = re.compile("person|subj|participant|respondent|patient|observer|id$", re.IGNORECASE)
_CHUNK = 2_000_000
"""Draws times counts that are held at once."""


def tree_fit(
    fit: Posterior,
    by: By = None,
    *,
    person: str | None = None,
    ndraws: int | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """The statistics T1 and T2 of a processing tree, with their posterior predictive p-values.

    In each draw, the statistics compare the expected counts with the data, and with one replicate of them.
    T1 is the sum over categories of (mean count - mean expected)^2 / mean expected, with means over the
    N people. T2 is the sum of (S_kl - M_kl)^2 / sqrt(M_kk M_ll), where S is the covariance of the counts
    between people, and M is that of the expected counts plus (N - 1) / N times the mean multinomial
    covariance. p is the share of draws in which the replicate's is larger; a small p is misfit.

    Parameters
    ----------
    by : str or list of str, optional
        Any columns of the data, for a row of statistics in each of their cells. The person's column gives
        T1 for each person; T2 needs two people, and is otherwise NaN.
    person : str, optional
        The column that says whose a row is. By default it is the model's grouping factor, or among several
        the one with a name such as "person" or "subject". With none, each row of a count table is a
        person, and all trials are one person's.
    ndraws : int, optional
        Use about this many draws, evenly spaced.
    seed : int, optional

    Returns
    -------
    pandas.DataFrame
        ``people``, and for T1 and T2 the posterior mean for the data (``T1_observed``) and for the
        replicates (``T1_predicted``), and the p-value (``T1_p``).

    Examples
    --------
    >>> from distreg import brm, mpt
    >>> tree = mpt({"two": "p^2", "one": "2 * p * (1 - p)", "none": "(1 - p)^2"})
    >>> fit = brm("cbind(two, one, none) ~ 1", {"two": [40], "one": [20], "none": [40]}, tree, seed=1)
    >>> print(fit.tree_fit(seed=1).loc["all", "T1_p"])
    0.0
    """
    family = tree_family(fit, "tree_fit")
    counts = _Counts.of(fit, family, column_names(by) or [], _people(fit, family, person))
    units, groups = _starts(counts.unit), _starts(counts.group[_starts(counts.unit)])
    observed = np.add.reduceat(counts.observed, units)
    # For each group: the statistics of the data and of the replicate, and whether the latter is larger.
    sums, size = np.zeros((len(groups), 2, 3)), 0
    for shares, replicate in counts.draws(fit, ndraws, seed):
        expected = shares * counts.totals
        by_person = [np.add.reduceat(part, units, axis=1) for part in (expected, replicate)]
        rows = pairwise([*units[groups], len(counts.unit)])
        for g, (own, span) in enumerate(zip(pairwise([*groups, len(units)]), rows, strict=True)):
            mean, again = (part[:, slice(*own)] for part in by_person)
            found = np.full((2, 2, len(mean)), np.nan)
            found[0] = [_t1(part, mean) for part in (observed[slice(*own)], again)]
            if mean.shape[1] > 1:
                within = _multinomial(shares[:, slice(*span)], expected[:, slice(*span)], counts.trees)
                model = _covariance(mean) + within * (mean.shape[1] - 1) / mean.shape[1] ** 2
                found[1] = [_t2(part, model) for part in (observed[slice(*own)], again)]
            sums[g, :, :2] += found.sum(axis=-1)
            sums[g, :, 2] += np.heaviside(found[:, 1] - found[:, 0], 0).sum(axis=-1)
        size += len(shares)
    warn_if_unconverged(fit)
    columns = [f"{name}_{part}" for name in ("T1", "T2") for part in ("observed", "predicted", "p")]
    table = pd.DataFrame(sums.reshape(len(groups), -1) / size, _group_index(counts.labels), columns)
    table.insert(0, "people", np.diff([*groups, len(units)]))
    return table


def tree_counts(
    fit: Posterior, by: By = None, *, prob: float = 0.95, ndraws: int | None = None, seed: int | None = None
) -> pd.DataFrame:
    """Each category's observed count beside its posterior predictive distribution.

    The arguments are those of `tree_fit`, and `prob` is the mass of the interval.

    Returns
    -------
    pandas.DataFrame
        Indexed by the columns of `by`, ``tree`` and ``category``: the ``observed`` count, and the
        ``mean``, ``sd`` and interval of the replicates. A tree that a group never met is left out.

    Examples
    --------
    >>> from distreg import brm, mpt
    >>> tree = mpt({"two": "p^2", "one": "2 * p * (1 - p)", "none": "(1 - p)^2"})
    >>> fit = brm("cbind(two, one, none) ~ 1", {"two": [40], "one": [20], "none": [40]}, tree, seed=1)
    >>> fit.tree_counts(seed=1)["observed"].tolist()
    [40, 20, 40]
    """
    family = tree_family(fit, "tree_counts")
    counts = _Counts.of(fit, family, column_names(by) or [], np.zeros(len(fit.structure.rows), int))
    groups = _starts(counts.group)
    draws = np.concatenate([np.add.reduceat(y, groups, axis=1) for _, y in counts.draws(fit, ndraws, seed)])
    index = ordered_index(counts.labels, {"tree": family.category_trees, "category": family.categories})
    table = labelled_table(draws.reshape(1, len(draws), -1), index, prob)
    table.insert(0, "observed", np.add.reduceat(counts.observed, groups).ravel())
    warn_if_unconverged(fit)
    return table[np.add.reduceat(counts.totals, groups).ravel() > 0]


@dataclass(frozen=True, eq=False)
class _Counts:
    """The data as a table, with one row for all of a person's trials that have the same parameters.

    The rows are sorted by `group`, and within it by `unit`, which is a person in a group. `totals` has the
    number of trials in each count's tree, and `trees` each category's tree.
    """

    family: Mpt
    labels: pd.DataFrame
    rows: Rows
    group: np.ndarray
    unit: np.ndarray
    observed: np.ndarray
    totals: np.ndarray
    trees: np.ndarray

    @classmethod
    def of(cls, fit: Posterior, family: Mpt, by: list[str], people: np.ndarray) -> Self:
        structure = fit.structure
        group, labels = cells(structure.data, by)
        rows = replace(structure.rows, columns={})
        kinds = row_kinds(Rowwise.of(structure.spec, structure.layout, rows, log_density).inputs, len(rows))
        keys = pd.DataFrame({"group": group, "person": people, "kind": kinds})
        merged, distinct = cells(keys, list(keys.columns))
        observed = np.zeros((len(distinct), len(family.categories)), np.int64)
        np.add.at(observed, merged, _row_counts(fit, family))
        trees = np.array([category.tree for category in family.forest.categories])
        return cls(
            family,
            labels,
            rows.take(np.unique(merged, return_index=True)[1]),
            distinct["group"].to_numpy(),
            cells(distinct, ["group", "person"])[0],
            observed,
            observed @ np.equal.outer(trees, trees),
            trees,
        )

    def draws(self, fit: Posterior, ndraws: int | None, seed: int | None) -> Iterator[tuple[np.ndarray, ...]]:
        """For a few draws at a time, each count's probability within its tree, and a replicate of it."""
        values = np.vstack(list((fit if ndraws is None else fit.thin(ndraws)).values))
        rng, step = generator(seed), max(1, _CHUNK // max(self.observed.size, self.trees.size**2))
        for start in range(0, len(values), step):
            part = values[start : start + step]
            x = replace(Evaluation.of(fit.structure, part), rows=self.rows).family_values()
            shape = (len(part), len(self.rows))
            shares = np.stack([np.broadcast_to(p, shape) for p in self.family.forest.probabilities(x)], axis=-1)
            replicate = np.empty(shares.shape, np.int64)
            for tree in np.unique(self.trees):
                own = np.flatnonzero(self.trees == tree)
                within = shares[..., own] / shares[..., own].sum(axis=-1, keepdims=True)  # against rounding
                replicate[..., own] = rng.multinomial(self.totals[:, own[0]], within)
            yield shares, replicate


def _row_counts(fit: Posterior, family: Mpt) -> np.ndarray:
    """Rows by categories. A row with a weight of 3 stands for three such rows."""
    rows = fit.structure.rows
    counts = family.layout.counts(rows.columns).astype(np.int64)
    if "weights" not in fit.formula.additions:
        return counts
    weights = rows.columns["weights"]
    if (broken := weights % 1 != 0).any():
        raise DataError(
            f"The category counts need weights that count rows, but they are fractions in rows "
            f"{listing(rows.index[broken])}. Check the fit of a model without such weights."
        )
    return counts * weights.astype(np.int64)[:, None]


def _people(fit: Posterior, family: Mpt, person: str | None) -> np.ndarray:
    """Each row's person, as a number."""
    data = fit.structure.data
    if person is not None:
        if not isinstance(person, str):
            raise ArgumentError(f'person must name a column, as in person="subject", not {person!r:.80}.')
        return cells(data, [person])[0]
    groups = {block.group.name: block.group.variables for block in fit.structure.layout.blocks}
    if not groups:
        return np.arange(len(data)) if family.kind == "multinomial" else np.zeros(len(data), int)
    named = [name for name, columns in groups.items() if _PERSON.match(columns[-1])]
    if len(candidates := named or list(groups)) > 1:
        raise ArgumentError(
            f"T1 and T2 compare people, and the model groups by {listing(groups)}. "
            "Name the column that holds the person with person=."
        )
    return cells(data, groups[candidates[0]])[0]


def _starts(codes: np.ndarray) -> np.ndarray:
    """Where each run of equal codes begins."""
    return np.flatnonzero(np.diff(codes, prepend=-1))


def _group_index(labels: pd.DataFrame) -> pd.Index:
    if labels.columns.empty:
        return pd.Index(["all"])
    index = ordered_index(labels)
    return index if index.nlevels > 1 else index.get_level_values(0)


def _t1(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    mean = expected.mean(axis=-2)
    return _ratio((counts.mean(axis=-2) - mean) ** 2, mean).sum(axis=-1)


def _t2(counts: np.ndarray, model: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.abs(np.diagonal(model, axis1=-2, axis2=-1)))
    return _ratio((_covariance(counts) - model) ** 2, sd[..., None] * sd[..., None, :]).sum(axis=(-2, -1))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A category that cannot occur, such as one of a tree that the group never met, adds nothing."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def _covariance(counts: np.ndarray) -> np.ndarray:
    centred = counts - counts.mean(axis=-2, keepdims=True)
    return centred.mT @ centred / (counts.shape[-2] - 1)


def _multinomial(shares: np.ndarray, expected: np.ndarray, trees: np.ndarray) -> np.ndarray:
    """The sum over rows of n (diag(p) - p p'), within each tree."""
    diagonal = expected.sum(axis=-2)[..., None] * np.eye(len(trees))
    return diagonal - expected.mT @ shares * np.equal.outer(trees, trees)
