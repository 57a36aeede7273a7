"""R-hat and effective sample sizes (Vehtari and others 2021), for many parameters at once.

ArviZ takes them one parameter at a time, which for group effects is slower than sampling, and importing it
doubles the time of a small fit. The tests hold these functions to its numbers.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

FLAT = 1e-11
"""Numbers whose relative difference is less than this differ only by rounding."""
_CHUNK = 100_000


def rhat(draws: np.ndarray) -> np.ndarray:
    """For draws of shape (chain, draw, parameter). NaN for a parameter that never moves, as is its ESS."""
    return _by_parameter(_rhat, draws)


def ess_bulk(draws: np.ndarray) -> np.ndarray:
    return _by_parameter(lambda x: _effective_size(_scores(_halves(x))), draws)


def ess_tail(draws: np.ndarray) -> np.ndarray:
    """The smaller ESS of the 5% and the 95% quantile."""

    def smaller(x: np.ndarray) -> np.ndarray:
        quantiles = np.quantile(x, [0.05, 0.95], axis=(1, 2), keepdims=True)
        return np.minimum(*(_effective_size(_halves(x <= quantile).astype(float)) for quantile in quantiles))

    return _by_parameter(smaller, draws)


def relative_efficiency(x: np.ndarray) -> np.ndarray:
    """The ESS of the mean, per draw, for (rows, chain, draw); 1 for a row that is constant or very short."""
    return _effective_size(_halves(x)) / x[0].size if x.shape[2] >= 12 else np.ones(len(x))


def _by_parameter(statistic: Callable[[np.ndarray], np.ndarray], draws: np.ndarray) -> np.ndarray:
    """Apply a statistic of (parameter, chain, draw), to few enough parameters at a time to stay in the cache."""
    result = np.full(draws.shape[-1], np.nan)
    moving = np.flatnonzero((np.ptp(draws, axis=(0, 1)) > 0) & (draws.shape[1] >= 4))
    step = max(1, _CHUNK // math.prod(draws.shape[:2]))
    with np.errstate(all="ignore"):
        for start in range(0, moving.size, step):
            part = moving[start : start + step]
            result[part] = statistic(np.ascontiguousarray(draws[..., part].transpose(2, 0, 1)))
    return result


def _halves(x: np.ndarray) -> np.ndarray:
    n = x.shape[2] // 2
    return np.concatenate([x[..., :n], x[..., -n:]], axis=1)


def _scores(x: np.ndarray) -> np.ndarray:
    return _normal_scores(x.reshape(len(x), -1)).reshape(x.shape)


def _rhat(x: np.ndarray) -> np.ndarray:
    halves, n, results = _halves(x), x.shape[2] // 2, []
    for z in map(_scores, (halves, np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))):
        between, within = z.mean(axis=2).var(axis=1, ddof=1), z.var(axis=2, ddof=1).mean(axis=1)
        results.append(np.sqrt(between / within + (n - 1) / n))
    return np.maximum(*results)


def _normal_scores(x: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's rank within its row, with ties at their mean rank."""
    n, order = x.shape[1], np.argsort(x, axis=1)
    firsts = np.flatnonzero(np.diff(np.take_along_axis(x, order, axis=1), axis=1, prepend=np.nan) != 0)
    counts, scores = np.diff(firsts, append=x.size), np.empty_like(x)
    by_half_rank = ndtri((np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4))
    in_order = np.repeat(by_half_rank[2 * (firsts % n) + counts - 1], counts).reshape(x.shape)
    np.put_along_axis(scores, order, in_order, axis=1)
    return scores


def _effective_size(halves: np.ndarray) -> np.ndarray:
    """For (rows, half chain, draw), which it overwrites.

    Geyer's sum of autocorrelations stops within a few lags for most rows, so lags are taken as needed.
    """
    count, _, n = halves.shape
    size, means = halves[0].size, halves.mean(axis=2)
    halves -= means[..., None]
    pooled = np.vecdot(halves, halves).sum(axis=1) / size
    within, total = pooled * n / (n - 1), pooled + means.var(axis=1, ddof=1)
    active = np.flatnonzero(total > (FLAT * means[:, 0]) ** 2)
    halves = halves if active.size == count else halves[active]

    def correlation(lag: int) -> np.ndarray:
        covariance = np.vecdot(halves[..., lag:], halves[..., :-lag]).sum(axis=1) / size
        return 1 - (within[active] - covariance) / total[active]

    time, least, lag = np.ones(count), np.full(count, np.inf), 0
    time[active] = -1
    while active.size:
        even = correlation(lag) if lag else np.ones(active.size)
        pair = even + correlation(lag + 1)
        goes_on = (pair > 0) & (lag < n - 4)
        least[active] = np.minimum(least[active], pair)
        time[active] += np.where(goes_on, 2 * least[active], np.where(pair >= 0, even, np.maximum(even, 0)))
        if not goes_on.all():
            active, halves = active[goes_on], halves[goes_on]
        lag += 2
    return size / np.maximum(time, 1 / math.log10(size))
