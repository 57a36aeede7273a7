from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit

from distreg import DistregError, bf, brm, brmsfamily, datasets, mpt, prior
from distreg.fit import evaluation
from distreg.fit.effects import population
from tests.fit.effects.made import TWO_TREES, columns, made, table

pytestmark = pytest.mark.filterwarnings("error")
DATA = table()
X = DATA.x.to_numpy()


@pytest.fixture(scope="module")
def fit():
    return made("yes ~ x + f + (1 | g)", "bernoulli")


def chances(fit, x=X, f=None, groups=True):
    a, b, mid, high = columns(fit, "b_Intercept", "b_x", "b_fmid", "b_fhigh")
    f = DATA.f.to_numpy() if f is None else f
    r = np.hstack(columns(fit, *(f"r_g[{g},Intercept]" for g in DATA.g)))
    return expit(a + b * x + mid * (f == "mid") + high * (f == "high") + r * groups)


@pytest.mark.parametrize("re_formula", [None, "NA"])
def test_draws_are_averaged_before_the_interval(fit, re_formula, monkeypatch):
    monkeypatch.setattr(evaluation, "_CHUNK", 700)
    p = chances(fit, groups=re_formula is None)
    expected = np.column_stack([p[:, DATA.arm == arm].mean(axis=1) for arm in "ab"])
    found = fit.average_predictions(by="arm", re_formula=re_formula)
    assert found.index.tolist() == ["a", "b"]
    assert_allclose(found[["q2.5", "q97.5"]].T, np.quantile(expected, [0.025, 0.975], axis=0))
    assert_allclose(fit.average_predictions("arm", re_formula=re_formula, summary=False), expected)


def test_weights_and_missing_cells(fit):
    data = DATA.assign(site=np.where(DATA.flag, "north", None))
    found = fit.average_predictions(["site"], newdata=data, weights="n", summary=False)
    p = chances(fit)
    assert_allclose(found.T, [np.average(p, axis=1, weights=DATA.n * own) for own in (DATA.flag, ~DATA.flag)])


def test_contrasts(fit):
    low, mid, high = (chances(fit, f=f).mean(axis=1) for f in ("low", "mid", "high"))
    found = fit.average_effects("f", summary=False)
    assert found.columns.tolist() == ["mid - low", "high - low"]
    assert_allclose(found.T, [mid - low, high - low])
    found = fit.average_effects("f", pairwise=True, comparison="ratio", summary=False)
    assert_allclose(found["high / mid"], high / mid)
    found = fit.average_effects("x", [1, 2.5], by="f", summary=False)
    assert_allclose(found["mid", "2.5 - 1"], (chances(fit, 2.5) - chances(fit, 1))[:, DATA.f == "mid"].mean(axis=1))


def test_slope(fit):
    p, (b,) = chances(fit), columns(fit, "b_x")
    assert_allclose(fit.average_effects("x", summary=False)["slope"], (b * p * (1 - p)).mean(axis=1), atol=1e-6)


def test_a_new_group_is_the_same_on_both_sides():
    fit = made("y ~ yes + (1 | g)")
    found = fit.average_effects("yes", newdata={"g": [77]}, allow_new_levels=True, summary=False)
    assert_allclose(found[["1 - 0"]], columns(fit, "b_yes")[0])


def test_population_against_an_integral():
    fit = made("yes ~ x + (1 | g)", "bernoulli", draws=2, sd_g__Intercept=[0, 0.5, 1.5, 3])
    a, b, sd = columns(fit, "b_Intercept", "b_x", "sd_g__Intercept")
    exact = integrate.quad_vec(lambda u: expit(a + 2 * b + sd * u) * stats.norm.pdf(u), -10, 10)[0]
    found = fit.average_predictions(newdata={"x": [2]}, re_formula="population", summary=False)
    assert_allclose(found, exact, atol=1e-4)


@pytest.mark.parametrize("crossed", ["", "+ (1 | h)"])
def test_population_of_correlated_effects_is_lognormal(crossed, monkeypatch):
    monkeypatch.setattr(population, "_DRAWS_AT_ONCE", 7)
    monkeypatch.setattr(population, "_CELLS_AT_ONCE", 5000)
    fit = made(f"k ~ z + (z | g) {crossed}", "poisson", draws=5)
    a, b, s, t, r = columns(fit, "b_Intercept", "b_z", "sd_g__Intercept", "sd_g__z", "cor_g__Intercept__z")
    z = DATA.z.to_numpy()
    variance = s**2 + 2 * r * s * t * z + (t * z) ** 2 + (columns(fit, "sd_h__Intercept")[0] ** 2 if crossed else 0)
    exact = np.exp(a + b * z + variance / 2).mean(axis=1)
    assert_allclose(fit.average_predictions(re_formula="population", summary=False)["k"], exact)


def test_population_by_stratum_and_of_one_parameter():
    fit = made(bf("y ~ 1 + (1 | p | gr(g, by = arm))", "sigma ~ 1 + (1 | p | gr(g, by = arm))"))
    a, *sds = columns(fit, "b_sigma_Intercept", "sd_g__sigma_Intercept:arma", "sd_g__sigma_Intercept:armb")
    found = fit.average_predictions("arm", dpar="sigma", re_formula="population", summary=False)
    assert_allclose(found, np.exp(a + np.hstack(sds) ** 2 / 2))


@pytest.mark.parametrize(("names", "tolerance"), [("ab", 1e-9), ("abc", 1e-4), ("abcd", 5e-3)])
def test_population_of_several_predictors(names, tolerance):
    parts = [f"{name} ~ 1 + (1 | p | g)" for name in names]
    priors = [prior("normal(0, 1)", nlpar=name) for name in names]
    fit = made(bf(f"y ~ exp({' + '.join(names)})", *parts, nl=True), prior=priors, draws=2)
    sd = dict(zip(names, columns(fit, *(f"sd_g__{name}_Intercept" for name in names)), strict=True))
    variance = sum(s**2 for s in sd.values()) + sum(
        2 * sd[u] * sd[v] * columns(fit, f"cor_g__{u}_Intercept__{v}_Intercept")[0] for u, v in combinations(names, 2)
    )
    exact = np.exp(sum(columns(fit, *(f"b_{name}_Intercept" for name in names))) + variance / 2)
    assert_allclose(fit.average_predictions(re_formula="population", summary=False), exact, rtol=tolerance)


@pytest.mark.parametrize(("names", "sd"), [("a", 6), ("abc", 3), ("abcdeq", 1), ("abcdeq", 2)])
def test_population_mean_that_comes_from_the_far_tail(names, sd):
    parts = [f"{name} ~ 1 + (1 | g)" for name in names]
    priors = [prior("normal(0, 1)", nlpar=name) for name in names]
    sds = {f"sd_g__{name}_Intercept": [sd] * 4 for name in names}
    fit = made(bf(f"y ~ exp({' + '.join(names)})", *parts, nl=True), prior=priors, draws=2, **sds)
    exact = np.exp(sum(columns(fit, *(f"b_{name}_Intercept" for name in names))) + len(names) * sd**2 / 2)
    assert_allclose(fit.average_predictions(re_formula="population", summary=False), exact, rtol=2e-3)


def test_population_without_a_mean_is_refused():
    formula = bf("exp(y) ~ 1", "sigma ~ 1 + (1 | g)")
    fit = made(formula, "lognormal", draws=2, sd_g__sigma_Intercept=[0.5] * 4)
    with pytest.raises(DistregError, match="no finite mean"):
        fit.average_predictions(re_formula="population")


def test_population_slope_with_varying_slopes():
    fit = made("k ~ x + (0 + x | g)", "poisson")
    a, b, sd = columns(fit, "b_Intercept", "b_x", "sd_g__x")
    exact = (np.exp(a + b * X + (sd * X) ** 2 / 2) * (b + sd**2 * X)).mean(axis=1)
    found = fit.average_effects("x", re_formula="population", summary=False)
    assert_allclose(found["slope"], exact, rtol=1e-4, atol=1e-5)


def test_a_category_is_averaged_within_its_tree():
    fit = made(bf("answer | tree(kind) ~ 1", "Do ~ x"), TWO_TREES)
    a, b, g = columns(fit, "b_Do_Intercept", "b_Do_x", "g")
    miss = ((1 - expit(a + b * X)) * (1 - g))[:, DATA.kind == "old"].mean(axis=1)
    assert_allclose(fit.average_predictions(summary=False)["Miss"], miss)
    assert fit.average_predictions("kind").index.tolist() == [
        ("new", "FA"),
        ("new", "CR"),
        ("old", "Hit"),
        ("old", "Miss"),
    ]


def test_count_tables_keep_their_totals():
    fit = made("cbind(Hit, FA, CR) ~ f", "multinomial")
    found = fit.average_predictions(summary=False)
    assert_allclose(found.sum(axis=1), (DATA.Hit + DATA.FA + DATA.CR).mean())


def test_published_effect_of_complexity():
    naming = mpt(
        {
            "NR": "1 - a",
            "Neologism": "a*(1-t)*(1-f)*(1-c) + a*t*(1-f)*(1-c)",
            "Formal": "a*(1-t)*(1-f)*c + a*t*(1-f)*c",
            "Mixed": "a*(1-t)*f",
            "Correct": "a*t*f",
        }
    )
    priors = [
        *(prior("normal(0, 1.5)", coef="Intercept", dpar=dpar) for dpar in "af"),
        prior("normal(0, 1)", coef="complexity", dpar="f"),
        prior("normal(0, 1)", class_="sd", dpar="a"),
        *(prior("beta(2, 2)", class_=name) for name in "tc"),
    ]
    formula = bf("answer ~ 1", "a ~ 0 + Intercept + (1 | subj)", "f ~ 0 + Intercept + complexity")
    fit = brm(formula, datasets.load("aphasia"), naming, priors, seed=1, cores=1)
    found = fit.average_effects("complexity", [0, 1], dpar="f").loc["1 - 0"]
    assert_allclose(found[["mean", "q2.5", "q97.5"]], [-0.055, -0.105, -0.007], atol=0.004)


def test_r2(fit, monkeypatch):
    monkeypatch.setattr(evaluation, "_CHUNK", 700)
    p = chances(fit)
    expected = p.var(axis=1) / (p.var(axis=1) + (DATA.yes.to_numpy() - p).var(axis=1))
    assert_allclose(fit.bayes_R2(summary=False)["R2"], expected)
    assert_allclose(fit.bayes_R2().loc["R2", "mean"], expected.mean())


def test_r2_counts_weights_as_repeats_at_any_origin():
    fit = made("y | weights(n) ~ x", data=DATA.assign(y=DATA.y + 1e8), b_Intercept=1e8)
    rows = DATA.iloc[np.arange(len(DATA)).repeat(DATA.n)]
    mean = columns(fit, "b_x")[0] * rows.x.to_numpy()
    expected = mean.var(axis=1) / (mean.var(axis=1) + (rows.y.to_numpy() - mean).var(axis=1))
    assert_allclose(fit.bayes_R2(summary=False)["R2"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("rating ~ x", "cumulative", "categories"),
        ("f ~ x", "categorical", "categories"),
        ("y ~ x", brmsfamily("von_mises"), "angles"),
        ("y | cens(yes) ~ x", "gaussian", "censored"),
    ],
)
def test_r2_without_meaning(formula, family, message):
    with pytest.raises(DistregError, match=message):
        made(formula, family).bayes_R2()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variable": "z"}, "not a predictor"),
        ({"values": [1]}, "two or more"),
        ({"values": [1, 1.0]}, "two or more"),
        ({"values": range(1000), "pairwise": True}, "limit"),
        ({"variable": "f", "values": ["low", "none"]}, "not one of its levels"),
        ({"variable": "g", "re_formula": "population"}, "no levels"),
        ({"comparison": "ratio"}, r"values=\[0, 1\]"),
        ({"comparison": "odds"}, "difference"),
        ({"by": "amr"}, "Did you mean 'arm'"),
        ({"weights": "z"}, "0 or more"),
        ({"newdata": pd.DataFrame({"x": [1.0], "g": [1]})}, "'f'"),
        ({"newdata": DATA.iloc[:0]}, "no rows"),
        ({"ndraw": 5}, "ndraws"),
    ],
)
def test_mistakes(fit, arguments, message):
    with pytest.raises(DistregError, match=message):
        fit.average_effects(**{"variable": "x"} | arguments)


def test_a_step_has_no_slope():
    with pytest.raises(DistregError, match="jumps"):
        made("y ~ I(x > 2)").average_effects("x")


def test_any_column_name():
    fit = made("y ~ self", data=DATA.rename(columns={"x": "self"}))
    assert_allclose(fit.average_effects("self", [0, 1], summary=False), columns(fit, "b_self")[0])
