"""The conditions in which a tree's parameters are reported: those in the data, or the user's."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import as_frame, select
from distreg.design.functions import FACTOR_CALLS
from distreg.errors import ArgumentError, DataError, listing, suggestion
from distreg.fit.cells import cells
from distreg.formula import Call, Expr, Name, variables
from distreg.model.rows import Rows
from distreg.model.structure import Structure

_FEW_VALUES = 10


@dataclass(frozen=True)
class Conditions:
    """Each row of `labels` is the weighted mean of the rows of `frame` that have it as their `cell`."""

    labels: pd.DataFrame
    frame: pd.DataFrame
    cell: np.ndarray
    weight: np.ndarray


def _columns(structure: Structure) -> tuple[list[str], list[str]]:
    """The columns that are predictors, and the others that group the rows."""
    spec = structure.spec
    used = list(variables(*spec.covariates.values()))
    grouping: list[Name] = []
    for rhs in spec.linear.values():
        used += replace(rhs, groups=()).variables()
        for term in rhs.groups:
            used += [*term.effects.variables(), *variables(term.by)] if term.by else term.effects.variables()
            grouping += term.factors
    predictors = list(dict.fromkeys(name.name for name in used if name.name in structure.data))
    return predictors, [name for name in dict.fromkeys(n.name for n in grouping) if name not in predictors]


def _is_discrete(structure: Structure, column: pd.Series) -> bool:
    if column.dtype.kind not in "if" or column.nunique() <= _FEW_VALUES:
        return True
    sides = [side for rhs in structure.spec.linear.values() for side in (rhs, *(g.effects for g in rhs.groups))]
    factors = [factor for side in sides for term in side.terms for factor in term.factors]
    levelled: list[Expr] = [factor for factor in factors if isinstance(factor, Call) and factor.name in FACTOR_CALLS]
    levelled += [term.expr for side in sides for term in side.monotonic]
    levelled += [term.by for side in sides for term in side.groups if term.by]
    return Name(str(column.name)) in variables(*levelled)


def observed_conditions(structure: Structure, by: list[str] | None) -> Conditions:
    predictors, grouping = _columns(structure)
    if unknown := [name for name in by or () if name not in (*predictors, *grouping)]:
        advice = suggestion(unknown[0], [*predictors, *grouping]) or "This model has none: leave `by` out."
        raise ArgumentError(f"by must name predictors or grouping factors, and {unknown[0]!r} is neither. {advice}")
    people = [name for name in by or () if name in grouping]
    data = select(structure.data, map(Name, [*predictors, *grouping]), drop_missing=False)
    # A pupil's own parameters include the effects of their school.
    n_people = len(cells(data, people)[1])
    above = [name for name in grouping if people and len(cells(data, [*people, name])[1]) == n_people]
    discrete = [name for name in predictors if _is_discrete(structure, data[name])]
    by = discrete if by is None else by
    held = [name for name in predictors if name not in (*discrete, *by)]
    data = data.assign(**data[held].groupby(cells(data, people)[0]).transform("mean")) if held else data
    fine, frame = cells(data, list(dict.fromkeys([*by, *above, *discrete, *held])))
    cell, labels = cells(frame, [*by, *held])
    sizes = np.bincount(fine)
    return Conditions(labels, frame, cell, sizes / np.bincount(cell, sizes)[cell])


def given_conditions(structure: Structure, newdata: Any) -> Conditions:
    predictors, grouping = _columns(structure)
    data = as_frame(newdata)
    names = [*predictors, *(name for name in grouping if name in data)]
    frame = select(data, map(Name, names), drop_missing=False).reset_index(drop=True)
    return Conditions(frame, frame, np.arange(len(frame)), np.ones(len(frame)))


def condition_rows(structure: Structure, conditions: pd.DataFrame) -> Rows:
    """The conditions as rows, in which each grouping factor that they leave open has new levels."""
    unnamed = [name for name in _columns(structure)[1] if name not in conditions]
    groups = [block.group.variables for block in structure.layout.blocks]
    named = {name for group in groups if set(group).isdisjoint(unnamed) for name in group}
    if partial := [name for name in _columns(structure)[1] if name not in {*named, *unnamed}]:
        whole = next(group for group in groups if partial[0] in group)
        raise ArgumentError(f"'{partial[0]}' has effects only as part of {':'.join(whole)}. Give all those columns.")
    frame = structure.data.iloc[np.zeros(len(conditions), int)].reset_index(drop=True)
    for name in conditions:
        frame[name] = conditions[name]
    for name in unnamed:
        frame[name] = [f"<new level {i}>" for i in range(len(frame))]
    rows = structure.read(frame, outcome=False)
    for par, design in structure.designs.items():
        for group, built in zip(design.groups, rows.designs[par].groups, strict=True):
            if built is not None and built.new_levels and not set(group.variables) & set(unnamed):
                raise DataError(
                    f"The fit has not seen these levels of {group.name}: {listing(built.new_levels)}. "
                    "Leave that column out of newdata to get the population's values."
                )
    return rows
