"""The data columns behind a model's predictions: which matter, and which values each can take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import label, select
from distreg.design.functions import FACTOR_CALLS
from distreg.errors import ArgumentError, listing, suggestion
from distreg.fit.groups import ReFormula, kept_effects, kept_terms
from distreg.formula import Binary, Call, Expr, Linear, Name, Nonlinear, variables, walk
from distreg.model.specification import Specification, addition_variables
from distreg.model.structure import Structure

_STEP_CALLS = {"round", "floor", "ceiling", "trunc", "sign", "step", "as.integer", "as.logical"}


@dataclass(frozen=True, eq=False)
class Predictor:
    """A column of the training data.

    A factor has levels, even if the data hold them as numbers. A `discrete` number can take only the values
    that were observed, as in ``mo(x)``. The model `jumps` at some value of a column that has no slope.
    """

    name: str
    values: pd.Series
    is_factor: bool
    discrete: bool
    jumps: bool

    @cached_property
    def levels(self) -> list[Any]:
        """The distinct values, in their order."""
        return self.values.drop_duplicates().sort_values().tolist()

    @property
    def typical(self) -> Any:
        """The first level, the mean, or a discrete number's median."""
        if self.is_factor:
            return self.levels[0]
        return self.values.quantile(0.5, interpolation="lower") if self.discrete else self.values.mean()

    def span(self, resolution: int) -> list[Any]:
        """All levels, or points over the range."""
        if self.is_factor or (self.discrete and len(self.levels) <= resolution):
            return self.levels
        if self.discrete:
            return [self.levels[i] for i in np.linspace(0, len(self.levels) - 1, resolution).astype(int)]
        return np.linspace(self.values.min(), self.values.max(), resolution).tolist()

    def few(self) -> list[Any]:
        """All levels, or the mean and one SD to each side as far as the data reach."""
        if self.is_factor or self.discrete or len(self.levels) <= 3:
            return self.span(8)
        around = self.values.mean() + self.values.std() * np.array([-1, 0, 1])
        return np.clip(around, self.levels[0], self.levels[-1]).tolist()

    def chosen(self, values: Any, argument: str) -> list[Any]:
        """A user's values, as the training data spell them."""
        given = list(values) if pd.api.types.is_list_like(values) else [values]
        if not given:
            raise ArgumentError(f"{argument} has no values for '{self.name}'.")
        if not self.is_factor:
            if not all(isinstance(value, Real) and math.isfinite(value) for value in given):
                raise ArgumentError(
                    f"'{self.name}' holds numbers, but {argument} gives it {listing(map(repr, given))}. "
                    "Give finite numbers."
                )
            return [float(value) for value in given]
        known = {label(level): level for level in self.levels}
        if unknown := [label(value) for value in given if label(value) not in known]:
            raise ArgumentError(
                f"{argument} gives '{self.name}' the value {unknown[0]!r}, which is not one of its levels. "
                f"{suggestion(unknown[0], known)}"
            )
        return [known[label(value)] for value in given]

    def column(self, values: list[Any]) -> Any:
        """Values as an array that the designs read as they read the training data."""
        return pd.Series(values, dtype=self.values.dtype if self.is_factor else float).array


class Predictors:
    """The columns that predictions read under one `re_formula`."""

    def __init__(self, structure: Structure, re_formula: ReFormula) -> None:
        self.structure, spec = structure, structure.spec
        kept = kept_terms(structure, kept_effects(structure, re_formula))
        self._terms = {par: [rhs.groups[i] for i in kept[par]] for par, rhs in spec.linear.items()}
        self._additions = self._columns(*addition_variables(spec.full, outcome=False))
        self._read: dict[str, Predictor] = {}
        self.names = self.behind(None)
        own = self._columns(*(expr for par in spec.predictors for expr in self._expressions(par)))
        factors = (name for terms in self._terms.values() for term in terms for name in term.factors)
        #: The columns that only say which group a row is in.
        self.grouping = [name for name in self._columns(*factors) if name not in (*own, *self._additions)]

    def behind(self, parameter: str | None) -> list[str]:
        """The columns on which a parameter can depend; for None, the response."""
        spec = self.structure.spec
        pars = formulas_behind(spec, parameter)
        own = [expr for par in pars for expr in self._expressions(par)]
        groups = [name for par in pars for term in self._terms.get(par, ()) for name in term.variables()]
        additions = [] if is_parameter(spec, parameter) else self._additions
        return list(dict.fromkeys([*self._columns(*own, *groups), *additions]))

    def get(self, name: str, argument: str) -> Predictor:
        """A column that a user has named in `argument`."""
        if isinstance(name, str) and name in self.names:
            return self[name]
        if name in Predictors(self.structure, None).names:
            raise ArgumentError(
                f"{argument} names '{name}', which enters only through group terms that re_formula leaves "
                "out. Pass re_formula=None to keep them."
            )
        raise ArgumentError(
            f"{argument} names {name!r}, which is not a predictor of the model. "
            + (suggestion(str(name), self.names) or "It has none.")
        )

    def __getitem__(self, name: str) -> Predictor:
        if name not in self._read:
            values = select(self.structure.data, [Name(name)], drop_missing=False)[name]
            factors, discrete, jumps = self._uses
            is_factor = name in factors or values.dtype.kind not in "if"
            self._read[name] = Predictor(name, values, is_factor, name in discrete, name in jumps)
        return self._read[name]

    @cached_property
    def _uses(self) -> tuple[set[str], set[str], set[str]]:
        """The columns that stand for levels, those that are looked up, and those at which the model jumps."""
        spec = self.structure.spec
        additions = spec.full.additions
        factors = [additions.get("tree", {}).get("x"), additions.get("thres", {}).get("gr")]
        discrete = [expr for expr in factors if expr] + list(additions.get("trials", {}).values())
        for rhs in spec.linear.values():
            factors += [name for term in rhs.groups for name in (*term.factors, term.by)]
            discrete += [term.covariate for term in rhs.monotonic]
        jumps: list[Expr] = []
        for node in (n for par in spec.predictors for expr in self._expressions(par) for n in walk(expr)):
            match node:
                case Call(name=name) if name in FACTOR_CALLS:
                    factors += node.children
                    discrete.append(node)
                case Binary(op="==" | "!=" | "%in%"):
                    discrete.append(node)
                case Binary(op="<" | "<=" | ">" | ">=" | "%%" | "%/%"):
                    jumps.append(node)
                case Call(name=name) if name in _STEP_CALLS:
                    jumps.append(node)
        names = {expr.name for expr in factors if isinstance(expr, Name)}
        return names, set(self._columns(*discrete)), set(self._columns(*jumps))

    def _expressions(self, par: str) -> Iterator[Expr]:
        """All that a formula computes from the data, which leaves out its grouping factors."""
        rhs = self.structure.spec.predictors[par]
        if not isinstance(rhs, Linear):
            yield rhs.expr
            return
        for terms in (rhs.terms, *(group.effects.terms for group in self._terms[par])):
            yield from (factor for term in terms for factor in term.factors)
        yield from rhs.offsets
        yield from (expr for term in rhs.monotonic for expr in (term.covariate, *term.others))
        yield from (expr for term in rhs.smooths for expr in (*term.covariates, term.by) if expr)

    def _columns(self, *exprs: Expr) -> list[str]:
        return [name.name for name in variables(*exprs) if name.name in self.structure.data]


def is_parameter(spec: Specification, name: str | None) -> bool:
    """Whether a name is a distributional or non-linear parameter, and not something derived from several."""
    return name is not None and spec.canonical(name) in (*spec.dpars, *spec.predictors)


def formulas_behind(spec: Specification, parameter: str | None) -> list[str]:
    """The parameters with a formula on which this one depends, itself included; for None, all."""
    if parameter is None or not is_parameter(spec, parameter):
        return list(spec.predictors)
    found = [spec.canonical(parameter)]
    for par in found:
        if isinstance(rhs := spec.predictors.get(par), Nonlinear):
            found += [name.name for name in rhs.variables() if name.name not in found]
    return [par for par in spec.predictors if par in found]


def with_columns(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Like ``frame.assign``, which cannot take a column named "self"."""
    frame = frame.copy(deep=False)
    for name, column in columns.items():
        frame[name] = column
    return frame
