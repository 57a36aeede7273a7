"""From measured curvature to the geometry in which the posterior is nearest to a standard normal."""

import numpy as np

from distreg.model.geometry import Coupling, Geometry, Shape
from distreg.sampling.curvature import MOST_DENSE, Curvature, Probe
from distreg.sampling.overlap import Overlap

_MARGIN = 0.7
"""A wall starts to squash at this share of the typical gap, so that most draws are left alone."""


def shape_geometry(probe: Probe, overlaps: dict[int, Overlap], values: np.ndarray) -> Geometry:
    """The geometry that suits the posterior around reported values of shape (points, parameters)."""
    curvature, unknowns = probe.measure(values), probe.unknowns
    whitening = whiten(curvature.locations, probe.units)
    sds = [values[:, strand.population.sd[strand.coef]].mean() for strand in unknowns.strands]
    precisions, pulls = _marginal_information(probe, curvature, overlaps, sds)
    center, shapes = curvature.point[unknowns.locations], []
    for s, span in enumerate(unknowns.effects):
        if s in overlaps:
            couplings = tuple(
                Coupling(b, probe.parents[c, b], weight)
                for (c, b), weight in precisions.items()
                if c == s != b
            )
            shape = _group_shape(probe, curvature, span, overlaps[s], precisions[s, s], pulls[s], couplings)
        else:
            shape = _smooth_shape(probe, curvature, s, whitening)
        center = center + shape.shear @ shape.seen @ curvature.point[span]
        shapes.append(shape)
    margins = tuple(_MARGIN * wall.measure(values).mean(axis=0) for wall in probe.parts.walls)
    return Geometry(center, whitening, tuple(shapes), margins)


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


def _marginal_information(
    probe: Probe, curvature: Curvature, overlaps: dict[int, Overlap], sds: list[float]
) -> tuple[dict[tuple[int, int], np.ndarray], dict[int, np.ndarray]]:
    """Each level's precision, couplings and pull, with the strands nested in it integrated out."""
    spans, parents = probe.unknowns.effects, probe.parents
    precisions, pulls, visible = {}, {}, {}
    for s, overlap in overlaps.items():
        slope, effects = curvature.gradient[spans[s]], curvature.point[spans[s]]
        # With a slope but no curvature, the conditional mean would run away as the SD grows.
        precisions[s, s] = np.maximum(curvature.levels[s, s], np.minimum(slope**2, sds[s] ** -2) / 4)
        visible[s] = effects - overlap.basis @ (overlap.basis.T @ effects)
        pulls[s] = slope + precisions[s, s] * visible[s]
    for (c, b), parent in parents.items():
        if c != b:
            most = np.sqrt(precisions[c, c] * precisions[b, b][parent])
            precisions[c, b] = coupling = np.clip(curvature.levels[c, b], -most, most)
            pulls[c] = pulls[c] + coupling * visible[b][parent]
            pulls[b] = pulls[b] + np.bincount(parent, coupling * visible[c], len(pulls[b]))
    for c in reversed(overlaps):
        precisions[c, c] = np.maximum(precisions[c, c], 0)
        variance = 1 / (precisions[c, c] + sds[c] ** -2)
        above = [b for b in range(c) if (c, b) in parents]
        for a in above:
            parent, share, size = parents[c, a], precisions[c, a] * variance, len(pulls[a])
            pulls[a] = pulls[a] - np.bincount(parent, share * pulls[c], size)
            for b in above:
                if (a, b) in parents:
                    precisions[a, b] = precisions[a, b] - np.bincount(parent, share * precisions[c, b], size)
    return {key: value for key, value in precisions.items() if key[0] == key[1] or value.any()}, pulls


def _group_shape(
    probe: Probe,
    curvature: Curvature,
    span: slice,
    overlap: Overlap,
    precision: np.ndarray,
    pull: np.ndarray,
    couplings: tuple[Coupling, ...],
) -> Shape:
    full, turn = np.linalg.eigh(overlap.basis.T * precision @ overlap.basis)
    moves = overlap.moves @ turn
    from_priors = probe.prior_precisions @ moves**2
    # Coefficients that their priors hold more tightly than the data do cannot absorb anything.
    keep = full > np.maximum(from_priors, 1e-12 * full.max(initial=0))
    full, turn, moves = full[keep], turn[:, keep], moves[:, keep]
    basis = overlap.basis @ turn
    missed = np.maximum(np.diag(turn.T @ overlap.missed @ turn) / np.diag(turn.T @ overlap.total @ turn), 0)
    hidden_precision = full * missed + from_priors[keep]
    gradient, seen = curvature.gradient, basis.T * precision / full[:, None]
    hidden_slope = gradient[span] @ basis - gradient[probe.unknowns.locations] @ moves
    hidden_pull = hidden_precision * (curvature.point[span] @ basis) + hidden_slope
    pull = pull - (gradient[span] @ basis - hidden_slope) @ seen
    return Shape(precision, pull, couplings, basis, hidden_precision, hidden_pull, seen, moves)


def _smooth_shape(probe: Probe, curvature: Curvature, s: int, whitening: np.ndarray) -> Shape:
    (own, cross), span = curvature.smooths[s], probe.unknowns.effects[s]
    factor = whitening if whitening.ndim == 2 else np.zeros((whitening.size, 0))
    shear = factor @ (factor.T @ cross)
    rest = (own + own.T) / 2 - cross.T @ shear
    precision, rotation = np.linalg.eigh(rest)
    precision, slope = (
        np.abs(precision),
        curvature.gradient[span] - curvature.gradient[probe.unknowns.locations] @ shear,
    )
    pull = precision * (curvature.point[span] @ rotation) + slope @ rotation
    none = np.zeros(0)
    return Shape(precision, pull, (), np.zeros((len(own), 0)), none, none, np.eye(len(own)), shear, rotation)
