"""Pareto-smoothed importance sampling (Vehtari and others 2024), for many rows at once.

ArviZ does the same one row at a time, which takes longer than fitting the model. The tests hold these
functions to its numbers, and to those of R's loo.
"""

import math

import numpy as np
from scipy.special import exprel, softmax

from distreg.sampling.mixing import FLAT, relative_efficiency

_LEAST_TAIL = 5


def k_threshold(draws: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / math.log10(max(draws, 2)), 0.7)


def log_mean_exp(x: np.ndarray) -> np.ndarray:
    """Over the last axis; -inf where all of it is."""
    top = x.max(axis=-1)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(x - top[..., None]).mean(axis=-1))


def smooth_sorted(ratios: np.ndarray, r_eff: np.ndarray) -> np.ndarray:
    """Smooth in place the tails of (rows, draws) ratios, which rise to 1 in each row. Returns Pareto k.

    It is 0 where the largest ratios are all equal, which leaves no tail, and inf where no fit is possible.
    """
    draws = ratios.shape[1]
    lengths = np.ceil(np.minimum(0.2 * draws, 3 * np.sqrt(draws / r_eff))).astype(int)
    k = np.where(ratios[np.arange(len(ratios)), -lengths - 1] > 1 - FLAT, 0.0, np.inf)
    for length in np.unique(lengths[lengths >= _LEAST_TAIL]):
        rows = np.flatnonzero((lengths == length) & (k > 0))
        cutoff = ratios[rows, -length - 1, None]
        shape, scale = _fit_pareto(ratios[rows, -length:] - cutoff)
        fitted = np.isfinite(shape)
        depth = -np.log1p(-(np.arange(length) + 0.5) / length)
        quantiles = cutoff[fitted] + scale[fitted, None] * depth * exprel(shape[fitted, None] * depth)
        ratios[rows[fitted], -length:], k[rows[fitted]] = np.minimum(quantiles, 1), shape[fitted]
    return k


def smoothed_weights(log_ratios: np.ndarray, r_eff: float) -> tuple[np.ndarray, float]:
    """One vector of weights that add up to 1, and its Pareto k."""
    order = np.argsort(log_ratios)
    if not np.isfinite(top := log_ratios[order[-1]]):
        return np.full(order.size, 1 / order.size), math.inf
    ratios = np.exp(log_ratios[None, order] - top)
    (k,) = smooth_sorted(ratios, np.array([r_eff]))
    weights = np.empty(order.size)
    weights[order] = ratios[0] / ratios.sum()
    return weights, float(k)


def psis_loo(log_lik: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's elpd, lpd, mcse, k, ess and r_eff, from log likelihoods of shape (rows, chain, draw).

    A row that is impossible in some draw has an infinite ratio there: its elpd is -inf and its k is inf.
    """
    flat = log_lik.reshape(len(log_lik), -1)
    is_finite = np.isfinite(flat).all(axis=1)
    if not is_finite.all():
        found = psis_loo(np.where(is_finite[:, None, None], log_lik, 0))
        found["lpd"] = log_mean_exp(flat)
        lost = {"elpd": -np.inf, "mcse": np.nan, "k": np.inf, "ess": np.nan}
        return found | {name: np.where(is_finite, found[name], value) for name, value in lost.items()}

    top = flat.max(axis=1)
    likelihood = np.exp(log_lik - top[:, None, None])
    r_eff = relative_efficiency(likelihood)
    log_ratios = -flat
    log_ratios.sort(axis=1)
    lowest = -log_ratios[:, -1]
    log_ratios += lowest[:, None]
    weights = np.exp(log_ratios)
    k = smooth_sorted(weights, r_eff)

    # Weight times likelihood is the same in every draw, but for those that were smoothed.
    tail = slice(-math.ceil(0.2 * flat.shape[1]), None)
    products = np.ones_like(weights)
    with np.errstate(all="ignore"):
        products[:, tail] = np.where(np.isfinite(k)[:, None], weights[:, tail] / np.exp(log_ratios[:, tail]), 1)
        weight, product = weights.sum(axis=1), products.sum(axis=1)
        weights /= weight[:, None]
        deviations = products / product[:, None] - weights
    return {
        "elpd": lowest + np.log(product / weight),
        "lpd": top + np.log(likelihood.mean(axis=(1, 2))),
        "mcse": np.sqrt(np.log1p(np.vecdot(deviations, deviations) / r_eff)),
        "k": k,
        "ess": r_eff / np.vecdot(weights, weights),
        "r_eff": r_eff,
    }


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and scale of each sorted row (Zhang and Stephens 2009), the shape drawn a little to 0.5."""
    n = excess.shape[1]
    points = 30 + math.isqrt(n)
    offsets = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    with np.errstate(all="ignore"):
        grid = 1 / excess[:, -1:] + offsets / excess[:, int(n / 4 + 0.5) - 1, None]
        terms = -grid[..., None] * excess[:, None, :]
        shapes = np.log1p(terms, out=terms).mean(axis=2)
        theta = np.vecdot(grid, softmax(n * (np.log(-grid / shapes) - shapes - 1), axis=1))
        shape = np.log1p(-theta[:, None] * excess).mean(axis=1)
        return (n * shape + 5) / (n + 10), -shape / theta
