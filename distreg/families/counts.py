"""What the count families share."""

from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Scale
from distreg.families.links import Link
from distreg.families.support import COUNTS
from distreg.kernels import special

RATE_LINKS = ("log", "identity", "sqrt", "softplus", "squareplus")
EVENTS = replace(COUNTS, remedy="For a rate, model the count and add offset(log(exposure)) to the formula.")

_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_LARGEST_RATE = 1e18  # NumPy's Poisson sampler stops a little above this


def rate_scale(link: Link, y: np.ndarray) -> Scale:
    """The scale of an expected count. Half an event keeps the centre finite when all counts are 0."""
    return scales.positive(link, max(float(y.sum()), 0.5) / y.size, scales.WIDE)


def log_rising(a: TensorVariable, k: TensorVariable) -> TensorVariable:
    """log Gamma(a + k) - log Gamma(a), with an error that does not grow with a.

    Both arguments are moved up by 8, where Stirling's series holds, and the two series are subtracted
    term by term. Two calls to gammaln would lose every digit by a = 1e15.
    """
    low = a + 8
    high = low + k
    t = 1 / low
    series = (high - 0.5) * pt.log1p(k * t) + k * (pt.log(low) - 1) + _stirling(1 / high) - _stirling(t)
    return series + pt.log(_eight_factors(a, t) / _eight_factors(a + k, t))


def draw_poisson(rng: np.random.Generator, rate: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Poisson draws, as floats. At the rates that NumPy refuses, the normal is as close as a float can be."""
    rate = np.broadcast_to(rate, shape)
    huge = rate > _LARGEST_RATE
    y = np.array(rng.poisson(np.where(huge, 0, rate)), dtype=float)
    y[huge] = rate[huge] * (1 + rng.standard_normal(huge.sum()) / np.sqrt(rate[huge]))
    return y


def _stirling(t: TensorVariable) -> TensorVariable:
    """What Stirling's formula leaves of log Gamma(1 / t)."""
    return t * special.polynomial(t * t, _STIRLING)


def _eight_factors(a: TensorVariable, t: TensorVariable) -> TensorVariable:
    """a (a + 1) ... (a + 7) t^8. The powers of t keep it from overflowing."""
    u, square = (a * t) * ((a + 7) * t), t * t
    return u * (u + 6 * square) * (u + 10 * square) * (u + 12 * square)
