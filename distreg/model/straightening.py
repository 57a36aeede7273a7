"""Coordinates in which a bounded coefficient is linear, but for close to its bounds.

A shear has to move a coefficient by exactly what the group effects gain, which on a log or logit scale it cannot.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt

from distreg.kernels.affine import Affine
from distreg.kernels.program import Program

_REACH = 0.7
"""The coefficient is linear over this share of the way from its typical value to each bound."""


@dataclass(frozen=True, eq=False)
class Straightening:
    """For the locations at `places`, with the typical plain coordinates `anchors`.

    `shares` is how far each typical value lies from its lower bound to its upper one; 0 if it has one bound.
    A straight coordinate equals the plain one, and has its slope, at the anchor.
    """

    places: np.ndarray
    anchors: np.ndarray
    shares: np.ndarray

    def add_plain(self, program: Program, locations: Affine) -> Affine:
        """The plain coordinates of all locations."""
        plain = program.add(None, locations)
        steps = locations[self.places] - self.anchors
        program.apply(_curve, steps, self.shares, *self._limits(), into=[plain[self.places], program.total])
        return plain

    def straighten(self, plain: np.ndarray) -> np.ndarray:
        """The inverse, for plain coordinates of shape (..., locations)."""
        change, share, result = plain[..., self.places] - self.anchors, self.shares, plain.copy()
        inner = np.clip(change, *(_logit(limit, share, np.log1p) for limit in self._limits()))
        step = np.expm1(inner) / (1 + share * np.expm1(inner))
        result[..., self.places] = self.anchors + step + (change - inner) / _slope(step, share)
        return result

    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        return -_REACH / np.maximum(1 - self.shares, 1e-9), _REACH / np.maximum(self.shares, 1e-9)


def _logit(step: Any, share: Any, log1p: Any) -> Any:
    return log1p((1 - share) * step) - log1p(-share * step)


def _slope(step: Any, share: Any) -> Any:
    return 1 / ((1 + (1 - share) * step) * (1 - share * step))


def _curve(step: Any, share: Any, least: Any, most: Any) -> list[Any]:
    """What the plain coordinate adds to the straight one, and the log slope. Past the limits it runs on its tangent."""
    inner = pt.clip(step, least, most)
    slope = _slope(inner, share)
    return [_logit(inner, share, pt.log1p) + slope * (step - inner) - step, pt.log(slope)]
