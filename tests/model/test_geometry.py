"""Each reparameterisation leaves the posterior as it was: SciPy's log density plus a numerical Jacobian."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from distreg import Model, bf, prior
from distreg.kernels.compiled import Compiled
from distreg.kernels.program import Program
from distreg.model.straightening import Straightening
from distreg.model.supports import correlation_matrix
from distreg.sampling.tuning import Tuner


def study():
    rng = np.random.default_rng(3)
    g, h = np.repeat(np.arange(6), [14, 10, 8, 4, 3, 1]), rng.integers(3, size=40)
    x = rng.normal(3, 2, size=40)
    y = rng.normal(size=6)[g] + 0.5 * x + rng.normal(size=40)
    return pd.DataFrame(
        {
            "g": g,
            "h": h,
            "side": np.where(g % 2, "left", "right"),
            "x": x,
            "w": rng.normal(size=40),
            "y": y,
            "rt": 0.3 + 0.05 * g + rng.lognormal(-1, 0.5, 40),
            "grade": np.digitize(y, np.quantile(y, [0.3, 0.6, 0.8])) + 1,
        }
    )


DATA = study()
G, H, X, W = (DATA[name].to_numpy() for name in "ghxw")
BASIC = prior("normal(1, 2)", class_="Intercept") + prior("student_t(4, 0, 3)")
SD = prior("exponential(0.7)", class_="sd")
SIGMA = prior("normal(1, 2)", class_="sigma")
truncated_sigma = stats.truncnorm(-0.5, np.inf, 1, 2).logpdf


def pick(v, start):
    return np.array([value for name, value in v.items() if name.startswith(start)])


def basic(v):
    assert v["b_Intercept"] == pytest.approx(v["Intercept"] - X.mean() * v["b_x"])
    return stats.norm(1, 2).logpdf(v["Intercept"]) + stats.t(4, 0, 3).logpdf(v["b_x"])


def sds(v):
    return stats.expon(scale=1 / 0.7).logpdf(pick(v, "sd_")).sum()


def normal_effects(effects, sd):
    return stats.norm(0, sd).logpdf(effects).sum()


def gaussian(v, eta):
    return (
        truncated_sigma(v["sigma"]) + stats.norm(v["b_Intercept"] + v["b_x"] * X + eta, v["sigma"]).logpdf(DATA.y).sum()
    )


def correlated(v):
    effects, matrix = pick(v, "r_g[").reshape(3, 6).T, correlation_matrix(pick(v, "cor_"), 3)
    sd = pick(v, "sd_")
    lkj = np.log(np.linalg.det(matrix)) - np.log(3 * np.pi**2 / 16)  # det(R) integrates to 3 pi^2 / 16.
    effect_prior = stats.multivariate_normal(cov=matrix * np.outer(sd, sd)).logpdf(effects).sum()
    eta = effects[G, 0] + effects[G, 1] * X + effects[G, 2] * W
    return basic(v) + sds(v) + lkj + effect_prior + gaussian(v, eta)


def nested_and_crossed(v):
    cell = np.array([v[f"r_g:h[{g}_{h},Intercept]"] for g, h in zip(G, H, strict=True)])
    effect_prior = sum(normal_effects(pick(v, f"r_{f}["), v[f"sd_{f}__Intercept"]) for f in ("g", "h", "g:h"))
    return basic(v) + sds(v) + effect_prior + gaussian(v, pick(v, "r_g[")[G] + pick(v, "r_h[")[H] + cell)


def stratified(v):
    sd = np.where(np.arange(6) % 2, v["sd_g__Intercept:sideleft"], v["sd_g__Intercept:sideright"])
    return basic(v) + sds(v) + normal_effects(pick(v, "r_g["), sd) + gaussian(v, pick(v, "r_g[")[G])


def bounded(v):
    priors = stats.uniform(-2, 7).logpdf(v["Intercept"]) + stats.truncnorm(-np.inf, 2).logpdf(v["b_x"])
    residual = stats.norm(v["b_Intercept"] + v["b_x"] * X + pick(v, "r_g[")[G], v["sigma"]).logpdf(DATA.y).sum()
    return priors - np.log(2.5) + normal_effects(pick(v, "r_g["), 0.8) + residual


def smooth(v):
    basis = model("smooth").structure.rows.designs["mu"].smooths[0]
    curve = basis.linear @ pick(v, "bs_") + basis.penalized @ pick(v, "s_")
    weights = stats.t(4, 0, 3).logpdf(v["bs_sw_1"]) + normal_effects(pick(v, "s_"), v["sds_sw_1"])
    return basic(v) + stats.expon.logpdf(v["sds_sw_1"]) + weights + gaussian(v, curve)


def ordinal(v):
    steps, thresholds = pick(v, "simo_"), pick(v, "b_Intercept[")
    assert thresholds == pytest.approx(pick(v, "Intercept[") + X.mean() * v["b_x"])
    eta = v["b_x"] * X + v["bsp_moh"] * 2 * np.cumsum([0, *steps])[H] + pick(v, "r_g[")[G]
    edges = np.array([-np.inf, *thresholds, np.inf])
    likelihood = np.log(special.expit(edges[DATA.grade] - eta) - special.expit(edges[DATA.grade - 1] - eta)).sum()
    priors = stats.norm(1, 2).logpdf(pick(v, "Intercept[")).sum() + np.log(6) + stats.dirichlet([2, 3]).logpdf(steps)
    priors += stats.t(4, 0, 3).logpdf([v["b_x"], v["bsp_moh"]]).sum()
    return priors + sds(v) + normal_effects(pick(v, "r_g["), v["sd_g__Intercept"]) + likelihood


def shifted(v, ndt):
    lognormal = stats.lognorm(v["sigma"], ndt, np.exp(v["b_Intercept"] + v["b_x"] * X))
    return basic(v) + truncated_sigma(v["sigma"]) + lognormal.logpdf(DATA.rt).sum()


def group_wall(v):
    effects = pick(v, "r_g__ndt")
    priors = stats.norm(-1, 1).logpdf(v["Intercept_ndt"]) + stats.norm(0, 0.2).logpdf(v["b_ndt_w"]) + sds(v)
    ndt = np.exp(v["b_ndt_Intercept"] + v["b_ndt_w"] * W + effects[G])
    return priors + normal_effects(effects, v["sd_g__ndt_Intercept"]) + shifted(v, ndt)


def intercept_wall(v):
    assert v["b_ndt_Intercept"] == pytest.approx(v["Intercept_ndt"] - W.mean() * v["b_ndt_w"])
    priors = stats.norm(-1, 1).logpdf(v["Intercept_ndt"]) + stats.norm(0, 0.2).logpdf(v["b_ndt_w"])
    return priors + shifted(v, np.exp(v["b_ndt_Intercept"] + v["b_ndt_w"] * W))


def cell_wall(v):
    return stats.norm(-1, 1).logpdf(pick(v, "b_ndt")).sum() + shifted(v, np.exp(pick(v, "b_ndt"))[H])


def lone_wall(v):
    return stats.gamma(2, scale=0.25).logpdf(v["ndt"]) + shifted(v, v["ndt"])


NDT = prior("normal(-1, 1)", class_="Intercept", dpar="ndt") + prior("normal(0, 0.2)", dpar="ndt")
CASES = {
    "correlated": (
        correlated,
        "y ~ x + (x + w | g)",
        "gaussian",
        BASIC + SD + SIGMA + prior("lkj(2)", class_="cor"),
    ),
    "nested": (nested_and_crossed, "y ~ x + (1 | g / h) + (1 | h)", "gaussian", BASIC + SD + SIGMA),
    "stratified": (stratified, "y ~ x + (1 | gr(g, by = side))", "gaussian", BASIC + SD + SIGMA),
    "bounded": (
        bounded,
        "y ~ x + (1 | g)",
        "gaussian",
        prior("uniform(-2, 5)", class_="Intercept")
        + prior("normal(0, 1)", ub=2)
        + prior("uniform(0.5, 3)", class_="sigma")
        + prior("constant(0.8)", class_="sd"),
    ),
    "smooth": (
        smooth,
        "y ~ x + s(w, k = 5)",
        "gaussian",
        BASIC + SIGMA + prior("exponential(1)", class_="sds"),
    ),
    "ordinal": (
        ordinal,
        "grade ~ x + mo(h) + (1 | g)",
        "cumulative",
        BASIC + SD + prior("dirichlet(c(2, 3))", class_="simo", coef="moh1"),
    ),
    "group_wall": (
        group_wall,
        bf("rt ~ x", "ndt ~ w + (1 | g)"),
        "shifted_lognormal",
        BASIC + SIGMA + NDT + prior("exponential(0.7)", class_="sd", dpar="ndt"),
    ),
    "intercept_wall": (intercept_wall, bf("rt ~ x", "ndt ~ w"), "shifted_lognormal", BASIC + SIGMA + NDT),
    "cell_wall": (
        cell_wall,
        bf("rt ~ x", "ndt ~ 0 + factor(h)"),
        "shifted_lognormal",
        BASIC + SIGMA + prior("normal(-1, 1)", dpar="ndt"),
    ),
    "lone_wall": (
        lone_wall,
        "rt ~ x",
        "shifted_lognormal",
        BASIC + SIGMA + prior("gamma(2, 4)", class_="ndt"),
    ),
}


def model(name):
    _, formula, family, priors = CASES[name]
    return Model(formula, DATA, family, priors)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    structure = model(request.param).structure
    return CASES[request.param][0], structure.layout.names, Tuner(structure).from_scratch().density


def points(density, width, count):
    return np.random.default_rng(1).normal(0, width, (count, density.dim))


def jacobian(function, x):
    steps = 1e-5 * np.eye(x.size)
    return (function(x + steps) - function(x - steps)) / 2e-5


def test_the_density_is_the_posterior_times_the_jacobian(case):
    reference, names, density = case
    # Intercepts at zero, fixed values and a simplex's last share follow from the rest.
    follows = ("b_Intercept", "b_ndt_Intercept", "simo_moh1[2]")
    free = [
        i for i, name in enumerate(names) if not name.startswith(follows) and not density.parts.unknowns.is_fixed[i]
    ]
    for x in points(density, 1.0, 4):
        expected = reference(dict(zip(names, density.values(x), strict=True)))
        expected += np.linalg.slogdet(jacobian(density.values, x)[:, free]).logabsdet
        assert density.compiled.gradient(x)[0] == pytest.approx(expected, abs=1e-5)


def test_the_gradient_is_that_of_the_density(case):
    density = case[2]
    for x in points(density, 1.0, 3):
        np.testing.assert_allclose(
            density.compiled.gradient(x)[1], jacobian(density.log_density, x), rtol=1e-5, atol=1e-4
        )


def test_every_coordinate_is_in_the_support_and_comes_back(case):
    density = case[2]
    x = points(density, 2.0, 100)
    assert np.isfinite(density.log_density(x)).all()
    np.testing.assert_allclose(density.coordinates(density.values(x)), x, rtol=1e-5, atol=1e-5)


def test_values_from_anywhere_in_the_support_come_back(case):
    density = case[2]
    other = Tuner(density.parts.structure).from_draws(density.values(points(density, 1.5, 1))).density
    values = other.values(points(other, 2.0, 100))
    np.testing.assert_allclose(density.values(density.coordinates(values)), values, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["group_wall", "intercept_wall", "cell_wall"])
def test_a_wall_is_approached_but_never_reached(name):
    density = Tuner(model(name).structure).from_scratch().density
    (wall,), (margin,) = density.parts.walls, density.geometry.margins
    gaps = wall.measure(density.values(points(density, 4.0, 300)))
    assert 0 < (gaps / margin).min() < 0.2


def test_a_straightened_coordinate_is_linear_in_its_coefficient_and_comes_back():
    straightening = Straightening(np.arange(2), np.array([0.5, -1.0]), np.array([0.0, special.expit(-1)]))
    program = Program(2)
    plain, x = straightening.add_plain(program, program.inputs), np.linspace([-9, -9], [9, 9], 181)
    u, log_slopes = Compiled(program).evaluate(x, plain, program.total)
    np.testing.assert_allclose(straightening.straighten(u), x, atol=1e-9)
    near = abs(x - straightening.anchors) < 0.6
    for k, value in enumerate([np.exp, special.expit]):
        np.testing.assert_allclose(np.diff(value(u[near[:, k], k]), 2), 0, atol=1e-12)
    (moved,) = Compiled(program).evaluate(x + 1e-7, plain)
    np.testing.assert_allclose(log_slopes[:, 0], np.log((moved - u) / 1e-7).sum(axis=1), atol=1e-5)
