"""The coordinates that the sampler moves in: an exact, invertible map onto the model's parameters.

Were the likelihood normal, with the curvature recorded here, these coordinates would be nearly independent
standard normals whatever the group SDs. The records change only how well the sampler mixes: any values in
them give the same posterior.

- A log SD's posterior falls far more steeply on the right than on the left, so its right side is stretched.
- The effects are made one strand at a time, each from its conditional distribution (`strands.py`).
- What the data say of a strand includes what they say of later ones on the same levels, which are
  integrated out under the current SDs and correlations.
- The locations are whitened, and sheared to make up for the effects that they can absorb.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt

from distreg.families import get_link
from distreg.kernels.affine import Affine
from distreg.kernels.program import Program
from distreg.kernels.special import LOG_2
from distreg.model.straightening import Straightening
from distreg.model.strands import Evidence, Shape, add_strand, invert_strand
from distreg.model.structure import Structure
from distreg.model.supports import packed, product
from distreg.model.unknowns import Conditionals, Strand, Unknowns, cholesky_factors


@dataclass(frozen=True, eq=False)
class Cluster:
    """Consecutive strands on the same levels, and the data's precision: levels x strands x strands."""

    strands: range
    information: np.ndarray

    @property
    def entries(self) -> list[np.ndarray]:
        """The lower triangle, row by row."""
        return list(self.information[:, *np.tril_indices(len(self.strands))].T)


@dataclass(frozen=True, eq=False)
class Geometry:
    """The sheared locations are ``center + whitening @ x``. `margins` are those of each wall."""

    center: np.ndarray
    whitening: np.ndarray
    """A lower triangle or, when there are many locations, a vector that stands for a diagonal."""
    shapes: tuple[Shape, ...]
    clusters: tuple[Cluster, ...]
    margins: tuple[np.ndarray, ...]
    log_sds: np.ndarray
    """The typical plain coordinate of each unknown SD."""
    straightening: Straightening

    def add_spreads(self, program: Program, unknowns: Unknowns) -> Affine:
        """The plain coordinates of the SDs and correlations."""
        x, count = program.inputs[unknowns.spreads], self.log_sds.size
        plain = program.allocate(x.size)
        program.apply(_bend, x[:count], self.log_sds, into=[plain[:count], program.total], wrt=(True, False))
        program.add(plain[count:], x[count:])
        return plain

    def add_effects(self, program: Program, unknowns: Unknowns, factors: list[Affine], values: Affine) -> Affine:
        """Store the effects, and return the plain coordinates of the locations."""
        x, is_dense = program.inputs[unknowns.locations], self.whitening.ndim == 2
        locations = (self.whitening @ x if is_dense else self.whitening * x) + self.center
        program.score(np.log(np.diag(self.whitening) if is_dense else self.whitening).sum())
        pairs = zip(unknowns.layout.populations, factors, strict=True)
        priors = {population: Conditionals(program, population, factor) for population, factor in pairs}
        drafts: list[Affine] = []
        for cluster in self.clusters:
            strands = [unknowns.strands[s] for s in cluster.strands]
            pulls: Sequence[Any] = [self.shapes[s].pull_given(drafts) for s in cluster.strands]
            entries: Sequence[Any] = cluster.entries
            if len(strands) > 1:
                factor = [priors[strand.population].entry(*at) for strand, at in _factor_entries(strands)]
                inner = packed(len(strands) - 1, 0)
                into = [None] * (inner + len(strands) - 1)
                results = program.apply(_integrator(_reaches(strands)), *factor, *entries, *pulls, into=into)
                entries, pulls = [*results[:inner], *entries[inner:]], [*results[inner:], pulls[-1]]
            for k, (s, strand) in enumerate(zip(cluster.strands, strands, strict=True)):
                shape, conditionals = self.shapes[s], priors[strand.population]
                pull = pulls[k]
                for j, draft in enumerate(drafts[len(drafts) - k :]):
                    pull = -_times(program, entries[packed(k, j)], draft) + pull
                evidence = Evidence(*conditionals.next(), entries[packed(k, k)], pull)
                draft, effects = add_strand(program, shape, program.inputs[unknowns.effects[s]], evidence)
                drafts.append(draft)
                seen = program.allocate(len(shape.seen))
                program.add(values[strand.slots] + shape.seen.T @ seen, effects)
                locations -= shape.shear @ seen
                conditionals.observe(values[strand.slots], evidence.mean, evidence.sd, score=False)
        return self.straightening.add_plain(program, locations)

    def invert(self, structure: Structure, unknowns: Unknowns, values: np.ndarray) -> np.ndarray:
        """The coordinates of reported values (..., parameters) that no wall has squashed."""
        x = unknowns.unconstrain(values)
        x[..., : self.log_sds.size] = _unbend(x[..., : self.log_sds.size] - self.log_sds)
        locations = self.straightening.straighten(x[..., unknowns.locations]) - self.center
        factors = {p: cholesky_factors(structure, p, values) for p in unknowns.layout.populations}
        standardized = {p: np.zeros((*values.shape[:-1], *p.slots.shape)) for p in factors}
        drafts: list[np.ndarray] = []
        for cluster in self.clusters:
            strands = [unknowns.strands[s] for s in cluster.strands]
            factor = [factors[strand.population][..., *at, None] for strand, at in _factor_entries(strands)]
            pulls = [self.shapes[s].pull_given(drafts) for s in cluster.strands]
            entries, pulls = _integrate_later(_reaches(strands), factor, cluster.entries, pulls)
            for k, (s, strand) in enumerate(zip(cluster.strands, strands, strict=True)):
                shape, effects, z = self.shapes[s], values[..., strand.slots], standardized[strand.population]
                row = factors[strand.population][..., strand.coef, :]
                pull = pulls[k] - sum(entries[packed(k, j)] * d for j, d in enumerate(drafts[len(drafts) - k :]))
                evidence = Evidence(np.matvec(z, row), row[..., strand.coef, None], entries[packed(k, k)], pull)
                draft, x[..., unknowns.effects[s]] = invert_strand(shape, effects, evidence)
                drafts.append(draft)
                locations += effects @ shape.seen.T @ shape.shear.T
                z[..., strand.coef] = (effects - evidence.mean) / evidence.sd
        is_dense = self.whitening.ndim == 2
        x[..., unknowns.locations] = (
            locations @ np.linalg.inv(self.whitening).T if is_dense else locations / self.whitening
        )
        return x


def _bend(x: Any, typical: Any) -> list[Any]:
    """The log of an SD that is proportional to softplus(x)^2, and its log slope."""
    log_size = pt.log(pt.softplus(x))
    return [typical + 2 * log_size, LOG_2 - pt.softplus(-x) - log_size]


def _unbend(log_sd: np.ndarray) -> np.ndarray:
    return get_link("softplus").forward(np.exp(log_sd / 2))


def _reaches(strands: Sequence[Strand]) -> tuple[int, ...]:
    """For each strand, how many of those just before it are correlated with it, within the cluster."""
    return tuple(0 if strand.population.cor is None else min(k, strand.coef) for k, strand in enumerate(strands))


def _factor_entries(strands: Sequence[Strand]) -> list[tuple[Strand, tuple[int, int]]]:
    """The nonzero entries of the cluster's Cholesky factor, row by row, as places in their populations' factors."""
    pairs = zip(strands, _reaches(strands), strict=True)
    return [(s, (s.coef, j)) for s, reach in pairs for j in range(s.coef - reach, s.coef + 1)]


def _integrate_later(
    reaches: tuple[int, ...], factor: Sequence[Any], information: Sequence[Any], pulls: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """Each strand's row of the precision, and its pull, with the later strands integrated out over their priors.

    The arguments hold arrays or tensors alike.
    """
    places = [(c, j) for c, reach in enumerate(reaches) for j in range(c - reach, c + 1)]
    cholesky, h, pulls = dict(zip(places, factor, strict=True)), list(information), list(pulls)
    for c in reversed(range(1, len(reaches))):
        slopes: dict[int, Any] = {}  # Of this strand's prior mean on the earlier strands.
        for j in reversed(range(c - reaches[c], c)):
            slopes[j] = (cholesky[c, j] - sum(b * cholesky[m, j] for m, b in slopes.items())) / cholesky[j, j]
        own, row = h[packed(c, c)], h[packed(c, 0) : packed(c, c)]
        shrinkage = 1 / (1 + cholesky[c, c] * cholesky[c, c] * own)
        variance = cholesky[c, c] * cholesky[c, c] * shrinkage
        for a in range(c):
            through = shrinkage * slopes[a] - variance * row[a] if a in slopes else -variance * row[a]
            pulls[a] = pulls[a] + through * pulls[c]
            for b in range(a + 1):
                h[packed(a, b)] = h[packed(a, b)] + through * row[b]
                if b in slopes:
                    h[packed(a, b)] = h[packed(a, b)] + shrinkage * slopes[b] * (row[a] + slopes[a] * own)
    return h, pulls


@cache
def _integrator(reaches: tuple[int, ...]) -> Callable[..., list[Any]]:
    """`_integrate_later` as a pointwise function, less its results for the last strand, which are its inputs."""
    size, count = len(reaches), len(reaches) + sum(reaches)

    def integrate(*scalars: Any) -> list[Any]:
        entries, pulls = _integrate_later(reaches, scalars[:count], scalars[count:-size], scalars[-size:])
        return entries[: packed(size - 1, 0)] + pulls[:-1]

    return integrate


def _times(program: Program, weight: Affine | np.ndarray, draft: Affine) -> Affine:
    if isinstance(weight, Affine):
        return program.apply(product, weight, draft, wrt=(True, True))[0]
    return weight * draft
