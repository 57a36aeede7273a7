"""The exponential distribution, by its mean."""

import numpy as np
from pytensor.tensor import TensorVariable

from distreg.families.base import Columns, Family, Parameter, Values, tensors
from distreg.families.links import MEAN_LINKS
from distreg.families.support import POSITIVE
from distreg.kernels import special


class Exponential(Family):
    """y ~ Exponential(rate = 1 / mu)."""

    name = "exponential"
    parameters = (Parameter.positive("mu", *MEAN_LINKS),)
    support = POSITIVE

    def log_density(self, x: Values) -> TensorVariable:
        return self.log_sf(x) - special.log(x["mu"])

    def log_cdf(self, x: Values) -> TensorVariable:
        return special.log1mexp_exp(special.log(x["y"]) - special.log(x["mu"]))

    def log_sf(self, x: Values) -> TensorVariable:
        y, mu = tensors(x, "y", "mu")
        return self.guard(x, -y / mu)

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": rng.exponential(x["mu"], shape)}
