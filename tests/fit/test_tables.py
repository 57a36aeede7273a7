import gc
import weakref
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import distreg
from distreg import ArgumentError, ConvergenceWarning, Model, bf, mpt, prior
from distreg.fit.describe import describe
from distreg.sampling.diagnostics import Diagnostics
from tests.fit.made import made_fit, study

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def fit():
    return made_fit(bf("y ~ x + (x + z | p | g) + (1 | h) + (0 + x | h)", "sigma ~ (1 | p | g)"))


def test_describe_agrees_with_scipy():
    x = np.random.default_rng(0).gamma(2, size=(3, 40, 2))
    flat = x.reshape(-1, 2)
    ends = stats.quantile(flat, np.array([[0.055], [0.945]]))
    plain, robust = describe(x, prob=0.89), describe(x, prob=0.89, robust=True)
    assert list(plain) == ["mean", "sd", "q5.5", "q94.5"]
    assert list(robust) == ["median", "mad", "q5.5", "q94.5"]
    np.testing.assert_allclose(plain.T, [stats.tmean(flat, axis=0), stats.tstd(flat), *ends])
    mad = stats.median_abs_deviation(flat, scale="normal")
    np.testing.assert_allclose(robust.T, [stats.quantile(flat, 0.5), mad, *ends])
    assert describe(np.full((4, 999, 1), 0.1)).iloc[0].tolist() == [0.1, 0, 0.1, 0.1]


@pytest.mark.parametrize("prob", [0, 1, 95, "0.9", None, np.nan])
def test_an_impossible_interval_is_refused(fit, prob):
    with pytest.raises(ArgumentError, match="prob must lie between"):
        fit.summary(prob=prob)


def test_posterior_summary_covers_every_draw_name(fit):
    table, draws = fit.posterior_summary(), fit.draws()
    assert list(table) == ["mean", "sd", "q2.5", "q97.5", "rhat", "ess_bulk", "ess_tail"]
    assert list(table.index) == list(draws)
    np.testing.assert_allclose(table["sd"], draws.std())
    for name in ("b_x", "cor_g__x__sigma_Intercept", "r_g__sigma[c,Intercept]"):
        x = draws[name].unstack("draw").to_numpy()
        ess = array_stats.ess(x), array_stats.ess(x, method="tail", prob=(0.05, 0.95))
        np.testing.assert_allclose(table.loc[name, "rhat":], [array_stats.rhat(x), *ess])


def test_changing_a_result_leaves_the_fit_alone(fit):
    before, values = (str(fit), fit.posterior_summary()), fit.values.copy()
    for table in (
        fit.draws(),
        fit.posterior_summary(),
        fit.fixef(summary=False),
        fit.summary().sections[0].table,
    ):
        table.iloc[:, :] = 0.0
    np.testing.assert_array_equal(fit.values, values)
    assert str(fit) == before[0]
    pd.testing.assert_frame_equal(fit.posterior_summary(), before[1])


def test_remembered_tables_do_not_keep_a_fit_alive():
    fit = made_fit("y ~ x")
    alive = weakref.ref(fit)
    fit.posterior_summary()
    del fit
    gc.collect()
    assert alive() is None


def test_coefficients_follow_from_the_named_draws(fit):
    d = fit.draws()
    assert list(distreg.fixef(fit).index) == ["Intercept", "sigma_Intercept", "x"]
    assert fit.fixef(robust=True).loc["x", "median"] == pytest.approx(d.b_x.median())
    effects, own = distreg.ranef(fit), distreg.coef(fit)
    assert list(effects["h"].columns.unique(0)) == ["Intercept", "x"]
    assert effects["g"]["sigma_Intercept"].loc["e", "sd"] == pytest.approx(d["r_g__sigma[e,Intercept]"].std())
    assert effects["h"]["x"].loc["3", "mean"] == pytest.approx(d["r_h[3,x]"].mean())
    assert own["g"]["x"].loc["b", "q97.5"] == pytest.approx((d.b_x + d["r_g[b,x]"]).quantile(0.975))
    assert own["g"]["z"].loc["b", "mean"] == pytest.approx(d["r_g[b,z]"].mean())
    np.testing.assert_allclose(own["h"]["sigma_Intercept"]["mean"], d.b_sigma_Intercept.mean())
    np.testing.assert_allclose(fit.coef(summary=False)["h"]["x", "0"], d.b_x + d["r_h[0,x]"])


def test_a_level_lowers_its_thresholds_by_its_intercept():
    fit = made_fit("k ~ x + (1 | g)", family="cumulative")
    d, own = fit.draws(), fit.coef(summary=False)["g"]
    assert list(own.columns.unique(0)) == ["Intercept[1]", "Intercept[2]", "Intercept[3]", "x"]
    np.testing.assert_allclose(own["Intercept[2]", "c"], d["b_Intercept[2]"] - d["r_g[c,Intercept]"])


def test_covariances_follow_from_the_named_draws(fit):
    d, found = fit.draws(), distreg.VarCorr(fit, summary=False)
    assert {group: list(parts) for group, parts in found.items()} == {"g": ["sd", "cor", "cov"], "h": ["sd"]}
    for name in d.filter(like="cor_g"):
        _, a, b = name.split("__")
        np.testing.assert_array_equal(found["g"]["cor"][a, b], d[name])
        np.testing.assert_allclose(found["g"]["cov"][b, a], d[name] * d[f"sd_g__{a}"] * d[f"sd_g__{b}"])
    assert fit.VarCorr()["g"]["cov"]["z"].loc["z", "mean"] == pytest.approx((d.sd_g__z**2).mean())


def test_strata_are_uncorrelated_and_sigma_is_the_residual():
    fit = made_fit("y ~ (x | gr(g, by = arm))")
    d, found = fit.draws(), fit.VarCorr()
    cor = found["g"]["cor"].xs("mean", axis=1, level=1)
    assert cor.loc["x:armA", "x:armB"] == 0
    assert cor.loc["x:armB", "Intercept:armB"] == pytest.approx(d["cor_g__Intercept:armB__x:armB"].mean())
    assert found["residual__"]["sd"].loc["sigma", "mean"] == pytest.approx(d.sigma.mean())
    assert made_fit("y ~ x").ranef() == {}


def test_tables_refuse_what_is_no_fit():
    with pytest.raises(ArgumentError, match=r"ranef\(\) takes a fit.*not Model"):
        distreg.ranef(Model("y ~ x", study()))


def test_priors_are_those_of_the_model():
    table = made_fit("y ~ x", prior=prior("normal(0, 3)")).priors
    assert table.set_index("coef").loc["x", ["prior", "source"]].tolist() == ["normal(0, 3)", "user"]


SNAPSHOT = """\
 Family: exgaussian
  Links: mu = identity; sigma = log
Formula: rt ~ s(z, k = 4) + mo(k) + (x | g) + (1 | h)
         sigma ~ x
   Data: (Number of observations: 60)
  Draws: 2 chains, each with warmup = 300; draws = 50;
         total post-warmup draws = 100

Smoothing Spline Hyperparameters:
          Estimate Est.Error l-95% CI u-95% CI Rhat Bulk_ESS Tail_ESS
sds(sz_1)     0.20      0.06     0.11     0.29 1.02       92      112

Multilevel Hyperparameters:
~g (Number of levels: 6)
                 Estimate Est.Error l-95% CI u-95% CI Rhat Bulk_ESS Tail_ESS
sd(Intercept)        0.20      0.06     0.11     0.29 1.00       67      103
sd(x)                0.20      0.06     0.10     0.30 0.99      130      120
cor(Intercept,x)     0.21      0.06     0.11     0.29 1.00      136      118

~h (Number of levels: 5)
              Estimate Est.Error l-95% CI u-95% CI Rhat Bulk_ESS Tail_ESS
sd(Intercept)     0.19      0.06     0.11     0.29 1.02      106       79

Regression Coefficients:
                Estimate Est.Error l-95% CI u-95% CI Rhat Bulk_ESS Tail_ESS
Intercept           0.20      0.06     0.11     0.30 1.02      129       74
sigma_Intercept     0.20      0.06     0.10     0.29 0.99       85      102
sigma_x             0.19      0.06     0.10     0.29 1.00      119      120
sz_1                0.19      0.06     0.11     0.29 1.03      156      120
mok                 0.20      0.05     0.11     0.29 1.02      108      118

Monotonic Simplex Parameters:
        Estimate Est.Error l-95% CI u-95% CI Rhat Bulk_ESS Tail_ESS
mok1[1]     0.21      0.06     0.11     0.29 1.01       97      105
mok1[2]     0.20      0.06     0.10     0.29 1.00       73       78
mok1[3]     0.19      0.06     0.10     0.29 1.00       89      112

Further Distributional Parameters:
     Estimate Est.Error l-95% CI u-95% CI Rhat Bulk_ESS Tail_ESS
beta     0.20      0.06     0.11     0.29 0.99      121       97

The chains ran on.
Warning: The fit has not converged: 3 divergent transitions. Do not rely on its results.
Tighter priors, or a model with fewer weakly identified parameters, usually help."""


def test_the_printed_summary():
    diagnostics = Diagnostics(3, 1.0, 900.0, 900.0, 1.0, notes=("The chains ran on.",))
    formula = bf("rt ~ s(z, k = 4) + mo(k) + (x | g) + (1 | h)", "sigma ~ x")
    fit = made_fit(formula, family="exgaussian", diagnostics=diagnostics)
    assert repr(fit) == str(fit.summary()) == repr(fit.summary()) == SNAPSHOT
    assert "l-80% CI u-80% CI" in str(fit.summary(prob=0.8))
    assert fit.summary(robust=True).sections[-1].table.loc["beta", "Estimate"] == fit.draws().beta.median()
    with pytest.warns(ConvergenceWarning, match="3 divergent"):
        fit.fixef()


@pytest.mark.parametrize(
    ("center", "sd", "printed"),
    [
        (1.234, 0.5, "1.23 0.50"),
        (0.003, 0.5, "0.003 0.50"),
        (0.30123, 0.0021, "0.3012 0.0021"),
        (-4.2e-9, 1.5e-9, "-4.20e-09 1.50e-09"),
        (6.0221e23, 3e20, "6.0221e+23 3.00e+20"),
        (1e-300, 0, "1.00e-300 0.00"),
        (0, 0, "0.00 0.00"),
    ],
)
def test_numbers_of_any_size_can_be_read(center, sd, printed):
    fit = made_fit("y ~ 0 + x")
    values = fit.values.copy()
    values[..., 0] = center + sd * stats.zscore(values[..., 0], axis=None, ddof=1)
    row = next(line for line in str(replace(fit, values=values)).splitlines() if line.startswith("x "))
    assert row.split()[1:3] == printed.split()
    assert sd or row.split()[-3:] == ["NA"] * 3


def test_a_tree_reports_what_it_can_identify():
    data = study().assign(answer=np.array(["yes", "no"])[study().hit])
    with pytest.warns(distreg.DistregWarning):
        fit = made_fit("answer ~ 1", data, mpt({"yes": "a * b", "no": "a * (1 - b) + 1 - a"}))
    assert "Degrees of freedom" in str(fit)
    assert "Not identified: a, b" in str(fit)


def test_names_stay_text_in_html():
    data = study().rename(columns={"g": "<script>"}).assign(f=lambda d: d.f.cat.rename_categories({"mid": "<img>"}))
    fit = made_fit("y ~ f + (1 | `<script>`)", data)
    for html in (fit._repr_html_(), Model.of(fit.structure)._repr_html_()):
        parser, tags, texts = HTMLParser(), set(), []
        parser.handle_starttag, parser.handle_data = lambda tag, _, tags=tags: tags.add(tag), texts.append
        parser.feed(html)
        assert tags <= {"div", "table", "thead", "tbody", "tr", "th", "td", "p", "strong"}
        assert "<script>" in "".join(texts)
        assert "f<img>" in "".join(texts)


def test_a_model_prints_as_equations():
    priors = [
        prior("normal(0, 2)", lb=0),
        prior("normal(1, 3)", class_="Intercept"),
        prior("exponential(1)", class_="sd"),
        prior("normal(0, 1)", class_="Intercept", dpar="sigma"),
        prior("normal(0, 0.5)", class_="sd", dpar="sigma"),
    ]
    formula = bf("y | weights(z) ~ x + offset(log(z)) + (x | g)", "sigma ~ (1 | h)", nu=4)
    assert str(Model(formula, study(), "student", priors)) == EQUATIONS


EQUATIONS = """\
Likelihood:
  y | weights(z) ~ student(mu, sigma, nu)  # 60 rows
              mu = b_Intercept + b_x * x + r_g[g,Intercept] + r_g[g,x] * x + offset(log(z))
      log(sigma) = b_sigma_Intercept + r_h__sigma[h,Intercept]
              nu = 4

Effects:
  (r_g[g,Intercept], r_g[g,x]) ~ multi_normal(0, sd = (sd_g__Intercept, sd_g__x), cor = cor_g)  # 6 levels
       r_h__sigma[h,Intercept] ~ normal(0, sd_h__sigma_Intercept)  # 5 levels

Priors:
                       b_x ~ normal(0, 2) on (0, inf)
  sd_g__Intercept, sd_g__x ~ exponential(1)
                     cor_g ~ lkj(1)  # default
     sd_h__sigma_Intercept ~ normal(0, 0.5) on (0, inf)
                 Intercept ~ normal(1, 3)  # at the means of the columns
           Intercept_sigma ~ normal(0, 1)"""
