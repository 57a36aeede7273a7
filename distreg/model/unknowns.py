"""The parameters that are sampled, as free coordinates, and their priors.

The coordinates are the spreads (group SDs and correlations), then the locations (all other
population-level parameters), then the effects, one strand after another.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt

from distreg.errors import PriorError
from distreg.kernels import special
from distreg.kernels.affine import Affine
from distreg.kernels.program import Program
from distreg.model.intercepts import intercept_pairs
from distreg.model.layout import Population
from distreg.model.structure import Structure
from distreg.model.supports import (
    Correlation,
    Increasing,
    Numbers,
    Simplex,
    Support,
    correlation_matrix,
    packed,
    product,
    spans,
)
from distreg.priors import Resolved, log_density


@dataclass(frozen=True, eq=False)
class Strand:
    """One coefficient's effects across the levels of a population."""

    population: Population
    coef: int

    @property
    def slots(self) -> np.ndarray:
        return self.population.slots[:, self.coef]

    @property
    def size(self) -> int:
        return len(self.population.slots)


class Conditionals:
    """The prior of a population's coefficients, each given those before it, from their Cholesky factor."""

    def __init__(self, program: Program, population: Population, factor: Affine) -> None:
        self._program, self._population, self._factor = program, population, factor
        self._standardized: list[Affine] = []

    def entry(self, row: int, column: int) -> Affine:
        """An entry of the factor, which for uncorrelated coefficients must be on its diagonal."""
        return self._factor[row if self._population.cor is None else packed(row, column)]

    def next(self) -> tuple[Affine, Affine]:
        """The mean and the SD of the next coefficient."""
        k, size = len(self._standardized), len(self._population.slots)
        if self._population.cor is None or not k:
            return Affine(size, ()), self.entry(k, k)
        mean = self._program.allocate(size)
        for j, z in enumerate(self._standardized):
            self._program.apply(product, self.entry(k, j), z, into=[mean], wrt=(True, True))
        return mean, self.entry(k, k)

    def observe(self, effects: Affine, mean: Affine, sd: Affine, *, score: bool) -> None:
        """Move on, now that the coefficient has these values; with `score`, add their log density."""
        nowhere = Affine(1, ())
        is_needed = self._population.cor is not None and len(self._standardized) + 1 < len(self._population.sd)
        z = self._program.allocate(effects.size) if is_needed else nowhere
        if score or is_needed:
            into = [z, self._program.total if score else nowhere]
            self._program.apply(_normal, effects - mean, sd, into=into, wrt=(True, True))
        self._standardized.append(z)


class Unknowns:
    """Sorts a model's sites by their supports."""

    def __init__(self, structure: Structure) -> None:
        self.layout = layout = structure.layout
        self.priors = priors = structure.priors
        ceilings = structure.family.ceilings(structure.rows.columns) if structure.rows.has_outcome else {}
        self._ceilings = {layout.plain[par]: float(top.min()) for par, top in ceilings.items() if par in layout.plain}
        free = [i for i, prior in enumerate(priors) if not prior.distribution.is_constant]
        self.orders = [order for order in layout.orders if _is_sampled([priors[i] for i in order])]
        ordered = {i for order in self.orders for i in order}
        self._reals = [i for i in free if priors[i].target.kind == "real"]

        self.sds = self._numbers([i for i in self._reals if layout.sites[i].role == "sd"])
        self.correlations = {
            i: Correlation(layout.sites[i].slots, priors[i].target.size, priors[i].distribution.args[0])
            for i in free
            if layout.sites[i].role == "correlation"
        }
        self.numbers = self._numbers([i for i in self._reals if layout.sites[i].role != "sd" and i not in ordered])
        runs = [(layout.sites[i].slots[0], run) for run, order in enumerate(self.orders) for i in order]
        self.increasing = Increasing(*np.array(runs, dtype=int).reshape(-1, 2).T)
        simplexes = [
            Simplex(layout.sites[i].slots, np.array(priors[i].distribution.args))
            for i in free
            if layout.sites[i].role == "simplex"
        ]
        self._spreads: list[Support] = [self.sds, *self.correlations.values()]
        self._locations: list[Numbers | Increasing | Simplex] = [self.numbers, self.increasing, *simplexes]
        self.spread_slots = np.concatenate([support.slots for support in self._spreads])
        self.strands = [Strand(p, k) for p in layout.populations for k in range(len(p.sd))]
        self.spreads = slice(0, sum(support.size for support in self._spreads))
        self.locations = slice(self.spreads.stop, self.spreads.stop + sum(s.size for s in self._locations))
        self.effects = spans(self.strands, self.locations.stop)
        self.dim = self.locations.stop + sum(strand.size for strand in self.strands)

        self.constants = np.zeros(len(layout.names))
        self.is_fixed = np.zeros(len(layout.names), dtype=bool)
        for site, prior in zip(layout.sites, priors, strict=True):
            if prior.distribution.is_constant:
                self.constants[site.slots], self.is_fixed[site.slots] = prior.distribution.args, True
            elif site.role == "simplex" and site.slots.size == 1:
                self.is_fixed[site.slots] = True
        for pairs in intercept_pairs(layout):
            is_steady = (self.is_fixed[pairs.slopes] | (pairs.means == 0)).all()
            self.is_fixed[pairs.at_zero] = self.is_fixed[pairs.centered] & is_steady
        self._log_constant = sum(
            priors[i].distribution.log_constant - priors[i].log_normalizer for i in self._reals
        ) - sum(_log_chance_of_order([priors[i] for i in order]) for order in self.orders)

    def add_constants(self, program: Program, values: Affine) -> None:
        slots = np.flatnonzero(self.constants)
        program.add(values[slots], self.constants[slots])

    def add_spreads(self, program: Program, u: Affine, values: Affine, *, report: bool) -> list[Affine]:
        """Store the SDs, and return each population's Cholesky factor or, if it is uncorrelated, its SDs."""
        parts = [u[span] for span in spans(self._spreads)]
        self.sds.constrain(program, parts[0], values)
        coordinates, factors = dict(zip(self.correlations, parts[1:], strict=True)), []
        for population in self.layout.populations:
            factor, side = values[population.sd], len(population.sd)
            if population.cor is not None:
                row, column = np.tril_indices(side)
                if support := self.correlations.get(population.cor):
                    cholesky = support.cholesky(program, coordinates[population.cor])
                    if report:
                        support.report(program, cholesky, values)
                else:
                    fixed = correlation_matrix(self.constants[self.layout.sites[population.cor].slots], side)
                    cholesky = Affine.of(np.linalg.cholesky(fixed)[row, column])
                (factor,) = program.apply(product, factor[row], cholesky, wrt=(True, True))
            factors.append(factor)
        return factors

    def add_locations(self, program: Program, u: Affine, values: Affine) -> None:
        """Store the locations, and the intercepts at zero, which follow from them."""
        for support, span in zip(self._locations, spans(self._locations), strict=True):
            support.constrain(program, u[span], values)
        for pairs in intercept_pairs(self.layout):
            shift = program.matmul(pairs.means[None], values[pairs.slopes])
            program.add(values[pairs.at_zero], values[pairs.centered] - shift)

    def add_priors(self, program: Program, values: Affine) -> None:
        """Score every number under its prior, with one step for each kind of distribution."""
        kinds = defaultdict(list)
        for i in self._reals:
            if not self.priors[i].distribution.is_flat:
                kinds[self.priors[i].distribution.name].append(i)
        for name, sites in kinds.items():
            slots = np.array([self.layout.sites[i].slots[0] for i in sites])
            args = np.array([self.priors[i].distribution.args for i in sites]).T
            program.apply(_prior(name), values[slots], *args, into=[program.total])
        program.score(self._log_constant)

    def add_effect_priors(self, program: Program, factors: list[Affine], values: Affine) -> None:
        for population, factor in zip(self.layout.populations, factors, strict=True):
            conditionals = Conditionals(program, population, factor)
            for slots in population.slots.T:
                conditionals.observe(values[slots], *conditionals.next(), score=True)

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        """The plain coordinates of reported values, in which the effects stand as they are."""
        parts = [support.unconstrain(values) for support in (*self._spreads, *self._locations)]
        return np.concatenate(parts + [values[..., strand.slots] for strand in self.strands], axis=-1)

    def _numbers(self, sites: list[int]) -> Numbers:
        slots = np.array([self.layout.sites[i].slots[0] for i in sites], dtype=int)
        ceilings = [self._ceilings.get(slot, math.inf) for slot in slots]
        upper = np.minimum([self.priors[i].upper for i in sites], ceilings)
        return Numbers(slots, np.array([self.priors[i].lower for i in sites]), upper)


def cholesky_factors(structure: Structure, population: Population, values: np.ndarray) -> np.ndarray:
    """The factors of a population's covariance, of shape (..., K, K), at reported values."""
    side = len(population.sd)
    if population.cor is None:
        return values[..., population.sd, None] * np.eye(side)
    matrix = correlation_matrix(values[..., structure.layout.sites[population.cor].slots], side)
    return values[..., population.sd, None] * np.linalg.cholesky(matrix)


def _normal(deviation: Any, sd: Any) -> list[Any]:
    z = deviation / sd
    return [z, -0.5 * z * z - pt.log(sd) - special.LOG_SQRT_2PI]


@cache
def _prior(name: str) -> Callable[..., list[Any]]:
    return lambda *scalars: [log_density(name)(*scalars)]


def _is_sampled(priors: Sequence[Resolved]) -> bool:
    """Whether ordered parameters are unknown; the alternative is that all are fixed, in order."""
    if all(prior.distribution.is_constant for prior in priors) and (np.diff([p.median for p in priors]) > 0).all():
        return False
    for prior in priors:
        if prior.distribution.is_constant or math.isfinite(prior.lower) or math.isfinite(prior.upper):
            raise PriorError(
                f"{prior.target.key.call(str(prior.distribution))} is for one of several parameters that must "
                "increase. Give them priors on the whole line, such as normal(0, 2), or fix them all in order."
            )
    return True


def _log_chance_of_order(priors: Sequence[Resolved]) -> float:
    """The log probability that independent draws from these priors increase, which normalises their joint prior."""
    if any(prior.distribution.is_flat for prior in priors):
        return 0.0
    if len({prior.distribution for prior in priors}) == 1:
        return -math.lgamma(len(priors) + 1)
    # Integrate one parameter after another, on a grid that is fine wherever any of them has mass.
    steps = np.sinh(np.linspace(-12, 12, 4001))
    grid = np.unique([prior.median + prior.width * steps for prior in priors])
    below = np.ones_like(grid)
    for prior in priors:
        height = below * prior.density(grid)
        below = np.concatenate([[0], np.cumsum(np.diff(grid) * (height[1:] + height[:-1]) / 2)])
    if not below[-1] > 0:
        raise PriorError("These priors leave no room for the intercepts to increase. Put their centres in order.")
    return math.log(below[-1])
