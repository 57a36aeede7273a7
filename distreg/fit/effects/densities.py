"""The density of draws at one point, which may lie at a bound or far out in a tail."""

import math

import numpy as np

_LEAST_DRAWS = 100
"""The window widens until it holds as much as this many draws."""


def spread(draws: np.ndarray) -> float:
    """An SD that heavy tails do not inflate."""
    low, high = np.quantile(draws, [0.25, 0.75])
    return float(min(draws.std(), (high - low) / 1.349))


def log_density_at_zero(
    draws: np.ndarray,
    bandwidth: float,
    lower: float = -math.inf,
    upper: float = math.inf,
    log_weights: np.ndarray | float = 0.0,
) -> float:
    """Local likelihood: within a normal window around 0, the log density is taken to be a parabola.

    Unlike a kernel estimate, this has no bias for a normal density, whole or cut off at the bounds, whatever
    the bandwidth. With `log_weights` it estimates the density times the weight.
    """
    from scipy.optimize import minimize
    from scipy.special import logsumexp, softmax

    while True:
        logs = log_weights - (draws / bandwidth) ** 2 / 2
        shares = softmax(logs)
        if 1 / (shares @ shares) >= min(_LEAST_DRAWS, draws.size / 4) or bandwidth > 1e3 * abs(draws).max():
            break
        bandwidth *= 1.25
    mean = shares @ draws
    sd = math.sqrt(shares @ (draws - mean) ** 2)

    # In standard units, the windowed draws have the density exp(a t + b t^2) / total, with their own moments.
    edges = np.linspace(max((lower - mean) / sd, -10), min((upper - mean) / sd, 10), 2001)
    powers = ((edges[1:] + edges[:-1]) / 2)[:, None] ** [1, 2]

    def loss(coefs: np.ndarray) -> tuple[float, np.ndarray]:
        return logsumexp(powers @ coefs) - coefs[1], softmax(powers @ coefs) @ powers - [0, 1]

    coefs = minimize(loss, np.array([0.0, -0.5]), jac=True, options={"gtol": 1e-7}).x
    log_total = logsumexp(powers @ coefs) + math.log((edges[1] - edges[0]) * sd)
    return float(logsumexp(logs) - math.log(draws.size) + coefs @ (-mean / sd) ** np.array([1, 2]) - log_total)
