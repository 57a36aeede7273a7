"""Whatever holds the data, a seed gives the same draws and the same predictions."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from distreg import DataError, Model, brm

pytestmark = pytest.mark.filterwarnings("error", "ignore::distreg.ConvergenceWarning")
RNG, N = np.random.default_rng(1), 36
DATA = pd.DataFrame(
    {
        "y": RNG.integers(0, 100, N),
        "n": 120,
        "x": RNG.integers(-100, 100, N),  # Its square overflows in eight bits.
        "w": RNG.integers(1, 3, N),
        "g": np.arange(N) % 12 + 1,
        "f": list("bac") * (N // 3),
        "late": RNG.random(N) < 0.5,
    }
)
WHOLE = ["y", "n", "x", "w", "g"]
TABLES = {
    "repeated labels": DATA.set_axis([1] * N),
    "MultiIndex": DATA.set_index(["f", "g"], drop=False),
    "nullable": DATA.convert_dtypes(),
    "Arrow columns": DATA.convert_dtypes(dtype_backend="pyarrow"),
    "int8": DATA.astype(dict.fromkeys(WHOLE, "int8")),
    "floats": DATA.astype(dict.fromkeys(WHOLE, "float32")),
    "objects": DATA.astype(object),
    "categorical": DATA.astype(dict.fromkeys(["f", "g", "late"], "category")),
    "Polars": pl.from_pandas(DATA),
    "Arrow table": pa.table(DATA),
    "Arrow batch": pa.RecordBatch.from_pandas(DATA),
    "dict": DATA.to_dict("list"),
}


def fitted(data):
    formula = "y | trials(n) + weights(w) ~ I(x * x / 1000) + f + late + (1 | g)"
    return brm(formula, data, "binomial", chains=1, draws=10, warmup=20, seed=1)


@pytest.fixture(scope="module")
def plain():
    return fitted(DATA)


@pytest.mark.parametrize("kind", TABLES)
def test_same_draws_and_predictions(plain, kind):
    pd.testing.assert_frame_equal(fitted(TABLES[kind]).draws(), plain.draws())
    assert_array_equal(plain.log_lik(TABLES[kind]), plain.log_lik())


def test_changing_the_arrays_behind_a_frame_leaves_the_fit_alone(plain):
    arrays = {name: DATA[name].to_numpy(copy=True) for name in DATA}
    fit = fitted(pd.DataFrame(arrays, copy=False))
    arrays["x"][:] = 0
    assert_array_equal(fit.average_predictions(summary=False), plain.average_predictions(summary=False))


def test_a_row_of_units_does_not_turn_a_slope_into_a_factor():
    text = "y,angle\n,degrees\n" + "".join(f"{i},{50 * (i % 3)}\n" for i in range(12))
    with pytest.warns(match="Dropped 1"), pytest.raises(DataError, match="because of 'degrees' in row 0"):
        Model("y ~ angle", pd.read_csv(io.StringIO(text)))
    clean = pd.read_csv(io.StringIO(text), skiprows=[1])
    assert list(Model("y ~ angle", clean).design_matrix()) == ["Intercept", "angle"]
