"""What an expression is evaluated in, and the kinds of value that it can have."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.design.columns import not_numbers, require_finite
from distreg.design.factors import Factor, factor_of, label
from distreg.errors import DistregError
from distreg.formula import Expr, deparse, error_at

type State = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Basis:
    """The several columns that `poly()`, `bs()` or `ns()` makes."""

    matrix: np.ndarray


# An array has one value per row, or no dimension. A tuple comes from `c()` or `1:3`.
type Value = np.ndarray | Factor | Basis | str | tuple | None


@dataclass(frozen=True, eq=False)
class Scope:
    """The data, what was learned from the training data, and the node being evaluated."""

    frame: pd.DataFrame
    state: State | None
    node: Expr

    @property
    def what(self) -> str:
        """How a message names the node."""
        text = deparse(self.node)
        return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"

    def at(self, node: Expr) -> Scope:
        """The same scope, at another node."""
        return replace(self, node=node)

    def error(self, message: str) -> DistregError:
        """A FormulaError with carets under the node."""
        return error_at(self.node, message)

    def learned[T](self, learn: Callable[[], T]) -> T:
        """What this node learned in training: `learn()`, which is plain JSON, the first time."""
        if self.state is None:
            raise self.error(
                f"{self.what} depends on all the rows, which is not possible here. Compute it as a column of the data."
            )
        key = deparse(self.node, exact=True)
        if key not in self.state:
            self.state[key] = learn()
        return self.state[key]

    def numbers(self, value: Value) -> np.ndarray:
        """A value as float64: one per row, or a single one."""
        if isinstance(value, Factor):
            raise not_numbers(value, self.what, self.frame.index)
        if not isinstance(value, np.ndarray):
            found = {Basis: "several columns", str: "text", tuple: "a list"}.get(type(value), "NULL")
            raise self.error(f"{self.what} gives {found}, where a number for each row is needed.")
        return value.astype(np.float64, copy=False)

    def column(self, value: Value) -> np.ndarray:
        """A value as a finite float64 for each row."""
        numbers = np.broadcast_to(self.numbers(value), len(self.frame))
        require_finite(numbers, self.what, self.frame.index)
        return numbers

    def factor(self, value: Value) -> Factor:
        """A value as a level for each row."""
        if isinstance(value, Factor):
            return value
        if isinstance(value, str):
            return Factor(np.zeros(len(self.frame), dtype=np.intp), (value,))
        array = value if isinstance(value, np.ndarray) else self.numbers(value)
        return factor_of(np.broadcast_to(array, len(self.frame)))

    def constants(self, value: Value) -> tuple:
        """A value as a list of texts and numbers that do not vary by row."""
        items = value if isinstance(value, tuple) else () if value is None else (value,)
        if not all(isinstance(x, str) or (isinstance(x, np.ndarray) and not x.ndim) for x in items):
            raise self.error("This must be a fixed value, or a list of them such as c(1, 2); not a column.")
        return items

    def labels(self, value: Value) -> list[str]:
        """A value as a list of levels."""
        return [item if isinstance(item, str) else label(item.item()) for item in self.constants(value)]
