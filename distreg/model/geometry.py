"""The coordinates that the sampler moves in: an exact, invertible map onto the model's parameters.

Were the likelihood normal, with the curvature recorded here, these coordinates would be independent
standard normals whatever the group SDs. The records change only how well the sampler mixes: any
values in them give the same posterior.

- An effect is centred as far as its data warrant, and that depends on the current SD: with prior
  N(m, t^2), and data that say N(h / H, 1 / H), it is its conditional mean plus u conditional SDs.
- Directions of a strand that the population-level terms can absorb, such as its mean, are hidden from the
  data. They are scaled as the prior scales them, and the coefficients are sheared to make up for them.
- The locations are whitened.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt

from distreg.kernels.affine import Affine
from distreg.kernels.program import Program
from distreg.model.structure import Structure
from distreg.model.unknowns import Conditionals, Unknowns, cholesky_factors


@dataclass(frozen=True, eq=False)
class Coupling:
    """How an earlier strand moves what the data say of this one: each level's parent there, and a weight."""

    strand: int
    parents: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Shape:
    """What the data say of one strand of J effects, of which q directions are hidden."""

    precision: np.ndarray
    """H, for each level."""
    pull: np.ndarray
    """h, for each level."""
    couplings: tuple[Coupling, ...]
    hidden: np.ndarray
    """J x q, orthonormal, and orthogonal under `precision` too."""
    hidden_precision: np.ndarray
    hidden_pull: np.ndarray
    """H and h in each hidden direction, once the coefficients have absorbed what they can."""
    seen: np.ndarray
    shear: np.ndarray
    """The locations give up ``shear @ seen @ effects``."""
    rotation: np.ndarray | None = None
    """For a smooth: the orthogonal matrix whose columns the data inform independently."""

    @property
    def full_precision(self) -> np.ndarray:
        """The precision in each hidden direction if the coefficients stood still."""
        return self.precision @ self.hidden**2


@dataclass(frozen=True, eq=False)
class Geometry:
    """The sheared locations are ``center + whitening @ x``. `margins` are those of each wall."""

    center: np.ndarray
    whitening: np.ndarray
    """A lower triangle or, when there are many locations, a vector that stands for a diagonal."""
    shapes: tuple[Shape, ...]
    margins: tuple[np.ndarray, ...]

    def add_effects(
        self, program: Program, unknowns: Unknowns, factors: list[Affine], values: Affine
    ) -> Affine:
        """Store the effects, and return the plain coordinates of the locations."""
        x = program.inputs[unknowns.locations]
        is_dense = self.whitening.ndim == 2
        locations = (self.whitening @ x if is_dense else self.whitening * x) + self.center
        program.score(np.log(np.diag(self.whitening) if is_dense else self.whitening).sum())
        drafts: list[Affine] = []
        for population, factor in zip(unknowns.layout.populations, factors, strict=True):
            conditionals = Conditionals(program, population, factor)
            for slots in population.slots.T:
                shape, u = self.shapes[len(drafts)], program.inputs[unknowns.effects[len(drafts)]]
                mean, sd = conditionals.next()
                effects = _add_strand(program, shape, u, mean, sd, drafts)
                seen = program.allocate(len(shape.seen))
                program.add(values[slots] + shape.seen.T @ seen, effects)
                locations -= shape.shear @ seen
                conditionals.observe(values[slots], mean, sd, score=False)
        return program.add(None, locations)

    def invert(self, structure: Structure, unknowns: Unknowns, values: np.ndarray) -> np.ndarray:
        """The coordinates of reported values (..., parameters) that no wall has squashed."""
        x = unknowns.unconstrain(values)
        locations = x[..., unknowns.locations] - self.center
        drafts: list[np.ndarray] = []
        for population in unknowns.layout.populations:
            factor, z = (
                cholesky_factors(structure, population, values),
                np.zeros(values[..., population.slots].shape),
            )
            for k, slots in enumerate(population.slots.T):
                shape, span, effects = (
                    self.shapes[len(drafts)],
                    unknowns.effects[len(drafts)],
                    values[..., slots],
                )
                mean, sd = np.matvec(z, factor[..., k, :]), factor[..., k, k, None]
                x[..., span] = _invert_strand(shape, effects, mean, sd, drafts)
                locations += effects @ shape.seen.T @ shape.shear.T
                z[..., k] = (effects - mean) / sd
        is_dense = self.whitening.ndim == 2
        x[..., unknowns.locations] = (
            locations @ np.linalg.inv(self.whitening).T if is_dense else locations / self.whitening
        )
        return x


def _conditional(mean: Any, sd: Any, precision: Any, pull: Any) -> tuple[Any, Any]:
    """The mean and SD of a normal prior times the likelihood exp(pull r - precision r^2 / 2)."""
    shrinkage = 1 / (1 + sd * sd * precision)
    return (mean + sd * sd * pull) * shrinkage, sd * shrinkage**0.5


def _centre(u: Any, *prior_and_data: Any) -> list[Any]:
    mean, sd = _conditional(*prior_and_data)
    return [mean + sd * u, u / sd, pt.log(sd)]


def _pull(shape: Shape, drafts: list[Any]) -> Any:
    def at(draft: Any, parents: np.ndarray) -> Any:
        return draft[parents] if isinstance(draft, Affine) else draft[..., parents]

    return sum((at(drafts[c.strand], c.parents) * -c.weight for c in shape.couplings), shape.pull)


def _add_strand(
    program: Program, shape: Shape, u: Affine, mean: Affine, sd: Affine, drafts: list[Affine]
) -> Affine:
    def centre(*inputs: Any, into: list[Affine]) -> None:
        program.apply(_centre, *inputs, into=into, wrt=(True, True, True, False, True))

    basis, total, nowhere = shape.hidden, program.total, Affine(1, ())
    draft, shift, weighted, standard = (program.allocate(n) for n in (u.size, *[basis.shape[1]] * 3))
    hidden_mean = program.matmul(basis.T, mean) if mean.terms else Affine(shift.size, ())
    into = [draft - basis @ shift, basis @ weighted, total]
    centre(u, mean - basis @ hidden_mean, sd, shape.precision, _pull(shape, drafts), into=into)
    # `standard` is the part of u that moves the draft in the hidden directions, where `shift` replaces it.
    centre(weighted, 0.0, sd, shape.full_precision, 0.0, into=[standard, nowhere, -total])
    centre(standard, hidden_mean, sd, shape.hidden_precision, shape.hidden_pull, into=[shift, nowhere, total])
    drafts.append(draft)
    return draft + basis @ shift if shape.rotation is None else shape.rotation @ draft


def _invert_strand(
    shape: Shape, effects: np.ndarray, mean: np.ndarray, sd: np.ndarray, drafts: list[np.ndarray]
) -> np.ndarray:
    basis = shape.hidden
    effects = effects if shape.rotation is None else effects @ shape.rotation
    centre, scale = _conditional(mean - mean @ basis @ basis.T, sd, shape.precision, _pull(shape, drafts))
    hidden_centre, hidden_scale = _conditional(mean @ basis, sd, shape.hidden_precision, shape.hidden_pull)
    _, full_scale = _conditional(0.0, sd, shape.full_precision, 0.0)
    standard = (effects @ basis - hidden_centre) / hidden_scale
    deviation = effects - centre
    deviation += (full_scale * standard - full_scale**2 * ((deviation / scale**2) @ basis)) @ basis.T
    drafts.append(centre + deviation)
    return deviation / scale
