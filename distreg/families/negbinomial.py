"""The negative binomial distribution."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.counts import EVENTS, RATE_LINKS, draw_poisson, rate_scale
from distreg.kernels import special
from distreg.kernels.incomplete import _beta_terms, _or_complement
from distreg.kernels.loops import log_continued_fraction
from distreg.kernels.rising import log_rising


class NegBinomial(Family):
    """Counts with mean mu and variance mu + mu^2 / shape."""

    name = "negbinomial"
    kind = "count"
    parameters = (Parameter.positive("mu", *RATE_LINKS), Parameter.positive("shape"))
    support = EVENTS

    def scales(self, columns: Columns) -> dict[str, Scale]:
        # The heavy tail of the inverse gamma leaves room for the Poisson, which is the limit of large shapes.
        shape = scales.positive(self.link("shape"), 1, natural="inv_gamma(0.4, 0.3)")
        return {"mu": rate_scale(self.link("mu"), columns["y"]), "shape": shape}

    def log_density(self, x: Values) -> TensorVariable:
        y, shape = tensors(x, "y", "shape")
        log_p, log_q = _log_shares(x)
        return self.guard(x, log_rising(shape, y) - pt.gammaln(y + 1) + shape * log_p + y * log_q)

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.guard(x, _or_complement(*_near_tail(x)))

    def log_sf(self, x: Values) -> TensorVariable:
        lower, tail = _near_tail(x)
        return self.guard(x, _or_complement(~lower, tail))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": draw_poisson(rng, rng.gamma(x["shape"], x["mu"] / x["shape"], shape), shape)}


def _log_shares(x: Values) -> tuple[TensorVariable, TensorVariable]:
    """The logs of shape / (shape + mu) and of mu / (shape + mu)."""
    return special.log_sigmoids(special.log(x["shape"]) - special.log(x["mu"]))


def _near_tail(x: Values) -> tuple[TensorVariable, TensorVariable]:
    """Whether P(Y <= y) is the tail on y's side of the mode, and that tail's log.

    It is the incomplete beta function I_p(shape, y + 1), arranged so that nothing cancels at a huge shape.
    """
    y, mu, shape = tensors(x, "y", "mu", "shape")
    log_p, log_q = _log_shares(x)
    k, p, q = y + 1, shape / (shape + mu), mu / (shape + mu)
    front = log_rising(shape, k) - pt.gammaln(k) + shape * log_p + k * log_q
    gap = p * (mu - k)
    lower = gap > p - q
    a, b, z, gap = (special.where(lower, *pair) for pair in ((shape, k), (k, shape), (p, q), (gap, -gap)))
    return lower, front - log_continued_fraction(a * (gap + 1) / (a + 1), _beta_terms, a, b, z, gap)
