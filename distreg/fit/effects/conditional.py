"""A quantity along one or two predictors, with the others held at typical values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import as_frame
from distreg.errors import ArgumentError
from distreg.families.mpt import Mpt
from distreg.fit.effects.grids import Axes, Effect, crossed, effect_columns, estimates, short
from distreg.fit.effects.predictors import Predictor, Predictors, formulas_behind, with_columns
from distreg.fit.effects.quantities import Quantity
from distreg.fit.evaluation import Evaluation
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior
from distreg.formula import Literal, Name, operands, parse_expression, variables


def conditional_effects(
    fit: Posterior,
    effects: str | Sequence[str] | None,
    quantity: Quantity,
    *,
    conditions: Any,
    int_conditions: Any,
    re_formula: ReFormula,
    prob: float,
    robust: bool,
    resolution: int | None,
    surface: bool,
    seed: int | None,
) -> dict[str, Effect]:
    """Each effect by its name. ``distreg.conditional_effects`` describes the arguments."""
    predictors = Predictors(fit.structure, re_formula)
    axes = Axes.of(predictors, resolution, int_conditions)
    facets = _facets(predictors, conditions)
    found = {}
    for varying in _default_effects(predictors, quantity) if effects is None else _named(predictors, effects):
        names = tuple(p.name for p in varying)
        is_surface = surface and len(varying) == 2 and not any(p.is_factor for p in varying)
        grid = crossed([_labelled(facets, names), *axes.frames(varying, is_surface)])
        trees = [predictors[name] for name in quantity.tree_columns if name not in grid]
        grid = crossed([grid, *(pd.DataFrame({p.name: p.column(p.levels)}) for p in trees)])
        held = [name for name in predictors.names if name not in grid and name not in predictors.grouping]
        grid, evaluation = _evaluation(fit, grid, [predictors[name] for name in held], re_formula, seed)
        summary = estimates((quantity.draws(part) for _, part in evaluation.chunks()), prob, robust)

        grid = effect_columns(grid, names)
        if categories := quantity.categories:
            labels = pd.Categorical(np.tile(categories, len(grid)), categories)
            grid = grid.loc[grid.index.repeat(len(categories))].reset_index(drop=True).assign(cats__=labels)
            grid = grid.assign(effect2__=labels) if len(names) == 1 else grid
        table = pd.concat([grid, summary], axis=1)[quantity.possible(evaluation.rows).ravel()]
        factors = tuple(p.name for p in varying if p.is_factor)
        found[":".join(names)] = Effect(table.reset_index(drop=True), names, factors, quantity.label, is_surface)
    return found


def _default_effects(predictors: Predictors, quantity: Quantity) -> list[list[Predictor]]:
    """The terms of one or two variables, numbers first, and any predictor that those leave out."""
    structure = predictors.structure
    terms: list[tuple[str, ...]] = []
    for par in formulas_behind(structure.spec, quantity.parameter):
        if par in structure.designs:
            terms += structure.designs[par].effects
        else:
            names = [n.name for n in structure.spec.predictors[par].variables() if n.name in structure.data]
            terms += [*combinations(names, 1), *combinations(names, 2)]
    shown = {frozenset(term): term for term in reversed(terms) if len(term) <= 2}
    covered = set().union(*shown)
    ordered = dict.fromkeys(shown[frozenset(term)] for term in terms if len(term) <= 2)
    ordered |= dict.fromkeys((name,) for term in terms for name in term if name not in covered)
    if not ordered:
        raise ArgumentError(
            f"{quantity.parameter or 'The model'} has no population-level predictor, and so no effect to "
            'show. Use average_predictions(), or name a grouping factor: effects="person", re_formula=None.'
        )
    return [sorted((predictors[name] for name in term), key=lambda p: p.is_factor) for term in ordered]


def _named(predictors: Predictors, effects: Any) -> list[list[Predictor]]:
    texts = list(effects) if pd.api.types.is_list_like(effects) else [effects]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ArgumentError(f'effects takes names, as in "x" or ["x", "x:z"], not {effects!r}.')
    found = []
    for text in texts:
        names = [text] if text in predictors.names else [part.strip() for part in text.split(":")]
        if "`" in text:
            parts = operands(parse_expression(text), ":")
            names = [part.name if isinstance(part, Name) else str(part) for part in parts]
        if len(names) > 2 or len(set(names)) < len(names):
            raise ArgumentError(f"An effect has one variable or two, unlike {text!r}. Give a third in conditions=.")
        found.append([predictors.get(name, "effects") for name in names])
    return found


def _facets(predictors: Predictors, conditions: Any) -> pd.DataFrame:
    """The user's conditions, a row for each facet."""
    if conditions is None:
        return pd.DataFrame(index=range(1))
    if isinstance(conditions, Mapping) and not any(map(pd.api.types.is_list_like, conditions.values())):
        conditions = pd.DataFrame([conditions])
    frame = as_frame(conditions)
    if not len(frame):
        raise ArgumentError("conditions has no rows. Give one for each facet, or leave it out.")
    facets = pd.DataFrame(index=range(len(frame)))
    for name, column in frame.items():
        if name == "cond__":
            facets[name] = [str(value) for value in column]
        else:
            predictor = predictors.get(str(name), "conditions")
            facets[name] = predictor.column(predictor.chosen(column, "conditions"))
    return facets


def _labelled(facets: pd.DataFrame, varying: Sequence[str]) -> pd.DataFrame:
    """The facets that differ in something other than the effect's own variables, with their titles."""
    facets = facets.drop(columns=[name for name in varying if name in facets])
    if facets.columns.empty:
        return pd.DataFrame({"cond__": ["1"]})
    facets = facets.drop_duplicates()
    if "cond__" not in facets:
        for spell in (short, str):
            parts = [[f"{name} = {spell(value)}" for value in column] for name, column in facets.items()]
            facets["cond__"] = [", ".join(row) for row in zip(*parts, strict=True)]
            if facets["cond__"].is_unique:
                break
            del facets["cond__"]
    if not facets["cond__"].is_unique:
        raise ArgumentError("Different conditions have the same cond__. Give each a title of its own.")
    return facets


def _evaluation(
    fit: Posterior, grid: pd.DataFrame, held: Sequence[Predictor], re_formula: ReFormula, seed: int | None
) -> tuple[pd.DataFrame, Evaluation]:
    """The whole grid and its evaluation, for one trial unless the grid gives their number."""
    structure, spec = fit.structure, fit.structure.spec
    additions, is_table = dict(spec.full.additions), spec.family.kind == "multinomial"
    trials = [name.name for name in variables(*additions.get("trials", {}).values())]
    single = not any(name in grid for name in trials)
    formulas = {name.name for rhs in spec.predictors.values() for name in rhs.variables()}
    for p in held:
        value = 1 if single and p.name in trials and p.name not in formulas else p.typical
        grid[p.name] = p.column([value] * len(grid))

    frame, reader = grid, structure
    has_trees = isinstance(base := spec.family.base, Mpt) and len(base.trees) > 1
    if is_table and has_trees and "tree" not in additions:
        # A row that holds several trees takes no trials(), and its totals come from its counts.
        frame = with_columns(grid, {name.name: 1 for name in variables(spec.full.left)})
    elif single and (is_table or "trials" in additions):
        formula = replace(spec.formula, additions=additions | {"trials": {"x": Literal(1.0)}})
        reader = replace(structure, spec=replace(spec, formula=formula))
    evaluation = Evaluation.of(reader, fit.values, frame, re_formula, allow_new_levels=True, seed=seed)
    rows = evaluation.rows
    if is_table and single:
        rows = replace(rows, columns={name: np.sign(total) for name, total in rows.columns.items()})
    return grid, replace(evaluation, structure=structure, rows=rows)
