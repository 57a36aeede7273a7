"""Statistics of many weighted samples at once. Each row of `samples` is one."""

import numpy as np
from numpy.typing import ArrayLike

_MOST_STEPS = 5000


def tally(codes: np.ndarray, size: int, weights: ArrayLike) -> np.ndarray:
    """For each row, the weight of each code from 0 to ``size - 1``."""
    cells = codes.astype(np.int64) + size * np.arange(len(codes))[:, None]
    flat = np.broadcast_to(np.asarray(weights, float), codes.shape).ravel()
    return np.bincount(cells.ravel(), flat, len(codes) * size).reshape(len(codes), size)


def quantiles(samples: np.ndarray, weights: ArrayLike, probs: ArrayLike) -> np.ndarray:
    """Of shape (rows, probs), the inverse of the ECDF, averaged at its steps. NaN where no weight is."""
    order = np.argsort(samples, axis=1)
    ordered = np.take_along_axis(samples, order, axis=1)
    below = np.take_along_axis(np.broadcast_to(weights, samples.shape), order, axis=1).cumsum(axis=1)
    wanted = below[:, -1:] * np.asarray(probs)
    places = [(below[:, None] < wanted[..., None] * nudge).sum(axis=-1) for nudge in (1 - 1e-12, 1 + 1e-12)]
    low, high = (np.take_along_axis(ordered, np.minimum(at, below.shape[1] - 1), axis=1) for at in places)
    return np.where(below[:, -1:] > 0, (low + high) / 2, np.nan)


def censored_ecdf(
    y: np.ndarray, lower: np.ndarray, upper: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points, and the distribution function there, of values that are known to lie in (lower, upper].

    A row whose ends are both infinite is seen, and has the value `y`. This is Turnbull's estimate, found by
    self-consistency; with right censoring alone it is that of Kaplan and Meier.
    """
    seen = np.isinf(lower) & np.isinf(upper)
    upper = np.where(seen, y, upper)
    points = np.unique(upper)
    ends = np.searchsorted(points, upper) + 1
    starts = np.where(seen, ends - 1, np.searchsorted(points, lower, side="right"))
    cdf = np.linspace(0, 1, len(points) + 1)
    for _ in range(_MOST_STEPS):
        share = weights / weights.sum() / (cdf[ends] - cdf[starts])
        gain = np.cumsum(np.bincount(starts, share, len(cdf)) - np.bincount(ends, share, len(cdf)))
        previous, cdf = cdf, np.concatenate([[0], np.cumsum(np.diff(cdf) * gain[:-1])])
        if np.abs(cdf - previous).max() < 1e-7:
            break
    finite = np.isfinite(points)
    return points[finite], cdf[1:][finite]
