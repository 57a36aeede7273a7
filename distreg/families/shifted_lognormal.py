"""A lognormal response that starts after a delay."""

import math
from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Parameter, Scale, Values, tensors
from distreg.families.lognormal import Lognormal
from distreg.kernels.special import where


class ShiftedLognormal(Lognormal):
    """log(y - ndt) ~ Normal(mu, sigma)."""

    name = "shifted_lognormal"
    parameters = (*Lognormal.parameters, Parameter.positive("ndt"))

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        return {
            **super().scales({"y": y - 0.7 * y.min()}),
            "ndt": scales.delay(self.link("ndt"), y, float(y.min())),
        }

    def ceilings(self, columns: Columns) -> Columns:
        return {"ndt": columns["y"]}

    def log_density(self, x: Values) -> TensorVariable:
        return self._shifted(super().log_density, x, -math.inf)

    def log_cdf(self, x: Values) -> TensorVariable:
        return self._shifted(super().log_cdf, x, -math.inf)

    def log_sf(self, x: Values) -> TensorVariable:
        return self._shifted(super().log_sf, x, 0)

    def mean(self, x: Values) -> TensorVariable:
        return super().mean(x) + x["ndt"]

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": super().sample(rng, x, shape)["y"] + x["ndt"]}

    def _shifted(self, method: Callable[[Values], TensorVariable], x: Values, before: float) -> TensorVariable:
        y, ndt = tensors(x, "y", "ndt")
        after = pt.gt(y, ndt)
        return self.guard(x, where(after, method({**x, "y": where(after, y - ndt, 1)}), before))
