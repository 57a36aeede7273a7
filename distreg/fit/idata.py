"""A fit as the DataTree that ArviZ works on."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from distreg.fit.coefficients import group_effects
from distreg.fit.evaluation import Evaluation
from distreg.fit.memo import once_per_fit
from distreg.fit.posterior import Posterior
from distreg.fit.prediction import outcome_arrays, row_labels
from distreg.limits import MAX_IDATA_LOG_LIK
from distreg.model.layout import Layout, effects_name
from distreg.model.structure import Structure

_SAMPLE = ("chain", "draw")


def idata(fit: Posterior) -> xr.DataTree:
    """The fit for ArviZ: ``posterior``, ``sample_stats``, ``observed_data`` and ``log_likelihood``.

    The variables have brms's draw names, with "_" for any "/". The effects of a group `g` are ``r_g``, over
    ``g_level`` and ``r_g_coef``. ``log_likelihood`` is left out where it would take more than 200 MB.
    Draws from ``sample_prior`` give only ``prior``. The tree is built once, and each use gets its own copy.
    """
    return _tree(fit).copy(deep=True)


@once_per_fit
def _tree(fit: Posterior) -> xr.DataTree:
    structure, (chains, draws) = fit.structure, fit.values.shape[:2]
    sample = {"chain": np.arange(chains), "draw": np.arange(draws)}
    if fit.is_prior:
        return xr.DataTree.from_dict({"prior": posterior_dataset(structure.layout, fit.values).assign_coords(sample)})
    labels = observation_labels(structure)
    obs = {"obs": labels}
    outcome = outcome_arrays(structure, structure.rows.columns)
    categories = {"category": list(fit.family.categories)} if fit.family.kind == "multinomial" else {}
    groups = {
        "posterior": posterior_dataset(structure.layout, fit.values).assign_coords(sample),
        "sample_stats": xr.Dataset({name: (_SAMPLE, array) for name, array in fit.stats.items()}, sample),
        "observed_data": xr.Dataset(
            {name: (("obs", *categories), array) for name, array in outcome.items()}, obs | categories
        ),
    }
    if chains * draws * len(labels) <= MAX_IDATA_LOG_LIK:
        log_lik = Evaluation.of(structure, fit.values).log_lik()
        groups["log_likelihood"] = xr.Dataset({next(iter(outcome)): ((*_SAMPLE, "obs"), log_lik)}, sample | obs)
    return xr.DataTree.from_dict(groups)


def observation_labels(structure: Structure) -> pd.Index:
    """The user's row labels or, if they repeat, positions: ArviZ aligns on these."""
    labels = row_labels(structure.rows.index)
    return labels if labels.is_unique else pd.Index(np.arange(len(labels)))


def posterior_dataset(layout: Layout, values: np.ndarray) -> xr.Dataset:
    """Reported values of the shape (chain, draw, parameter), as named and labelled variables."""
    taken = set(_SAMPLE)

    def claim(wanted: str) -> str:
        """Variables and dimensions share one namespace, in which "/" separates the nodes of the tree."""
        name = wanted.replace("/", "_")
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    variables: dict[str, Any] = {
        claim(entry.name): (_SAMPLE, values[..., slot]) for slot, entry in enumerate(layout.entries)
    }
    coords: dict[str, Any] = {}
    for group, effects in group_effects(layout).items():
        coords[level := claim(f"{group}_level")] = list(effects.levels)
        for par in dict.fromkeys(par for par, _ in effects.slots):
            slots = {coef: column for (owner, coef), column in effects.slots.items() if owner == par}
            name = claim(effects_name(group, par))
            coords[coef := claim(f"{name}_coef")] = list(slots)
            variables[name] = (*_SAMPLE, level, coef), values[..., np.column_stack(list(slots.values()))]
    for predictor in layout.predictors.values():
        for _, weights in predictor.smooths:
            name = claim(layout.names[weights[0]].removesuffix("[1]"))
            coords[basis := claim(f"{name}_basis")] = np.arange(1, len(weights) + 1)
            variables[name] = (*_SAMPLE, basis), values[..., weights]
    return xr.Dataset(variables, coords)
