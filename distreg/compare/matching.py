"""Moment matching (Paananen, Piironen, Bürkner and Vehtari 2021): moving the draws towards the posterior
without one row, by affine maps in the coordinates that the sampler uses, where it is nearly normal.

Weighted moments of hundreds of coordinates are mostly noise. But a row's likelihood depends only on its
own predictors and parameters, so the moments are matched in those few directions, and the other
coordinates follow by their regression on them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp

from distreg.compare.psis import k_threshold, smoothed_weights
from distreg.fit.evaluation import all_draws
from distreg.fit.posterior import Posterior
from distreg.kernels.compiled import Compiled
from distreg.kernels.program import FIRST_INPUT, Program
from distreg.model.rowwise import Rowwise, log_density
from distreg.sampling.mixing import relative_efficiency
from distreg.sampling.tuning import Tuner

_DRAWS = 4000
"""A fit with more draws is thinned, since every step evaluates the whole posterior at each."""
_MOST_STEPS = 30
_GOOD_K = 0.5
"""Matching goes on below the threshold, so that a lucky estimate of k does not end it."""


@dataclass(frozen=True, eq=False)
class _Map:
    """``v @ matrix + shift``."""

    matrix: np.ndarray
    shift: np.ndarray

    def __call__(self, v: np.ndarray) -> np.ndarray:
        return v @ self.matrix + self.shift

    def then(self, other: Self) -> _Map:
        return _Map(self.matrix @ other.matrix, other(self.shift))

    def inverse(self) -> _Map:
        matrix = np.linalg.inv(self.matrix)
        return _Map(matrix, -self.shift @ matrix)

    @property
    def log_jacobian(self) -> float:
        return float(np.linalg.slogdet(self.matrix)[1])


class Matcher:
    """Mends the importance sampling of one fit, a row at a time."""

    def __init__(self, fit: Posterior) -> None:
        values = fit.thin(_DRAWS).values
        self._structure, self._chains = fit.structure, len(values)
        self._values = all_draws(values)
        self._density = Tuner(fit.structure).from_draws(values).density
        self._x = self._density.coordinates(self._values)
        self._log_p = self._density.log_density(self._x)
        self._centered = self._x - self._x.mean(axis=0)
        # Least squares on the coordinates or, where they are too many for it, on each one alone.
        if len(self._x) >= 2 * self._density.dim:
            self._solver = np.linalg.pinv(self._centered.T @ self._centered, hermitian=True) @ self._centered.T
        else:
            self._solver = (self._centered / np.fmax(np.square(self._centered).sum(axis=0), 1e-300)).T

    def match(self, position: int, k: float) -> dict[str, float] | None:
        """The new elpd, mcse, k and ess of a row that has this `k`; None if no map makes them reliable."""
        structure = self._structure
        row = Rowwise.of(structure.spec, structure.layout, structure.rows.take(np.array([position])), log_density)
        own_log_lik = row.evaluate(self._values)[0][:, 0]
        (r_eff,) = relative_efficiency(np.exp(own_log_lik - own_log_lik.max()).reshape(1, self._chains, -1))
        v = self._directions(row)
        loadings = v.T @ self._centered

        def moved(step: _Map, draws: slice | np.ndarray = np.s_[:]) -> np.ndarray:
            return self._x[draws] + (step(v[draws]) - v[draws]) @ loadings

        total = _Map(np.eye(v.shape[1]), np.zeros(v.shape[1]))
        log_p, log_lik = self._log_p, own_log_lik
        weights, _ = smoothed_weights(-log_lik, r_eff)
        for _ in range(_MOST_STEPS):
            for step in _candidates(total(v), weights) if k > _GOOD_K else ():
                x = moved(total.then(step))
                new_p = _defined(self._density.log_density(x))
                new_lik = _defined(row.evaluate(self._density.values(x))[0][:, 0])
                new_weights, new_k = smoothed_weights(_log_ratios(new_p, new_lik, self._log_p), r_eff)
                if new_k < k:
                    total, log_p, log_lik, weights, k = total.then(step), new_p, new_lik, new_weights, new_k
                    break
            else:
                break
        if k > k_threshold(len(v)):
            return None

        # Moved draws suit the normaliser and unmoved ones the integral, so the estimate takes half of each.
        is_moved, origins = np.arange(len(v)) % 2 == 0, self._log_p.copy()
        origins[~is_moved] = _defined(self._density.log_density(moved(total.inverse(), ~is_moved)))
        log_p, log_lik = np.where(is_moved, log_p, self._log_p), np.where(is_moved, log_lik, own_log_lik)
        log_q = np.logaddexp(log_p, origins - total.log_jacobian)
        return _estimate(smoothed_weights(_log_ratios(log_p, log_lik, log_q), r_eff)[0], log_lik, r_eff) | {"k": k}

    def _directions(self, row: Rowwise) -> np.ndarray:
        """Orthonormal columns over the draws, linear in the coordinates, that follow the row's inputs."""
        program = Program(self._values.shape[-1])
        stored = [program.add(None, x.onto(program.inputs, FIRST_INPUT)) for x in row.inputs]
        inputs = np.hstack(Compiled(program).evaluate(self._values, *stored))
        inputs = inputs[:, np.ptp(inputs, axis=0) > 0]
        standardized = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
        v, sizes, _ = np.linalg.svd(self._centered @ (self._solver @ standardized), full_matrices=False)
        return v[:, sizes > 1e-6 * sizes.max(initial=0)]


def _estimate(weights: np.ndarray, log_lik: np.ndarray, r_eff: float) -> dict[str, float]:
    with np.errstate(divide="ignore"):
        log_products = np.log(weights) + log_lik
    elpd = float(logsumexp(log_products))
    variance = np.square(np.exp(log_products - elpd) - weights).sum() / r_eff
    return {"elpd": elpd, "mcse": math.sqrt(math.log1p(variance)), "ess": r_eff / (weights @ weights)}


def _defined(log_density: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(log_density), -np.inf, log_density)


def _log_ratios(log_p: np.ndarray, log_lik: np.ndarray, log_q: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return _defined(log_p - log_lik - log_q)


def _candidates(v: np.ndarray, weights: np.ndarray) -> Iterator[_Map]:
    """Maps that give the draws their weighted mean, and then their weighted covariance too."""
    mean, target = v.mean(axis=0), weights @ v
    yield _Map(np.eye(mean.size), target - mean)
    deviations = (v - mean) / math.sqrt(len(v)), (v - target) * np.sqrt(weights)[:, None]
    try:
        old, new = (np.linalg.cholesky(d.T @ d) for d in deviations)
    except np.linalg.LinAlgError:  # A few draws have all the weight.
        return
    matrix = np.linalg.solve(old.T, new.T)
    yield _Map(matrix, target - mean @ matrix)
