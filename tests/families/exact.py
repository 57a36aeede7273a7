"""Log densities and tails in mpmath, written straight from their definitions."""

import functools

import mpmath
from mpmath import mp, mpf


def precise(function, digits=80):
    """Run a function of numbers at high precision."""

    @functools.wraps(function)
    def run(*arguments, **named):
        with mp.workdps(digits):
            numbers = {name: mpf(float(value)) for name, value in named.items()}
            return float(function(*(mpf(float(a)) for a in arguments), **numbers))

    return run


def log_of(function):
    return precise(lambda **x: mpmath.log(function(**x)))


def gamma_tails(a, x):
    upper = mpmath.gammainc(a, x, mpmath.inf, regularized=True)
    return (mpmath.gammainc(a, 0, x, regularized=True) if x < a else 1 - upper), upper


def beta_cdf(a, b, x, y):
    """I_x(a, b) with y = 1 - x, by the series whose terms are all positive."""
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(b, a, y, x)
    return x**a * y**b / (a * mpmath.beta(a, b)) * mpmath.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)


def passage(y, dec, mu, bs, ndt, bias, sv=0):
    """The Wiener density, from 81 terms of a series that changes far from where ours does."""
    t = y - ndt
    if t <= 0:
        return mpf(0)
    v, w, u = (-mu, 1 - bias, t / bs**2) if dec else (mu, bias, t / bs**2)
    if u < 3:
        series = sum((w + 2 * k) * mp.exp(-((w + 2 * k) ** 2) / (2 * u)) for k in range(-40, 41))
        series /= mp.sqrt(2 * mp.pi * u**3)
    else:
        series = mp.pi * sum(k * mp.sinpi(k * w) * mp.exp(-((k * mp.pi) ** 2) * u / 2) for k in range(1, 82))
    exponent = ((sv * bs * w) ** 2 - 2 * bs * v * w - v * v * t) / (2 * (1 + sv * sv * t))
    return series / bs**2 * mp.exp(exponent) / mp.sqrt(1 + sv * sv * t)
