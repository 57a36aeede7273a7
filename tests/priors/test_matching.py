import io
import json
import re
from dataclasses import replace
from math import inf, log

import numpy as np
import pandas as pd
import pytest

from distreg.errors import DistregWarning, PriorError
from distreg.priors import (
    Target,
    parse_distribution,
    prior,
    prior_table,
    resolve,
    resolved_from_dict,
    resolved_to_dict,
)

pytestmark = pytest.mark.filterwarnings("error")

WEAK = parse_distribution("student_t(3, 0, 1/3)")
MODEL = {
    "Intercept": Target("Intercept", default=WEAK),
    "x": Target("b", "x", default=WEAK),
    "dose": Target("b", "dose", default=parse_distribution("normal(0, 7)")),
    "sigma_x": Target("b", "x", dpar="sigma", default=WEAK),
    "sd_g": Target("sd", "Intercept", "g", default=WEAK, lower=0),
    "sd_g_x": Target("sd", "x", "g", default=WEAK, lower=0),
    "sd_h": Target("sd", "Intercept", "h", default=WEAK, lower=0),
    "cor": Target("cor", group="g", default=parse_distribution("lkj(1)"), kind="correlation", size=3),
    "simo": Target("simo", "mox1", default=parse_distribution("dirichlet(1)"), kind="simplex", size=3),
    "bias": Target("bias", default=parse_distribution("beta(1, 1)"), lower=0, upper=1),
}
TARGETS = list(MODEL.values())
MIXED = (
    prior("normal(0, 1)", lb=0)
    + prior("gamma(2, 2)", coef="x")
    + prior("constant(1)", class_="sd", group="h")
    + prior("exponential(1)", class_="sd", ub=5)
    + prior("flat()", dpar="sigma")
    + prior("dirichlet(2)", class_="simo")
)


def changes(priors):
    """The distribution and bounds of each parameter that is not as by default."""
    return {
        name: (str(r.distribution), r.lower, r.upper)
        for name, r, default in zip(MODEL, resolve(TARGETS, priors), resolve(TARGETS), strict=True)
        if r != default
    }


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        (prior("cauchy(0, 1)", dpar="mu"), dict.fromkeys(["x", "dose"], ("cauchy(0, 1)", -inf, inf))),
        (prior("", dpar="sigma"), {"sigma_x": ("flat()", -inf, inf)}),
        (prior("", dpar="sigma", lb=1, ub=2), {"sigma_x": ("uniform(1, 2)", 1, 2)}),
        (prior("lognormal(0, 1)", coef="x"), {"x": ("lognormal(0, 1)", 0, inf)}),
        (prior("uniform(-1, 0.5)", class_="bias"), {"bias": ("uniform(-1, 0.5)", 0, 0.5)}),
        (prior("normal(0, 1)", class_="bias", lb=0.2), {"bias": ("normal(0, 1)", 0.2, 1)}),
        (prior("constant(0)", class_="bias"), {"bias": ("constant(0)", 0, 1)}),
        (prior("constant(-0.4)", class_="cor"), {"cor": ("constant(-0.4)", -inf, inf)}),
        (prior("lkj_corr(2)", class_="cor", group="g"), {"cor": ("lkj(2)", -inf, inf)}),
        (prior("dirichlet(2)", class_="simo"), {"simo": ("dirichlet(c(2, 2, 2))", -inf, inf)}),
        (
            prior("normal(0, 1)", lb=0) + prior("constant(-1)", coef="x"),
            {"x": ("constant(-1)", -inf, inf), "dose": ("normal(0, 1)", 0, inf)},
        ),
        (
            prior("normal(0, 3)", class_="sd", group="g", coef="x")
            + prior("normal(0, 2)", class_="sd", group="g", lb=1)
            + prior("normal(0, 1)", class_="sd", lb=0.5, ub=9),
            {
                "sd_g_x": ("normal(0, 3)", 1, 9),
                "sd_g": ("normal(0, 2)", 1, 9),
                "sd_h": ("normal(0, 1)", 0.5, 9),
            },
        ),
    ],
)
def test_precedence_and_bounds(priors, expected):
    assert changes(priors) == expected


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        (prior("uniform(-2, -1)", class_="sd"), "leaves no range"),
        (prior("normal(0, 1)", class_="bias", lb=1), "leaves no range"),
        (prior("normal(-50, 1)", class_="sd"), "no mass from 0 to inf"),
        (prior("constant(1.5)", class_="bias"), "ranges from 0 to 1"),
        (prior("constant(1)", ub=0), "ranges from -inf to 0"),
        (prior("constant(0)", class_="sd", group="h"), "Drop the term"),
        (prior("constant(-0.5)", class_="cor"), "not positive definite"),
        (prior("constant(1)", class_="cor"), "not positive definite"),
        (prior("normal(0, 1)", class_="cor"), "takes lkj(eta)"),
        (prior("lkj(2)", class_="cor", lb=0), "takes no bounds"),
        (prior("lkj(2)"), "is a number"),
        (prior("constant(c(1, 2))"), "is a number"),
        (prior("dirichlet(c(1, 2))", class_="simo"), "has 3 elements, not 2"),
        (prior("constant(0.5)", class_="simo"), "sum to 1"),
        (prior("von_mises(0, 1)", lb=0, ub=6.28), "from -pi to pi"),
    ],
)
def test_refuses_a_prior_that_does_not_fit(priors, message):
    with pytest.raises(PriorError, match=re.escape(message)):
        resolve(TARGETS, priors)


@pytest.mark.parametrize(
    ("wrong", "nearest"),
    [
        ({"coef": "doses"}, 'class_="b", coef="dose"'),
        ({"coef": "Intercept"}, 'class_="Intercept"'),
        ({"class_": "intercept"}, 'class_="Intercept"'),
        ({"class_": "sd", "group": "H"}, 'class_="sd", group="h"'),
        ({"class_": "sd", "coef": "x"}, 'class_="sd", coef="x", group="g"'),
        ({"nlpar": "sigma"}, 'class_="b", dpar="sigma"'),
        ({"class_": "sigma"}, 'class_="b", dpar="sigma"'),
        ({"dpar": "bias"}, 'class_="bias"'),
    ],
)
def test_unmatched_prior_lists_the_nearest_first(wrong, nearest):
    with pytest.raises(PriorError, match="matches no parameter") as caught:
        resolve(TARGETS, prior("normal(0, 1)", **wrong))
    assert str(caught.value).splitlines()[1].strip() == f'prior("...", {nearest})'


def test_shadowed_row_warns_unless_its_bounds_apply():
    specific = prior("normal(0, 1)", coef="x", dpar="sigma")
    with pytest.warns(DistregWarning, match=r'normal\(0, 2\)", class_="b", dpar="sigma"\) has no effect'):
        resolve(TARGETS, specific + prior("normal(0, 2)", dpar="sigma"))
    assert changes(specific + prior("", dpar="sigma", lb=0)) == {"sigma_x": ("normal(0, 1)", 0, inf)}


def test_nonlinear_coefficients_need_priors():
    targets = [Target("b", coef, nlpar=nlpar) for nlpar in ("a", "k") for coef in ("Intercept", "x")]
    with pytest.raises(PriorError) as caught:
        resolve(targets, prior("normal(0, 1)", nlpar="a", coef="x"))
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        'prior("...", class_="b", nlpar="a")',
        '+ prior("...", class_="b", nlpar="k")',
    ]
    table = prior_table(resolve(targets, strict=False))
    assert set(table.prior) == {""}
    with pytest.raises(PriorError, match="no default prior"):
        resolve(targets, table)
    table.loc[table.coef == "", "prior"] = "normal(0, 1)"
    assert {(str(r.distribution), r.source) for r in resolve(targets, table)} == {("normal(0, 1)", "user")}


@pytest.mark.parametrize("name", ["b", "sd", "cor"])
def test_tree_parameter_named_like_a_class(name):
    targets = [*TARGETS, replace(MODEL["bias"], class_=name)]
    found = resolve(targets, prior("beta(2, 3)", class_=name))
    assert [r.source for r in found] == ["default"] * len(TARGETS) + ["user"]
    assert resolve(targets, prior_table(found)) == found


def test_lkj_passes_over_a_tree_parameter_named_cor():
    found = resolve([replace(MODEL["bias"], class_="cor"), MODEL["cor"]], prior("lkj(2)", class_="cor"))
    assert [str(r.distribution) for r in found] == ["beta(1, 1)", "lkj(2)"]


def test_flat_and_constant():
    found = dict(zip(MODEL, resolve(TARGETS, MIXED), strict=True))
    flat, constant = found["sigma_x"], found["sd_h"]
    assert (flat.log_normalizer, flat.width, constant.median, constant.width) == (0, inf, 1, 0)
    assert constant.sample(np.random.default_rng(1), 2).tolist() == [1, 1]
    with pytest.raises(PriorError, match="proper prior"):
        flat.sample(np.random.default_rng(1), 2)


@pytest.mark.parametrize("priors", [None, MIXED])
def test_round_trips(priors):
    found = resolve(TARGETS, priors)
    table = prior_table(found)
    assert list(table) == ["prior", "class_", "coef", "group", "dpar", "nlpar", "lb", "ub", "source"]
    assert resolve(TARGETS, table) == found
    assert resolve(TARGETS, pd.read_csv(io.StringIO(table.to_csv(index=False)))) == found
    assert resolved_from_dict(json.loads(json.dumps(resolved_to_dict(found), allow_nan=False))) == found


def test_edited_table():
    table = prior_table(resolve(TARGETS))
    table.loc[table.coef == "dose", ["prior", "lb"]] = "normal(1, 2)", 0
    table.loc[(table.class_ == "sd") & (table.group == "g") & (table.coef == ""), "prior"] = "gamma(2, 2)"
    table.loc[table.class_ == "Intercept", "ub"] = 3
    assert changes(table) == {
        "Intercept": (str(WEAK), -inf, 3),
        "dose": ("normal(1, 2)", 0, inf),
        "sd_g": ("gamma(2, 2)", 0, inf),
        "sd_g_x": ("gamma(2, 2)", 0, inf),
    }
    with pytest.raises(PriorError, match="This one has"):
        resolve(TARGETS, table.rename(columns={"lb": "lower"}))


def test_many_targets():
    targets = [Target("b", f"id{i}", default=WEAK) for i in range(20_000)]
    found = resolve(targets, prior("normal(0, 1)", lb=0))
    assert sum(r.log_normalizer for r in found) == pytest.approx(20_000 * log(0.5))
    with pytest.raises(PriorError, match=r'first:\n  prior\("...", class_="b", coef="id19876"\)'):
        resolve(targets, prior("normal(0, 1)", coef="i19876"))
