from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from distreg import (
    ArgumentError,
    ConvergenceWarning,
    DataError,
    DistregWarning,
    bf,
    kfold,
    loo,
    loo_compare,
    prior,
    read_mpt,
)
from distreg.compare.refitting import guide_of
from distreg.compare.scoring import make_units, score
from tests.compare.cases import fit, held_out, line, same

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def regression():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.normal(size=18), "g": list("cab") * 6}, index=range(100, 118))
    model, covariance = line(data.assign(y=data.x + rng.normal(size=18)))
    fitted = fit(**model)
    return fitted, covariance, fitted.kfold(3)


def test_rows_have_their_exact_scores(regression):
    fitted, covariance, found = regression
    folds = found.folds.to_numpy()
    exact = [held_out(fitted.data.y, covariance, [i], np.flatnonzero(folds == folds[i])) for i in range(18)]
    assert list(np.bincount(folds)) == [0, 6, 6, 6]
    assert list(found.pointwise.index) == list(fitted.data.index)
    assert found.pointwise.to_numpy() == pytest.approx(exact, abs=0.1)
    assert found.se == pytest.approx(np.sqrt(18) * np.std(exact, ddof=1), rel=0.05)
    assert str(found).startswith("Based on 3-fold cross-validation of 18 rows.")


def test_a_model_without_group_effects_scores_groups_jointly(regression):
    fitted, covariance, by_row = regression
    found = kfold(fitted, group="g")
    exact = {g: held_out(fitted.data.y, covariance, np.flatnonzero(fitted.data.g == g)) for g in "abc"}
    assert found.pointwise.to_dict() == pytest.approx(exact, abs=0.15)
    for other, message in [
        (found, "different groups .single rows against levels of g"),
        (kfold(fitted, folds="g"), "different folds"),
        (loo(fitted), "one is scored by kfold and the other by loo"),
    ]:
        with pytest.raises(DataError, match=message):
            loo_compare(by_row, other)


def test_new_people_with_hundreds_of_trials_have_their_exact_scores():
    """Correlated effects of people, sessions nested in them, and crossed items, all with known SDs."""
    rng, trials = np.random.default_rng(3), 200
    data = pd.DataFrame(
        {
            "person": np.repeat(list("dcbafe"), trials),
            "session": np.tile(np.repeat(list("st"), trials // 2), 6),
            "item": np.tile(list("uvwxy"), 6 * trials // 5),
            "x": rng.normal(size=6 * trials),
        }
    )
    design = np.column_stack([np.ones(len(data)), data.x])
    covariance = (
        4 * design @ design.T
        + same(data.person) * (design @ [[1, 0.25], [0.25, 0.25]] @ design.T)
        + 0.25 * same(data.person + data.session)
        + 0.25 * same(data["item"])
        + np.eye(len(data))
    )
    data["y"] = np.linalg.cholesky(covariance) @ rng.normal(size=len(data))
    priors = [
        prior("normal(0, 2)"),
        prior("constant(0.5)", "sd"),
        prior("constant(1)", "sd", "Intercept", "person"),
        prior("constant(0.5)", "cor"),
    ]
    formula = bf("y ~ 0 + Intercept + x + (1 + x | person) + (1 | person:session) + (1 | item)", sigma=1)
    found = kfold(fit(formula, data, prior=priors), 2, group="person")

    def log_density(rows):
        factor = np.linalg.cholesky(covariance[np.ix_(rows, rows)])
        return stats.norm.logpdf(np.linalg.solve(factor, data.y[rows])).sum() - np.log(np.diag(factor)).sum()

    exact = {}
    for person, fold in found.units["fold"].items():
        kept = found.folds != fold
        exact[person] = log_density(kept | (data.person == person)) - log_density(kept)
    assert found.pointwise.to_dict() == pytest.approx(exact, abs=0.12)
    assert found.se == pytest.approx(np.sqrt(6) * np.std(list(exact.values()), ddof=1), rel=0.02)


def test_the_integral_over_a_skewed_likelihood_is_that_of_quadrature():
    hits = np.array([0, 3, 150, 260, 420, 499, 500])
    data = pd.DataFrame({"hits": hits, "person": list("abcdefg")})
    fitted = fit("hits | trials(500) ~ 1 + (1 | person)", data, "binomial")
    values, names = fitted.thin(1000).values, fitted.structure.layout.names
    mean, sd = (values[..., names.index(name)].reshape(-1, 1) for name in ("b_Intercept", "sd_person__Intercept"))
    eta, step = np.linspace(-150, 150, 15_001, retstep=True)
    population = stats.norm.pdf(eta, mean, sd).mean(axis=0) * step
    exact = np.log(stats.binom.pmf(hits[:, None], 500, special.expit(eta)) @ population)
    units = make_units(fitted.structure, np.arange(7))
    found = score(fitted.structure, units, values, guide_of(fitted), np.random.default_rng(0))
    assert found[:, 0] == pytest.approx(exact, abs=0.06)


def test_threads_give_the_same_result_and_folds_can_be_passed_on(regression):
    fitted, _, expected = regression
    with ThreadPoolExecutor(2) as executor:
        found = kfold(fitted, folds=expected.folds[::-1], executor=executor)
    assert found.pointwise.equals(expected.pointwise)
    table = loo_compare(found, expected)
    assert list(table.elpd_diff) == [0, 0]
    assert table.elpd_kfold.iloc[0] == expected.elpd_kfold


@pytest.mark.filterwarnings("default")
def test_a_dask_cluster_gives_the_same_result(regression):
    from distributed import Client, LocalCluster

    fitted, _, expected = regression
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster, Client(cluster) as client:
        found = kfold(fitted, 3, executor=client.get_executor())
    assert found.pointwise.equals(expected.pointwise)


def test_unconverged_refits_are_named(regression):
    fitted = regression[0]
    with pytest.warns(ConvergenceWarning, match="refit without fold 1 has not converged.*without fold 2"):
        found = kfold(replace(fitted, settings=replace(fitted.settings, draws=30)), 2)
    assert "not converged" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"K": 1}, "K must be a whole number, 2 or more"),
        ({"K": 19}, "more than the 18 rows"),
        ({"K": 4, "group": "g"}, "more than the 3 levels of g"),
        ({"group": "G"}, "Did you mean 'g'"),
        ({"folds": [1, 2]}, "each of the 18 rows"),
        ({"folds": [1] * 18}, "one fold"),
        ({"folds": [1, 2] * 8 + [1, None]}, "missing in rows 117"),
        ({"folds": "g", "K": 2}, "Leave K out"),
        ({"folds": [1, 2] * 9, "group": "g"}, "splits these levels of g: a, b, c"),
    ],
)
def test_bad_arguments(regression, options, message):
    with pytest.raises(ArgumentError, match=message):
        kfold(regression[0], **options)


@pytest.fixture(scope="module")
def source_monitoring(data_file):
    family = read_mpt(data_file("2htsm.eqn"), ["D1 = D2 = D3", "d1 = d2", "a = g"])
    data = pd.read_csv(data_file("arnold2013.csv")).query("group == 'encoding'")
    counts = "cbind(EE, EU, EN, UE, UU, UN, NE, NU, NN)"
    return lambda rhs: fit(f"{counts} ~ {rhs}", data, family)


def test_loo_of_a_count_table_points_to_kfold_by_person(source_monitoring):
    with pytest.warns(DistregWarning, match=r"kfold\(fit, group='subject'\)"):
        loo(source_monitoring("1 + (1 | p | subject)"))


@pytest.mark.slow
def test_new_people_in_a_count_table_are_better_predicted_if_people_vary(source_monitoring):
    varying, pooled = source_monitoring("1 + (1 | p | subject)"), source_monitoring("1")
    table = loo_compare(pooled=kfold(pooled, 2, group="subject"), varying=kfold(varying, 2, group="subject"))
    assert table.elpd_diff["pooled"] < -2 * table.se_diff["pooled"] < 0


def test_a_group_can_be_a_combination_of_columns(regression):
    fitted = regression[0]
    structure = replace(fitted.structure, data=fitted.data.assign(h=["u"] * 9 + ["v"] * 9))
    found = kfold(replace(fitted, structure=structure), folds="h", group=["g", "h"])
    assert list(found.pointwise.index) == [(g, h) for g in "abc" for h in "uv"]
    assert list(found.units["fold"]) == [1, 2] * 3
