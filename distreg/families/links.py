"""Link functions, under brms's names."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import special as sp

from distreg.errors import FamilyError, suggestion
from distreg.kernels import special
from distreg.kernels.special import where, with_logs

LOCATION_LINKS = ("identity", "log", "inverse", "softplus", "squareplus")
MEAN_LINKS = ("log", "identity", "inverse", "softplus", "squareplus")
POSITIVE_LINKS = ("log", "identity", "softplus", "squareplus")
PROBABILITY_LINKS = ("logit", "probit", "probit_approx", "cloglog", "cauchit", "softit", "identity", "log")

_LINEAR, _CUBIC = 1.5976, 0.07056  # Stan's Phi_approx


@dataclass(frozen=True)
class Link:
    """A map from a parameter to its predictor. The inverse takes values from `lower` to `upper`."""

    name: str
    _forward: Callable[[Any], Any] = field(repr=False)
    _inverse_array: Callable[[Any], Any] = field(repr=False)
    _inverse: Callable[[TensorVariable], TensorVariable] = field(repr=False)
    lower: float = -math.inf
    upper: float = math.inf
    increasing: bool = True

    def forward(self, value: Any) -> np.ndarray:
        """The predictor that gives this value; NaN or infinite outside the link's range."""
        with np.errstate(all="ignore"):
            return self._forward(np.asarray(value, dtype=float))

    def inverse_array(self, eta: Any) -> np.ndarray:
        """The parameter's value at this predictor."""
        with np.errstate(all="ignore"):
            return self._inverse_array(np.asarray(eta, dtype=float))

    def inverse(self, eta: Any) -> TensorVariable:
        """The same as a tensor, of which `special.log` and `special.log1m` are exact in the tails."""
        return self._inverse(special.as_tensor(eta))

    def __reduce__(self) -> tuple[Any, ...]:
        return get_link, (self.name,)


def _same(x: Any) -> Any:
    return x


def _logistic(eta: TensorVariable) -> TensorVariable:
    return with_logs(pt.sigmoid(eta), *special.log_sigmoids(eta))


def _normal(eta: TensorVariable) -> TensorVariable:
    return with_logs(0.5 * pt.erfc(-special.SQRT_HALF * eta), special.log_ndtr(eta), special.log_ndtr(-eta))


def _cubic(eta: Any) -> Any:
    return eta * (_LINEAR + _CUBIC * eta * eta)


def _cubic_root(value: np.ndarray) -> np.ndarray:
    r = math.sqrt(_LINEAR / (3 * _CUBIC))
    return 2 * r * np.sinh(np.arcsinh(1.5 * value / (_LINEAR * r)) / 3)


def _gumbel(eta: TensorVariable) -> TensorVariable:
    return with_logs(-pt.expm1(-pt.exp(eta)), special.log1mexp_exp(eta), -pt.exp(eta))


def _cauchy(eta: TensorVariable) -> TensorVariable:
    p, q = (pt.arctan2(special.as_tensor(1), side) / math.pi for side in (-eta, eta))
    return with_logs(p, None, pt.log(q))


def _softplus(eta: TensorVariable) -> TensorVariable:
    tiny = pt.lt(eta, -40)
    return with_logs(pt.softplus(eta), where(tiny, eta, pt.log(pt.softplus(where(tiny, 0, eta)))))


def _softplus_forward(value: np.ndarray) -> np.ndarray:
    return value + np.log(-np.expm1(-value))


def _softit(eta: TensorVariable) -> TensorVariable:
    odds = _softplus(eta)
    return with_logs(odds / (1 + odds), special.log(odds) - pt.log1p(odds), -pt.log1p(odds))


def _squareplus(eta: TensorVariable) -> TensorVariable:
    negative = pt.lt(eta, 0)
    larger = (pt.sqrt(eta * eta + 4) + where(negative, -eta, eta)) / 2
    return where(negative, 1 / larger, larger)


LINKS = {
    link.name: link
    for link in (
        Link("identity", _same, _same, _same),
        Link("log", np.log, np.exp, lambda eta: with_logs(pt.exp(eta), eta), 0),
        Link("logm1", lambda x: np.log(x - 1), lambda eta: 1 + np.exp(eta), lambda eta: 1 + pt.exp(eta), 1),
        Link("inverse", np.reciprocal, np.reciprocal, lambda eta: 1 / eta, increasing=False),
        Link("1/mu^2", lambda x: x**-2, lambda x: x**-0.5, lambda x: 1 / pt.sqrt(x), 0, increasing=False),
        Link("sqrt", np.sqrt, np.square, lambda eta: eta * eta, 0),
        Link("softplus", _softplus_forward, sp.softplus, _softplus, 0),
        Link("squareplus", lambda x: x - 1 / x, lambda eta: np.exp(np.arcsinh(eta / 2)), _squareplus, 0),
        Link("logit", sp.logit, sp.expit, _logistic, 0, 1),
        Link("probit", sp.ndtri, sp.ndtr, _normal, 0, 1),
        Link(
            "probit_approx",
            lambda p: _cubic_root(sp.logit(p)),
            lambda eta: sp.expit(_cubic(eta)),
            lambda eta: _logistic(_cubic(eta)),
            0,
            1,
        ),
        Link("cloglog", lambda p: np.log(-np.log1p(-p)), lambda eta: -np.expm1(-np.exp(eta)), _gumbel, 0, 1),
        Link("cauchit", lambda p: np.tan(np.pi * (p - 0.5)), lambda x: np.atan2(1, -x) / np.pi, _cauchy, 0, 1),
        Link(
            "softit",
            lambda p: _softplus_forward(p / (1 - p)),
            lambda eta: 1 / (1 + 1 / sp.softplus(eta)),
            _softit,
            0,
            1,
        ),
        Link(
            "tan_half",
            lambda x: np.tan(x / 2),
            lambda eta: 2 * np.arctan(eta),
            lambda eta: 2 * pt.arctan(eta),
            -math.pi,
            math.pi,
        ),
    )
}


def get_link(name: str) -> Link:
    """The link of this name."""
    if not isinstance(name, str) or name not in LINKS:
        raise FamilyError(f"There is no link {name!r}. {suggestion(str(name), LINKS)}")
    return LINKS[name]
