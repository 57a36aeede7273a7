"""The skew-normal distribution, by its mean and SD."""

import math

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values
from distreg.families.gaussian import standardized
from distreg.families.links import LOCATION_LINKS
from distreg.kernels import special


class SkewNormal(Family):
    """A skew-normal with mean mu, SD sigma and slant alpha."""

    name = "skew_normal"
    parameters = (Parameter.real("mu", *LOCATION_LINKS), Parameter.positive("sigma"), Parameter.real("alpha"))

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        # The likelihood is stationary at alpha = 0, so start on the side to which the data lean.
        side = math.copysign(1, y.mean() - np.median(y))
        return {
            "mu": scales.location(self.link("mu"), y),
            "sigma": scales.dispersion(self.link("sigma"), y),
            "alpha": Scale(0, 4, 3, 2, "normal(0, 4)", df=math.inf, start=side),
        }

    def log_density(self, x: Values) -> TensorVariable:
        alpha = special.as_tensor(x["alpha"])
        mean = math.sqrt(2 / math.pi) * alpha / pt.sqrt(1 + alpha * alpha)
        sd = pt.sqrt(1 - mean * mean)
        z = mean + sd * standardized(x)
        normal = pt.log(2 * sd) - special.log(x["sigma"]) - 0.5 * z * z - special.LOG_SQRT_2PI
        return normal + special.log_ndtr(alpha * z)

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        norm = np.hypot(1, x["alpha"])
        z = (x["alpha"] * np.abs(rng.standard_normal(shape)) + rng.standard_normal(shape)) / norm
        mean = math.sqrt(2 / math.pi) * x["alpha"] / norm
        return {"y": x["mu"] + x["sigma"] * (z - mean) / np.sqrt(1 - mean * mean)}
