"""One coefficient's effects across the levels, from standard coordinates and back.

An effect is centred as far as its data warrant, and that depends on the current SD: with the prior
N(m, t^2), and data that say N(h / H, 1 / H), its draft is its conditional mean plus u conditional SDs.
But the data cannot see the directions that the population-level terms absorb, such as the effects' mean.
In those the draft is replaced, by a value that is scaled as the prior scales it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from distreg.kernels.affine import Affine
from distreg.kernels.program import Program


class Evidence(NamedTuple):
    """m, t, H and h, given the earlier strands: all affine vectors, or all arrays."""

    mean: Any
    sd: Any
    precision: Any
    pull: Any


@dataclass(frozen=True, eq=False)
class Coupling:
    """How a strand of an earlier cluster moves the pull on this one: each level's parent there, and a weight."""

    strand: int
    parents: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Shape:
    """What the data say of one strand of J effects, of which q directions are hidden."""

    pull: np.ndarray
    couplings: tuple[Coupling, ...]
    weights: np.ndarray
    """Each level's typical H."""
    hidden: np.ndarray
    """J x q, orthonormal, and orthogonal under `weights` too."""
    hidden_precision: np.ndarray
    hidden_pull: np.ndarray
    """H and h in each hidden direction, once the coefficients have absorbed what they can."""
    seen: np.ndarray
    shear: np.ndarray
    """The locations give up ``shear @ seen @ effects``."""
    rotation: np.ndarray | None = None
    """For a smooth: the orthogonal matrix whose columns the data inform independently."""

    def pull_given(self, drafts: Sequence[Any]) -> Any:
        pull: Any = self.pull
        for coupling in self.couplings:
            draft, parents = drafts[coupling.strand], coupling.parents
            pull = pull + (draft[parents] if isinstance(draft, Affine) else draft[..., parents]) * -coupling.weight
        return pull


def add_strand(program: Program, shape: Shape, u: Affine, evidence: Evidence) -> tuple[Affine, Affine]:
    """The draft and the effects."""
    basis, (mean, sd, precision, pull) = shape.hidden, evidence
    draft, shift, moved, spread = (program.allocate(n) for n in (u.size, *[basis.shape[1]] * 3))
    hidden_mean = program.matmul(basis.T, mean) if mean.terms else Affine(shift.size, ())
    program.apply(
        _draft,
        *(u, mean - basis @ hidden_mean, sd, precision, pull, shape.weights),
        into=[draft - basis @ shift, basis @ moved, basis**2 @ spread, program.total],
        wrt=(True, True, True, True, True, False),
    )
    program.apply(
        _replacement,
        *(
            moved,
            spread,
            hidden_mean,
            sd,
            shape.hidden_precision,
            shape.hidden_pull,
            shape.weights @ basis**2,
        ),
        into=[shift, program.total],
        wrt=(True, True, True, True, False, False, False),
    )
    return draft, draft + basis @ shift if shape.rotation is None else shape.rotation @ draft


def invert_strand(shape: Shape, effects: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The draft and the coordinates."""
    basis, (mean, sd, precision, pull) = shape.hidden, evidence
    effects = effects if shape.rotation is None else effects @ shape.rotation
    centre, scale = _conditional(mean - mean @ basis @ basis.T, sd, precision, pull)
    hidden_centre, hidden_scale = _conditional(mean @ basis, sd, shape.hidden_precision, shape.hidden_pull)
    weight, deviation = sd**-2 + shape.weights, effects - centre
    moved = (effects @ basis - hidden_centre) / hidden_scale * np.sqrt((weight * scale) ** 2 @ basis**2)
    deviation += ((moved - (weight * deviation) @ basis) / (weight @ basis**2)) @ basis.T
    return centre + deviation, deviation / scale


def _conditional(mean: Any, sd: Any, precision: Any, pull: Any) -> tuple[Any, Any]:
    """The mean and SD of a normal prior times the likelihood exp(pull r - precision r^2 / 2)."""
    shrinkage = 1 / (1 + sd * sd * precision)
    return (mean + sd * sd * pull) * shrinkage, sd * shrinkage**0.5


def _draft(u: Any, mean: Any, sd: Any, precision: Any, pull: Any, weight: Any) -> list[Any]:
    """The draft; its weighted deviation and that deviation's variance, to be summed; the log Jacobian."""
    centre, scale = _conditional(mean, sd, precision, pull)
    weighted = scale * (1 / (sd * sd) + weight)
    return [centre + scale * u, weighted * u, weighted * weighted, pt.log(scale)]


def _replacement(moved: Any, spread: Any, mean: Any, sd: Any, precision: Any, pull: Any, weight: Any) -> list[Any]:
    """A hidden direction's value, from the part of u that moved the draft along it, and the log Jacobian."""
    centre, scale = _conditional(mean, sd, precision, pull)
    gain = scale / pt.sqrt(spread)
    return [centre + gain * moved, pt.log(gain * (1 / (sd * sd) + weight))]
