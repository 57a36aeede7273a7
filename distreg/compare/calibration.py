"""Simulation-based calibration: whether true values rank uniformly among posterior draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from distreg.compare.recovery import Recovery, Refit, gather
from distreg.errors import listing

THINNED = 99
"""The draws that each true value is ranked among. A converged fit has four times as many effective ones."""


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Recovery):
    """The ranks of true values among posterior draws, and all that a `Recovery` holds.

    Attributes
    ----------
    ranks : pandas.DataFrame
        From 0 to 99, with a row for each simulation, and a column for each free parameter that a summary
        prints and for ``log_lik``, the log likelihood of all rows.
    level : float
        The chance, at most, that exact inference leaves the band anywhere, in any column.
    """

    ranks: pd.DataFrame
    level: float

    @cached_property
    def ecdf(self) -> pd.DataFrame:
        """For each rank and each column, the share of simulations with at most that rank."""
        counts = {name: np.bincount(column, minlength=THINNED + 1) for name, column in self.ranks.items()}
        return pd.DataFrame(counts).cumsum().rename_axis("rank") / len(self.ranks)

    @cached_property
    def band(self) -> pd.DataFrame:
        """The ``lower`` and ``upper`` limits of `ecdf`. The level is divided equally among its columns."""
        n, columns = self.ranks.shape
        lower, upper = simultaneous_band(n, THINNED + 1, self.level / columns)
        return pd.DataFrame({"lower": lower / n, "upper": upper / n}, self.ecdf.index)

    @property
    def failed(self) -> tuple[str, ...]:
        """The columns whose ranks leave the band."""
        lower, upper = self.band["lower"], self.band["upper"]
        return tuple(str(name) for name, ecdf in self.ecdf.items() if not ecdf.between(lower, upper).all())

    @property
    def passed(self) -> bool:
        """Whether all ranks stay inside the band."""
        return not self.failed

    def __repr__(self) -> str:
        verdict = "passed: all ranks" if self.passed else f"FAILED: the ranks of {listing(self.failed)} do not"
        return (
            f"Calibration on {len(self.ranks)} simulated data sets {verdict} stay inside the simultaneous "
            f"{100 * (1 - self.level):g}% band.\nChecked: {listing(self.ranks, 20)}.\n{self.convergence}"
        )


def calibration_of(refits: Sequence[Refit], level: float) -> Calibration:
    """The fits as one result."""
    recovery, names = gather(refits), [*refits[0].estimates.index, "log_lik"]
    ranks = pd.DataFrame([refit.ranks for refit in refits], columns=names).rename_axis("simulation")
    return Calibration(recovery.estimates, recovery.diagnostics, ranks, level)


def simultaneous_band(n: int, ranks: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Limits on the cumulative counts of `n` uniform ranks, left anywhere with a chance of at most `level`.

    They are the narrowest equal-tailed binomial intervals that do so (Säilynoja, Bürkner and Vehtari 2022).
    """
    from scipy.stats import binom

    shares = np.arange(1, ranks + 1) / ranks

    def limits(tail: float) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(binom.ppf(tail / 2, n, shares), int), np.asarray(binom.isf(tail / 2, n, shares), int)

    safe, narrow = level / ranks, level
    for _ in range(20):
        tail = math.sqrt(safe * narrow)
        if _chance_inside(n, *limits(tail)) >= 1 - level:
            safe = tail
        else:
            narrow = tail
    return limits(safe)


def _chance_inside(n: int, lower: np.ndarray, upper: np.ndarray) -> float:
    """Uniform counts are independent Poisson counts, given that they add up to n."""
    from scipy.stats import poisson

    counts = np.arange(n + 1)
    step, chances = np.trim_zeros(poisson.pmf(counts, n / len(lower)), "b"), (counts == 0).astype(float)
    for low, high in zip(lower, upper, strict=True):
        chances = np.convolve(chances, step)[: n + 1] * ((counts >= low) & (counts <= high))
    return float(chances[n] / poisson.pmf(n, n))
