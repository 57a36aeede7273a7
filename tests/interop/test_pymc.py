import functools
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

from distreg import Model, bf, mpt, prior
from distreg.fit.evaluation import Evaluation
from distreg.interop.pymc_model import render
from distreg.sampling.tuning import Tuner
from tests.interop.cases import CASES, INTERPRETED, model, small
from tests.rotation import arguments

pytestmark = pytest.mark.filterwarnings("error", "ignore:Numba will use object mode")


def rendered(model):
    tuned = Tuner(model.structure).from_scratch()
    return model.structure, tuned, render(model.structure, tuned)


@functools.cache
def case(name):
    return rendered(CASES[name]())


def check_density(tuned, graph, mode=INTERPRETED):
    (x,), logp = graph.value_vars, graph.logp()
    function = pytensor.function([x], [logp, pytensor.grad(logp, x)], mode=mode)
    # As far from the centre as PyMC's jitter goes.
    for point in tuned.center + np.random.default_rng(0).uniform(-1, 1, (3, tuned.center.size)):
        with np.errstate(all="ignore"):
            value, gradient = function(point)
        expected, slope = tuned.density.compiled.gradient(point)
        assert np.isfinite([value, *gradient]).all()
        np.testing.assert_allclose(value, expected, rtol=1e-10)
        np.testing.assert_allclose(gradient, slope, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_density_and_gradient_are_the_samplers(name):
    check_density(*case(name)[1:])


@pytest.mark.slow
def test_drift1_has_the_samplers_density(rotation):
    check_density(*rendered(Model(data=rotation.dropna(), **arguments("drift1")))[1:])


@pytest.mark.slow
def test_a_density_with_a_loop_compiles():
    check_density(*rendered(model("rt | cens(hit) ~ x", "gamma"))[1:], mode="NUMBA")


def test_variables_have_the_names_and_labels_of_the_draws():
    structure, tuned, graph = case("correlated")
    values = dict(zip(structure.layout.names, tuned.density.values(tuned.center), strict=True))
    names = ["b_fmid", "cor_g__x__sigma_Intercept", "r_g"]
    function = pytensor.function([graph["coordinates"]], [graph[name] for name in names], mode=INTERPRETED)
    slope, correlation, effects = function(tuned.center)
    levels, coefs = (graph.coords[dim] for dim in graph.named_vars_to_dims["r_g"])
    assert (levels, coefs) == (("1", "2", "4", "5", "10", "33"), ("Intercept", "x"))
    np.testing.assert_allclose([slope, correlation], [values[name] for name in names[:2]])
    np.testing.assert_allclose(effects, [[values[f"r_g[{i},{j}]"] for j in coefs] for i in levels])
    assert graph.coords["obs"] == tuple(small().index)


@pytest.mark.parametrize("name", ["wall", "tree", "counts"])
def test_each_row_has_its_own_log_likelihood(name):
    structure, tuned, graph = case(name)
    (pointwise,) = graph.logp(graph["y"], sum=False)
    with np.errstate(all="ignore"):
        found = pytensor.function(graph.value_vars, pointwise, mode=INTERPRETED)(tuned.center)
    np.testing.assert_allclose(found, Evaluation.of(structure, tuned.density.values(tuned.center)).log_lik())


@pytest.mark.parametrize("name", ["wall", "ordinal", "counts", "mixture"])
def test_simulated_responses_have_the_expected_mean(name):
    structure, tuned, graph = case(name)
    fixed = pm.do(graph, {"coordinates": tuned.center})
    drawn = pm.draw(fixed["y"], 100, random_seed=1, mode="FAST_COMPILE")
    mean = Evaluation.of(structure, tuned.density.values(tuned.center)).mean()
    if name == "ordinal":
        mean = mean @ np.arange(4)
    error = (drawn[..., 0] if name == "wall" else drawn) - mean
    assert np.abs(error.mean(axis=0) / stats.sem(error, axis=0)).max() < 5
    assert np.abs(error.mean(axis=(0, 1)) / stats.sem(error.mean(axis=1))).max() < 4


def test_pymc_samples_the_exact_posterior():
    y = small()["y"]
    graph = model(bf("y ~ 1", sigma=2), priors=prior("normal(-1, 0.5)", class_="Intercept")).to_pymc()
    precision = len(y) / 4 + 4
    exact = stats.norm((y.sum() / 4 - 4) / precision, precision**-0.5)
    with graph, pytensor.config.change_flags(mode="FAST_COMPILE"):
        tree = pm.sample(300, tune=150, chains=1, nuts_sampler="pymc", random_seed=1, quiet=True)
        pm.compute_log_likelihood(tree, progressbar=False)
        predicted = pm.sample_posterior_predictive(tree, random_seed=1, progressbar=False)
    draws = tree.posterior["b_Intercept"].to_numpy()
    assert draws.mean() == pytest.approx(exact.mean(), abs=0.35 * exact.std())
    assert draws.std() == pytest.approx(exact.std(), rel=0.25)
    np.testing.assert_allclose(tree.log_likelihood["y"], stats.norm.logpdf(y, draws[..., None], 2))
    assert predicted.posterior_predictive["y"].std() == pytest.approx(2, rel=0.03)


@pytest.mark.slow
def test_default_sampler_agrees_with_the_fit():
    fit = CASES["wall"]().fit(seed=1)
    with fit.to_pymc():
        tree = pm.sample(chains=2, random_seed=1, quiet=True)
        pm.compute_log_likelihood(tree, progressbar=False)
        predicted = pm.sample_posterior_predictive(tree.isel(draw=slice(20)), progressbar=False)
    for name in ("b_x", "b_ndt_Intercept", "bs", "sd_g__ndt_Intercept"):
        ours = fit.draws()[name]
        assert tree.posterior[name].mean() == pytest.approx(ours.mean(), abs=0.2 * ours.std())
    assert tree.log_likelihood["y"].shape == (2, 1000, 48)
    assert list(predicted.posterior_predictive["outcome"]) == ["rt", "response"]


def test_a_parameter_may_be_called_like_the_response():
    tree = mpt({"low": "y * obs", "mid": "y * (1 - obs)", "high": "1 - y"})
    graph = model("f ~ 1", tree).to_pymc()
    assert set(graph.named_vars) == {"coordinates", "y", "obs", "y_2"}
    assert graph.named_vars_to_dims["y_2"] == ("obs_2",)


@pytest.mark.slow
def test_exporting_is_silent_in_a_new_process():
    code = "import distreg; m = distreg.Model('y ~ 1', {'y': [1.0, 2, 4]}); m.to_pymc(); m.to_bambi()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout + result.stderr == ""
