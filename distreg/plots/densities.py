"""Kernel density estimates of many samples at once."""

import math

import numpy as np

from distreg.fit.statistics import quantiles, tally

_BINS = 256


def padded(low: float, high: float, lower: float = -math.inf, upper: float = math.inf) -> tuple[float, float]:
    """A range with some room at each end, within the bounds."""
    room = 0.06 * (high - low) or 0.5 * abs(low) or 0.5
    return max(low - room, lower), min(high + room, upper)


def densities(
    samples: np.ndarray, span: tuple[float, float], weights: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """A grid over `span`, and on it the density of each row of `samples`.

    The kernel is normal, has Silverman's bandwidth, and is reflected at the ends. A curve's area is the weight
    that lies within the span, as a share of all weight.
    """
    from scipy.ndimage import gaussian_filter1d

    weights = np.broadcast_to(weights, samples.shape)
    step = (span[1] - span[0]) / _BINS
    grid = span[0] + step * (np.arange(_BINS) + 0.5)
    inside = (samples >= span[0]) & (samples <= span[1])
    bins = np.minimum((np.where(inside, samples, span[0]) - span[0]) // step, _BINS - 1)
    mass = tally(bins, _BINS, weights * inside)
    with np.errstate(all="ignore"):
        shares = mass / mass.sum(axis=1, keepdims=True)
        sd = np.sqrt((shares * (grid - (shares @ grid)[:, None]) ** 2).sum(axis=1))
        spread = np.diff(quantiles(np.broadcast_to(grid, mass.shape), mass, [0.25, 0.75]))[:, 0] / 1.34
        size = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
        widths = np.fmax(0.9 * np.where(spread > 0, np.fmin(sd, spread), sd) * size**-0.2 / step, 1)
        smooth = np.array([gaussian_filter1d(row, width) for row, width in zip(mass, widths, strict=True)])
        return grid, np.nan_to_num(smooth / (step * weights.sum(axis=1, keepdims=True)))
