import os
import signal
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest
from scipy import stats

from distreg import (
    ArgumentError,
    ConvergenceWarning,
    DistregWarning,
    Model,
    SamplingError,
    bf,
    brm,
    brmsfamily,
    prior,
)
from distreg.sampling import run
from tests.sampling.assorted import MODELS, grouped

DATA = grouped([6] * 8, 1)
FORMULA = "y ~ x + (1 | g)"


def test_a_gaussian_model_with_known_sds_has_its_exact_posterior():
    known = prior("constant(0.7)", class_="sd") + prior("normal(0, 2)") + prior("constant(1.2)", class_="sigma")
    fit = brm("y ~ 0 + Intercept + x + (1 | g)", DATA, prior=known, seed=1, draws=4000)
    design = np.column_stack([np.ones(48), DATA.x, np.eye(8)[DATA.g.cat.codes]])
    covariance = np.linalg.inv(design.T @ design / 1.2**2 + np.diag([2.0**-2] * 2 + [0.7**-2] * 8))
    draws, sd = fit.draws().filter(regex="^(b|r)_"), np.sqrt(np.diag(covariance))
    assert (abs(draws.mean() - covariance @ design.T @ DATA.y / 1.2**2) < 0.04 * sd).all()
    np.testing.assert_allclose(draws.std(), sd, rtol=0.04)


def test_a_seed_fixes_the_draws_whatever_the_cores():
    first, again, other = (brm(FORMULA, DATA, seed=s, cores=c).values for s, c in [(5, 1), (5, 3), (6, 1)])
    np.testing.assert_array_equal(first, again)
    assert not np.isin(other[..., 0], first[..., 0]).any()
    assert not np.isin(first[0, :, 0], first[1, :, 0]).any()


def test_a_user_who_sets_draws_gets_that_many_and_the_truth():
    with pytest.warns(ConvergenceWarning, match="ESS"):
        fit = brm(FORMULA, DATA, chains=2, draws=30, seed=1)
    assert fit.values.shape[:2] == (2, 30)
    assert not fit.diagnostics.ok


def test_chains_run_on_while_ess_falls_short(monkeypatch):
    monkeypatch.setattr(run, "DRAWS", 50)
    fit = brm(FORMULA, DATA, seed=1)
    assert fit.diagnostics.ok
    assert fit.values.shape[1] > 100
    assert "ran on" in fit.diagnostics.notes[-1]


def test_divergences_bring_smaller_steps():
    fit = brm(*MODELS["four_slopes"](), target_accept=0.02, seed=1)
    assert fit.diagnostics.ok
    assert "divergent" in fit.diagnostics.notes[0]
    assert fit.stats["acceptance_rate"].mean() > 0.88


def test_a_model_that_cannot_converge_says_so_within_the_budget(monkeypatch):
    monkeypatch.setattr(run, "DRAWS", 100)
    monkeypatch.setattr(run, "MOST_DRAWS", 200)
    cliff = bf("y ~ a + 1000 * step(a - 0.3)", "a ~ 1", nl=True, sigma=1)
    with pytest.warns(ConvergenceWarning, match="divergent"):
        fit = brm(cliff, {"y": [1.0, 2.0]}, prior=prior("normal(0, 1)", nlpar="a"), chains=2, seed=1)
    assert len([note for note in fit.diagnostics.notes if "warmed up again" in note]) == 3
    assert "not converged" in str(fit.summary())


def test_a_model_with_nothing_unknown_still_predicts():
    fit = brm(bf("y ~ 1", sigma=2), DATA, prior=prior("constant(1)", class_="Intercept"))
    np.testing.assert_allclose(fit.log_lik()[0, 0], stats.norm(1, 2).logpdf(DATA.y))


def test_init_chooses_between_modes():
    model = Model(bf("y ~ a^2", "a ~ 1", nl=True), DATA.assign(y=DATA.y + 25), prior=prior("normal(0, 9)", nlpar="a"))
    for start in (-4, 4):
        assert model.fit(init={"b_a_Intercept": start}, seed=1).values[..., 0].mean() == pytest.approx(
            start * 1.26, 0.05
        )


def test_no_feasible_start_names_the_rows():
    with pytest.raises(SamplingError, match="likelihood of rows 0, 1"):
        brm("count ~ 1", DATA, brmsfamily("poisson", "identity"), prior("constant(-1)", class_="Intercept"))


@pytest.mark.parametrize(
    "options",
    [
        {"chains": 0},
        {"draws": 2.5},
        {"warmup": 0},
        {"seed": -1},
        {"target_accept": 1},
        {"init": 0},
        {"init": {"b": 1}},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        brm(FORMULA, DATA, **options)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_raises_and_leaves_nothing(tmp_path, monkeypatch):
    def interrupted(*args, report, **kwargs):
        def watch(done):
            if done > 500 and not sent.is_set():
                sent.set()
                os.kill(os.getpid(), signal.SIGINT)

        return run_chains(*args, report=watch, **kwargs)

    sent, run_chains = threading.Event(), run.run_chains
    monkeypatch.setattr(run, "run_chains", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            brm(FORMULA, DATA, draws=500_000, file=tmp_path / "fit.nc")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not list(tmp_path.iterdir())
    used = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - used < 0.2, "the chains are still running"


def test_an_unguarded_script_works_and_is_silent(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
        import multiprocessing, sys
        import distreg
        distreg.bf("y ~ x")
        assert not {"pymc", "pytensor", "pandas"} & set(sys.modules)
        multiprocessing.set_start_method("spawn")
        data = {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9, 6.3, 6.8] * 4, "x": list(range(8)) * 4}
        fit = distreg.brm("y ~ x", data, cores=4, seed=1)
        distreg.loo(fit), fit.summary(), fit.posterior_predict()
        import nutpie  # The package still imports after its compiled module has.
        print("done")
        """)
    )
    environment = os.environ | {"DISTREG_CACHE": str(tmp_path / "empty")}
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert (result.stdout, result.stderr) == ("done\n", "")


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    brm(FORMULA, DATA, seed=1, progress=False)
    assert not capsys.readouterr().err
    brm(FORMULA, DATA, seed=1)
    assert "Sampling 4 chains" in capsys.readouterr().err


def test_with_every_weight_zero_the_posterior_is_the_prior():
    priors = prior("normal(3, 2)") + prior("exponential(2)", class_="sd")
    with pytest.warns(DistregWarning, match="no row counts"):
        draws = brm("y | weights(w) ~ x + (x | g)", DATA.assign(w=0), prior=priors, seed=1, draws=2500).draws()
    exact = {
        "b_x": stats.norm(3, 2),
        "sd_g__x": stats.expon(0, 0.5),
        "cor_g__Intercept__x": stats.uniform(-1, 2),
    }
    for name, law in exact.items():
        assert stats.kstest(draws[name], law.cdf).statistic < 0.03


def test_a_bound_far_from_an_intercept_does_not_slow_its_mixing():
    fit = brm(*MODELS["dyestuff"](), prior("normal(1500, 500)", class_="Intercept", lb=0), seed=1)
    assert fit.posterior_summary().ess_bulk["b_Intercept"] > 2500
