"""Rows sorted into the cells of some columns, and tables with a row for each combination of labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distreg.errors import ArgumentError, DataError, listing, suggestion

type By = str | Sequence[str] | None


def column_names(by: By) -> list[str] | None:
    """The argument `by` as a list."""
    if by is None:
        return None
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(f'by must name a column or list several, as in by="group", not {by!r:.80}.')
    return list(dict.fromkeys(map(str, names)))


def column_name(data: pd.DataFrame, name: object, argument: str) -> str:
    """The value of an argument that must name a column."""
    if not isinstance(name, str) or name not in data:
        shown = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
        raise ArgumentError(
            f"{argument} must name a column of the data, not {shown}. {suggestion(str(name), map(str, data.columns))}"
        )
    return name


def cells(data: pd.DataFrame, names: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's cell, and the cells' values in sorted order. With no names there is one cell."""
    codes = np.zeros(len(data), dtype=np.int64)
    for name in names:
        if name not in data:
            raise ArgumentError(f"The data have no column {name!r}. {suggestion(name, map(str, data.columns))}")
        levels, distinct = pd.factorize(data[name], sort=True)
        if (levels < 0).any():
            raise DataError(
                f"'{name}' is missing in rows {listing(data.index[levels < 0])}, so it cannot group "
                "them. Choose another column, or fill it in before fitting."
            )
        codes = pd.factorize(codes * len(distinct) + levels, sort=True)[0]
    first = np.unique(codes, return_index=True)[1]
    return codes, data[list(names)].iloc[first].reset_index(drop=True)


def ordered_index(*parts: pd.DataFrame | Mapping[str, Any]) -> pd.MultiIndex:
    """Every combination of the parts' rows, the last part changing fastest."""
    frames = [pd.DataFrame(part) for part in parts]
    positions = np.indices([len(frame) for frame in frames]).reshape(len(frames), -1)
    names, levels = [], []
    codes: list[Any] = []
    for frame, rows in zip(frames, positions, strict=True):
        for name, column in frame.items():
            # Levels in their order of appearance keep the index sorted, which partial look-ups need.
            own, distinct = pd.factorize(column.astype(object))
            names.append(name)
            levels.append(pd.Index(list(distinct), tupleize_cols=False))
            codes.append(own[rows])
    return pd.MultiIndex(levels, codes, names=names)


def group_codes(frame: pd.DataFrame, group: By) -> tuple[np.ndarray, pd.Index]:
    """Each row's group, and the groups in order. A missing value is a group of its own."""
    names = list(group) if isinstance(group, list | tuple) else [] if group is None else [group]
    if not names:
        return np.zeros(len(frame), dtype=int), pd.Index([""])
    columns, wanted = (
        list(frame.columns),
        dict.fromkeys(column_name(frame, name, "A grouping") for name in names),
    )
    keys = frame.take([columns.index(name) for name in wanted], axis=1).reset_index(drop=True)
    grouped = keys.groupby(list(keys.columns), dropna=False, observed=True)
    return grouped.ngroup().to_numpy(), grouped.size().index


def group_labels(groups: pd.Index) -> list[str]:
    """Such as "person = 3, rotate = 50"; one empty label where there is no grouping."""
    if groups.names == [None]:
        return [""]
    keys = groups.to_frame(index=False).astype(object).itertuples(index=False, name=None)
    return [", ".join(f"{name} = {value}" for name, value in zip(groups.names, key, strict=True)) for key in keys]


def group_keys(groups: pd.Index) -> list[str]:
    """Such as "3, 50"."""
    return [", ".join(map(str, key)) if groups.nlevels > 1 else str(key) for key in groups]
