"""The density of the time at which a diffusion first reaches one of two boundaries.

With no drift and a unit separation, the density at the boundary that lies w away, at time u, has two series:

    (2 pi u^3)^(-1/2) sum over all k of (w + 2k) exp(-(w + 2k)^2 / 2u)
    pi sum over k >= 1 of k sin(k pi w) exp(-k^2 pi^2 u / 2)

Each is written as its first term, which is kept in logs, times a polynomial in one or two exponentials.
"""

import math

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.kernels.special import as_tensor, where

type Scalar = TensorVariable | float

CROSSOVER = 0.38
"""Below this u five terms of the first series, and above it three of the second, are right to 1e-11."""


def is_zero(value: object) -> bool:
    """Whether a parameter is fixed at 0."""
    return isinstance(value, int | float) and value == 0


def log_passage(
    t: TensorVariable, upper: TensorVariable, mu: TensorVariable, bs: TensorVariable, bias: Scalar, sv: Scalar
) -> TensorVariable:
    """The log density of reaching the upper or the lower boundary at time t > 0."""
    centered = isinstance(bias, float) and bias == 0.5
    w = as_tensor(0.5) if centered else where(upper, 1 - bias, bias)
    area = bs * bs
    u, rate = t / area, area / t
    early = pt.lt(u, CROSSOVER)
    decay = -0.5 * math.pi**2 * u

    # The first series' other terms are powers of p and of q = exp(-2 (1 - w) / u); the second's, of q.
    q = pt.exp(where(early, -2 * (1 - w) * rate, decay))
    q2 = q * q
    q4 = q2 * q2
    p2 = q2 if centered else pt.exp(-4 * w * rate)
    small = w + q * ((w - 2) + (w + 2) * p2) + q4 * p2 * ((w - 4) + (w + 4) * p2 * p2)
    if centered:
        large = 1 - 3 * q4 * q4
    else:
        sine, cosine = _sine_cosine(bias)
        twice = where(upper, -2 * cosine, 2 * cosine)
        large = sine * (1 + 2 * twice * q2 * q + 3 * (twice * twice - 1) * q4 * q4)
    factor = where(early, small * rate * pt.sqrt(rate / (2 * math.pi)), math.pi * large) / area

    distance, towards = w * bs, where(upper, mu, -mu)
    tilt = towards * (distance - 0.5 * towards * t)
    if not is_zero(sv):
        widening = 1 + sv * sv * t
        tilt = (tilt + 0.5 * sv * sv * distance * distance) / widening
        factor = factor / pt.sqrt(widening)
    return pt.log(factor) + where(early, -0.5 * w * w * rate, decay) + tilt


def _sine_cosine(bias: Scalar) -> tuple[Scalar, Scalar]:
    library = pt if isinstance(bias, TensorVariable) else math
    return library.sin(math.pi * bias), library.cos(math.pi * bias)
