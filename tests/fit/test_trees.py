"""Trees and categorical responses, fitted through the public interface."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import distreg
from benchmarks.designs import crossed_tree
from distreg import DistregError, DistregWarning, Model, bf, brm, datasets, mpt, prior, read_mpt
from distreg.fit.trees.summary import summary_lines
from distreg.model.density import Parts
from distreg.model.rowwise import Rowwise, log_density
from distreg.sampling.tuning import Tuner
from tests.families.mpt.trees import NAMING, THRESHOLD, naming

pytestmark = pytest.mark.filterwarnings("error")

SOURCES = ["EE", "EU", "EN", "UE", "UU", "UN", "NE", "NU", "NN"]
RECOGNITION = "cbind(Hit, Miss, FA, CR) ~ 1"
RECOGNISED = {"Hit": [70], "Miss": [30], "FA": [20], "CR": [80]}


def assert_follows(draws, law):
    """Within about four Monte Carlo errors of 4000 draws."""
    assert draws.mean() == pytest.approx(law.mean(), abs=0.08 * law.std())
    assert draws.std() == pytest.approx(law.std(), rel=0.06)
    assert stats.kstest(draws, law.cdf).statistic < 0.04


def as_trials(table, categories):
    long = table.melt([name for name in table if name not in categories], categories, "answer", "n")
    return long.loc[long.index.repeat(long["n"])].drop(columns="n").reset_index(drop=True)


@pytest.mark.parametrize("family", ["multinomial", "categorical"])
def test_a_dirichlet_prior_gives_the_exact_posterior(family):
    table = pd.DataFrame([[19, 7, 17, 7, 50]], columns=list("abcde"))
    formula, data = "cbind(a, b, c, d, e) ~ 1", table
    if family == "categorical":
        formula, data = "answer ~ 1", as_trials(table, list("abcde"))
    fit = brm(formula, data, family, prior("dirichlet(2)", class_="theta"), seed=1)
    for name, size in zip("abcde", (21, 9, 19, 9, 52), strict=True):
        assert_follows(fit.draws()[f"theta[{name}]"], stats.beta(size, 110 - size))
    assert summary_lines(fit) == []


def test_the_linear_predictors_of_categories_give_their_probabilities():
    family = distreg.brmsfamily("categorical", refcat="Mixed")
    fit = brm("answer ~ complexity", datasets.load("aphasia"), family, seed=1).thin(8)
    eta = fit.posterior_linpred()
    assert (eta.sel(category="Mixed") == 0).all()
    np.testing.assert_allclose(np.exp(eta) / np.exp(eta).sum("category"), fit.posterior_epred())


@pytest.mark.parametrize("layout", ["table", "trials"])
def test_beta_priors_give_the_exact_posteriors(layout):
    formula, data = (
        f"cbind({', '.join(NAMING)}) ~ 1",
        pd.DataFrame([[49, 26, 5, 17, 103]], columns=list(NAMING)),
    )
    if layout == "trials":
        formula, data = "answer ~ 1", as_trials(data, list(NAMING))
    fit = brm(formula, data, mpt(NAMING), [prior("beta(2, 2)", class_=name) for name in "atfc"], seed=1)
    for name, shapes in {"a": (153, 51), "t": (105, 19), "f": (122, 33), "c": (7, 28)}.items():
        assert_follows(fit.draws()[name], stats.beta(*shapes))


@pytest.fixture(scope="module")
def aphasia():
    priors = [
        *(prior("normal(0, 1.5)", coef="Intercept", dpar=name) for name in "af"),
        prior("normal(0, 1)", coef="complexity", dpar="f"),
        prior("normal(0, 1)", class_="sd", dpar="a"),
        *(prior("beta(2, 2)", class_=name) for name in "tc"),
    ]
    formula = bf("answer ~ 1", "a ~ 0 + Intercept + (1 | subj)", "f ~ 0 + Intercept + complexity")
    return brm(formula, datasets.load("aphasia"), mpt(NAMING), priors, seed=1)


@pytest.mark.parametrize(
    ("name", "mean", "sd"),
    [
        ("t", 0.91, 0.02),
        ("c", 0.11, 0.02),
        ("sd_subj__a_Intercept", 0.99, 0.18),
        ("b_a_Intercept", 1.00, 0.21),
        ("b_f_Intercept", 0.25, 0.10),
        ("b_f_complexity", -0.22, 0.10),
    ],
)
def test_the_aphasia_tree_gives_the_published_table(aphasia, name, mean, sd):
    """From Nicenboim, Schad and Vasishth, Introduction to Bayesian Data Analysis for Cognitive Science."""
    draws = aphasia.draws()[name]
    assert draws.mean() == pytest.approx(mean, abs=0.005 + 0.12 * sd)
    assert draws.std() == pytest.approx(sd, abs=0.005 + 0.08 * sd)


def test_summing_equal_rows_leaves_the_log_density_as_it_is(monkeypatch):
    data = datasets.load("aphasia")
    structure = Model(bf("answer ~ 1", "a ~ 1 + (1 | subj)"), data, mpt(NAMING)).structure
    fit = Model.of(structure).fit(seed=1)
    _, counts = Rowwise.of(structure.spec, structure.layout, structure.rows, log_density).distinct()
    assert sorted(counts) == sorted(data.groupby(["subj", "answer"], observed=True).size())

    summed = Tuner(structure).from_draws(fit.values).density
    x = summed.coordinates(fit.values[0, :20])
    monkeypatch.setattr(Rowwise, "distinct", lambda self: (self, np.ones(self.size)))
    separate = type(summed)(Parts(structure), summed.geometry)
    np.testing.assert_allclose(summed.log_density(x), separate.log_density(x), rtol=1e-12)

    draw = fit.draws().iloc[0]
    a = expit(draw["b_a_Intercept"] + draw[[f"r_subj__a[{i},Intercept]" for i in data["subj"]]].to_numpy(float))
    shares = np.array(naming(a, draw["t"], draw["f"], draw["c"]))
    chosen = shares[[list(NAMING).index(answer) for answer in data["answer"]], np.arange(600)]
    np.testing.assert_allclose(fit.log_lik()[0, 0], np.log(chosen))
    assert len(distreg.loo(fit).pointwise) == 600


@pytest.fixture(scope="module")
def arnold(data_file):
    family = read_mpt(data_file("2htsm.eqn"), ["D1 = D2 = D3", "d1 = d2", "a = g"])
    table = pd.read_csv(data_file("arnold2013.csv"))
    trials = as_trials(table, SOURCES).assign(source=lambda data: data["answer"].str[0])
    return (
        brm(f"cbind({', '.join(SOURCES)}) ~ 1 + (1 | p | subject)", table, family, seed=1),
        brm("answer | tree(source) ~ 1 + (1 | p | subject)", trials, family, seed=2),
    )


def test_source_monitoring_converges_to_one_posterior_from_counts_and_from_trials(arnold):
    assert all(fit.diagnostics.ok for fit in arnold)
    table, trials = (fit.draws() for fit in arnold)
    assert list(table) == list(trials)
    assert ((table.mean() - trials.mean()).abs() < 0.2 * table.std()).all()
    np.testing.assert_allclose(table.std(), trials.std(), rtol=0.2)
    assert "Degrees of freedom: 2 " in str(arnold[0].summary())


@pytest.mark.filterwarnings("ignore::distreg.DistregWarning")
def test_counts_and_trials_refuse_to_be_compared(arnold):
    with pytest.raises(DistregError, match=r"rows|count"):
        distreg.loo_compare(*(fit.thin(200) for fit in arnold))


def test_an_order_holds_in_every_draw_even_against_the_data():
    data = {
        "rate": [-1, 0, 1],
        "Hit": [85, 90, 95],
        "Miss": [15, 10, 5],
        "FA": [20, 40, 60],
        "CR": [80, 60, 40],
    }
    free, ordered = (
        brm(bf(RECOGNITION, "g ~ rate"), data, mpt(THRESHOLD, restrictions), seed=1)
        for restrictions in (None, "Do < Dn")
    )
    assert (free.draws()["Do"] > free.draws()["Dn"]).mean() > 0.95
    old, new = (ordered.posterior_epred(dpar=name) for name in ("Do", "Dn"))
    assert (old < new).all()
    assert "Ordered: Do = Do_over_Dn * Dn" in summary_lines(ordered)
    assert "Not identified" not in str(free.summary())


def test_equal_and_constant_parameters_reach_the_fit():
    fit = brm(RECOGNITION, RECOGNISED, mpt(THRESHOLD, ["Do = Dn", "g = .5"]), prior("beta(1, 1)", "Dn"), seed=1)
    # Both trees then have a right answer with the chance (1 + D) / 2.
    assert_follows((1 + fit.draws()["Do"]) / 2, stats.beta(151, 51))
    assert fit.tree_parameters().xs("median person", level="estimand")["mean"]["g"] == 0.5


def test_an_unidentified_tree_warns_and_says_so_in_its_summary():
    with pytest.warns(DistregWarning, match="not identified: other values of Do, g, Dn"):
        fit = brm(RECOGNITION, RECOGNISED, mpt(THRESHOLD), seed=1)
    assert "Not identified: Do, g, Dn" in str(fit.summary())


def test_source_monitoring_with_only_equal_detection_warns(data_file):
    family = read_mpt(data_file("2htsm.eqn"), "D1 = D2 = D3")
    with pytest.warns(DistregWarning, match="other values of d1, a, d2 fit"):
        Model(f"cbind({', '.join(SOURCES)}) ~ 1", pd.read_csv(data_file("arnold2013.csv")), family)


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        (bf(RECOGNITION, "g ~ rate"), None),
        (bf(RECOGNITION, "g ~ mo(rate)"), None),
        (bf(RECOGNITION, "g ~ s(rate, k = 4)"), None),
        (bf(RECOGNITION, g=0.5), None),
        (RECOGNITION, prior("constant(0.5)", "g")),
        (bf(RECOGNITION, "g ~ 1"), prior("constant(0)", "Intercept", dpar="g")),
    ],
)
def test_what_identifies_the_threshold_model_silences_the_warning(formula, priors):
    data = pd.DataFrame(RECOGNISED).loc[[0] * 6].assign(rate=range(6))
    with pytest.warns(DistregWarning, match="not identified"):
        Model(RECOGNITION, data, mpt(THRESHOLD))
    Model(formula, data, mpt(THRESHOLD), priors)


@pytest.mark.slow
def test_a_crossed_tree_converges_and_recovers_its_parameters():
    fit = brm(*crossed_tree(1), seed=1)
    assert fit.diagnostics.ok
    draws = fit.draws()
    for name, intercept in zip("atfc", (1.2, 1.0, 0.5, -0.5), strict=True):
        for prefix, truth in {"b_": intercept, "sd_person__": 0.8, "sd_item__": 0.5}.items():
            own = draws[f"{prefix}{name}_Intercept"]
            assert own.mean() == pytest.approx(truth, abs=3.5 * own.std())
    assert fit.tree_fit(ndraws=200, seed=1)[["T1_p", "T2_p"]].gt(0.02).all(axis=None)
