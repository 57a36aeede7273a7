"""``cens()``: responses that are only known to lie beyond a value, or between two."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable

from distreg.errors import DataError
from distreg.families.additions import argument, numbers, require
from distreg.families.base import Columns, Family, Response, Scale, Values
from distreg.families.support import rows_holding
from distreg.families.wrappers.base import Wrapper, only_where, rows
from distreg.families.wrappers.intervals import log_between, require_cdf
from distreg.kernels import special

LEFT, NONE, RIGHT, INTERVAL = -1, 0, 1, 2
_WORDS = {"left": LEFT, "none": NONE, "right": RIGHT, "interval": INTERVAL}
_CODES = {"false": NONE, "true": RIGHT} | {f"{code}{end}": code for code in _WORDS.values() for end in ("", ".0")}

OPEN_ENDS = {"cens_lower": -math.inf, "cens_upper": math.inf}
"""A censored response lies above the first of these columns, and at most at the second."""


class Censored(Wrapper):
    """A censored row has the probability of its interval in place of a density.

    A column of `OPEN_ENDS` exists if the training data needed it (`ends`) or the data at hand do. So with
    right censoring alone, the density holds one survival function and nothing more. Predictions are of
    the uncensored response.
    """

    registered_as = "cens"

    def __init__(self, inner: Family, ends: Sequence[str] = ()) -> None:
        super().__init__(inner)
        self.ends = tuple(ends)

    @classmethod
    def around(cls, family: Family, response: Response) -> Self:
        """The wrapper that the training data ask for."""
        require_cdf(family, "cens")
        if response.values is None or "x" not in response.additions["cens"]:
            return cls(family)
        return cls(family, [name for name in cls(family).outcome(response) if name in OPEN_ENDS])

    def options(self) -> dict[str, Any]:
        return super().options() | {"ends": list(self.ends)}

    def outcome(self, response: Response) -> Columns:
        columns = self.inner.outcome(response)
        y, kind = columns["y"], _read_kinds(response)
        lower = np.where(kind >= RIGHT, y, -np.inf)
        upper = np.where(kind == LEFT, y, np.inf)
        if (interval := kind == INTERVAL).any():
            upper = np.where(interval, self._second_end(response, y, interval), upper)
        ends = zip(OPEN_ENDS, (lower, upper), strict=True)
        return columns | {name: end for name, end in ends if name in self.ends or np.isfinite(end).any()}

    def restore(self, columns: Columns, response: Response) -> Response:
        """A simulated response is seen in full, so its rows are marked as not censored."""
        response = self.inner.restore(columns, response)
        arguments = dict(response.additions.get("cens", {}))
        old = arguments.get("x", pd.Series([NONE]))
        none = old.dtype.type(NONE) if pd.api.types.is_numeric_dtype(old) else "none"
        arguments["x"] = pd.Series(none, index=response.index, name=old.name)
        return replace(response, additions={**response.additions, "cens": arguments})

    def scales(self, columns: Columns) -> dict[str, Scale]:
        scales = self.inner.scales(columns)
        # A parameter with a ceiling takes its scale from the rows that set one.
        for name, ceiling in self.ceilings(columns).items():
            if (limited := np.isfinite(ceiling)).any():
                scales[name] = self.inner.scales(rows(_at_most(columns), limited))[name]
        return scales

    def ceilings(self, columns: Columns) -> Columns:
        largest = _at_most(columns)
        ceilings = self.inner.ceilings(largest)
        return {name: np.where(np.isfinite(largest["y"]), limit, np.inf) for name, limit in ceilings.items()}

    def log_density(self, x: Values) -> TensorVariable:
        if not OPEN_ENDS.keys() & x.keys():
            return self.inner.log_density(x)
        lower, upper = (special.as_tensor(x.get(name, end)) for name, end in OPEN_ENDS.items())
        seen = (lower <= -math.inf) & (upper >= math.inf)
        mass = log_between(self.inner, x, *map(x.get, OPEN_ENDS))
        return only_where(seen, self.inner.log_density, self.inner, x, mass)

    def _second_end(self, response: Response, y: np.ndarray, interval: np.ndarray) -> np.ndarray:
        if "y2" not in response.additions["cens"]:
            raise DataError(
                f"cens() marks {rows_holding(argument(response, 'cens'), interval)} as interval-censored, "
                "but has no upper ends. Give them as in cens(kind, y2). If 2 stands for an event, recode "
                "the column: 0 is an observed value and 1 is right-censored."
            )
        y2 = numbers(response, "cens", "y2")
        y2 = np.floor(y2) if self.support.integer else y2
        rule = f"In an interval-censored row, y2 must be above '{response.label}'"
        require(~interval | (y2 > y), y2, response, rule, "The response is the lower end, and y2 the upper.")
        return y2


def censored(columns: Columns) -> np.ndarray:
    """Which rows are censored."""
    ends = [np.isfinite(columns[name]) for name in OPEN_ENDS if name in columns]
    return np.any(ends, axis=0) if ends else np.zeros(len(columns["y"]), dtype=bool)


def _at_most(columns: Columns) -> Columns:
    """The columns, with the largest value that each response can have had as `y`."""
    if "y" not in columns:
        return columns
    return columns | {"y": np.where(censored(columns), columns.get("cens_upper", np.inf), columns["y"])}


def _read_kinds(response: Response) -> np.ndarray:
    column = argument(response, "cens")
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    kinds = np.array([_kind(str(value).strip().casefold()) for value in distinct.tolist()])[codes]
    rule = "cens() takes -1 or 'left', 0, false or 'none', 1, true or 'right', and 2 or 'interval'"
    require(~np.isnan(kinds), column.to_numpy(), response, rule, "Recode those rows.")
    return kinds


def _kind(text: str) -> float:
    by_prefix = (code for word, code in _WORDS.items() if text and word.startswith(text))
    return _CODES.get(text, next(by_prefix, math.nan))
