"""Rows sorted into the cells of some columns, and tables with a row for each combination of labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distreg.errors import ArgumentError, DataError, listing, suggestion
from distreg.fit.describe import describe

type By = str | Sequence[str] | None


def column_names(by: By) -> list[str] | None:
    """The argument `by` as a list."""
    if by is None:
        return None
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(f'by must name a column or list several, as in by="group", not {by!r:.80}.')
    return list(dict.fromkeys(map(str, names)))


def cells(data: pd.DataFrame, names: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's cell, and the cells' values in sorted order. With no names there is one cell."""
    codes = np.zeros(len(data), dtype=np.int64)
    for name in names:
        if name not in data:
            raise ArgumentError(
                f"The data have no column {name!r}. {suggestion(name, map(str, data.columns))}"
            )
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


def labelled_table(
    draws: np.ndarray, index: pd.Index, prob: float, robust: bool = False, summary: bool = True
) -> pd.DataFrame:
    """Draws of the shape (chain, draw, labels), summarised in a row for each label, or as columns."""
    if summary:
        return describe(draws, prob=prob, robust=robust).set_axis(index)
    rows = pd.MultiIndex.from_product([range(n) for n in draws.shape[:2]], names=["chain", "draw"])
    return pd.DataFrame(draws.reshape(len(rows), -1), rows, index)
