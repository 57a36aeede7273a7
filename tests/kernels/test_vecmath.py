"""Each vector function and its derivative, against mpmath, and against SciPy at the edges."""

import mpmath as mp
import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import special

from distreg.kernels.pointwise import differentiate, evaluate

TINY = np.finfo(float).smallest_subnormal
EDGES = np.array([0, -0.0, 1, -1, 2, -2, 3, TINY, -TINY, 1e-310, 1e308, -1e308, np.inf, -np.inf, np.nan])


def spread(low, high):
    """Points between two bounds: evenly spread, near zero, and at every order of magnitude."""
    rng = np.random.default_rng(1)
    sizes = np.concatenate([10 ** rng.uniform(-300, 300, 60), 10 ** rng.uniform(-18, 3, 120)])
    x = np.concatenate([rng.uniform(low, high, 80), rng.uniform(-9, 9, 200), sizes, -sizes])
    return x[(low < x) & (x < high)]


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x)


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def gauss(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


def log1mexp(x):
    return mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x))


# name: range, exact value, exact derivative, the same function in NumPy or SciPy
FUNCTIONS = {
    "exp": ((-750, 709.7), mp.exp, mp.exp, np.exp),
    "expm1": ((-750, 709.7), mp.expm1, mp.exp, np.expm1),
    "log": ((0, 1e308), mp.log, lambda x: 1 / x, np.log),
    "log1p": ((-1, 1e308), mp.log1p, lambda x: 1 / (1 + x), np.log1p),
    "sigmoid": ((-750, 750), sigmoid, lambda x: sigmoid(x) * sigmoid(-x), special.expit),
    "softplus": ((-750, 750), lambda x: mp.log1p(mp.exp(x)), sigmoid, lambda x: np.logaddexp(0, x)),
    "log1mexp": ((-750, 0), log1mexp, lambda x: -1 / mp.expm1(-x), lambda x: np.log(-np.expm1(x))),
    "tanh": ((-400, 400), mp.tanh, lambda x: mp.sech(x) ** 2, np.tanh),
    "sin": ((-2e6, 2e6), mp.sin, mp.cos, np.sin),
    "cos": ((-2e6, 2e6), mp.cos, lambda x: -mp.sin(x), np.cos),
    "tan": ((-100, 100), mp.tan, lambda x: mp.sec(x) ** 2, np.tan),
    "erf": ((-28, 28), mp.erf, gauss, special.erf),
    "erfc": ((-28, 28), mp.erfc, lambda x: -gauss(x), special.erfc),
    "erfcx": ((-26, 1e15), erfcx, lambda x: 2 * x * erfcx(x) - gauss(0), special.erfcx),
    "gammaln": ((0, 1e300), mp.loggamma, mp.digamma, None),
    "digamma": ((1e-150, 1e150), mp.digamma, lambda x: mp.psi(1, x), special.digamma),
}


def exactly(function, *arrays, digits=30):
    with mp.workdps(digits):
        return np.array([float(function(*map(mp.mpf, row))) for row in zip(*arrays, strict=True)])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_value_and_derivative_match_mpmath(name):
    bounds, value, slope, _ = FUNCTIONS[name]
    x = spread(*bounds)
    digits = 90 if name == "erfcx" else 30
    found, (partial,) = differentiate(getattr(pt, name), x)
    np.testing.assert_allclose(found, exactly(value, x, digits=digits), rtol=2e-15, atol=2 * TINY)
    np.testing.assert_allclose(partial, exactly(slope, x, digits=digits), rtol=2e-15, atol=8 * TINY)


@pytest.mark.parametrize("name", [name for name, row in FUNCTIONS.items() if row[3]])
def test_edges_match_scipy(name):
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name][3](EDGES)
    np.testing.assert_allclose(differentiate(getattr(pt, name), EDGES)[0], expected, rtol=1e-14, atol=TINY)


def test_gammaln_at_its_edges():
    x = [0, -1, -2, -1e300, 1e308, np.inf, np.nan, 1, 2, TINY, -TINY]
    expected = [*[np.inf] * 6, np.nan, 0, 0, -np.log(TINY), -np.log(TINY)]
    np.testing.assert_allclose(differentiate(pt.gammaln, x)[0], expected, rtol=1e-15)


def test_gammaln_and_digamma_keep_their_digits_beside_their_roots():
    x = (np.array([[1], [2], [1.4616321449683622]]) + np.outer([1, -1], 0.1 ** np.arange(1, 16)).ravel()).ravel()
    value, (slope,) = differentiate(pt.gammaln, x)
    np.testing.assert_allclose(value, exactly(mp.loggamma, x), rtol=2e-15)
    np.testing.assert_allclose(slope, exactly(mp.digamma, x), rtol=2e-15)


def test_gamma_functions_of_negative_numbers():
    x = spread(-200, -1e-100)
    value, (slope,) = differentiate(pt.gammaln, x)
    np.testing.assert_allclose(value, exactly(lambda x: mp.loggamma(x).real, x), rtol=1e-14, atol=1e-14)
    np.testing.assert_allclose(slope, exactly(mp.digamma, x), rtol=1e-14, atol=1e-14)
    np.testing.assert_allclose(differentiate(pt.digamma, x)[1][0], exactly(lambda x: mp.psi(1, x), x), rtol=1e-14)


def test_sine_beside_multiples_of_pi():
    x = np.pi * np.array([1, 2, 3, 29, 1000, 204551, 1e9, 1e100])
    np.testing.assert_allclose(differentiate(pt.sin, x)[0], exactly(mp.sin, x), rtol=2e-15)


def test_power_matches_mpmath_up_to_overflow():
    x = spread(0, 1e308)
    y = np.random.default_rng(2).uniform(-690, 690, len(x)) / np.log(x)
    np.testing.assert_allclose(evaluate(pt.pow, x, y)[0], exactly(mp.power, x, y), rtol=1e-14)


def test_power_at_its_edges():
    x = np.append(EDGES, [0.5, -0.5, -2.5])
    with np.errstate(all="ignore"):
        expected = np.power(*np.meshgrid(x, x, indexing="ij"))
    np.testing.assert_allclose(evaluate(pt.pow, x[:, None], x)[0], expected, rtol=1e-14, atol=TINY)


@pytest.mark.parametrize("y", [0, 1, 2, 3, 7, 16, 17, -1, -2, -5, 0.5, -0.5, 1.5, -2.5, 1 / 3])
def test_constant_powers(y):
    x = np.array([-2.5, 1e-9, 0.3, 1, 7.0, 1e12])
    value, (slope,) = differentiate(lambda x: x**y, x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(value, x**y, rtol=4e-15)
        np.testing.assert_allclose(slope, y * x ** (y - 1), rtol=4e-15)
