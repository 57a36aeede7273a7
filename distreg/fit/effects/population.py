"""Means over the normal population of groups, by quadrature: no random number blurs an interval."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from distreg.fit.effects.predictors import Predictors, formulas_behind
from distreg.fit.effects.quantities import Quantity
from distreg.fit.evaluation import Evaluation, generator
from distreg.fit.posterior import Posterior
from distreg.model.rows import Rows
from distreg.model.structure import Structure
from distreg.model.unknowns import cholesky_factors

_DRAWS_AT_ONCE = 1000
_CELLS_AT_ONCE = 2_000_000


@cache
def normal_nodes(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Points (n, dimensions) and weights (n,) for the mean of a function of independent standard normals.

    Up to two dimensions they are Gauss-Hermite's. Beyond, they are Sobol points and their mirror images,
    spread wider than the normal to reach its tails and weighted back, with the covariance made exact.
    """
    if dimensions <= 2:
        points, weights = np.polynomial.hermite_e.hermegauss((1, 40, 20)[dimensions])
        if dimensions == 2:
            points = np.stack(np.meshgrid(points, points), axis=-1)
            weights = np.outer(weights, weights).ravel()
        return points.reshape(len(weights), -1)[:, :dimensions], weights / weights.sum()
    from scipy.special import ndtri
    from scipy.stats import qmc

    half = ndtri(qmc.Sobol(dimensions, rng=0).random_base2(max(8, (4 * dimensions).bit_length())))
    points, widening = np.vstack([half, -half]), 1 + 1 / dimensions
    weights = np.exp((1 - widening**2) * (points**2).sum(axis=1) / 2)
    weights /= weights.sum()
    return points @ np.linalg.inv(np.linalg.cholesky((points.T * weights) @ points)).T, weights


def population_rows(structure: Structure, frame: pd.DataFrame) -> Rows:
    """The rows, in groups that the fit has not seen: one for each stratum of ``gr(by=)``."""
    strata = [b.group.by for b in structure.layout.blocks if b.group.by and b.group.by in frame]
    codes = frame.groupby(list(dict.fromkeys(strata)), dropna=False).ngroup().to_numpy() if strata else 0
    unseen = pd.Categorical.from_codes(
        np.broadcast_to(codes, len(frame)), [f"<new {i}>" for i in range(np.max(codes) + 1)]
    )
    grouping = [name for name in Predictors(structure, None).grouping if name not in strata]
    return structure.read(frame.assign(**dict.fromkeys(grouping, unseen)), outcome=False)


def population_means(
    fit: Posterior, quantity: Quantity, rows: Rows
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Runs of draws (all chains in a row) and of rows, each with its means (draws, rows, categories or 1)."""
    structure, values = fit.structure, fit.values.reshape(-1, fit.values.shape[-1])
    pars = formulas_behind(structure.spec, quantity.parameter)
    used = [np.flatnonzero([par in pars for par, _ in block.coefs]) for block in structure.layout.blocks]
    points, weights = normal_nodes(sum(map(len, used)))
    step = max(1, _CELLS_AT_ONCE // (min(len(values), _DRAWS_AT_ONCE) * len(weights)))
    for first in range(0, len(values), _DRAWS_AT_ONCE):
        draws = slice(first, first + _DRAWS_AT_ONCE)
        extended, tables = _effects_at(structure, values[draws], used, points)
        for start in range(0, len(rows), step):
            span = slice(start, start + step)
            copies = _at_each_node(structure, rows.take(span), len(weights))
            part = quantity.draws(Evaluation(structure, copies, extended, tables, generator(0)))
            yield draws, span, weights @ part.reshape(len(part), -1, len(weights), part.shape[-1])


def _effects_at(
    structure: Structure, values: np.ndarray, used: list[np.ndarray], points: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The values, then a 0 and the effects at the nodes; and each block's slots, by stratum and node."""
    layout, zero = structure.layout, values.shape[1]
    parts, tables, size, axis = [values, np.zeros((len(values), 1))], [], zero + 1, 0
    for b, (block, columns) in enumerate(zip(layout.blocks, used, strict=True)):
        table = np.full((len(block.group.by_levels) or 1, len(points), len(block.coefs)), zero)
        own, axis = points[:, axis : axis + columns.size], axis + columns.size
        for population in (p for p in layout.populations if p.block == b and columns.size):
            # R'R is the covariance of the used coefficients, even where an SD is 0.
            root = np.linalg.qr(cholesky_factors(structure, population, values)[:, columns].mT, mode="r")
            parts.append((own @ root).reshape(len(values), -1))
            table[population.stratum][:, columns] = size + np.arange(own.size).reshape(own.shape)
            size += own.size
        tables.append(table.reshape(-1, len(block.coefs)))
    return np.hstack(parts), tables


def _at_each_node(structure: Structure, rows: Rows, nodes: int) -> Rows:
    """Each row once for each node, with the node of its stratum as its group."""
    copies, node = rows.take(np.arange(len(rows)).repeat(nodes)), np.tile(np.arange(nodes), len(rows))
    designs = {}
    for par, design in copies.designs.items():
        groups = []
        for spec, term in zip(structure.designs[par].groups, design.groups, strict=True):
            assert term is not None
            stratum = np.append(spec.by_codes, term.new_by_codes)[term.codes] if spec.by else 0  # type: ignore[arg-type]
            groups.append(replace(term, codes=stratum * nodes + node))
        designs[par] = replace(design, groups=tuple(groups))
    return replace(copies, designs=designs)
