import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from distreg import DistregError, DistregWarning, bf, brm, mpt, prior
from tests.fit.effects.made import columns, made, table

pytestmark = pytest.mark.filterwarnings("error")
DRAWS = 2000
NORMAL = prior("normal(0, 1)")


def ideal(distribution):
    """Draws with next to no Monte Carlo error."""
    return distribution.ppf((np.arange(2 * DRAWS) + 0.5) / (2 * DRAWS))


def ratio(fit, *arguments):
    return fit.hypothesis(*arguments)["Evid.Ratio"].item()


@pytest.fixture(scope="module")
def fit():
    return made("y ~ x * f + `r t` + (x | g)", data=table().rename(columns={"z": "r t"}))


@pytest.mark.parametrize(
    ("arguments", "names", "difference"),
    [
        (["x + x:fmid > 0.1"], ["b_x", "b_x:fmid"], lambda a, b: a + b - 0.1),
        (["`x:fmid`>=exp(x)-1"], ["b_x", "b_x:fmid"], lambda a, b: b - np.exp(a) + 1),
        (["rt > log(sigma, base = 2) / 9"], ["b_rt", "sigma"], lambda a, b: a - np.log2(b) / 9),
        (["x<-1e-1"], ["b_x"], lambda a: a + 0.1),
        (["Intercept < x", "sd", "g"], ["sd_g__Intercept", "sd_g__x"], lambda a, b: a - b),
        (["Intercept__x > 0.3", "cor", "g"], ["cor_g__Intercept__x"], lambda a: a - 0.3),
        (["r_g[1,x] > r_g[2, x]", None], ["r_g[1,x]", "r_g[2,x]"], lambda a, b: a - b),
    ],
)
def test_one_sided(fit, arguments, names, difference):
    h = difference(*columns(fit, *names))
    p = (h < 0 if "<" in arguments[0] else h > 0).mean()
    found = fit.hypothesis(*arguments).iloc[0]
    expected = [h.mean(), h.std(ddof=1), *np.quantile(h, [0.05, 0.95]), p / (1 - p), p]
    assert_allclose(found.iloc[1:-1].astype(float), expected)


def test_names_and_stars(fit):
    found = fit.hypothesis({"sure": "sigma > 0", "never": "sigma < 0"})
    assert found[["Hypothesis", "Evid.Ratio", "Star"]].to_numpy().tolist() == [
        ["sure", np.inf, "*"],
        ["never", 0, ""],
    ]


def test_exact_conjugate_bayes_factors():
    data = table(30).assign(y=lambda d: 0.3 * d.z + np.random.default_rng(3).normal(size=30))
    fit = brm(bf("y ~ 0 + z + yes", sigma=1), data, prior=NORMAL, draws=3000, seed=1, cores=1)

    def evidence(matrix):
        return stats.multivariate_normal(cov=np.eye(30) + matrix @ matrix.T).pdf(data.y)

    both = data[["z", "yes"]].to_numpy()
    # Given that two standard normals are equal, their common value has the variance 1/2.
    exact = np.array([evidence(both[:, 1:]), evidence(both.sum(axis=1, keepdims=True) / 2**0.5)]) / evidence(both)
    found = fit.hypothesis(["z = 0", "z == yes"])
    assert_allclose(found["Evid.Ratio"], exact, rtol=0.1)
    assert_allclose(found["Post.Prob"], exact / (1 + exact), rtol=0.1)


@pytest.mark.parametrize("text", ["x = 0", "exp(x) = 1", "3 = 2 * x + 3"])
@pytest.mark.parametrize("centre", [0, 0.5])
def test_one_parameter_however_it_is_written(text, centre):
    posterior = stats.norm(centre, 0.2)
    fit = made("y ~ x", prior=prior("cauchy(0, 2)"), draws=DRAWS, b_x=ideal(posterior))
    assert_allclose(ratio(fit, text), posterior.pdf(0) / stats.cauchy(0, 2).pdf(0), rtol=0.02)


@pytest.mark.parametrize("posterior", [stats.halfnorm(0, 0.3), stats.expon(0, 0.2), stats.truncnorm(-1.5, 9, 0.3, 0.2)])
def test_at_a_bound(posterior):
    fit = made("y ~ (1 | g)", prior=prior("normal(0, 1)", class_="sd"), draws=DRAWS, sd_g__Intercept=ideal(posterior))
    found = fit.hypothesis("Intercept = 0", "sd", "g").iloc[0]
    assert_allclose(found["Evid.Ratio"], posterior.pdf(1e-12) / stats.halfnorm.pdf(0), rtol=0.03)
    assert not found["Star"]


def test_a_probability():
    coin, data = mpt({"Hit": "p", "Miss": "1 - p"}), {"Hit": [14], "Miss": [6]}
    posterior = stats.beta(16, 8)
    fit = made("cbind(Hit, Miss) ~ 1", coin, prior("beta(2, 2)", class_="p"), data, DRAWS, p=ideal(posterior))
    assert_allclose(ratio(fit, "p = 0.5"), posterior.pdf(0.5) / 1.5, rtol=0.02)
    with pytest.warns(DistregWarning, match="density at 0 is 0"):
        assert np.isnan(ratio(fit, "p = 0"))


def test_an_intercept_at_zero_has_the_slopes_prior_too():
    posterior, priors = stats.norm(0.2, 0.3), NORMAL + prior("normal(0, 2)", class_="Intercept")
    fit = made("y ~ x + (1 | g)", prior=priors, draws=DRAWS, b_Intercept=ideal(posterior))
    width = np.hypot(2, table().x.mean())
    assert_allclose(ratio(fit, "Intercept = 0"), posterior.pdf(0) / stats.norm(0, width).pdf(0), rtol=0.03)


def test_ordered_thresholds_have_the_prior_of_order_statistics():
    posterior = stats.norm(-0.8, 0.3)
    given = {"b_Intercept[1]": ideal(posterior)}
    fit = made("rating ~ (1 | g)", "cumulative", prior("normal(0, 1)", class_="Intercept"), draws=DRAWS, **given)
    exact = posterior.pdf(-1) / (2 * stats.norm.pdf(-1) * stats.norm.sf(-1))
    assert_allclose(ratio(fit, "Intercept[1] = -1"), exact, rtol=0.03)


def test_a_prior_with_a_corner():
    grid = np.linspace(-4, 4, 8001)
    density = stats.laplace(0, 0.3).pdf(grid) * stats.norm(0.3, 0.4).pdf(grid)
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    draws = np.interp(ideal(stats.uniform), cdf / cdf[-1], grid)
    fit = made("y ~ x", prior=prior("double_exponential(0, 0.3)"), draws=DRAWS, b_x=draws)
    assert_allclose(ratio(fit, "x = 0"), stats.norm(0.3, 0.4).pdf(0) / cdf[-1], rtol=0.02)


@pytest.mark.parametrize(
    ("priors", "text", "message"),
    [
        (None, "x = 0", r'prior\("...", class_="b", coef="x"\)'),
        (prior("flat()"), "x = 0", 'coef="x"'),
        (prior("normal(0, 1)", coef="x"), "x = z", 'coef="z"'),
        (NORMAL, "Intercept = 0", 'class_="Intercept"'),
        (NORMAL, "x * z = 0", "no steady density"),
        (NORMAL, "exp(x) = -1", "edge of the prior"),
        (NORMAL, "x = x", "fixes its value"),
    ],
)
def test_no_ratio_but_still_an_estimate(priors, text, message):
    with pytest.warns(DistregWarning, match=message):
        found = made("y ~ x + z", prior=priors).hypothesis(text).iloc[0]
    assert np.isnan(found[["Evid.Ratio", "Post.Prob"]].astype(float)).all()
    assert found["CI.Lower"] <= found["Estimate"] <= found["CI.Upper"]


def test_far_in_the_tail():
    fit = made("y ~ x", prior=NORMAL, draws=DRAWS, b_x=ideal(stats.norm(1, 0.1)))
    with pytest.warns(DistregWarning, match="extrapolated"):
        assert ratio(fit, "x = 0") < 1e-10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fhihg > 0"], "Did you mean 'fhigh'"),
        (["x"], "compares two sides"),
        (["0 < x < 1"], "chained"),
        (["(x > 0) + 1 > 0"], "arithmetic"),
        (["1 > 0"], "no parameter"),
        (["x > 'a'"], "not a finite number"),
        (["log(x) > 0"], "undefined"),
        (['__import__("os") > 0'], "starts with a letter"),
        (["system(x) > 0"], "no function"),
        (["x[" * 50_000], "Unexpected"),
        ([[]], "is a text"),
        (["x > 0", "sd", "person"], "starts with 'sd_person__'"),
        (["x > 0", "b", "g"], "goes with"),
    ],
)
def test_mistakes(fit, arguments, message):
    with pytest.raises(DistregError, match=message):
        fit.hypothesis(*arguments)
