from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, ndtr

from distreg import ArgumentError, ConvergenceWarning, DataError, bf, mpt, nlf, prior
from tests.families.mpt.trees import NAMING
from tests.fit.made import made_up

pytestmark = pytest.mark.filterwarnings("error")

MEDIAN, MEAN = "median person", "population mean"
rng = np.random.default_rng(1)
DATA = pd.DataFrame(
    {
        "subj": np.repeat(np.arange(6), 10),
        "item": np.tile(np.arange(10), 6),
        "group": np.repeat(["old"] * 2 + ["young"] * 4, 10),
        "speed": np.tile(["fast", "slow"], 30),
        "x": rng.normal(3, 1, 60),
        "answer": rng.choice(list(NAMING), 60),
    }
)


def table_of(fit, *arguments, **options):
    return fit.tree_parameters(*arguments, summary=False, **options).to_dict("records")


def logistic_mean(mean, sd):
    return stats.norm(mean, sd).expect(expit)


def test_crossed_effects_and_correlated_slopes_are_integrated_out():
    formula = bf("answer ~ 1", "a ~ speed + x + (1 + speed | subj) + (1 | item)")
    fit, draws = made_up(formula, DATA, mpt(NAMING, ["t = f", "c = 0.25"]))
    x = fit.tree_parameters().index.get_level_values("x")[0]
    assert x == pytest.approx(DATA["x"].mean())
    for found, v in zip(table_of(fit), draws, strict=True):
        first, second = v["sd_subj__a_Intercept"], v["sd_subj__a_speedslow"]
        cor = v["cor_subj__a_Intercept__a_speedslow"]
        variance = first**2 + second**2 + 2 * cor * first * second + v["sd_item__a_Intercept"] ** 2
        eta = v["b_a_Intercept"] + v["b_a_speedslow"] + v["b_a_x"] * x
        assert found["a", MEDIAN, "slow", x] == pytest.approx(expit(eta))
        assert found["a", MEAN, "slow", x] == pytest.approx(logistic_mean(eta, variance**0.5), abs=1e-7)
        assert found["f", MEAN, "fast", x] == found["t", MEDIAN, "slow", x] == v["t"]
        assert found["c", MEAN, "fast", x] == 0.25


def test_a_probit_mean_has_its_closed_form_in_each_stratum():
    fit, draws = made_up("answer ~ 1 + (1 | p | gr(subj, by = group))", DATA, mpt(NAMING, link="probit"))
    for found, v in zip(table_of(fit), draws, strict=True):
        for group in ("old", "young"):
            exact = ndtr(v["b_f_Intercept"] / np.hypot(1, v[f"sd_subj__f_Intercept:group{group}"]))
            assert found["f", MEAN, group] == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize(("order", "tolerance"), [("t < a", 1e-4), ("f < t < a", 1e-3)])
def test_the_mean_of_an_ordered_parameter_respects_the_correlations(order, tolerance):
    fit, draws = made_up("answer ~ 1 + (1 | p | subj)", DATA, mpt(NAMING, order), sd=(1.0, 2.0))
    name, factors = order[0], [p.name for p in fit.family.parameters if p.name == "a" or "_over_" in p.name]
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    z = np.reshape(np.meshgrid(*[nodes] * len(factors)), (len(factors), -1))
    weights = np.prod(np.meshgrid(*[weights / weights.sum()] * len(factors)), axis=0).ravel()
    for found, v in zip(table_of(fit), draws, strict=True):
        cor = np.eye(len(factors))
        for j, i in zip(*np.triu_indices(len(factors), 1), strict=True):
            cor[i, j] = cor[j, i] = v[f"cor_subj__{factors[j]}_Intercept__{factors[i]}_Intercept"]
        b, sd = (np.array([[v[f"{kind}{p}_Intercept"]] for p in factors]) for kind in ("b_", "sd_subj__"))
        exact = expit(b + sd * np.linalg.cholesky(cor) @ z).prod(axis=0) @ weights
        assert found[name, MEAN] == pytest.approx(exact, abs=tolerance)
        assert found[name, MEDIAN] == pytest.approx(expit(b).prod())


def test_a_non_linear_parameter_is_integrated_too():
    formula = bf("answer ~ 1", "k ~ 1 + (1 | subj)") + nlf("a ~ k * x")
    fit, draws = made_up(formula, DATA, mpt(NAMING), prior("normal(0, 1)", nlpar="k"))
    for found, v in zip(table_of(fit, newdata={"x": [0.5, 2.0]}), draws, strict=True):
        exact = logistic_mean(2 * v["b_k_Intercept"], 2 * v["sd_subj__k_Intercept"])
        assert found["a", MEAN, 2.0] == pytest.approx(exact, abs=1e-7)


@pytest.fixture(scope="module")
def factorial():
    return made_up(bf("answer ~ 1", "a ~ group + speed + (1 | subj) + (1 | item)"), DATA, mpt(NAMING))


def test_by_averages_over_the_factors_that_it_leaves_out(factorial):
    for coarse, fine in zip(table_of(factorial[0], "speed"), table_of(factorial[0]), strict=True):
        mixed = fine["a", MEAN, "old", "slow"] / 3 + fine["a", MEAN, "young", "slow"] * 2 / 3
        assert coarse["a", MEAN, "slow"] == pytest.approx(mixed)


def test_a_person_keeps_their_own_effects(factorial):
    fit, draws = factorial
    given = table_of(fit, newdata=DATA.iloc[[50]].drop(columns=["item", "answer"]))
    for found, same, v in zip(table_of(fit, ["subj", "speed"]), given, draws, strict=True):
        eta = v["b_a_Intercept"] + v["b_a_groupyoung"] + v["r_subj__a[5,Intercept]"]
        assert found["a", MEDIAN, 5, "fast"] == pytest.approx(expit(eta))
        assert found["a", MEAN, 5, "fast"] == pytest.approx(logistic_mean(eta, v["sd_item__a_Intercept"]))
        assert same["a", MEAN, "young", "fast", 5] == found["a", MEAN, 5, "fast"]


def test_a_nested_person_has_the_effects_of_their_group_too():
    fit, draws = made_up(bf("answer ~ 1", "a ~ (1 | group / subj)"), DATA, mpt(NAMING))
    for found, v in zip(table_of(fit, "subj"), draws, strict=True):
        eta = v["b_a_Intercept"] + v["r_group__a[old,Intercept]"] + v["r_group:subj__a[old_1,Intercept]"]
        assert found["a", MEAN, 1] == pytest.approx(expit(eta))
    with pytest.raises(ArgumentError, match="only as part of group:subj"):
        fit.tree_parameters(newdata={"subj": [1]})


def test_numbers_that_a_formula_treats_as_levels_are_conditions():
    data = DATA.assign(block=np.arange(60) % 12)
    fit, _ = made_up(bf("answer ~ 1", "a ~ factor(block)"), data, mpt(NAMING))
    assert list(fit.tree_parameters().loc["a", MEAN].index) == list(range(12))


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"by": "sped"}, ArgumentError, "Did you mean 'speed'"),
        ({"by": 3}, ArgumentError, "must name a column"),
        ({"by": "speed", "newdata": DATA}, ArgumentError, "only one"),
        ({"newdata": DATA.assign(subj=99)}, DataError, "not seen these levels of subj: 99"),
        ({"prob": 95}, ArgumentError, "prob must"),
    ],
)
def test_mistakes(factorial, options, kind, message):
    with pytest.raises(kind, match=message):
        factorial[0].tree_parameters(**options)


@pytest.mark.parametrize("method", ["tree_parameters", "tree_fit", "tree_counts"])
def test_other_families_are_refused_and_unconverged_fits_say_so(method):
    with pytest.raises(ArgumentError, match="for processing trees"):
        getattr(made_up("answer ~ 1", DATA, "categorical")[0], method)()
    fit, _ = made_up("answer ~ 1", DATA, mpt(NAMING))
    with pytest.warns(ConvergenceWarning):
        getattr(replace(fit, diagnostics=replace(fit.diagnostics, divergences=1)), method)()
