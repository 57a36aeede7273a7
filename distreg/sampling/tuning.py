"""Find where the posterior lies and how it curves, before any chain runs.

The geometry's Jacobian is the determinant of a Laplace approximation, so the mode in its coordinates is near the
marginal mode of the group SDs and has no pole at 0. Climbing to it and measuring again settles in a few rounds.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from distreg.errors import SamplingError, listing
from distreg.model.density import Density, Parts
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.structure import Structure
from distreg.sampling.curvature import Probe
from distreg.sampling.overlap import overlaps
from distreg.sampling.shaping import shape_geometry
from distreg.sampling.starts import apply_init, first_guess

_ROUNDS = 10
_STEPS = 30
_GUESSES = 50
_CLIMBS = 6
_POINTS = 12
"""How many points the final curvature is averaged over."""


@dataclass(frozen=True, eq=False)
class Tuned:
    """A density, and roughly the centre and the SDs of the posterior in its coordinates."""

    density: Density
    center: np.ndarray
    scale: np.ndarray

    def scatter(self, rng: np.random.Generator, width: float) -> np.ndarray:
        """A random point, `width` SDs from the centre in each coordinate, or nearer if the density is 0 there."""
        for shrinkage in 0.7 ** np.arange(40):
            point = self.center + width * shrinkage * self.scale * rng.standard_normal(self.center.size)
            value, gradient = self.density.compiled.gradient(point)
            if np.isfinite(value) and np.isfinite(gradient).all():
                return point
        return self.center


class Tuner:
    """Fits geometries to one model's posterior."""

    def __init__(self, structure: Structure) -> None:
        self.parts = Parts(structure)
        self._probe = Probe(self.parts)
        self._overlaps = overlaps(self._probe)

    def from_scratch(self, init: Mapping[str, float] | None = None) -> Tuned:
        """From the data alone. The result is the same for every seed."""
        rng, structure = np.random.default_rng(0), self.parts.structure
        guesses = [self._feasible(rng, init or {}, 0.0)]
        if structure.spec.nlpars and not init:  # A non-linear model may have lesser modes.
            guesses += [self._feasible(rng, {}, 1.0) for _ in range(_CLIMBS - 1)]
        tuned, _ = max(map(self._climb, guesses), key=lambda result: result[1])
        offsets = [tuned.scatter(rng, 1.0) - tuned.center for _ in range(_POINTS // 2)]
        values = tuned.density.values(tuned.center + np.array([*offsets, *np.negative(offsets)]))
        usable = values[[self._probe.is_finite(point) for point in values]]
        if not len(usable):
            return tuned
        return self._at(usable, tuned.density.values(tuned.center))

    def from_draws(self, values: np.ndarray) -> Tuned:
        """From posterior draws of the reported values, of shape (..., parameters)."""
        values = values.reshape(-1, values.shape[-1])
        density = self._density(values[np.linspace(0, len(values) - 1, 4 * _POINTS).astype(int)])
        x = density.coordinates(values[np.linspace(0, len(values) - 1, 200).astype(int)])
        return Tuned(density, x.mean(axis=0), x.std(axis=0))

    def _density(self, values: np.ndarray) -> Density:
        return Density(self.parts, shape_geometry(self._probe, self._overlaps, values))

    def _at(self, values: np.ndarray, center: np.ndarray) -> Tuned:
        density = self._density(values)
        x = density.coordinates(center)
        scale, gradient = np.ones(x.size), density.compiled.gradient(x)[1]
        for i in range(self.parts.unknowns.spreads.stop):
            step = np.where(np.arange(x.size) == i, 1e-4, 0)
            curvature = (gradient - density.compiled.gradient(x + step)[1])[i] / 1e-4
            scale[i] = np.fmax(abs(curvature), 1.0) ** -0.5
        return Tuned(density, x, scale)

    def _climb(self, values: np.ndarray) -> tuple[Tuned, float]:
        """Alternate between shaping the geometry and optimising in it. Also returns the height reached."""
        for _ in range(_ROUNDS):
            tuned = self._at(values[None], values)
            x, gain, height = _ascend(tuned)
            reached = tuned.density.values(x)
            if not self._probe.is_finite(reached):
                break
            tuned, values = Tuned(tuned.density, x, tuned.scale), reached
            if gain < 0.5:
                break
        return tuned, height

    def _feasible(self, rng: np.random.Generator, init: Mapping[str, float], unease: float) -> np.ndarray:
        structure = self.parts.structure
        for attempt in range(_GUESSES if structure.spec.nlpars else 1):
            values = apply_init(structure, first_guess(structure, rng, 1.0 if attempt else unease), init)
            if self._probe.is_finite(values):
                return values
        raise SamplingError(self._why_infeasible(values, bool(init)))

    def _why_infeasible(self, values: np.ndarray, is_users: bool) -> str:
        structure = self.parts.structure
        (pointwise,) = Rowwise.of(structure.spec, structure.layout, structure.rows, log_density).evaluate(
            values
        )
        bad = structure.rows.index[~np.isfinite(pointwise)]
        where = f"the likelihood of rows {listing(bad)} is" if len(bad) else "the prior, or a gradient, is"
        starts = listing(
            f"{structure.layout.names[s]} = {values[s]:.4g}"
            for site in structure.layout.sites
            for s in site.slots
        )
        advice = (
            "Check the values in init."
            if is_users
            else (
                "Check that the priors and the fixed values allow these rows, and that each link keeps its parameter "
                "in range; or pass start values as init={name: value}."
            )
        )
        return f"No start was found: {where} zero or undefined at {starts}. {advice}"


def _ascend(tuned: Tuned) -> tuple[np.ndarray, float, float]:
    """Some steps of L-BFGS: the point, how much the log density rose, and its value."""
    compiled = tuned.density.compiled
    start = compiled.gradient(tuned.center)[0]

    def descent(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = compiled.gradient(tuned.center + tuned.scale * step)
        if np.isfinite(value) and np.isfinite(gradient).all():
            return start - value, -gradient * tuned.scale
        return 1.0, np.zeros_like(step)  # Worse than the start, so the line search backs off.

    options = {"maxiter": _STEPS, "gtol": 0.02, "ftol": 1e-7}
    result = optimize.minimize(
        descent, np.zeros_like(tuned.center), jac=True, method="L-BFGS-B", options=options
    )
    return tuned.center + tuned.scale * result.x, -result.fun, start - result.fun
