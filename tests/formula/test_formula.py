import json
import pickle
import subprocess
import sys
from dataclasses import replace

import pytest

from distreg.errors import DistregWarning
from distreg.formula import (
    Formula,
    Linear,
    Name,
    Nonlinear,
    as_formula,
    bf,
    deparse,
    lf,
    nlf,
    parse_expression,
    parse_linear,
    update_formula,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("left", "additions"),
    [
        ("y", {}),
        ("y | dec(r == 'a')", {"dec": {"x": 'r == "a"'}}),
        ("y | resp_trials(10)", {"trials": {"x": "10"}}),
        (
            "y | se(s, T) + weights(scale = FALSE, w)",
            {"se": {"x": "s", "sigma": "TRUE"}, "weights": {"x": "w", "scale": "FALSE"}},
        ),
        ("y | weights(T)", {"weights": {"x": "T"}}),
        ("y | cens(c, u) | trunc(ub = 9)", {"cens": {"x": "c", "y2": "u"}, "trunc": {"ub": "9"}}),
        ("y | trunc(5, lb = -1)", {"trunc": {"lb": "-1", "ub": "5"}}),
        ("y | thres(gr = item)", {"thres": {"gr": "item"}}),
        ("y | thres(4, gr = NULL) + tree(t)", {"thres": {"x": "4"}, "tree": {"x": "t"}}),
    ],
)
def test_additions(left, additions):
    formula = bf(f"{left} ~ x")
    assert formula.response == Name("y")
    assert {name: {k: deparse(v) for k, v in args.items()} for name, args in formula.additions.items()} == additions
    assert bf(str(formula)) == formula


def test_responses():
    assert bf("cbind(a, b) ~ 1").response == parse_expression("cbind(a, b)")
    assert bf("~ x").response is None


def test_spellings_of_one_model_are_equal():
    model = bf("y ~ x", "sigma + beta ~ z", bias=0.5)
    assert list(model.parts) == ["sigma", "beta"]
    assert model.targets["beta"].span.start == 8
    for other in [
        bf("y~x", sigma="~ z", beta="beta ~ z", bias=0.5),
        bf("y ~ x") + lf("sigma ~ z", "beta ~ z", bias=0.5),
        lf("sigma ~ z") + bf("y ~ 1 + x", lf("beta ~ z"), bias=0.5),
        bf(bf("y ~ x", "sigma ~ z"), "beta ~ z", bias=0.5),
    ]:
        assert other == model
        assert hash(other) == hash(model)
    assert model != bf("y ~ x", "sigma + beta ~ z", bias=0.4)
    assert as_formula(model) is model


def test_center_applies_to_the_main_formula_or_to_an_lf():
    model = bf("y ~ x", "a ~ x", center=False) + lf("b ~ x", center=False)
    assert [part.center for part in (model.main, *model.parts.values())] == [False, True, False]
    assert not bf(model, "c ~ 1").main.center


def test_nested_nonlinear_formulas():
    model = bf("y ~ exp(a) * eta - 2", "a ~ 1", nl=True) + nlf("eta ~ b + 2 * x", "b ~ (1 | g)")
    assert model.main.expr == parse_expression("exp(a) * eta - 2")
    assert [type(part) for part in model.parts.values()] == [Linear, Nonlinear, Linear]
    assert [name.name for name in model.parts["eta"].variables()] == ["b", "x"]
    assert bf(model, "c ~ 1").main == model.main
    assert bf(bf("y ~ a * x"), nl=True) == bf("y ~ a * x", nl=True)


@pytest.mark.parametrize(
    "model",
    [
        bf("`r t` | trunc(lb = 0.30000000000000004) ~ 0 + Intercept + s(x) + (1 | p | g)", bias=1 / 3),
        bf("~ mo(x) * z", center=False) + lf("`b b` + a ~ x", center=False),
        bf("y ~ a^-b", "b ~ 1", nl=True) + nlf("a ~ 0.1234567890123456789 * c", "c ~ 1"),
        lf("sigma ~ x"),
    ],
)
def test_round_trips(model):
    for copy in (
        Formula.from_dict(json.loads(json.dumps(model.to_dict(), sort_keys=True))),
        pickle.loads(pickle.dumps(model)),
    ):
        assert copy == model
        assert str(copy) == str(model)


def test_replace_keeps_a_target_for_each_part():
    model = replace(bf("y ~ x", "a ~ 1"), parts={"b": parse_linear("z")})
    assert model.targets == {"b": Name("b")}
    assert str(model) == "y ~ x\nb ~ z"


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ x", ". ~ . + z", "y ~ x + z"),
        ("y ~ 1", "~ . + z", "y ~ z"),
        ("y ~ x", ". ~ . - x", "y ~ 1"),
        ("y ~ x", ". ~ . - 1", "y ~ 0 + x"),
        ("y ~ 0 + x", ". ~ . + z", "y ~ 0 + x + z"),
        ("y ~ a + b", "log(.) ~ . * z", "log(y) ~ a + b + z + a:z + b:z"),
        ("y ~ a * b + (1|g) + offset(o)", ". ~ . - b:a - (1 | g)", "y ~ a + b + offset(o)"),
        ("y ~ 0 + Intercept + a", ". ~ . * z", "y ~ 0 + Intercept + a + z + a:z"),
        ("y | trials(n) ~ x", ". | weights(w) ~ .", "y | trials(n) + weights(w) ~ x"),
        ("y | trials(n) ~ x", "z ~ .", "z ~ x"),
    ],
)
def test_update(old, change, new):
    updated = update_formula(bf(old, "sigma ~ w", nu=4), change)
    assert str(updated) == f"{new}\nsigma ~ w\nnu = 4"
    assert updated == bf(new, "sigma ~ w", nu=4)


def test_update_of_other_kinds_of_formula():
    assert update_formula(bf("y ~ a + b", nl=True), ". ~ . * 2") == bf("y ~ (a + b) * 2", nl=True)
    assert update_formula(bf("y ~ x", center=False), "~ . + z") == bf("y ~ x + z", center=False)
    assert update_formula("y ~ 0 + Intercept", "~ z") == bf("y ~ z")
    model = bf("y ~ x", "sigma ~ w", nu=4)
    assert update_formula(model, "sigma ~ . + z") == bf("y ~ x", "sigma ~ w + z", nu=4)
    assert update_formula(model, lf("nu ~ 1", sigma=2)) == bf("y ~ x", "nu ~ 1", sigma=2)
    with pytest.warns(DistregWarning, match="removes nothing"):
        update_formula(model, ". ~ . - xx")


def test_no_numerical_library_is_imported():
    script = "import sys, distreg.formula; print({'numpy', 'pandas', 'pytensor'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
