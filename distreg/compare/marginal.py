"""The joint likelihood of a new group's rows, with its effects integrated over their population.

Hundreds of trials pin a person's effects to a sliver of the population, which draws from the population
would miss. So the effects are importance sampled. The log likelihood's average slope and curvature, over
draws that have seen these rows, make it a normal likelihood; with each draw's own population, that gives a
proposal near the effects' conditional posterior. The proposal changes only the variance of the estimate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from distreg.compare.psis import log_mean_exp
from distreg.fit.evaluation import all_draws
from distreg.kernels.compiled import Compiled
from distreg.kernels.program import Program
from distreg.model.layout import Population
from distreg.model.rows import Rows
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.structure import Structure
from distreg.model.unknowns import cholesky_factors

_DEFENCE = 0.1
"""The share of proposals that come from the population itself, which bounds the weights."""
_TOLERANCE = 0.015
"""The error in the log score, from the integration alone, at which it stops."""
_MOST_ROUNDS = 32
_CHUNK = 1_000_000
"""Draws times the entries of a covariance matrix that are held at once."""


def marginal_log_lik(
    structure: Structure,
    rows: Rows,
    own: Sequence[tuple[int, int]],
    values: np.ndarray,
    guide: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each of (..., parameter) values, the log of an unbiased estimate of the rows' joint likelihood.

    The effects of the (block, level) pairs in `own` are integrated out.
    """
    program = Program(values.shape[-1])
    rowwise, counts = Rowwise.of(structure.spec, structure.layout, rows, log_density).distinct()
    rowwise.add_to(program, program.inputs, [program.total * counts])
    likelihood = Compiled(program)
    if not own:
        return likelihood.evaluate(values, program.total)[0][..., 0]

    layout, draws = structure.layout, all_draws(values)
    slots = np.concatenate([layout.blocks[block].slots[level] for block, level in own])
    populations = [
        next(p for p in layout.populations if p.block == block and level in p.levels) for block, level in own
    ]
    normal = _NormalLikelihood.of(likelihood, slots, guide)

    def estimates(points: np.ndarray, rounds: int) -> np.ndarray:
        factor = _population_factor(structure, populations, points)
        proposal, points, found = normal.proposal(points, factor), points.copy(), []
        for _ in range(rounds):
            z, log_weight = proposal.draw(rng)
            points[:, slots] = np.matvec(factor, z)
            found.append(likelihood.evaluate(points, program.total)[0][:, 0] + log_weight)
        return np.where(np.isnan(found), -np.inf, found).T

    parts = np.array_split(draws, min(len(draws), math.ceil(len(draws) * slots.size**2 / _CHUNK)))
    found = np.vstack([estimates(part, 2) for part in parts])
    while found.shape[1] < _MOST_ROUNDS and _error(found) > _TOLERANCE:
        found = np.hstack([found, np.vstack([estimates(part, found.shape[1]) for part in parts])])
    return log_mean_exp(found).reshape(values.shape[:-1])


def _error(estimates: np.ndarray) -> float:
    """The relative error of the mean of (draw, round) estimates that comes from their spread within draws."""
    if not np.isfinite(mean := log_mean_exp(estimates.ravel())):
        return math.inf
    return math.sqrt(np.exp(estimates - mean).var(axis=1, ddof=1).mean() / estimates.size)


def _population_factor(structure: Structure, populations: Sequence[Population], values: np.ndarray) -> np.ndarray:
    """For each draw, the block-diagonal Cholesky factor of one level from each of the populations."""
    factors = {p: cholesky_factors(structure, p, values) for p in dict.fromkeys(populations)}
    ends = np.cumsum([0, *(len(p.sd) for p in populations)])
    factor = np.zeros((len(values), ends[-1], ends[-1]))
    for population, start, stop in zip(populations, ends, ends[1:], strict=False):
        factor[:, start:stop, start:stop] = factors[population]
    return factor


@dataclass(frozen=True, eq=False)
class _Proposal:
    """For each draw, a Student t over standardised effects, mixed with their standard normal prior."""

    mean: np.ndarray
    root: np.ndarray
    """The Cholesky factor of the precision."""
    scale: np.ndarray
    """The inverse of its transpose."""

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Standardised effects, and the log of their prior density over their proposal density."""
        n, d = self.mean.shape
        df = 4 + d  # Heavy tails would waste most proposals in many dimensions.
        noise = rng.standard_normal((n, d))
        near = self.mean + np.matvec(self.scale, noise) * np.sqrt(df / rng.chisquare(df, (n, 1)))
        z = np.where(rng.random((n, 1)) < _DEFENCE, noise, near)
        distance = np.square(np.vecmat(z - self.mean, self.root)).sum(axis=1)
        log_t = (
            math.lgamma((df + d) / 2)
            - math.lgamma(df / 2)
            - d / 2 * math.log(df * math.pi)
            + np.log(np.linalg.diagonal(self.root)).sum(axis=1)
            - (df + d) / 2 * np.log1p(distance / df)
        )
        log_prior = -np.vecdot(z, z) / 2 - d / 2 * math.log(2 * math.pi)
        return z, -np.logaddexp(math.log(_DEFENCE), math.log1p(-_DEFENCE) + log_t - log_prior)


@dataclass(frozen=True, eq=False)
class _NormalLikelihood:
    """exp(h r - r H r / 2) in the effects r, where H is `precision` and h is ``pull + coupling @ values``."""

    precision: np.ndarray
    pull: np.ndarray
    coupling: np.ndarray

    @classmethod
    def of(cls, likelihood: Compiled, slots: np.ndarray, guide: np.ndarray) -> Self:
        steps = 1e-5 * guide[:, slots].std(axis=0)
        curvature, slopes, points = np.zeros((slots.size, guide.shape[1])), [], []
        for point in guide:
            slope, change = likelihood.gradient(point)[1], np.zeros_like(curvature)
            for i in np.flatnonzero(steps):
                moved = point.copy()
                moved[slots[i]] += steps[i]
                with np.errstate(invalid="ignore"):
                    change[i] = (likelihood.gradient(moved)[1] - slope) / steps[i]
            if np.isfinite(change).all() and np.isfinite(slope).all():
                curvature += change
                slopes.append(slope[slots])
                points.append(point)
        if not points:
            return cls(curvature[:, slots], np.zeros(slots.size), curvature)
        curvature /= len(points)
        center = np.mean(points, axis=0)
        sizes, directions = np.linalg.eigh(-curvature[:, slots])
        precision = directions * np.maximum(sizes, 0) @ directions.T
        curvature[:, slots] = 0
        return cls(precision, np.mean(slopes, axis=0) + precision @ center[slots] - curvature @ center, curvature)

    def proposal(self, values: np.ndarray, factor: np.ndarray) -> _Proposal:
        root = np.linalg.cholesky(np.eye(len(self.pull)) + factor.mT @ self.precision @ factor)
        scale = np.linalg.inv(root).mT
        pull = np.vecmat(self.pull + values @ self.coupling.T, factor)
        return _Proposal(np.matvec(scale, np.vecmat(pull, scale)), root, scale)
