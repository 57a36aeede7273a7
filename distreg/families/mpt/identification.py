"""Which of a tree's coefficients the data can tell apart."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distreg.families.mpt.tree import Forest

_POINTS = 3
_TOLERANCE = 1e-9
_STEP = 1e-30


@dataclass(frozen=True)
class Identification:
    """The local identifiability of a tree's population-level coefficients."""

    unidentified: tuple[str, ...]
    """The parameters with coefficients that can change while every probability stays the same."""
    rank: int
    """The number of combinations of coefficients that the data determine."""
    n_coefficients: int
    n_independent: int
    """The independent category frequencies: categories less one, over each tree's distinct design rows."""

    @property
    def df(self) -> int:
        """The degrees of freedom left for testing the fit."""
        return self.n_independent - self.rank


def identify(
    forest: Forest, designs: Mapping[str, np.ndarray], fixed: Mapping[str, float], observed: np.ndarray
) -> Identification:
    """Take the rank of the Jacobian of the log probabilities, at a few seeded points.

    `observed` is a boolean matrix, rows by trees. The rank is the same at almost every point,
    and for any link, so the logit serves for all.
    """
    rng = np.random.default_rng(0)
    designs = {name: np.asarray(matrix, float) for name, matrix in designs.items()}
    n_coefficients = sum(matrix.shape[1] for matrix in designs.values())
    # Parameters that take the main formula have the same matrix, which is worked on once.
    twins = {name: next(n for n in designs if np.array_equal(designs[n], designs[name])) for name in designs}
    matrices = [matrix for name, matrix in designs.items() if twins[name] == name]
    keys = _row_keys(matrices, len(observed))

    n_independent, chosen = 0, []
    for tree in range(len(forest.trees)):
        rows = np.flatnonzero(observed[:, tree])
        rows = rows[~pd.Index(keys[rows]).duplicated()]
        n_independent += len(rows) * (len(forest.members(tree)) - 1)
        chosen.append(_spanning(rows, matrices, rng))
    rows = np.concatenate(chosen)
    trees = np.repeat(np.arange(len(chosen)), [len(part) for part in chosen])
    distinct = {name: _basis(designs[name][rows]) for name in set(twins.values())}
    bases = {name: distinct[twin] for name, twin in twins.items()}
    owners = np.repeat(list(bases), [basis.shape[1] for basis in bases.values()])

    null = np.eye(len(owners))
    for _ in range(_POINTS):
        if not len(null):
            break
        null = min(null, _null_space(_jacobian(forest, bases, fixed, trees, rng)), key=len)
    loose = set(owners[np.linalg.norm(null, axis=0) > 1e-5])
    names = tuple(name for name in designs if name in loose or bases[name].shape[1] < designs[name].shape[1])
    return Identification(names, len(owners) - len(null), n_coefficients, n_independent)


def _row_keys(matrices: list[np.ndarray], n: int) -> np.ndarray:
    """A 64-bit hash of each row of the matrices side by side."""
    keys = np.zeros(n, np.uint64)
    for matrix in matrices:
        for column in matrix.T:
            keys = pd.util.hash_array(keys ^ (column + 0.0).view(np.uint64))
    return keys


def _basis(matrix: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span, which frees the rank from the predictors' units."""
    norms = np.linalg.norm(matrix, axis=0)
    vectors, values, _ = np.linalg.svd(matrix / np.where(norms > 0, norms, 1), full_matrices=False)
    return vectors[:, values > 1e-12]


def _spanning(rows: np.ndarray, matrices: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Enough of many rows to give the same rank: drawn by leverage, which keeps the rare levels."""
    enough = max(1000, 20 * sum(matrix.shape[1] for matrix in matrices))
    if len(rows) <= enough:
        return rows
    leverage = sum((_leverage(matrix[rows]) for matrix in matrices), np.full(len(rows), 1 / len(rows)))
    return rows[np.argpartition(-leverage / rng.exponential(size=len(rows)), enough)[:enough]]


def _leverage(matrix: np.ndarray) -> np.ndarray:
    gram = matrix.T @ matrix
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    units = np.outer(norms, norms)
    return np.einsum("ij,ij->i", matrix @ (np.linalg.pinv(gram / units, hermitian=True) / units), matrix)


def _jacobian(
    forest: Forest,
    bases: Mapping[str, np.ndarray],
    fixed: Mapping[str, float],
    trees: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    values: dict[str, np.ndarray] = {}
    for name in forest.restrictions.free:
        eta = np.full(len(trees), rng.uniform(-1, 1))
        if name in bases and bases[name].size:
            basis = bases[name]
            eta = basis @ (rng.normal(size=basis.shape[1]) / np.abs(basis).max(axis=0))
            eta *= rng.uniform(0.3, 2) / np.abs(eta).max()
        values[name] = np.full(len(trees), fixed[name]) if name in fixed else 1 / (1 + np.exp(-eta))

    cell, row = np.nonzero(np.equal.outer([category.tree for category in forest.categories], trees))
    blocks = []
    for name, basis in bases.items():
        # A complex step gives the derivative by the linear predictor to full precision.
        p = values[name]
        moved = forest.probabilities(values | {name: p + 1j * _STEP * p * (1 - p)})
        stacked = np.array(np.broadcast_arrays(*moved, p)[:-1], complex)[cell, row]
        slope = stacked.imag / _STEP / np.where(stacked.real > 0, stacked.real, 1)
        blocks.append(slope[:, None] * basis[row])
    return np.hstack(blocks)


def _null_space(jacobian: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the directions in which nothing changes."""
    # The Gram matrix is quick but has half the digits, so it only narrows down where to look.
    squares, directions = np.linalg.eigh(jacobian.T @ jacobian)
    suspects = directions[:, squares <= 1e-7 * max(squares[-1], 1)]
    _, values, vectors = np.linalg.svd(np.linalg.qr(jacobian @ suspects, mode="r"))
    return vectors[np.count_nonzero(values > _TOLERANCE) :] @ suspects.T
