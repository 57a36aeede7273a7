from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from distreg import (
    ConvergenceWarning,
    DataError,
    PriorError,
    bayes_factor,
    bf,
    bridge_sampler,
    brmsfamily,
    mpt,
    prior,
)
from distreg.api.fitting import fit_structure
from distreg.compare.bridge import log_normalizer
from distreg.kernels.compiled import Compiled
from distreg.model.building import build_structure
from distreg.sampling.settings import Settings
from distreg.sampling.tuning import Tuner
from tests.compare.cases import fit, log_normal, same, unfitted

pytestmark = pytest.mark.filterwarnings("error")

TREE = mpt({"skip": "1 - a", "right": "a*c", "wrong": "a*(1 - c)"})
ANSWERS = {"y": ["skip"] * 3 + ["right"] * 16 + ["wrong"] * 5}
BETAS = prior("beta(2, 3)", "a") + prior("beta(0.5, 0.5)", "c")
OF_A = special.betaln(23, 6) - special.betaln(2, 3)
OF_C = special.betaln(16.5, 5.5) - special.betaln(0.5, 0.5)

rng = np.random.default_rng(8)
DATA = pd.DataFrame({"x": rng.normal(size=30), "z": rng.normal(size=30), "g": list("abcde") * 6})
DATA = DATA.assign(y=DATA.x + rng.normal(size=30), rank=rng.permutation([1, 2, 3, 4, 2, 3] * 5))


@pytest.fixture(scope="module")
def tree():
    return fit("y ~ 1", ANSWERS, TREE, BETAS)


def test_a_beta_binomial_tree_has_its_exact_evidence(tree):
    found = bridge_sampler(tree)
    assert found.logml == pytest.approx(OF_A + OF_C, abs=0.02)
    assert 0 < found.error < 0.01
    assert bridge_sampler(tree).logml == found.logml != bridge_sampler(tree, seed=2).logml


def test_a_table_of_counts_keeps_its_coefficient():
    found = bridge_sampler(
        fit("cbind(skip, right, wrong) ~ 1", {"skip": [3], "right": [16], "wrong": [5]}, TREE, BETAS)
    )
    assert found.logml == pytest.approx(OF_A + OF_C + np.log(special.comb(24, 3) * special.comb(21, 5)), abs=0.02)


def test_group_effects_with_known_sds_have_their_exact_evidence():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(range(60), 5), "h": list("abcdef") * 50, "x": rng.normal(size=300)})
    covariance = 4 * (1 + np.outer(data.x, data.x)) + 0.49 * (same(data.g) + same(data.h)) + np.eye(300)
    data["y"] = np.linalg.cholesky(covariance) @ rng.normal(size=300)
    formula = bf("y ~ 0 + Intercept + x + (1 | g) + (1 | h)", sigma=1)
    found = bridge_sampler(fit(formula, data, prior=prior("normal(0, 2)") + prior("constant(0.7)", "sd")))
    assert found.logml == pytest.approx(log_normal(data.y, covariance, np.arange(300)), abs=0.05)


def test_the_bayes_factor_is_exact_even_against_a_model_with_nothing_to_estimate(tree):
    point = fit("y ~ 1", ANSWERS, TREE, prior("constant(0.8)", "a") + prior("constant(0.5)", "c"))
    exact = OF_A + OF_C - np.log(0.2**3 * 0.4**21)
    found = bayes_factor(tree, point)
    assert (found.log_bf, found.bf) == pytest.approx((exact, np.exp(exact)), abs=0.03)
    assert bayes_factor(bridge_sampler(point), tree).log_bf == pytest.approx(-exact, abs=0.03)
    assert f"{found.bf:.3g}" in str(found)
    with pytest.warns(ConvergenceWarning, match="second model: The fit has not converged"):
        found = bayes_factor(point, replace(tree, diagnostics=replace(tree.diagnostics, divergences=3)))
    assert "3 divergent" in str(found)


def test_the_error_is_the_spread_of_the_estimates():
    """Skewed, sticky draws whose density integrates to 1."""
    rng, found = np.random.default_rng(1), []
    for _ in range(40):
        x = np.log(rng.gamma(1.5, size=(2, 100, 5))).repeat(3, axis=1)
        found.append(log_normalizer(lambda x: (1.5 * x - np.exp(x) - special.gammaln(1.5)).sum(axis=-1), x, rng))
    estimates, errors = np.transpose(found)
    assert abs(estimates.mean()) < 3 * estimates.std() / np.sqrt(40)
    assert 0.6 < errors.mean() / estimates.std() < 1.5


SHARED = [prior("normal(0.5, 1)", lb=-0.5, ub=2), prior("gamma(8, 16)", "sd"), prior("lkj(2)", "cor")]
WHOLE = {
    "correlations and a smooth": (
        "y | weights(w) ~ z + s(x, k = 5) + (1 + x + z | g)",
        "gaussian",
        [
            *SHARED,
            prior("normal(0, 1)", "Intercept"),
            prior("gamma(8, 16)", "sds"),
            prior("normal(1, 1)", "sigma", lb=0.5, ub=3),
        ],
    ),
    "thresholds": (
        "rank | weights(w) ~ x + (1 + x | g)",
        "cumulative",
        [*SHARED, prior("normal(0, 2)", "Intercept"), prior("normal(-1, 1)", "Intercept", "1")],
    ),
    "a simplex": (
        "y | weights(w) ~ mo(rank) + (1 + x | g)",
        "gaussian",
        [
            *SHARED,
            prior("normal(0, 1)", "Intercept"),
            prior("dirichlet(c(2, 1, 3))", "simo", "morank1"),
            prior("gamma(9, 6)", "sigma"),
        ],
    ),
}


@pytest.mark.parametrize("case", WHOLE)
def test_with_no_data_the_evidence_is_1_in_any_geometry(case):
    formula, family, priors = WHOLE[case]
    structure = build_structure(formula, DATA.assign(w=0.2 if family == "gaussian" else 0.6), family, priors)
    weightless = replace(structure, rows=structure.rows.with_outcome({"weights": np.zeros(len(DATA))}))
    empty = fit_structure(weightless, Settings(seed=1, cores=1))
    assert bridge_sampler(empty).logml == pytest.approx(0, abs=0.05)

    # With no data nothing is centred or sheared, so take the prior in coordinates that data have shaped.
    density = Tuner(structure).from_scratch().density
    plain = Tuner(weightless).from_scratch().density
    effects = [d.coordinates(empty.values)[..., d.parts.unknowns.locations.stop :] for d in (density, plain)]
    assert np.abs(effects[0] - effects[1]).mean() > 0.1
    program, _ = density.prior_program(report=False)
    compiled, x = Compiled(program), density.coordinates(empty.values)
    found, _ = log_normalizer(lambda x: compiled.evaluate(x, program.total)[0][..., 0], x, np.random.default_rng(0))
    assert found == pytest.approx(0, abs=0.1)


def test_walls_keep_the_evidence_exact():
    y = 0.3 + np.exp(-1.5 + 0.8 * stats.norm.ppf((np.arange(12) + 0.5) / 12))
    data = pd.DataFrame({"y": y, "g": list("abc") * 4})
    priors = [
        prior("constant(-1.5)", "Intercept"),
        prior("constant(-1.2)", "Intercept", dpar="ndt"),
        prior("constant(0.4)", "sd", dpar="ndt"),
    ]
    found = bridge_sampler(fit(bf("y ~ 1", "ndt ~ 1 + (1 | g)", sigma=0.8), data, "shifted_lognormal", priors))
    eta, step = np.linspace(-5, 0, 20_001, retstep=True)
    each = stats.lognorm.pdf(y[:, None], 0.8, np.exp(eta), np.exp(-1.5))
    exact = sum(np.log(each[g::3].prod(axis=0) @ stats.norm.pdf(eta, -1.2, 0.4) * step) for g in range(3))
    assert found.logml == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize(
    ("first", "second", "lines"),
    [
        (("y ~ x + z",), ("y ~ x",), ["For the first model:", 'prior("...", class_="b", coef="z")']),
        (
            ("y ~ x", "gaussian", prior("normal(0, 1)")),
            ("y ~ x",),
            ["For the second model:", 'prior("...", class_="b", coef="x")'],
        ),
        (
            ("y ~ (1 | g)", "gaussian", prior("normal(0, 1)", "sd")),
            ("y ~ (1 + x | g)", "gaussian", prior("normal(0, 1)", "sd")),
            ["For the second model:", 'prior("...", class_="cor", group="g")'],
        ),
        (("y ~ 1",), ("y ~ 1", "student"), ["For the second model:", 'prior("...", class_="nu")']),
        (
            ("y > 0 ~ 1", "bernoulli"),
            ("y > 0 ~ 1", brmsfamily("bernoulli", "probit"), prior("student_t(3, 0, 2.5)", "Intercept")),
            ["For the first model:", 'prior("...", class_="Intercept")'],
        ),
    ],
)
def test_default_priors_on_what_differs_are_refused_with_the_lines_to_fill_in(first, second, lines):
    with pytest.raises(PriorError) as error:
        bayes_factor(*(unfitted(formula, DATA, *rest) for formula, *rest in (first, second)))
    assert [line.partition("#")[0].strip() for line in str(error.value).splitlines()[1:]] == lines


def test_flat_priors_and_different_data_are_refused():
    flat, plain = unfitted("y ~ x", DATA, prior=prior("flat()")), unfitted("y ~ 1", DATA)
    for call in (lambda: bridge_sampler(flat), lambda: bayes_factor(plain, flat)):
        with pytest.raises(PriorError, match=r'(?s)flat prior.*class_="b", coef="x"'):
            call()
    with pytest.raises(DataError, match="only the first model has rows 0"):
        bayes_factor(plain, unfitted("y ~ 1", DATA[1:]))
