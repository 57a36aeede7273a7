"""An argument of a function in a term, evaluated when needed and checked for the kind that is needed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distreg.design.factors import Factor
from distreg.design.scope import Scope, Value


@dataclass(frozen=True, eq=False)
class Argument:
    """Each method gives the value as one kind, or raises an error with carets under the argument."""

    scope: Scope
    evaluate: Callable[[Scope], Value]

    @cached_property
    def value(self) -> Value:
        return self.evaluate(self.scope)

    @property
    def is_logical(self) -> bool:
        return isinstance(self.value, np.ndarray) and self.value.dtype == bool

    def numbers(self) -> np.ndarray:
        return self.scope.numbers(self.value)

    def column(self) -> np.ndarray:
        return self.scope.column(self.value)

    def factor(self) -> Factor:
        return self.scope.factor(self.value)

    def items(self) -> tuple:
        return self.scope.constants(self.value)

    def labels(self) -> list[str]:
        return self.scope.labels(self.value)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.scope.error("This must be a text in quotes.")
        return self.value

    def floats(self) -> list[float]:
        items = self.items()
        if any(isinstance(item, str) or not np.isfinite(item) for item in items):
            raise self.scope.error("This must be finite and numeric.")
        return [float(item) for item in items]

    def number(self) -> float:
        if len(values := self.floats()) != 1:
            raise self.scope.error("This must be a single number.")
        return values[0]

    def integer(self, least: int, most: int) -> int:
        if not ((value := self.number()).is_integer() and least <= value <= most):
            raise self.scope.error(f"This must be a whole number from {least} to {most}.")
        return int(value)

    def flag(self) -> bool:
        return self.number() != 0
