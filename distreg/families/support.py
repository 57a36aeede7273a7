"""The values that a response may take, and the reading of a response against them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from distreg.errors import DataError, FormulaError, listing

if TYPE_CHECKING:
    from distreg.families.base import Response


@dataclass(frozen=True)
class Support:
    """An interval of numbers, or of whole numbers. An end belongs to it only if `closed` says so."""

    lower: float = -math.inf
    upper: float = math.inf
    closed: tuple[bool, bool] = (False, False)
    integer: bool = False
    remedy: str = "Correct or remove those rows, or choose another family."

    def contains(self, y: np.ndarray) -> np.ndarray:
        """Which of the values lie in the support."""
        above = y >= self.lower if self.closed[0] else y > self.lower
        below = y <= self.upper if self.closed[1] else y < self.upper
        return above & below & np.isfinite(y) & ((y == np.floor(y)) if self.integer else True)

    def inside(self, draws: np.ndarray) -> np.ndarray:
        """Round to the nearest float inside an open interval the draws that were rounded onto its ends."""
        return np.clip(draws, np.nextafter(self.lower, self.upper), np.nextafter(self.upper, self.lower))

    def __str__(self) -> str:
        limits = []
        if self.lower > -math.inf:
            limits.append(f"{'of at least' if self.closed[0] else 'above'} {self.lower:g}")
        if self.upper < math.inf:
            limits.append(f"{'at most' if self.closed[1] else 'below'} {self.upper:g}")
        noun = "whole numbers" if self.integer else "numbers" if limits else "finite numbers"
        return f"{noun} {' and '.join(limits)}".strip()


REAL = Support()
POSITIVE = Support(0)
COUNTS = Support(0, closed=(True, False), integer=True)


def rows_holding(values: pd.Series, bad: np.ndarray) -> str:
    """Name the marked rows by their labels, with their values: ``row 3 (-1.5), row 9 (0.0)``."""
    chosen = values[np.asarray(bad)]
    return listing((f"row {label} ({value})" for label, value in chosen.items()), 5, total=len(chosen))


def why_not_numbers(column: pd.Series) -> str:
    """What a column holds in place of numbers."""
    text = pd.to_numeric(column.astype(str), errors="coerce").isna().to_numpy()
    return f"text in {rows_holding(column, text)}" if text.any() else "categories or text"


def single_column(response: Response, family: str) -> pd.Series:
    """The response of a family that takes one column."""
    if response.values is None:
        raise DataError(f"The data do not hold the response '{response.label}'. Add its column.")
    if response.values.shape[1] != 1:
        raise FormulaError(
            f"The {family} family takes one response column, but '{response.label}' has "
            f"{response.values.shape[1]}. Name a single column to the left of ~."
        )
    return response.values.iloc[:, 0]


def read_numbers(response: Response, support: Support, family: str) -> np.ndarray:
    """The response as floats, all of them within the support."""
    column = single_column(response, family)
    if not pd.api.types.is_numeric_dtype(column):
        found = why_not_numbers(column)
        raise DataError(
            f"The {family} family needs numbers, but '{response.label}' holds {found}. Convert it with "
            "pandas.to_numeric, or choose a family for categories (bernoulli, categorical, cumulative)."
        )
    y = column.to_numpy(dtype=float)
    if (bad := ~support.contains(y)).any():
        raise DataError(
            f"The {family} family needs {support}, but '{response.label}' has others in "
            f"{rows_holding(column, bad)}. {support.remedy}"
        )
    return y
