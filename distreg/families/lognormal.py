"""A response whose logarithm is normal."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.gaussian import Gaussian
from distreg.families.support import POSITIVE
from distreg.kernels import special

_NORMAL = Gaussian()


class Lognormal(Family):
    """log(y) ~ Normal(mu, sigma)."""

    name = "lognormal"
    parameters: tuple[Parameter, ...] = (
        Parameter.real("mu", "identity", "inverse"),
        Parameter.positive("sigma"),
    )
    support = POSITIVE

    def scales(self, columns: Columns) -> dict[str, Scale]:
        logs = np.log(columns["y"])
        # A log has no unit, so its priors need not shrink with the spread of the data.
        sd = max(scales.robust_sd(logs) if np.ptp(logs) else 0, 1)
        return {
            "mu": scales.location(self.link("mu"), logs, sd),
            "sigma": scales.positive(self.link("sigma"), sd / 2, natural=scales.stan("student_t", 3, 0, 2 * sd)),
        }

    def log_density(self, x: Values) -> TensorVariable:
        logged = _logged(x)
        return _NORMAL.log_density(logged) - logged["y"]

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.guard(x, _NORMAL.log_cdf(_logged(x)))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, _NORMAL.log_sf(_logged(x)))

    def mean(self, x: Values) -> TensorVariable:
        mu, sigma = tensors(x, "mu", "sigma")
        return pt.exp(mu + 0.5 * sigma * sigma)

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": rng.lognormal(x["mu"], x["sigma"], shape)}


def _logged(x: Values) -> Values:
    return {**x, "y": special.log(x["y"])}
