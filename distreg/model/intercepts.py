"""Intercepts and thresholds have their priors at the means of the columns, and are reported at zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distreg.model.layout import Layout


@dataclass(frozen=True, eq=False)
class InterceptPairs:
    """``values[at_zero] = values[centered] - values[slopes] @ means``."""

    at_zero: np.ndarray
    centered: np.ndarray
    slopes: np.ndarray
    means: np.ndarray


def intercept_pairs(layout: Layout) -> Iterator[InterceptPairs]:
    for predictor in layout.predictors.values():
        if predictor.centered.size:
            slopes = slice(int(predictor.sign > 0), None)
            means = predictor.sign * predictor.design.means[slopes]
            yield InterceptPairs(predictor.intercepts, predictor.centered, predictor.coefs[slopes], means)
    thresholds = [site.slots[0] for site in layout.sites if site.role == "threshold"]
    if thresholds and "mu" not in layout.predictors:  # Beside a non-linear formula, nothing is centred.
        at_zero = np.concatenate(layout.vectors["thres"])
        yield InterceptPairs(at_zero, np.array(thresholds), np.zeros(0, dtype=int), np.zeros(0))


def with_intercepts(layout: Layout, values: np.ndarray) -> np.ndarray:
    """A copy of reported values (..., parameters) whose intercepts at zero follow from the centred ones."""
    values = values.copy()
    for pairs in intercept_pairs(layout):
        values[..., pairs.at_zero] = values[..., pairs.centered] - (values[..., pairs.slopes] @ pairs.means)[..., None]
    return values
