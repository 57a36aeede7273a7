"""From measured curvature to the geometry in which the posterior is nearest to a standard normal."""

from itertools import groupby

import numpy as np
from scipy.special import expit

from distreg.model.geometry import Cluster, Geometry
from distreg.model.straightening import Straightening
from distreg.model.strands import Coupling, Shape
from distreg.model.unknowns import Unknowns
from distreg.sampling.curvature import MOST_DENSE, Curvature, Probe
from distreg.sampling.overlap import Overlap

_MARGIN = 0.7
"""A wall starts to squash at this share of the typical gap, so that most draws are left alone."""
_LARGEST_CLUSTER = 8
"""A cluster's kernel grows with the cube of its size. In a larger one, each strand stands alone."""


def shape_geometry(probe: Probe, overlaps: dict[int, Overlap], values: np.ndarray) -> Geometry:
    """The geometry that suits the posterior around reported values of shape (points, parameters)."""
    curvature, unknowns = probe.measure(values), probe.unknowns
    whitening = whiten(curvature.locations, probe.units)
    sds = [values[:, strand.population.sd[strand.coef]].mean() for strand in unknowns.strands]
    runs = _clusters(unknowns)
    groups = _Quadratic(probe, curvature, overlaps, sds, runs)
    shapes: list[Shape] = []
    clusters: list[Cluster] = []
    for run in reversed(runs):  # From the finest, each being integrated out of those that it is nested in.
        if run.start in overlaps:
            information = groups.information(run)
            own = {s: (groups.pulls[s], groups.couplings(s, run.start)) for s in run}
            for s in reversed(run):
                shapes.append(_group_shape(probe, curvature, s, overlaps[s], groups.integrate(s), *own[s]))
        else:
            shapes.append(_smooth_shape(probe, curvature, run.start, whitening))
            information = shapes[-1].weights[:, None, None]
        clusters.append(Cluster(run, information))
    shapes.reverse()
    moves = (s.shear @ s.seen @ curvature.point[span] for s, span in zip(shapes, unknowns.effects, strict=True))
    margins = tuple(_MARGIN * wall.measure(values).mean(axis=0) for wall in probe.parts.walls)
    center = sum(moves, curvature.point[unknowns.locations])
    log_sds = curvature.point[: unknowns.sds.size]
    return Geometry(
        center,
        whitening,
        tuple(shapes),
        tuple(reversed(clusters)),
        margins,
        log_sds,
        _straightening(unknowns, curvature, shapes),
    )


def whiten(hessian: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A Cholesky factor of the inverse Hessian, which away from the mode has to be made positive first."""
    scale = 1 / np.sqrt(np.maximum(np.abs(np.diag(hessian)), 0.1 / units**2))
    if units.size > MOST_DENSE:
        return scale
    sizes, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
    # No direction may be much wider than the parameters' own units allow.
    least = 0.1 * ((vectors * (scale / units)[:, None]) ** 2).sum(axis=0)
    upper = np.linalg.qr((vectors / np.sqrt(np.maximum(np.abs(sizes), np.maximum(least, 1e-12)))).T, mode="r")
    return scale[:, None] * upper.T * np.sign(np.diag(upper))


def _straightening(unknowns: Unknowns, curvature: Curvature, shapes: list[Shape]) -> Straightening:
    """For the bounded coefficients that make up for group effects."""
    _, one, two = unknowns.numbers.kinds
    shears = [shape.shear for shape in shapes if shape.rotation is None]
    places = np.array([i for i in (*one, *two) if any(shear[i].any() for shear in shears)], dtype=int)
    anchors = curvature.point[unknowns.locations][places]
    return Straightening(places, anchors, np.where(np.isin(places, two), expit(anchors), 0.0))


def _clusters(unknowns: Unknowns) -> list[range]:
    def levels(s: int) -> object:
        population = unknowns.strands[s].population
        if population.block is None:
            return s
        return unknowns.layout.blocks[population.block].group.name, population.levels.tobytes()

    runs = [list(run) for _, run in groupby(range(len(unknowns.strands)), levels)]
    parts = (part for run in runs for part in ([run] if len(run) <= _LARGEST_CLUSTER else [[s] for s in run]))
    return [range(part[0], part[-1] + 1) for part in parts]


class _Quadratic:
    """The data's log density as a quadratic in the visible part of the group effects.

    `precisions[c, b]` couples each level of the strand c with its parent in b, and `pulls[c]` is the slope at 0.
    """

    def __init__(
        self,
        probe: Probe,
        curvature: Curvature,
        overlaps: dict[int, Overlap],
        sds: list[float],
        runs: list[range],
    ) -> None:
        self.parents, self.sds, spans = probe.parents, sds, probe.unknowns.effects
        self.precisions = precisions = dict(curvature.levels)
        self.pulls = {s: curvature.gradient[spans[s]] for s in overlaps}
        for s, slope in self.pulls.items():
            # With a slope but no curvature, the conditional mean would run away as the SD grows.
            precisions[s, s] = np.maximum(precisions[s, s], np.minimum(slope**2, sds[s] ** -2) / 4)
        for (c, b), parent in self.parents.items():
            most = np.sqrt(precisions[c, c] * precisions[b, b][parent])
            precisions[c, b] = np.clip(precisions[c, b], -most, most)
        for run in runs:
            if run.start in overlaps:
                matrices = self.information(run)
                precisions |= {(c, b): matrices[:, c - run.start, b - run.start] for c in run for b in run if b <= c}
        effects = {s: curvature.point[spans[s]] for s in overlaps}
        visible = {s: effects[s] - overlap.basis @ (effects[s] @ overlap.basis) for s, overlap in overlaps.items()}
        for (c, b), parent in self.parents.items():
            self.pulls[c] = self.pulls[c] + precisions[c, b] * visible[b][parent]
            if c != b:
                self.pulls[b] = self.pulls[b] + np.bincount(parent, precisions[c, b] * visible[c], len(visible[b]))

    def information(self, run: range) -> np.ndarray:
        """Each level's precision matrix over these strands, with any negative direction set to 0."""
        matrices = np.array([[self.precisions[max(c, b), min(c, b)] for c in run] for b in run]).T
        if len(run) == 1:
            return np.maximum(matrices, 0)
        root = np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)))[..., None]
        outer = root * root.mT
        sizes, vectors = np.linalg.eigh(np.divide(matrices, outer, out=np.zeros_like(outer), where=outer > 0))
        return vectors * np.maximum(sizes, 0)[:, None] @ vectors.mT * outer

    def couplings(self, s: int, before: int) -> tuple[Coupling, ...]:
        pairs = [(s, b) for b in range(before) if (s, b) in self.parents and self.precisions[s, b].any()]
        return tuple(Coupling(pair[1], self.parents[pair], self.precisions[pair]) for pair in pairs)

    def integrate(self, c: int) -> np.ndarray:
        """Integrate a strand out of the earlier ones, at its typical SD, and return its own precision."""
        precisions, pulls = self.precisions, self.pulls
        own, above = np.maximum(precisions[c, c], 0), [b for b in range(c) if (c, b) in self.parents]
        for a in above:
            parent, share, size = (
                self.parents[c, a],
                precisions[c, a] / (own + self.sds[c] ** -2),
                len(pulls[a]),
            )
            pulls[a] = pulls[a] - np.bincount(parent, share * pulls[c], size)
            for b in above:
                if (a, b) in self.parents:
                    precisions[a, b] = precisions[a, b] - np.bincount(parent, share * precisions[c, b], size)
        return own


def _group_shape(
    probe: Probe,
    curvature: Curvature,
    s: int,
    overlap: Overlap,
    weights: np.ndarray,
    pull: np.ndarray,
    couplings: tuple[Coupling, ...],
) -> Shape:
    span, gradient = probe.unknowns.effects[s], curvature.gradient
    full, turn = np.linalg.eigh(overlap.basis.T * weights @ overlap.basis)
    numbers, slopes, from_bounds = (
        probe.unknowns.numbers,
        np.ones(probe.units.size),
        np.zeros(probe.units.size),
    )
    slopes[: numbers.size] = numbers.slopes(curvature.point[probe.unknowns.locations])
    bounded = np.concatenate(numbers.kinds[1:])
    from_bounds[bounded] = slopes[bounded] ** -2
    from_priors = (probe.prior_precisions + from_bounds) @ (overlap.moves @ turn) ** 2
    # Coefficients that their priors or bounds hold more tightly than the data do cannot absorb anything.
    keep = full > np.maximum(from_priors, 1e-12 * full.max(initial=0))
    full, turn = full[keep], turn[:, keep]
    basis, moves = overlap.basis @ turn, overlap.moves @ turn / slopes[:, None]
    missed = np.maximum(np.diag(turn.T @ overlap.missed @ turn) / np.diag(turn.T @ overlap.total @ turn), 0)
    precision = full * missed + from_priors[keep]
    slope = gradient[span] @ basis - gradient[probe.unknowns.locations] @ moves
    hidden_pull = precision * (curvature.point[span] @ basis) + slope
    return Shape(pull, couplings, weights, basis, precision, hidden_pull, basis.T * weights / full[:, None], moves)


def _smooth_shape(probe: Probe, curvature: Curvature, s: int, whitening: np.ndarray) -> Shape:
    (own, cross), span, gradient = curvature.smooths[s], probe.unknowns.effects[s], curvature.gradient
    factor = whitening if whitening.ndim == 2 else np.zeros((whitening.size, 0))
    shear = factor @ (factor.T @ cross)
    precision, rotation = np.linalg.eigh((own + own.T) / 2 - cross.T @ shear)
    precision, slope = np.abs(precision), gradient[span] - gradient[probe.unknowns.locations] @ shear
    pull, none = precision * (curvature.point[span] @ rotation) + slope @ rotation, np.zeros(0)
    return Shape(pull, (), precision, np.zeros((len(own), 0)), none, none, np.eye(len(own)), shear, rotation)
