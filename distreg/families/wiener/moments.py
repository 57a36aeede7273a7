"""The mean time and the choice probability of a diffusion, averaged over a normal drift."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.scalar.loop import ScalarLoop
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import Elemwise

from distreg.kernels.loops import scalars
from distreg.kernels.special import as_tensor, where

_WIDEST = 1e4  # of sv * bs; the nodes grow in proportion


def moments(drift: TensorVariable, sd: TensorVariable, start: Any) -> tuple[TensorVariable, TensorVariable]:
    """The mean time to leave (0, 1) and the chance of leaving at 1, for a drift with this mean and SD."""
    # The trapezoid rule is right to 1e-10 at this step, since the nearest poles lie pi / sd off the axis.
    step = 0.8 / pt.maximum(sd, 1.2)
    usable = pt.lt(sd, _WIDEST)
    side = where(pt.gt(sd, 0) & usable, pt.ceil(7 / step), 0)
    zero = as_tensor(0)
    _, total, time, upper = _trapezoid()(
        pt.cast(2 * side + 1, "int64"), -side * step, zero, zero, zero, step, drift, sd, as_tensor(start)
    )
    total = where(usable, total, math.nan)
    return time / total, upper / total


@cache
def _trapezoid() -> Callable[..., Any]:
    z, total, time, upper, step, drift, sd, start = scalars(8)
    weight: Any = ps.exp(-0.5 * z * z)
    node_time, node_upper = _at_drift(drift + sd * z, start)
    update = [z + step, total + weight, time + weight * node_time, upper + weight * node_upper]
    return Elemwise(ScalarLoop(init=[z, total, time, upper], update=update, constant=[step, drift, sd, start]))


def _at_drift(drift: Any, start: Any) -> tuple[Any, Any]:
    slow = abs(drift) < 1e-5
    slow_time = start * (1 - start) * (1 + drift * (1 - 2 * start) / 3)
    # Seen along the drift, every exponent is negative.
    speed: Any = ps.switch(slow, 1, abs(drift))
    behind: Any = ps.switch(drift > 0, start, 1 - start)
    whole: Any = ps.expm1(-2 * speed)
    along: Any = ps.expm1(-2 * speed * behind) / whole
    against = ps.expm1(-2 * speed * (1 - behind)) / whole * ps.exp(-2 * speed * behind)
    return (
        ps.switch(slow, slow_time, (along - behind) / speed),
        ps.switch(slow, start + drift * slow_time, ps.switch(drift > 0, along, against)),
    )
