"""The beta distribution, by its mean and precision."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.support import Support
from distreg.kernels import special
from distreg.kernels.incomplete import log_betainc, log_betaincc


class Beta(Family):
    """y ~ Beta(mu phi, (1 - mu) phi)."""

    name = "beta"
    parameters = (Parameter.probability("mu"), Parameter.positive("phi"))
    support = Support(0, 1, remedy="Divide percentages by 100. For exact 0s and 1s, use zero_one_inflated_beta.")

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        mean = float(y.mean())
        typical = max(mean * (1 - mean) / scales.robust_sd(y) ** 2 - 1, 1)
        return {
            "mu": scales.probability(self.link("mu"), mean),
            "phi": scales.shape(self.link("phi"), typical),
        }

    def log_density(self, x: Values) -> TensorVariable:
        a, b = _shapes(x)
        constant = pt.gammaln(special.as_tensor(x["phi"])) - pt.gammaln(a) - pt.gammaln(b)
        return self.guard(x, constant + (a - 1) * special.log(x["y"]) + (b - 1) * special.log1m(x["y"]))

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.guard(x, log_betainc(*_shapes(x), x["y"]))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, log_betaincc(*_shapes(x), x["y"]))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": self.support.inside(rng.beta(x["mu"] * x["phi"], (1 - x["mu"]) * x["phi"], shape))}


def _shapes(x: Values) -> tuple[TensorVariable, TensorVariable]:
    mu, phi = tensors(x, "mu", "phi")
    return mu * phi, pt.exp(special.log1m(x["mu"])) * phi
