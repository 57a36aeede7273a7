"""The rising factorial: a difference of two log gamma functions that nearly cancel."""

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.kernels import special

_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)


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


def _stirling(t: TensorVariable) -> TensorVariable:
    """What Stirling's formula leaves of log Gamma(1 / t)."""
    return t * special.polynomial(t * t, _STIRLING)


def _eight_factors(a: TensorVariable, t: TensorVariable) -> TensorVariable:
    """a (a + 1) ... (a + 7) t^8. The powers of t keep it from overflowing."""
    u, square = (a * t) * ((a + 7) * t), t * t
    return u * (u + 6 * square) * (u + 10 * square) * (u + 12 * square)
