"""Find where the posterior lies and how it curves, before the chains run.

Short pilot chains alternate with shaping the geometry around their draws. A mode would not do: with
group effects it often lies where a scale has collapsed, far from where the posterior has its mass.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from distreg.model.density import Density, Parts
from distreg.model.structure import Structure
from distreg.sampling.chains import run_chains
from distreg.sampling.curvature import Probe
from distreg.sampling.overlap import overlaps
from distreg.sampling.pooled import pooled_fit
from distreg.sampling.shaping import shape_geometry

_MOST_ROUNDS = 8
_pilot = partial(run_chains, warmup=45, draws=12, max_depth=5, target_accept=0.8)
_SETTLED = 2.0
"""The pilot has arrived when no parameter's mean has moved by this many SDs in a round."""
_POINTS = 48
"""The most draws that the curvature is averaged over."""


@dataclass(frozen=True, eq=False)
class Tuned:
    """A density, and some typical points in its coordinates."""

    density: Density
    points: np.ndarray

    @property
    def center(self) -> np.ndarray:
        return self.points.mean(axis=0)

    def scatter(self, rng: np.random.Generator) -> np.ndarray:
        """A typical point plus one SD of noise, or less where that would make it absurdly unlikely."""
        anchor, gradient = rng.choice(self.points), self.density.compiled.gradient
        lowest = gradient(anchor)[0] - 10 - 2 * anchor.size
        sd = self.points.std(axis=0)
        for size in 0.7 ** np.arange(20):
            point = anchor + size * sd * rng.standard_normal(anchor.size)
            value, slope = gradient(point)
            if value > lowest and np.isfinite(slope).all():
                return point
        return anchor


class Tuner:
    """Fits geometries to one model's posterior."""

    def __init__(self, structure: Structure) -> None:
        self.parts = Parts(structure)
        self._probe = Probe(self.parts)
        self._overlaps = overlaps(self._probe)

    def from_scratch(
        self, init: Mapping[str, float] | None = None, seed: int | np.random.Generator = 0, cores: int = 1
    ) -> Tuned:
        """From the data alone."""
        rng, watched = np.random.default_rng(seed), self.parts.structure.layout.printed
        values = np.tile(pooled_fit(self._probe, init or {}, rng), (2, 1, 1))
        tuned = self.from_draws(values[0])
        for _ in range(_MOST_ROUNDS if tuned.density.dim else 0):
            density, before = tuned.density, values[..., watched].mean(axis=(0, 1))
            starts = density.coordinates(values[:, -1])
            pilot = _pilot(density.compiled, starts, rng, cores=cores)
            values = density.values(pilot.x)
            tuned, after = self.from_draws(values), values[..., watched]
            if (
                np.abs(after.mean(axis=(0, 1)) - before) <= _SETTLED * after.std(axis=(0, 1)) + 1e-9 * abs(before)
            ).all():
                break
        return tuned

    def from_draws(self, values: np.ndarray) -> Tuned:
        """From posterior draws of the reported values, of shape (..., parameters)."""
        values = values.reshape(np.prod(values.shape[:-1], dtype=int), values.shape[-1])
        values = values[np.linspace(0, len(values) - 1, min(len(values), _POINTS)).astype(int)]
        density = Density(self.parts, shape_geometry(self._probe, self._overlaps, values))
        return Tuned(density, density.coordinates(values))
