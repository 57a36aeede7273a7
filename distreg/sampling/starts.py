"""A first guess at every parameter, from the data and the priors."""

import math
from collections.abc import Mapping

import numpy as np

from distreg.errors import ArgumentError, suggestion
from distreg.families import Scale
from distreg.model.defaults import site_scales
from distreg.model.intercepts import intercept_pairs, with_intercepts
from distreg.model.layout import Site
from distreg.model.structure import Structure
from distreg.priors import Resolved


def first_guess(structure: Structure, rng: np.random.Generator, unease: float = 0.0) -> np.ndarray:
    """Reported values with no group effects. `unease` scatters those that the data say nothing about."""
    layout, family = structure.layout, structure.family
    values = np.zeros(len(layout.names))
    scales = site_scales(structure.spec, layout, structure.rows)
    for site, prior, scale in zip(layout.sites, structure.priors, scales, strict=True):
        values[site.slots] = _guess(structure, site, prior, scale, rng, unease)
    thresholds = [i for i, site in enumerate(layout.sites) if site.role == "threshold"]
    if thresholds:
        starts = np.concatenate(family.base.threshold_starts(structure.rows.columns))
        for i, start in zip(thresholds, starts, strict=True):
            prior = structure.priors[i]
            if prior.lower < start < prior.upper and not prior.distribution.is_constant:
                values[layout.sites[i].slots] = start
    for order in layout.orders:
        slots = [layout.sites[i].slots[0] for i in order]
        if (np.diff(values[slots]) <= 0).any():
            values[slots] = np.sort(values[slots]) + 0.1 * step_sizes(structure)[slots].min() * np.arange(len(slots))
    return values


def step_sizes(structure: Structure) -> np.ndarray:
    """For each reported number, a change that is neither huge nor negligible in its own units."""
    sizes = np.ones(len(structure.layout.names))
    scales = site_scales(structure.spec, structure.layout, structure.rows)
    for site, prior, scale in zip(structure.layout.sites, structure.priors, scales, strict=True):
        if site.target.kind == "real" and not prior.distribution.is_constant:
            size = min(prior.width, scale.spread if scale and site.role != "natural" else math.inf)
            sizes[site.slots] = size if math.isfinite(size) else 1 / (site.unit or 1)
    return sizes


def apply_init(structure: Structure, values: np.ndarray, init: Mapping[str, float]) -> np.ndarray:
    """The guess, with the user's values in their places. An intercept may be given at zero, as it is reported."""
    layout, values = structure.layout, values.copy()
    slots = {name: slot for slot, name in enumerate(layout.names)}
    for name, value in init.items():
        if name not in slots:
            raise ArgumentError(f"init names {name!r}, which is not a parameter. {suggestion(str(name), slots)}")
        if not isinstance(value, int | float | np.number) or not math.isfinite(value):
            raise ArgumentError(f"init must give {name} one finite number, not {value!r}.")
        values[slots[name]] = value
    for pairs in intercept_pairs(layout):
        given = [layout.names[slot] in init for slot in pairs.at_zero]
        values[pairs.centered[given]] = values[pairs.at_zero[given]] + values[pairs.slopes] @ pairs.means
    return with_intercepts(layout, values)


def _guess(
    structure: Structure,
    site: Site,
    prior: Resolved,
    scale: Scale | None,
    rng: np.random.Generator,
    unease: float,
) -> float | np.ndarray:
    if prior.distribution.is_constant:
        return np.array(prior.distribution.args)
    if site.role in ("simplex", "correlation"):
        return 1 / site.slots.size if site.role == "simplex" else 0.0
    if site.role == "sd":
        guess = min(prior.median, scale.spread / 2) if scale else prior.median / 2
    elif scale is None:  # Exactly 0 would be a saddle in a product such as a * b.
        width = prior.width if math.isfinite(prior.width) else 1 / (site.unit or 1)
        guess = prior.median + width * (0.1 + unease * rng.normal())
    else:
        guess = scale.center if scale.start is None else scale.start
        if site.role == "natural":
            guess = float(structure.spec.dpars[site.par].link.inverse_array(guess))
    upper = prior.upper
    if site.role == "natural" and site.par in (ceilings := structure.family.ceilings(structure.rows.columns)):
        upper = min(upper, float(ceilings[site.par].min()))
    return next(x for x in (guess, prior.median, (prior.lower + upper) / 2) if prior.lower < x < upper)
