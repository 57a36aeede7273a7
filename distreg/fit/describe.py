"""The centre, spread and interval of draws: the columns that every table starts with."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from distreg.arguments import check_probability

_MAD_TO_SD = 1 / NormalDist().inv_cdf(0.75)


def describe(draws: np.ndarray, *, prob: float = 0.95, robust: bool = False) -> pd.DataFrame:
    """Summarise draws of the shape (chain, draw, k), with a row for each of the k quantities.

    Parameters
    ----------
    prob : float
        The mass of the equal-tailed interval.
    robust : bool
        Give the median and the MAD, scaled to equal a normal's SD, in place of the mean and the SD.

    Returns
    -------
    pandas.DataFrame
        Four columns: ``mean, sd`` (or ``median, mad``), then the interval's ends, such as ``q2.5, q97.5``.

    Examples
    --------
    >>> describe(np.arange(101.0).reshape(1, 101, 1), prob=0.9).round(1)
       mean    sd   q5   q95
    0  50.0  29.3  5.0  95.0
    """
    tails = tail_probabilities(prob)
    flat = np.asarray(draws, dtype=float).reshape(draws.shape[0] * draws.shape[1], draws.shape[2])
    with np.errstate(all="ignore"):
        lower, median, upper = np.quantile(flat, [tails[0], 0.5, tails[1]], axis=0)
        if robust:
            columns = {"median": median, "mad": _MAD_TO_SD * np.median(np.abs(flat - median), axis=0)}
        else:
            # Measured from the median, a constant keeps its exact value and an SD of exactly 0.
            origin = np.where(np.isfinite(median), median, 0)
            offsets = flat - origin
            sd = offsets.std(axis=0, ddof=1) if len(flat) > 1 else np.nan
            columns = {"mean": origin + offsets.mean(axis=0), "sd": sd}
    names = (f"q{100 * tail:.10g}" for tail in tails)
    ends = pd.DataFrame(np.column_stack([lower, upper]), columns=list(names))
    return pd.concat([pd.DataFrame(columns), ends], axis=1)


def tail_probabilities(prob: float) -> tuple[float, float]:
    """The quantiles that bound an equal-tailed interval."""
    check_probability("prob", prob, 0.95)
    return (1 - prob) / 2, (1 + prob) / 2
