from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from distreg import ArgumentError, ConvergenceWarning, DistregWarning, bf, loo, mpt, prior
from distreg.compare.psis import psis_loo
from tests.compare.cases import fit, held_out, line, unfitted
from tests.rotation import REFERENCE

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def outlier():
    """The last row is far out in x and in y."""
    x = np.append(np.linspace(-1, 1, 14), 5)
    y = np.append(x[:-1] + np.random.default_rng(1).normal(size=14), -3)
    model, covariance = line(pd.DataFrame({"x": x, "y": y}, index=list("abcdefghijklmnz")))
    return fit(**model), np.array([held_out(y, covariance, [i]) for i in range(15)])


def test_ordinary_rows_are_exact_and_the_outlier_is_named(outlier):
    fitted, exact = outlier
    with pytest.warns(DistregWarning, match=r"1 of 15 rows \(z\).*moment_match=True.*reloo=True"):
        found = fitted.loo()
    assert found.pointwise.to_numpy()[:-1] == pytest.approx(exact[:-1], abs=0.05)
    assert list(found.pareto_k.index) == list(fitted.data.index)
    assert list(found.unreliable) == ["z"]
    assert found.looic == pytest.approx(-2 * found.pointwise.sum())
    text = " ".join(str(found).split())
    assert "Computed from 4000 by 15 log-likelihood matrix. Estimate SE elpd_loo" in text
    assert "MCSE of elpd_loo is NA" in text
    assert "(-Inf, 0.7] (good) 14 93.3%" in text


@pytest.mark.parametrize(("option", "method"), [("moment_match", "moment_match"), ("reloo", "refit")])
def test_the_remedies_give_the_exact_answer(outlier, option, method):
    fitted, exact = outlier
    found = loo(fitted, **{option: True})
    assert found.units.at["z", "method"] == method
    assert found.units.at["z", "influence_k"] > 0.7 > found.pareto_k["z"]
    assert found.pointwise["z"] == pytest.approx(exact[-1], abs=max(0.1, 3 * found.units.at["z", "mcse"]))
    assert found.units.at["z", "mcse"] < 0.5
    assert "All Pareto k estimates are good (k < 0.7)." in str(found)


def test_the_remedies_agree_with_refitting_when_the_sd_is_unknown():
    y = np.append(stats.norm.ppf(np.linspace(0.05, 0.95, 11)), 7.0)
    priors = prior("normal(0, 5)", "Intercept") + prior("exponential(0.5)", "sigma")
    data = pd.DataFrame({"y": y})
    whole = fit("y ~ 1", data, prior=priors)
    mu, sigma = np.linspace(-8, 8, 321)[:, None], np.linspace(0.05, 15, 600)
    each = stats.norm.logpdf(y[:, None, None], mu, sigma)
    joint = each.sum(axis=0) + stats.norm.logpdf(mu, 0, 5) - sigma / 2
    exact = special.logsumexp(joint) - special.logsumexp(joint - each, axis=(1, 2))
    again = fit("y ~ 1", data[:-1], prior=priors, draws=5000).log_lik(data[-1:])
    assert np.log(np.exp(again).mean()) == pytest.approx(exact[-1], abs=0.7)
    assert loo(whole, moment_match=True).pointwise.to_numpy() == pytest.approx(exact, abs=0.2)
    assert loo(whole, reloo=True).pointwise.to_numpy() == pytest.approx(exact, abs=1)


def test_a_row_that_pins_ndt_is_left_to_a_refit():
    y = np.append(0.25, 0.3 + np.exp(-1 + 0.5 * stats.norm.ppf((np.arange(40) + 0.5) / 40)))
    formula = bf("y ~ 1", sigma=0.5)
    priors = prior("constant(-1)", "Intercept") + prior("uniform(0, 0.6)", "ndt")
    fitted = fit(formula, {"y": y}, "shifted_lognormal", priors, target_accept=0.95)
    with pytest.warns(DistregWarning, match=r"Rows 0 pin ndt.*reloo=True"):
        assert loo(fitted, moment_match=True).units.at[0, "method"] == "psis"

    def evidence(rows):
        grid = np.linspace(0, rows.min(), 4001)
        return integrate.trapezoid(stats.lognorm.pdf(rows[:, None], 0.5, grid, np.exp(-1)).prod(axis=0), grid)

    found = loo(fitted, moment_match=True, reloo=True).units.loc[0]
    assert found["method"] == "refit"
    assert found["elpd"] == pytest.approx(np.log(evidence(y) / evidence(y[1:])), abs=4 * found["mcse"])


def test_a_branch_with_fixed_parameters_scores_its_own_probability():
    tree = mpt({"skip": "1 - a", "right": "a*b", "wrong": "a*(1 - b)"}, ["a = 0.8"])
    found = loo(fit("y ~ 1", {"y": ["skip"] * 4 + ["right"] * 12 + ["wrong"] * 6}, tree, prior("beta(1, 1)", "b")))
    assert found.pointwise[[0, 4, 21]].to_numpy() == pytest.approx(np.log([0.2, 0.8 * 12 / 19, 0.8 * 6 / 19]), abs=0.02)
    assert found.pareto_k[0] == 0


def test_chunks_and_repeated_rows_change_nothing(monkeypatch):
    data = pd.DataFrame({"y": [0, 1, 1, 0, 1, 1, 0] * 3, "x": [1.0, 2, 3] * 7}, index=[5] * 21)
    fitted = unfitted("y ~ x", data, "bernoulli")
    monkeypatch.setattr("distreg.compare.loo._CHUNK", 4000)
    monkeypatch.setattr("distreg.compare.loo._BATCH", 3000)
    whole = psis_loo(np.moveaxis(fitted.log_lik().to_numpy(), -1, 0))
    assert loo(fitted).pointwise.to_numpy() == pytest.approx(whole["elpd"], rel=1e-12)


def test_an_unconverged_fit_says_so_in_a_warning_and_in_print():
    with pytest.warns(ConvergenceWarning, match="7 divergent"):
        found = loo(unfitted("y ~ 1", {"y": [0, 1, 1]}, "bernoulli", ok=False))
    assert "not converged" in str(found)


def test_bad_arguments(outlier):
    fitted = outlier[0]
    for call, message in [
        (lambda: loo("fit"), "takes a fitted model"),
        (lambda: loo(fitted, fitted), "use loo_compare"),
        (lambda: loo(fitted, seed=-1), "seed must be"),
        (lambda: loo(fitted, reloo=True, executor=4), "concurrent.futures"),
        (lambda: loo(replace(fitted, is_prior=True)), "sample_prior"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            call()


def test_the_rotation_study_has_the_elpd_of_brms(rotation_fit):
    expected = REFERENCE["binary1"]["loo"]
    found = loo(rotation_fit("binary1"))
    assert found.elpd_loo == pytest.approx(expected["elpd_loo"], abs=1)
