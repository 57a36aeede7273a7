import numpy as np
import pytest
import scipy.signal
from arviz_stats.base import array_stats

from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.mixing import ess_bulk, ess_tail, rhat


@pytest.mark.parametrize("shape", [(4, 1000, 60), (3, 51, 4), (2, 200, 9)])
def test_rhat_and_ess_are_arvizs(shape):
    rng = np.random.default_rng(0)
    draws = rng.standard_t(3, shape) * rng.uniform(0.5, 2, (shape[0], 1, shape[2]))
    draws += rng.normal(0, 0.2, (shape[0], 1, shape[2]))
    draws[:, 1::3] = draws[:, :-1:3]  # Rejected proposals leave ties.
    draws[..., ::2] = scipy.signal.lfilter([1], [1, -0.9], draws[..., ::2], axis=1)
    axes = {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(rhat(draws), array_stats.rhat(draws, **axes), rtol=1e-12)
    np.testing.assert_allclose(ess_bulk(draws), array_stats.ess(draws, method="bulk", **axes), rtol=1e-9)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    np.testing.assert_allclose(ess_tail(draws), tail, rtol=1e-9)


def test_one_chain_that_drifts_has_a_high_rhat():
    assert rhat(np.linspace(0, 1, 400)[None, :, None]) > 1.5


GOOD = {
    "divergences": 0,
    "max_rhat": 1.01,
    "min_ess_bulk": 400,
    "min_ess_tail": 400,
    "max_rhat_effects": 1.05,
}


@pytest.mark.parametrize(
    "fault",
    [
        {"divergences": 1},
        {"max_rhat": 1.011},
        {"max_rhat": np.nan},
        {"min_ess_bulk": 399},
        {"min_ess_tail": 399},
        {"max_rhat_effects": 1.051},
    ],
)
def test_each_criterion_counts(fault):
    assert Diagnostics(**GOOD).ok
    assert len(Diagnostics(**GOOD | fault).problems) == 1
    assert not Diagnostics(**GOOD | fault).ok
