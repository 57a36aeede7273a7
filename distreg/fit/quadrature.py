"""Nodes and weights for means over the standard normal distribution, by which group effects are integrated out."""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import ndtri


@cache
def normal_nodes(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Points (n, dimensions) and weights (n,) for the mean of a function of independent standard normals.

    Up to three dimensions they are Gauss-Hermite's. Beyond, they are Sobol points and their mirror images,
    spread wider than the normal to reach its tails and weighted back, with the covariance made exact.
    """
    if dimensions <= 3:
        points, weights = np.polynomial.hermite_e.hermegauss((1, 40, 20, 8)[dimensions])
        places = np.array(list(product(range(len(points)), repeat=dimensions)), dtype=int)
        return points[places], (weights / weights.sum())[places].prod(axis=1)
    points = _mirrored_sobol(dimensions, max(10, (4 * dimensions).bit_length()))
    widening = 1 + 1 / dimensions
    weights = np.exp((1 - widening**2) * (points**2).sum(axis=1) / 2)
    weights /= weights.sum()
    return points @ np.linalg.inv(np.linalg.cholesky((points.T * weights) @ points)).T, weights


@cache
def grid_nodes(dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes, of the shape (dim, n), and weights for a mean over the standard normal.

    An even grid beats Gauss-Hermite nodes where a wide SD makes the inverse link steep.
    """
    if dim > 2:
        return _mirrored_sobol(dim, 10).T, np.full(2048, 1 / 2048)
    axis = np.linspace(-6, 6, 61 if dim == 1 else 25)
    nodes = np.reshape(np.meshgrid(*[axis] * dim), (dim, -1))
    nodes = nodes[:, (nodes**2).sum(axis=0) <= 36]
    weights = np.exp(-(nodes**2).sum(axis=0) / 2)
    return nodes, weights / weights.sum()


def _mirrored_sobol(dimensions: int, power: int) -> np.ndarray:
    """``2**power`` normal points, always the same, and then their mirror images."""
    from scipy.stats import qmc  # slow to import

    half = ndtri(qmc.Sobol(dimensions, rng=0).random_base2(power))
    return np.vstack([half, -half])
