"""What a model accepts and refuses before anything is sampled."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import special, stats

from distreg import DataError, DistregError, DistregWarning, Model, bf, get_prior, nlf, prior
from distreg.fit.evaluation import Evaluation

DESIGNS = json.loads((Path(__file__).parents[1] / "reference/design_matrices.json").read_text())
rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": rng.normal(5, 2, 24),
        "x": rng.normal(size=24),
        "z": rng.uniform(1, 2, 24),
        "f": ["a", "b", "c"] * 8,
        "g": np.repeat(list("pqrs"), 6),
    }
)
NL = prior("normal(0, 1)", nlpar="a")


def at(model, **given):
    names = model.structure.layout.names
    assert set(given) <= set(names)
    return Evaluation.of(model.structure, np.array([[given.get(name, 0.0) for name in names]]))


@pytest.mark.parametrize("case", DESIGNS["cases"], ids=lambda case: case["formula"])
def test_design_matrices_are_brmss(case):
    data = pd.DataFrame(DESIGNS["data"])
    for kind in ("categorical", "ordered"):
        for column, levels in DESIGNS[kind].items():
            data[column] = pd.Categorical(data[column], levels, ordered=kind == "ordered")
    model = Model(case["formula"], data)
    pd.testing.assert_frame_equal(model.design_matrix(), pd.DataFrame(case["columns"], dtype=float), atol=1e-7)
    layout = model.structure.layout
    blocks = {
        (
            block.group.name,
            tuple(coef for _, coef in block.coefs),
            population.cor is not None,
            len(block.slots),
        )
        for population in layout.populations
        for block in [layout.blocks[population.block]]
    }
    assert blocks == {(b["group"], tuple(b["coefs"]), b["correlated"], b["levels"]) for b in case["blocks"]}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("yy ~ x", {}, r"(?s)Did you mean 'y'.*\^\^"),
        ("y ~ xx", {}, r"(?s)Did you mean 'x'.*\^\^"),
        (bf("y ~ x", "sigm ~ x"), {}, r"(?s)Did you mean 'sigma'.*\^\^\^\^"),
        (bf("y ~ x", sigm=1), {}, "Did you mean 'sigma'"),
        (bf("y ~ x", sigma=-1), {}, "between 0 and inf"),
        (bf("y ~ a * x", "a ~ 1"), {}, "'a'"),
        (bf("y ~ a * x", "a ~ 1", nl=True), {}, r'prior\("...", class_="b", nlpar="a"\)'),
        (bf("y ~ a * expp(x)", "a ~ 1", nl=True), {"prior": NL}, r"(?s)Did you mean 'exp'.*\^"),
        (bf("y ~ a * exp(x, 2)", "a ~ 1", nl=True), {"prior": NL}, "takes 1"),
        (bf("y ~ a * f", "a ~ 1", nl=True), {"prior": NL}, "is a factor"),
        (bf("y ~ z * x", "z ~ 1", nl=True), {}, "both a parameter and a column"),
        (bf('y ~ a * open("x")', "a ~ 1", nl=True), {"prior": NL}, "no function 'open'"),
        (
            bf("y ~ h(a)", "a ~ 1", nl=True),
            {"prior": NL, "functions": {"h": lambda a: a if a > 0 else 0}},
            "pt.switch",
        ),
        ("y ~ x", {"functions": {"h": 3}}, "must map names to functions"),
        (
            "y ~ x",
            {"prior": prior("normal(0, 1)", coef="xx")},
            r'nearest first:\s+prior\("...", class_="b", coef="x"',
        ),
        ("y ~ x", {"prior": prior("normal(0, 1)", class_="sd")}, "matches no parameter"),
        ("y ~ (1 | g) + (x | g)", {}, "in two group terms"),
        (bf("y ~ (1 | i | g)", "sigma ~ (1 | i | f)"), {}, "group differently"),
        (bf("z ~ 1", ndt=1.5), {"family": "shifted_lognormal"}, "no larger in rows"),
        ("y ~ x", {"contrasts": {"ff": "sum"}}, "ff"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(DistregError, match=message):
        Model(formula, DATA, **options)


def test_one_mask_serves_all_formulas():
    data = DATA.set_axis(range(100, 124)).assign(unused=1.0)
    data.loc[101, "y"] = data.loc[102, "z"] = data.loc[103, "unused"] = np.nan
    with pytest.warns(DistregWarning, match="Dropped 2 of 24"):
        model = Model(bf("y ~ x", "sigma ~ z"), data)
    for par in ("mu", "sigma"):
        assert list(model.design_matrix(par).index) == [100, *range(103, 124)]
    assert model.design_matrix("sigma").z.equals(data.z.drop([101, 102]))


@pytest.mark.parametrize("name", ["rt.ms", "r t", "class", "größe", "sigma", "bias", "t", "mu"])
def test_any_column_name_works_in_a_linear_formula(name):
    model = Model(bf(f"y ~ `{name}`", f"sigma ~ `{name}`"), DATA.rename(columns={"x": name}))
    np.testing.assert_array_equal(model.design_matrix("sigma").iloc[:, 1], DATA.x)


def test_rows_that_are_not_intervals_need_no_upper_end():
    data = pd.DataFrame({"y": [1.0, 2.0, 3.0, 0.5], "kind": [0, 2, 1, 0], "top": [np.nan, 2.5, np.nan, np.nan]})
    model = Model("y | cens(kind, top) ~ 1", data)
    normal = stats.norm(1, 2)
    expected = [
        normal.logpdf(1),
        np.log(normal.cdf(2.5) - normal.cdf(2)),
        normal.logsf(3),
        normal.logpdf(0.5),
    ]
    np.testing.assert_allclose(at(model, b_Intercept=1, sigma=2).log_lik()[0], expected)
    with pytest.raises(DataError, match="y2 must be above"):
        Model("y | cens(kind, top) ~ 1", data.assign(kind=2))


def test_nested_nonlinear_formulas_with_a_users_function():
    formula = bf('y ~ bend(a, by = 2) + c * (f == "b") + ifelse(x > 0, log(x), k)', "b + c ~ 1", k=3, nl=True)
    model = Model(
        formula + nlf("a ~ inv_logit(b * z)^2") + nlf("sigma ~ b - z"),
        DATA,
        prior=prior("normal(0, 1)", nlpar="b") + prior("normal(0, 1)", nlpar="c"),
        functions={"bend": lambda a, by: pt.sin(a * by)},
    )
    point = at(model, b_b_Intercept=0.7, b_c_Intercept=-2)
    mu = (
        np.sin(2 * special.expit(0.7 * DATA.z) ** 2)
        - 2 * (DATA.f == "b")
        + np.where(DATA.x > 0, np.log(abs(DATA.x)), 3)
    )
    np.testing.assert_allclose(point.log_lik()[0], stats.norm(mu, np.exp(0.7 - DATA.z)).logpdf(DATA.y))


def test_draw_names_are_brmss():
    names = Model(bf("y ~ x + (x | p | g)", "sigma ~ f + (1 | p | g)"), DATA).structure.layout.names
    assert names[:13] == (
        *("b_Intercept", "b_sigma_Intercept", "b_x", "b_sigma_fb", "b_sigma_fc"),
        *("sd_g__Intercept", "sd_g__x", "sd_g__sigma_Intercept"),
        *("cor_g__Intercept__x", "cor_g__Intercept__sigma_Intercept", "cor_g__x__sigma_Intercept"),
        *("Intercept", "Intercept_sigma"),
    )
    assert {"r_g[p,Intercept]", "r_g[s,x]", "r_g__sigma[q,Intercept]"} < set(names)


@pytest.mark.parametrize("formula", ["y ~ x + f + (x | g)", "y ~ 0 + f + x", "y ~ 0 + x", "y ~ s(x, k = 4)"])
def test_default_priors_are_free_of_units(formula):
    seconds = Model(formula, DATA).structure
    other = Model(formula, DATA.assign(y=1000 * DATA.y, x=DATA.x / 50)).structure
    for a, b in zip(seconds.priors, other.priors, strict=True):
        factor = 1 if a.target.class_ == "cor" else 50_000 if a.target.coef == "x" else 1000
        assert (b.median, b.width) == pytest.approx((factor * a.median, factor * a.width), rel=1e-6)


def test_cell_means_get_the_intercepts_prior():
    intercept, cells = (
        [p.distribution for p in Model(formula, DATA).structure.priors if p.target.class_ != "sigma"]
        for formula in ("y ~ 1", "y ~ 0 + f")
    )
    assert cells == 3 * intercept


def test_get_prior_lists_a_nonlinear_model_that_lacks_priors():
    table = get_prior(bf("y ~ a * x", "a ~ f", nl=True), DATA)
    assert {"Intercept", "fb", "fc"} <= set(table.query("nlpar == 'a'").coef)
