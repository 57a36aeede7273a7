import numpy as np
import pandas as pd
import pytest
from scipy import stats

from distreg import ArgumentError, DataError, bf, brm


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    person, x = np.repeat(np.arange(1, 13), 8), rng.normal(4, 2, 96)
    data = pd.DataFrame({"id": person, "x": x, "y": 3 * person + x + rng.normal(size=96)}).set_axis(range(500, 596))
    return brm(bf("y ~ x + (x | id)", "sigma ~ scale(x)"), data, seed=1)


def flat(array):
    return array.stack(sample=("chain", "draw")).T.to_numpy()


def by_hand(fit, intercepts=True, slopes=True):
    draws, data = fit.draws(), fit.data
    a, b = (draws[[f"r_id[{i},{coef}]" for i in data.id]].to_numpy() for coef in ("Intercept", "x"))
    return (
        draws[["b_Intercept"]].to_numpy()
        + intercepts * a
        + (draws[["b_x"]].to_numpy() + slopes * b) * data.x.to_numpy()
    )


@pytest.mark.parametrize(
    ("re_formula", "kept"),
    [(None, (1, 1)), ("NA", (0, 0)), ("~ 0", (0, 0)), ("~ (1 | id)", (1, 0)), ("~ (0 + x | id)", (0, 1))],
)
def test_re_formula_keeps_what_it_lists(fit, re_formula, kept):
    for newdata in (None, fit.data):
        np.testing.assert_allclose(flat(fit.posterior_epred(newdata, re_formula)), by_hand(fit, *kept))


def test_each_label_matches_its_effect(fit):
    means = fit.posterior_epred({"id": range(1, 13), "x": 4}).mean(["chain", "draw"])
    np.testing.assert_allclose(means, 3 * np.arange(1, 13) + 4, atol=1.2)


def test_log_lik_and_predictions_follow_the_parameters(fit):
    sigma = np.exp(flat(fit.posterior_linpred(dpar="sigma")))
    np.testing.assert_allclose(flat(fit.posterior_epred(dpar="sigma")), sigma)
    np.testing.assert_allclose(flat(fit.log_lik()), stats.norm(by_hand(fit), sigma).logpdf(fit.data.y))
    predicted = fit.posterior_predict(seed=2)
    assert predicted.dims == ("chain", "draw", "obs")
    assert list(predicted.obs) == list(range(500, 596))
    assert predicted.equals(fit.posterior_predict(seed=2))
    assert stats.kstest(((flat(predicted) - by_hand(fit)) / sigma).ravel(), "norm").pvalue > 0.01


def test_one_new_row_gives_its_training_numbers(fit):
    np.testing.assert_allclose(fit.log_lik(fit.data[40:41]), fit.log_lik()[..., 40:41])


@pytest.mark.parametrize("how", ["uncertainty", "gaussian"])
def test_rows_of_one_new_level_share_its_effects(fit, how):
    new = {"id": ["A", "B", "A", "3"], "x": 0.0}
    with pytest.raises(DataError, match=r"A, B.*allow_new_levels"):
        fit.posterior_epred(new)
    a, b, again, known = flat(fit.posterior_epred(new, allow_new_levels=True, sample_new_levels=how, seed=1)).T
    draws = fit.draws()
    np.testing.assert_array_equal(a, again)
    np.testing.assert_allclose(known, draws.b_Intercept + draws["r_id[3,Intercept]"])
    a, b = a - draws.b_Intercept, b - draws.b_Intercept
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.15
    spread = draws.sd_id__Intercept**2 if how == "gaussian" else draws.filter(regex=r"^r_.*Intercept") ** 2
    assert (a**2).mean() == pytest.approx(spread.to_numpy().mean(), rel=0.1)


def test_without_group_effects_the_grouping_column_is_not_needed(fit):
    np.testing.assert_allclose(flat(fit.posterior_epred(fit.data[["x"]], "NA")), by_hand(fit, 0, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dpar": "sigma", "nlpar": "a"}, "Pass one"),
        ({"dpar": "sigm"}, "Did you mean 'sigma'"),
        ({"re_formula": "~ (1 | x)"}, "which the model lacks"),
        ({"sample_new_levels": "gauss"}, "gaussian"),
        ({"allow_new_level": True}, "allow_new_levels"),
    ],
)
def test_bad_arguments_are_named(fit, options, message):
    with pytest.raises(ArgumentError, match=message):
        fit.posterior_epred(**options)


def test_a_categorical_predictor_is_log_odds_or_with_transform_a_probability():
    fit = brm("y ~ 1", {"y": list("aabbbcccc")}, "categorical", seed=1)
    odds = np.exp(fit.draws().filter(regex="^b_")).assign(a=1.0).iloc[:, [2, 0, 1]].to_numpy()
    np.testing.assert_allclose(fit.posterior_linpred()[:, :, 0].values.reshape(-1, 3), np.log(odds), atol=1e-12)
    shares = fit.posterior_linpred(transform=True)[:, :, 0].values.reshape(-1, 3)
    np.testing.assert_allclose(shares, odds / odds.sum(axis=1, keepdims=True))
