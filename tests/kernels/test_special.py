import math

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from mpmath import mp
from scipy import special as sp

from distreg.kernels import incomplete, special
from distreg.kernels.pointwise import differentiate, evaluate
from tests.families.exact import beta_cdf, gamma_tails

INF = math.inf


@pytest.mark.parametrize(
    ("function", "exact", "rows"),
    [
        (special.log_ndtr, lambda z: mp.log(mp.ncdf(z)), [[-1e5], [-39], [-1], [0], [2], [12]]),
        (special.log1mexp, lambda x: mp.log(-mp.expm1(x)), [[-1e-12], [-0.69], [-0.7], [-90]]),
        (special.log1mexp_exp, lambda x: mp.log(-mp.expm1(-mp.exp(x))), [[-900], [-39], [0], [4]]),
        (special.logaddexp, lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), [[1, 1], [-900, -901], [0, 50]]),
        (
            lambda *x: special.logsumexp(x),
            lambda *x: mp.log(sum(map(mp.exp, x))),
            [[1, 1, 1], [-900, -901, -899], [0, 5, 3]],
        ),
    ],
)
def test_values_and_slopes_match_mpmath(function, exact, rows):
    compare(function, exact, rows, 1e-12)


GAMMA_ROWS = [[a, x] for a in (0.01, 1, 2, 37.5) for x in (1e-30, 0.5, a + 0.89, a + 0.91, 50, 1e5)]
GAMMA_ROWS += [[2e4, 19_900], [2e4, 20_001]]
BETA_ROWS = [[a, b, x] for a in (0.02, 1, 300) for b in (0.5, 3, 2000) for x in (1e-9, 0.13, 0.5, 0.999)]
BETA_ROWS += [[3, 1e15, 1e-15], [3, 1e15, 8e-15], [1e9, 4, 1 - 2e-9]]


@pytest.mark.parametrize(
    ("function", "exact", "rows"),
    [
        (incomplete.log_gammainc, lambda a, x: mp.log(gamma_tails(a, x)[0]), GAMMA_ROWS),
        (incomplete.log_gammaincc, lambda a, x: mp.log(gamma_tails(a, x)[1]), GAMMA_ROWS),
        (incomplete.log_betainc, lambda a, b, x: mp.log(beta_cdf(a, b, x, 1 - x)), BETA_ROWS),
        (incomplete.log_betaincc, lambda a, b, x: mp.log(beta_cdf(b, a, 1 - x, x)), BETA_ROWS),
    ],
)
def test_incomplete_functions_match_mpmath(function, exact, rows):
    compare(function, exact, rows, 1e-9)


def compare(function, exact, rows, tolerance):
    found = differentiate(lambda *x: [function(*x)], *np.transpose(rows))
    with mp.workdps(80):
        for row, value, *slopes in zip(rows, found[0], *found[1], strict=True):
            x = [mp.mpf(number) for number in row]
            here = exact(*x)
            assert value == pytest.approx(float(here), rel=tolerance, abs=1e-50), row
            for i, slope in enumerate(slopes):
                step = mp.mpf(1e-25) * (abs(x[i]) or 1)
                expected = (exact(*x[:i], x[i] + step, *x[i + 1 :]) - here) / step
                assert slope == pytest.approx(float(expected), rel=100 * tolerance, abs=1e-20), (row, i)


def test_sums_of_impossible_terms():
    a, b = np.array([-INF, -INF, 2]), np.array([-INF, 1, -INF])
    found = evaluate(lambda a, b: [special.logaddexp(a, b), special.logsumexp([a, b, -INF])], a, b)
    np.testing.assert_equal(found, [[-INF, 1, 2]] * 2)
    _, slopes = differentiate(lambda a, b: [special.logaddexp(a, b)], a[1:], b[1:])
    np.testing.assert_equal(slopes, [[0, 1], [1, 0]])


def test_xlogy_is_zero_where_x_is():
    x, y = [0, 0, 2], [0, 3, 3]
    np.testing.assert_allclose(evaluate(lambda x, y: [special.xlogy(x, y)], x, y)[0], sp.xlogy(x, y))


def test_python_numbers_keep_double_precision():
    found = evaluate(lambda _: [special.log(2.0), special.log1m(0.5), special.log(0.0), special.log1m(1.0)], 0)
    assert found == [math.log(2), math.log(0.5), -INF, -INF]


def test_continued_fractions_run_in_an_ordinary_pytensor_graph():
    a, x = pt.dscalar(), pt.dvector()
    total = incomplete.log_gammaincc(a, x).sum()
    found = pytensor.function([a, x], [total, pytensor.grad(total, a)])(2, [1, 50])

    def expected(a):
        return np.log(sp.gammaincc(a, [1, 50])).sum()

    assert found == pytest.approx([expected(2), (expected(2 + 1e-5) - expected(2 - 1e-5)) / 2e-5], rel=1e-8)
