"""Predictions with labelled dimensions."""

from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from distreg.errors import ArgumentError, listing, suggestion
from distreg.families import Columns
from distreg.fit.evaluation import Evaluation
from distreg.fit.groups import NewLevels, ReFormula
from distreg.fit.posterior import Posterior
from distreg.model.structure import Structure


class Options(TypedDict, total=False):
    """What all predictions take; see `posterior_epred`."""

    allow_new_levels: bool
    sample_new_levels: NewLevels
    seed: int | None
    ndraws: int | None


def posterior_epred(
    fit: Posterior,
    newdata: Any = None,
    re_formula: ReFormula = None,
    *,
    dpar: str | None = None,
    nlpar: str | None = None,
    **options: Unpack[Options],
) -> xr.DataArray:
    """Draws of the expected response, or of one parameter on its natural scale.

    Parameters
    ----------
    newdata : data frame, optional
        By default, the training rows. It needs no response.
    re_formula : str, optional
        None keeps all group effects, "NA" sets them to 0, and ``"~ (1 | person)"`` keeps those listed.
    dpar, nlpar : str, optional
        A parameter in place of the mean. The Wiener also offers "p_upper".
    allow_new_levels : bool
        Whether `newdata` may hold groups that the fit has not seen. Rows of one new group share its effects.
    sample_new_levels : {"uncertainty", "gaussian", "old_levels"}
        A new group copies a fitted one, chosen anew for each draw; or is drawn from the fitted normal
        population; or copies one fitted group in all draws.
    seed : int, optional
    ndraws : int, optional
        Use about this many draws, evenly spaced.

    Returns
    -------
    xarray.DataArray
        Over ``chain, draw, obs``, and ``category`` for probabilities or counts of categories.
    """
    evaluation = evaluate(fit, newdata, re_formula, options)
    if name := _named(dpar, nlpar):
        return labelled(evaluation, evaluation.parameter(name), name)
    return labelled(evaluation, evaluation.mean(), "epred")


def posterior_linpred(
    fit: Posterior,
    newdata: Any = None,
    re_formula: ReFormula = None,
    *,
    dpar: str | None = None,
    nlpar: str | None = None,
    transform: bool = False,
    **options: Unpack[Options],
) -> xr.DataArray:
    """Draws of a predictor on its link scale or, with `transform`, through the inverse link.

    By default it is that of mu, and in a categorical model that of every category, with 0 for the
    reference. A parameter with no formula has no link, and comes as it is. The rest is as in `posterior_epred`.
    """
    evaluation, spec = evaluate(fit, newdata, re_formula, options), fit.structure.spec
    if name := _named(dpar, nlpar) or ("mu" if "mu" in spec.dpars else None):
        return labelled(evaluation, evaluation.parameter(name, link_scale=not transform), name)
    by_category = fit.family.base.category_parameters
    if not by_category or not spec.predictors:
        raise ArgumentError(f"This model has no mu. Name a parameter with dpar=: {listing(spec.dpars)}.")
    zero = np.zeros((*evaluation.values.shape[:-1], len(evaluation.rows)))
    parts = [evaluation.parameter(par) if par else zero for par in by_category]
    stacked = np.stack(parts, axis=-1)
    return labelled(evaluation, softmax(stacked, axis=-1) if transform else stacked, "linpred")


def _named(dpar: str | None, nlpar: str | None) -> str | None:
    if dpar and nlpar:
        raise ArgumentError(f"dpar={dpar!r} and nlpar={nlpar!r} each name the one parameter to predict. Pass one.")
    return dpar or nlpar


def posterior_predict(
    fit: Posterior, newdata: Any = None, re_formula: ReFormula = None, **options: Unpack[Options]
) -> xr.DataArray | xr.Dataset:
    """Draws of new responses. The arguments are as in `posterior_epred`.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        Over ``chain, draw, obs``. A binary response is 0 or 1, an ordinal one runs from 1, a categorical one
        holds its labels, and counts of categories add ``category``. The Wiener gives a Dataset of ``rt`` and
        ``response``, which is 1 at the upper boundary. Censoring is ignored and truncation is not.
    """
    evaluation = evaluate(fit, newdata, re_formula, options)
    return labelled_outcome(evaluation, evaluation.sample())


def log_lik(
    fit: Posterior, newdata: Any = None, re_formula: ReFormula = None, **options: Unpack[Options]
) -> xr.DataArray:
    """Each row's log likelihood, over ``chain, draw, obs``. `newdata` needs the response; see `posterior_epred`."""
    evaluation = evaluate(fit, newdata, re_formula, options, outcome=True)
    return labelled(evaluation, evaluation.log_lik(), "log_lik")


def evaluate(
    fit: Posterior, newdata: Any, re_formula: ReFormula, options: Options, *, outcome: bool = False
) -> Evaluation:
    """The evaluation that the arguments of a prediction describe."""
    rest: dict[str, Any] = dict(options)
    if rest.pop("dpar", None) is not None:
        raise ArgumentError("A parameter has no responses or likelihood. Use posterior_epred(dpar=...).")
    if unknown := [key for key in rest if key not in Options.__optional_keys__]:
        raise ArgumentError(f"There is no argument {unknown[0]!r}. {suggestion(unknown[0], Options.__optional_keys__)}")
    if (ndraws := rest.pop("ndraws", None)) is not None:
        fit = fit.thin(ndraws)
    return Evaluation.of(fit.structure, fit.values, newdata, re_formula, outcome=outcome, **rest)


def labelled(evaluation: Evaluation, array: np.ndarray, name: str) -> xr.DataArray:
    """An array of the shape (chain, draw, rows) or (chain, draw, rows, categories), with its coordinates."""
    coords: dict[str, Any] = {
        "chain": np.arange(array.shape[0]),
        "draw": np.arange(array.shape[1]),
        "obs": row_labels(evaluation.rows.index),
    }
    if array.ndim == 4:
        coords["category"] = list(evaluation.structure.family.categories)
    return xr.DataArray(array, coords, tuple(coords), name=name)


def labelled_outcome(evaluation: Evaluation, columns: Columns) -> xr.DataArray | xr.Dataset:
    """Outcome columns of the shape (chain, draw, rows), as `posterior_predict` returns them."""
    parts = {
        name: labelled(evaluation, array, name) for name, array in outcome_arrays(evaluation.structure, columns).items()
    }
    return xr.Dataset(parts) if len(parts) > 1 else next(iter(parts.values()))


def outcome_arrays(structure: Structure, columns: Columns) -> dict[str, np.ndarray]:
    """Observed or simulated outcome columns in the coding that `posterior_predict` documents."""
    family = structure.family
    first, *others = (columns[name] for name in family.outcome_names)
    match family.kind:
        case "diffusion":
            return {"rt": first, "response": others[0].astype(int)}
        case "multinomial":
            return {"y": np.stack([first, *others], axis=-1).astype(int)}
        case "categorical":
            return {"y": np.array(family.categories, dtype=object)[first.astype(int)]}
        case "ordinal":
            return {"y": first.astype(int) + 1}
        case "binary" | "count" if (np.abs(first) < 2**63).all():
            return {"y": first.astype(int)}
    return {"y": first}


def row_labels(index: pd.Index) -> pd.Index:
    """The user's row labels as a coordinate."""
    return index.to_flat_index().rename(None)
