"""Parameters within their bounds, in order, on simplexes and as correlations, from free coordinates.

Each map adds its log Jacobian to the program. Simplexes and correlation matrices are built from
independent beta variables, whose densities are their priors and their Jacobians at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import special as sp

from distreg.kernels import special
from distreg.kernels.affine import Affine
from distreg.kernels.program import Program


def scaled_exp(factor: Any, exponent: Any) -> list[Any]:
    return [factor * pt.exp(exponent)]


def product(a: Any, b: Any) -> list[Any]:
    return [a * b]


def logistic(u: Any) -> list[Any]:
    return [pt.sigmoid(u), *special.log_sigmoids(u)]


def times_exp(program: Program, factor: Any, exponent: Affine, into: Affine | None = None) -> Affine:
    return program.apply(scaled_exp, factor, exponent, into=[into], wrt=(True, True))[0]


@dataclass(frozen=True, eq=False)
class Numbers:
    """Separate numbers, each within its own bounds."""

    slots: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def size(self) -> int:
        return self.slots.size

    @cached_property
    def kinds(self) -> list[np.ndarray]:
        """Which numbers have no bound, one, and two."""
        count = np.isfinite(self.lower).astype(int) + np.isfinite(self.upper)
        return [np.flatnonzero(count == n) for n in range(3)]

    def constrain(self, program: Program, u: Affine, values: Affine) -> None:
        free, one, two = self.kinds
        program.add(values[self.slots[free]], u[free])
        bound, direction = self._one_sided()
        times_exp(program, direction, u[one], values[self.slots[one]])
        program.add(values[self.slots[one]], bound)
        program.score(u[one])
        width, target = (self.upper - self.lower)[two], values[self.slots[two]]
        program.apply(logistic, u[two], into=[target * width, program.total, program.total])
        program.add(target, self.lower[two])
        program.score(np.log(width))

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        _, one, two = self.kinds
        u = values[..., self.slots]
        bound, direction = self._one_sided()
        u[..., one] = np.log((u[..., one] - bound) * direction)
        u[..., two] = np.log(u[..., two] - self.lower[two]) - np.log(self.upper[two] - u[..., two])
        return u

    def slopes(self, u: np.ndarray) -> np.ndarray:
        """The derivative of each number at these coordinates. Near a bound, its size is the distance to it."""
        _, one, two = self.kinds
        slopes = np.ones(self.size)
        slopes[one] = self._one_sided()[1] * np.exp(u[one])
        slopes[two] = (self.upper - self.lower)[two] * sp.expit(u[two]) * sp.expit(-u[two])
        return slopes

    def _one_sided(self) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self.lower[self.kinds[1]], self.upper[self.kinds[1]]
        return np.where(np.isfinite(lower), lower, upper), np.where(np.isfinite(lower), 1.0, -1.0)


@dataclass(frozen=True, eq=False)
class Increasing:
    """Runs of increasing numbers: each run's first number, then the logs of its gaps."""

    slots: np.ndarray
    run: np.ndarray

    @property
    def size(self) -> int:
        return self.slots.size

    @cached_property
    def is_first(self) -> np.ndarray:
        return np.diff(self.run, prepend=-1) != 0

    def constrain(self, program: Program, u: Affine, values: Affine) -> None:
        gaps = np.flatnonzero(~self.is_first)
        sums = np.tril(self.run[:, None] == self.run).astype(float)
        widths = times_exp(program, 1.0, u[gaps])
        program.add(values[self.slots], u[np.flatnonzero(self.is_first)[self.run]] + sums[:, gaps] @ widths)
        program.score(u[gaps])

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        u, gaps = values[..., self.slots], np.flatnonzero(~self.is_first)
        u[..., gaps] = np.log(u[..., gaps] - u[..., gaps - 1])
        return u


@dataclass(frozen=True, eq=False)
class Simplex:
    """Shares broken off a stick one by one, under a Dirichlet prior."""

    slots: np.ndarray
    alpha: np.ndarray

    @property
    def size(self) -> int:
        return self.slots.size - 1

    def constrain(self, program: Program, u: Affine, values: Affine) -> None:
        _, taken, left = _beta_logits(program, u, self.alpha[:-1], _remaining(self.alpha)[1:])
        shape = self.size + 1, self.size
        times_exp(program, 1.0, np.eye(*shape) @ taken + np.tri(*shape, -1) @ left, values[self.slots])

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        shares = values[..., self.slots]
        return np.log(shares[..., :-1]) - np.log(_remaining(shares)[..., 1:])


@dataclass(frozen=True, eq=False)
class Correlation:
    """A correlation matrix from its partial correlations, under LKJ (Lewandowski, Kurowicka and Joe 2009)."""

    slots: np.ndarray
    side: int
    eta: float

    @property
    def size(self) -> int:
        return self.slots.size

    def cholesky(self, program: Program, u: Affine) -> Affine:
        """The lower triangle of the Cholesky factor, row by row."""
        row, column = np.tril_indices(self.side, -1)
        shape = self.eta + (self.side - 2 - column) / 2
        share, log_share, log_rest = _beta_logits(program, u, shape, shape)
        i, j = (index[:, None] for index in np.tril_indices(self.side))
        partial = ((i == row) & (j == column)).astype(float) @ (2 * share - 1.0) + (i == j)[:, 0]
        log_length = ((i == row) & (j > column)).astype(float) @ (0.5 * (log_share + log_rest) + math.log(2))
        return times_exp(program, partial, log_length)

    def report(self, program: Program, cholesky: Affine, values: Affine) -> None:
        pairs = enumerate((i, j) for i in range(self.side) for j in range(i))
        slot, left, right = np.array([(n, packed(i, k), packed(j, k)) for n, (i, j) in pairs for k in range(j + 1)]).T
        program.apply(product, cholesky[left], cholesky[right], into=[values[self.slots[slot]]], wrt=(True, True))

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        factor = np.linalg.cholesky(correlation_matrix(values[..., self.slots], self.side))
        row, column = np.tril_indices(self.side, -1)
        return 2 * np.arctanh((factor[..., row, column]) / np.sqrt(_remaining(factor**2)[..., row, column]))


type Support = Numbers | Increasing | Simplex | Correlation


def packed(row: int, column: int) -> int:
    """Where an entry lies in a lower triangle that is stored row by row."""
    return row * (row + 1) // 2 + column


def correlation_matrix(entries: np.ndarray, side: int) -> np.ndarray:
    """Matrices of shape (..., side, side) from their correlations, in brms's order."""
    matrix = np.zeros((*entries.shape[:-1], side, side)) + np.eye(side)
    row, column = np.tril_indices(side, -1)
    matrix[..., row, column] = matrix[..., column, row] = entries
    return matrix


def spans(supports: Sequence[Any], start: int = 0) -> list[slice]:
    """Consecutive slices, one of each part's size."""
    ends = start + np.cumsum([0, *(support.size for support in supports)])
    return [slice(int(a), int(b)) for a, b in pairwise(ends)]


def _beta_logits(program: Program, u: Affine, a: np.ndarray, b: np.ndarray) -> tuple[Affine, ...]:
    """p, log p and log(1 - p), where p = logistic(u) has the prior Beta(a, b)."""
    p, log_p, log_q = program.apply(logistic, u, into=[None] * 3)
    program.score(a * log_p + b * log_q - sp.betaln(a, b))
    return p, log_p, log_q


def _remaining(parts: np.ndarray) -> np.ndarray:
    return np.cumsum(parts[..., ::-1], axis=-1)[..., ::-1]
