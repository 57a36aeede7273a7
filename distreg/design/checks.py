"""What a design matrix must not be: too large, or made of columns that the data cannot tell apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distreg import limits
from distreg.errors import DataError, LimitError, listing

# An eigenvalue of the columns' correlation matrix below this is rounding error.
_SINGULAR = 1e-12
_BLOCK_CELLS = 1 << 18


def check_size(rows: int, columns: int, what: str) -> None:
    """Refuse a matrix past the limits, before it is allocated."""
    if columns > limits.MAX_DESIGN_COLUMNS or rows * columns > limits.MAX_DESIGN_CELLS:
        raise LimitError(
            f"{what} needs a matrix of {rows:,} rows by {columns:,} columns. The limits are "
            f"{limits.MAX_DESIGN_COLUMNS:,} columns and {limits.MAX_DESIGN_CELLS:,} cells. A factor with "
            "many levels belongs in a group term, such as (1 | id), which needs no such matrix."
        )


def check_distinct(names: Sequence[str], sources: Sequence[str]) -> None:
    """Refuse two coefficients of one name."""
    for name, count in Counter(names).items():
        if count > 1:
            clash = dict.fromkeys(f"'{s}'" for n, s in zip(names, sources, strict=True) if n == name)
            raise DataError(
                f"{count} coefficients would be named '{name}', from {listing(clash)}. Names lose their "
                "spaces and brackets, and a level is joined to its column's name. Rename a column or a level."
            )


@dataclass(frozen=True, eq=False)
class Moments:
    """Summaries of each column of a matrix. `sds` has n - 1 in its denominator."""

    means: np.ndarray
    sds: np.ndarray
    indicator: np.ndarray
    constant: np.ndarray
    correlation: np.ndarray


def moments(matrix: np.ndarray) -> Moments:
    """Summarise the columns in blocks of rows, so that the matrix is never copied."""
    n, p = matrix.shape
    low, high, means = matrix.min(axis=0), matrix.max(axis=0), matrix.mean(axis=0)
    constant = high - low <= 1e-15 * np.maximum(abs(low), abs(high))
    # Dividing by the range keeps the squares finite in any units.
    width = np.where(constant, np.inf, high - low)
    indicator = np.isin(low, (0, 1)) & np.isin(high, (0, 1))
    gram = np.zeros((p, p))
    step = max(4 * p, _BLOCK_CELLS // max(p, 1))
    for start in range(0, n, step):
        block = matrix[start : start + step]
        indicator &= ((block == 0) | (block == 1)).all(axis=0)
        block = (block - means) / width
        gram += block.T @ block
    norms = np.where(constant, 1.0, np.sqrt(np.diag(gram)))
    sds = np.where(constant, 0.0, norms * (high - low) / np.sqrt(max(n - 1, 1)))
    return Moments(means, sds, indicator, constant, gram / np.outer(norms, norms))


def check_constant(summary: Moments, names: Sequence[str], sources: Sequence[str], intercept: bool) -> None:
    """Refuse a column of zeros, and a constant column beside an intercept, which is column 0."""
    bad = [j for j in np.flatnonzero(summary.constant).tolist() if (j > 0 if intercept else summary.means[j] == 0)]
    if bad:
        empty = any(":" in sources[j] and summary.means[j] == 0 for j in bad)
        raise DataError(
            f"The design has constant columns, whose coefficients the data cannot estimate: "
            f"{listing(f"'{names[j]}' is always {summary.means[j]:g}" for j in bad)}. "
            f"{_remove(sources, bad)}"
            + " If a combination of levels has no rows, use interaction(a, b), which keeps the others."
            * empty
        )


def check_collinear(summary: Moments, names: Sequence[str], sources: Sequence[str], rows: int) -> None:
    """Refuse columns of which one is a linear combination of the others, whatever their units.

    Centred columns are compared, so that a large mean hides nothing. One combination of them may be
    constant: the intercept, or the indicators that stand in for it.
    """
    p = len(names)
    if p > rows:
        raise DataError(
            f"The design has {p} columns but the data only {rows} rows, so its columns are collinear. "
            f"Remove terms, or move a factor with many levels to a group term. "
            f"The terms: {listing(dict.fromkeys(sources))}."
        )
    spread = np.where(summary.constant, abs(summary.means), summary.sds)
    level = summary.means / spread
    direction = level / max(np.linalg.norm(level), 1.0)
    gram = summary.correlation + np.outer(direction, direction)
    if summary.constant.any():
        # A constant column takes up every mean, so the other means need not enter.
        gram = summary.correlation + np.outer(summary.constant, summary.constant)
    try:
        np.linalg.cholesky(gram - _SINGULAR * np.eye(p))
    except np.linalg.LinAlgError:
        pass
    else:
        return

    values, vectors = np.linalg.eigh(summary.correlation)
    null = vectors[:, values < _SINGULAR]
    null[np.linalg.norm(null, axis=1) < 1e-6] = 0
    totals = level @ null  # the constant that each of these combinations equals
    if np.linalg.norm(totals) > 1e-6 * max(np.linalg.norm(abs(level) @ abs(null)), 1.0):
        null = null @ np.linalg.qr(totals[:, None], mode="complete").Q[:, 1:]
    if null.size:
        involved = np.flatnonzero(np.linalg.norm(null, axis=1) > 1e-6).tolist()
        raise DataError(
            f"The design's columns {listing((f"'{names[j]}'" for j in involved), 12)} are collinear: "
            "one is a linear combination of the others, so the data cannot tell their coefficients apart. "
            f"{_remove(sources, involved)}"
        )


def _remove(sources: Sequence[str], columns: Sequence[int]) -> str:
    terms = list(dict.fromkeys(f"'{sources[j]}'" for j in columns))
    return f"Remove or change {'the term' if len(terms) == 1 else 'one of the terms'} {listing(terms)}."
