"""Distribution functions and quantiles, as monotone maps of a few standard laws.

The common ones need only `scipy.special`, since importing `scipy.stats` would slow every fit.
Each law has both tails, so that a truncation far into either keeps its precision.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from distreg.priors.lazy import np, roots, sp, stats

type Map = Callable[[Any], Any]


class Law(NamedTuple):
    """P(X <= x), P(X > x), and their inverses, under SciPy's names."""

    cdf: Map
    sf: Map
    ppf: Map
    isf: Map

    def mapped(self, to_x: Map, from_x: Map, increasing: bool = True) -> Law:
        cdf, sf, ppf, isf = self if increasing else (self.sf, self.cdf, self.isf, self.ppf)
        return Law(
            lambda x: cdf(from_x(x)),
            lambda x: sf(from_x(x)),
            lambda p: to_x(ppf(p)),
            lambda p: to_x(isf(p)),
        )

    def affine(self, location: float, scale: float) -> Law:
        return self.mapped(lambda z: location + scale * z, lambda x: (x - location) / scale, scale > 0)

    def power(self, exponent: float) -> Law:
        return self.mapped(lambda z: np.power(z, exponent), lambda x: np.power(x, 1 / exponent), exponent > 0)

    def exp(self) -> Law:
        return self.mapped(np.exp, np.log)

    def log(self) -> Law:
        return self.mapped(np.log, np.exp)


def _symmetric(cdf: Map, ppf: Map) -> Law:
    return Law(cdf, lambda z: cdf(-z), ppf, lambda p: -ppf(p))


def _inverted(cdf: Map, sf: Map, lower: float, upper: float) -> Law:
    """SciPy's own quantiles would solve for one draw at a time."""

    def inverse(tail: Map) -> Map:
        return lambda p: roots.find_root(lambda x, p: tail(x) - p, (lower, upper), args=(p,)).x

    return Law(cdf, sf, inverse(cdf), inverse(sf))


def normal() -> Law:
    return _symmetric(sp.ndtr, sp.ndtri)


def student(nu: float) -> Law:
    return _symmetric(partial(sp.stdtr, nu), partial(sp.stdtrit, nu))


def logistic() -> Law:
    return _symmetric(sp.expit, sp.logit)


def laplace() -> Law:
    return _symmetric(
        lambda z: np.where(z < 0, np.exp(z) / 2, 1 - np.exp(-z) / 2),
        lambda p: np.where(p < 0.5, np.log(2 * p), -np.log(2 - 2 * p)),
    )


def gamma(shape: float = 1.0) -> Law:
    return Law(*(partial(f, shape) for f in (sp.gammainc, sp.gammaincc, sp.gammaincinv, sp.gammainccinv)))


def beta(a: float, b: float) -> Law:
    return Law(*(partial(f, a, b) for f in (sp.betainc, sp.betaincc, sp.betaincinv, sp.betainccinv)))


def skew_normal(alpha: float) -> Law:
    law = stats.skewnorm(alpha)
    return Law(law.cdf, law.sf, law.ppf, law.isf)


def exp_mod_normal(rate: float) -> Law:
    law = stats.exponnorm(1 / rate)
    return _inverted(law.cdf, law.sf, -40.0, 40.0 + 750.0 / rate)


def von_mises(mu: float, kappa: float) -> Law:
    """On [-pi, pi] wherever mu is; SciPy's distribution function rises by one with each turn."""
    turns = stats.vonmises(kappa, mu).cdf
    start = turns(-math.pi)
    return _inverted(lambda x: turns(x) - start, lambda x: 1 + start - turns(x), -math.pi, math.pi)
