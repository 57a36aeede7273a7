"""Names and values against brms. make_reference.R writes the second of the two files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from distreg.design import DesignSpec, as_frame, learn_design, select
from distreg.formula import parse_linear

REFERENCE = Path(__file__).parents[1] / "reference"
MATRICES = json.loads((REFERENCE / "design_matrices.json").read_text())
TERMS = json.loads((REFERENCE / "design_terms.json").read_text())

DATA = pd.DataFrame(TERMS["data"]).astype(
    {
        "a": pd.CategoricalDtype(["low", "mid", "high"]),
        "o": pd.CategoricalDtype(["xs", "s", "m", "l", "xl"], ordered=True),
    }
)
PROBE = np.sin(np.outer([1, 2, 3], np.arange(1, len(DATA) + 1) ** 2))


def cases(table):
    return pytest.mark.parametrize("case", table, ids=lambda case: case["formula"] + case.get("scheme", ""))


def learn(text, data=DATA, contrasts=None):
    linear = parse_linear(text)
    frame = select(as_frame(data), linear.variables())
    spec = learn_design(linear, frame, contrasts)
    return spec, spec.build(frame)


def assert_sums(values, expected):
    assert_allclose(PROBE @ values.reshape(len(DATA), -1), expected, rtol=1e-9, atol=1e-9)


@cases(MATRICES["cases"])
def test_whole_matrices(case):
    data = pd.DataFrame(MATRICES["data"])
    for kind in "categorical", "ordered":
        for name, levels in MATRICES[kind].items():
            data[name] = pd.Categorical(data[name], levels, ordered=kind == "ordered")
    spec, design = learn(case["formula"].removeprefix("y ~"), data)
    assert list(spec.columns) == list(case["columns"])
    assert_allclose(design.matrix.T, list(case["columns"].values()), atol=1e-7)
    assert case["blocks"] == [
        {"group": g.name, "coefs": list(g.coefs), "correlated": g.correlated, "levels": len(g.levels)}
        for g in spec.groups
    ]


@cases(TERMS["terms"])
def test_terms(case):
    spec, design = learn(case["formula"], contrasts={"a": case["scheme"]} if "scheme" in case else None)
    assert list(spec.columns) == case["columns"]
    assert_sums(design.matrix, case["sums"])
    assert (design.offset is None) == ("offset" not in case)
    if "offset" in case:
        assert_sums(design.offset, case["offset"])

    groups = {group.name: (group, rows) for group, rows in zip(spec.groups, design.groups, strict=True)}
    assert set(groups) == {expected["name"] for expected in case["groups"]}
    for expected in case["groups"]:
        group, rows = groups[expected["name"]]
        assert (list(group.coefs), list(group.levels)) == (
            expected["coefs"],
            list(map(str, expected["levels"])),
        )
        assert (list(group.by_codes) if group.by else []) == expected["by"]
        assert_sums(rows.codes, expected["codes"])
        assert_sums(rows.matrix, expected["sums"])

    assert [(m.label, m.steps) for m in spec.monotonic] == [(m["label"], m["steps"]) for m in case["monotonic"]]
    for rows, expected in zip(design.monotonic, case["monotonic"], strict=True):
        assert_sums(rows.codes * (1 if rows.weight is None else rows.weight), expected["sums"])


@cases(TERMS["smooths"])
def test_smooths_have_the_span_and_prior_covariance_of_mgcv(case):
    spec, design = learn(case["formula"])
    for smooth, rows, expected in zip(spec.smooths, design.smooths, case["curves"], strict=True):
        assert (smooth.label, list(smooth.linear_names)) == (expected["label"], expected["linear"])
        assert rows.penalized.shape[1] == smooth.n_penalized == expected["n_penalized"]
        root = PROBE @ rows.penalized
        assert_allclose(root @ root.T, expected["covariance"], rtol=1e-6)
        assert_allclose(PROBE @ rows.linear @ np.linalg.pinv(rows.linear) @ PROBE.T, expected["projection"], atol=1e-7)
        if smooth.n_linear == 1:
            assert_allclose(np.sum(rows.linear**2), expected["linear_size"], rtol=1e-6)


def arrays(design):
    found = [design.matrix, design.offset]
    for rows in (*design.groups, *design.smooths, *design.monotonic):
        found += [value for name, value in vars(rows).items() if not name.startswith("new_")]
    return [array for array in found if array is not None]


@cases(TERMS["terms"] + TERMS["smooths"])
def test_a_saved_spec_gives_a_few_rows_their_training_numbers(case):
    spec, design = learn(case["formula"], contrasts={"a": case["scheme"]} if "scheme" in case else None)
    text = json.dumps(spec.to_dict(), allow_nan=False)
    loaded = DesignSpec.from_dict(json.loads(text))
    for rows in [7], [50, 3, 50]:
        # Plain lists, as a user would type them, carry no level order.
        new = as_frame(DATA.iloc[rows].to_dict("list"))
        built = loaded.build(select(new, parse_linear(case["formula"]).variables(), drop_missing=False))
        for got, expected in zip(arrays(built), arrays(design), strict=True):
            assert_allclose(got, expected[rows], rtol=1e-11, atol=1e-11)
    assert json.dumps(loaded.to_dict()) == text
