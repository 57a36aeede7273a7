"""The spline bases of mgcv and their penalties, on coordinates near the unit scale.

Wood (2003), Thin plate regression splines, JRSS B 65; Wood (2017), Generalized Additive Models, ch. 5.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MOST_KNOTS = 2000
_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Spline:
    """A set of basis functions.

    Attributes
    ----------
    kind : {"tp", "cr", "cc"}
    knots : ndarray, shape (m, d)
    weights : ndarray
        A column for each function. For "tp", the weight of each knot's radial function, then of 1 and
        of each coordinate. Otherwise the function's value at each knot.
    """

    kind: str
    knots: np.ndarray
    weights: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Evaluate every function at each row of x."""
        if self.kind != "tp":
            return _cubic(self.kind, self.knots[:, 0], self.weights, x[:, 0])
        m, d = self.knots.shape
        radial, plane = self.weights[:m], self.weights[m:]
        values = _on_line(self.knots[:, 0], radial, x[:, 0]) if d == 1 else _on_plane(self.knots, radial, x)
        values += plane[0] + x @ plane[1:]
        return values

    def combined(self, matrix: np.ndarray) -> Spline:
        """The functions that are these linear combinations of the present ones."""
        return Spline(self.kind, self.knots, self.weights @ matrix)


def thin_plate(points: np.ndarray, k: int) -> tuple[Spline, np.ndarray]:
    """The rank-k thin plate spline on distinct, sorted points, and its penalty matrix."""
    knots = _subsample(points)
    m, d = knots.shape
    values, vectors = _leading_eigenpairs(_radial(knots, knots), k)
    plane = np.column_stack([np.ones(m), knots])
    # The radial weights must be orthogonal to the plane. Reflecting from the last coordinate gives
    # mgcv's basis for that subspace, on which the scale of its penalty depends.
    free = np.linalg.qr((vectors.T @ plane)[::-1], mode="complete").Q[::-1, :d:-1]
    rank = k - d - 1
    weights, penalty = np.zeros((m + d + 1, k)), np.zeros((k, k))
    weights[:m, :rank], weights[m:, rank:] = vectors @ free, np.eye(d + 1)
    penalty[:rank, :rank] = free.T @ (values[:, None] * free)
    return Spline("tp", knots, weights), penalty


def cubic(kind: str, points: np.ndarray, k: int) -> tuple[Spline, np.ndarray]:
    """The natural ("cr") or cyclic ("cc") cubic spline with k knots at quantiles, and its penalty."""
    knots = np.quantile(points[:, 0], np.linspace(0, 1, k))
    weights = np.eye(k) if kind == "cr" else np.eye(k - 1)[np.arange(k) % (k - 1)]
    curvature = _interpolate(kind, knots, weights)(knots, 2)
    # The second derivative is linear between knots, so the integral of its square is exact.
    gaps = np.diff(knots)
    overlap = np.diag(np.append(gaps, 0) + np.append(0, gaps)) / 3 + (np.diag(gaps, 1) + np.diag(gaps, -1)) / 6
    return Spline(kind, knots[:, None], weights), curvature.T @ overlap @ curvature


def _interpolate(kind: str, knots: np.ndarray, values: np.ndarray) -> Callable[..., np.ndarray]:
    from scipy.interpolate import CubicSpline

    return CubicSpline(knots, values, bc_type="natural" if kind == "cr" else "periodic")


def _cubic(kind: str, knots: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    if kind == "cc":
        # The two ends must be equal to the last bit, which a matrix product does not promise.
        return _interpolate(kind, knots, np.vstack([values[:-1], values[0]]))(x)
    spline, inside = _interpolate(kind, knots, values), np.clip(x, knots[0], knots[-1])
    result, outside = spline(inside), x != inside
    result[outside] += (x - inside)[outside, None] * spline(inside[outside], 1)
    return result


def _subsample(points: np.ndarray) -> np.ndarray:
    """Spread the knots evenly through the sorted points, without chance."""
    if len(points) <= MOST_KNOTS:
        return points
    steps = np.arange(MOST_KNOTS)
    if points.shape[1] == 1:
        return points[steps * (len(points) - 1) // (MOST_KNOTS - 1)]
    # A fixed stride could fall in step with a grid; the golden ratio falls in step with nothing.
    edges = np.arange(MOST_KNOTS + 1) * len(points) // MOST_KNOTS
    return points[edges[:-1] + (steps * (np.sqrt(5) - 1) / 2 % 1 * np.diff(edges)).astype(int)]


def _leading_eigenpairs(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k eigenpairs of largest magnitude, from the highest eigenvalue to the lowest."""
    if len(matrix) <= max(600, 8 * k):
        values, vectors = np.linalg.eigh(matrix)
    else:
        from scipy.sparse.linalg import eigsh

        values, vectors = eigsh(matrix, k, v0=np.sin(np.arange(1.0, len(matrix) + 1) ** 2), rng=0)
    kept = np.argsort(-abs(values))[:k]
    kept = kept[np.argsort(-values[kept])]
    return values[kept], signed(vectors[:, kept])


def signed(vectors: np.ndarray) -> np.ndarray:
    """Fix each column's sign, which an eigensolver leaves to rounding."""
    return vectors * np.where(np.sin(np.arange(1.0, len(vectors) + 1) ** 2) @ vectors < 0, -1, 1)


def _radial(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """r^3 / 12 on a line, and r^2 log(r) / (8 pi) on a plane."""
    squares = sum(np.subtract.outer(a, b) ** 2 for a, b in zip(x.T, knots.T, strict=True))
    if x.shape[1] == 1:
        return squares * np.sqrt(squares) / 12
    return squares * np.log(squares + (squares == 0)) / (16 * np.pi)


def _on_line(knots: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Sum the radial functions. Between two knots that is one cubic, however many knots there are."""
    place = np.searchsorted(knots, x)
    result = np.zeros((len(x), weights.shape[1]))
    for power, binomial in enumerate((1, -3, 3, -1)):
        below = np.cumsum(np.vstack([0 * weights[0], weights * knots[:, None] ** power]), axis=0)
        result *= x[:, None]
        result += ((2 * below - below[-1]) * (binomial / 12))[place]
    return result


def _on_plane(knots: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    points, place = distinct_rows(x)
    step = _BLOCK_CELLS // len(knots)
    blocks = [_radial(points[i : i + step], knots) @ weights for i in range(0, len(points), step)]
    return np.concatenate(blocks)[place]


def distinct_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct rows of one or two columns, and each row's place among them."""
    if x.shape[1] == 1:
        values, place = np.unique(x[:, 0], return_inverse=True)
        return values[:, None], place
    # Complex numbers sort by both parts, far faster than rows do.
    values, place = np.unique(x[:, 0] + 1j * x[:, 1], return_inverse=True)
    return np.column_stack([values.real, values.imag]), place
