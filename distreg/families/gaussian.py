"""The normal distribution."""

import numpy as np
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.links import LOCATION_LINKS
from distreg.kernels import special


class Gaussian(Family):
    """y ~ Normal(mu, sigma)."""

    name = "gaussian"
    parameters = (Parameter.real("mu", *LOCATION_LINKS), Parameter.positive("sigma"))

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        return {"mu": scales.location(self.link("mu"), y), "sigma": scales.dispersion(self.link("sigma"), y)}

    def log_density(self, x: Values) -> TensorVariable:
        z = standardized(x)
        return -0.5 * z * z - special.log(x["sigma"]) - special.LOG_SQRT_2PI

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.guard(x, special.log_ndtr(standardized(x)))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, special.log_ndtr(-standardized(x)))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": rng.normal(x["mu"], x["sigma"], shape)}


def standardized(x: Values) -> TensorVariable:
    """(y - mu) / sigma."""
    y, mu, sigma = tensors(x, "y", "mu", "sigma")
    return (y - mu) / sigma
