"""The Poisson distribution."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.counts import EVENTS, RATE_LINKS, draw_poisson, rate_scale
from distreg.kernels import special
from distreg.kernels.incomplete import log_gammainc, log_gammaincc


class Poisson(Family):
    """y ~ Poisson(mu)."""

    name = "poisson"
    kind = "count"
    parameters = (Parameter.positive("mu", *RATE_LINKS),)
    support = EVENTS

    def scales(self, columns: Columns) -> dict[str, Scale]:
        return {"mu": rate_scale(self.link("mu"), columns["y"])}

    def log_density(self, x: Values) -> TensorVariable:
        y, mu = tensors(x, "y", "mu")
        return self.guard(x, special.xlogy(y, mu) - mu - pt.gammaln(y + 1))

    def log_cdf(self, x: Values) -> TensorVariable:
        y, mu = tensors(x, "y", "mu")
        return self.guard(x, log_gammaincc(y + 1, mu))

    def log_sf(self, x: Values) -> TensorVariable:
        y, mu = tensors(x, "y", "mu")
        return self.guard(x, log_gammainc(y + 1, mu))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": draw_poisson(rng, x["mu"], shape)}
