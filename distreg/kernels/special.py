"""Elementwise PyTensor expressions that stay accurate in the tails.

Gradients are taken with no rewriting, so each branch of a switch gets an input at which it is finite.
Every function takes Python floats as well as tensors.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

LOG_2 = math.log(2)
LOG_SQRT_2PI = math.log(2 * math.pi) / 2
SQRT_HALF = math.sqrt(0.5)


def as_tensor(value: Any) -> TensorVariable:
    """A float64 tensor. Left to itself, PyTensor works out ``log(2.0)`` in single precision."""
    if isinstance(value, TensorVariable):
        return value
    return pt.constant(np.asarray(value, dtype=np.float64))


def where(condition: Any, yes: Any, no: Any) -> TensorVariable:
    """``pt.switch``, in double precision even where both branches are Python numbers."""
    return pt.switch(condition, as_tensor(yes), as_tensor(no))


def with_logs(p: TensorVariable, log: Any = None, log1m: Any = None) -> TensorVariable:
    """Remember exact forms of log(p) and log(1 - p), for `log` and `log1m` to return."""
    p.tag.logs = log, log1m
    return p


def known_logs(p: TensorVariable) -> tuple[Any, Any]:
    """What `with_logs` remembered of log(p) and of log(1 - p); None for each that it did not."""
    return getattr(p.tag, "logs", (None, None))


def log(p: Any) -> TensorVariable:
    """log(p), which does not underflow if p came out of a link or of `with_logs`."""
    if isinstance(p, int | float):
        return as_tensor(math.log(p) if p > 0 else -math.inf if p == 0 else math.nan)
    known = known_logs(p)[0]
    return pt.log(p) if known is None else as_tensor(known)


def log1m(p: Any) -> TensorVariable:
    """log(1 - p), which does not underflow if p came out of a link or of `with_logs`."""
    if isinstance(p, int | float):
        return as_tensor(math.log1p(-p)) if p < 1 else log(1 - p)
    known = known_logs(p)[1]
    return pt.log1p(-p) if known is None else as_tensor(known)


def xlogy(x: Any, y: Any) -> TensorVariable:
    """x log(y), and 0 where x is 0. For x that is data: the slope in x is not kept there."""
    x, y = as_tensor(x), as_tensor(y)
    known = known_logs(y)[0]
    zero = pt.eq(x, 0)
    return x * (pt.log(where(zero, 1, y)) if known is None else where(zero, 0, known))


def logaddexp(a: Any, b: Any) -> TensorVariable:
    """log(exp(a) + exp(b)). Either term, or both, may be -inf."""
    first = pt.gt(as_tensor(a), b)
    high, low = where(first, a, b), where(first, b, a)
    return high + pt.log1p(pt.exp(low - where(pt.eq(high, -math.inf), 0, high)))


def logsumexp(terms: Sequence[Any]) -> TensorVariable:
    """log(sum(exp(term))) over a list. Any of the terms may be -inf."""
    tensors = [as_tensor(term) for term in terms]
    if len(tensors) <= 2:
        return reduce(logaddexp, tensors)
    high = reduce(lambda a, b: where(pt.gt(a, b), a, b), tensors)
    empty = pt.eq(high, -math.inf)
    shift = where(empty, 0, high)
    total = reduce(lambda a, b: a + b, [pt.exp(term - shift) for term in tensors])
    return high + pt.log(total + where(empty, 1, 0))


def log1mexp(x: Any) -> TensorVariable:
    """log(1 - exp(x)), for x <= 0."""
    near = pt.gt(as_tensor(x), -LOG_2)
    return where(near, pt.log(-pt.expm1(where(near, x, -1))), pt.log1p(-pt.exp(where(near, -1, x))))


def log1mexp_exp(x: Any) -> TensorVariable:
    """log(1 - exp(-exp(x))): the log CDF of a unit exponential at exp(x), for any x."""
    x = as_tensor(x)
    tiny, huge = pt.lt(x, -40), pt.gt(x, 7)
    return where(tiny, x, where(huge, 0, log1mexp(-pt.exp(where(tiny | huge, 0, x)))))


def log_sigmoids(x: Any) -> tuple[TensorVariable, TensorVariable]:
    """log(p) and log(1 - p) for p = 1 / (1 + exp(-x)), from one exp and one log."""
    x = as_tensor(x)
    positive = pt.gt(x, 0)
    rest = pt.log1p(pt.exp(where(positive, -x, x)))
    return where(positive, 0, x) - rest, where(positive, -x, 0) - rest


def scaled_normal_tail(z: Any) -> TensorVariable:
    """Phi(-|z|) exp(z^2 / 2), with the slope of the side z >= 0 at 0."""
    z = as_tensor(z)
    return 0.5 * pt.erfcx(where(pt.lt(z, 0), -z, z) * SQRT_HALF)


def log_ndtr(z: Any) -> TensorVariable:
    """log Phi(z), the log CDF of the standard normal."""
    z = as_tensor(z)
    tail, exponent = scaled_normal_tail(z), -0.5 * z * z
    return where(pt.lt(z, 0), pt.log(tail) + exponent, pt.log1p(-tail * pt.exp(exponent)))


def polynomial(x: Any, coefficients: Sequence[float]) -> TensorVariable:
    """c[0] + c[1] x + c[2] x^2 + ..., by Horner's rule."""
    return reduce(lambda total, c: total * x + c, coefficients[-2::-1], as_tensor(coefficients[-1]))
