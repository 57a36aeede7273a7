"""`mo(x)`: an ordered predictor, coded 0 to D, whose effect moves one way in steps of any size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from distreg import limits
from distreg.design.contrasts import Contrasts
from distreg.design.expressions import value_of
from distreg.design.factors import Factor, name_rows
from distreg.design.matrices import MatrixSpec, learn_matrix, rename
from distreg.design.scope import Scope, State
from distreg.errors import DataError, LimitError
from distreg.formula import Expr, MonotonicTerm, Term, deparse, variables


@dataclass(frozen=True, eq=False)
class MonotonicRows:
    """Each row's step, from 0 to D, and what its effect is multiplied by in an interaction."""

    codes: np.ndarray
    weight: np.ndarray | None


@dataclass(frozen=True, eq=False)
class MonotonicSpec:
    """One monotonic coefficient: `mo(x)`, or its product with one column of other variables.

    Attributes
    ----------
    label : str
        brms's name, such as `mox` or `mox:z`.
    levels : tuple of str
        The D + 1 values of the covariate, in order.
    effects : tuple of tuple of str
        The data columns of the term.
    others, column
        The interaction's other variables, and which of their columns is the weight.
    """

    label: str
    covariate: Expr
    levels: tuple[str, ...]
    effects: tuple[tuple[str, ...], ...]
    others: MatrixSpec | None
    column: int

    @property
    def steps(self) -> int:
        """D, the size of the simplex."""
        return len(self.levels) - 1

    def build(self, frame: pd.DataFrame, state: State) -> MonotonicRows:
        """Find each row's step and weight."""
        scope = Scope(frame, state, self.covariate)
        value = value_of(scope)
        factor = value if isinstance(value, Factor) else scope.factor(scope.column(value))
        codes = factor.codes_among(self.levels, scope.what, frame.index)
        weight = self.others.build(frame, state)[:, self.column].copy() if self.others else None
        return MonotonicRows(codes, weight)


def learn_monotonic(
    terms: tuple[MonotonicTerm, ...], frame: pd.DataFrame, state: State, contrasts: Contrasts
) -> tuple[MonotonicSpec, ...]:
    """Learn one spec for each column of each term."""
    specs = []
    for number, term in enumerate(terms):
        levels = _levels(Scope(frame, state, term.covariate))
        effects = (tuple(n.name for n in variables(term.covariate, *term.others) if n.name in frame.columns),)
        if not term.others:
            specs.append(MonotonicSpec(rename(term.label), term.covariate, levels, effects, None, 0))
            continue
        # Among the terms with this `mo(x)`, it plays the intercept's part in choosing contrasts.
        earlier = [Term(t.others) for t in terms[:number] if t.covariate == term.covariate]
        needed = [*(t for t in earlier if t.factors), Term(term.others)]
        learned = learn_matrix(needed, True, frame, state, contrasts)
        coded = learned.terms[-1]
        if len(coded) == 1 and Term(()) not in earlier:
            coded = ((coded[0][0], True),)
        coded, kept = tuple((i, full) for i, (_, full) in enumerate(coded)), [v for v, _ in coded]
        others = MatrixSpec(tuple(learned.variables[v] for v in kept), (coded,))
        place = term.term.factors.index(term.expr)
        for column, cell in enumerate(others.cells(coded)):
            name = rename(":".join([*cell[:place], deparse(term.expr), *cell[place:]]))
            specs.append(MonotonicSpec(name, term.covariate, levels, effects, others, column))
    return tuple(specs)


def _levels(scope: Scope) -> tuple[str, ...]:
    value = value_of(scope)
    needs = f"mo() needs an ordered factor or whole numbers, but {scope.what}"
    if isinstance(value, Factor):
        if not value.ordered:
            raise DataError(
                f"{needs} is a factor with no order. Use pd.Categorical(x, [...], ordered=True), "
                "or ordered(x, levels = c(...)) in the formula."
            )
        values: range | tuple[str, ...] = value.used().levels
    else:
        numbers = scope.column(value)
        if (fractional := numbers != np.round(numbers)).any():
            rows = name_rows(scope.frame.index[fractional])
            raise DataError(f"{needs} has fractions in {rows}. Use ordered().")
        low = int(numbers.min())
        values = range(low, min(int(numbers.max()), low + limits.MAX_MONOTONIC_STEPS + 1) + 1)
    if len(values) - 1 > limits.MAX_MONOTONIC_STEPS:
        raise LimitError(f"mo() allows {limits.MAX_MONOTONIC_STEPS:,} steps, and {scope.what} has more. Use s().")
    if len(values) < 2:
        raise DataError(f"{scope.what} is constant, so mo() has no step to estimate. Remove the term.")
    return tuple(map(str, values))
