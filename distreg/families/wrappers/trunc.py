"""``trunc()``: responses that could only be recorded within bounds."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pytensor.tensor import TensorVariable

from distreg.errors import FormulaError
from distreg.families.additions import numbers, require
from distreg.families.base import Columns, Family, Response, Values
from distreg.families.wrappers.base import Wrapper
from distreg.families.wrappers.cens import OPEN_ENDS, censored
from distreg.families.wrappers.intervals import log_between, require_cdf
from distreg.kernels import special

_ENDS = {"lb": "trunc_lower", "ub": "trunc_upper"}


class Truncated(Wrapper):
    """The inner family, given that lb <= Y <= ub. `bounds` names those of the two that the formula has.

    The columns hold the same range as `trunc_lower` < Y <= `trunc_upper`, which is the form that
    distribution functions take: for counts, the lower end is lb - 1.
    """

    registered_as = "trunc"
    has_cdf = False

    def __init__(self, inner: Family, bounds: Sequence[str]) -> None:
        super().__init__(inner)
        self.bounds = tuple(bounds)

    @classmethod
    def around(cls, family: Family, response: Response) -> Self:
        """The wrapper that the training data ask for."""
        require_cdf(family, "trunc")
        bounds = [name for name in _ENDS if name in response.additions["trunc"]]
        if not bounds:
            raise FormulaError("trunc() needs a bound. Write trunc(lb=...), trunc(ub=...) or both.")
        return cls(family, bounds)

    def options(self) -> dict[str, Any]:
        return super().options() | {"bounds": list(self.bounds)}

    def covariates(self, response: Response) -> Columns:
        ends = dict(zip(_ENDS, self._ends(*self._bounds(response), response), strict=True))
        return self.inner.covariates(response) | {_ENDS[name]: ends[name] for name in self.bounds}

    def outcome(self, response: Response) -> Columns:
        columns = self.inner.outcome(response)
        y, (lb, ub) = columns["y"], self._bounds(response)
        lower, upper = self._ends(lb, ub, response)
        rule = f"'{response.label}' must lie within the bounds of trunc()"
        require((lb <= y) & (y <= ub), y, response, rule, "Widen the bounds, or remove those rows.")
        if not OPEN_ENDS.keys() & columns.keys():
            return columns
        # A censored value is within the bounds too, which cuts its interval short.
        hidden = censored(columns)
        lower = np.maximum(columns.get("cens_lower", -np.inf), np.where(hidden, lower, -np.inf))
        upper = np.minimum(columns.get("cens_upper", np.inf), np.where(hidden, upper, np.inf))
        rule = "A censored value must leave some room within the bounds of trunc()"
        require(lower < upper, y, response, rule, "Mark those rows as not censored, or widen the bounds.")
        cut = zip(_ENDS, OPEN_ENDS, (lower, upper), strict=True)
        return columns | {name: end for bound, name, end in cut if bound in self.bounds or name in columns}

    def log_density(self, x: Values) -> TensorVariable:
        density, total = self.inner.log_density(x), log_between(self.inner, x, *_range(x))
        return density - special.where(total > -np.inf, total, 0)  # with no mass, the density is -inf too

    def mean(self, x: Values) -> TensorVariable:
        from distreg.families.wrappers.moments import partial_mean

        return partial_mean(self.inner, x, *_range(x), log_between(self.inner, x, *_range(x)))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        from distreg.families.wrappers.restricted import sample_between

        lower, upper = x.get("trunc_lower", -np.inf), x.get("trunc_upper", np.inf)
        return {"y": sample_between(self.inner, rng, x, shape, lower, upper)}

    def _bounds(self, response: Response) -> tuple[np.ndarray, np.ndarray]:
        lb, ub = (
            numbers(response, "trunc", name) if name in self.bounds else np.full(len(response.index), none)
            for name, none in (("lb", -np.inf), ("ub", np.inf))
        )
        return lb, ub

    def _ends(self, lb: np.ndarray, ub: np.ndarray, response: Response) -> tuple[np.ndarray, np.ndarray]:
        support = self.support
        lower, upper = (np.ceil(lb) - 1, np.floor(ub)) if support.integer else (lb, ub)
        lower = np.where(lb <= support.lower, -np.inf, lower)  # which keeps a hurdle's zeros in at lb = 0
        reaches = upper >= support.lower if support.closed[0] else upper > support.lower
        if not (good := (lower < upper) & reaches & (lower < support.upper)).all():
            shown = np.strings.add(np.strings.add(lb.astype(str), " to "), ub.astype(str))
            rule = f"The bounds of trunc() must enclose some of the family's {support}"
            require(good, shown, response, rule, "Check that lb is below ub.")
        return lower, upper


def _range(x: Values) -> tuple[Any, Any]:
    return x.get("trunc_lower"), x.get("trunc_upper")
