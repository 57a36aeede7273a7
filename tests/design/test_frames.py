"""Tables as people bring them."""

import datetime
import io
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from distreg.design import as_frame, as_numbers, learn_design, select
from distreg.errors import DataError, DistregWarning
from distreg.formula import Name, parse_linear

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "x": [0.5, 1.5, -2.0, 4.0, 0.25, 3.0, 1.0, 7.0],
    "n": [100, 120, 3, -90, 7, 8, 110, 1],
    "flag": [True, False, True, True, False, False, True, False],
    "f": ["b", "a", "C", "a", "b", "C", "C", "a"],
    "g": [10, 2, 1, 2, 10, 1, 1, 2],
}
BASE = pd.DataFrame(COLUMNS)
FORMULA = "x + I(n*n) + flag + f + (1 | g)"


def learn(text, data):
    linear = parse_linear(text)
    frame = select(as_frame(data), linear.variables())
    spec = learn_design(linear, frame)
    return spec, spec.build(frame)


TABLES = {
    "dict": lambda: COLUMNS,
    "dict of arrays": lambda: {name: np.array(values) for name, values in COLUMNS.items()},
    "dict of Polars series": lambda: pl.DataFrame(COLUMNS).to_dict(),
    "dict of Arrow arrays": lambda: {name: pa.array(values) for name, values in COLUMNS.items()},
    "repeated labels": lambda: BASE.set_axis([0, 1] * 4),
    "MultiIndex": lambda: BASE.set_axis(pd.MultiIndex.from_product([["u", "v"], [1, 1, 2, 2]])),
    "nullable": BASE.convert_dtypes,
    "Arrow dtypes": lambda: BASE.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda: BASE.astype(object),
    "small": lambda: BASE.astype({"n": "int8", "g": "uint8", "x": "float32"}),
    "sparse": lambda: BASE.astype({"x": "Sparse[float]", "n": "Sparse[int]"}),
    "decimal": lambda: BASE.assign(x=[Decimal(x) for x in COLUMNS["x"]]),
    "float ids": lambda: BASE.astype({"g": float}),
    "text ids": lambda: BASE.astype({"g": str}),
    "mixed ids": lambda: BASE.assign(g=[10, "2", 1.0, 2, "10", 1, "1", 2]),
    "categorical": lambda: BASE.astype({"g": "category", "f": pd.CategoricalDtype(["z", "a", "b", "C"])}),
    "Polars": lambda: pl.DataFrame(COLUMNS).with_columns(unused=pl.struct("x", "f"), lists=pl.concat_list("x")),
    "Polars lazy": lambda: pl.LazyFrame(COLUMNS),
    "Polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"f": pl.Categorical, "n": pl.Int8}),
    "Arrow": lambda: pa.table(COLUMNS),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_every_kind_of_table_gives_one_design(make):
    spec, design = learn(FORMULA, make())
    assert spec.columns == ("Intercept", "x", "InMUn", "flagTRUE", "fb", "fC")
    expected = [np.ones(8), BASE.x, BASE.n**2, BASE.flag, BASE.f == "b", BASE.f == "C"]
    assert_array_equal(design.matrix.T, np.array(expected, dtype=float))
    assert spec.groups[0].levels == ("1", "2", "10")
    assert_array_equal(design.groups[0].codes, [2, 1, 0, 1, 2, 0, 0, 1])


LEVELS, VALUES = ["low", "unused", "mid", "high"], ["high", "low", "mid", "low"]
DECLARED = pd.DataFrame({"f": pd.Categorical(VALUES, LEVELS)})


@pytest.mark.parametrize(
    "data",
    [
        DECLARED,
        pl.DataFrame({"f": pl.Series(VALUES, dtype=pl.Enum(LEVELS))}),
        pa.Table.from_pandas(DECLARED),
        pa.Table.from_pandas(DECLARED).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_declared_order_is_kept_and_unused_levels_go(data):
    assert learn("f", data)[0].columns == ("Intercept", "fmid", "fhigh")


def test_text_sorts_as_in_an_english_locale():
    levels = ("_z", "10", "2", "a 1", "a1", "Äpfel", "apple", "B", "éa", "eb", "Zebra")
    assert learn("(1 | g)", {"g": sorted(levels)})[0].groups[0].levels == levels


def test_the_users_frame_is_not_changed_or_shared():
    data = BASE.rename(columns={"n": 5}).astype({"f": object})
    before = data.copy(deep=True)
    frame = select(as_frame(data), [Name("x"), Name("f"), Name("5")])
    pd.testing.assert_frame_equal(data, before)
    assert not data.attrs
    data.loc[0, "x"] = 99.0
    assert frame.x[0] == 0.5


@pytest.mark.parametrize("convert", [lambda d: d, pd.DataFrame.convert_dtypes, lambda d: d.astype(object)])
def test_incomplete_rows_are_dropped_with_one_warning(convert):
    data = pd.DataFrame(
        {
            "y": [None, 1, 2, 3],
            "z": ["u", None, "v", "u"],
            "b": [None, True, False, True],
            "unused": [1, 2, None, 4],
        },
        index=list("pqrs"),
    )
    with pytest.warns(DistregWarning, match=r"Dropped 2 of 4 rows .*1 in 'y', 1 in 'z'.*rows p, q") as caught:
        frame = select(as_frame(convert(data)), [Name("y"), Name("z"), Name("b")])
    assert len(caught) == 1
    assert list(frame.index) == ["r", "s"]
    assert frame.b.dtype == bool
    assert frame.y.tolist() == [2, 3]


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_null_and_nan_are_both_missing(make):
    data = make({"x": [1.0, None, np.nan, 2.0, 3.0], "b": [True, True, True, None, False]})
    with pytest.warns(DistregWarning, match="Dropped 3 of 5"):
        frame = select(as_frame(data), [Name("x"), Name("b")])
    assert frame.to_dict("list") == {"x": [1.0, 3.0], "b": [True, False]}


def test_new_data_may_lack_only_optional_values():
    data = as_frame({"x": [1.0, None], "g": [None, "a"]})
    assert len(select(data, [Name("g"), Name("h")], drop_missing=False, optional={"g", "h"})) == 2
    with pytest.raises(DataError, match=r"1 in 'x'\) in row 1"):
        select(data, [Name("x")], drop_missing=False)


@pytest.mark.parametrize("name", ["rt.ms", "r t", "class", "größe", "sigma", "T", "pi", "sum"])
def test_awkward_column_names(name):
    spec, design = learn(f"`{name}`", {name: [1.0, 2.0, 4.0]})
    assert spec.columns[1] == name.replace(" ", "")
    assert_array_equal(design.matrix[:, 1], [1, 2, 4])


def csv(text, **options):
    return pd.read_csv(io.BytesIO(text if isinstance(text, bytes) else text.encode()), **options)


DATES = pd.to_datetime(["2024-03-01", "2023-12-31", "2024-03-01"])
ERRORS = [
    ("rotat", {"rotate": [1]}, "Did you mean 'rotate'?"),
    ("x + rotat", {"x": [1]}, "x + rotat\n        ^^^^^"),
    ("treatment", {"treatmnt": [1]}, "Did you mean 'treatmnt'?"),
    ("x", csv("x;y\n1;2\n"), 'sep=";"'),
    ("x", csv("x;y\n1,5;2,5\n"), 'decimal=","'),
    ("x", csv("x\ty\n1\t2\n"), r'sep="\t"'),
    ("x", csv("x,y\n1,2\n", sep=";"), 'sep=","'),
    ("x", csv("My study,,\ny,x,z\n1,2,3\n"), "title above its header. Read it with header=1"),
    ("x", csv("My study\nx,y,z\n1,2,3\n"), "title above its header"),
    ("x", csv("My study\nx;y\n1;2\n"), "title above its header"),
    ("x", csv(",\nx,y\n1,2\n"), "title above its header"),
    ("time", csv("Time,y\n1,2\n"), "Letter case"),
    ("x", csv("y, x\n1, 2\n"), "str.strip"),
    ("x", {"\ufeffx": [1]}, "byte order mark"),
    ("größe", csv("größe,y\n1,2\n", encoding="latin-1"), "wrong encoding"),
    ("größe", {"gro\u0308ße": [1]}, "accent"),
    ("x", BASE.set_index("x"), "reset_index"),
    ("x", pd.concat([BASE, BASE.x], axis=1), "2 columns named 'x'"),
    ("x", pa.table([[1], [2]], names=["x", "x"]), "several columns of one name"),
    (
        "x",
        BASE.set_axis(pd.MultiIndex.from_product([["a"], BASE.columns]), axis=1),
        "several levels of names",
    ),
    ("x", "study.csv", "Read the file first"),
    ("x", np.ones((3, 2)), "not ndarray"),
    ("x", {"x": [1, 2], "y": [1]}, "x: 2, y: 1"),
    ("x", BASE[:0], "no rows"),
    ("x", {"x": [None, None]}, "All 2 rows"),
    ("x", {"x": [[1], [2]]}, "lists"),
    ("x", {"x": [1j, 2j]}, "complex"),
    ("x", {"x": DATES}, "elapsed time"),
    ("log(x)", {"x": DATES}, "elapsed time"),
    ("x", {"x": DATES - DATES[1]}, "total_seconds"),
    ("x", {"x": ["1.5", "oops", "2.5", "3"]}, "'oops' in row 1"),
    ("x", {"x": [1.5, 2.5, "n/a", 3]}, "'n/a' in row 2"),
    ("x", {"x": ["0", "1", "n/a", "?"]}, "'?' in row 3"),
    ("x", {"x": ["1,5", "2,5", "3"]}, "'2,5' in row 1. For decimal commas"),
    ("x", {"x": [str(i) for i in range(50)]}, "pd.to_numeric"),
    ("x", {"x": [f"{i} ms" for i in range(50)]}, "'0 ms' in row 0"),
    ("log(x)", {"x": ["1", "n/a"]}, "'n/a' in row 1"),
    ("s(x)", {"x": ["1", "n/a"]}, "'n/a' in row 1"),
    ("as.numeric(x)", {"x": ["1", "n/a"]}, "'n/a' in row 1"),
    ("(x | g)", {"x": ["1", "2", "n/a"], "g": [1, 1, 2]}, "'n/a' in row 2"),
    ("x", pl.DataFrame({"x": ["1", "2", "n/a"]}), "'n/a' in row 2"),
]


@pytest.mark.parametrize(("formula", "data", "message"), ERRORS, ids=[case[2] for case in ERRORS])
def test_errors_name_their_cause(formula, data, message):
    with pytest.raises(DataError, match=re.escape(message)):
        learn(formula, data)


def test_a_response_read_as_text_names_its_cells():
    frame = select(as_frame({"y": ["0.4", "n/a"]}), [Name("y")])
    with pytest.raises(DataError, match=r"The response must hold numbers.*'n/a' in row 1"):
        as_numbers(frame["y"], "The response")


def test_ids_that_look_like_numbers_work_where_they_are_declared():
    ids = ["1", "2", "s3"]
    assert learn("(1 | g)", {"g": ids})[0].groups[0].levels == ("1", "2", "s3")
    assert learn("factor(g)", {"g": ids})[0].columns[1:] == ("factorg2", "factorgs3")
    assert learn("g", {"g": pd.Categorical(ids)})[0].columns[1:] == ("g2", "gs3")
    assert learn("g", {"g": ["50", "100", "150"]})[0].columns[1:] == ("g100", "g150")
    assert learn("g", {"g": ["10mg", "20mg"]})[0].columns[1:] == ("g20mg",)


def test_long_ids_keep_every_digit():
    ids = np.array([2**63 + 2, 2**63 + 1], dtype=np.uint64)
    assert learn("(1 | g)", {"g": ids})[0].groups[0].levels == (str(2**63 + 1), str(2**63 + 2))


@pytest.mark.parametrize("days", [DATES, [datetime.date(2024, 3, 1), datetime.date(2023, 12, 31)]])
def test_dates_can_group(days):
    assert learn("(1 | day)", {"day": days})[0].groups[0].levels == ("2023-12-31", "2024-03-01")


@pytest.mark.parametrize("other", ["Low", "low "])
def test_lookalike_levels_warn(other):
    with pytest.warns(DistregWarning, match=f"'low' / '{other}'"):
        learn("f", {"f": ["low", other, "high"]})
