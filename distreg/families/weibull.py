"""The Weibull distribution, by its mean and shape."""

import math

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import gammaln

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values
from distreg.families.links import MEAN_LINKS
from distreg.families.support import POSITIVE
from distreg.kernels import special


class Weibull(Family):
    """y ~ Weibull(shape, scale = mu / Gamma(1 + 1 / shape))."""

    name = "weibull"
    parameters = (Parameter.positive("mu", *MEAN_LINKS), Parameter.positive("shape"))
    support = POSITIVE

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        typical = math.pi / math.sqrt(6) / scales.robust_sd(np.log(y / y.max()))
        # At a large shape the density of one outlier underflows.
        shape = scales.shape(self.link("shape"), typical, start=min(typical, 2))
        return {"mu": scales.location(self.link("mu"), y), "shape": shape}

    def log_density(self, x: Values) -> TensorVariable:
        z = _log_hazard(x)
        return special.log(x["shape"]) - special.log(x["y"]) + z - pt.exp(z)

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.guard(x, special.log1mexp_exp(_log_hazard(x)))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, -pt.exp(_log_hazard(x)))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        scale = x["mu"] * np.exp(-gammaln(1 + 1 / x["shape"]))
        return {"y": self.support.inside(scale * rng.weibull(x["shape"], shape))}


def _log_hazard(x: Values) -> TensorVariable:
    """The log of the cumulative hazard, (y / scale)^shape."""
    shape = special.as_tensor(x["shape"])
    return shape * (special.log(x["y"]) - special.log(x["mu"]) + pt.gammaln(1 + 1 / shape))
