"""The best fit with no group effects, from which the pilot chains start."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize

from distreg.errors import SamplingError, listing
from distreg.kernels.compiled import Compiled
from distreg.kernels.program import Program
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.structure import Structure
from distreg.sampling.curvature import Probe
from distreg.sampling.shaping import whiten
from distreg.sampling.starts import apply_init, first_guess

_GUESSES = 50
_CLIMBS = 8
_ROUNDS = 5


def pooled_fit(probe: Probe, init: Mapping[str, float], rng: np.random.Generator) -> np.ndarray:
    """Reported values. A non-linear model may have lesser modes, so it gets the best of several climbs."""
    guesses = [_feasible(probe, init, rng, 0.0)]
    if probe.parts.structure.spec.nlpars and not init:
        guesses += [_feasible(probe, init, rng, 1.0) for _ in range(_CLIMBS - 1)]
    return max((_climb(probe, guess) for guess in guesses), key=lambda result: result[0])[1]


def _climb(probe: Probe, values: np.ndarray) -> tuple[float, np.ndarray]:
    """L-BFGS over the locations, whitened anew every few steps. Returns the height reached, and where."""
    unknowns, gradient = probe.unknowns, probe.density.gradient
    point, here = unknowns.unconstrain(values), unknowns.locations
    height = gradient(point)[0]

    def moved(step: np.ndarray) -> np.ndarray:
        result = point.copy()
        result[here] += whitening @ step
        return result

    def descent(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = gradient(moved(step))
        if np.isfinite(value) and np.isfinite(slope).all():
            return height - value, -slope[here] @ whitening
        return 1.0, np.zeros_like(step)  # Worse than the start, so the line search backs off.

    for _ in range(_ROUNDS if probe.units.size else 0):
        whitening = whiten(probe.location_hessian(point[None]), probe.units)
        whitening = whitening if whitening.ndim == 2 else np.diag(whitening)
        options: Any = {"maxiter": 25, "gtol": 0.05}
        best = optimize.minimize(descent, np.zeros(len(whitening)), jac=True, method="L-BFGS-B", options=options)
        if best.fun < 0:
            point, height = moved(best.x), height - best.fun
        if best.fun > -1 or best.success:
            break

    program = Program(probe.units.size)
    stored = program.allocate(values.size)
    unknowns.add_constants(program, stored)
    unknowns.add_locations(program, program.inputs, stored)
    (located,) = Compiled(program).evaluate(point[here], stored)
    located[unknowns.spread_slots] = values[unknowns.spread_slots]
    located[len(unknowns.layout.entries) :] = values[len(unknowns.layout.entries) :]
    return height, located


def _feasible(probe: Probe, init: Mapping[str, float], rng: np.random.Generator, unease: float) -> np.ndarray:
    structure = probe.parts.structure
    for attempt in range(_GUESSES if structure.spec.nlpars else 1):
        values = apply_init(structure, first_guess(structure, rng, 1.0 if attempt else unease), init)
        if probe.is_finite(values):
            return values
    raise SamplingError(_why_infeasible(structure, values, is_users=bool(init)))


def _why_infeasible(structure: Structure, values: np.ndarray, *, is_users: bool) -> str:
    layout = structure.layout
    (pointwise,) = Rowwise.of(structure.spec, layout, structure.rows, log_density).evaluate(values)
    bad = structure.rows.index[~np.isfinite(pointwise)]
    where = f"the likelihood of rows {listing(bad)} is" if len(bad) else "the prior, or a gradient, is"
    starts = listing(f"{layout.names[slot]} = {values[slot]:.4g}" for slot in layout.printed)
    advice = (
        "Check the values in init."
        if is_users
        else "Check that the priors and the fixed values allow these rows, and that each link keeps its "
        "parameter in range; or pass start values as init={name: value}."
    )
    return f"No start was found: {where} zero or undefined at {starts}. {advice}"
