"""A family that passes everything on to another, and the means to leave rows out of a density."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pytensor.tensor import TensorVariable

from distreg.families.base import Columns, DefaultPrior, Family, Response, Scale, Values
from distreg.kernels import special

if TYPE_CHECKING:
    from distreg.formula import Formula, Linear, Nonlinear

_SHARED = ("name", "parameters", "vectors", "kind", "support", "additions", "outcome_names", "categories")


class Wrapper(Family):
    """A family that is the same as `inner` in all that a subclass does not change.

    A saved wrapper is rebuilt as ``constructor(**options())``, with the inner family among the options.
    """

    def __init__(self, inner: Family) -> None:
        self.surround(inner)

    def surround(self, inner: Family) -> None:
        """Take on the attributes of the inner family."""
        self.inner = inner
        for name in (*_SHARED, "ordered_intercepts"):
            setattr(self, name, getattr(inner, name))
        if "learned" in vars(inner):
            self.learned = inner.learned

    @property
    def base(self) -> Family:
        return self.inner.base

    @property
    def has_cdf(self) -> bool:
        return self.inner.has_cdf

    def options(self) -> dict[str, Any]:
        return {"inner": self.inner}

    def rewrite(self, formula: Formula) -> Formula:
        return self.inner.rewrite(formula)

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        return self.inner.learn(response, formula, prior_classes)

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = copy.copy(self)
        family.surround(self.inner.bound(learned))
        return family

    def predictors(self, formula: Formula) -> dict[str, Linear | Nonlinear]:
        return self.inner.predictors(formula)

    def covariates(self, response: Response) -> Columns:
        return self.inner.covariates(response)

    def outcome(self, response: Response) -> Columns:
        return self.inner.outcome(response)

    def restore(self, columns: Columns, response: Response) -> Response:
        return self.inner.restore(columns, response)

    def scales(self, columns: Columns) -> dict[str, Scale]:
        return self.inner.scales(columns)

    def threshold_starts(self, columns: Columns) -> list[np.ndarray]:
        return self.inner.threshold_starts(columns)

    def default_priors(self) -> Sequence[DefaultPrior]:
        return self.inner.default_priors()

    def ceilings(self, columns: Columns) -> Columns:
        return self.inner.ceilings(columns)

    def log_density(self, x: Values) -> TensorVariable:
        return self.inner.log_density(x)

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.inner.log_cdf(x)

    def log_sf(self, x: Values) -> TensorVariable:
        return self.inner.log_sf(x)

    def mean(self, x: Values) -> TensorVariable | list[TensorVariable]:
        return self.inner.mean(x)

    def derived(self, x: Values) -> dict[str, TensorVariable]:
        return self.inner.derived(x)

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return self.inner.sample(rng, x, shape)


def only_where(
    active: TensorVariable, expression: Callable[[Values], Any], family: Family, x: Values, otherwise: Any = 0
) -> TensorVariable:
    """`expression(x)` in the active rows. The others have the value `otherwise`, and no gradient.

    A switch on the result alone would let 0 * inf through to the gradient. So the parameters pass a
    switch too, which stops whatever comes back from an inactive row.
    """
    names = {p.name for p in family.parameters} | {vector.name for vector in family.vectors}
    gated = {name: _gate(active, value) if name in names else value for name, value in x.items()}
    return special.where(active, expression(gated), otherwise)


def rows(columns: Columns, keep: np.ndarray) -> Columns:
    """The chosen rows of each column."""
    return {name: column[keep] for name, column in columns.items()}


def _gate(active: TensorVariable, value: Any) -> Any:
    if isinstance(value, list):
        return [_gate(active, item) for item in value]
    if not isinstance(value, TensorVariable):
        return value
    known = special.known_logs(value)
    logs = (None if log is None else special.where(active, log, math.log(0.5)) for log in known)
    return special.with_logs(special.where(active, value, 0.5), *logs)
