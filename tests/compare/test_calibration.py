from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from distreg import ArgumentError, ConvergenceWarning, DataError, Model, bf, calibrate, mpt, prior, recover
from distreg.compare.calibration import simultaneous_band
from distreg.fit.simulation.data import simulated_structure

pytestmark = pytest.mark.filterwarnings("ignore::distreg.ConvergenceWarning")
QUICK = {"chains": 1, "draws": 300, "warmup": 100, "cores": 1}


@pytest.fixture(scope="module")
def normal():
    """A mean with the prior N(0, 1), from 15 values with SD 1: its posterior SD is 1/4."""
    priors = prior("normal(0, 1)", class_="Intercept") + prior("constant(1)", class_="sigma")
    return Model("y ~ 1", {"id": range(15)}, prior=priors)


def test_the_band_is_left_as_often_as_it_says():
    lower, upper = simultaneous_band(200, 100, 0.05)
    counts = np.random.default_rng(0).multinomial(200, np.full(100, 0.01), 40000).cumsum(axis=1)
    assert 0.044 < ((counts < lower) | (counts > upper)).any(axis=1).mean() < 0.053


def test_recovery_matches_the_exact_posterior(normal):
    result = recover(normal, {"b_Intercept": 4}, 25, seed=1, **QUICK)
    row = result.summary().loc["b_Intercept"]
    assert list(result.summary().index) == ["b_Intercept"]
    assert row["sd"] == pytest.approx(0.25, rel=0.05)
    assert row["bias"] == pytest.approx(-0.25, abs=3 * 0.25 / 5)
    assert row["rmse"] == pytest.approx(np.hypot(0.25, 0.242), rel=0.35)
    assert result.plot().axes[0].get_title() == "b_Intercept"


def test_calibration_passes_and_finds_a_shift(normal):
    exact = calibrate(normal, 40, seed=1, **QUICK)
    assert exact.passed
    assert list(exact.ranks) == ["b_Intercept", "log_lik"]
    assert exact.summary().loc["b_Intercept", "correlation"] > 0.9
    shifted = calibrate(normal, 40, seed=1, alter=lambda t: {"b_Intercept": t["b_Intercept"] + 0.5}, **QUICK)
    assert "b_Intercept" in shifted.failed
    assert "FAILED" in repr(shifted)
    assert shifted.ranks["b_Intercept"].mean() < 20
    assert shifted.plot().axes[0].lines[0].get_ydata().max() > 0.4
    assert len(shifted.plot("hist").axes) == 2
    assert len(shifted.plot_estimates().axes) == 1


def test_unconverged_fits_are_counted_and_kept(normal):
    with pytest.warns(ConvergenceWarning, match="3 of 3 fits have not converged"):
        result = calibrate(normal, 3, seed=1, **QUICK | {"draws": 100})
    assert result.unconverged == (0, 1, 2)
    assert len(result.ranks) == 3


def test_results_do_not_depend_on_the_executor():
    distributed = pytest.importorskip("distributed")
    data = pd.DataFrame({"g": np.arange(40) % 5, "y": np.arange(40) % 3 == 0})
    model = Model("y ~ (1 | g)", data, "bernoulli")

    def run(executor):
        result = calibrate(model, 4, executor=executor, seed=1, **QUICK)
        return result.estimates.join(result.ranks, on="simulation")

    with ThreadPoolExecutor(2) as threads:
        threaded = run(threads)
    pd.testing.assert_frame_equal(threaded, run(None))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        pd.testing.assert_frame_equal(threaded, run(client.get_executor()))


def test_simulated_rows_are_not_censored_as_the_old_ones_were():
    structure = Model("y | cens(c) ~ 1", {"y": [1.0, 2, 3], "c": [0, 1, 1]}, "exponential").structure
    simulated = simulated_structure(structure, np.zeros(2), np.random.default_rng(0))
    assert np.isinf(simulated.rows.columns["cens_lower"]).all()


def test_a_simulation_that_fails_is_not_left_out():
    model = Model("y ~ 1", {"y": [1.0, 2, 4]}, "lognormal")
    with pytest.raises(DataError, match="Simulation 0 failed"):
        recover(model, {"b_Intercept": 1e4, "sigma": 1}, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"level": 0.99}, "false alarm"),
        ({"chain": 2}, "Did you mean 'chains'"),
        ({"chains": 1, "draws": 50}, "99 draws"),
        ({"alter": 3}, "function"),
        ({"alter": lambda true: None}, "draw names"),
    ],
)
def test_bad_arguments(normal, arguments, message):
    with pytest.raises(ArgumentError, match=message):
        calibrate(normal, **arguments)


def hierarchical_tree():
    naming = mpt({"none": "1 - a", "right": "a * f", "wrong": "a * (1 - f)"})
    priors = [
        prior("normal(0.5, 0.7)", class_="Intercept", dpar="a"),
        prior("normal(0, 0.7)", class_="sd", dpar="a"),
        prior("beta(2, 2)", class_="f"),
    ]
    formula = bf("cbind(none, right, wrong) | trials(15) ~ 1", "a ~ 1 + (1 | person)")
    return Model(formula, {"person": range(8)}, naming, priors), "b_a_Intercept"


def exgaussian():
    priors = [
        prior("normal(0.6, 0.1)", class_="Intercept"),
        prior("normal(0, 0.05)"),
        prior("lognormal(-2.5, 0.3)", class_="sigma"),
        prior("lognormal(-2, 0.3)", class_="beta"),
    ]
    return Model("rt ~ x", {"x": [-0.5, 0.5] * 20}, "exgaussian", priors), "b_Intercept"


def wiener():
    priors = [
        prior("normal(0.5, 1)", class_="Intercept"),
        prior("lognormal(0.4, 0.25)", class_="bs"),
        prior("lognormal(-1.2, 0.25)", class_="ndt"),
        prior("beta(10, 10)", class_="bias"),
    ]
    return Model("rt | dec(upper) ~ 1", {"trial": range(40)}, "wiener", priors), "b_Intercept"


@pytest.mark.slow
@pytest.mark.parametrize("case", [hierarchical_tree, exgaussian, wiener])
def test_calibration_of_the_main_families(case):
    model, intercept = case()
    options = {"level": 0.01, "chains": 2, "cores": 1}
    exact = calibrate(model, 200, seed=1, **options)
    print(exact, exact.summary(), sep="\n")
    assert exact.passed, exact
    sd = exact.summary().loc[intercept, "sd"]
    shifted = calibrate(model, 200, seed=2, alter=lambda true: {intercept: true[intercept] + sd}, **options)
    print(shifted)
    assert intercept in shifted.failed
