"""Kernel density estimates of many samples at once."""

import math

import numpy as np

from distreg.fit.statistics import quantiles, tally


def padded(low: float, high: float, lower: float = -math.inf, upper: float = math.inf) -> tuple[float, float]:
    """A range with some room at each end, within the bounds."""
    room = 0.06 * (high - low) or 0.5 * abs(low) or 0.5
    return max(low - room, lower), min(high + room, upper)


def densities(
    samples: np.ndarray,
    span: tuple[float, float],
    weights: np.ndarray | float = 1.0,
    counted: np.ndarray | float = 1.0,
    points: int = 256,
) -> tuple[np.ndarray, np.ndarray]:
    """A grid over `span`, and on it the density of each row of `samples`.

    The kernel is normal, has about Silverman's bandwidth, and is reflected at the ends. A curve's area is the
    share of the weight that lies within the span, each value multiplied by `counted`.
    """
    from scipy.ndimage import gaussian_filter1d

    weights = np.broadcast_to(weights, samples.shape)
    step, total = (span[1] - span[0]) / points, weights.sum(axis=1)
    inside = (samples >= span[0]) & (samples <= span[1])
    bins = np.minimum((np.where(inside, samples, span[0]) - span[0]) // step, points - 1)
    own = weights * inside
    with np.errstate(all="ignore"):
        centre = (own * bins).sum(axis=1) / own.sum(axis=1)
        sd = np.sqrt((own * (bins - centre[:, None]) ** 2).sum(axis=1) / own.sum(axis=1))
        spread = np.diff(quantiles(bins, own, [0.25, 0.75]))[:, 0] / 1.34
        size = total**2 / (weights**2).sum(axis=1)
        widths = np.fmax(0.9 * np.where(spread > 0, np.fmin(sd, spread), sd) * size**-0.2, 0.7)
    # Rows whose bandwidths differ by less than a fifth are smoothed together.
    mass, classes = tally(bins, points, own * counted), np.round(4 * np.log2(widths))
    for kind in np.unique(classes):
        mass[classes == kind] = gaussian_filter1d(mass[classes == kind], 2 ** (kind / 4))
    return span[0] + step * (np.arange(points) + 0.5), mass / (step * total[:, None])
