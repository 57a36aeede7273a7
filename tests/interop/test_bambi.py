import re

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from pymc.initial_point import make_initial_point_expression
from pymc.pytensorf import compile as compile_random

from benchmarks.frames import everyday
from benchmarks.studies import FAMILIES
from distreg import DataError, DistregError, Model, bf, brmsfamily, datasets, irt, mixture, mpt, prior
from distreg.fit.evaluation import Evaluation
from distreg.sampling.tuning import Tuner
from tests.families.mpt.trees import NAMING
from tests.interop.cases import CASES, INTERPRETED, WIENER, model, small
from tests.rotation import arguments

pytest.importorskip("bambi")
pytestmark = pytest.mark.filterwarnings("error", "ignore:DataTree.ds is deprecated")  # Bambi uses it.

INDEPENDENT = bf(
    "time | dec(resp) ~ rotate + (1 | person) + (1 | item)",
    "bs + ndt ~ rotate + (1 | person) + (1 | item)",
    bias=0.5,
)
SMALL = {
    **{name: CASES[name] for name in ("tree", "ordinal", "counts", "censored", "wall")},
    "bounds": lambda: model(
        "y ~ x + f + (x || g)",
        "student",
        prior("lognormal(0, 1)", coef="x")
        + prior("constant(0.3)", coef="f1")
        + prior("cauchy(0, 2)", class_="Intercept", ub=4)
        + prior("constant(0.5)", class_="sd", group="g", coef="x")
        + prior("constant(5)", class_="nu"),
        contrasts={"f": "sum"},
    ),
    "uncentred": lambda: model(bf("y | weights(w) ~ 0 + Intercept + x", "sigma ~ x")),
    "cells": lambda: model("k | trials(n) ~ 0 + f", brmsfamily("binomial", "probit")),
    "plain wiener": lambda: model("rt | dec(hit) ~ 1", "wiener"),
    "plain tree": lambda: Model("answer ~ 1", datasets.load("aphasia"), mpt(NAMING)),
    "irt": lambda: model("hit ~ x", irt("1pl", person="g", item="n")),
    "thresholds": lambda: model("rating | thres(gr = hit) ~ 1", "sratio"),
}


def rotation_model(rotation, name):
    if name == "wiener":
        return Model(INDEPENDENT, rotation.dropna(), WIENER)
    return Model(data=rotation.dropna(), **arguments(name, reference_priors=name != "time2"))


def our_name(variable, exported, names):
    """The draw name of one of Bambi's variables, or a template for the levels of a group effect."""
    if match := re.fullmatch(r"threshold_(\w+)", variable):
        return f"Intercept[{match[1].replace('_', ',')}]"
    parent = exported.family.likelihood.parent
    if variable in names and variable in exported.parameters:
        return variable
    par = next((p for p in exported.parameters if variable.startswith(f"{p}_")), parent)
    term = re.sub(r"center\((\w+)\)", r"\1", variable.removeprefix(f"{par}_"))
    prefix, suffix = ("", "") if par == "mu" else (f"{par}_", f"_{par}")
    if match := re.fullmatch(r"(\w+)\|(\w+?)(_sigma|_offset)?", term):
        coef = "Intercept" if match[1] == "1" else match[1]
        if match[3] == "_sigma":
            return f"sd_{match[2]}__{prefix}{coef}"
        return f"r_{match[2]}{suffix and '_' + suffix}[{{}},{coef}]"
    choices = [f"Intercept{suffix}", par] if term == "Intercept" else []
    return next((name for name in choices if name in names), f"b_{prefix}{term}")


def in_bambis_terms(variable, exported, names, values):
    graph, name = exported.backend.model, our_name(variable, exported, names)
    if "{}" not in name:
        return values[..., names.index(name)]
    levels = graph.coords[graph.named_vars_to_dims[variable][0]]
    effects = values[..., [names.index(name.format(level)) for level in levels]]
    if variable.endswith("_offset"):
        sd = in_bambis_terms(variable.removesuffix("offset") + "sigma", exported, names, values)
        return effects / sd[..., None]
    return effects


def check_same_posterior(ours):
    """Carry points of our sampler's space to that of Bambi's, with a numerical Jacobian."""
    exported, names = ours.to_bambi(), ours.structure.layout.names
    exported.build()
    graph, tuned = exported.backend.model, Tuner(ours.structure).from_scratch()
    dim, rng = tuned.center.size, np.random.default_rng(0)
    points = np.array([tuned.scatter(rng) for _ in range(3)])
    steps = np.concatenate([np.zeros((1, dim)), np.eye(dim), -np.eye(dim)]) * 1e-5
    values = tuned.density.values(points[:, None] + steps)
    natural = {rv: pt.constant(in_bambis_terms(rv.name, exported, names, values)) for rv in graph.free_RVs}
    free = [
        transform.forward(value, *(natural.get(i, i) for i in rv.owner.inputs))
        if (transform := graph.rvs_to_transforms[rv])
        else value
        for rv, value in natural.items()
    ]
    with np.errstate(all="ignore"):
        free = pytensor.function([], free, mode=INTERPRETED)()
        logp = pytensor.function([graph.rvs_to_values[rv] for rv in natural], graph.logp(), mode=INTERPRETED)
        theirs = [logp(*(value[i, 0] for value in free)) for i in range(len(points))]
    flat = np.concatenate([np.atleast_3d(value) for value in free], axis=-1)
    jacobian = np.linalg.slogdet((flat[:, 1 : dim + 1] - flat[:, dim + 1 :]) / 2e-5).logabsdet
    difference = theirs + jacobian - tuned.density.log_density(points)
    # Bambi's prior on ordered thresholds is not divided by the chance of their order.
    np.testing.assert_allclose(difference, difference[0] if ours.structure.layout.orders else 0, atol=1e-5)


@pytest.mark.parametrize("name", SMALL)
def test_same_posterior(name):
    check_same_posterior(SMALL[name]())


@pytest.mark.parametrize("name", ["binary1", "time1", "time2", "wiener"])
def test_same_posterior_for_the_rotation_study(rotation, name):
    check_same_posterior(rotation_model(rotation, name))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(FAMILIES) - {"mixture"}))
def test_same_posterior_in_every_family(name):
    data = everyday().head(120).astype({"g": "category", "category": "category"})
    study = FAMILIES[name][0]
    check_same_posterior(Model(study.formulas[0], data, brmsfamily(name, **study.links)))


@pytest.mark.parametrize("link", ["log", "identity"])
@pytest.mark.parametrize("ndt", ["ndt ~ x + f + (x || g)", "ndt ~ 0 + g"])
def test_jittered_starts_have_a_finite_density(ndt, link):
    exported = model(bf("rt | dec(hit) ~ x", ndt), brmsfamily("wiener", link_ndt=link)).to_bambi()
    exported.build()
    graph = exported.backend.model
    starts = make_initial_point_expression(
        free_rvs=graph.free_RVs,
        rvs_to_transforms=graph.rvs_to_transforms,
        initval_strategies={},
        jitter_rvs=set(graph.free_RVs),
        return_transformed=True,
    )
    start = compile_random([], starts, random_seed=1, mode=INTERPRETED)
    logp = pytensor.function([graph.rvs_to_values[rv] for rv in graph.free_RVs], graph.logp(), mode=INTERPRETED)
    with np.errstate(all="ignore"):
        densities = [float(logp(*start())) for _ in range(20)]
    assert np.isfinite(densities).all()
    assert len(set(densities)) == 20


@pytest.mark.parametrize("name", ["wall", "ordinal", "censored", "bounds", "cells", "plain tree"])
def test_bambi_predicts_and_scores_rows(name):
    ours = SMALL[name]()
    exported, names = ours.to_bambi(), ours.structure.layout.names
    exported.build()
    graph, tuned, rng = exported.backend.model, Tuner(ours.structure).from_scratch(), np.random.default_rng(0)
    values = tuned.density.values(np.array([[tuned.scatter(rng) for _ in range(3)]] * 2))
    variables = {}
    for variable in {rv.name for rv in graph.unobserved_RVs} - set(exported.conditional_parameters):
        draws = in_bambis_terms(variable, exported, names, values)
        if (reported := f"b_{variable}") in names and variable.endswith("Intercept"):
            draws = values[..., names.index(reported)]
        variables[variable] = ("chain", "draw", *graph.named_vars_to_dims.get(variable, ())), draws
    coords = {
        "chain": [0, 1],
        "draw": [0, 1, 2],
        "g__factor_dim": list(graph.coords.get("g__factor_dim", ())),
    }
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})
    response, expected = exported.response_term.name, Evaluation.of(ours.structure, values, seed=5)
    exported.compute_log_likelihood(tree)
    np.testing.assert_allclose(tree.log_likelihood[response], expected.log_lik())
    exported.compute_log_likelihood(tree, exported.data.iloc[5:9])
    np.testing.assert_allclose(tree.log_likelihood[response], expected.log_lik()[..., 5:9])
    exported.predict(tree, "response", random_seed=5)
    drawn = np.stack(list(expected.sample().values()), axis=-1)
    np.testing.assert_allclose(tree.posterior_predictive[response], drawn.squeeze())
    if name == "cells":
        with pytest.raises(DataError, match="no column n"):
            exported.predict(tree, "response", exported.data.drop(columns="n"))


def test_awkward_names_and_dropped_rows():
    data = small().rename(columns={"y": "r t", "x": "sigma", "w": "größe_offset"})
    data["f"] = data["f"].cat.rename_categories(["a", "exit()", "c|d"])
    data.loc[102, "sigma"] = np.nan
    with pytest.warns(UserWarning, match="1 "):
        ours = Model("`r t` ~ sigma * f + größe_offset + (1 | g)", data)
    exported = ours.to_bambi()
    exported.build()
    terms = list(exported.parameters["mu"].common_terms)
    assert all(term.isidentifier() and not term.endswith("_offset") for term in terms)
    assert "sigma" not in terms
    pd.testing.assert_frame_equal(exported.data[terms], ours.design_matrix().iloc[:, 1:].set_axis(terms, axis=1))
    assert list(exported.backend.model.coords["g__factor_dim"]) == ["1", "2", "4", "5", "10", "33"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (CASES["correlated"], "correlated group effects.* g on Intercept, x, sigma_Intercept"),
        (CASES["nonlinear"], r"non-linear.*a \* exp\(b \* x\)"),
        (CASES["smooth"], r"smooths, such as s\(x"),
        (CASES["mixture"], "simplex, such as theta"),
        (lambda: model("y ~ mo(rating)"), "morating"),
        (lambda: model("y ~ (1 | gr(n, by = many))"), r"gr\(n, by = many\)"),
        (lambda: model(bf("y ~ 1", "theta1 ~ x"), mixture("gaussian", "gaussian")), r"\(mu1, mu2\) in order"),
    ],
)
def test_what_bambi_lacks_is_named(build, message):
    ours = build()
    with pytest.raises(DistregError, match=message):
        ours.to_bambi()


@pytest.mark.slow
def test_a_default_fit_in_bambi_agrees_with_ours():
    fit = CASES["wall"]().fit(seed=1)
    posterior = fit.to_bambi().fit(chains=2, cores=2, random_seed=1, progressbar=False).posterior
    pairs = {"x": "b_x", "ndt_Intercept": "b_ndt_Intercept", "bs": "bs", "1|g_sigma": "sd_g__Intercept"}
    for theirs, name in pairs.items():
        ours = fit.draws()[name]
        assert posterior[theirs].mean() == pytest.approx(ours.mean(), abs=0.2 * ours.std())
        assert posterior[theirs].std() == pytest.approx(ours.std(), rel=0.2)
