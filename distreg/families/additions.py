"""The reading of a response addition's arguments."""

import numpy as np
import pandas as pd

from distreg.errors import DataError, FormulaError
from distreg.families.base import Response
from distreg.families.support import rows_holding, why_not_numbers


def argument(response: Response, addition: str, name: str = "x") -> pd.Series:
    """One argument of an addition, which the data must hold."""
    column = response.additions.get(addition, {}).get(name)
    if column is None:
        which = "" if name == "x" else f"{name}="
        raise DataError(f"The data lack the column that {addition}({which}) names. Add it to the data.")
    return column


def numbers(response: Response, addition: str, name: str = "x") -> np.ndarray:
    """One argument of an addition, as floats."""
    column = argument(response, addition, name)
    if not pd.api.types.is_numeric_dtype(column):
        found = why_not_numbers(column)
        raise DataError(f"{addition}() needs numbers, but has {found}. Convert it with pandas.to_numeric.")
    return column.to_numpy(dtype=float, na_value=np.nan)


def flag(response: Response, addition: str, name: str) -> bool:
    """An option of an addition that is TRUE or, by default, FALSE."""
    column = response.additions.get(addition, {}).get(name)
    if column is None:
        return False
    if not (column.isin([True]).all() or column.isin([False]).all()):
        raise FormulaError(f"In {addition}(), {name}= is a switch. Write {name}=TRUE or {name}=FALSE.")
    return bool(column.isin([True]).all())


def require(good: np.ndarray, values: np.ndarray, response: Response, rule: str, remedy: str) -> None:
    """Raise an error that states the rule and shows the rows that break it, if there are any."""
    if not good.all():
        rows = rows_holding(pd.Series(values, index=response.index), ~good)
        raise DataError(f"{rule}, which fails in {rows}. {remedy}")
