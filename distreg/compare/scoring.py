"""The log predictive density of rows, and of sets of rows whose own group effects are integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distreg.compare.marginal import marginal_log_lik
from distreg.compare.psis import log_mean_exp
from distreg.fit.evaluation import all_draws
from distreg.fit.groups import block_rows
from distreg.model.rows import Rows
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.structure import Structure
from distreg.sampling.mixing import relative_efficiency

_CHUNK = 500_000
"""Draws times rows that are held at once."""


@dataclass(frozen=True, eq=False)
class Unit:
    """Rows that are predicted together, and the (block, level) pairs that no other row has."""

    positions: np.ndarray
    own: tuple[tuple[int, int], ...]


def level_codes(structure: Structure) -> dict[int, np.ndarray]:
    """For each block of group effects, the level of each row."""
    return {block: term.codes for block, term in block_rows(structure, structure.rows).items()}


def make_units(structure: Structure, members: np.ndarray) -> list[Unit]:
    """The units that `members` gives each row's number in, from 0."""
    sizes = np.bincount(members)
    own: list[list[tuple[int, int]]] = [[] for _ in sizes]
    for block, codes in level_codes(structure).items():
        levels, owners = np.unique(np.column_stack([codes, members]), axis=0).T
        is_private = np.bincount(levels)[levels] == 1
        for level, owner in zip(levels[is_private].tolist(), owners[is_private], strict=True):
            own[owner].append((block, level))
    positions = np.split(np.argsort(members, kind="stable"), np.cumsum(sizes)[:-1])
    return [Unit(rows, tuple(levels)) for rows, levels in zip(positions, own, strict=True)]


def row_log_lik(structure: Structure, rows: Rows, values: np.ndarray) -> np.ndarray:
    """Of shape (..., rows), at reported values of shape (..., parameters)."""
    return Rowwise.of(structure.spec, structure.layout, rows, log_density).evaluate(values)[0]


def score(
    structure: Structure,
    units: Sequence[Unit],
    values: np.ndarray,
    guide: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each unit's log predictive density under (chain, draw, parameter) values, and its Monte Carlo error.

    `guide` holds a few draws of the fit to all rows, which show where to look for a unit's own effects.
    """
    scores, step = np.empty((len(units), 2)), max(1, _CHUNK // len(all_draws(values)))
    is_simple = np.array([not unit.own and unit.positions.size == 1 for unit in units])
    simple = np.flatnonzero(is_simple)
    for start in range(0, simple.size, step):
        chosen = simple[start : start + step]
        rows = structure.rows.take(np.concatenate([units[i].positions for i in chosen]))
        scores[chosen] = _average(np.moveaxis(row_log_lik(structure, rows, values), -1, 0))
    for i in np.flatnonzero(~is_simple).tolist():
        rows = structure.rows.take(units[i].positions)
        scores[i] = _average(marginal_log_lik(structure, rows, units[i].own, values, guide, rng)[None])
    return scores


def _average(log_lik: np.ndarray) -> np.ndarray:
    """The log mean likelihood of (units, chain, draw), and its error. An undefined density counts as 0."""
    log_lik = np.where(np.isnan(log_lik), -np.inf, log_lik)
    mean = log_mean_exp(log_lik.reshape(len(log_lik), -1))
    relative = np.exp(log_lik - np.where(np.isfinite(mean), mean, 0)[:, None, None])
    variance = relative.var(axis=(1, 2)) / (relative[0].size * relative_efficiency(relative))
    return np.column_stack([mean, np.where(np.isfinite(mean), np.sqrt(variance), np.nan)])
