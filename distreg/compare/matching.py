"""Moment matching (Paananen, Piironen, Bürkner and Vehtari 2021): moving the draws towards the posterior
without one row, by affine maps in the coordinates that the sampler uses, where it is nearly normal."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from distreg.compare.psis import smoothed_weights
from distreg.compare.scoring import row_log_lik
from distreg.fit.posterior import Posterior
from distreg.model.rows import Rows
from distreg.sampling.tuning import Tuner

_MOST_STEPS = 30
_GOOD_K = 0.4
"""Matching goes on below the threshold, so that a lucky estimate of k does not end it."""


@dataclass(frozen=True, eq=False)
class _Map:
    """``x @ matrix + shift``, where a vector stands for a diagonal matrix."""

    matrix: np.ndarray
    shift: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x * self.matrix if self.matrix.ndim == 1 else x @ self.matrix) + self.shift

    def invert(self, x: np.ndarray) -> np.ndarray:
        x = x - self.shift
        return x / self.matrix if self.matrix.ndim == 1 else np.linalg.solve(self.matrix.T, x.T).T

    @property
    def log_jacobian(self) -> float:
        return float(
            np.log(self.matrix).sum() if self.matrix.ndim == 1 else np.linalg.slogdet(self.matrix)[1]
        )


class Matcher:
    """Mends the importance sampling of one fit, a row at a time."""

    def __init__(self, fit: Posterior) -> None:
        self._structure = fit.structure
        self._values = fit.values.reshape(-1, fit.values.shape[-1])
        self._density = Tuner(fit.structure).from_draws(fit.values).density
        self._x = self._density.coordinates(self._values)
        self._log_p = self._density.log_density(self._x)

    def match(self, position: int, r_eff: float) -> dict[str, float] | None:
        """The row's new elpd, mcse, k and ess; None if no map lowers its k."""
        row = self._structure.rows.take(np.array([position]))
        x, maps, log_q = self._x, [], self._log_p
        weights, k = smoothed_weights(-row_log_lik(self._structure, row, self._values)[:, 0], r_eff)
        while k > _GOOD_K and len(maps) < _MOST_STEPS:
            for candidate in _candidates(x, weights):
                moved, log_moved = candidate(x), log_q - candidate.log_jacobian
                new_weights, new_k = smoothed_weights(_log_ratios(*self._at(row, moved), log_moved), r_eff)
                if new_k < k:
                    x, weights, k, log_q = moved, new_weights, new_k, log_moved
                    maps.append(candidate)
                    break
            else:
                break
        return self._estimate(row, x, maps, r_eff) | {"k": k} if maps else None

    def _at(self, row: Rows, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log posterior density, and the row's log likelihood."""
        log_lik = row_log_lik(self._structure, row, self._density.values(x))[:, 0]
        return self._density.log_density(x), log_lik

    def _estimate(self, row: Rows, moved: np.ndarray, maps: list[_Map], r_eff: float) -> dict[str, float]:
        """From a mixture of moved draws, which suit the normaliser, and unmoved ones, which suit the integral."""
        half = len(moved) // 2
        x, origins = np.vstack([moved[:half], self._x[half:]]), self._x[half:]
        for step in reversed(maps):
            origins = step.invert(origins)
        log_moved = np.concatenate([self._log_p[:half], self._density.log_density(origins)])
        log_p, log_lik = self._at(row, x)
        log_q = np.logaddexp(_defined(log_p), _defined(log_moved) - sum(step.log_jacobian for step in maps))
        weights, _ = smoothed_weights(_log_ratios(log_p, log_lik, log_q), r_eff)
        with np.errstate(divide="ignore"):
            log_products = np.log(weights) + _defined(log_lik)
        elpd = logsumexp(log_products)
        variance = np.square(np.exp(log_products - elpd) - weights).sum() / r_eff
        return {"elpd": elpd, "mcse": math.sqrt(math.log1p(variance)), "ess": r_eff / (weights @ weights)}


def _defined(log_density: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(log_density), -np.inf, log_density)


def _log_ratios(log_p: np.ndarray, log_lik: np.ndarray, log_q: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return _defined(log_p - log_lik - log_q)


def _candidates(x: np.ndarray, weights: np.ndarray) -> Iterator[_Map]:
    """Maps that give the draws their weighted mean; then variances too; then the whole covariance."""
    mean, target = x.mean(axis=0), weights @ x
    yield _Map(np.ones(mean.size), target - mean)
    deviations = (x - target) * np.sqrt(weights)[:, None]
    with np.errstate(all="ignore"):
        scale = np.linalg.norm(deviations, axis=0) / x.std(axis=0)
    if not (np.isfinite(scale) & (scale > 0)).all():
        return
    yield _Map(scale, target - mean * scale)
    if len(x) >= 10 * mean.size > 10:
        try:
            old, new = (np.linalg.cholesky(c) for c in (np.cov(x.T, ddof=0), deviations.T @ deviations))
        except np.linalg.LinAlgError:  # A few draws have all the weight.
            return
        matrix = np.linalg.solve(old.T, new.T)
        yield _Map(matrix, target - mean @ matrix)
