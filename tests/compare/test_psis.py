import json
from pathlib import Path

import numpy as np
import pytest
from arviz_stats.base import array_stats

from distreg.compare.psis import k_threshold, psis_loo, smoothed_weights
from distreg.compare.ranking import _stack
from distreg.compare.results import total_se
from distreg.sampling.mixing import relative_efficiency
from tests.compare.cases import log_likelihoods

R = json.loads((Path(__file__).parents[1] / "reference/loo.json").read_text())
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", ["elpd", "mcse", "k", "ess", "r_eff"])
def test_each_row_has_the_numbers_of_r(name):
    assert psis_loo(log_likelihoods())[name] == pytest.approx(R[name], rel=1e-8)


def test_the_totals_are_those_of_r():
    found = psis_loo(log_likelihoods())
    p = found["lpd"] - found["elpd"]
    totals = [found["elpd"].sum(), p.sum(), total_se(found["elpd"]), total_se(p)]
    assert totals == pytest.approx(R["totals"], rel=1e-8)
    assert [k_threshold(100), k_threshold(1000), k_threshold(4000)] == pytest.approx([0.5, 2 / 3, 0.7])


def test_stacking_gives_the_weights_of_r():
    assert _stack(np.exp(R["stacked"])) == pytest.approx(R["stacking"], abs=2e-3)


@pytest.mark.parametrize("df", [2, 5, 50])
@pytest.mark.parametrize("r_eff", [0.25, 1.0])
def test_the_weights_are_those_of_arviz(df, r_eff):
    # ArviZ rounds the length of the tail down, and R up. With 3600 draws it is whole.
    log_ratios = np.log(np.abs(np.random.default_rng(df).standard_t(df, 3600)))
    log_weights, k = array_stats.psislw(-log_ratios, r_eff=r_eff)
    found = smoothed_weights(log_ratios, r_eff)
    assert found[0] == pytest.approx(np.exp(log_weights), rel=1e-9)
    assert found[1] == pytest.approx(k, rel=1e-9)


@pytest.mark.parametrize("chains", [1, 4])
def test_the_relative_efficiency_is_that_of_arviz(chains):
    x = np.exp(log_likelihoods())[:, :chains]
    expected = array_stats.ess(x, chain_axis=1, draw_axis=2, method="mean") / x[0].size
    assert relative_efficiency(x) == pytest.approx(expected, rel=1e-9)


def test_odd_rows_are_scored_rightly_and_leave_the_others_alone():
    log_lik = log_likelihoods()
    log_lik[0], log_lik[1, 2, 7], log_lik[2] = -1.5, -np.inf, -np.inf
    log_lik[3] = -2 + 1e-15 * np.sign(log_lik[3] - np.median(log_lik[3]))
    log_lik[4, 0, 0] = -5000
    found = psis_loo(log_lik)
    assert found["elpd"][:4] == pytest.approx([-1.5, -np.inf, -np.inf, -2])
    assert found["lpd"][[0, 2, 3]] == pytest.approx([-1.5, -np.inf, -2])
    assert list(found["k"][:5]) == [0, np.inf, np.inf, 0, np.inf]
    assert found["elpd"][4] == pytest.approx(-5000 + np.log(log_lik[0].size))
    assert found["elpd"][5:] == pytest.approx(R["elpd"][5:], rel=1e-8)


def test_too_few_draws_for_a_tail_are_unreliable():
    assert np.isinf(psis_loo(log_likelihoods()[:, :1, :8])["k"]).all()
