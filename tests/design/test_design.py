"""Checks on a design, contrasts, new data, and smooths beyond what the reference holds."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from distreg.design import as_frame, check_contrasts, evaluate, learn_design, select
from distreg.design.functions import FUNCTIONS
from distreg.errors import ArgumentError, DataError, DistregError, DistregWarning, FormulaError, LimitError
from distreg.formula import Name, parse_expression, parse_linear

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=60),
        "z": RNG.uniform(1, 2, 60),
        "k": np.arange(60) % 4,
        "f": np.tile(["a", "b", "c"], 20),
        "g": np.repeat(np.arange(1, 13), 5),
        "arm": np.repeat(["A", "B"], 30),
        "one": 1.0,
    }
)


def learn(text, data=DATA, **options):
    linear = parse_linear(text)
    return learn_design(linear, select(as_frame(data), linear.variables()), **options)


def build(spec, data, **options):
    frame = as_frame(data)
    return spec.build(select(frame, map(Name, frame.columns), drop_missing=False, optional={"g"}), **options)


@pytest.mark.parametrize(
    ("formula", "changes", "kind", "message"),
    [
        ("log(k)", {}, DataError, "'log(k)' is infinite or undefined in rows 0, 4, 8"),
        ("sqrt(x)", {}, DataError, "(in row 1, x is -0.13"),
        ("I(log(x) > 0)", {}, DataError, "'log(x)' is infinite or undefined"),
        ("scale(log(k))", {}, DataError, "'log(k)' is not finite in rows 0, 4"),
        ("offset(log(k))", {}, DataError, "'log(k)'"),
        ("x", {"x": [np.inf, *range(59)]}, DataError, "'x' is not finite in row 0"),
        ("x:z", {"x": 1e200, "z": 1e200}, DataError, "'x:z' is not finite"),
        ("(1 | x)", {"x": [np.inf, *range(59)]}, DataError, "'x' is not finite in row 0"),
        ("x + one", {}, DataError, "'one' is always 1"),
        ("(one | g)", {}, DataError, "'one' is always 1"),
        ("scale(one)", {}, DataError, "constant"),
        ("f", {"f": "a"}, DataError, "'f' is constant"),
        (
            "x + z + k + I(1e9*x - z*1e9)",
            {},
            DataError,
            "columns 'x', 'z', 'I1eP09MUxMzMU1eP09' are collinear",
        ),
        ("z + I(z + 1000)", {}, DataError, "collinear"),
        ("0 + f + one", {}, DataError, "'fa', 'fb', 'fc', 'one' are collinear"),
        ("0 + x + I(2*x)", {}, DataError, "collinear"),
        ("0 + scale(x) + I(x - mean(x))", {}, DataError, "collinear"),
        ("arm + factor(g)", {}, DataError, "terms 'arm', 'factor(g)'"),
        ("0 + x + f:x", {}, DataError, "collinear"),
        ("0 + I(1.7e9 + x) + I(3*x + 5.1e9)", {}, DataError, "collinear"),
        ("f:arm", {}, DataError, "collinear"),
        ("arm*I(g > 9)", {}, DataError, "collinear"),
        ("arm*I(g < 3)", {}, DataError, "interaction(a, b)"),
        ("factor(x) + z", {}, DataError, "61 columns but the data only 60 rows"),
        ("f + fb", {"fb": DATA.x}, DataError, "named 'fb', from 'f', 'fb'"),
        ("f", {"f": ["a", "b c", "bc"] * 20}, DataError, "named 'fbc'"),
        ("(1 | f:arm)", {"f": ["a_b", "a"] * 30, "arm": ["c", "b_c"] * 30}, DataError, "both named 'a_b_c'"),
        ("(1 | gr(f, by = arm))", {}, DataError, "lie in several: 'a', 'b', 'c'"),
        ("(f | g) + (0 + f | g)", {}, FormulaError, "two"),
        ("lgo(z)", {}, FormulaError, "Did you mean 'log'?"),
        ("log(z, bass = 2)", {}, FormulaError, "It takes x, base"),
        ("I(f + 1)", {}, DataError, "'f' must hold numbers"),
        ("I(f > 'a')", {}, DataError, "'f' must hold numbers"),
        ("log(poly(x, 2))", {}, FormulaError, "several columns"),
        ("poly(k, 4)", {}, DataError, "has 4"),
        ("poly(x, z)", {}, FormulaError, "not a column"),
        ("bs(x, df = 2)", {}, FormulaError, "from 3"),
        ("factor(f, levels = c('a', 'b'))", {}, DataError, "'c' in rows 2, 5"),
        ("relevel(f, 'd')", {}, FormulaError, "no such level"),
        ("s(k)", {}, DataError, "Set k = 4 or less"),
        ("s(x, I(2*x))", {}, DataError, "collinear"),
        ("mo(x)", {}, DataError, "whole numbers"),
        ("mo(f)", {}, DataError, "no order"),
        ("mo(one)", {}, DataError, "constant"),
        ("mo(I(k*1e12))", {}, LimitError, "steps"),
        ("s(x, k = 100000)", {}, LimitError, "at most"),
        ("factor(x):factor(z):factor(g)", {}, LimitError, "60 rows by 43,201 columns"),
    ],
)
def test_errors(formula, changes, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        learn(formula, DATA.assign(**changes))


@pytest.mark.parametrize(
    "formula",
    [
        "I(x*1e-120) + I(z*1e120)",
        "I(1.7e9 + x)",
        "0 + f + I(1.7e9 + x)",
        "I(g + 2000) + I((g + 2000)^2)",
        "0 + one + x",
        "0 + z + I(z + 1)",
        "ifelse(x > 0, log(x), 0)",
        "I(sin(2*pi*x)) + scale(z, scale = F)",
        "x + s(x) + s(x, by = f, k = 4)",
    ],
)
def test_estimable_designs_pass_in_any_units(formula):
    assert np.isfinite(build(learn(formula), DATA).matrix).all()


def test_column_summaries():
    spec = learn("x + f + k + s(z, by = f) + mo(k):x + (x | g)")
    matrix = build(spec, DATA).matrix
    assert_allclose(spec.means, matrix.mean(axis=0))
    assert_allclose(spec.sds, matrix.std(axis=0, ddof=1))
    assert spec.indicator.tolist() == [True, False, True, True, False]
    assert_allclose(spec.groups[0].sds, [0, DATA.x.std()])
    assert spec.effects == (("x",), ("f",), ("k",), ("z", "f"), ("k", "x"))
    assert spec.centered
    assert not learn("0 + Intercept + x").centered


def test_thresholds_replace_the_intercept():
    spec = learn("f", thresholds=True)
    assert spec.columns == ("fb", "fc")
    assert build(learn("1", thresholds=True), DATA).matrix.shape == (60, 0)
    with pytest.raises(FormulaError, match="thresholds"):
        learn("0 + f", thresholds=True)


def test_numbered_items_with_no_intercept_warn():
    data = DATA.assign(item=DATA.g + 100, age=DATA.g + 20)
    with pytest.warns(DistregWarning, match=r"factor\(item\)"):
        assert learn("0 + item + (1 | f)", data).columns == ("item",)
    for silent in "0 + age", "g", "0 + f + k", "0 + factor(item)", "0 + Intercept + k":
        learn(silent, data)


def test_a_contrast_table_is_matched_by_level():
    table = pd.DataFrame({"ab": [0, -1, 1], "c": [2, -1, -1]}, index=["c", "a", "b"])
    spec = learn("f", contrasts={"f": table})
    assert spec.columns[1:] == ("fab", "fc")
    assert_array_equal(build(spec, DATA[:3]).matrix[:, 1:], [[-1, -1], [1, -1], [0, 2]])
    spec = learn("factor(k)", contrasts={"k": [-3, -1, 1, 3]})
    assert_array_equal(build(spec, DATA[:4]).matrix[:, 1], [-3, -1, 1, 3])


@pytest.mark.parametrize(
    ("contrasts", "message"),
    [
        ({"ff": "sum"}, "Did you mean 'f'?"),
        ({"f": "helmet"}, "Did you mean 'helmert'?"),
        ("sum", "must map columns"),
        ({"f": None}, "matrix of finite numbers"),
        ({"f": np.ones((2, 1))}, "2 rows"),
        ({"f": np.eye(3)}, "at most 2"),
        ({"f": pd.DataFrame([1, 2, 3], index=list("abd"))}, "rows a, b, d"),
        ({"k": "sum"}, "factor(k)"),
    ],
)
def test_bad_contrasts(contrasts, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):  # noqa: PT012
        check_contrasts(contrasts, DATA)
        learn("f + k", contrasts=contrasts)


def test_unseen_groups_are_numbered_after_the_known():
    spec = learn("(1 | g) + (1 | f)")
    rows = build(spec, {"g": ["A", "3", "B", "A", None, None]}, groups=[0]).groups
    assert rows[0].new_levels == ("A", "B", "NA")
    assert_array_equal(rows[0].codes, [12, 2, 13, 12, 14, 14])
    assert rows[1] is None
    assert_array_equal(build(spec, {"f": ["c", "a"]}).groups[0].codes, [12, 12])


@pytest.mark.parametrize("trained", [int, float, str, "category"])
@pytest.mark.parametrize("ids", [[10, 2], [10.0, 2.0], ["10", "2"], ["10.0", "2.0"], pd.Categorical([10, 2])])
def test_ids_match_across_types(trained, ids):
    spec = learn("factor(g) + (1 | g) + (1 | g:arm)", DATA.astype({"g": trained}))
    design = build(spec, {"g": ids, "arm": ["B", "A"]})
    assert_array_equal(design.groups[0].codes, [9, 1])
    assert [spec.groups[1].levels[code] for code in design.groups[1].codes] == ["10_B", "2_A"]
    assert_array_equal(design.matrix[:, [9, 1]], np.eye(2))


def test_texts_that_spell_one_number_stay_apart():
    spec = learn("(1 | g)", {"g": ["007", "1.1"]})
    assert build(spec, {"g": ["7", "1.10"]}).groups[0].new_levels == ("1.10", "7")
    assert_array_equal(build(spec, {"g": [7]}).groups[0].codes, [1])


def test_new_groups_find_their_stratum():
    spec = learn("(1 | gr(g, by = arm))")
    assert_array_equal(build(spec, {"g": [20, 1, 21], "arm": ["B", "A", "A"]}).groups[0].new_by_codes, [1, 0])
    with pytest.raises(DataError, match="need the column 'arm'"):
        build(spec, {"g": [20]})


@pytest.mark.parametrize(
    ("formula", "new", "message"),
    [
        ("f", {"f": ["a", "d"]}, "'d' in row 1, but its levels are 'a', 'b', 'c'"),
        ("s(x, by = f)", {"x": [0], "f": ["d"]}, "'d' in row 0"),
        ("mo(k)", {"k": [4]}, "'4' in row 0"),
        ("x", {"x": ["n/a"]}, "must hold numbers"),
        ("log(z)", {"z": [0]}, "z is 0"),
        ("I(2*T)", {"x": [0]}, "no column 'T'"),
    ],
)
def test_bad_new_data(formula, new, message):
    with pytest.raises(DataError, match=re.escape(message)):
        build(learn(formula, DATA.assign(T=DATA.x)), new)


def test_evaluate():
    frame = select(DATA[:3], map(Name, DATA.columns))
    for text, expected in {
        "-k^2": [0, -1, -4],
        "2": [2, 2, 2],
        "Inf": [np.inf] * 3,
        "f == 'b'": [False, True, False],
        "ifelse(k > 0, 'upper', 'lower')": ["lower", "upper", "upper"],
        "as.numeric(as.character(factor(k*5)))": [0, 5, 10],
        " + ".join(["k"] * 2000): [0, 2000, 4000],
    }.items():
        assert evaluate(parse_expression(text), frame).tolist() == expected
    with pytest.raises(FormulaError, match="depends on all the rows"):
        evaluate(parse_expression("x - mean(x)"), frame)


@pytest.mark.parametrize("formula", ["s(x)", "s(x, bs = 'cr')", "s(x, bs = 'cc')", "s(x, by = k)", "s(x, z)"])
def test_smooths_are_free_of_units(formula):
    other = DATA.assign(x=1e6 * DATA.x + 1e9, z=1e6 * DATA.z)
    (a,), (b,) = (build(learn(formula, data), data).smooths for data in (DATA, other))
    assert_allclose(a.penalized, b.penalized, atol=1e-6)
    assert_allclose(a.linear, b.linear, atol=1e-6)


@pytest.mark.parametrize("basis", ["tp", "cr", "cc"])
def test_smooths_beyond_the_data(basis):
    spec = learn(f"s(z, bs = '{basis}')")
    period = np.ptp(DATA.z) if basis == "cc" else 0.5
    columns = build(spec, {"z": 2.1 + period * np.arange(3)}).smooths[0].penalized
    assert_allclose(np.diff(columns, 1 if basis == "cc" else 2, axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("formula", ["s(x)", "s(x, z)"])
def test_large_smooths_ignore_row_order_and_can_follow_a_curve(formula):
    data = pd.DataFrame(np.random.default_rng(1).uniform(size=(2100, 2)), columns=["x", "z"])
    spec = learn(formula, data)
    rows = build(spec, data).smooths[0]
    assert_allclose(build(learn(formula, data[::-1]), data).smooths[0].penalized, rows.penalized, atol=1e-6)
    assert_allclose(spec.smooths[0].penalized_sd ** 2, np.mean(np.sum(rows.penalized**2, axis=1)))
    columns, curve = np.hstack([rows.linear, rows.penalized]), np.sin(5 * data.x)
    assert_allclose(columns.mean(axis=0), 0, atol=1e-10)
    assert np.std(curve - columns @ np.linalg.lstsq(columns, curve)[0]) < 0.02


def test_a_surface_on_unlike_scales_warns():
    with pytest.warns(DistregWarning, match=r"scale\(\)"):
        learn("s(x, z)", DATA.assign(z=1000 * DATA.z))


def test_memory_does_not_grow_with_the_levels():
    data = pd.DataFrame({"g": np.arange(20_000) // 2, "x": np.sin(np.arange(20_000))})
    tracemalloc.start()
    try:
        build(learn("x + (x | g)", data), data)
        with pytest.raises(LimitError, match=r"\(1 \| id\)"):
            learn("factor(g)", data)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


LEAVES = [
    "x",
    "z",
    "k",
    "f",
    "one",
    "0",
    "2",
    "-1",
    "1e300",
    "'a'",
    "TRUE",
    "NULL",
    "NA",
    "Inf",
    "c()",
    "c(1, 2)",
]
OPERATORS = ["+", "/", "^", ":", "%%", "%in%", "==", "<", "&", "||"]
EXPRESSIONS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds("I({} {} {})".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds("{}({})".format, st.sampled_from(sorted(FUNCTIONS)), st.lists(inner, max_size=3).map(", ".join))
    ),
    max_leaves=5,
)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["{}", "0 + f:{}", "({} | g)", "offset({})", "mo({})", "s({}, k = 3)"]), EXPRESSIONS)
def test_any_term_gives_finite_columns_or_a_distreg_error(template, text):
    try:
        spec = learn(template.format(text))
    except DistregError:
        return
    assert np.isfinite(build(spec, DATA[:2]).matrix).all()
