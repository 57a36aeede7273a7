"""The integral of a density from draws of it, by bridge sampling (Meng and Wong 1996)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, optimize
from scipy.special import expit

from distreg.errors import SamplingError
from distreg.sampling.mixing import relative_efficiency

type LogDensity = Callable[[np.ndarray], np.ndarray]

_SHARES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.99)


def log_normalizer(log_density: LogDensity, x: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The log integral of a density, and its error, from draws of it of shape (chain, draw, dim).

    A proposal that was fitted to the draws that it is judged on biases the estimate, so each half of the
    chains serves the other.
    """
    halves = np.array_split(x, 2, axis=1)
    estimates, errors = np.transpose(
        [_bridge(log_density, _Normal.near(one), other, rng) for one, other in (halves, halves[::-1])]
    )
    return float(estimates.mean()), float(np.linalg.norm(errors) / 2)


@dataclass(frozen=True, eq=False)
class _Normal:
    """`factor` is the Cholesky factor of the correlations, or None if there are none."""

    mean: np.ndarray
    sd: np.ndarray
    factor: np.ndarray | None

    @classmethod
    def of(cls, x: np.ndarray, shares: tuple[float, ...]) -> list[Self]:
        """With the moments of (chain, draw, dim) draws, but only these shares of their correlations."""
        x = x.reshape(-1, x.shape[-1])
        mean, sd = x.mean(axis=0), x.std(axis=0)
        if not (np.isfinite(sd) & (sd > 0)).all():
            raise SamplingError("The chains did not move, so they say nothing of the marginal likelihood. Fit again.")
        if not any(shares) or len(x) < mean.size:
            return [cls(mean, sd, None) for _ in shares]
        z = (x - mean) / sd
        correlation, identity = z.T @ z / len(z), np.eye(mean.size)
        return [cls(mean, sd, np.linalg.cholesky(s * correlation + (1 - s) * identity)) for s in shares]

    @classmethod
    def near(cls, x: np.ndarray) -> Self:
        """Most sample correlations are noise, so keep the share of them that best predicts other draws."""
        early, late = np.array_split(x, 2, axis=1)
        fits = [normal.log_density(late).mean() for normal in cls.of(early, _SHARES)]
        return cls.of(x, (_SHARES[np.argmax(fits)],))[0]

    def sample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        z = rng.standard_normal((size, self.mean.size))
        return self.mean + self.sd * (z if self.factor is None else z @ self.factor.T)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        z, log_scale = ((x - self.mean) / self.sd).reshape(-1, self.mean.size), np.log(self.sd).sum()
        if self.factor is not None:
            z = linalg.solve_triangular(self.factor, z.T, lower=True, check_finite=False).T
            log_scale += np.log(np.diag(self.factor)).sum()
        return -(np.vecdot(z, z) + self.mean.size * math.log(2 * math.pi)).reshape(x.shape[:-1]) / 2 - log_scale


def _bridge(log_density: LogDensity, normal: _Normal, x: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The optimal bridge to the density mirrored about the normal's mean, which takes away its skew.

    The error is that of Frühwirth-Schnatter (2004).
    """

    def log_ratio(points: np.ndarray) -> np.ndarray:
        sides = np.array([log_density(side) for side in (points, 2 * normal.mean - points)])
        mirrored = np.logaddexp(*np.where(np.isnan(sides), -np.inf, sides)) - math.log(2)
        return mirrored - normal.log_density(points)

    drawn = log_ratio(x)
    proposed = np.concatenate([log_ratio(normal.sample(rng, drawn.size)) for _ in range(2)])
    if not (np.isfinite(drawn).all() and np.isfinite(proposed).any()):
        raise SamplingError(
            "The posterior density is 0 at some of the fit's draws, "
            "or at every point near them, so the marginal "
            "likelihood cannot be estimated. Use links that keep each parameter in its range."
        )
    efficiency = min(relative_efficiency(drawn[None])[0], 1)
    log_odds = math.log(drawn.size * efficiency / proposed.size)

    def terms(log_z: float) -> tuple[np.ndarray, np.ndarray]:
        return expit(log_odds + proposed - log_z), expit(log_z - log_odds - drawn)

    def imbalance(log_z: float) -> float:
        from_normal, from_posterior = terms(log_z)
        return from_normal.sum() - efficiency * from_posterior.sum()

    ends = drawn.min(), drawn.max(), proposed.max()
    log_z = optimize.brentq(imbalance, min(ends) - 50, max(ends) + 50)
    from_normal, from_posterior = terms(log_z)
    sizes = proposed.size, drawn.size * relative_efficiency(from_posterior[None])[0]
    with np.errstate(all="ignore"):
        parts = [f.var() / f.mean() ** 2 / n for f, n in zip((from_normal, from_posterior), sizes, strict=True)]
    return log_z, math.sqrt(sum(parts))
