"""Fits to simulated data find the truth where other tools trip."""

import numpy as np
import pandas as pd
import pytest

from distreg import bf, brm, brmsfamily


def walk(rng, ndt, drift=1.0, bs=1.5):
    """Diffusion trials by small steps, independent of the package's own sampler."""
    dt, size = 1e-4, len(ndt)
    position, time, active = np.full(size, bs / 2), np.zeros(size), np.arange(size)
    while active.size:
        position[active] += drift * dt + rng.normal(0, dt**0.5, active.size)
        time[active] += dt
        active = active[(position[active] > 0) & (position[active] < bs)]
    return pd.DataFrame({"rt": ndt + time, "upper": (position > 0).astype(int)})


@pytest.fixture(scope="module")
def people():
    person = np.repeat(["a", "b", "c"], 200)
    return walk(np.random.default_rng(1), np.repeat([0.45, 0.3, 0.15], 200)).assign(id=person)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_each_persons_ndt_is_recovered_whatever_the_row_order(people, order):
    fit = brm(bf("rt | dec(upper) ~ 1", "ndt ~ 0 + id", bias=0.5), people[order], "wiener", seed=1)
    assert fit.diagnostics.ok
    np.testing.assert_allclose(np.exp(fit.draws().filter(like="b_ndt")).mean(), [0.45, 0.3, 0.15], atol=0.025)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_group_ndt_needs_no_start_values(people, link):
    fit = brm(bf("rt | dec(upper) ~ 1", "ndt ~ 1 + (1 | id)"), people, brmsfamily("wiener", link_ndt=link), seed=1)
    assert fit.diagnostics.ok
    ndt = fit.posterior_epred({"id": ["a", "c"]}, dpar="ndt").mean(["chain", "draw"])
    np.testing.assert_allclose(ndt, [0.45, 0.15], atol=0.03)


def test_every_coding_of_the_decision_gives_the_same_fit(people):
    upper = people.upper[:200]
    codings = [upper, upper == 1, 2 * upper - 1, upper.map({0: "Lower", 1: "UPPER"})]
    first, *others = (brm("rt | dec(d) ~ 1", people[:200].assign(d=d), "wiener", seed=1).values for d in codings)
    for other in others:
        np.testing.assert_array_equal(first, other)


@pytest.mark.parametrize(
    ("formula", "family", "powers"),
    [
        ("rt ~ 1", "exgaussian", {"b_Intercept": 1, "sigma": 1, "beta": 1}),
        ("rt | dec(upper) ~ 1", "wiener", {"b_Intercept": -0.5, "bs": 0.5, "ndt": 1, "bias": 0}),
    ],
)
@pytest.mark.parametrize("factor", [1000, 8])
def test_other_units_give_the_same_posterior(people, formula, family, powers, factor):
    seconds, other = (
        brm(formula, people[:200].assign(rt=people.rt * k), family, seed=1, draws=2500).draws() for k in (1, factor)
    )
    for name, power in powers.items():
        rescaled = other[name] / factor**power
        assert rescaled.mean() == pytest.approx(seconds[name].mean(), abs=0.08 * seconds[name].std())
        assert rescaled.std() == pytest.approx(seconds[name].std(), rel=0.08)


def test_curves_in_mu_and_sigma_are_recovered_together():
    rng = np.random.default_rng(2)
    x, grid = rng.uniform(0, 1, 600), np.linspace(0.05, 0.95, 19)
    curves = {"mu": lambda x: np.sin(2 * np.pi * x), "sigma": lambda x: np.exp(-1.2 + 0.8 * np.cos(5 * x))}
    data = pd.DataFrame({"x": x, "y": rng.normal(curves["mu"](x), curves["sigma"](x))})
    fit = brm(bf("y ~ s(x)", "sigma ~ s(x)"), data, seed=1)
    assert fit.diagnostics.ok
    for dpar, curve in curves.items():
        draws = fit.posterior_epred({"x": grid}, dpar=dpar)
        error = draws.mean(["chain", "draw"]) - curve(grid)
        assert abs(error).max() < 0.2
        assert (abs(error) < 3.5 * draws.std(["chain", "draw"])).all()
    np.testing.assert_allclose(fit.posterior_epred(data[7:8]), fit.posterior_epred()[..., 7:8], atol=1e-10)
