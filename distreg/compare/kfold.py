"""K-fold cross-validation, of rows or of whole groups."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from distreg.arguments import whole_number
from distreg.compare.observed import Observed
from distreg.compare.refitting import fit_problems, generator_for, guide_of, refit
from distreg.compare.results import Kfold
from distreg.compare.scoring import make_units, score
from distreg.design import is_missing
from distreg.errors import ArgumentError, ConvergenceWarning, DataError, listing, warn
from distreg.fit.cells import column_name
from distreg.fit.posterior import Posterior, require_posterior

_MOST_ERROR = 0.5
"""The Monte Carlo error of a log score beyond which it rests on a handful of draws."""


def kfold(
    fit: Posterior,
    K: int | None = None,
    folds: Any = None,
    group: str | Sequence[str] | None = None,
    executor: Executor | None = None,
    *,
    seed: int | None = None,
) -> Kfold:
    """Refit the model without each of K parts of the data, and score the part that it has not seen.

    The priors, levels and bases stay those of `fit`, and so do the sampler's settings.

    Parameters
    ----------
    K : int, optional
        The number of folds: by default 10, or one for each row or group if there are fewer.
    folds : str or array, optional
        Each fitted row's fold, or the column that holds it. By default the split is random, but the same
        for all fits of the same data, unless they are given different values of `seed`.
    group : str or list of str, optional
        Hold out whole levels of this column, to ask how well the model predicts a new person. Their effects,
        and those of factors nested in them, are integrated over the fitted population. Each level's rows
        are scored jointly, and the standard error is over levels.
    executor : concurrent.futures.Executor, optional
        Where the refits run. The result is the same on any.
    seed : int, optional

    Returns
    -------
    Kfold
        With ``.elpd_kfold``, ``.se``, ``.p_kfold``, ``.pointwise`` and ``.folds``.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ 1", {"y": [0, 1, 1, 1] * 10}, family="bernoulli", seed=1)
    >>> round(kfold(fit, folds=[1] * 20 + [2] * 20).elpd_kfold)
    -23
    """
    require_posterior(fit, "kfold")
    structure, rng = fit.structure, generator_for(fit, seed)
    members, labels = _members(structure.data, group)
    name = None if group is None else str(labels.name)
    what = "rows" if name is None else f"levels of {name}"
    count = None if K is None else whole_number("K", K, 2)
    if folds is None:
        fold = _random_folds(members, count or min(10, max(len(labels), 2)), seed or 0, what)
    else:
        fold = _given_folds(structure.data, folds, members, labels, count)

    units = make_units(structure, members)
    parts = [[units[i] for i in np.flatnonzero(fold == k)] for k in range(fold.max() + 1)]
    scores, failures = refit(fit, parts, [f"fold {k + 1}" for k in range(len(parts))], rng, executor)
    elpd, mcse = scores[np.argsort(np.argsort(fold, kind="stable"))].T
    lpd = score(structure, units, fit.values, guide_of(fit), rng)[:, 0]
    problems = fit_problems(fit) + failures
    if len(impossible := labels[np.flatnonzero(np.isneginf(elpd))]):
        problems += (
            f"The {what} {listing(impossible)} are impossible in every draw of the fit without them, so "
            "elpd_kfold is -inf. If they hold responses faster than ndt, mix in lapses, or remove those.",
        )
    if len(noisy := labels[mcse > _MOST_ERROR]):
        problems += (
            f"The scores of the {what} {listing(noisy)} rest on a few draws, and are probably too low: the "
            "model finds them very surprising. Fit with more draws, or let more parameters vary by group.",
        )
    for problem in problems:
        warn(problem, ConvergenceWarning)
    table = pd.DataFrame({"elpd": elpd, "lpd": lpd, "mcse": mcse, "fold": fold + 1}, labels)
    by_row = pd.Series(fold[members] + 1, structure.rows.index, name="fold")
    return Kfold(table, Observed.of(structure), str(fit.formula), problems, by_row, name, members)


def _column(data: pd.DataFrame, name: object, argument: str) -> pd.Series:
    name = column_name(data, name, argument)
    if (missing := np.asarray(is_missing(data[name]))).any():
        raise DataError(f"'{name}' is missing in rows {listing(data.index[missing])}. Give every row a value.")
    return data[name]


def _members(data: pd.DataFrame, group: str | Sequence[str] | None) -> tuple[np.ndarray, pd.Index]:
    """Each row's unit, and the units' labels."""
    if group is None:
        return np.arange(len(data)), data.index
    names = group if isinstance(group, list | tuple) and group else [group]
    columns = [_column(data, name, "group") for name in names]
    keys = pd.Index(columns[0]) if len(columns) == 1 else pd.MultiIndex.from_arrays(columns)
    members, labels = keys.factorize(sort=True)
    return members, pd.Index(labels).to_flat_index().rename(":".join(map(str, names)))


def _random_folds(members: np.ndarray, count: int, seed: int, what: str) -> np.ndarray:
    """Each unit's fold. Units are dealt in the order of their first rows, whatever they are called."""
    appearance = pd.unique(members)
    if count > appearance.size:
        raise ArgumentError(
            f"{count} folds are more than the {appearance.size} {what}. K must lie between 2 and their number."
        )
    fold = np.empty(appearance.size, dtype=int)
    fold[appearance] = np.random.default_rng(seed).permutation(appearance.size) % count
    return fold


def _given_folds(
    data: pd.DataFrame, folds: Any, members: np.ndarray, labels: pd.Index, count: int | None
) -> np.ndarray:
    """Each unit's fold, from 0."""
    if isinstance(folds, str):
        folds = _column(data, folds, "folds")
    elif isinstance(folds, pd.Series) and folds.index.is_unique and data.index.isin(folds.index).all():
        folds = folds.loc[data.index]
    if np.shape(folds) != (len(data),):
        raise ArgumentError(
            f"folds must hold one value for each of the {len(data)} rows that were fitted, but has the shape "
            f"{np.shape(folds)}. Build it from fit.data, or pass the name of a column."
        )
    codes, seen = pd.factorize(pd.Series(np.asarray(folds)), sort=True)
    if (codes < 0).any():
        raise ArgumentError(f"folds is missing in rows {listing(data.index[codes < 0])}. Give every row a fold.")
    if len(seen) < 2:
        raise ArgumentError("folds puts all rows in one fold, which leaves none to fit. Give two or more.")
    if count not in (None, len(seen)):
        raise ArgumentError(f"K is {count}, but folds holds {len(seen)} different values. Leave K out.")
    fold = np.empty(len(labels), dtype=int)
    fold[members] = codes
    if len(split := labels[np.unique(members[fold[members] != codes])]):
        raise ArgumentError(
            f"folds splits these levels of {labels.name}: {listing(split)}. Put all rows of a level in one fold."
        )
    return fold
