"""From the table that the user brings to the columns and rows that a model uses."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from distreg.design.columns import ORIGINS, normalise, refuse_spoiled
from distreg.design.contrasts import SCHEME_NAMES
from distreg.design.factors import name_rows, sort_labels, warn_of_lookalikes
from distreg.design.headers import unknown_column
from distreg.errors import DataError, listing, warn
from distreg.formula import Name

# R's own names, which a column of the same name hides.
CONSTANTS = {"T": True, "F": False, "pi": np.pi}
_INSIDE_C = re.compile(r"\bC\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*,\s*(?:contr\s*=\s*)?$")


def as_frame(data: Any) -> pd.DataFrame:
    """View a table as a pandas DataFrame with text for column names. The table is never changed.

    Parameters
    ----------
    data : pandas or Polars DataFrame, Arrow table, or dict of columns

    Examples
    --------
    >>> as_frame({"y": [1.5, 2.5], "g": ["a", "b"]}).shape
    (2, 2)
    """
    if isinstance(data, Mapping):
        data = _from_mapping(data)
    elif not isinstance(data, pd.DataFrame):
        data = _from_other_library(data)
    if isinstance(data.columns, pd.MultiIndex):
        raise DataError('The columns have several levels of names. Join them: data.columns.map("_".join).')
    return data.set_axis([str(name) for name in data.columns], axis=1)


def _from_mapping(data: Mapping) -> pd.DataFrame:
    import narwhals as nw

    columns = {}
    for name, column in data.items():
        if not isinstance(column, pd.Series):
            column = nw.from_native(column, series_only=True, pass_through=True)
        columns[name] = _from_series(column) if isinstance(column, nw.Series) else column
    try:
        return pd.DataFrame(columns if any(map(pd.api.types.is_list_like, columns.values())) else [columns])
    except (ValueError, TypeError) as error:
        lengths = (f"{name}: {len(c) if pd.api.types.is_list_like(c) else 'one value'}" for name, c in data.items())
        raise DataError(
            f"A dict of data needs flat columns of one length ({error}). It has {listing(lengths)}."
        ) from None


def _from_other_library(data: Any) -> pd.DataFrame:
    import narwhals as nw

    try:
        table = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"The data have several columns of one name. Rename or drop one. {error}") from None
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if table is data and hasattr(data, "schema") and hasattr(data, "__arrow_c_stream__"):  # A RecordBatch.
        table = nw.from_arrow(data, backend="pyarrow")
    if not isinstance(table, nw.DataFrame):
        hint = " Read the file first, with pandas.read_csv." * (isinstance(data, str) or hasattr(data, "open"))
        raise DataError(
            "The data must be a pandas or Polars DataFrame, an Arrow table or a dict of columns, "
            f"not {type(data).__name__}.{hint}"
        )
    return pd.DataFrame({column.name: _from_series(column) for column in table.iter_columns()}, copy=False)


def _from_series(column: Any) -> Any:
    """The values of a narwhals Series. Polars' own conversion would need pyarrow."""
    import narwhals as nw

    if not column.implementation.is_polars():
        return column.alias("column").to_frame().to_pandas()["column"].array
    if isinstance(dtype := column.dtype, nw.String | nw.Enum | nw.Categorical):
        # Only the distinct texts become Python objects. A Polars Categorical has no order of its own.
        texts = column.cast(nw.String)
        levels = list(dtype.categories if isinstance(dtype, nw.Enum) else texts.drop_nulls().unique())
        levels = sort_labels(levels) if isinstance(dtype, nw.Categorical) else levels
        codes = texts.cast(nw.Enum(levels)).to_native().to_physical().cast(int).fill_null(-1).to_numpy()
        if isinstance(dtype, nw.String):
            return pd.array(levels, dtype="str").take(codes, allow_fill=True)
        return pd.Categorical.from_codes(codes, pd.Index(levels, dtype="str"))
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object).array
    values = column.to_numpy()
    return pd.Series(values, dtype=values.dtype, copy=False).array


def select(
    frame: pd.DataFrame, names: Iterable[Name], *, drop_missing: bool = True, optional: Collection[str] = ()
) -> pd.DataFrame:
    """Take the named columns, as float64, int64, bool or Categorical, and the rows that are complete.

    Parameters
    ----------
    frame : pandas.DataFrame
        From `as_frame`. Its row labels are kept.
    names : iterable of Name
        `T`, `F`, `pi` and the schemes of `C()` need not be columns.
    drop_missing : bool
        Drop incomplete rows with one warning; if false, refuse them, as for new data.
    optional : collection of str
        Columns that may be absent or hold missing values.

    Examples
    --------
    >>> select(as_frame({"x": [1, 2], "unused": [None, 3]}), [Name("x")]).shape
    (2, 1)
    """
    columns: dict[str, pd.Series] = {}
    for name in names:
        if name.name in frame.columns:
            columns[name.name] = _only_column(frame, name.name)
        elif not (name.name in optional or name.name in CONSTANTS or _is_scheme(name)):
            raise unknown_column(name, frame)
    if not len(frame):
        raise DataError("The data have no rows.")

    gaps = {name: is_missing(c) for name, c in columns.items() if name not in optional}
    gaps = {name: gap for name, gap in gaps.items() if gap.any()}
    rows = frame.index
    if gaps:
        incomplete = np.logical_or.reduce(list(gaps.values()))
        _report_missing(gaps, incomplete, rows, drop_missing)
        for column in columns.values():
            refuse_spoiled(column, incomplete)
        columns = {name: column[~incomplete] for name, column in columns.items()}
        rows = rows[~incomplete]

    converted = {name: normalise(column) for name, column in columns.items()}
    selected = pd.DataFrame({name: values for name, (values, _) in converted.items()}, index=rows)
    before = frame.attrs.get(ORIGINS, {})
    origins = {name: origin or before.get(name) for name, (_, origin) in converted.items()}
    selected.attrs[ORIGINS] = {name: origin for name, origin in origins.items() if origin}
    if drop_missing:
        for column_name, (values, _) in converted.items():
            if isinstance(values, pd.Categorical) and values.categories.dtype.kind not in "ifb":
                used = np.bincount(values.codes.astype(np.intp) + 1, minlength=len(values.categories) + 1)
                warn_of_lookalikes(values.categories[used[1:] > 0].tolist(), column_name)
    return selected


def _is_scheme(name: Name) -> bool:
    """Whether this is the `sum` of `C(f, sum)`. Anywhere else, `sum` and `treatment` are columns."""
    source, start, _ = name.span
    return name.name in SCHEME_NAMES and bool(_INSIDE_C.search(source[max(0, start - 500) : start]))


def _only_column(frame: pd.DataFrame, name: str) -> pd.Series:
    column = frame[name]
    if isinstance(column, pd.DataFrame):
        raise DataError(f"The data have {column.shape[1]} columns named '{name}'. Rename or drop all but one.")
    return column


def is_missing(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "f":  # Arrow tells NaN from null.
        return np.isnan(column.to_numpy(np.float64, na_value=np.nan))
    return column.isna().to_numpy()


def _report_missing(gaps: dict[str, np.ndarray], incomplete: np.ndarray, rows: pd.Index, drop: bool) -> None:
    counts = listing(f"{gap.sum()} in '{name}'" for name, gap in gaps.items())
    if not drop:
        raise DataError(
            f"The data have missing values ({counts}) in {name_rows(rows[incomplete])}. "
            "Fill them in or remove those rows."
        )
    if incomplete.all():
        raise DataError(f"All {len(rows)} rows have a missing value ({counts}), so there is nothing to fit.")
    warn(
        f"Dropped {incomplete.sum()} of {len(rows)} rows for missing values ({counts}): {name_rows(rows[incomplete])}."
    )
