"""The gamma distribution, by its mean and shape."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.links import MEAN_LINKS
from distreg.families.support import POSITIVE
from distreg.kernels import special
from distreg.kernels.incomplete import log_gammainc, log_gammaincc


class Gamma(Family):
    """y ~ Gamma(shape, rate = shape / mu)."""

    name = "gamma"
    parameters = (Parameter.positive("mu", *MEAN_LINKS), Parameter.positive("shape"))
    support = POSITIVE

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        typical = float(y.mean() / scales.robust_sd(y)) ** 2
        return {"mu": scales.location(self.link("mu"), y), "shape": scales.shape(self.link("shape"), typical)}

    def log_density(self, x: Values) -> TensorVariable:
        shape, scaled = _standardized(x)
        return shape * special.log(scaled) - scaled - pt.gammaln(shape) - special.log(x["y"])

    def log_cdf(self, x: Values) -> TensorVariable:
        return log_gammainc(*_standardized(x))

    def log_sf(self, x: Values) -> TensorVariable:
        return log_gammaincc(*_standardized(x))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": self.support.inside(rng.gamma(x["shape"], x["mu"] / x["shape"], shape))}


def _standardized(x: Values) -> tuple[TensorVariable, TensorVariable]:
    """The shape, and y times the rate."""
    y, mu, shape = tensors(x, "y", "mu", "shape")
    log = special.log(x["shape"]) + special.log(x["y"]) - special.log(x["mu"])
    return shape, special.with_logs(shape * y / mu, log)
