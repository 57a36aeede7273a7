"""The mean of a truncated family, in closed form.

Each rule gives E[Y; lower < Y <= upper] / exp(log_total). Dividing inside the rule, in logs, keeps the
result right where the interval's probability underflows.
"""

import math
from collections.abc import Callable
from typing import Any

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.errors import FamilyError, listing
from distreg.families.base import Family, Values, tensors
from distreg.families.registry import constructor
from distreg.families.wrappers.base import Wrapper
from distreg.families.wrappers.inflation import Positive, ZeroInflated
from distreg.families.wrappers.intervals import log_between
from distreg.families.wrappers.mixture import Mixture
from distreg.families.wrappers.se import KnownError
from distreg.kernels import special

type Rule = Callable[[Family, Values, Any, Any, TensorVariable], TensorVariable]


def partial_mean(family: Family, x: Values, lower: Any, upper: Any, log_total: TensorVariable) -> TensorVariable:
    """E[Y; lower < Y <= upper] / exp(log_total). An end that no row has is None."""
    match family:
        case Mixture():
            parts = zip(family.parts(x), family.log_weights(x), strict=True)
            return pt.add(*(partial_mean(f, v, lower, upper, log_total - w) for (f, v), w in parts))
        case ZeroInflated():
            return partial_mean(family.inner, x, lower, upper, log_total - special.log1m(x[family.zero.name]))
        case Positive():
            return partial_mean(family.inner, x, lower, upper, log_total + family.log_total(x))
        case KnownError():
            return partial_mean(family.inner, family.total(x), lower, upper, log_total)
        case Wrapper():
            return partial_mean(family.inner, x, lower, upper, log_total)
    if family.name not in _RULES:
        raise FamilyError(
            f"The mean of a truncated {family.name} family is not available. Average the draws of "
            f"posterior_predict instead, or choose from: {listing(_RULES, 20)}."
        )
    return _RULES[family.name](family, x, lower, upper, log_total)


def _share(family: Family, x: Values, lower: Any, upper: Any, log_total: TensorVariable) -> TensorVariable:
    return pt.exp(log_between(family, x, lower, upper) - log_total)


def _flux(family: Family, x: Values, interval: tuple[Any, ...], g: Callable[[Any], Any]) -> TensorVariable:
    """g(y) f(y) / exp(log_total) at the lower end, less the same at the upper. It is 0 at an infinite end."""
    lower, upper, log_total = interval
    total = special.as_tensor(0)
    for sign, end in ((1, lower), (-1, upper)):
        if end is not None:
            finite = pt.lt(pt.abs(special.as_tensor(end)), math.inf)
            y = special.where(finite, end, x["mu"])
            total += sign * special.where(finite, g(y) * pt.exp(family.log_density({**x, "y": y}) - log_total), 0)
    return total


def _gaussian(family: Family, x: Values, *interval: Any) -> TensorVariable:
    mu, sigma = tensors(x, "mu", "sigma")
    return mu * _share(family, x, *interval) + _flux(family, x, interval, lambda y: sigma * sigma)


def _student(family: Family, x: Values, *interval: Any) -> TensorVariable:
    mu, sigma, nu = tensors(x, "mu", "sigma", "nu")
    flux = _flux(family, x, interval, lambda y: nu * sigma * sigma + (y - mu) * (y - mu))
    return mu * _share(family, x, *interval) + flux / (nu - 1)


def _exgaussian(family: Family, x: Values, *interval: Any) -> TensorVariable:
    """The density f solves f + beta f' = the density of the normal part; integrate y f by parts."""
    mu, beta = tensors(x, "mu", "beta")
    normal = _gaussian(constructor("gaussian")(), {**x, "mu": mu - beta}, *interval)
    return normal + beta * (_share(family, x, *interval) + _flux(family, x, interval, lambda y: y))


def _size_biased(name: str, tilt: Callable[..., Values], move: Callable[..., Any] = lambda y, x: y) -> Rule:
    """The rule for a family whose y f(y) / mean is the density of the family `name`.

    That family has the parameters `tilt(x)`, and is taken at `move(y, x)`.
    """

    def rule(family: Family, x: Values, lower: Any, upper: Any, log_total: TensorVariable) -> TensorVariable:
        v = {key: special.as_tensor(value) for key, value in x.items() if not isinstance(value, list)}
        lower, upper = (None if end is None else move(special.as_tensor(end), v) for end in (lower, upper))
        return special.as_tensor(family.mean(x)) * _share(
            constructor(name)(), v | dict(tilt(v)), lower, upper, log_total
        )

    return rule


def _one_more(x: Values) -> Values:
    return {"mu": x["mu"] * (1 + 1 / x["shape"]), "shape": x["shape"] + 1}


def _one_less(y: Any, x: Values) -> Any:
    return y - 1


def _weibull_as_gamma(y: Any, x: Values) -> Any:
    """(y / scale)^shape."""
    log_ratio = pt.log(special.where(y > 0, y, 0)) - special.log(x["mu"]) + pt.gammaln(1 + 1 / x["shape"])
    return pt.exp(x["shape"] * log_ratio)


_lognormal = _size_biased("lognormal", lambda x: {"mu": x["mu"] + x["sigma"] * x["sigma"]})


def _shifted_lognormal(family: Family, x: Values, lower: Any, upper: Any, total: TensorVariable) -> TensorVariable:
    (ndt,) = tensors(x, "ndt")
    lower, upper = (None if end is None else end - ndt for end in (lower, upper))
    plain = constructor("lognormal")()
    return ndt * _share(plain, x, lower, upper, total) + _lognormal(plain, x, lower, upper, total)


_RULES: dict[str, Rule] = {
    "gaussian": _gaussian,
    "student": _student,
    "exgaussian": _exgaussian,
    "lognormal": _lognormal,
    "shifted_lognormal": _shifted_lognormal,
    "gamma": _size_biased("gamma", _one_more),
    "exponential": _size_biased("gamma", lambda x: {"mu": 2 * x["mu"], "shape": 2.0}),
    "weibull": _size_biased("gamma", lambda x: dict.fromkeys(("mu", "shape"), 1 + 1 / x["shape"]), _weibull_as_gamma),
    "beta": _size_biased("beta", lambda x: {"mu": (x["mu"] * x["phi"] + 1) / (x["phi"] + 1), "phi": x["phi"] + 1}),
    "poisson": _size_biased("poisson", lambda x: {}, _one_less),
    "negbinomial": _size_biased("negbinomial", _one_more, _one_less),
    "binomial": _size_biased("binomial", lambda x: {"trials": x["trials"] - 1}, _one_less),
}
