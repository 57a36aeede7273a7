"""What the count families share."""

from dataclasses import replace

import numpy as np

from distreg.families import scales
from distreg.families.base import Scale
from distreg.families.links import Link
from distreg.families.support import COUNTS

RATE_LINKS = ("log", "identity", "sqrt", "softplus", "squareplus")
EVENTS = replace(COUNTS, remedy="For a rate, model the count and add offset(log(exposure)) to the formula.")

_LARGEST_RATE = 1e18  # NumPy's Poisson sampler stops a little above this


def rate_scale(link: Link, y: np.ndarray) -> Scale:
    """The scale of an expected count. Half an event keeps the centre finite when all counts are 0."""
    return scales.positive(link, max(float(y.sum()), 0.5) / y.size, scales.WIDE)


def draw_poisson(rng: np.random.Generator, rate: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Poisson draws, as floats. At the rates that NumPy refuses, the normal is as close as a float can be."""
    rate = np.broadcast_to(rate, shape)
    huge = rate > _LARGEST_RATE
    y = np.array(rng.poisson(np.where(huge, 0, rate)), dtype=float)
    y[huge] = rate[huge] * (1 + rng.standard_normal(huge.sum()) / np.sqrt(rate[huge]))
    return y
