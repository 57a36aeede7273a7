"""A scalar distribution, renormalised within bounds."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from distreg.priors.catalog import SCALARS
from distreg.priors.distribution import Distribution
from distreg.priors.laws import Map
from distreg.priors.lazy import np

_NORMAL_IQR = 1.3489795003921634


@dataclass(frozen=True)
class Truncated:
    """The bounds lie within the distribution's support."""

    distribution: Distribution
    lower: float
    upper: float

    @cached_property
    def _tail(self) -> tuple[float, float, Map]:
        """The smaller tail's probability at each bound, and its inverse."""
        law = SCALARS[self.distribution.name].law(*self.distribution.args)
        first, last = self.distribution.support

        def at(tail: Map, bound: float, end: float, at_end: float) -> float:
            with np.errstate(all="ignore"):
                return at_end if bound == end else float(tail(np.float64(bound)))

        below = at(law.cdf, self.lower, first, 0.0)
        if below <= 0.5:
            return below, at(law.cdf, self.upper, last, 1.0), law.ppf
        return at(law.sf, self.lower, first, 1.0), at(law.sf, self.upper, last, 0.0), law.isf

    @property
    def mass(self) -> float:
        if (self.lower, self.upper) == self.distribution.support:
            return 1.0
        return abs(self._tail[1] - self._tail[0])

    def quantile(self, p: Any) -> Any:
        start, end, inverse = self._tail
        with np.errstate(all="ignore"):
            x = inverse(start + (end - start) * p)
        # Rounding in the inverse can step over a bound by a few units in the last place.
        return np.minimum(np.maximum(x, self.lower), self.upper)

    @cached_property
    def median_and_width(self) -> tuple[float, float]:
        first, median, third = self.quantile(np.array([0.25, 0.5, 0.75])).tolist()
        return median, (third - first) / _NORMAL_IQR

    def density(self, x: Any) -> Any:
        x = np.asarray(x, dtype=float)
        entry, args = SCALARS[self.distribution.name], self.distribution.args
        # At an end of the support the formula can be 0 * inf; the density there is its limit.
        first, last = self.distribution.support
        inner = np.where(x == first, max(math.nextafter(first, last), first + 1e-300), x)
        inner = np.where(x == last, math.nextafter(last, first), inner)
        with np.errstate(all="ignore"):
            value = np.exp(entry.log_density(inner, *args) + self.distribution.log_constant) / self.mass
        return np.where((x < self.lower) | (x > self.upper) | np.isinf(x), 0.0, value)


truncated = lru_cache(maxsize=4096)(Truncated)
"""Parameters with equal priors share one, and so its quantiles."""
