import itertools
import math

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from distreg.errors import DataError, DistregWarning, FamilyError, FormulaError
from distreg.families import Response
from distreg.families.mpt import ANSWER, TREE, mpt
from distreg.formula import bf
from distreg.kernels.pointwise import differentiate, evaluate
from distreg.kernels.tape import trace
from tests.families.mpt.trees import NAMING, OLD_NEW, THRESHOLD, bound, naming, run, threshold
from tests.families.suite import Case, FamilySuite, response

TYPES = ["Target", "Target", "Lure", "Lure"]
ANSWERS = response(["Hit", "Miss", "FA", "CR"], tree=TYPES)
TABLE = response(pd.DataFrame({"CR": [5, 1], "Hit": [3, 0], "Miss": [1, 4], "FA": [2, 0]}))
WIDE = "cbind(CR, Hit, Miss, FA) ~ 1"
CELLS = [
    {"<y0>": hits, "<y1>": 3 - hits, "<y2>": alarms, "<y3>": 2 - alarms}
    for hits, alarms in itertools.product(range(4), range(3))
]


def answers(*codes):
    return [{ANSWER: code} for code in codes]


def of_naming(a, t, f, c, **row):
    with np.errstate(divide="ignore"):
        return np.log(naming(a, t, f, c)[row[ANSWER]])


def of_ordered(Do_over_Dn, Dn, g, **row):
    return math.log(threshold(Do_over_Dn * Dn, Dn, g)[row[ANSWER]])


def of_table(Do, Dn, g, **row):
    hit, _, alarm, _ = threshold(Do, Dn, g)
    return stats.binom.logpmf(row["<y0>"], 3, hit) + stats.binom.logpmf(row["<y2>"], 2, alarm)


def own_tree(**point):
    return answers(0, 1) if point[TREE] == 0 else answers(2, 3)


class TestTrees(FamilySuite):
    cases = (
        Case(
            "one tree",
            make=lambda: bound(mpt(NAMING), "y ~ 1", response(["NR"])),
            points=[{"a": 0.7, "t": 0.9, "f": 0.4, "c": 0.1}, {"a": 0.999, "t": 1e-4, "f": 0.5, "c": 0.98}],
            ys=answers(*range(5)),
            atoms=answers(*range(5)),
            reference=of_naming,
            bad=["Other", 1],
        ),
        Case(
            "a parameter fixed at 1",
            make=lambda: bound(mpt(NAMING), bf("y ~ 1", t=1), response(["NR"])),
            points=[{"a": 0.7, "f": 0.4, "c": 0.1}],
            fixed={"t": 1.0},
            ys=answers(*range(5)),
            atoms=answers(*range(5)),
            reference=of_naming,
            bad=["Mixed"],
        ),
        Case(
            "two trees and an order",
            make=lambda: bound(mpt(THRESHOLD, ["Do < Dn"]), "y | tree(type) ~ 1", ANSWERS),
            points=[{"Do_over_Dn": 0.3, "Dn": 0.8, "g": 0.4, TREE: tree} for tree in (0, 1)],
            ys=own_tree,
            atoms=own_tree,
            mean=lambda outcome: np.arange(4) == outcome[ANSWER],
            reference=of_ordered,
            bad=[response(["FA"], tree=["Target"]), response(["FA"], tree=["Foil"])],
        ),
        Case(
            "a table",
            make=lambda: bound(mpt(THRESHOLD), WIDE, TABLE),
            points=[
                {"Do": 0.6, "Dn": 0.3, "g": 0.45, "<n0>": 3, "<n1>": 2},
                {"Do": 0.001, "Dn": 0.99, "g": 0.02, "<n0>": 3, "<n1>": 2},
            ],
            ys=CELLS,
            atoms=CELLS,
            mean=lambda outcome: list(outcome.values()),
            reference=of_table,
            bad=[response(TABLE.values - 1), response(TABLE.values / 2)],
        ),
    )


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_rare_branches_do_not_underflow(link):
    family = bound(mpt(THRESHOLD, ["Do < Dn"], link), "y | tree(type) ~ 1", ANSWERS)
    inverse = mpmath.sigmoid if link == "logit" else mpmath.ncdf
    far = 900 if link == "logit" else 45

    def fn(y, *etas):
        values = {p.name: p.link.inverse(eta) for p, eta in zip(family.parameters, etas, strict=True)}
        return [family.log_density(values | {ANSWER: y})]

    for etas in itertools.product([-far, far], repeat=3):
        with mpmath.workdps(600):
            ratio, g, dn = (inverse(mpmath.mpf(eta)) for eta in etas)
            expected = [float(mpmath.log(p)) for p in threshold(ratio * dn, dn, g)]
        found, partials = differentiate(fn, np.arange(4), *etas, wrt=(False, True, True, True))
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
        assert np.isfinite(partials).all()


@pytest.mark.parametrize(("tree", "sums"), [(NAMING, 0), (THRESHOLD, 1)])
def test_a_trial_costs_one_exponential_per_parameter_and_at_most_one_sum(tree, sums):
    family = bound(mpt(tree), "y | tree(type) ~ 1" if sums else "y ~ 1", ANSWERS)

    def fn(y, *etas):
        values = {p.name: p.link.inverse(eta) for p, eta in zip(family.parameters, etas, strict=True)}
        return [family.log_density(values | {ANSWER: y})]

    names = [step.name for step in trace(fn, len(family.parameters) + 1).steps]
    assert names.count("exp") == names.count("log1p") == len(family.parameters) + sums


def test_the_naming_likelihood_is_a_product_of_betas():
    counts = {"NR": [49], "Neologism": [26], "Formal": [5], "Mixed": [17], "Correct": [103]}
    table = response(pd.DataFrame(counts))
    family = bound(mpt(NAMING), f"cbind({', '.join(counts)}) ~ 1", table)
    point = dict(zip("atfc", np.random.default_rng(0).uniform(size=(4, 6)), strict=True))
    shapes = {"a": (153, 51), "t": (105, 19), "f": (122, 33), "c": (7, 28)}
    posterior = sum(stats.beta.logpdf(point[name], *shapes[name]) for name in point)
    prior = sum(stats.beta.logpdf(value, 2, 2) for value in point.values())
    assert np.ptp(run(family.log_density, **point, **family.outcome(table))[0] + prior - posterior) < 1e-9


def test_parameters_may_be_named_like_columns():
    tree = {"A": {"u": "y*y0", "v": "y*(1-y0) + 1-y"}, "B": {"u": "tree*mu", "v": "1 - tree*mu"}}
    rows = response(["u", "u"], tree=["A", "B"])
    family = bound(mpt(tree), "y | tree(kind) ~ 1", rows)
    columns = family.covariates(rows) | family.outcome(rows)
    found = run(family.log_density, y=0.5, y0=0.2, tree=0.3, mu=0.9, **columns)
    np.testing.assert_allclose(np.exp(found[0]), [0.1, 0.27])


def test_the_main_side_goes_to_parameters_without_a_formula():
    def sides(formula):
        family = bound(mpt(NAMING), formula, response(["NR"]))
        return {name: side.text for name, side in family.predictors(formula).items()}

    assert sides(bf("y ~ 1", "f ~ x", "t ~ 1")) == {"t": "1", "f": "x"}
    assert sides(bf("y ~ z", "f ~ x", c=0.1)) == {"a": "z", "t": "z", "f": "x"}
    assert list(sides(bf("y ~ 0 + Intercept"))) == ["a", "t", "f", "c"]
    with pytest.warns(DistregWarning, match="applies to none"):
        sides(bf("y ~ z", "a + t + f + c ~ 1"))
    assert bound(mpt(NAMING), "y ~ 1", response(["NR"])).scales({})["a"].natural == "beta(1, 1)"


@pytest.mark.parametrize(("used", "other"), [("Do", "Dn"), ("Dn", "Do")])
def test_a_formula_may_name_either_of_two_equal_parameters(used, other):
    formula = bf("y | tree(type) ~ 1", f"{used} ~ x")
    family = bound(mpt(THRESHOLD, ["Do = Dn", "g < Do"]), formula, ANSWERS)
    assert (list(family.predictors(formula)), family.aliases) == ([used], {other: used})
    x = {used: 0.8, "g_over_Do": 0.5}
    assert list(family.derived(x)) == [name for name in ("Do", "g", "Dn") if name != used]
    found = run(lambda x: [family.derived(x)[name] for name in (other, "g")], **x)
    assert found == pytest.approx([0.8, 0.4])
    found = run(family.log_density, **x, **family.outcome(ANSWERS))[0]
    assert np.exp(found) == pytest.approx(threshold(0.8, 0.8, 0.4))


def test_a_constant_is_derived_too():
    family = bound(mpt(THRESHOLD, ["g = .25"]), WIDE, TABLE)
    assert evaluate(lambda d: [family.derived({"Do": d, "Dn": d})["g"]], 0.5)[0] == 0.25


@pytest.mark.parametrize(
    ("restrictions", "formula", "message"),
    [
        (["Do = Dn"], bf(WIDE, "Do ~ x", "Dn ~ x"), "not to both"),
        (["Do = Dn"], bf(WIDE, "Do ~ x", Dn=0.5), "not to both"),
        (["g = .5"], bf(WIDE, "g ~ x"), "fixes g at 0.5"),
        (["Do < Dn"], bf(WIDE, "Do ~ x"), "Give it to Do_over_Dn"),
        ([], "y ~ 1", r"y \| tree\(item_type\)"),
        ([], "y | tree(type) + trials(n) ~ 1", "each row is one trial"),
        ([], "cbind(CR, Hit, Miss, FA) | trials(n) ~ 1", "comes from its counts"),
        ([], "cbind(CR, Hit, Miss) ~ 1", "lacks FA"),
        ([], "cbind(CR, hit, Miss, FA) ~ 1", "Did you mean 'Hit'"),
        ([], "cbind(CR, Hit, Miss, FA, FA) ~ 1", "twice"),
    ],
)
def test_formulas_that_do_not_fit_the_tree(restrictions, formula, message):
    with pytest.raises(FormulaError, match=message):
        bound(mpt(THRESHOLD, restrictions), formula, TABLE)


def test_an_answer_outside_its_tree_lists_the_categories():
    family = bound(mpt(THRESHOLD), "y | tree(type) ~ 1", ANSWERS)
    with pytest.raises(DataError, match=r"tree 'Lure', in row 1 \(Hit\). Its categories are FA, CR"):
        family.outcome(response(["Hit", "Hit"], tree=["Target", "Lure"]))


@pytest.mark.parametrize(
    ("family", "values", "trees"),
    [
        (mpt(OLD_NEW), ["old", "new", "old", "new"], TYPES),
        (
            mpt(THRESHOLD, categories=["y", "n", "y", "n"], trees={"Lure": 0, "Target": 1}),
            list("ynyn"),
            [1.0, 1, 0, 0],
        ),
        (mpt(THRESHOLD, categories={4: "Hit", 3: "Miss", 2: "FA", 1: "CR"}), [4, 3, 2, 1], TYPES),
        (mpt(OLD_NEW, categories={"old": True, "new": False}), [True, False, True, False], TYPES),
    ],
    ids=range(4),
)
def test_answers_are_matched_and_restored(family, values, trees):
    rows = response(values, tree=trees)
    family = bound(family, "y | tree(type) ~ 1", rows)
    columns = family.outcome(rows)
    assert columns[ANSWER].tolist() == [0, 1, 2, 3]
    assert family.covariates(rows)[TREE].tolist() == [0, 0, 1, 1]
    assert family.restore(columns, rows).values["y"].tolist() == values


def test_numbered_answers_keep_the_names_of_the_tree():
    assert mpt(NAMING, categories=range(1, 6)).categories == tuple(NAMING)


@pytest.mark.parametrize("categories", [["a"], {"Hitt": "h"}, {"Hit": "Miss"}, {1: "Hit", 2: "Hit"}, "abcd"])
def test_bad_maps(categories):
    with pytest.raises(FamilyError, match="categor"):
        mpt(THRESHOLD, categories=categories)


UNLABELLED = [(tree, None, text) for tree, sides in THRESHOLD.items() for text in sides.values()]


@pytest.mark.parametrize(
    ("tree", "table", "trees", "expected"),
    [
        (THRESHOLD, TABLE.values, None, [[3, 1, 2, 5], [0, 4, 0, 1]]),
        (UNLABELLED, TABLE.values, None, [[5, 3, 1, 2], [1, 0, 4, 0]]),
        (
            OLD_NEW,
            {"Lure_old": [1], "Lure_new": [2], "Target_old": [3], "Target_new": [4]},
            None,
            [[3, 4, 1, 2]],
        ),
        (OLD_NEW, {"new": [1, 2], "old": [3, 4]}, ["Lure", "Target"], [[0, 0, 3, 1], [4, 2, 0, 0]]),
        (THRESHOLD, {"Hit": [1], "Miss": [2], "FA": [0], "CR": [0]}, ["Target"], [[1, 2, 0, 0]]),
    ],
)
def test_tables_are_matched_and_restored(tree, table, trees, expected):
    table = pd.DataFrame(table)
    rows = response(table, **({"tree": trees} if trees else {}))
    family = bound(mpt(tree), f"cbind({', '.join(table)}) {'| tree(type)' if trees else ''} ~ 1", rows)
    columns = family.outcome(rows)
    assert np.transpose(list(columns.values())).tolist() == expected
    totals = np.transpose(list(family.covariates(rows).values()))
    assert totals.tolist() == np.reshape(expected, (-1, 2, 2)).sum(axis=2).tolist()
    pd.testing.assert_frame_equal(family.restore(columns, rows).values, table)


def test_counts_outside_the_rows_tree_are_refused():
    rows = response(TABLE.values, tree=["Target", "Lure"])
    family = bound(mpt(THRESHOLD), "cbind(CR, Hit, Miss, FA) | tree(type) ~ 1", rows)
    with pytest.raises(DataError, match=r"outside the tree 'Target' in row 0 \(7\)"):
        family.outcome(rows)


def test_totals_where_there_are_no_counts():
    index = pd.RangeIndex(1)
    family = bound(mpt(THRESHOLD), WIDE, response(TABLE.values.iloc[[0, 0]]))
    assert family.covariates(Response("y", index, None)) == {"<n0>": [4], "<n1>": [7]}
    stated = Response("y", index, None, {"trials": {"x": pd.Series([9])}})
    family = bound(mpt({"a": "p", "b": "1-p"}), "cbind(a, b) | trials(n) ~ 1", stated)
    assert family.covariates(stated) == {"<n0>": [9]}
    with pytest.raises(DataError, match=r"row 0 \(3, not 9\)"):
        family.outcome(response(pd.DataFrame({"a": [1], "b": [2]}), trials=[9]))
