import warnings

import numpy as np
import pandas as pd
import pytest

from distreg import DistregWarning, bf, brm, brmsfamily
from distreg.fit.pinning import pinning_rows

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def trials():
    x = {"mu": 1.0, "bs": 1.5, "ndt": 0.4, "bias": 0.5, "sv": 0.0, "lapse": 0.0}
    drawn = brmsfamily("wiener").sample(np.random.default_rng(1), x, (1000,))
    return pd.DataFrame({"rt": drawn["y"], "upper": drawn["dec"]}).rename(index="t{}".format)


def with_slip(trials):
    return trials.assign(rt=trials.rt.mask(trials.index == "t17", 0.15))


def test_clean_trials_stay_silent(trials):
    fit = brm("rt | dec(upper) ~ 1", trials, "wiener", seed=1, cores=1)
    assert fit.draws().ndt.mean() == pytest.approx(0.4, abs=0.02)


def test_a_slip_is_named_and_the_lapse_mixture_absorbs_it(trials):
    with pytest.warns(DistregWarning, match=r'Row t17 \(0.15\) pins ndt.*bf\(\.\.\., "lapse ~ 1"\)'):
        pinned = brm("rt | dec(upper) ~ 1", with_slip(trials), "wiener", seed=1, cores=1)
    assert pinned.draws().ndt.max() < 0.15
    mended = pinned.update(bf("rt | dec(upper) ~ 1", "lapse ~ 1"), cores=1)
    assert mended.draws().ndt.mean() == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize(("ndt", "slips"), [("1", 10), ("(1 | id)", 1), ("0 + id", 1), ("(1 | id)", 0)])
def test_slips_are_found_where_the_fit_gives_way_to_them(trials, ndt, slips):
    data = trials.assign(id=list("abcdefghij") * 100)
    data.iloc[:slips, 0] = np.linspace(0.13, 0.17, slips)
    formula = bf("rt | dec(upper) ~ 1", f"ndt ~ {ndt}")
    with warnings.catch_warnings(action="ignore", category=DistregWarning):  # A short run is enough here.
        fit = brm(formula, data, "wiener", seed=1, cores=1, chains=1, draws=100)
    assert list(pinning_rows(fit).get("ndt", [])) == list(range(slips))


def test_a_weight_does_not_make_a_trial_a_slip(trials):
    fit = brm("rt | dec(upper) + weights(w) ~ 1", trials[:100].assign(w=20), "wiener", seed=1, cores=1)
    assert fit.draws().ndt.mean() == pytest.approx(0.4, abs=0.05)


@pytest.mark.slow
def test_the_rotation_study_has_no_slips(rotation_fit):
    assert pinning_rows(rotation_fit("drift1")) == {}
