"""Exact draws from a family within an interval, however little of its mass lies there."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distreg.errors import SamplingError
from distreg.families.base import Family, Values
from distreg.families.wrappers.intervals import log_between, log_tails

_ROUNDS = 100
_EFFORT = 8  # proposals per draw, on average, at which inversion becomes the cheaper way


def sample_between(
    family: Family, rng: np.random.Generator, x: Values, shape: tuple[int, ...], lower: Any, upper: Any
) -> np.ndarray:
    """Draws given lower < Y <= upper: by rejection while that is cheap, then by inverting the CDF."""
    y = np.array(family.sample(rng, x, shape)["y"], dtype=float)
    flat = y.reshape(-1)
    pending = np.flatnonzero((y <= lower) | (y > upper))
    x, lower, upper = _take([x, lower, upper], shape, pending)
    budget = _EFFORT * y.size + 10_000
    for _ in range(_ROUNDS):
        budget -= pending.size
        if not pending.size or budget < 0:
            break
        flat[pending] = draws = family.sample(rng, x, pending.shape)["y"]
        rejected = np.flatnonzero((draws <= lower) | (draws > upper))
        x, lower, upper = _take([x, lower, upper], pending.shape, rejected)
        pending = pending[rejected]
    if pending.size:
        flat[pending] = _invert(family, rng, x, lower, upper, flat[pending])
    return y


def _invert(
    family: Family,
    rng: np.random.Generator,
    x: Values,
    lower: np.ndarray,
    upper: np.ndarray,
    missed: np.ndarray,
) -> np.ndarray:
    """Solve for a uniform quantile of the interval, in the logs of whichever tail is the smaller there."""
    from scipy.optimize import elementwise

    from distreg.families.numeric import numeric

    def ends(v: Values) -> list[Any]:
        a, b = v["from"], v["to"]
        return [log_tails(family, v, a)[0], log_between(family, v, a, b), log_tails(family, v, b)[1]]

    given = {**x, "from": lower, "to": upper}
    before, within, after = numeric(ends, given)(given)
    if not np.isfinite(within).all():
        raise SamplingError(
            f"For some draws, the {family.name} family has no probability within the bounds of trunc(), so "
            "nothing can be predicted there. Check the bounds."
        )
    u = (rng.integers(2**52, size=lower.size) + 0.5) / 2**52
    below, above = np.logaddexp(before, np.log(u) + within), np.logaddexp(after, np.log1p(-u) + within)
    tails = numeric(lambda v: log_tails(family, v, v["y"]), {**x, "y": lower})
    integer = family.support.integer

    def excess(y: np.ndarray, index: np.ndarray) -> np.ndarray:
        cdf, sf = tails({**_take(x, lower.shape, index), "y": np.floor(y) if integer else y})
        # The arctangent keeps the sign, and is finite where a tail is empty.
        return np.arctan(np.where(below[index] < above[index], cdf - below[index], above[index] - sf))

    # A rejected draw's distance from the interval is a first step in the response's own units.
    least = np.maximum(lower, family.support.lower - family.support.closed[0])
    most = np.minimum(upper, family.support.upper)
    step = np.maximum(np.maximum(lower - missed, missed - upper), 1 if integer else np.spacing(np.abs(missed)))
    left = np.where(np.isfinite(least), least, most - step)
    right = np.where(np.isfinite(most), most, least + step)
    index = np.arange(lower.size)
    bracket = elementwise.bracket_root(excess, left, right, xmin=least, xmax=most, args=(index,))
    tolerances: Any = {"xatol": 0.5 if integer else 1e-300, "xrtol": 1e-15, "fatol": 0}
    root = elementwise.find_root(excess, bracket.bracket, args=(index,), tolerances=tolerances)
    if not np.where(bracket.success, root.success, np.isfinite(bracket.f_bracket).all(axis=0)).all():
        raise SamplingError(
            f"For some draws, the distribution function of the {family.name} family cannot be worked out "
            "within the bounds of trunc(). Check the bounds, and narrow the priors if these are prior draws."
        )
    # Where there is no change of sign, rounding has put the quantile on an end of the interval.
    edge = np.where(excess(left, index) >= 0, left + integer, right)
    return np.where(bracket.success, np.floor(root.bracket[1]) if integer else root.x, edge)


def _take(value: Any, shape: tuple[int, ...], index: np.ndarray) -> Any:
    """The entries at some flat positions of an array, or of each array in a list or mapping."""
    if isinstance(value, list):
        return [_take(item, shape, index) for item in value]
    if isinstance(value, Mapping):
        return {name: _take(item, shape, index) for name, item in value.items()}
    return np.broadcast_to(value, shape).flat[index]
