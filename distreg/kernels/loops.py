"""Elementwise loops, which kernels and PyMC's graphs can both run."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.scalar.loop import ScalarLoop
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import Elemwise

from distreg.kernels.special import as_tensor, where

type Terms = Callable[..., tuple[Any, Any]]

_MOST_TERMS = 100_000


def log_continued_fraction(first: Any, terms: Terms, *arguments: Any) -> TensorVariable:
    """log(first + a1 / (b1 + a2 / (b2 + ...))), with its first derivatives; NaN if it does not settle.

    `terms(n, *arguments)` gives a_n and b_n as PyTensor scalars. `first` must be positive.
    """
    inputs = [as_tensor(value) for value in (first, *arguments)]
    held = [disconnected_grad(value) for value in inputs]
    first, count = held[0], len(held)
    slopes = [1 / first, *[0] * (count - 1)]
    state = [as_tensor(value) for value in (1, first, first, 0, *slopes, *slopes, *[0] * count)]
    _, value, _, _, *found, done = _lentz(terms, count)(_MOST_TERMS, *state, *held[1:])
    # A loop has no derivative, so its result enters as the tangent plane at the held point.
    plane = (slope * (x - x0) for slope, x, x0 in zip(found[:count], inputs, held, strict=True))
    return where(done, reduce(operator.add, plane, disconnected_grad(pt.log(value))), float("nan"))


@cache
def _lentz(terms: Terms, count: int) -> Callable[..., Any]:
    """Lentz's recurrence for the value f, with the slopes of log f, log c and log d in each input."""
    n, f, c, d = scalars(4)
    f_slopes, c_slopes, d_slopes, arguments = (scalars(size) for size in (count, count, count, count - 1))
    a, b = terms(n, *arguments)
    new_c, new_d = b + a / c, 1 / (b + a * d)
    unsettled = abs(new_c * new_d - 1) > 1e-14
    updates = []
    for df, dc, dd, da, db in zip(
        f_slopes, c_slopes, d_slopes, _slopes(a, arguments), _slopes(b, arguments), strict=True
    ):
        new_dc, new_dd = (db + (da - a * dc) / c) / new_c, -new_d * (db + (da + a * dd) * d)
        # A fraction that ends, as at a whole-number shape, has slopes that do not.
        unsettled |= abs(new_dc + new_dd) > 1e-12 * (abs(new_dc) + abs(df)) + 1e-30
        updates.append((df + new_dc + new_dd, new_dc, new_dd))
    loop = ScalarLoop(
        init=[n, f, c, d, *f_slopes, *c_slopes, *d_slopes],
        update=[
            n + 1,
            f * new_c * new_d,
            new_c,
            new_d,
            *(u for us in zip(*updates, strict=True) for u in us),
        ],
        constant=arguments,
        until=~unsettled,
    )
    return Elemwise(loop)


def scalars(count: int) -> list[Any]:
    """Variables from which to build the body of a loop."""
    return [ps.float64() for _ in range(count)]


def _slopes(term: Any, arguments: Sequence[Any]) -> list[Any]:
    """The slopes of a term in `first`, which it does not hold, and in each argument."""
    return [0, *pytensor.grad(term, list(arguments), disconnected_inputs="ignore")]  # type: ignore[misc]
