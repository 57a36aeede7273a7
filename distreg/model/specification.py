"""A formula matched to a family: which parameters are predicted, fixed or plain numbers."""

import graphlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from distreg.errors import FormulaError, suggestion
from distreg.families import Family, Parameter
from distreg.formula import Expr, Formula, Linear, Name, Nonlinear, deparse, error_at, variables
from distreg.model import nonlinear
from distreg.model.nonlinear import Functions

OUTCOME_ADDITIONS = ("dec", "cens", "weights")
"""Additions that describe what was observed, which a prediction does not need."""


@dataclass(frozen=True, eq=False)
class Specification:
    """`formula` is the user's, and `family` is bound to its training data."""

    formula: Formula
    family: Family
    functions: Functions

    @cached_property
    def full(self) -> Formula:
        """The formula with the terms that the family implies."""
        return self.family.rewrite(self.formula)

    @cached_property
    def predictors(self) -> Mapping[str, Linear | Nonlinear]:
        return self.family.predictors(self.full)

    @cached_property
    def linear(self) -> Mapping[str, Linear]:
        """A non-linear parameter's columns are never centred."""
        return {
            name: rhs if name in self.dpars else replace(rhs, center=False)
            for name, rhs in self.predictors.items()
            if isinstance(rhs, Linear)
        }

    @cached_property
    def dpars(self) -> Mapping[str, Parameter]:
        return {parameter.name: parameter for parameter in self.family.parameters}

    @cached_property
    def nlpars(self) -> tuple[str, ...]:
        return tuple(name for name in self.predictors if name not in self.dpars)

    @cached_property
    def fixed(self) -> Mapping[str, float]:
        defaults = {n: p.fixed for n, p in self.dpars.items() if p.fixed is not None and n not in self.predictors}
        given = {self.canonical(name): value for name, value in self.full.fixed.items()}
        return {name: float(value) for name, value in (defaults | given).items()}

    @cached_property
    def plain(self) -> tuple[Parameter, ...]:
        """The parameters that are one unknown number."""
        return tuple(p for n, p in self.dpars.items() if n not in self.predictors and n not in self.fixed)

    @cached_property
    def covariates(self) -> Mapping[str, Expr]:
        """What non-linear formulas read from the data, by its text."""
        parameters = {*self.dpars, *self.predictors, *self.fixed}
        return {
            deparse(part): part
            for rhs in self.predictors.values()
            if isinstance(rhs, Nonlinear)
            for part in nonlinear.covariates(rhs.expr, parameters)
        }

    def canonical(self, name: str) -> str:
        """The name under which a parameter is sampled, where a restriction has given it two."""
        return self.family.base.aliases.get(name, name)

    def check(self) -> None:
        """Refuse formulas and values for parameters that the model does not have."""
        uses = {
            name: {variable.name for variable in rhs.variables()}
            for name, rhs in self.predictors.items()
            if isinstance(rhs, Nonlinear)
        }
        used = set().union(*uses.values())
        for name in (*self.nlpars, *self.fixed):
            if name not in self.dpars and name not in used:
                choices = [*self.dpars, *sorted(used - {*self.predictors, *self.dpars})]
                hint = "" if uses else " If it is a non-linear parameter, pass nl=True to bf()."
                raise error_at(
                    self.full.targets.get(name, Name(name)),
                    f"'{name}' is not a parameter of this {self.family.name} model. {suggestion(name, choices)}{hint}",
                )
        for name, value in self.fixed.items():
            p = self.dpars.get(name)
            closed = p is not None and (p.upper == 1 or value == p.fixed or name == "ndt") and name != "bias"
            if p and not (p.lower < value < p.upper or (closed and p.lower <= value <= p.upper)):
                raise FormulaError(f"{name} is fixed at {value:g}, but must lie between {p.lower:g} and {p.upper:g}.")
        for name in self.nlpars:
            if (own := self.linear.get(name)) and own == Linear("0", intercept=False, center=own.center):
                raise FormulaError(f"The formula of '{name}' has no terms. Write {name} ~ 1, or fix its value.")
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise FormulaError(f"The formulas depend on each other in a circle: {cycle}. Break it.") from None
        for rhs in self.predictors.values():
            if isinstance(rhs, Nonlinear):
                nonlinear.check(rhs.expr, self.functions)


def predictor_variables(formula: Formula, family: Family, columns: set[str]) -> tuple[Name, ...]:
    """The columns that the right-hand sides read. In a non-linear one, a parameter's name is not a column."""
    parameters = {*formula.parts, *formula.fixed, *(parameter.name for parameter in family.parameters)}
    found: list[Name] = []
    for rhs in (formula.main, *formula.parts.values()):
        for name in rhs.variables():
            if isinstance(rhs, Linear) or name.name not in parameters:
                found.append(name)
            elif name.name in columns:
                raise error_at(name, f"'{name.name}' is both a parameter and a column of the data. Rename one of them.")
    return variables(*found)


def addition_variables(formula: Formula, *, outcome: bool) -> tuple[Name, ...]:
    """The columns of the additions that describe the outcome, or of the others."""
    chosen = (args for name, args in formula.additions.items() if (name in OUTCOME_ADDITIONS) == outcome)
    return variables(*(expr for args in chosen for expr in args.values()))
