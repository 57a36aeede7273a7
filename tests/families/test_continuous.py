import math

import mpmath
import numpy as np
from mpmath import mp
from scipy import stats

from distreg.families import brmsfamily
from tests.families.exact import beta_cdf, gamma_tails, log_of, passage
from tests.families.suite import Case, FamilySuite, response


def points(names, *rows):
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def around(*steps):
    return lambda mu, sigma, **_: [mu + sigma * step for step in steps]


def times(*factors):
    return lambda mu, **_: [mu * factor for factor in factors]


def from_scipy(make, tails=True):
    methods = {"reference": "logpdf"} | ({"log_cdf": "logcdf", "log_sf": "logsf"} if tails else {})
    return {key: lambda y, name=name, **x: getattr(make(**x), name)(y) for key, name in methods.items()}


def excess(y, mu, sigma, beta):
    z, r = (y - mu + beta) / sigma, sigma / beta
    return mp.exp(r * r / 2 - z * r) * mp.ncdf(z - r)


def student_cdf(z, nu):
    tail = beta_cdf(nu / 2, mp.mpf(0.5), nu / (nu + z * z), z * z / (nu + z * z)) / 2
    return tail if z < 0 else 1 - tail


def skew_normal(mu, sigma, alpha):
    mean, variance = stats.skewnorm.stats(alpha)
    return stats.skewnorm(alpha, mu - sigma * mean / variance**0.5, sigma / variance**0.5)


def hazard(y, mu, shape):
    return (y * mpmath.gamma(1 + 1 / shape) / mu) ** shape


def decisions(ndt, bs, **_):
    scaled = (1e-5, 0.01, 0.1, 0.3799, 0.3801, 0.6, 2, 500)
    return [{"y": ndt + u * bs * bs, "dec": dec} for u in (-1e-3, *scaled) for dec in (0, 1)]


def with_lapses(y, lapse, **x):
    return (1 - lapse) * passage(y, **x) + lapse * (0.1 <= y <= 3) / mp.mpf(5.8)


NOT_POSITIVE = (0.0, -1.0, math.inf, math.nan, "n/a")
DIFFUSION = {
    "ys": decisions,
    "interval": lambda ndt, **_: (ndt, math.inf),
    "branches": ({"dec": 0}, {"dec": 1}),
    "reference": log_of(with_lapses),
}
DIFFUSION_UNITS = {"mu": -0.5, "bs": 0.5, "ndt": 1, "sv": -0.5}

CASES = (
    Case(
        "bernoulli",
        points("mu", [0.3], [1e-9], [0.999]),
        [0, 1],
        lambda y, mu: stats.bernoulli.logpmf(y, mu),
        atoms=[0, 1],
        bad=[2, 0.5, "yes"],
    ),
    Case(
        "gaussian",
        points("mu sigma", (3, 2), (-1e4, 1e-2), (0, 1e6)),
        around(-1e4, -40, -1, 0, 0.3, 9, 1e4),
        **from_scipy(lambda mu, sigma: stats.norm(mu, sigma)),
        bad=[math.inf, math.nan, "1,5"],
        units={"mu": 1, "sigma": 1},
    ),
    Case(
        "exgaussian",
        points("mu sigma beta", (0.6, 0.05, 0.2), (0, 1, 1e-3), (900, 0.1, 400), (1, 1, 0.05), (-5, 2, 2)),
        lambda mu, sigma, beta: [
            *(mu - beta + sigma * z for z in (-500, -38, -3, 0, 1, 6, 45, sigma / beta, 3000)),
            mu + 900 * beta,
        ],
        log_of(lambda **x: excess(**x) / x["beta"]),
        log_cdf=log_of(lambda **x: mp.ncdf(x["y"], x["mu"] - x["beta"], x["sigma"]) - excess(**x)),
        log_sf=log_of(lambda **x: mp.ncdf(-x["y"], x["beta"] - x["mu"], x["sigma"]) + excess(**x)),
        units={"mu": 1, "sigma": 1, "beta": 1},
    ),
    Case(
        "student",
        points("mu sigma nu", (5, 2, 4), (-3, 0.01, 1.7), (0, 1, 30), (1, 50, 5000)),
        around(-1e12, -300, -20, -1.7, -1e-4, -9e-6, 0, 0.5, 20, 1e8),
        lambda y, mu, sigma, nu: stats.t.logpdf(y, nu, mu, sigma),
        log_cdf=log_of(lambda y, mu, sigma, nu: student_cdf((y - mu) / sigma, nu)),
        log_sf=log_of(lambda y, mu, sigma, nu: student_cdf((mu - y) / sigma, nu)),
        units={"mu": 1, "sigma": 1},
    ),
    Case(
        "lognormal",
        points("mu sigma", (-0.5, 0.3), (7, 0.01), (0, 2.5)),
        [1e-100, 1e-3, 1, 1100, 1e100],
        **from_scipy(lambda mu, sigma: stats.lognorm(sigma, scale=math.exp(mu))),
        bad=NOT_POSITIVE,
        units={"mu": "log"},
    ),
    Case(
        "shifted_lognormal",
        points("mu sigma ndt", (-1, 0.5, 0.3), (6, 0.1, 250), (0, 1.5, 1e-3)),
        lambda ndt, **_: [ndt / 2, ndt * 1.0001, ndt + 1, ndt + 400, 1e50],
        **from_scipy(lambda mu, sigma, ndt: stats.lognorm(sigma, ndt, math.exp(mu))),
        interval=lambda ndt, **_: (ndt, math.inf),
        bad=NOT_POSITIVE,
        units={"mu": "log", "ndt": 1},
    ),
    Case(
        "skew_normal",
        points("mu sigma alpha", (4, 2, 3), (0, 1, 0), (-2, 0.1, -40)),
        around(-100, -2, 0, 0.5, 100),
        **from_scipy(skew_normal, tails=False),
        units={"mu": 1, "sigma": 1},
    ),
    Case(
        "gamma",
        points("mu shape", (2, 2), (1e-3, 0.2), (500, 1), (3, 4000.5)),
        times(1e-200, 1e-3, 0.9, 1, 1.01, 1.5, 25, 1e6),
        lambda y, mu, shape: stats.gamma.logpdf(y, shape, scale=mu / shape),
        log_cdf=log_of(lambda y, mu, shape: gamma_tails(shape, y * shape / mu)[0]),
        log_sf=log_of(lambda y, mu, shape: gamma_tails(shape, y * shape / mu)[1]),
        bad=NOT_POSITIVE,
        units={"mu": 1},
    ),
    Case(
        "weibull",
        points("mu shape", (2, 1.5), (1e-3, 0.3), (500, 40)),
        times(1e-100, 1e-3, 0.9, 1, 1.5, 30),
        log_of(lambda **x: x["shape"] / x["y"] * hazard(**x) * mp.exp(-hazard(**x))),
        log_cdf=log_of(lambda **x: -mp.expm1(-hazard(**x))),
        log_sf=log_of(lambda **x: mp.exp(-hazard(**x))),
        bad=NOT_POSITIVE,
        units={"mu": 1},
    ),
    Case(
        "exponential",
        points("mu", [2], [1e-5], [1e7]),
        times(1e-200, 1e-3, 1, 40, 1e6),
        **from_scipy(lambda mu: stats.expon(scale=mu)),
        bad=NOT_POSITIVE,
        units={"mu": 1},
    ),
    Case(
        "inverse_gaussian",
        points("mu shape", (2, 5), (1e-2, 1e-3), (500, 1e6)),
        times(1e-6, 0.5, 1, 1.1, 1e6),
        **from_scipy(lambda mu, shape: stats.invgauss(mu / shape, scale=shape), tails=False),
        bad=NOT_POSITIVE,
        units={"mu": 1, "shape": 1},
    ),
    Case(
        "von_mises",
        points("mu kappa", (0.5, 2), (3.1, 15), (-1, 1e-3), (-2, 5000)),
        [-math.pi, -2, 0, 0.6, math.pi],
        lambda y, mu, kappa: stats.vonmises.logpdf(y, kappa, mu),
        extremes=[{"y": 0.1, "mu": 0.1, "kappa": kappa} for kappa in np.logspace(-3, 8, 40)],
        circular=True,
        bad=[3.2, -90, 180],
    ),
    Case(
        "beta",
        points("mu phi", (0.3, 5), (0.01, 30), (0.5, 1.6), (0.9, 3000)),
        [1e-200, 1e-3, 0.3, 0.5, 0.9, 1 - 1e-12],
        lambda y, mu, phi: stats.beta.logpdf(y, mu * phi, (1 - mu) * phi),
        log_cdf=log_of(lambda y, mu, phi: beta_cdf(mu * phi, (1 - mu) * phi, y, 1 - y)),
        log_sf=log_of(lambda y, mu, phi: beta_cdf((1 - mu) * phi, mu * phi, 1 - y, y)),
        bad=[0, 1, 45],
    ),
    Case(
        "wiener",
        points(
            "mu bs ndt bias",
            (1, 2, 0.3, 0.4),
            (0, 1, 0.2, 0.7),
            (-1e-6, 1.5, 0.1, 0.2),
            (-12, 3, 0.5, 0.97),
            (0.08, 40, 300, 0.02),
        ),
        fixed={"sv": 0.0, "lapse": 0.0},
        extremes=[
            {"y": y, "dec": dec, "mu": 2, "bs": 1, "ndt": 0.1, "bias": bias}
            for y in (0.101, 0.4799, 0.4801, 9)
            for dec in (0, 1)
            for bias in (1e-5, 0.9999)
        ],
        bad=[response([0.0], dec=[1]), response([-0.5], dec=[1]), response([1.0], dec=[2]), response([1.0])],
        units=DIFFUSION_UNITS,
        **DIFFUSION,
    ),
    Case(
        "wiener-unbiased",
        points("mu bs ndt", (1, 2, 0.3), (0, 0.5, 0.2), (-30, 4, 1)),
        make=lambda: brmsfamily("wiener"),
        fixed={"bias": 0.5, "sv": 0.0, "lapse": 0.0},
        **DIFFUSION,
    ),
    Case(
        "wiener-sv",
        points("mu bs ndt sv", (1, 2, 0.3, 1.2), (0, 1, 0.2, 0.01), (-2, 3, 0.1, 6)),
        make=lambda: brmsfamily("wiener"),
        fixed={"bias": 0.3, "lapse": 0.0},
        **DIFFUSION,
    ),
    Case(
        "wiener-lapse",
        points("mu bs ndt bias sv lapse", (1, 2, 0.3, 0.6, 0.5, 0.05), (-3, 1, 0.4, 0.5, 1, 0.6)),
        make=lambda: brmsfamily("wiener", lapse_range=(0.1, 3)),
        kinks=lambda ndt, **_: (ndt, 3),
        **{**DIFFUSION, "interval": (0.1, math.inf)},
    ),
)


class TestContinuous(FamilySuite):
    cases = CASES
