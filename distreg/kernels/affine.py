"""Vectors that are affine in a program's workspace."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

ONE = 0
"""The workspace slot that holds 1, through which constants become ordinary terms."""

_GATHER_COST = 6
"""How many dense columns cost as much as one indexed term."""


@dataclass(frozen=True, eq=False)
class Term:
    """``weight * workspace[index]``. Each array has one entry per row, or one for all rows."""

    index: np.ndarray
    weight: np.ndarray

    @property
    def is_constant(self) -> bool:
        return self.index.size == 1 and self.index[0] == ONE


@dataclass(frozen=True, eq=False)
class Affine:
    """A sum of terms. Arithmetic and indexing only rearrange the terms; a size of 1 broadcasts."""

    size: int
    terms: tuple[Term, ...]

    __array_ufunc__ = None  # Makes NumPy hand `array * affine` and `matrix @ affine` over to this class.

    @classmethod
    def at(cls, slots: np.ndarray) -> Self:
        return cls(slots.size, (Term(slots.astype(np.int32), np.ones(1)),))

    @classmethod
    def of(cls, value: Affine | ArrayLike) -> Affine:
        if isinstance(value, Affine):
            return value
        weight = np.atleast_1d(np.asarray(value, dtype=float))
        return cls(weight.size, (Term(np.full(1, ONE, dtype=np.int32), weight),) if weight.any() else ())

    @property
    def is_constant(self) -> bool:
        return all(term.is_constant for term in self.terms)

    def onto(self, stored: Affine, first: int) -> Affine:
        """The same function of `stored`, a run of slots, as this is of the slots from `first` on."""
        shift = stored.terms[0].index[0] - first if stored.size else 0
        moved = (t if t.is_constant or not shift else Term(t.index + shift, t.weight) for t in self.terms)
        return Affine(self.size, tuple(moved))

    def __add__(self, other: Affine | ArrayLike) -> Affine:
        other = Affine.of(other)
        return Affine(common_size(self.size, other.size), self.terms + other.terms)

    __radd__ = __add__

    def __mul__(self, factor: ArrayLike) -> Affine:
        factor = np.atleast_1d(np.asarray(factor, dtype=float))
        terms = tuple(Term(term.index, _product(term.weight, factor)) for term in self.terms)
        return Affine(common_size(self.size, factor.size), terms)

    __rmul__ = __mul__

    def __neg__(self) -> Affine:
        return self * -1.0

    def __sub__(self, other: Affine | ArrayLike) -> Affine:
        return self + -Affine.of(other)

    def __getitem__(self, rows: int | slice | np.ndarray) -> Affine:
        picked = np.arange(*rows.indices(self.size)) if isinstance(rows, slice) else np.atleast_1d(rows)
        terms = tuple(Term(_take(term.index, picked), _take(term.weight, picked)) for term in self.terms)
        return Affine(picked.size, terms)

    def __rmatmul__(self, matrix: np.ndarray) -> Affine:
        """A term per column or, if the matrix is sparse enough, a term per nonzero of its fullest row."""
        height, width = matrix.shape
        nonzero = matrix != 0
        depth = int(nonzero.sum(axis=1).max(initial=0)) if width > _GATHER_COST else width
        if depth * _GATHER_COST < width:
            rows, columns = np.nonzero(nonzero)
            rank = np.arange(rows.size) - np.searchsorted(rows, rows)
            index, weight = np.zeros((depth, height), dtype=int), np.zeros((depth, height))
            index[rank, rows], weight[rank, rows] = columns, matrix[rows, columns]
            parts = [self[i] * w for i, w in zip(index, weight, strict=True)]
        else:
            parts = [self[j] * shortest(matrix[:, j]) for j in range(width) if nonzero[:, j].any()]
        return Affine(height, tuple(term for part in parts for term in part.terms))


def common_size(*sizes: int) -> int:
    return np.broadcast_shapes(*sizes)[0]


def shortest(column: np.ndarray) -> np.ndarray:
    """A column whose entries are all equal, as one entry, which broadcasts."""
    return column[:1] if (column == column[:1]).all() else column


def _take(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return array if array.size == 1 else array[rows]


def _product(weight: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Multiply, without copying a data column when its weight is 1."""
    return factor if weight.size == 1 and weight[0] == 1 else weight * factor
