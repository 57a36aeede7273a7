"""The negative binomial distribution."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.counts import EVENTS, RATE_LINKS, draw_poisson, rate_scale
from distreg.kernels import special
from distreg.kernels.incomplete import log_betainc, log_betaincc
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
        return self.guard(x, log_betainc(*_as_beta(x)))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, log_betaincc(*_as_beta(x)))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": draw_poisson(rng, rng.gamma(x["shape"], x["mu"] / x["shape"], shape), shape)}


def _log_shares(x: Values) -> tuple[TensorVariable, TensorVariable]:
    """The logs of shape / (shape + mu) and of mu / (shape + mu)."""
    return special.log_sigmoids(special.log(x["shape"]) - special.log(x["mu"]))


def _as_beta(x: Values) -> tuple[TensorVariable, TensorVariable, TensorVariable]:
    """P(Y <= y) is the incomplete beta function of shape and y + 1 at shape / (shape + mu)."""
    y, mu, shape = tensors(x, "y", "mu", "shape")
    return shape, y + 1, special.with_logs(shape / (shape + mu), *_log_shares(x))
