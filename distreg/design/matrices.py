"""Terms to columns, by R's rules and under brms's names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from distreg.design.checks import check_distinct, check_size
from distreg.design.columns import refuse_misread, require_finite
from distreg.design.contrasts import Coding, Contrasts, learn_coding
from distreg.design.expressions import value_of
from distreg.design.factors import Factor
from distreg.design.functions import AS_FACTOR
from distreg.design.headers import unknown_column
from distreg.design.scope import Basis, Scope, State
from distreg.errors import ArgumentError, DataError, listing
from distreg.formula import Call, Expr, Name, Term, deparse, variables

_RENAME = str.maketrans(
    dict.fromkeys(" ()[],\"'?`", "") | {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}
)


def rename(name: str) -> str:
    """brms's spelling of a column's name: `I(x^2)` is `IxE2`."""
    return name.translate(_RENAME)


def _told_apart(levels: tuple[str, ...]) -> Sequence[str]:
    """Names lose their spaces, so levels that differ only by outer ones show them as dots."""
    if len({level.strip() for level in levels}) == len(levels):
        return levels
    return [re.sub(r"^\s+|\s+$", lambda spaces: "." * len(spaces[0]), level) for level in levels]


@dataclass(frozen=True, eq=False)
class Variable:
    """A name or call in a term: a factor if it has a coding, or else `width` numeric columns."""

    expr: Expr
    coding: Coding | None
    width: int = 1

    def suffixes(self, full: bool) -> tuple[str, ...]:
        """What follows the variable's name in each of its columns; `full` asks for indicators."""
        if self.coding:
            return self.coding.levels if full else self.coding.suffixes
        return ("",) if self.width == 1 else tuple(map(str, range(1, self.width + 1)))

    def read(self, frame: pd.DataFrame, state: State) -> np.ndarray:
        """A factor's codes, or an n x width matrix."""
        scope = Scope(frame, state, self.expr)
        value = value_of(scope)
        if self.coding:
            return scope.factor(value).codes_among(self.coding.levels, scope.what, frame.index)
        return value.matrix if isinstance(value, Basis) else scope.column(value)[:, None]

    def column(self, data: np.ndarray, j: int, full: bool) -> np.ndarray:
        """Column j, from what `read` gave."""
        if self.coding is None:
            return data[:, j]
        if full or self.coding.matrix is None:
            return data == j + (not full)
        return self.coding.matrix[:, j][data]


@dataclass(frozen=True, eq=False)
class MatrixSpec:
    """How to make the columns of some terms.

    Attributes
    ----------
    terms : tuple
        For each term, its variables as (position in `variables`, coded by indicators?). The intercept
        is the term with none.
    """

    variables: tuple[Variable, ...]
    terms: tuple[tuple[tuple[int, bool], ...], ...]

    @property
    def width(self) -> int:
        return sum(prod(len(self.variables[v].suffixes(full)) for v, full in term) for term in self.terms)

    def cells(self, term: tuple[tuple[int, bool], ...]) -> list[tuple[str, ...]]:
        """For each column of a term, its variables' names with their suffixes."""
        named = [(deparse(self.variables[v].expr), self.variables[v].suffixes(full)) for v, full in term]
        parts = [[text + suffix for suffix in _told_apart(suffixes)] for text, suffixes in named]
        return [cell[::-1] for cell in product(*parts[::-1])]

    def labels(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Each column's name, and the term that it comes from."""
        names, sources = [], []
        for term in self.terms:
            cells = self.cells(term)
            names += [rename(":".join(cell)) or "Intercept" for cell in cells]
            sources += [":".join(deparse(self.variables[v].expr) for v, _ in term) or "1"] * len(cells)
        return tuple(names), tuple(sources)

    def build(self, frame: pd.DataFrame, state: State) -> np.ndarray:
        """The n x width matrix. Within a term, the first variable varies fastest."""
        check_size(len(frame), self.width, "The formula")
        data = [variable.read(frame, state) for variable in self.variables]
        matrix = np.empty((len(frame), self.width), order="F")
        columns = iter(matrix.T)
        for term in self.terms:
            backwards = term[::-1]
            for cell in product(*(range(len(self.variables[v].suffixes(full))) for v, full in backwards)):
                parts = [
                    self.variables[v].column(data[v], j, full) for (v, full), j in zip(backwards, cell, strict=True)
                ]
                column = next(columns)
                column[:] = parts.pop() if parts else 1.0
                with np.errstate(over="ignore", invalid="ignore"):
                    for part in parts:
                        column *= part
        if not np.isfinite(matrix).all():
            for column, source in zip(matrix.T, self.labels()[1], strict=True):
                require_finite(column, f"'{source}'", frame.index)
        return matrix


def learn_matrix(
    terms: Sequence[Term], intercept: bool, frame: pd.DataFrame, state: State, contrasts: Contrasts
) -> MatrixSpec:
    """Learn each variable's levels, and where a factor takes contrasts and where indicators.

    As in R, a factor takes contrasts if the rest of its term lies within an earlier term; and with no
    intercept, the first factor that would take contrasts takes indicators.
    """
    place = {expr: v for v, expr in enumerate(dict.fromkeys(f for term in terms for f in term.factors))}
    learned = tuple(learn_variable(Scope(frame, state, expr), contrasts) for expr in place)
    coded: list[tuple[tuple[int, bool], ...]] = [()] if intercept else []
    earlier: list[set[int]] = [set() for _ in place]  # for each variable, the terms so far that hold it
    has_constant = intercept
    for number, term in enumerate(terms):
        members, parts = [place[factor] for factor in term.factors], []
        for v in members:
            rest = [earlier[other] for other in members if other != v]
            full = bool(learned[v].coding and rest and not set.intersection(*rest))
            if learned[v].coding and not full and not has_constant:
                full = has_constant = True
            parts.append((v, full))
        for v in members:
            earlier[v].add(number)
        coded.append(tuple(parts))
    spec = MatrixSpec(learned, tuple(coded))
    check_size(len(frame), spec.width, "The formula")
    check_distinct(*spec.labels())
    return spec


def learn_variable(scope: Scope, contrasts: Contrasts) -> Variable:
    """Find out whether the scope's node is a factor or numbers, and choose a factor's contrasts."""
    expr, frame = scope.node, scope.frame
    if isinstance(expr, Name) and expr.name not in frame.columns:
        raise unknown_column(expr, frame)
    value = value_of(scope)
    names = variables(expr)
    own = isinstance(expr, Name) or (isinstance(expr, Call) and expr.name in AS_FACTOR and bool(names))
    choice = (contrasts or {}).get(names[0].name) if own else None
    if isinstance(value, Basis):
        return Variable(expr, None, value.matrix.shape[1])
    if not (isinstance(value, Factor) or (isinstance(value, np.ndarray) and value.dtype == bool)):
        if choice is not None:
            raise ArgumentError(f"contrasts names {scope.what}, which holds numbers. Write factor({expr}).")
        return Variable(expr, None)

    factor = scope.factor(value).used()
    refuse_misread(factor, scope.what, frame.index)
    if len(factor.levels) < 2:
        raise DataError(
            f"{scope.what} is constant: the rows used all have {listing(map(repr, factor.levels))}. "
            "Remove it from the formula."
        )
    check_size(len(frame), len(factor.levels) - 1, scope.what)
    default = "poly" if factor.ordered else "treatment"
    choice = factor.contrast or (default if choice is None else choice)
    return Variable(expr, learn_coding(factor.levels, choice, deparse(expr)))
