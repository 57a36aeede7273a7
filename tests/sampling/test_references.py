"""Default fits converge, and agree with brms."""

import numpy as np
import pytest

from distreg import brm, loo
from tests import everyday
from tests import rotation as study
from tests.sampling.assorted import MODELS

slow = pytest.mark.slow
high_k = pytest.mark.filterwarnings("ignore:.*Pareto")
ROTATION = [
    "binary1",
    "binary2",
    "time1",
    pytest.param("time2", marks=slow),
    pytest.param("drift1", marks=slow),
]


def assert_elpd(fit, reference):
    if "loo" in reference:
        result = loo(fit)
        assert result.elpd_loo == pytest.approx(
            reference["loo"]["elpd_loo"], abs=6 if result.pareto_k.max() > 0.7 else 3
        )


@high_k
@pytest.mark.parametrize("name", ROTATION)
def test_rotation_models_agree_with_brms(rotation_fit, name):
    fit, reference = rotation_fit(name), study.REFERENCE[name]
    assert fit.diagnostics.ok
    assert len(fit.data) == reference["rows"]
    table = fit.posterior_summary()
    for parameter, theirs in reference["parameters"].items():
        ours = table.loc[parameter]
        error = np.hypot(theirs["mcse"], ours["sd"] / np.sqrt(ours["ess_bulk"]))
        assert abs(ours["mean"] - theirs["mean"]) <= max(0.2 * theirs["sd"], 4 * error), parameter
        assert ours["sd"] == pytest.approx(theirs["sd"], rel=0.2), parameter
    assert_elpd(fit, reference)


@slow
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", study.REFERENCE)
def test_rotation_models_converge_by_default(rotation, name, seed):
    data = rotation if name.startswith("binary") else rotation.dropna()
    assert brm(data=data, seed=seed, **study.arguments(name, reference_priors=False)).diagnostics.ok


@high_k
@pytest.mark.parametrize("name", everyday.REFERENCE)
def test_everyday_models_come_close_to_brms(name):
    fit, reference = brm(*everyday.arguments(name), seed=1), everyday.REFERENCE[name]
    assert fit.diagnostics.ok
    means = fit.draws().mean()
    for parameter, theirs in reference["parameters"].items():
        assert means[parameter] == pytest.approx(theirs["mean"], abs=0.3 * theirs["sd"]), parameter
    for point in reference.get("epred", ()):
        curve = fit.posterior_epred({"times": [point["times"]]})
        assert curve.mean() == pytest.approx(point["mean"], abs=0.5 * point["sd"])
    assert_elpd(fit, reference)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=slow) if name in ("verbagg", "ticks_per_row") else name for name in MODELS],
)
def test_assorted_models_converge_by_default(name):
    assert brm(*MODELS[name](), seed=1).diagnostics.ok
