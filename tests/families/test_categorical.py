import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from distreg.errors import DataError, FamilyError, FormulaError, LimitError, PriorError
from distreg.families import Response, bind, brmsfamily
from distreg.formula import as_formula, bf
from tests.families.suite import Case, FamilySuite, response

ABC = response(["b", "a", "c"])
TABLE = response(pd.DataFrame({"a": [1, 0], "b": [2, 0], "c": [0, 3]}), trials=[3, 3])
COUNTS = "cbind(a, b, c) | trials(n) ~ 1"
CELLS = [{"y0": i, "y1": j, "y2": 4 - i - j} for i in range(5) for j in range(5 - i)]


def bound(name, formula="y ~ 1", rows=ABC, classes=(), **options):
    return bind(brmsfamily(name, **options), rows, as_formula(formula), frozenset(classes))


def of_counts(y0, y1, y2, trials, mub, muc):
    return stats.multinomial.logpmf([y0, y1, y2], trials, special.softmax([0, mub, muc]))


class TestSoftmax(FamilySuite):
    cases = (
        Case(
            "categorical",
            make=lambda: bound("categorical", refcat="b"),
            points=[{"mua": 0.3, "muc": -1.2}, {"mua": 30, "muc": 29}, {"mua": 0, "muc": 0}],
            ys=range(3),
            atoms=range(3),
            extremes=[{"y": y, "mua": -900, "muc": 800} for y in range(3)],
            reference=lambda y, mua, muc: special.log_softmax([mua, 0, muc])[y],
            bad=["d", 1],
        ),
        Case(
            "categorical simplex",
            make=lambda: bound("categorical", classes=["theta"]),
            points=[{"theta": [0.2, 0.799, 0.001]}],
            ys=range(3),
            atoms=range(3),
            reference=lambda y, theta: np.log(theta[y]),
        ),
        Case(
            "multinomial",
            make=lambda: bound("multinomial", COUNTS, TABLE),
            points=[{"mub": 0.3, "muc": -1.2, "trials": 4}, {"mub": -9, "muc": 2, "trials": 4}],
            ys=CELLS,
            atoms=CELLS,
            mean=lambda outcome: list(outcome.values()),
            extremes=[{"y0": 5000, "y1": 0, "y2": 70_000, "mub": -700, "muc": 2, "trials": 75_000}],
            reference=of_counts,
            bad=[response(TABLE.values, trials=[3, 4]), response(-TABLE.values), response(TABLE.values / 2)],
        ),
        Case(
            "multinomial simplex",
            make=lambda: bound("multinomial", COUNTS, TABLE, ["theta"]),
            points=[{"theta": [0.25, 0.625, 0.125], "trials": 4}],
            ys=CELLS,
            atoms=CELLS,
            mean=lambda outcome: list(outcome.values()),
            reference=lambda y0, y1, y2, theta, trials: stats.multinomial.logpmf([y0, y1, y2], trials, theta),
        ),
    )


@pytest.mark.parametrize(
    ("values", "options", "names"),
    [
        (["c-d", "a", "b b", "x_1.2"], {}, ["mubb", "mucd", "mux12"]),
        ([10, 2, 1], {}, ["mu2", "mu10"]),
        ([10.0, 2.0, 1.0], {"refcat": 2}, ["mu1", "mu10"]),
        ([True, False], {}, ["muTRUE"]),
        (pd.Categorical(["hi", "lo"], ["none", "lo", "hi"]), {}, ["muhi"]),
        (["a"], {"categories": ["b", "a", "c"]}, ["mua", "muc"]),
    ],
)
def test_names_and_round_trip(values, options, names):
    rows = response(values)
    family = bound("categorical", rows=rows, **options)
    assert [parameter.name for parameter in family.parameters] == names
    assert family.restore(family.outcome(rows), rows).values["y"].tolist() == list(values)


def test_parameters_inherit_the_main_formula():
    formula = bf("y ~ x", "muc ~ z", mud=0)
    family = bound("categorical", formula, response(list("abcd")))
    assert {name: side.text for name, side in family.predictors(formula).items()} == {"mub": "x", "muc": "z"}


def test_a_prior_on_theta_makes_a_simplex_over_the_declared_levels():
    family = bound("categorical", rows=response(pd.Categorical(["b"], ["b", "a"])), classes=["theta"])
    assert (family.parameters, family.predictors(bf("y ~ 1"))) == ((), {})
    assert [(v.name, v.kind, v.labels) for v in family.vectors] == [("theta", "simplex", (("theta[b]", "theta[a]"),))]


def test_trials_default_to_the_totals():
    rows = response(TABLE.values)
    family = bound("multinomial", "cbind(a, b, c) ~ 1", rows)
    assert family.covariates(rows)["trials"].tolist() == [3, 3]
    pd.testing.assert_frame_equal(family.restore(family.outcome(rows), rows).values, rows.values)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"formula": "y ~ x", "classes": ["theta"]}, PriorError, "no predictors"),
        ({"formula": bf("y ~ 1", "mub ~ x"), "classes": ["theta"]}, PriorError, "no predictors"),
        ({"formula": bf("y ~ 1", "mua ~ x")}, FormulaError, "'a' is the reference"),
        ({"rows": response(["a", "c-d", "cd"])}, DataError, "'c-d' gives mucd, 'cd' gives mucd"),
        ({"rows": response(["+", "-"])}, DataError, "'-' gives mu"),
        ({"rows": response(["a"])}, DataError, "two or more"),
        ({"rows": response(np.arange(1000) / 7)}, LimitError, "1,000 categories"),
        ({"rows": Response("y", pd.RangeIndex(2), None)}, DataError, "categories="),
        ({"refcat": "B"}, FamilyError, "Did you mean 'b'"),
        ({"link": "probit"}, FamilyError, "only 'logit'"),
        ({"name": "multinomial"}, FormulaError, "cbind"),
    ],
)
def test_mistakes_are_named(arguments, kind, message):
    with pytest.raises(kind, match=message):
        bound(**{"name": "categorical", **arguments})
