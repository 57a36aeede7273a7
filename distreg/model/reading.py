"""Which columns a model needs of a data frame, and its rows from them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from distreg.design import (
    DesignSpec,
    select,
)
from distreg.families import Response
from distreg.formula import Formula, Name, variables
from distreg.model.rows import Rows, read_covariates, read_response
from distreg.model.specification import Specification, addition_variables

type Groups = Mapping[str, Collection[int]]
"""For each linear predictor, the positions of the group terms to keep."""


def read_rows(
    spec: Specification,
    designs: Mapping[str, DesignSpec],
    state: Mapping[str, Any],
    data: pd.DataFrame,
    *,
    outcome: bool,
    groups: Groups | None = None,
) -> Rows:
    """Rows for a model that has learned its designs already. No row is dropped."""
    needed, grouping = list(variables(*spec.covariates.values())), []
    for par, rhs in spec.linear.items():
        kept = [term for i, term in enumerate(rhs.groups) if groups is None or i in groups[par]]
        needed += replace(rhs, groups=()).variables()
        needed += [name for term in kept for name in term.effects.variables()]
        grouping += [name for term in kept for name in term.variables()]
    needed += left_variables(spec.full) if outcome else addition_variables(spec.full, outcome=False)
    optional = {name.name for name in grouping} - {name.name for name in needed} | upper_ends(spec.full)
    if not outcome and spec.family.kind == "multinomial":  # A count table's totals come from its counts.
        needed += _known(data, variables(spec.full.left))
    frame = select(data, [*needed, *grouping], drop_missing=False, optional=optional)
    known = dict(state)
    left = (
        frame if outcome else frame.drop(columns=[name for name in optional if name in frame and frame[name].hasnans])
    )
    return build_rows(
        spec, designs, known, frame, read_response(spec.full, left, known), outcome=outcome, groups=groups
    )


def build_rows(
    spec: Specification,
    designs: Mapping[str, DesignSpec],
    state: dict[str, Any],
    frame: pd.DataFrame,
    response: Response,
    *,
    outcome: bool,
    groups: Groups | None = None,
) -> Rows:
    columns = (spec.family.outcome(response) if outcome else {}) | spec.family.covariates(response)
    built = {par: design.build(frame, groups=groups[par] if groups else None) for par, design in designs.items()}
    return Rows(frame.index, built, read_covariates(spec, frame, state), columns, outcome)


def upper_ends(formula: Formula) -> set[str]:
    """The column that holds the upper ends of censoring intervals, which the other rows may leave empty."""
    end = formula.additions.get("cens", {}).get("y2")
    others = variables(
        formula.left,
        *(name for rhs in (formula.main, *formula.parts.values()) for name in rhs.variables()),
    )
    return {end.name} if isinstance(end, Name) and end not in others else set()


def left_variables(formula: Formula) -> tuple[Name, ...]:
    additions = (name for outcome in (True, False) for name in addition_variables(formula, outcome=outcome))
    return variables(formula.left, *additions)


def _known(data: pd.DataFrame, names: Collection[Name]) -> list[Name]:
    return [name for name in names if name.name in data and not data[name.name].hasnans]


def select_known(data: pd.DataFrame, names: Collection[Name]) -> pd.DataFrame:
    return select(data, _known(data, names), drop_missing=False)
