"""The Bayes factor for a point hypothesis: the posterior density at the point, over the prior density."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distreg.errors import ArgumentError, listing
from distreg.fit.effects.claims import Claim
from distreg.fit.effects.densities import log_density_at_zero, spread
from distreg.fit.simulation.prior import needed_slots, prior_values
from distreg.model.intercepts import intercept_pairs
from distreg.model.structure import Structure
from distreg.priors import Resolved

_PRIOR_DRAWS = 400_000
_CELLS_AT_ONCE = 4_000_000
_MOST_CELLS = 100_000_000
_FEW_DRAWS = 10


@dataclass(frozen=True)
class Evidence:
    """The ratio in favour of equality, NaN if there is none; and what the user has to know about it."""

    ratio: float = math.nan
    note: str = ""


def point_evidence(structure: Structure, claim: Claim, columns: np.ndarray) -> Evidence:
    """For an equality, given the posterior draws (n, slots) of its parameters."""
    slots = list(claim.slots.values())
    needed = needed_slots(structure.layout, slots)
    pairs = zip(structure.layout.sites, structure.priors, strict=True)
    unfit = [
        prior.target.key.call("lkj(2)" if prior.target.kind == "correlation" else "...")
        for site, prior in pairs
        if needed[site.slots].any()
        and not prior.distribution.is_constant
        and (prior.source != "user" or prior.distribution.is_flat)
    ]
    if unfit:
        return Evidence(
            note="has no evidence ratio, because that depends on the width of the prior, and a default or "
            "flat prior states no belief. Fit again with a proper prior of your own: "
            f"{listing(dict.fromkeys(unfit))}."
        )
    if not spread(claim(columns)):
        return Evidence(note="has no evidence ratio, because the model fixes its value in most or all draws.")
    if len(slots) == 1 and (own := _own_prior(structure, slots[0])):
        prior, element, lower, upper = own
        roots = _roots(claim, prior, columns[:, 0], lower, upper)
        if len(roots) == 1:
            return _one_parameter(columns[:, 0], roots[0], prior, element, lower, upper)
    return _combination(structure, claim, claim(columns))


def is_at_bound(structure: Structure, claim: Claim) -> bool:
    """Whether an equality puts its one parameter at an end of its range, as ``sd = 0`` does."""
    own = _own_prior(structure, *claim.slots.values()) if len(claim.slots) == 1 else None
    return own is not None and any(math.isfinite(end) and _at(claim, end) == 0 for end in own[2:])


def _at(claim: Claim, x: float) -> float:
    try:
        return float(claim(np.array([[x]]))[0])
    except ArgumentError:
        return math.nan


def _own_prior(structure: Structure, slot: int) -> tuple[Resolved, int, float, float] | None:
    """A parameter's prior, its place in it and its bounds, unless other parameters bear on its density."""
    layout = structure.layout
    for pairs in intercept_pairs(layout):
        if slot in pairs.at_zero and not pairs.means.any():
            slot = int(pairs.centered[pairs.at_zero == slot][0])
    for i, (site, prior) in enumerate(zip(layout.sites, structure.priors, strict=True)):
        if slot in site.slots and not any(i in order for order in layout.orders):
            return prior, site.slots.tolist().index(slot), *prior.range
    return None


def _roots(claim: Claim, prior: Resolved, draws: np.ndarray, lower: float, upper: float) -> list[float]:
    """The values of a single parameter at which the claim holds."""
    from scipy.optimize import brentq

    reach = np.geomspace(1e-3 * spread(draws), 1e3 * (prior.width + spread(draws)), 200)
    trials = np.concatenate([[lower, upper, 0.0], np.median(draws) + np.append(-reach, reach)])
    trials = np.unique(trials[np.isfinite(trials) & (trials >= lower) & (trials <= upper)])

    at = partial(_at, claim)
    try:
        signs = np.sign(claim(trials[:, None]))
    except ArgumentError:  # Undefined somewhere, as log(sd) is at 0 and exp(b) far out.
        signs = np.sign([at(x) for x in trials])
    crossings = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    found = (brentq(at, trials[i], trials[i + 1], xtol=1e-12 * spread(draws), disp=False) for i in crossings)
    # The sign changes at a pole too.
    small = 1e-6 * spread(claim(draws[:, None]))
    return [*trials[signs == 0], *(x for x in found if abs(at(x)) <= small)]


def _one_parameter(
    draws: np.ndarray, point: float, prior: Resolved, element: int, lower: float, upper: float
) -> Evidence:
    density = float(prior.density(point, element))
    if point in (lower, upper):
        # A density that tends to 0 or to infinity at its bound is still changing next to it.
        inside = float(prior.density(point + math.copysign(1e-9 * prior.width, draws[0] - point), element))
        if not math.isclose(density, inside, rel_tol=1e-3):
            density = 0.0 if density < inside else math.inf
    if not 0 < density < math.inf:
        remedy = "Give a prior whose density there is positive and finite, such as a normal one"
        return Evidence(
            note=f"has no evidence ratio, because the prior's density at {point:g} is {density:g}. "
            f"{remedy}, or fit the model with that value fixed and use bayes_factor()."
        )
    bandwidth, offsets = _bandwidth(draws), draws - point
    if math.isinf(lower) and math.isinf(upper):
        # The posterior over the prior is smooth, even where the prior has a peak or a corner.
        weights = -np.log(prior.density(draws))
        return _evidence(log_density_at_zero(offsets, bandwidth, log_weights=weights), offsets)
    log_density = log_density_at_zero(offsets, bandwidth, lower - point, upper - point)
    return _evidence(log_density - math.log(density), offsets)


def _combination(structure: Structure, claim: Claim, draws: np.ndarray) -> Evidence:
    instead = "Fit the restricted model too, and use bayes_factor()."
    try:
        prior = _prior_draws(structure, claim)
    except ArgumentError:
        return Evidence(note=f"has no evidence ratio, because the prior allows values where it is undefined. {instead}")
    if min((prior < 0).sum(), (prior > 0).sum()) < 100:
        return Evidence(note=f"has no evidence ratio, because it lies at or beyond the edge of the prior. {instead}")
    scale = min(spread(prior), 2 * float(np.median(abs(prior)))) * (_PRIOR_DRAWS / prior.size) ** 0.2
    coarse, fine = (log_density_at_zero(prior, share * scale) for share in (0.05, 0.0125))
    if abs(coarse - fine) > 0.05 + 5 / math.sqrt(1 + (abs(prior) < 0.0125 * scale).sum()):
        return Evidence(
            note="has no evidence ratio, because its prior has no steady density at that point, as happens "
            f"with a product of parameters. {instead}"
        )
    return _evidence(log_density_at_zero(draws, _bandwidth(draws)) - coarse, draws)


def _prior_draws(structure: Structure, claim: Claim) -> np.ndarray:
    """The seed is fixed, so that one fit always gives one answer."""
    layout, slots, rng = structure.layout, list(claim.slots.values()), np.random.default_rng(0)
    if max(slots) < len(layout.entries):  # Leave no room for the group effects, which may be very many.
        layout = replace(layout, names=layout.names[: len(layout.entries)], populations=(), blocks=())
        structure = replace(structure, layout=layout)
    total = int(np.clip(_MOST_CELLS // len(layout.names), 20_000, _PRIOR_DRAWS))
    step = min(total, max(1, _CELLS_AT_ONCE // len(layout.names)))
    return claim(np.vstack([prior_values(structure, step, rng, slots)[:, slots] for _ in range(0, total, step)]))


def _bandwidth(draws: np.ndarray) -> float:
    return 1.2 * spread(draws) * draws.size ** (-1 / 9)


def _evidence(log_ratio: float, offsets: np.ndarray) -> Evidence:
    near = max(min((offsets <= 0).sum(), (offsets >= 0).sum()), (abs(offsets) < spread(offsets) / 2).sum())
    note = (
        "lies where the posterior has almost no draws. The evidence is against it, but the ratio is "
        "extrapolated, and may be off by orders of magnitude. For its size, fit the restricted model and use "
        "bayes_factor()."
    )
    return Evidence(math.exp(log_ratio), note if near < _FEW_DRAWS else "")
