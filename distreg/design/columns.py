"""One column, from whatever type holds it to float64, int64, bool or Categorical."""

import datetime
import re
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from distreg.design.factors import PLAIN_NUMBER, Factor, Origin, label, labelled, name_rows, sort_labels
from distreg.errors import DataError, listing

# The key, in a selected frame's `attrs`, of the Categoricals that the user did not declare.
ORIGINS = "distreg_origins"

# More distinct numbers than this, held as text, are measurements rather than the levels of a factor.
_MOST_NUMBERED_LEVELS = 20
_MOST_STRAY_ROWS = 3
_WRITTEN_NUMBER = re.compile(r"\s*[-+\u2212]?[.,]?[0-9][0-9.,' \xa0]*(?:[eE][-+]?[0-9]+)?\s*")
_NUMBER_WITH_UNIT = re.compile(r"\s*[<>$€£]?[-+]?[0-9][0-9.,]*\s?(?:[%€]|[a-zµ]{1,3})?\s*")
_MISSING_MARKS = {"", "-", "--", ".", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "missing"}


def normalise(column: pd.Series) -> tuple[np.ndarray | pd.Categorical, Origin | None]:
    """Convert a column, and say whether it became a Categorical from "text" or from "date"."""
    if (declared := arrow_categorical(column)) is not None:
        column = pd.Series(declared, name=column.name)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.dtype.kind in "ifb":
            return column.array, None
        return categorical(labelled(column.array.codes, list(dtype.categories), ordered=bool(dtype.ordered))), None
    if types.is_bool_dtype(dtype):
        complete = not column.hasnans
        return column.to_numpy(bool) if complete else pd.Categorical(column.astype(object), [False, True]), None
    if dtype.kind in "iu" and not column.hasnans:
        if column.empty or column.max() < 2**63:
            return column.to_numpy(np.int64), None
    elif dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan), None
    return _from_objects(column)


def arrow_categorical(column: pd.Series | pd.Index) -> pd.Categorical[Any] | None:
    """An Arrow dictionary column as a Categorical; None for any other."""
    if not (isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type is pd.CategoricalDtype.type):
        return None
    values: Any = column.array
    return values.__arrow_array__().to_pandas().array


def _from_objects(column: pd.Series) -> tuple[np.ndarray | pd.Categorical, Origin | None]:
    """Judge a column by its distinct values."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, NotImplementedError:
        raise DataError(f"Column '{column.name}' holds lists or other collections. Give each row one value.") from None
    values = distinct.tolist()
    kinds = set(map(type, values))

    def all_are(*wanted: type) -> bool:
        return all(issubclass(kind, wanted) for kind in kinds)

    if kinds and all_are(bool, np.bool_):
        return normalise(column.astype("boolean"))
    if kinds and all_are(int, np.integer) and codes.min() >= 0:
        if max(map(abs, values)) < 2**63:
            return np.array(values, dtype=np.int64)[codes], None
    elif all_are(Real, Decimal):
        return np.array([*values, np.nan], dtype=np.float64)[codes], None
    if all_are(datetime.timedelta):
        raise DataError(
            f"Column '{column.name}' holds durations. Choose a unit, as in data[{column.name!r}].dt.total_seconds()."
        )
    if not all_are(str, Real, Decimal, np.bool_, datetime.date, datetime.time, pd.Period):
        raise DataError(
            f"Column '{column.name}' holds values of type {listing(sorted(k.__name__ for k in kinds))}. "
            "Convert it to numbers, text, booleans or a Categorical."
        )
    factor = labelled(codes, values)
    if all_are(datetime.date, datetime.time, pd.Period):
        return categorical(factor.arranged(sorted(factor.levels))), "date"
    return categorical(factor.arranged(sort_labels(factor.levels))), "text"


def categorical(factor: Factor) -> pd.Categorical[Any]:
    """A factor as pandas holds it."""
    return pd.Categorical.from_codes(factor.codes, pd.Index(factor.levels), ordered=factor.ordered, validate=False)


def values_of(column: pd.Series) -> np.ndarray | Factor:
    """The values of a selected frame's column."""
    values, origin = normalise(column)
    if isinstance(values, np.ndarray):
        return values
    numbered = values.categories.dtype.kind in "if"
    origin = origin or column.attrs.get(ORIGINS, {}).get(column.name, "number" if numbered else "declared")
    return labelled(values.codes, values.categories.tolist(), ordered=bool(values.ordered), origin=origin)


def as_numbers(column: pd.Series, what: str, *, finite: bool = True) -> np.ndarray:
    """The float64 values of a column that must hold numbers.

    Parameters
    ----------
    column : pandas.Series
        From `select` or `evaluate`.
    what : str
        How an error's sentence begins, such as "The response 'rt'".
    finite : bool
        Whether to refuse infinite and missing values.

    Examples
    --------
    >>> as_numbers(pd.Series([True, False]), "The response")
    array([1., 0.])
    """
    values = values_of(column)
    if isinstance(values, Factor):
        raise not_numbers(values, what, column.index)
    if finite:
        require_finite(values, what, column.index)
    return values.astype(np.float64, copy=False)


def require_finite(values: np.ndarray, what: str, rows: pd.Index) -> None:
    """Refuse infinite and undefined values, naming their rows."""
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        bad = ~finite if finite.ndim == 1 else ~finite.all(axis=1)
        raise DataError(
            f"{what} is not finite in {name_rows(rows[bad])}, where it is "
            f"{listing(map(label, np.unique(values[~finite])))}. Correct or remove those rows."
        )


def not_numbers(factor: Factor, what: str, rows: pd.Index) -> DataError:
    """The error for a factor that stands where numbers are needed."""
    if factor.origin == "date":
        return DataError(
            f"{what} holds dates or times. For a trend, convert it to elapsed time, as in "
            "(date - date.min()).dt.days; for a level per date, wrap it in factor()."
        )
    factor = factor.used()
    if factor.origin != "text" or not any(map(_NUMBER_WITH_UNIT.fullmatch, factor.levels)):
        return DataError(
            f"{what} must hold numbers, but it is a factor with levels {listing(map(repr, factor.levels))}. "
            "Convert it to numbers first."
        )
    return DataError(f"{what} must hold numbers, but {_describe_text(factor, rows)}")


def refuse_misread(factor: Factor, what: str, rows: pd.Index) -> None:
    """Refuse a predictor that would be a factor only because its numbers or dates were not read as such."""
    if factor.origin == "date":
        raise not_numbers(factor, what, rows)
    if factor.origin != "text":
        return
    levels = [level for level in factor.levels if level.strip().casefold() not in _MISSING_MARKS]
    many = len(levels) > _MOST_NUMBERED_LEVELS
    numbers = sum(bool(_WRITTEN_NUMBER.fullmatch(x) or (many and _NUMBER_WITH_UNIT.fullmatch(x))) for x in levels)
    if 2 * numbers <= len(levels):
        return
    if all(PLAIN_NUMBER.fullmatch(level.strip()) for level in factor.levels):
        whole = all(level.strip().lstrip("+-").isdigit() for level in levels)
        if not many and (whole or 3 * len(levels) <= len(rows)):
            return
    raise DataError(
        f"{what} looks like numbers, but {_describe_text(factor, rows)} If it is meant as a factor with "
        f"{len(factor.levels)} levels, wrap it in factor() or make it a Categorical."
    )


def refuse_spoiled(column: pd.Series, dropped: np.ndarray) -> None:
    """Refuse numbers that are text only because of a row of units or totals, which is about to be dropped.

    Without that row nothing would show that the column is not a factor with numbered levels.
    """
    if isinstance(column.dtype, pd.CategoricalDtype) or not types.is_string_dtype(column.dtype):
        return
    odd = column[dropped].dropna()
    odd = odd[np.array([isinstance(x, str) and not PLAIN_NUMBER.fullmatch(x.strip()) for x in odd], bool)]
    if 0 < len(odd) <= _MOST_STRAY_ROWS and all(
        isinstance(x, str) and PLAIN_NUMBER.fullmatch(x.strip()) for x in column[~dropped]
    ):
        raise DataError(
            f"Column '{column.name}' holds numbers, but it was read as text because of "
            f"{listing(map(repr, odd))} in {name_rows(odd.index)}, where other values are missing. "
            "Leave that out when reading, as with skiprows=[1]. If it is a factor, make it a Categorical."
        )


def _describe_text(factor: Factor, rows: pd.Index) -> str:
    odd = [i for i, level in enumerate(factor.levels) if not PLAIN_NUMBER.fullmatch(level.strip())]
    if not odd:
        return f"it is held as text ({listing(map(repr, factor.levels), 3)}). Convert it with pd.to_numeric."
    bad = np.flatnonzero(np.isin(factor.codes, odd))
    cells = listing((f"{factor.levels[factor.codes[i]]!r} in row {rows[int(i)]}" for i in bad), 5, total=len(bad))
    commas = any("," in factor.levels[i] and _WRITTEN_NUMBER.fullmatch(factor.levels[i]) for i in odd)
    remedy = (
        'For decimal commas, read the file with decimal=","; for grouped digits, with thousands=",".'
        if commas
        else "Correct those cells, or read the file with na_values=[...] if they mean a missing value."
    )
    return f"it was read as text because of {cells}. {remedy}"
