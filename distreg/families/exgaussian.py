"""The sum of a normal and an exponential variable."""

import math

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.links import LOCATION_LINKS
from distreg.kernels import special
from distreg.kernels.special import where

_SIGMA = (0.5, 0.25, 0.25)
"""Narrower than beta's: where a group's sigma nears 0, its fastest response pins its mean, which makes a funnel."""


class ExGaussian(Family):
    """y = Normal(mu - beta, sigma) + Exponential(mean beta), so that mu is the mean."""

    name = "exgaussian"
    parameters = (
        Parameter.real("mu", *LOCATION_LINKS),
        Parameter.positive("sigma"),
        Parameter.positive("beta"),
    )

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        found = {"mu": scales.location(self.link("mu"), y)}
        # Either part alone nearly fits, so the likelihood is flat as the other's log goes to -inf.
        for name, share, widths in (("sigma", 0.4, _SIGMA), ("beta", 0.7, scales.NARROW)):
            typical = share * scales.robust_sd(y)
            natural = scales.stan("lognormal", math.log(typical), 1.25)
            found[name] = scales.positive(self.link(name), typical, widths, natural=natural, df=math.inf)
        return found

    def log_density(self, x: Values) -> TensorVariable:
        return self.guard(x, _log_excess(*_standardized(x)) - special.log(x["beta"]))

    def log_cdf(self, x: Values) -> TensorVariable:
        z, r = _standardized(x)
        # On the left both terms of Phi(z) - excess hold exp(-z^2 / 2), which must cancel exactly.
        left = pt.lt(z, 0)
        ratio = special.scaled_normal_tail(z - r) / special.scaled_normal_tail(z)
        normal = special.log_ndtr(z)
        return self.guard(x, normal + special.log1mexp(where(left, pt.log(ratio), _log_excess(z, r) - normal)))

    def log_sf(self, x: Values) -> TensorVariable:
        z, r = _standardized(x)
        return self.guard(x, special.logaddexp(special.log_ndtr(-z), _log_excess(z, r)))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": rng.normal(x["mu"], x["sigma"], shape) + x["beta"] * (rng.standard_exponential(shape) - 1)}


def _standardized(x: Values) -> tuple[TensorVariable, TensorVariable]:
    """The response as a z score of the normal part, and sigma / beta."""
    y, mu, sigma, beta = tensors(x, "y", "mu", "sigma", "beta")
    return (y - mu + beta) / sigma, sigma / beta


def _log_excess(z: TensorVariable, r: TensorVariable) -> TensorVariable:
    """log(exp(r^2 / 2 - z r) Phi(z - r)): the density times beta, and what P(Y > y) adds to the normal's."""
    u = z - r
    left, tail = pt.lt(u, 0), special.scaled_normal_tail(u)
    factor = where(left, tail, 1 - tail * pt.exp(-0.5 * u * u))
    return pt.log(factor) + where(left, -0.5 * z * z, r * (0.5 * r - z))
