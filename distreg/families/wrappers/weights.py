"""``weights()``: a factor on each row's log density."""

from typing import Any, Self

import numpy as np
from pytensor.tensor import TensorVariable

from distreg.errors import warn
from distreg.families.additions import flag, numbers, require
from distreg.families.base import Columns, Family, Response, Scale, Values, tensors
from distreg.families.wrappers.base import Wrapper, only_where, rows
from distreg.kernels import special


class Weighted(Wrapper):
    """Each row's log density times its weight, which is measured in `unit`. Predictions ignore weights."""

    registered_as = "weights"

    def __init__(self, inner: Family, unit: float = 1.0) -> None:
        super().__init__(inner)
        self.unit = unit

    @classmethod
    def around(cls, family: Family, response: Response) -> Self:
        """The wrapper that the training data ask for."""
        if "x" not in response.additions["weights"]:
            return cls(family)
        weights = _read(response)
        if not weights.any():
            warn("Every value of weights() is 0, so no row counts and the posterior is the prior.")
            return cls(family)
        return cls(family, float(weights.mean()) if flag(response, "weights", "scale") else 1.0)

    def options(self) -> dict[str, Any]:
        return super().options() | {"unit": self.unit}

    def outcome(self, response: Response) -> Columns:
        return self.inner.outcome(response) | {"weights": _read(response) / self.unit}

    def scales(self, columns: Columns) -> dict[str, Scale]:
        counted = np.asarray(columns.get("weights", 0)) > 0
        return self.inner.scales(rows(columns, counted) if counted.any() else columns)

    def ceilings(self, columns: Columns) -> Columns:
        ceilings = self.inner.ceilings(columns)
        return {name: np.where(columns["weights"] > 0, limit, np.inf) for name, limit in ceilings.items()}

    def guard(self, x: Values, value: TensorVariable) -> TensorVariable:
        guarded = self.inner.guard(x, value)
        return value if guarded is value else special.where(special.as_tensor(x["weights"]) > 0, guarded, value)

    def log_density(self, x: Values) -> TensorVariable:
        (weights,) = tensors(x, "weights")
        return weights * only_where(weights > 0, self.inner.log_density, self.inner, x)


def _read(response: Response) -> np.ndarray:
    weights = numbers(response, "weights")
    good = np.isfinite(weights) & (weights >= 0)
    require(good, weights, response, "weights() must be finite and at least 0", "Correct or remove those rows.")
    return weights
