"""How sharply the data pin down each parameter near some points, by differences of the gradient."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from distreg.kernels.compiled import Compiled
from distreg.model.density import Parts
from distreg.model.unknowns import Strand
from distreg.sampling.starts import step_sizes

_STEP = 1e-6
_MOST_GRADIENTS = 300
"""For the locations' Hessian, which with many locations is therefore averaged over fewer points."""
_MOST_COUPLED = 24
"""How many earlier strands are taken into account for each, since the work grows with the square."""

MOST_DENSE = 400
"""With more locations than this, whitening them jointly would cost more per gradient than it saves."""


@dataclass(frozen=True, eq=False)
class Curvature:
    """The mean gradient and negative Hessian of the data's log density, in plain coordinates.

    `locations` is the Hessian's block for the locations. `levels[c, b]`
    couples each level of the strand c with its parent in the strand b. `smooths[s]` holds the
    Hessian's columns for the weights of a smooth, in their own rows and in those of the locations.
    """

    point: np.ndarray
    gradient: np.ndarray
    locations: np.ndarray
    levels: dict[tuple[int, int], np.ndarray]
    smooths: dict[int, tuple[np.ndarray, np.ndarray]]


class Probe:
    """Measures curvature. `parents[c, b]` maps the levels of c to those of b, where c is nested in b."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.unknowns = parts, parts.unknowns
        self.density = Compiled(parts.data_program())
        strands = self.unknowns.strands
        self.codes = [_row_levels(parts, strand) for strand in strands]
        self.parents = {
            (c, b): parents
            for c, fine in enumerate(self.codes)
            for b in range(max(0, c - _MOST_COUPLED), c + 1)
            if fine is not None and (coarse := self.codes[b]) is not None
            if (parents := _nesting(fine, coarse, strands[c].size)) is not None
        }
        sizes, numbers, increasing = (
            step_sizes(parts.structure),
            self.unknowns.numbers,
            self.unknowns.increasing,
        )
        self.units = np.ones(self.unknowns.locations.stop - self.unknowns.locations.start)
        self.units[numbers.kinds[0]] = sizes[numbers.slots[numbers.kinds[0]]]
        self.units[numbers.size + np.flatnonzero(increasing.is_first)] = sizes[increasing.slots[increasing.is_first]]
        widths = np.full(sizes.size, np.inf)
        for site, prior in zip(parts.structure.layout.sites, parts.structure.priors, strict=True):
            if site.role in ("intercept", "slope", "threshold"):
                widths[site.slots] = prior.width
        self.prior_precisions = np.zeros(self.units.size)
        self.prior_precisions[: numbers.size] = widths[numbers.slots] ** -2
        runs = np.bincount(increasing.run, widths[increasing.slots] ** -2)
        self.prior_precisions[numbers.size + np.flatnonzero(increasing.is_first)] = runs

    def is_finite(self, values: np.ndarray) -> bool:
        with np.errstate(all="ignore"):
            value, gradient = self.density.gradient(self.unknowns.unconstrain(values))
        return bool(np.isfinite(value) and np.isfinite(gradient).all())

    def location_hessian(self, points: np.ndarray) -> np.ndarray:
        """The negative Hessian's block for the locations, averaged over points in plain coordinates."""
        here, response = self.unknowns.locations, self._responder(points)
        columns = [response(here.start + g, _STEP * unit)[here] for g, unit in enumerate(self.units)]
        hessian = np.reshape(columns, (self.units.size, self.units.size))
        return (hessian + hessian.T) / 2

    def measure(self, values: np.ndarray) -> Curvature:
        """Average over reported values of shape (points, parameters)."""
        unknowns, points = self.unknowns, self.unknowns.unconstrain(values)
        response, smooths = self._responder(points), {}
        levels: dict[tuple[int, int], np.ndarray] = {}
        for b, (strand, span) in enumerate(zip(unknowns.strands, unknowns.effects, strict=True)):
            step = _STEP * values[:, strand.population.sd[strand.coef]].mean()
            if strand.population.block is None:
                block = np.array([response(i, step) for i in range(span.start, span.stop)]).T
                smooths[b] = block[span], block[unknowns.locations]
            else:  # Levels share no rows, so one step in all of them shows the curvature of each.
                change = response(span, step)
                levels |= {(c, b): change[unknowns.effects[c]] for c, parent in self.parents if parent == b}
        some = points[:: max(1, len(points) * self.units.size // _MOST_GRADIENTS)]
        return Curvature(points.mean(axis=0), self._slope(points), self.location_hessian(some), levels, smooths)

    def _slope(self, points: np.ndarray) -> np.ndarray:
        return np.mean([self.density.gradient(point)[1] for point in points], axis=0)

    def _responder(self, points: np.ndarray) -> Callable[[int | slice, float], np.ndarray]:
        """How the mean gradient answers a step in some coordinates: down, which leads away from any ceiling."""
        slope = self._slope(points)

        def response(where: int | slice, step: float) -> np.ndarray:
            moved = points.copy()
            moved[:, where] -= step
            return np.nan_to_num((self._slope(moved) - slope) / step, posinf=0, neginf=0)

        return response


def term_of(parts: Parts, strand: Strand) -> tuple[str, np.ndarray, np.ndarray]:
    """A group strand's parameter and, for each row, its level in the block and the value that it multiplies."""
    structure, block = parts.structure, strand.population.block
    for par, predictor in structure.layout.predictors.items():
        for (index, span), term in zip(predictor.groups, structure.rows.designs[par].groups, strict=True):
            if term is not None and index == block and span.start <= strand.coef < span.stop:
                return par, term.codes, term.matrix[:, strand.coef - span.start]
    raise AssertionError("every group strand comes from a term")


def _row_levels(parts: Parts, strand: Strand) -> np.ndarray | None:
    """Each row's level within the strand, or -1 in another stratum; None for a smooth."""
    population = strand.population
    if population.block is None:
        return None
    place = np.full(len(parts.structure.layout.blocks[population.block].slots), -1)
    place[population.levels] = np.arange(strand.size)
    return place[term_of(parts, strand)[1]]


def _nesting(fine: np.ndarray, coarse: np.ndarray, size: int) -> np.ndarray | None:
    parents = np.full(size + 1, -1)  # The last place takes the rows of other strata.
    parents[fine] = coarse
    is_nested = ((parents[fine] == coarse) | (fine < 0)).all()
    return np.maximum(parents[:-1], 0) if is_nested and (parents[:-1] >= 0).any() else None
