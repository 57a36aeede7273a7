"""The inverse Gaussian, or Wald, distribution."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.links import MEAN_LINKS
from distreg.families.support import POSITIVE
from distreg.kernels import special


class InverseGaussian(Family):
    """The inverse Gaussian with mean mu and variance mu^3 / shape."""

    name = "inverse_gaussian"
    parameters = (Parameter.positive("mu", "1/mu^2", *MEAN_LINKS), Parameter.positive("shape"))
    support = POSITIVE

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        typical = float(y.mean() * (y.mean() / scales.robust_sd(y)) ** 2)
        return {"mu": scales.location(self.link("mu"), y), "shape": scales.shape(self.link("shape"), typical)}

    def log_density(self, x: Values) -> TensorVariable:
        y, mu, shape = tensors(x, "y", "mu", "shape")
        gap = y / mu - 1
        twice = special.log(x["shape"]) - 3 * pt.log(y) - shape * gap * gap / y
        return self.guard(x, 0.5 * twice - special.LOG_SQRT_2PI)

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": rng.wald(x["mu"], x["shape"], shape)}
