"""Predictive checks: the observed response against replicates of it."""

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from distreg.errors import ArgumentError, suggestion
from distreg.families.wrappers.cens import OPEN_ENDS
from distreg.fit.cells import By
from distreg.fit.describe import tail_probabilities
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior, require_fit
from distreg.fit.prediction import Options
from distreg.fit.replicates import replicate
from distreg.plots import bars, overlays, quantiles, summaries
from distreg.plots.sheet import convergence_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SMALL_COUNT = 30
_REPLICATES = {"density": 50, "ecdf": 50, "bars": 1000, "quantiles": 500, "stat": 500}
_SPELLINGS = {"dens_overlay": "density", "ecdf_overlay": "ecdf", "km_overlay": "ecdf"}
_TYPES = {
    "continuous": ("density", "ecdf", "stat"),
    "count": ("density", "bars", "ecdf", "stat"),
    "binary": ("bars", "stat"),
    "ordinal": ("bars", "ecdf", "stat"),
    "categorical": ("bars",),
    "multinomial": ("bars",),
    "diffusion": ("density", "quantiles", "bars", "ecdf", "stat"),
}


def pp_check(
    fit: Posterior,
    type: str | None = None,
    group: By = None,
    *,
    newdata: Any = None,
    re_formula: ReFormula = None,
    stat: summaries.Statistic | None = None,
    prob: float = 0.95,
    **options: Unpack[Options],
) -> Figure:
    """Draw the observed response against data sets that the fit simulates.

    Parameters
    ----------
    type : {"density", "ecdf", "bars", "quantiles", "stat"}, optional
        By default: bars for categories and for counts up to 30, the ECDF where rows are censored, and
        otherwise densities, at both boundaries for a diffusion model. "quantiles" is that model's
        quantile-probability plot. brms's names, such as "dens_overlay_grouped", work too.
    group : str or list of str, optional
        Any columns of the data, whether or not the model uses them.
    newdata : data frame, optional
        Rows to check in place of the training rows, with their response.
    stat : {"mean", "sd", "median", "min", "max"} or callable, optional
        For the type "stat". A function gets one data set's responses as an array, and returns a number.
    prob : float
        The mass of the replicates' intervals.
    ndraws : int, optional
        How many replicates: by default 50 curves, 1000 for bars, and otherwise 500; fewer for large data.
    re_formula, seed, allow_new_levels, sample_new_levels
        As in `posterior_epred`.
    """
    require_fit(fit, "pp_check")
    tail_probabilities(prob)
    chosen = _checked_type(fit, "stat" if type is None and stat is not None else type)
    if stat is not None and chosen != "stat":
        raise ArgumentError(f'stat= is for type="stat", and has no meaning for type="{type}". Drop one.')
    replicates = replicate(fit, group, newdata, re_formula, options, _REPLICATES[chosen])
    if chosen != "ecdf":
        replicates.require_uncensored()
    notes = [convergence_note(fit), "Prior predictive check" * fit.is_prior]
    match chosen:
        case "density":
            return overlays.plot_densities(replicates, notes)
        case "ecdf":
            return overlays.plot_ecdfs(replicates, notes)
        case "bars":
            return bars.plot_bars(replicates, prob, notes)
        case "quantiles":
            return quantiles.plot_quantiles(replicates, prob, notes)
    return summaries.plot_statistic(replicates, "mean" if stat is None else stat, prob, notes)


def _checked_type(fit: Posterior, given: str | None) -> str:
    family, columns = fit.family, fit.structure.rows.columns
    choices = _TYPES[family.kind]
    if given is None:
        if any(name in columns for name in OPEN_ENDS):
            return "ecdf"
        is_small = family.kind == "count" and columns.get("y", columns.get("trials", np.inf)) <= _SMALL_COUNT
        return "bars" if np.all(is_small) else choices[0]
    name = str(given).removesuffix("_grouped")
    if (name := _SPELLINGS.get(name, name)) not in choices:
        raise ArgumentError(f"pp_check has no type {given!r} for this {family.name} model. {suggestion(name, choices)}")
    return name
