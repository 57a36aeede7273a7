from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

import distreg
from distreg import ArgumentError, ConvergenceWarning, LimitError, bf, prior
from tests.fit.effects.made import TWO_TREES, columns, made, table

pytestmark = pytest.mark.filterwarnings("error")
DATA = table()


def agrees(found, draws):
    expected = np.quantile(draws, [0.5, 0.025, 0.975], axis=0).T
    assert_allclose(found[["estimate__", "lower__", "upper__"]], expected, rtol=1e-9, atol=1e-12)


@pytest.fixture(scope="module")
def fit():
    return made(bf("y ~ f * x + flag + (1 | g)", "sigma ~ z"))


def test_defaults_are_brms(fit):
    effects = distreg.conditional_effects(fit)
    assert list(effects) == ["f", "x", "flag", "x:f", "z"]
    a, b, mid, high = columns(fit, "b_Intercept", "b_x", "b_fmid", "b_fhigh")
    draws = a + b * np.linspace(DATA.x.min(), DATA.x.max(), 100)
    agrees(effects["x"], draws)
    assert_allclose(effects["x"].se__, stats.median_abs_deviation(draws, scale="normal"))
    assert effects["f"].f.tolist() == ["low", "mid", "high"]
    both = np.hstack([0 * a, mid, high]) + np.hstack([0 * a, *columns(fit, "b_fmid:x", "b_fhigh:x")]) * DATA.x.mean()
    agrees(effects["f"], a + b * DATA.x.mean() + both)
    assert {"cond__", "effect1__", "effect2__"} <= set(effects["x:f"])
    assert len(effects["x:f"]) == 300
    assert "estimate__" in repr(effects)
    assert effects.get("w") is None


def test_a_parameter_has_only_its_own_effects(fit):
    effects = fit.conditional_effects(dpar="sigma", int_conditions={"z": lambda z: [0, z.max()]})
    a, b = columns(fit, "b_sigma_Intercept", "b_sigma_z")
    assert list(effects) == ["z"]
    agrees(effects["z"], np.exp(a + b * [0, DATA.z.max()]))
    linear = fit.conditional_effects(dpar="sigma", method="posterior_linpred", robust=False, prob=0.5)["z"]
    draws = a + b * linear.z.to_numpy()
    assert_allclose(linear.estimate__, draws.mean(axis=0))
    assert_allclose(linear.upper__, np.quantile(draws, 0.75, axis=0))


def test_conditions_and_groups(fit):
    a, b, flag, r = columns(fit, "b_Intercept", "b_x", "b_flagTRUE", "r_g[3,Intercept]")
    conditions = {"flag": [False, True], "g": 3}
    found = fit.conditional_effects("x", conditions=conditions, int_conditions={"x": 2}, re_formula=None)["x"]
    agrees(found, a + 2 * b + r + flag * [0, 1])
    assert found.cond__.tolist() == ["flag = FALSE, g = 3", "flag = TRUE, g = 3"]
    agrees(fit.conditional_effects("g", conditions={"x": 0}, re_formula=None)["g"].iloc[[3]], a + r)
    second = fit.conditional_effects("x:z")["x:z"].z.unique()
    assert_allclose(second, DATA.z.mean() + DATA.z.std() * np.array([-1, 0, 1]))


def test_new_responses_and_new_groups_widen_the_interval():
    fit = made("y ~ x + (1 | g)", draws=4000, b_Intercept=1, b_x=0, sigma=2)
    found = fit.conditional_effects(method="posterior_predict", resolution=2, seed=1)["x"]
    assert_allclose(found.upper__, stats.norm(1, 2).ppf(0.975), atol=0.2)
    assert_allclose(fit.conditional_effects(re_formula=None, seed=1)["x"].se__, 0.3, atol=0.02)


def test_transforms_offsets_and_numbers_as_levels():
    fit = made("k ~ log(x) + factor(dose) + mo(rating) + offset(log(n))", "poisson")
    effects = fit.conditional_effects(resolution=5)
    assert list(effects) == ["x", "dose", "rating"]
    a, b, two, four, mo, step = columns(
        fit, "b_Intercept", "b_logx", "b_factordose2", "b_factordose4", "bsp_morating", "simo_morating1[1]"
    )
    rate = a + b * np.log(DATA.x.mean()) + np.log(DATA.n.mean())
    agrees(effects["dose"], np.exp(rate + 2 * mo * step + np.hstack([0 * a, two, four])))
    agrees(effects["rating"], np.exp(rate + 2 * mo * np.hstack([0 * a, step, 1 + 0 * a])))


@pytest.mark.parametrize(("trials", "conditions", "n"), [("n", None, 1), ("9", None, 1), ("n", {"n": 7}, 7)])
def test_one_trial(trials, conditions, n):
    fit = made(f"k | trials({trials}) ~ x", "binomial")
    found = fit.conditional_effects(conditions=conditions)["x"]
    a, b = columns(fit, "b_Intercept", "b_x")
    agrees(found, n * expit(a + b * found.x.to_numpy()))


@pytest.mark.parametrize(
    ("response", "family", "names"),
    [("f", "categorical", ["mid", "high"]), ("cbind(Hit, FA, CR)", "multinomial", ["FA", "CR"])],
)
def test_categories(response, family, names):
    fit = made(f"{response} ~ x", family)
    found = fit.conditional_effects(int_conditions={"x": [2]})["x"]
    scores = [sum(np.multiply(columns(fit, f"b_mu{c}_Intercept", f"b_mu{c}_x"), [[[1]], [[2]]])) for c in names]
    agrees(found, softmax(np.hstack([0 * scores[0], *scores]), axis=1))
    assert found.cats__.tolist()[1:] == names
    with pytest.raises(ArgumentError, match="no mean"):
        fit.conditional_effects(categorical=False)


def test_ordinal_mean():
    fit = made("rating ~ x", "cumulative")
    first, second, b = columns(fit, "b_Intercept[1]", "b_Intercept[2]", "b_x")
    found = fit.conditional_effects(categorical=False, int_conditions={"x": [1]})["x"]
    agrees(found, 3 - expit(first - b) - expit(second - b))


@pytest.mark.parametrize(
    "response", ["answer | tree(kind)", "cbind(Hit, Miss, FA, CR)", "cbind(Hit, Miss, FA, CR) | tree(kind)"]
)
def test_each_tree_gives_its_own_probabilities(response):
    data = DATA.copy()
    if response.endswith(") | tree(kind)"):
        data.loc[data.kind == "new", ["Hit", "Miss"]] = data.loc[data.kind == "old", ["FA", "CR"]] = 0
    fit = made(bf(f"{response} ~ 1", "Dn ~ x"), TWO_TREES, data=data)
    a, b, g = columns(fit, "b_Dn_Intercept", "b_Dn_x", "g")
    d = expit(a + b)
    found = fit.conditional_effects(int_conditions={"x": [1]})["x"].sort_values("cats__")
    assert found.cats__.tolist() == ["Hit", "Miss", "FA", "CR"]
    agrees(found, np.hstack([d + (1 - d) * g, (1 - d) * (1 - g), (1 - d) * g, 1 - (1 - d) * g]))
    agrees(fit.conditional_effects(dpar="Do", int_conditions={"x": [1]})["x"], d)


def test_wiener_choice_probability():
    fit = made(bf("y | dec(yes) ~ x", bias=0.5), "wiener")
    a, b, bs = columns(fit, "b_Intercept", "b_x", "bs")
    found = fit.conditional_effects(dpar="p_upper")["x"]
    agrees(found, expit((a + b * found.x.to_numpy()) * bs))


def test_nonlinear():
    priors = prior("normal(0, 1)", nlpar="a") + prior("normal(0, 1)", nlpar="b")
    fit = made(bf("y ~ a * exp(b * x)", "a ~ z", "b ~ 1", nl=True), prior=priors)
    a, az, b = columns(fit, "b_a_Intercept", "b_a_z", "b_b_Intercept")
    effects = fit.conditional_effects()
    assert list(effects) == ["x", "z"]
    agrees(effects["x"], (a + az * DATA.z.mean()) * np.exp(b * effects["x"].x.to_numpy()))
    found = fit.conditional_effects(nlpar="a")["z"]
    agrees(found, a + az * found.z.to_numpy())


def test_smooths_add_up_to_the_predictor():
    fit = made(bf("y ~ s(x, by = f, k = 4)", "sigma ~ s(x, z, k = 6)"))
    smooths = fit.conditional_smooths(resolution=25)
    assert list(smooths) == ["mu: s(x, by = f, k = 4)", "sigma: s(x, z, k = 6)"]
    assert list(fit.conditional_smooths("s(x,z,k=6)", resolution=2)) == list(smooths)[1:]
    cases = zip(smooths.values(), ("mu", "sigma"), ("b_Intercept", "b_sigma_Intercept"), (75, 625), strict=True)
    for found, dpar, intercept, size in cases:
        grid = pd.DataFrame({"z": 0.0, "f": "low", **found})
        whole = fit.posterior_linpred(grid, dpar=dpar).to_numpy().reshape(-1, size)
        agrees(found, whole - columns(fit, intercept)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"effects": "xx"}, "Did you mean 'x'"),
        ({"effects": "x:z:f"}, "third in conditions"),
        ({"effects": 3}, "takes names"),
        ({"effects": "g"}, "re_formula=None"),
        ({"conditions": {"g": 1}}, "re_formula=None"),
        ({"conditions": {"g": 99}, "re_formula": None}, "not one of its levels"),
        ({"conditions": {"f": "hihg"}}, "Did you mean 'high'"),
        ({"conditions": {"x": "a"}}, "holds numbers"),
        ({"int_conditions": {"x": [np.nan]}}, "finite"),
        ({"int_conditions": [1]}, "maps predictors"),
        ({"dpar": "sigam"}, "Did you mean 'sigma'"),
        ({"dpar": "sigma", "method": "posterior_predict"}, "not a response"),
        ({"method": "epred"}, "posterior_epred"),
        ({"categorical": True}, "family with categories"),
        ({"prob": 95}, "between 0 and 1"),
        ({"resolution": 1}, "2 or more"),
    ],
)
def test_mistakes(fit, arguments, message):
    with pytest.raises(ArgumentError, match=message):
        fit.conditional_effects(**arguments)


def test_limits_and_notices(fit):
    with pytest.raises(LimitError):
        fit.conditional_effects("x:z", surface=True, resolution=10_000)
    with pytest.raises(ArgumentError, match="no smooth"):
        fit.conditional_smooths()
    with pytest.raises(ArgumentError, match="no population-level predictor"):
        made("y ~ x").conditional_effects(dpar="sigma")
    bad = replace(fit, diagnostics=replace(fit.diagnostics, divergences=3))
    calls = [bad.conditional_effects, bad.average_predictions, bad.bayes_R2, lambda: bad.hypothesis("x > 0")]
    for call in calls:
        with pytest.warns(ConvergenceWarning):
            call()
