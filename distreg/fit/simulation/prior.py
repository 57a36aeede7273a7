"""Parameter values drawn from the prior."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from distreg.errors import PriorError, listing
from distreg.model.intercepts import intercept_pairs, with_intercepts
from distreg.model.layout import Layout, Population
from distreg.model.structure import Structure
from distreg.model.unknowns import Unknowns, cholesky_factors
from distreg.priors import Resolved

_MOST_PROPOSALS = 2_000_000
"""How many draws of ordered parameters may be rejected before the share that is kept is judged."""


def prior_values(structure: Structure, n: int, rng: np.random.Generator, slots: ArrayLike | None = None) -> np.ndarray:
    """Independent draws from the prior, of shape (n, parameter) in the order of ``layout.names``.

    With `slots`, only those columns and the ones that they depend on are drawn. The others hold NaN, and
    their priors may be flat.
    """
    layout, priors = structure.layout, structure.priors
    needed = needed_slots(layout, slots)
    sites = [i for i, site in enumerate(layout.sites) if needed[site.slots].any()]
    if flat := [priors[i].target.key.call("flat()") for i in sites if priors[i].distribution.is_flat]:
        raise PriorError(
            f"Nothing can be drawn from a flat prior: {listing(dict.fromkeys(flat))}. "
            "Give a proper prior in its place, such as normal(0, 1)."
        )
    values, factors = np.zeros((n, len(layout.names))), {}
    orders = [order for order in Unknowns(structure).orders if order[0] in sites] if layout.orders else []
    for order in orders:
        values[:, [layout.sites[i].slots[0] for i in order]] = _increasing([priors[i] for i in order], n, rng)
    for i in sorted(set(sites).difference(*orders)):
        site, prior = layout.sites[i], priors[i]
        if site.role != "correlation":
            values[:, site.slots] = prior.sample(rng, n).reshape(n, -1)
        elif prior.distribution.is_constant:
            values[:, site.slots] = prior.distribution.args
        else:
            factors[i] = factor = _lkj_factors(prior.distribution.args[0], prior.target.size, n, rng)
            values[:, site.slots] = (factor @ factor.mT)[:, *np.tril_indices(prior.target.size, -1)]
    for population in layout.populations:
        if needed[population.slots].any():
            # A drawn matrix can be too near to singular to factor again.
            factor = (
                values[:, population.sd, None] * factors[population.cor]
                if population.cor in factors
                else cholesky_factors(structure, population, values)
            )
            values[:, population.slots] = normal_effects(population, factor, rng)
    return np.where(needed, with_intercepts(layout, values), np.nan)


def normal_effects(population: Population, factor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Effects of shape (..., levels, K), from Cholesky factors of shape (..., K, K)."""
    return rng.standard_normal((*factor.shape[:-2], *population.slots.shape)) @ factor.mT


def needed_slots(layout: Layout, slots: ArrayLike | None) -> np.ndarray:
    """A mask of these slots, and of all on which their prior depends."""
    needed = np.full(len(layout.names), slots is None)
    if slots is None:
        return needed
    needed[np.asarray(slots, dtype=int)] = True
    for population in layout.populations:
        if needed[population.slots].any():
            needed[population.slots] = needed[population.sd] = True
            if population.cor is not None:
                needed[layout.sites[population.cor].slots] = True
    for pairs in intercept_pairs(layout):
        if (wanted := needed[pairs.at_zero]).any():
            needed[pairs.centered[wanted]] = needed[pairs.slopes[pairs.means != 0]] = True
    for order in layout.orders:
        run = [layout.sites[i].slots[0] for i in order]
        needed[run] = needed[run].any()
    for site in layout.sites:
        needed[site.slots] = needed[site.slots].any()
    return needed


def _lkj_factors(eta: float, side: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Cholesky factors of LKJ matrices, from independent partial correlations (the C-vine method)."""
    factor, rest = np.zeros((n, side, side)), np.ones((n, side))
    for j in range(side):
        factor[:, j, j] = np.sqrt(rest[:, j])
        if j + 1 < side:
            shape = eta + (side - 2 - j) / 2
            partial = 2 * rng.beta(shape, shape, (n, side - 1 - j)) - 1
            factor[:, j + 1 :, j] = partial * np.sqrt(rest[:, j + 1 :])
            rest[:, j + 1 :] *= 1 - partial**2
    return factor


def _increasing(priors: Sequence[Resolved], n: int, rng: np.random.Generator) -> np.ndarray:
    """Independent draws, given that they increase. Neighbours with the same prior need only be sorted."""
    runs = [list(run) for _, run in groupby(priors, key=lambda prior: prior.distribution)]
    kept, size, proposed = np.zeros((0, len(priors))), n, 0
    while len(kept) < n:
        if proposed > _MOST_PROPOSALS and len(kept) < proposed / 10_000:
            calls = listing(prior.target.key.call(str(prior.distribution)) for prior in priors)
            raise PriorError(
                f"These parameters must increase, but draws from their priors almost never do: {calls}. "
                "Give them all the same prior, or priors whose centres are in order and further apart."
            )
        draws = np.hstack([np.sort(run[0].sample(rng, (size, len(run)))) for run in runs])
        kept = np.vstack([kept, draws[(np.diff(draws) > 0).all(axis=1)]])
        proposed, size = proposed + size, min(4 * size, 200_000)
    return kept[:n]
