"""Models that are legal but lie at the edge of what people write."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from distreg import ArgumentError, DataError, Model, bf, brm, prior

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(1)
DOSE = np.tile([0, 0.5, 1, 2, 4, 8], 20)
CURVE = pd.DataFrame({"dose": DOSE, "y": 3 / (1 + (DOSE / 2) ** 1.5) + RNG.normal(0, 0.2, DOSE.size)})


def positive(*names):
    return [prior("lognormal(0, 1)", nlpar=name, lb=0) for name in names]


@pytest.mark.parametrize(
    "curve",
    [
        "a / (1 + (dose / c)^h)",
        "a / (1 + exp(h * (log(dose) - log(c))))",
        "a * inv_logit(-h * log(dose / c))",
        "a / (1 + sqrt(dose / c)^(2 * h))",
        "a - a / (1 + (c / dose)^h)",
    ],
)
def test_a_dose_of_zero_is_a_limit_of_the_curve(curve):
    formula = bf(f"y ~ {curve}", "a + c + h ~ 1", nl=True)
    fit = brm(formula, CURVE, prior=positive("a", "c", "h"), seed=1, cores=1)
    assert_allclose(fit.fixef()["mean"], [3, 2, 1.5], rtol=0.1)


def test_thresholds_beside_a_nonlinear_formula():
    x = RNG.normal(size=400)
    data = {"x": x, "y": np.digitize(1.5 * x + RNG.logistic(size=400), [-1, 1]) + 1}
    formula = bf("y ~ exp(a) * x", "a ~ 1", nl=True)
    fit = brm(formula, data, "cumulative", prior("normal(0, 1)", nlpar="a"), seed=1, cores=1)
    names = ["b_Intercept[1]", "b_Intercept[2]", "b_a_Intercept"]
    low, high, a = fit.draws()[names].to_numpy().T
    assert_allclose([low.mean(), high.mean(), a.mean()], [-1, 1, np.log(1.5)], atol=0.35)
    assert_allclose(fit.posterior_epred({"x": [1]}).values[..., 0].ravel(), expit(low - np.exp(a)))


def test_pure_chance_has_no_parameter_and_can_still_be_scored():
    fit = brm("y ~ 0", {"y": [0, 1, 1, 1] * 5}, "bernoulli")
    assert fit.loo().elpd_loo == pytest.approx(20 * np.log(0.5))
    assert fit.kfold(seed=1).elpd_kfold == pytest.approx(20 * np.log(0.5))
    assert fit.posterior_predict(seed=1).mean() == pytest.approx(0.5, abs=0.01)
    assert fit.average_predictions(re_formula="population")["mean"].item() == pytest.approx(0.5)
    assert fit.pp_check().axes
    with pytest.raises(ArgumentError, match="no parameter to show"):
        fit.plot()


def test_ndt_may_be_fixed_at_zero():
    y = RNG.lognormal(size=30)
    fit = brm(bf("y ~ 1", ndt=0, sigma=1), {"y": y}, "shifted_lognormal", seed=1, cores=1)
    exact = stats.lognorm.logpdf(y, 1, scale=np.exp(fit.draws()["b_Intercept"].iloc[0]))
    assert_allclose(fit.log_lik().values[0, 0], exact)


def test_a_response_with_one_value_needs_a_fixed_spread():
    data = {"y": [2.0] * 20}
    with pytest.raises(DataError, match="is 2 in all 20 rows, so sigma"):
        brm("y ~ 1", data)
    assert brm(bf("y ~ 1", sigma=0.1), data, seed=1, cores=1).fixef()["mean"].item() == pytest.approx(2, 0.01)
    assert Model("y ~ 1", data).simulate({"b_Intercept": 0, "sigma": 1}, seed=1)["y"].std() > 0.5
