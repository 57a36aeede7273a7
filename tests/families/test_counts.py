import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from distreg.errors import DataError, FormulaError
from distreg.families import bind, brmsfamily
from distreg.families.counts import draw_poisson
from distreg.formula import bf
from distreg.kernels.pointwise import differentiate
from tests.families.suite import Case, FamilySuite, response

precise = mp.workdps(250)


@precise
def poisson(y, mu):
    return y * mp.log(mu) - mu - mp.loggamma(y + 1)


@precise
def negbinomial(y, mu, shape):
    mu, r = mp.mpf(mu), mp.mpf(shape)
    ways = mp.loggamma(y + r) - mp.loggamma(r) - mp.loggamma(y + 1)
    return ways + r * mp.log(r / (r + mu)) + y * mp.log(mu / (r + mu))


@precise
def binomial(y, mu, trials):
    return mp.log(mp.binomial(trials, y) * mp.mpf(mu) ** y * (1 - mp.mpf(mu)) ** (trials - y))


@precise
def beta_binomial(y, mu, phi, trials):
    a, b = mp.mpf(mu) * phi, (1 - mp.mpf(mu)) * phi
    return mp.log(mp.binomial(trials, y) * mp.rf(a, y) * mp.rf(b, trials - y) / mp.rf(a + b, trials))


def tails(density):
    """Both tails from a plain sum, with enough digits to survive the subtraction from 1."""

    def cdf(y, **point):
        return mp.fsum(mp.exp(density(k, **point)) for k in range(y + 1))

    return {
        "log_cdf": precise(lambda y, **point: mp.log(cdf(y, **point))),
        "log_sf": precise(lambda y, **p: -mp.inf if y == p.get("trials") else mp.log(1 - cdf(y, **p))),
    }


def every_count(trials, **_):
    return range(trials + 1)


class TestCounts(FamilySuite):
    cases = (
        Case(
            "poisson",
            points=[{"mu": 3.5}, {"mu": 0.02}, {"mu": 80}],
            ys=[0, 1, 7, 50],
            reference=poisson,
            atoms=range(160),
            extremes=[{"y": 2, "mu": 2000}, {"y": 1, "mu": 1e-80}],
            bad=[-1, 0.5, np.inf, "a"],
            **tails(poisson),
        ),
        Case(
            "negbinomial",
            points=[{"mu": 3.5, "shape": 2}, {"mu": 1, "shape": 0.1}, {"mu": 20, "shape": 500}],
            ys=[0, 1, 7, 120],
            reference=negbinomial,
            atoms=range(260),
            extremes=[
                {"y": 4, "mu": 3, "shape": 1e15},
                {"y": 4, "mu": 60, "shape": 1e30},
                {"y": 4, "mu": 3, "shape": 1e-4},
                {"y": 2, "mu": 1e9, "shape": 100},
                {"y": 3, "mu": 1e-40, "shape": 2},
            ],
            bad=[-1, 0.5],
            **tails(negbinomial),
        ),
        Case(
            "binomial",
            points=[{"mu": 0.3, "trials": 12}, {"mu": 1e-4, "trials": 40}, {"mu": 0.999, "trials": 1}],
            ys=lambda trials, **_: [0, 1, trials // 2, trials],
            reference=binomial,
            atoms=every_count,
            extremes=[{"y": 0, "mu": 0.4, "trials": 0}, {"y": 3, "mu": 0.9, "trials": 2000}],
            bad=[response([y], trials=[n]) for y, n in [(4, 3), (0.5, 3), (0, -1), (1, 2.5), (1, "a")]],
            **tails(binomial),
        ),
        Case(
            "beta_binomial",
            points=[
                {"mu": 0.3, "phi": 4, "trials": 12},
                {"mu": 0.9, "phi": 0.05, "trials": 30},
                {"mu": 0.01, "phi": 1e6, "trials": 5},
            ],
            ys=lambda trials, **_: [0, 1, trials // 2, trials],
            reference=beta_binomial,
            atoms=every_count,
            extremes=[
                {"y": 4, "mu": 0.3, "phi": 1e18, "trials": 9},
                {"y": 4, "mu": 1e-30, "phi": 1e-9, "trials": 9},
                {"y": 0, "mu": 0.3, "phi": 2, "trials": 0},
                {"y": 3000, "mu": 0.3, "phi": 7, "trials": 20000},
            ],
            bad=[response([4], trials=[3])],
        ),
    )


@pytest.mark.parametrize("shape", [1e12, 1e30, 1e150])
def test_negbinomial_tends_to_the_poisson(shape):
    family, y = brmsfamily("negbinomial"), np.array([0, 3, 40])

    def fn(eta, y):
        return [family.log_density({"y": y, "mu": 5.0, "shape": family.link("shape").inverse(eta)})]

    value, (slope,) = differentiate(fn, np.log(shape), y, wrt=(True, False))
    assert value == pytest.approx(stats.poisson.logpmf(y, 5), abs=1e-9)
    assert slope == pytest.approx(0, abs=1e-9)


def test_binomial_is_exact_where_its_probability_rounds_to_0_or_1():
    family = brmsfamily("binomial")

    def fn(eta):
        return [family.log_density({"y": 2.0, "trials": 5.0, "mu": family.link("mu").inverse(eta)})]

    value, (slope,) = differentiate(fn, np.array([-900, 900]))
    assert value == pytest.approx(np.log(10) - np.array([1800, 2700]))
    assert slope == pytest.approx([2, -3])


def test_poisson_draws_at_any_rate():
    y = draw_poisson(np.random.default_rng(0), np.array([[1e20], [3.0]]), (2, 20_000))
    assert y.mean(axis=1) == pytest.approx([1e20, 3], rel=0.02)
    assert y.var(axis=1) == pytest.approx([1e20, 3], rel=0.05)


def test_all_zero_counts_have_a_finite_scale():
    assert np.isfinite(brmsfamily("poisson").scales({"y": np.zeros(5)})["mu"].center)


def test_trials_are_required():
    with pytest.raises(FormulaError, match=r"y \| trials\(n\)"):
        bind(brmsfamily("binomial"), response([1]), bf("y ~ 1"), frozenset())
    with pytest.raises(DataError, match=r"row 1 \(4.0\)"):
        brmsfamily("binomial").outcome(response([1, 4], trials=[3, 3]))
