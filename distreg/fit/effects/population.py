"""Means over the normal population of groups, by quadrature: no random number blurs an interval."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from distreg.design import GroupRows
from distreg.errors import ArgumentError
from distreg.fit.effects.predictors import Predictors, formulas_behind, with_columns
from distreg.fit.effects.quantities import Quantity
from distreg.fit.evaluation import Evaluation, all_draws, generator
from distreg.fit.posterior import Posterior
from distreg.fit.quadrature import normal_nodes
from distreg.model.layout import Population
from distreg.model.rows import Rows
from distreg.model.structure import Structure
from distreg.model.unknowns import cholesky_factors

_DRAWS_AT_ONCE = 1000
_CELLS_AT_ONCE = 2_000_000
_MOST_MOVES = 6
_NEAR = 1.0


def population_rows(structure: Structure, frame: pd.DataFrame) -> Rows:
    """The rows, in groups that the fit has not seen: one for each stratum of ``gr(by=)``."""
    strata = [b.group.by for b in structure.layout.blocks if b.group.by and b.group.by in frame]
    codes = frame.groupby(list(dict.fromkeys(strata)), dropna=False).ngroup().to_numpy() if strata else 0
    unseen = pd.Categorical.from_codes(
        np.broadcast_to(codes, len(frame)), pd.Index([f"<new {i}>" for i in range(np.max(codes) + 1)])
    )
    grouping = [name for name in Predictors(structure, None).grouping if name not in strata]
    return structure.read(with_columns(frame, dict.fromkeys(grouping, unseen)), outcome=False)


def population_means(fit: Posterior, quantity: Quantity, rows: Rows) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Runs of draws (all chains in a row) and of rows, each with its means (draws, rows, categories or 1).

    In one row, all the group terms of a predictor add up to one normal number. So the integral has a
    dimension for each predictor, however many slopes and grouping factors there are.
    """
    structure, values = fit.structure, all_draws(fit.values)
    behind = formulas_behind(structure.spec, quantity.parameter)
    pars = [par for par, design in structure.designs.items() if design.groups and par in behind]
    nodes = len(normal_nodes(len(pars))[1])
    step = max(1, _CELLS_AT_ONCE // (min(len(values), _DRAWS_AT_ONCE) * nodes))
    for first in range(0, len(values), _DRAWS_AT_ONCE):
        draws = slice(first, first + _DRAWS_AT_ONCE)
        own = values[draws]
        factors = [
            (p, cholesky_factors(structure, p, own)) for p in structure.layout.populations if p.block is not None
        ]
        for start in range(0, len(rows), step):
            span = slice(start, start + step)
            part = rows.take(span)
            roots = _square_roots(_covariances(structure, factors, part, pars, len(own)))
            yield draws, span, _integral(quantity, own, part, pars, roots)


def _integral(quantity: Quantity, values: np.ndarray, rows: Rows, pars: list[str], roots: np.ndarray) -> np.ndarray:
    """The means (draws, rows, categories or 1), from nodes that move to where the integrand has its mass.

    Under a log link, groups far out in the tail make most of the mean. Wherever the centre of mass is more
    than `_NEAR` SDs from the centre of the nodes, they move there, and their weights make up for the move.
    """
    points, weights = normal_nodes(len(pars))
    centres = np.zeros((*roots.shape[:2], 1, len(pars)))
    for _ in range(_MOST_MOVES):
        shifts = (points + centres) @ roots
        heights = quantity.draws(_shifted(quantity.structure, values, rows, pars, shifts))
        heights = heights.reshape(*shifts.shape[:3], -1)
        if not np.isfinite(heights).all():
            break
        moved = weights * np.exp(-centres @ points.T - (centres**2).sum(axis=-1, keepdims=True) / 2)
        mass = moved * abs(heights).sum(axis=-1)[..., None, :]
        total = mass.sum(axis=-1, keepdims=True)
        away = mass @ points / np.where(total > 0, total, 1)
        distance = np.linalg.norm(away, axis=-1, keepdims=True)
        if (distance < _NEAR).all():
            return (moved @ heights)[..., 0, :]
        centres += np.where(distance < _NEAR, 0, away)
    raise ArgumentError(
        f"The population has no finite mean of {quantity.label}: it grows without bound in rare groups, "
        'as a lognormal mean does when sigma has group terms. Use re_formula=None or "NA", or give dpar=.'
    )


def _covariances(
    structure: Structure,
    factors: list[tuple[Population, np.ndarray]],
    rows: Rows,
    pars: list[str],
    draws: int,
) -> np.ndarray:
    """Of what the groups add to each predictor, in the shape (draws, rows, pars, pars)."""
    total = np.zeros((draws, len(rows), len(pars), len(pars)))
    for population, factor in factors:
        columns = np.zeros((len(rows), len(pars), factor.shape[-1]))
        for i, par in enumerate(pars):
            predictor = structure.layout.predictors[par]
            terms = zip(predictor.groups, predictor.design.groups, rows.designs[par].groups, strict=True)
            for (block, span), spec, term in terms:
                if block == population.block and term is not None:
                    columns[:, i, span] = term.matrix
                    if spec.by_codes is not None and term.new_by_codes is not None:
                        strata = np.append(spec.by_codes, term.new_by_codes)[term.codes]
                        columns[strata != population.stratum, i] = 0
        loadings = columns @ factor[:, None]
        total += loadings @ loadings.mT
    return total


def _square_roots(covariances: np.ndarray) -> np.ndarray:
    """The symmetric root exists where a variance is 0, and is continuous, which a slope needs."""
    variances, axes = np.linalg.eigh(covariances)
    return axes * np.sqrt(abs(variances))[..., None, :] @ axes.mT


def _shifted(structure: Structure, values: np.ndarray, rows: Rows, pars: list[str], shifts: np.ndarray) -> Evaluation:
    """Each row once for each node, as a group whose only effects are `shifts` (draws, rows, nodes, pars)."""
    copies = rows.take(np.arange(len(rows)).repeat(shifts.shape[2]))
    codes = np.arange(len(copies))
    tables = [np.zeros((len(copies), len(block.coefs)), dtype=int) for block in structure.layout.blocks]
    designs = {par: replace(d, groups=(None,) * len(d.groups)) for par, d in copies.designs.items()}
    for i, par in enumerate(pars):
        block, span = structure.layout.predictors[par].groups[0]
        tables[block][:, span] = (values.shape[1] + codes * len(pars) + i)[:, None]
        first_only = np.eye(1, span.stop - span.start).repeat(len(copies), axis=0)
        groups = (GroupRows(codes, (), None, first_only), *designs[par].groups[1:])
        designs[par] = replace(designs[par], groups=groups)
    extended = np.hstack([values, shifts.reshape(len(values), -1)])
    return Evaluation(structure, replace(copies, designs=designs), extended, tables, generator(0))
