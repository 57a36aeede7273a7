"""The probability that a response lies above one end and at most at another.

An end may be infinite or outside the support. One that no row has is None, and costs nothing.
"""

import math
from typing import Any

from pytensor.tensor import TensorVariable

from distreg.errors import FormulaError
from distreg.families.base import Family, Values
from distreg.families.wrappers.base import only_where
from distreg.kernels import special
from distreg.kernels.special import where


def require_cdf(family: Family, addition: str) -> None:
    """Refuse a family that has no distribution function."""
    if not family.has_cdf:
        raise FormulaError(
            f"The {family.name} family does not take {addition}(), because it has no distribution function "
            f"(log_cdf). Remove {addition}(), or choose a family such as gaussian, student, lognormal, "
            "exgaussian, gamma, weibull, poisson or negbinomial."
        )


def log_tails(family: Family, x: Values, end: Any) -> tuple[TensorVariable, TensorVariable]:
    """log P(Y <= end) and log P(Y > end), for any end."""
    support, end = family.support, special.as_tensor(end)
    reached = end >= support.lower if support.closed[0] else end > support.lower
    inside = reached & (end < support.upper)
    ordinary = next(y for y in (1.0, 0.5, support.lower + 1, support.upper - 1) if support.lower < y < support.upper)
    x = {**x, "y": where(inside, end, ordinary)}
    return (
        only_where(inside, family.log_cdf, family, x, where(reached, 0, -math.inf)),
        only_where(inside, family.log_sf, family, x, where(reached, -math.inf, 0)),
    )


def log_between(family: Family, x: Values, lower: Any, upper: Any) -> TensorVariable:
    """log P(lower < Y <= upper)."""
    if lower is None:
        return special.as_tensor(0) if upper is None else log_tails(family, x, upper)[0]
    if upper is None:
        return log_tails(family, x, lower)[1]
    below_lower, above_lower = log_tails(family, x, lower)
    below_upper, above_upper = log_tails(family, x, upper)
    # Subtract within the tail in which both probabilities are small.
    left = below_upper < above_lower
    outer, inner = where(left, below_upper, above_lower), where(left, below_lower, above_upper)
    empty = ~(inner < outer)
    return where(empty, -math.inf, outer + special.log1mexp(where(empty, -1, inner - outer)))
