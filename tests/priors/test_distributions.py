import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

from distreg.kernels.pointwise import differentiate
from distreg.priors import Distribution, Target, log_density, parse_distribution, prior, resolve
from distreg.priors.catalog import SCALARS

CASES = {
    "normal(0.3, 2)": stats.norm(0.3, 2),
    "std_normal()": stats.norm(),
    "student_t(3, -1, 2.5)": stats.t(3, -1, 2.5),
    "student_t(1e12, 0, 2)": stats.norm(0, 2),
    "cauchy(1, 0.5)": stats.cauchy(1, 0.5),
    "logistic(-2, 0.7)": stats.logistic(-2, 0.7),
    "double_exponential(1, 3)": stats.laplace(1, 3),
    "gumbel(1, 2)": stats.gumbel_r(1, 2),
    "skew_normal(1, 2, -3)": stats.skewnorm(-3, 1, 2),
    "exp_mod_normal(1, 0.5, 0.8)": stats.exponnorm(1 / (0.5 * 0.8), 1, 0.5),
    "lognormal(-1, 0.6)": stats.lognorm(0.6, scale=math.exp(-1)),
    "exponential(4)": stats.expon(scale=1 / 4),
    "gamma(2, 0.1)": stats.gamma(2, scale=10),
    "gamma(0.3, 3)": stats.gamma(0.3, scale=1 / 3),
    "inv_gamma(0.4, 0.3)": stats.invgamma(0.4, scale=0.3),
    "chi_square(5)": stats.chi2(5),
    "inv_chi_square(5)": stats.invgamma(2.5, scale=0.5),
    "scaled_inv_chi_square(5, 3)": stats.invgamma(2.5, scale=22.5),
    "weibull(1.5, 4)": stats.weibull_min(1.5, scale=4),
    "frechet(2.5, 3)": stats.invweibull(2.5, scale=3),
    "rayleigh(1.7)": stats.rayleigh(scale=1.7),
    "pareto(2, 3.5)": stats.pareto(3.5, scale=2),
    "beta(2, 5)": stats.beta(2, 5),
    "beta_proportion(0.25, 6)": stats.beta(1.5, 4.5),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "von_mises(0, 2)": stats.vonmises_line(2),
}
PROBABILITIES = np.array([1e-6, 0.01, 0.3, 0.6, 0.99, 1 - 1e-6])


def resolved(text, **bounds):
    return resolve([Target("b", "x")], prior(text, **bounds))[0]


def test_every_distribution_has_a_case():
    assert {parse_distribution(text).name for text in CASES} == set(SCALARS)


@pytest.mark.parametrize(("text", "reference"), CASES.items(), ids=list(CASES))
class TestAgainstScipy:
    def test_kernel_and_its_gradient(self, text, reference):
        distribution = parse_distribution(text)
        density, (first, last) = log_density(distribution.name), distribution.support
        x = reference.ppf(PROBABILITIES)
        value, slopes = differentiate(lambda *inputs: [density(*inputs)], x, *distribution.args)
        np.testing.assert_allclose(value + distribution.log_constant, reference.logpdf(x), rtol=0, atol=1e-9)
        step = 1e-5 * np.min([1 + abs(x), x - first, last - x], axis=0)
        rise = reference.logpdf(x + step) - reference.logpdf(x - step)
        np.testing.assert_allclose(slopes[0], rise / (2 * step), rtol=1e-4, atol=1e-4)

    def test_whole(self, text, reference):
        r = resolved(text)
        x = np.append(reference.ppf(PROBABILITIES), [-7.0, 7.0])
        assert (r.lower, r.upper) == pytest.approx(reference.support())
        assert r.log_normalizer == 0
        assert r.median == pytest.approx(reference.median())
        assert r.width == pytest.approx(np.ptp(reference.ppf([0.25, 0.75])) / (2 * stats.norm.ppf(0.75)))
        np.testing.assert_allclose(r.density(x), reference.pdf(x), rtol=1e-8)

    @pytest.mark.parametrize(("first", "last"), [(0.1, 0.7), (0.8, 1), (0, 0.05)])
    def test_truncated(self, text, reference, first, last):
        lb, ub = reference.ppf([first, last])
        r = resolved(text, lb=lb, ub=ub)
        assert r.log_normalizer == pytest.approx(math.log(last - first))
        assert reference.cdf(r.median) == pytest.approx((first + last) / 2)
        assert r.density(r.median) == pytest.approx(reference.pdf(r.median) / (last - first))
        assert r.density([lb - 1, ub + 1]).tolist() == [0, 0]
        draws = r.sample(np.random.default_rng(1), (2, 250))
        assert draws.shape == (2, 250)
        assert stats.kstest(reference.cdf(draws.ravel()), stats.uniform(first, last - first).cdf).pvalue > 0.01


@pytest.mark.parametrize("bounds", [{"lb": 30}, {"ub": -30}])
def test_truncation_far_into_a_tail(bounds):
    r = resolved("normal(0, 1)", **bounds)
    assert r.log_normalizer == pytest.approx(float(mpmath.log(mpmath.ncdf(-30))), rel=1e-12)
    assert abs(r.median) == pytest.approx(stats.truncnorm(30, np.inf).median())


def test_von_mises_wraps_around():
    r = resolved("von_mises(3, 1.5)")
    assert integrate.quad(r.density, -math.pi, r.median)[0] == pytest.approx(0.5)
    assert integrate.quad(r.density, -math.pi, math.pi)[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [("beta(1, 1)", 0, 1), ("beta(2, 1)", 1, 2), ("gamma(1, 3)", 0, 3), ("lognormal(0, 1)", 0, 0)],
)
def test_density_at_the_end_of_the_support(text, x, expected):
    assert resolved(text).density(x) == pytest.approx(expected)


def test_simplex():
    target = Target("simo", "mox1", kind="simplex", size=3)
    (r,) = resolve([target], prior("dirichlet(c(1, 2, 5))", class_="simo"))
    draws = r.sample(np.random.default_rng(1), (2, 2000))
    np.testing.assert_allclose(draws.mean((0, 1)), np.array([1, 2, 5]) / 8, atol=0.01)
    assert r.density(0.3, element=1) == pytest.approx(stats.beta(2, 6).pdf(0.3))


def test_one_correlation_of_lkj():
    # Scaled to a unit diagonal, a Wishart matrix with d - 1 + 2 eta degrees of freedom is LKJ(eta).
    w = stats.wishart(3 + 2 * 2, np.eye(4)).rvs(5000, random_state=1)
    correlations = w[:, 2, 3] / np.sqrt(w[:, 2, 2] * w[:, 3, 3])
    target = Target("cor", group="g", default=Distribution("lkj", (2,)), kind="correlation", size=4)
    (r,) = resolve([target])
    assert integrate.quad(r.density, 0.3, 1)[0] == pytest.approx(np.mean(correlations > 0.3), abs=0.015)
    assert r.width == pytest.approx(stats.iqr(correlations, scale="normal"), rel=0.05)
