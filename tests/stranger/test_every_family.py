"""A default fit of each family, with a group term and a second formula, and what people do with it next."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, gamma

from distreg import bf, brm, brmsfamily, load, loo

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*Pareto k")
N, SLOPE, SECOND_SLOPE = 300, 0.4, 0.3
RNG = np.random.default_rng(3)
DATA = pd.DataFrame({"x": RNG.normal(size=N), "z": RNG.normal(size=N), "g": np.arange(N) % 15})
ETA = (0.5 + SLOPE * DATA.x + RNG.normal(0, 0.3, 15)[DATA.g]).to_numpy()
SECOND = SECOND_SLOPE * DATA.z.to_numpy()
MEAN, P, SD, SHAPE = np.exp(ETA), expit(ETA), np.exp(SECOND - 0.5), np.exp(SECOND + 1.2)


def shares(r):
    return r.beta(3 * SHAPE * P, 3 * SHAPE * (1 - P))


def overdispersed(r):
    return r.poisson(r.gamma(SHAPE, MEAN / SHAPE))


def skewed(r):
    part = 0.9 * (abs(r.normal(size=N)) - np.sqrt(2 / np.pi)) + np.sqrt(0.19) * r.normal(size=N)
    return ETA + SD * part / np.sqrt(1 - 0.81 * 2 / np.pi)


def past(r, count):
    """Whether each of some independent judgements passes each of three thresholds."""
    return r.random((N, count)) > expit(np.exp(SECOND)[:, None] * ([-0.7, 0.5, 1.5] - ETA[:, None]))


def chosen(r, log_odds):
    return (np.column_stack([np.zeros(N), log_odds]) + r.gumbel(size=(N, log_odds.shape[1] + 1))).argmax(1)


def with_zeros(draw):
    return lambda r: draw(r) * (r.random(N) > expit(SECOND - 1))


def positive(draw):
    def redraw(r):
        tries = np.array([draw(r) for _ in range(50)])
        return tries[(tries > 0).argmax(axis=0), np.arange(N)]

    return redraw


CASES = {
    "gaussian": ("sigma", lambda r: r.normal(ETA, SD)),
    "student": ("sigma", lambda r: ETA + SD * r.standard_t(4, N)),
    "skew_normal": ("sigma", skewed),
    "exgaussian": ("beta", lambda r: r.normal(ETA, 0.4) + np.exp(SECOND) * (r.exponential(size=N) - 1)),
    "lognormal": ("sigma", lambda r: r.lognormal(ETA, SD)),
    "shifted_lognormal": ("ndt", lambda r: np.exp(SECOND) + r.lognormal(ETA, 0.6)),
    "gamma": ("shape", lambda r: r.gamma(SHAPE, MEAN / SHAPE)),
    "weibull": ("shape", lambda r: r.weibull(SHAPE) * MEAN / gamma(1 + 1 / SHAPE)),
    "exponential": (None, lambda r: r.exponential(MEAN)),
    "inverse_gaussian": ("shape", lambda r: r.wald(MEAN, SHAPE)),
    "von_mises": ("kappa", lambda r: r.vonmises(2 * np.arctan(ETA), SHAPE)),
    "beta": ("phi", shares),
    "bernoulli": (None, lambda r: r.random(N) < P),
    "binomial": (None, lambda r: r.binomial(12, P)),
    "beta_binomial": ("phi", lambda r: r.binomial(12, shares(r))),
    "poisson": (None, lambda r: r.poisson(MEAN)),
    "negbinomial": ("shape", overdispersed),
    "cumulative": ("disc", lambda r: 1 + past(r, 1).sum(axis=1)),
    "sratio": ("disc", lambda r: 1 + past(r, 3).cumprod(axis=1).sum(axis=1)),
    "cratio": ("disc", lambda r: 1 + past(r, 3).cumprod(axis=1).sum(axis=1)),
    "acat": (None, lambda r: 1 + chosen(r, (ETA[:, None] - [-0.7, 0.5, 1.5]).cumsum(axis=1))),
    "zero_inflated_poisson": ("zi", with_zeros(lambda r: r.poisson(MEAN))),
    "zero_inflated_negbinomial": ("zi", with_zeros(overdispersed)),
    "zero_inflated_binomial": ("zi", with_zeros(lambda r: r.binomial(12, P))),
    "zero_inflated_beta_binomial": ("zi", with_zeros(lambda r: r.binomial(12, shares(r)))),
    "zero_inflated_beta": ("zi", with_zeros(shares)),
    "zero_one_inflated_beta": (
        "zoi",
        lambda r: np.where(r.random(N) < expit(SECOND - 1), r.random(N) < 0.4, shares(r)),
    ),
    "hurdle_poisson": ("hu", with_zeros(positive(lambda r: r.poisson(MEAN)))),
    "hurdle_negbinomial": ("hu", with_zeros(positive(overdispersed))),
    "hurdle_gamma": ("hu", with_zeros(lambda r: r.gamma(3, MEAN / 3))),
    "hurdle_lognormal": ("hu", with_zeros(lambda r: r.lognormal(ETA, 0.5))),
}
QUICK = {"student", "shifted_lognormal", "beta_binomial", "cumulative", "hurdle_negbinomial"}


@pytest.mark.parametrize(
    "family", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in CASES]
)
def test_converges_recovers_and_goes_on(family, tmp_path):
    second, draw = CASES[family]
    data = DATA.assign(y=draw(np.random.default_rng(4)))
    left = "y | trials(12)" if family.rpartition("_")[2] == "binomial" else "y"
    more = [f"{second} ~ {'0 + ' * (second == 'disc')}z"] if second else []
    link = "log" if family == "inverse_gaussian" else None  # Chains can diverge at the edge of 1/mu^2.
    fit = brm(bf(f"{left} ~ x + (1 | g)", *more), data, brmsfamily(family, link), seed=1, cores=1)

    assert fit.diagnostics.ok
    truth = pd.Series({"x": SLOPE} | ({f"{second}_z": SECOND_SLOPE} if second else {}))
    found = fit.fixef().loc[truth.index]
    assert (abs(found["mean"] - truth) < 4 * found["sd"]).all()

    rows, log_lik = [7, 2], fit.log_lik().values
    assert_allclose(fit.log_lik(data.iloc[rows]), log_lik[..., rows])
    assert loo(fit).elpd_loo < np.log(np.exp(log_lik).mean(axis=(0, 1))).sum()
    fit.save(tmp_path / "fit.nc")
    again, new = load(tmp_path / "fit.nc"), DATA.iloc[rows]
    assert_array_equal(again.posterior_predict(new, seed=1), fit.posterior_predict(new, seed=1))
    assert str(again.summary()) == str(fit.summary())
