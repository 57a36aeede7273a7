"""The one table of prior distributions, under Stan's names and parameterisations."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, lgamma, log, pi, sqrt
from typing import Any, Literal

from distreg.priors import densities as d
from distreg.priors import laws
from distreg.priors.laws import Law
from distreg.priors.lazy import sp

type Kind = Literal["real", "simplex", "correlation"]

_LOG_ROOT_TAU = log(2 * pi) / 2


@dataclass(frozen=True)
class Entry:
    """A distribution of one number. Each function takes the distribution's arguments."""

    signature: str
    """The arguments' names; a `+` marks one that is positive, and a `%` one between 0 and 1."""
    log_density: Callable[..., Any]
    log_constant: Callable[..., float]
    law: Callable[..., Law]
    support: Callable[..., tuple[float, float]] = lambda *_: (-inf, inf)


def _positive(*_: float) -> tuple[float, float]:
    return 0.0, inf


def _gamma(
    signature: str, density: Callable[..., Any], standard: Callable[..., tuple[float, float]], sign: int = 1
) -> Entry:
    """A gamma distribution (or its reciprocal, for sign -1), whose shape and rate `standard` gives."""

    def log_constant(*args: float) -> float:
        shape, rate = standard(*args)
        return shape * log(rate) - lgamma(shape)

    def law(*args: float) -> Law:
        shape, rate = standard(*args)
        return laws.gamma(shape).affine(0, 1 / rate).power(sign)

    return Entry(signature, density, log_constant, law, _positive)


def _beta(signature: str, density: Callable[..., Any], shapes: Callable[..., tuple[float, float]]) -> Entry:
    return Entry(
        signature,
        density,
        lambda *args: -sp.betaln(*shapes(*args)),
        lambda *args: laws.beta(*shapes(*args)),
        lambda *_: (0.0, 1.0),
    )


SCALARS: dict[str, Entry] = {
    "normal": Entry(
        "mu sigma+", d.normal, lambda m, s: -log(s) - _LOG_ROOT_TAU, lambda m, s: laws.normal().affine(m, s)
    ),
    "std_normal": Entry("", d.std_normal, lambda: -_LOG_ROOT_TAU, laws.normal),
    "student_t": Entry(
        "nu+ mu sigma+",
        d.student_t,
        lambda nu, m, s: -sp.betaln(nu / 2, 0.5) - log(nu) / 2 - log(s),
        lambda nu, m, s: laws.student(nu).affine(m, s),
    ),
    "cauchy": Entry("mu sigma+", d.cauchy, lambda m, s: -log(pi * s), lambda m, s: laws.student(1).affine(m, s)),
    "logistic": Entry("mu sigma+", d.logistic, lambda m, s: -log(s), lambda m, s: laws.logistic().affine(m, s)),
    "double_exponential": Entry(
        "mu sigma+", d.double_exponential, lambda m, s: -log(2 * s), lambda m, s: laws.laplace().affine(m, s)
    ),
    "gumbel": Entry("mu beta+", d.gumbel, lambda m, b: -log(b), lambda m, b: laws.gamma().log().affine(m, -b)),
    "skew_normal": Entry(
        "xi omega+ alpha",
        d.skew_normal,
        lambda m, s, a: log(2 / s) - _LOG_ROOT_TAU,
        lambda m, s, a: laws.skew_normal(a).affine(m, s),
    ),
    "exp_mod_normal": Entry(
        "mu sigma+ lambda+",
        d.exp_mod_normal,
        lambda m, s, r: log(r) + r * s * r * s / 2,
        lambda m, s, r: laws.exp_mod_normal(r * s).affine(m, s),
    ),
    "lognormal": Entry(
        "mu sigma+",
        d.lognormal,
        lambda m, s: -log(s) - _LOG_ROOT_TAU,
        lambda m, s: laws.normal().affine(m, s).exp(),
        _positive,
    ),
    "exponential": _gamma("rate+", d.exponential, lambda rate: (1, rate)),
    "gamma": _gamma("shape+ rate+", d.gamma, lambda shape, rate: (shape, rate)),
    "inv_gamma": _gamma("shape+ scale+", d.inv_gamma, lambda shape, scale: (shape, scale), -1),
    "chi_square": _gamma("nu+", d.chi_square, lambda nu: (nu / 2, 0.5)),
    "inv_chi_square": _gamma("nu+", d.inv_chi_square, lambda nu: (nu / 2, 0.5), -1),
    "scaled_inv_chi_square": _gamma("nu+ s+", d.scaled_inv_chi_square, lambda nu, s: (nu / 2, nu * s * s / 2), -1),
    "weibull": Entry(
        "shape+ scale+",
        d.weibull,
        lambda k, s: log(k / s),
        lambda k, s: laws.gamma().power(1 / k).affine(0, s),
        _positive,
    ),
    "frechet": Entry(
        "shape+ scale+",
        d.frechet,
        lambda k, s: log(k / s),
        lambda k, s: laws.gamma().power(-1 / k).affine(0, s),
        _positive,
    ),
    "rayleigh": Entry(
        "sigma+",
        d.rayleigh,
        lambda s: -2 * log(s),
        lambda s: laws.gamma().power(0.5).affine(0, sqrt(2) * s),
        _positive,
    ),
    "pareto": Entry(
        "y_min+ alpha+",
        d.pareto,
        lambda m, a: log(a) + a * log(m),
        lambda m, a: laws.gamma().affine(0, 1 / a).exp().affine(0, m),
        lambda m, a: (m, inf),
    ),
    "beta": _beta("a+ b+", d.beta, lambda a, b: (a, b)),
    "beta_proportion": _beta("mu% kappa+", d.beta_proportion, lambda m, k: (m * k, (1 - m) * k)),
    "uniform": Entry(
        "lower upper",
        d.level,
        lambda a, b: -log(b - a),
        lambda a, b: laws.beta(1, 1).affine(a, b - a),
        lambda a, b: (a, b),
    ),
    "von_mises": Entry(
        "mu kappa+", d.von_mises, lambda m, k: -log(2 * pi * sp.i0e(k)), laws.von_mises, lambda *_: (-pi, pi)
    ),
}

SIGNATURES = {name: entry.signature.split() for name, entry in SCALARS.items()} | {
    "dirichlet": ["alpha+"],
    "lkj": ["eta+"],
    "constant": ["value"],
    "flat": [],
}
ALIASES = {"lkj_corr": "lkj", "lkj_corr_cholesky": "lkj"}
TAKES_VECTOR = ("dirichlet", "constant")


def log_density(name: str) -> Callable[..., Any]:
    """The function ``(x, *args)`` that gives a scalar prior's log density, less `Distribution.log_constant`.

    It is elementwise, takes PyTensor tensors or NumPy arrays, and does not check that x is in the support.
    """
    return d.level if name == "flat" else SCALARS[name].log_density
