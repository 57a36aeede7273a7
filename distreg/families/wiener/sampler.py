"""Exact draws of the time and place at which a diffusion leaves an interval.

From the middle of an interval, the time to leave it is independent of the side. So a path hops to one end
of the widest interval centred on it, until that end is a boundary: two hops on average, and one from the
middle. A hop's time comes from Devroye's rejection sampler, with no time steps.
"""

import math
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

_CHUNK = 1 << 15  # keeps the temporaries small and in the cache
_JOIN = 0.64  # where the envelope changes from one series' first term to the other's
_EARLY = float(ndtr(-(_JOIN**-0.5)))


def first_passage(
    rng: np.random.Generator, drift: Any, start: Any, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The time to leave (0, 1), and 1 or 0 for the end reached; NaN where the arguments are invalid."""
    drift, start = (np.broadcast_to(a, shape).ravel() for a in (drift, start))
    valid = np.isfinite(drift) & (start >= 0) & (start <= 1)
    time, position = np.where(valid, 0, np.nan), np.where(valid, start, np.nan)
    for first in range(0, time.size, _CHUNK):
        rows = np.arange(first, min(first + _CHUNK, time.size))
        while (rows := rows[(position[rows] > 0) & (position[rows] < 1)]).size:
            here = position[rows]
            radius = np.minimum(here, 1 - here)
            pull = drift[rows] * radius
            time[rows] += radius * radius * _exit_time(rng, np.abs(pull))
            position[rows] = np.where(rng.random(rows.size) < expit(2 * pull), here + radius, here - radius)
    return time.reshape(shape), position.reshape(shape)


def _exit_time(rng: np.random.Generator, drift: np.ndarray) -> np.ndarray:
    """The time to leave (-1, 1) from 0, at a drift of at least 0."""
    times, todo = np.empty(drift.size), np.arange(drift.size)
    while todo.size:
        proposal, chance = _propose(rng, drift[todo])
        times[todo] = proposal
        todo = todo[rng.random(todo.size) >= chance]
    return times


def _propose(rng: np.random.Generator, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A draw from the envelope, and the density's share of the envelope there: over 0.7 on average."""
    rate = math.pi**2 / 8 + z * z / 2
    # Early times have two envelopes, a cut-off Levy density and an inverse Gaussian; the lighter one serves.
    log_levy, log_wald = math.log(4 * _EARLY), math.log(2) - z
    log_late = np.log(math.pi / 2 / rate) - rate * _JOIN
    late = rng.random(z.size) < expit(log_late - np.minimum(log_levy, log_wald))
    strong = log_wald < log_levy
    levy, wald = np.flatnonzero(~late & ~strong), np.flatnonzero(~late & strong)

    t, share = _JOIN + rng.standard_exponential(z.size) / rate, np.ones(z.size)
    t[levy] = ndtri(_EARLY * (1 - rng.random(levy.size))) ** -2
    share[levy] = np.exp(-0.5 * z[levy] ** 2 * t[levy])
    t[wald] = rng.wald(1 / z[wald], 1)
    share[wald] = t[wald] <= _JOIN

    # The series is 1 - 3q + 5q^3 - 7q^6 + ..., and with q < 0.002 the fourth term is below rounding.
    q = np.exp(np.where(late, -(math.pi**2) * t, -4 / t))
    return t, share * (1 - q * (3 - 5 * q * q))
