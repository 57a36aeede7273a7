"""How the levels of a factor become columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distreg.design.factors import label
from distreg.errors import ArgumentError, listing, suggestion

SCHEMES = ("treatment", "sum", "helmert", "sdif", "poly")
SCHEME_NAMES = {prefix + scheme: scheme for scheme in SCHEMES for prefix in ("", "contr.")}

type Contrasts = Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class Coding:
    """A factor's levels, and its contrast matrix: a row per level and a column per suffix.

    The matrix is None for treatment contrasts, which are the indicators without the first.
    """

    levels: tuple[str, ...]
    suffixes: tuple[str, ...]
    matrix: np.ndarray | None


def check_contrasts(contrasts: Contrasts, frame: pd.DataFrame) -> None:
    """Refuse contrasts for a column that the frame lacks, or that are neither a scheme nor a matrix.

    Examples
    --------
    >>> check_contrasts({"f": "sum"}, pd.DataFrame({"f": ["a", "b"]}))
    """
    if contrasts is None:
        return
    if not isinstance(contrasts, Mapping):
        raise ArgumentError(f'contrasts must map columns to schemes, as in {{"f": "sum"}}, not {contrasts!r}.')
    for name, choice in contrasts.items():
        if name not in frame.columns:
            raise ArgumentError(
                f"contrasts names {name!r}, which is not a column that the model uses. "
                + suggestion(str(name), frame.columns)
            )
        if isinstance(choice, str):
            scheme_named(choice)
        else:
            _as_table(choice, name)


def scheme_named(name: str) -> str:
    """The scheme that `sum` or `contr.sum` stands for."""
    if name not in SCHEME_NAMES:
        raise ArgumentError(f"There are no '{name}' contrasts. {suggestion(name, SCHEMES)} Or pass a matrix.")
    return SCHEME_NAMES[name]


def learn_coding(levels: tuple[str, ...], choice: Any, name: str) -> Coding:
    """Build the contrasts of a scheme's name, or check the user's matrix against the levels."""
    if not isinstance(choice, str):
        return _custom(levels, _as_table(choice, name), name)
    scheme, k = scheme_named(choice), len(levels)
    if scheme == "treatment":
        return Coding(levels, levels[1:], None)
    row, column = np.ogrid[:k, 1:k]
    suffixes = tuple(map(str, range(1, k)))
    if scheme == "sum":
        matrix = 1.0 * (row == column - 1) - (row == k - 1)
    elif scheme == "helmert":
        matrix = 1.0 * column * (row == column) - (row < column)
    elif scheme == "sdif":
        matrix = column / k - (row < column)
        suffixes = tuple(f"{levels[i]}-{levels[i - 1]}" for i in range(1, k))
    else:
        matrix = _orthogonal_polynomials(k)
        suffixes = (".L", ".Q", ".C", *(f"^{i}" for i in range(4, k)))[: k - 1]
    return Coding(levels, suffixes, matrix)


def _orthogonal_polynomials(k: int) -> np.ndarray:
    """Their values at 1..k are the eigenvectors of their recurrence's matrix, which is stable at any k."""
    degree = np.arange(1, k)
    steps = np.sqrt(degree**2 * (k**2 - degree**2) / (4.0 * degree**2 - 1))
    vectors = np.linalg.eigh(np.diag(steps, -1)).eigenvectors
    return (vectors * np.sign(vectors[0]))[1:].T.copy()


def _as_table(choice: Any, name: str) -> pd.DataFrame:
    try:
        table = pd.DataFrame(choice).astype(np.float64)
    except ValueError, TypeError:
        table = pd.DataFrame()
    if table.empty or not np.isfinite(table.to_numpy()).all():
        raise ArgumentError(
            f"The contrasts of '{name}' must be one of {listing(SCHEMES)}, or a matrix of finite numbers "
            f"with a row per level and a column per contrast, not {choice!r}."
        )
    return table


def _custom(levels: tuple[str, ...], table: pd.DataFrame, name: str) -> Coding:
    rows = [label(row) for row in table.index]
    if set(levels) <= set(rows) and len(set(rows)) == len(rows):
        table = table.iloc[pd.Index(rows).get_indexer(pd.Index(levels))]
    elif not isinstance(table.index, pd.RangeIndex) or len(table) != len(levels):
        held = f"{len(table)} rows" if isinstance(table.index, pd.RangeIndex) else f"rows {listing(rows)}"
        raise ArgumentError(
            f"The contrasts of '{name}' have {held}, but need one row for each of the {len(levels)} levels "
            f"in the data: {listing(levels)}."
        )
    if table.shape[1] >= len(levels):
        raise ArgumentError(
            f"The contrasts of '{name}' have {table.shape[1]} columns, but {len(levels)} levels allow "
            f"at most {len(levels) - 1}. Leave out the intercept's column."
        )
    names = range(1, table.shape[1] + 1) if isinstance(table.columns, pd.RangeIndex) else table.columns
    return Coding(levels, tuple(map(label, names)), table.to_numpy(copy=True))
