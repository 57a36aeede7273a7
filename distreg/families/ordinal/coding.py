"""An ordinal response's categories, and how many thresholds each group of rows has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.errors import DataError, LimitError, listing
from distreg.families import outcomes
from distreg.families.additions import argument, numbers, require
from distreg.families.base import Response
from distreg.families.support import Support, read_numbers, rows_holding, single_column
from distreg.limits import MAX_THRESHOLDS

RANKS = Support(
    1,
    closed=(True, False),
    integer=True,
    remedy="Number the categories from 1 (add 1 if they start at 0), or use an ordered Categorical.",
)


def learn_coding(response: Response, family: str) -> dict[str, Any]:
    """The response's `levels` (None for numbers), the `groups` (None without any), and their `counts`."""
    given = response.additions.get("thres", {})
    groups = list(dict.fromkeys(map(outcomes.label, _used_levels(given["gr"])))) if "gr" in given else None
    group = group_codes(response, groups)
    levels = None if response.values is None else _levels(response, family)
    if "x" in given:
        counts = _stated_counts(response, group)
    elif response.values is None:
        raise DataError(
            f"Without the response '{response.label}', the number of categories is unknown. Add the column, "
            f"or give the number of thresholds, as in '{response.label} | thres(4) ~ ...'."
        )
    elif levels is not None and groups is None:
        counts = np.array([len(levels) - 1])
    else:
        counts = _largest(category_codes(response, levels, family), group)
    _check_counts(counts, levels, groups, response.label)
    return {"levels": levels, "groups": groups, "counts": [int(count) for count in counts]}


def category_codes(response: Response, levels: Sequence[Any] | None, family: str) -> np.ndarray:
    """Each row's category, counted from 0."""
    if levels is None:
        return read_numbers(response, RANKS, family) - 1
    column = single_column(response, family)
    codes = outcomes.positions(column, [outcomes.label(level) for level in levels])
    if (unknown := codes < 0).any():
        raise DataError(
            f"The categories of '{response.label}' are {listing(levels, 20)}, but it has others in "
            f"{rows_holding(column, unknown)}. Code it as in the data that were fitted."
        )
    return codes.astype(float)


def group_codes(response: Response, groups: Sequence[str] | None) -> np.ndarray:
    """Which vector of thresholds each row has."""
    if groups is None:
        return np.zeros(len(response.index), dtype=np.int64)
    column = argument(response, "thres", "gr")
    codes = outcomes.positions(column, groups)
    if (unknown := codes < 0).any():
        raise DataError(
            f"thres(gr=) has thresholds for {listing(groups)}, but none for {rows_holding(column, unknown)}. "
            "Remove those rows: a new group's thresholds cannot be predicted."
        )
    return codes


def with_categories(codes: np.ndarray, response: Response, learned: Mapping[str, Any]) -> Response:
    """Undo `category_codes`."""
    codes, levels = codes.astype(np.int64), learned["levels"]
    y = codes + 1 if levels is None else pd.Categorical.from_codes(codes, levels, ordered=True)
    return replace(response, values=pd.DataFrame({response.label: y}, index=response.index))


def _levels(response: Response, family: str) -> list[Any] | None:
    column = single_column(response, family)
    if pd.api.types.is_bool_dtype(column) and not isinstance(column.dtype, pd.CategoricalDtype):
        raise DataError(f"'{response.label}' is true or false. Choose the bernoulli family for it.")
    if pd.api.types.is_numeric_dtype(column):
        return None
    if not (isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered):
        raise DataError(
            f"The {family} family needs to know the order of the categories of '{response.label}' "
            f"({listing(_used_levels(column))}). Declare it with pandas.Categorical(column, "
            "categories=[...], ordered=True), or number the categories from 1."
        )
    return [level if isinstance(level, int | float) else str(level) for level in column.cat.categories.tolist()]


def _stated_counts(response: Response, group: np.ndarray) -> np.ndarray:
    stated = numbers(response, "thres")
    remedy = "Give one less than the number of categories."
    require(RANKS.contains(stated), stated, response, f"thres() needs {RANKS}", remedy)
    counts = _largest(stated, group)
    rule = "Rows that share their thresholds must agree on how many there are"
    require(stated == counts[group], stated, response, rule, "Name the groups with thres(k, gr=g).")
    return counts


def _check_counts(counts: np.ndarray, levels: list[Any] | None, groups: list[str] | None, label: str) -> None:
    most = counts.max()
    if most > MAX_THRESHOLDS:
        raise LimitError(
            f"'{label}' would need {most:.0f} thresholds, and the limit is {MAX_THRESHOLDS}. Merge "
            "categories, number them 1, 2, 3, ..., or choose a continuous family."
        )
    if levels is not None and most >= len(levels):
        raise DataError(
            f"thres() asks for {most:.0f} thresholds, but '{label}' has only {len(levels)} categories. "
            "Give one less than the number of categories, or declare the missing ones."
        )
    if (empty := counts < 1).any():
        where = f" where thres(gr=) is {listing(np.array(groups)[empty])}" if groups else ""
        raise DataError(
            f"'{label}' is always in its lowest category{where}, so the number of categories is unknown. "
            "Give the number of thresholds, as in thres(4)."
        )


def _largest(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return pd.Series(values).groupby(group).max().to_numpy()


def _used_levels(column: pd.Series) -> list[Any]:
    return column.astype("category").cat.remove_unused_categories().cat.categories.tolist()
