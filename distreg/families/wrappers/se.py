"""``se()``: a known standard error for each response, as in a meta-analysis."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.errors import FormulaError, listing
from distreg.families.additions import flag, numbers, require
from distreg.families.base import Columns, Family, Response, Scale, Values, tensors
from distreg.families.wrappers.base import Wrapper

if TYPE_CHECKING:
    from distreg.formula import Formula, Linear, Nonlinear

_FAMILIES = ("gaussian", "student", "skew_normal")


class KnownError(Wrapper):
    """The inner family's sigma is se, or sqrt(se^2 + sigma^2) if `sigma` is to be estimated too."""

    registered_as = "se"

    def __init__(self, inner: Family, sigma: bool = False) -> None:
        self.sigma = sigma
        super().__init__(inner)

    @classmethod
    def around(cls, family: Family, response: Response) -> Self:
        """The wrapper that the training data ask for."""
        if family.name not in _FAMILIES:
            raise FormulaError(
                f"The {family.name} family does not take se(). Remove it, or choose: {listing(_FAMILIES)}."
            )
        return cls(family, flag(response, "se", "sigma"))

    def surround(self, inner: Family) -> None:
        super().surround(inner)
        self.parameters = tuple(p for p in inner.parameters if self.sigma or p.name != "sigma")

    def options(self) -> dict[str, Any]:
        return super().options() | {"sigma": self.sigma}

    def predictors(self, formula: Formula) -> dict[str, Linear | Nonlinear]:
        if not self.sigma and ("sigma" in formula.parts or "sigma" in formula.fixed):
            raise FormulaError(
                "se() takes the place of sigma, so sigma cannot have a formula or a value. "
                "To have both, write se(..., sigma=TRUE)."
            )
        return self.inner.predictors(formula)

    def covariates(self, response: Response) -> Columns:
        se = numbers(response, "se")
        good = np.isfinite(se) & (se >= 0 if self.sigma else se > 0)
        rule = f"se() must be finite and {'at least' if self.sigma else 'above'} 0"
        require(good, se, response, rule, "Correct or remove those rows.")
        return self.inner.covariates(response) | {"se": se}

    def scales(self, columns: Columns) -> dict[str, Scale]:
        scales = self.inner.scales(columns)
        return {p.name: scales[p.name] for p in self.parameters}

    def total(self, x: Values) -> Values:
        """The values as the inner family sees them."""
        if not self.sigma:
            return {**x, "sigma": x["se"]}
        se, sigma = tensors(x, "se", "sigma")
        return {**x, "sigma": pt.sqrt(se * se + sigma * sigma)}

    def log_density(self, x: Values) -> TensorVariable:
        return self.guard(x, self.inner.log_density(self.total(x)))

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.guard(x, self.inner.log_cdf(self.total(x)))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, self.inner.log_sf(self.total(x)))

    def mean(self, x: Values) -> TensorVariable | list[TensorVariable]:
        return self.inner.mean(self.total(x))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return self.inner.sample(rng, {**x, "sigma": np.hypot(x["se"], x["sigma"] if self.sigma else 0)}, shape)
