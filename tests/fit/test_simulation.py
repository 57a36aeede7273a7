import numpy as np
import pandas as pd
import pytest
from scipy import stats

import distreg
from distreg import ArgumentError, DataError, FormulaError, Model, PriorError, bf, brmsfamily, mpt, prior
from distreg.fit.simulation.prior import prior_values
from distreg.model.supports import correlation_matrix

RNG = np.random.default_rng(0)
DESIGN = pd.DataFrame(
    {
        "x": RNG.normal(2, 1, 240),
        "z": RNG.normal(size=240),
        "g": np.arange(240) % 12,
        "arm": np.where(np.arange(240) % 12 < 6, "a", "b"),
        "dose": np.arange(240) // 60,
    },
    index=np.arange(240) // 2,
)
DATA = DESIGN.assign(y=RNG.lognormal(size=240), rank=RNG.integers(1, 5, 240))
TREE = mpt({"right": "k + (1 - k) * g", "wrong": "(1 - k) * (1 - g)"}, restrictions=["g = 0.25"])
INTERCEPT, SLOPES = prior("normal(0, 1)", class_="Intercept"), prior("normal(0, 0.5)")
SIGMA = prior("exponential(1)", class_="sigma")


def drawn(model, n=4000, slots=None):
    values = prior_values(model.structure, n, np.random.default_rng(1), slots)
    return pd.DataFrame(values, columns=model.structure.layout.names)


def follows(sample, law):
    return stats.kstest(sample, law.cdf).pvalue > 1e-3


def test_numbers_follow_their_priors_within_bounds():
    priors = INTERCEPT + SIGMA + prior("normal(0, 0.5)", lb=-0.2, ub=1)
    draws = drawn(Model("y ~ x", DATA, prior=priors))
    assert follows(draws["Intercept"], stats.norm())
    assert follows(draws["b_x"], stats.truncnorm(-0.4, 2, scale=0.5))
    assert follows(draws["sigma"], stats.expon())
    np.testing.assert_allclose(draws["b_Intercept"] + DATA["x"].mean() * draws["b_x"], draws["Intercept"])


@pytest.mark.parametrize("eta", [0.5, 3])
def test_correlations_are_lkj_and_whiten_the_effects_of_each_stratum(eta):
    draws = drawn(Model("y ~ (x + z | gr(g, by = arm))", DATA, prior=prior(f"lkj({eta})", class_="cor")))
    for arm, level in (("a", 0), ("b", 11)):
        cor, sd = (draws.filter(regex=f"^{kind}_.*arm{arm}$").to_numpy() for kind in ("cor", "sd"))
        assert all(follows(r, stats.beta(eta + 0.5, eta + 0.5, -1, 2)) for r in cor.T)
        z = draws.filter(like=f"r_g[{level},").to_numpy() / sd
        squares = np.einsum("ni,ni->n", z, np.linalg.solve(correlation_matrix(cor, 3), z[..., None])[..., 0])
        assert follows(squares, stats.chi2(3))


def test_simplexes_and_smooths():
    draws = drawn(Model("y ~ mo(dose) + s(x)", DATA, prior=prior("dirichlet(c(1, 2, 3))", class_="simo")))
    assert follows(draws["simo_modose1[2]"], stats.beta(2, 4))
    assert follows(draws["s_sx_1[3]"] / draws["sds_sx_1"], stats.norm())


def test_thresholds_are_their_priors_given_that_they_increase():
    same = drawn(Model("rank ~ 1", DATA, "cumulative", INTERCEPT))
    assert follows(stats.norm.cdf(same["Intercept[1]"]), stats.beta(1, 3))
    other = drawn(Model("rank ~ 1", DATA, "cumulative", INTERCEPT + prior("normal(0, 3)", "Intercept", coef="3")))
    proposed = np.random.default_rng(2).normal(0, [1, 1, 3], (30000, 3))
    kept = proposed[(np.diff(proposed) > 0).all(axis=1)]
    assert all(stats.ks_2samp(other[f"Intercept[{k + 1}]"], kept[:, k]).pvalue > 1e-3 for k in range(3))


def test_a_flat_prior_stands_only_in_the_way_of_what_needs_it():
    model = Model("y ~ x + (1 | g)", DATA, prior=prior("flat()"))
    names = model.structure.layout.names
    draws = drawn(model, slots=[names.index("r_g[3,Intercept]")])
    assert follows(draws["r_g[3,Intercept]"] / draws["sd_g__Intercept"], stats.norm())
    assert draws["b_x"].isna().all()
    with pytest.raises(PriorError, match="flat"):
        drawn(model, slots=[names.index("b_Intercept")])


def test_draws_from_the_prior_predict_but_do_not_pass_for_a_posterior(tmp_path):
    model = Model("y ~ 1", DATA, prior=INTERCEPT + prior("constant(2)", class_="sigma"))
    fit = model.sample_prior(draws=500, seed=1)
    predicted = model.prior_predictive(draws=500, seed=1)
    assert predicted.sizes == {"chain": 4, "draw": 500, "obs": 240}
    assert follows(predicted[..., 0].to_numpy().ravel(), stats.norm(0, np.sqrt(5)))
    assert "prior" in str(fit.summary()).lower()
    assert "posterior" not in fit.idata.children
    fit.save(tmp_path / "prior.nc")
    for refusing in (distreg.loo, distreg.kfold, distreg.bridge_sampler):
        with pytest.raises(ArgumentError, match="sample_prior"):
            refusing(distreg.load(tmp_path / "prior.nc"))


def test_given_values_hold_where_the_predictors_are_zero():
    given = {"b_Intercept": 1, "b_x": 2, "sd_g__Intercept": 3, "sigma": 1e-9, "r_g[4,Intercept]": 50}
    model = Model("y ~ x + (1 | g)", DATA)
    data = model.simulate(given, seed=1)
    true = data.attrs["parameters"]
    effects = np.array([true[f"r_g[{g},Intercept]"] for g in DATA["g"]])
    np.testing.assert_allclose(data["y"], 1 + 2 * DATA["x"] + effects, atol=1e-7)
    assert given.items() <= true.items()
    pd.testing.assert_frame_equal(data.drop(columns="y"), DATA.drop(columns="y"))
    np.testing.assert_allclose(model.simulate(pd.Series(true), seed=2)["y"], data["y"], atol=1e-7)
    assert model.simulate(seed=3).equals(model.simulate(seed=3))
    assert (DATA["y"] > 0).all()


def test_effects_are_drawn_from_the_given_population():
    data = pd.DataFrame({"g": np.arange(4000) // 2, "x": np.arange(4000) % 2, "y": np.arange(4000.0)})
    given = {
        "b_Intercept": 0,
        "sd_g__Intercept": 2,
        "sd_g__x": 0.5,
        "cor_g__Intercept__x": -0.6,
        "sigma": 1e-9,
    }
    y = Model("y ~ (x | g)", data).simulate(given, seed=1)["y"].to_numpy().reshape(-1, 2)
    np.testing.assert_allclose(np.cov(y[:, 0], y[:, 1] - y[:, 0]), [[4, -0.6], [-0.6, 0.25]], rtol=0.12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma": None}, "give a value for sigma"),
        ({"b_X": 1}, "Did you mean 'b_x'"),
        ({"b_x": "1"}, "finite number"),
        ({"b_x": np.nan}, "finite number"),
        ({"sd_g__x": -1}, "sd_g__x = -1"),
        ({"cor_g__Intercept__x": 1.2}, "positive definite"),
        ({"r_g[0,x]": 1}, r"missing: r_g\[0,Intercept\]"),
        ({"Intercept": 0}, "only one of the two"),
    ],
)
def test_bad_values_are_named(change, message):
    given = {
        "b_Intercept": 0,
        "b_x": 1,
        "sd_g__Intercept": 1,
        "sd_g__x": 1,
        "cor_g__Intercept__x": 0,
        "sigma": 1,
    }
    with pytest.raises(ArgumentError, match=message):
        Model("y ~ x + (x | g)", DATA).simulate({k: v for k, v in (given | change).items() if v is not None})


def test_thresholds_must_increase():
    with pytest.raises(ArgumentError, match="must increase"):
        Model("rank ~ 1", DATA, "cumulative").simulate({f"b_Intercept[{k}]": -k for k in (1, 2, 3)})


WIENER = INTERCEPT + prior("lognormal(0, 0.3)", class_="bs") + prior("uniform(0.1, 0.5)", class_="ndt")
KNOWING = prior("beta(2, 2)", class_="k")
WITHOUT_RESPONSE = {
    "gaussian": ("y ~ 1", "gaussian", INTERCEPT + SIGMA, {"b_Intercept": 3, "sigma": 0.5}, lambda d: d.y, 3),
    "logged": (
        "log(y) ~ 1", "gaussian", INTERCEPT + SIGMA, {"b_Intercept": 3, "sigma": 0.5},
        lambda d: np.log(d.y), 3,
    ),
    "wiener": (
        bf("rt | dec(up) ~ 1", bias=0.5), "wiener", WIENER, {"b_Intercept": 1, "bs": 2, "ndt": 0.3},
        lambda d: d.rt + d.up, 1.061594 + 0.8808,
    ),
    "ordinal": (
        "y | thres(2) ~ 1", "cumulative", INTERCEPT, {"b_Intercept[1]": 0, "b_Intercept[2]": np.log(3)},
        lambda d: d.y, 1.75,
    ),
    "categorical": (
        "y ~ 1", brmsfamily("categorical", categories=["u", "v", "w"]),
        [prior("normal(0, 1)", class_="Intercept", dpar=name) for name in ("muv", "muw")],
        {"b_muv_Intercept": 0, "b_muw_Intercept": np.log(6)}, lambda d: d.y == "w", 0.75,
    ),
    "tree": ("y ~ 1", TREE, KNOWING, {"k": 0.6}, lambda d: d.y == "right", 0.7),
    "tree table": ("cbind(wrong, right) | trials(20) ~ 1", TREE, KNOWING, {"k": 0.6}, lambda d: d.right, 14),
    "multinomial": (
        "cbind(u, v) | trials(8) ~ 1", "multinomial", prior("normal(0, 1)", class_="Intercept", dpar="muv"),
        {"b_muv_Intercept": np.log(3)}, lambda d: d.v, 6,
    ),
    "censored": ("y | cens(c) ~ 1", "exponential", INTERCEPT, {"b_Intercept": 0}, lambda d: d.y + d.c, 1),
}  # fmt: skip


@pytest.mark.parametrize("case", WITHOUT_RESPONSE)
def test_simulating_needs_no_response(case):
    formula, family, priors, given, measure, expected = WITHOUT_RESPONSE[case]
    model = Model(formula, {"id": range(2000)}, family, priors)
    sample = measure(model.simulate(given, seed=1))
    assert abs(sample.mean() - expected) < 4 * sample.sem()
    assert Model(formula, model.simulate(seed=1), family, priors).structure.rows.has_outcome
    assert model.prior_predictive(draws=4, seed=1).sizes["obs"] == 2000
    with pytest.raises(DataError, match="nothing to fit"):
        model.fit()


@pytest.mark.parametrize(
    ("left", "forward"),
    [
        ("log10(y + 1)", lambda d: np.log10(d.y + 1)),
        ("-1000 / y", lambda d: -1000 / d.y),
        ("I(y - z)", lambda d: d.y - d.z),
        ("sqrt(y)", lambda d: np.sqrt(d.y)),
        ("scale(log(y))", lambda d: (np.log(d.y) - np.log(DATA.y).mean()) / np.log(DATA.y).std()),
    ],
)
def test_a_transformed_response_is_undone(left, forward):
    data = Model(f"{left} ~ 1", DATA).simulate({"b_Intercept": 2, "sigma": 1e-9}, seed=1)
    np.testing.assert_allclose(forward(data), 2, atol=1e-7)


@pytest.mark.parametrize("left", ["sqrt(y)", "abs(y)", "round(y)"])
def test_a_response_that_cannot_be_undone_is_refused(left):
    with pytest.raises(FormulaError, match="column of its own"):
        Model(f"{left} ~ 1", DATA).simulate({"b_Intercept": -2, "sigma": 0.1}, seed=1)


@pytest.mark.parametrize(
    ("dec", "coding"),
    [("key", ["Lower", "UPPER"]), ("key", [-1, 1]), ("key", [False, True]), ('key == "j"', ["f", "j"])],
)
def test_choices_keep_the_users_coding(dec, coding):
    model = Model(bf(f"y | dec({dec}) ~ 1", bias=0.5), DATA.assign(key=coding * 120), "wiener")
    for drift, expected in zip((-20, 20), coding, strict=True):
        keys = model.simulate({"b_Intercept": drift, "bs": 2, "ndt": 0.3}, seed=1)["key"].tolist()
        assert {repr(key) for key in keys} == {repr(expected)}


def test_ordered_categories_keep_their_type():
    data = DATA.assign(y=pd.Categorical.from_codes(DATA["rank"] - 1, list("dcba"), ordered=True))
    assert Model("y ~ x", data, "cumulative").simulate(seed=1)["y"].dtype == data["y"].dtype
