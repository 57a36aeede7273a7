"""Resolved priors as Bambi's, each with a start from which PyMC's jitter cannot leave the support."""

import math
from typing import Any

import bambi
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable

from distreg.kernels.special import as_tensor, where
from distreg.priors import Resolved, log_density
from distreg.priors.catalog import SIGNATURES


def constant(value: float) -> bambi.Prior:
    """A known coefficient or SD. Bambi predicts from its draws, so it stays among them."""

    def dist(name: str, value: np.ndarray, dims: Any = None) -> TensorVariable:
        return pm.Deterministic(name, as_tensor(value))

    return bambi.Prior("constant", dist=dist, value=float(value))


def scalar(
    prior: Resolved,
    start: float,
    *,
    reach: float = math.inf,
    ceiling: float = math.inf,
    after: tuple[str, float] | None = None,
) -> bambi.Prior:
    """The prior of one number.

    Parameters
    ----------
    start, reach
        Chains start within `reach` of `start`.
    ceiling
        The value from which on the likelihood is 0.
    after
        The name and the start of a variable that this one must exceed.
    """
    distribution = prior.distribution
    if distribution.is_constant:
        return constant(distribution.args[0])
    labels = [label.rstrip("+%") for label in SIGNATURES[distribution.name]]
    lower, upper = prior.lower, min(prior.upper, ceiling)
    log_constant = distribution.log_constant - prior.log_normalizer

    def logp(x: TensorVariable, floor: TensorVariable) -> TensorVariable:
        value = log_density(distribution.name)(x, *map(as_tensor, distribution.args)) + log_constant
        return where((x >= floor) & (x <= upper), value, -math.inf)

    def random(floor: np.ndarray, rng: np.random.Generator, size: tuple[int, ...] | None) -> np.ndarray:
        return prior.sample(rng, () if size is None else tuple(size))

    def dist(name: str, dims: Any = None, **_: Any) -> TensorVariable:
        return pm.CustomDist(
            name,
            pm.modelcontext(None)[after[0]] if after else as_tensor(lower),
            logp=logp,
            random=None if after else random,
            support_point=lambda rv, size, floor: floor + (start - after[1]) if after else as_tensor(start),
            default_transform=_ABOVE if after else _transform(lower, upper, start, reach),
            class_name=distribution.name,
        )

    bounds = zip(("lb", "ub"), (prior.lower, prior.upper), distribution.support, strict=True)
    shown: dict[str, Any] = dict(zip(labels, distribution.args, strict=True))
    shown |= {key: bound for key, bound, own in bounds if bound != own}
    return bambi.Prior(distribution.name, dist=dist, **shown)


_ABOVE = Interval(bounds_fn=lambda *inputs: (inputs[-1], None))


def _transform(lower: float, upper: float, start: float, reach: float) -> Transform | None:
    distance = min(start - lower, upper - start)
    bounded = Interval(lower, upper) if math.isfinite(distance) else None
    # A step of j <= 1 in the log of the distance to a bound moves the value by less than 2 j distance.
    unit = reach / (2 * distance) if bounded else reach
    return Stretched(bounded, unit) if unit < 1 else bounded


class Stretched(Transform):
    """Another transform, or none, measured in a smaller unit: PyMC jitters each start by up to 1."""

    name = "stretched"
    ndim_supp = 0

    def __init__(self, inner: Transform | None, unit: float) -> None:
        self.inner, self.unit = inner, np.float64(unit)

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (self.inner.forward(value, *inputs) if self.inner else value) / self.unit

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.inner.backward(value * self.unit, *inputs) if self.inner else value * self.unit

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        inner = self.inner.log_jac_det(value * self.unit, *inputs) if self.inner else pt.zeros_like(value)
        return inner + np.log(self.unit)
