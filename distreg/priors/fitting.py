"""Fit a distribution and its bounds to one target, or say why it does not fit."""

import math

from distreg.errors import PriorError
from distreg.priors.distribution import Distribution, number_text
from distreg.priors.resolved import Target
from distreg.priors.truncated import truncated

_WANTED = {
    "real": "a number, so it takes a distribution such as normal(0, 1), or constant(v)",
    "simplex": "a simplex, so it takes dirichlet(alpha) or constant(c(...))",
    "correlation": "a correlation matrix, so it takes lkj(eta) or constant(r)",
}


def fit_to(
    target: Target, distribution: Distribution, lb: float | None, ub: float | None
) -> tuple[Distribution, float, float]:
    """The distribution as the model uses it, and the bounds of the parameter under it."""
    try:
        if not distribution.suits(target.kind) or (target.kind != "simplex" and _is_vector(distribution)):
            raise PriorError(f"the parameter is {_WANTED[target.kind]}.")
        if target.kind == "real":
            return _number(target, distribution, -math.inf if lb is None else lb, math.inf if ub is None else ub)
        if lb is not None or ub is not None:
            raise PriorError(f"a {target.kind} prior takes no bounds. Remove lb and ub.")
        fitted = (_simplex if target.kind == "simplex" else _correlation)(distribution, target.size)
    except PriorError as reason:
        raise PriorError(f"{target.key.call(str(distribution), lb, ub)} cannot be used: {reason}") from None
    return fitted, target.lower, target.upper


def _is_vector(distribution: Distribution) -> bool:
    return distribution.is_constant and len(distribution.args) > 1


def _range(lower: float, upper: float) -> str:
    return f"from {number_text(lower)} to {number_text(upper)}"


def _number(target: Target, distribution: Distribution, lb: float, ub: float) -> tuple[Distribution, float, float]:
    lower, upper = max(target.lower, lb), min(target.upper, ub)
    if distribution.is_constant:
        value = distribution.args[0]
        if value == 0 and target.class_ in ("sd", "sds") and (target.group or target.coef):
            raise PriorError("an SD of 0 switches the term off. Drop the term from the formula instead.")
        if not lower <= value <= upper:
            raise PriorError(f"the parameter ranges {_range(lower, upper)}. Choose a value in that range.")
        return distribution, target.lower, target.upper
    if distribution.name == "von_mises" and any(math.pi < abs(bound) < math.inf for bound in (lb, ub)):
        raise PriorError("von_mises is for an angle from -pi to pi. Keep lb and ub in that range.")
    first, last = distribution.support
    lower, upper = max(lower, first), min(upper, last)
    if lower >= upper:
        raise PriorError(
            f"it leaves no range. The parameter ranges {_range(target.lower, target.upper)} and the "
            f"distribution {_range(first, last)}. Choose a distribution and bounds that overlap with these."
        )
    if distribution.is_flat:
        return (
            Distribution("uniform", (lower, upper)) if upper - lower < math.inf else distribution,
            lower,
            upper,
        )
    if not truncated(distribution, lower, upper).mass > 1e-300:
        raise PriorError(f"it has no mass {_range(lower, upper)}. Move the distribution into that range.")
    return distribution, lower, upper


def _simplex(distribution: Distribution, size: int) -> Distribution:
    if distribution.is_flat:
        distribution = Distribution("dirichlet", (1,))
    args = distribution.args * size if len(distribution.args) == 1 else distribution.args
    if len(args) != size:
        raise PriorError(f"the simplex has {size} elements, not {len(args)}. Give one number, or {size}.")
    if distribution.is_constant and (min(args) < 0 or not math.isclose(math.fsum(args), 1, abs_tol=1e-8)):
        raise PriorError(f"a simplex needs {size} values, none negative, that sum to 1.")
    return Distribution(distribution.name, args)


def _correlation(distribution: Distribution, size: int) -> Distribution:
    least = -1 / max(size - 1, 1)
    if distribution.is_constant and not least < distribution.args[0] < 1:
        raise PriorError(
            f"a {size} x {size} matrix with this correlation throughout is not positive definite. "
            f"Choose a value above {least:.4g} and below 1."
        )
    return Distribution("lkj", (1,)) if distribution.is_flat else distribution
