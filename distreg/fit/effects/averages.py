"""Average predictions and contrasts. Each is worked out in every draw, and summarised last."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from distreg.arguments import check_choice
from distreg.design import as_numbers, label, select
from distreg.errors import ArgumentError, LimitError
from distreg.fit.describe import tail_probabilities
from distreg.fit.effects.averaging import Averager
from distreg.fit.effects.predictors import Predictor
from distreg.fit.effects.quantities import Quantity
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior, require_fit, warn_if_unconverged
from distreg.fit.prediction import Options
from distreg.fit.tables import labelled_table
from distreg.formula import Name
from distreg.limits import MAX_CONTRASTS

_COMPARISONS = {"difference": ("-", np.subtract), "ratio": ("/", np.divide)}


def average_predictions(
    fit: Posterior,
    by: str | Sequence[str] | None = None,
    *,
    newdata: Any = None,
    dpar: str | None = None,
    nlpar: str | None = None,
    re_formula: ReFormula = None,
    weights: str | None = None,
    categorical: bool | None = None,
    prob: float = 0.95,
    robust: bool = False,
    summary: bool = True,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """The mean of `posterior_epred` over rows, overall or within each value of some columns.

    Parameters
    ----------
    by : str or list of str, optional
        Columns of the data, which the model need not use.
    newdata : data frame, optional
        The rows to average over; by default, the training rows.
    dpar, nlpar : str, optional
        A parameter, on its natural scale, in place of the expected response.
    re_formula : str, optional
        None averages over the rows' own groups. "NA" is a typical group, whose effects are 0. "population"
        is the mean over all groups of the fitted normal population. Group terms keep just those.
    weights : str, optional
        A column of weights. By default each row counts once.
    categorical : bool, optional
        False gives an ordinal response's mean category number in place of the probabilities.
    prob, robust
        The mass of the interval, and whether to give the median and the MAD.
    summary : bool
        False returns the draws, with a column for each row of the summary.
    **options
        `allow_new_levels`, `sample_new_levels`, `seed` and `ndraws`, as in `posterior_epred`.

    Returns
    -------
    pandas.DataFrame
        ``mean, sd, q2.5, q97.5``, indexed by the `by` columns and by ``category`` if the family has them.
        A category of a processing tree is averaged over the rows that have its tree.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6), "f": list("aaabbb")}, seed=1)
    >>> fit.average_predictions(by="f")["mean"].round().tolist()
    [1.0, 4.0]
    """
    require_fit(fit, "average_predictions")
    tail_probabilities(prob)
    quantity = Quantity.of(fit.structure, dpar, nlpar, categorical=categorical)
    average = Averager(fit, quantity, newdata, by, weights, re_formula, options)
    return _table(average, average({})[:, :, :, None], None, prob, robust, summary)


def average_effects(
    fit: Posterior,
    variable: str,
    values: Sequence[Any] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    comparison: Literal["difference", "ratio"] = "difference",
    pairwise: bool = False,
    newdata: Any = None,
    dpar: str | None = None,
    nlpar: str | None = None,
    re_formula: ReFormula = None,
    weights: str | None = None,
    categorical: bool | None = None,
    prob: float = 0.95,
    robust: bool = False,
    summary: bool = True,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """How the average prediction changes when one predictor is changed in every row.

    In each draw, the effect of going from a to b is ``mean(epred at b) - mean(epred at a)``, or the ratio of
    the two means. A slope is the mean of the derivative at each row's own value.

    Parameters
    ----------
    variable : str
        A predictor, as a column of the data.
    values : list, optional
        Two or more values, of which the first is the baseline. By default: all levels of a factor, of
        ``mo(x)`` or of a number with just two values; and the slope of any other number.
    comparison : {"difference", "ratio"}
    pairwise : bool
        Compare each value with every earlier one.

    Notes
    -----
    The other arguments are those of `average_predictions`.

    Returns
    -------
    pandas.DataFrame
        ``mean, sd, q2.5, q97.5``, indexed by the `by` columns, ``contrast`` (such as "b - a", "b / a" or
        "slope") and ``category`` if the family has them.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> fit.average_effects("x", [0, 2])["mean"].round().to_dict()
    {'2 - 0': 2.0}
    """
    require_fit(fit, "average_effects")
    tail_probabilities(prob)
    check_choice("comparison", comparison, _COMPARISONS)
    quantity = Quantity.of(fit.structure, dpar, nlpar, categorical=categorical)
    average = Averager(fit, quantity, newdata, by, weights, re_formula, options)
    predictor = average.predictors.get(variable, "variable")
    if variable in quantity.tree_columns:
        raise ArgumentError(f"'{variable}' chooses the tree, and trees share no category. Name a parameter with dpar=.")
    if average.integrates and variable in average.predictors.grouping:
        raise ArgumentError(f"The population has no levels of '{variable}' to compare. Pass re_formula=None.")
    has_levels = predictor.is_factor or predictor.discrete or len(predictor.levels) == 2
    if values is None and not has_levels:
        if predictor.jumps or comparison == "ratio" or pairwise:
            why = f"The model jumps at some value of '{variable}'" if predictor.jumps else "A slope has no pairs"
            raise ArgumentError(f"{why}, so give the values of '{variable}' to compare, as in values=[0, 1].")
        return _table(average, _slope(average, predictor)[:, :, :, None], ["slope"], prob, robust, summary)

    points = predictor.levels if values is None else predictor.chosen(values, "values")
    n = len(points)
    if n < 2 or len(set(points)) < n:
        raise ArgumentError(f"values must list two or more different values of '{variable}', not {values!r}.")
    if (count := n * (n - 1) // 2 if pairwise else n - 1) > MAX_CONTRASTS:
        raise LimitError(f"That makes {count:,} contrasts; the limit is {MAX_CONTRASTS:,}. Give fewer values.")
    pairs = list(combinations(range(n), 2)) if pairwise else [(0, b) for b in range(1, n)]
    means = [average({variable: predictor.column([x]).repeat(len(average.frame))}) for x in points]
    sign, compare = _COMPARISONS[comparison]
    with np.errstate(all="ignore"):
        draws = np.stack([compare(means[b], means[a]) for a, b in pairs], axis=3)
    names = [f"{label(points[b])} {sign} {label(points[a])}" for a, b in pairs]
    return _table(average, draws, names, prob, robust, summary)


def _slope(average: Averager, predictor: Predictor) -> np.ndarray:
    """A short step towards the mean stays within the domain of a transform such as sqrt(x)."""
    name = predictor.name
    x = as_numbers(select(average.frame, [Name(name)], drop_missing=False)[name], f"'{name}'")
    step = 2.0 ** np.round(np.log2(1e-6 * (predictor.values.std() or 1.0)))
    lower = x - step * (x > predictor.values.mean())
    return (average({name: lower + step}) - average({name: lower})) / step


def _table(
    average: Averager,
    draws: np.ndarray,
    contrasts: list[str] | None,
    prob: float,
    robust: bool,
    summary: bool,
) -> pd.DataFrame:
    """From draws of the shape (chain, draw, cells, contrasts or 1, categories or 1)."""
    warn_if_unconverged(average.fit)
    cell, contrast, category = np.indices(draws.shape[2:]).reshape(3, -1)
    levels = [pd.Index(column.iloc[cell]) for _, column in average.cells.items()]
    if contrasts:
        levels.append(pd.Index(contrasts, name="contrast")[contrast])
    if categories := average.quantity.categories:
        levels.append(pd.Index(categories, name="category")[category])
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else next(iter(levels), None)
    index = pd.Index([average.quantity.label]) if index is None else index
    draws = draws.reshape(*draws.shape[:2], -1)
    if categories:  # A cell has no categories of a tree that none of its rows is in.
        kept = ~np.isnan(draws).all(axis=(0, 1))
        draws, index = draws[..., kept], index[kept]
    return labelled_table(draws, index, prob, robust, summary)
