"""The regularised incomplete gamma and beta functions, in logs, with derivatives in every argument.

A continued fraction gives the tail on the near side of the mode, so that nothing underflows, and the other
tail is its complement. An `x` from a link or from `special.with_logs` lends its exact logs.
"""

from typing import Any

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.kernels import special
from distreg.kernels.loops import log_continued_fraction
from distreg.kernels.rising import log_rising
from distreg.kernels.special import as_tensor, where


def log_gammainc(a: Any, x: Any) -> TensorVariable:
    """log P(a, x): the log CDF at x > 0 of a gamma variable with shape a and rate 1."""
    lower, tail = _gamma_tail(as_tensor(a), as_tensor(x))
    return _or_complement(lower, tail)


def log_gammaincc(a: Any, x: Any) -> TensorVariable:
    """log(1 - P(a, x))."""
    lower, tail = _gamma_tail(as_tensor(a), as_tensor(x))
    return _or_complement(~lower, tail)


def log_betainc(a: Any, b: Any, x: Any) -> TensorVariable:
    """log I_x(a, b): the log CDF at 0 < x < 1 of a beta variable."""
    lower, tail = _beta_tail(as_tensor(a), as_tensor(b), as_tensor(x))
    return _or_complement(lower, tail)


def log_betaincc(a: Any, b: Any, x: Any) -> TensorVariable:
    """log(1 - I_x(a, b))."""
    lower, tail = _beta_tail(as_tensor(a), as_tensor(b), as_tensor(x))
    return _or_complement(~lower, tail)


def _or_complement(keep: TensorVariable, tail: TensorVariable) -> TensorVariable:
    return where(keep, tail, special.log1mexp(where(keep, -1, tail)))


def _gamma_tail(a: TensorVariable, x: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """Whether the fraction gives the lower tail, and that tail's log."""
    lower = pt.lt(x, a + 0.9)
    first = 1 + where(lower, a - x, x - a)
    fraction = log_continued_fraction(first, _gamma_terms, where(lower, x, a), first, where(lower, 0, 1))
    front = a * special.log(x) - x - pt.gammaln(a)
    return lower, front + where(lower, pt.log1p(x * pt.exp(-fraction)) - pt.log(a), -fraction)


def _gamma_terms(n: Any, numerator: Any, first: Any, upper: Any) -> tuple[Any, Any]:
    """n x over a - x + 1 + n for the lower tail, and n (a - n) over x - a + 1 + 2n for the upper."""
    return n * (numerator - upper * n), first + n + upper * n


def _beta_tail(a: TensorVariable, b: TensorVariable, x: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    log_x, log_y = special.log(x), special.log1m(x)
    large, small = where(a > b, a, b), where(a > b, b, a)
    front = a * log_x + b * log_y + log_rising(large, small) - pt.gammaln(small)
    y = pt.exp(log_y)
    gap = a * y - b * x
    lower = gap > x - y  # x < (a + 1) / (a + b + 2), in a form that holds where x rounds to 1.
    a, b, x, gap = where(lower, a, b), where(lower, b, a), where(lower, x, y), where(lower, gap, -gap)
    return lower, front - log_continued_fraction(a * (gap + 1) / (a + 1), _beta_terms, a, b, x, gap)


def _beta_terms(n: Any, a: Any, b: Any, x: Any, gap: Any) -> tuple[Any, Any]:
    """DiDonato and Morris's fraction, which takes two of the usual steps at once."""
    below = a + (2 * n - 1)
    share = n * (b - n) * x / below
    numerator = (a + (n - 1)) * (a + b + (n - 1)) * x * share / below
    return numerator, n + share + (a + n) * (gap + 1 + n * (2 - x)) / (below + 2)
