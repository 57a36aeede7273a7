"""Keeping a predicted parameter, such as `ndt`, below the value at which a row's density vanishes.

Each row is guarded by one coefficient that raises it one for one: its group's intercept, its cell's
mean or the intercept. That coefficient is left as it is while its gap to the nearest wall exceeds a
margin, and beyond that squashed, so that it never reaches the wall. A first-passage density falls like
exp(-a / gap), which the squash turns into a normal tail.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt

from distreg.kernels.affine import Affine
from distreg.kernels.compiled import Compiled
from distreg.kernels.program import FIRST_INPUT, Program
from distreg.kernels.special import where
from distreg.model.defaults import level_columns
from distreg.model.rowwise import linear_predictor, reported, row_kinds
from distreg.model.structure import Structure
from distreg.model.unknowns import Unknowns


@dataclass(frozen=True, eq=False)
class Wall:
    """`gaps` is the room in each row that could be the tightest, sorted by `guard`, its place in `slots`.

    `slots` has a column per guard, and a second row if the guard is reported twice, centred and not.
    """

    slots: np.ndarray
    gaps: Affine
    guard: np.ndarray

    def add_gaps(self, program: Program, values: Affine) -> Affine:
        """Each guard's smallest gap, by halving the candidates until one is left."""
        gaps, guard = program.add(None, self.gaps.onto(values, FIRST_INPUT)), self.guard
        while guard.size > self.slots.shape[1]:
            left = np.flatnonzero((np.arange(guard.size) - np.searchsorted(guard, guard)) % 2 == 0)
            right = np.minimum(left + 1, np.searchsorted(guard, guard[left], side="right") - 1)
            (gaps,), guard = program.apply(_smaller, gaps[left], gaps[right]), guard[left]
        return gaps

    def squash(self, program: Program, values: Affine, margin: np.ndarray) -> Affine:
        """A copy of the values in which every gap is positive."""
        gaps, result = self.add_gaps(program, values), program.add(None, values)
        moved = sum((result[slots] for slots in self.slots), Affine(gaps.size, ()))
        program.apply(_squash, gaps, margin, into=[moved, program.total])
        return result

    def measure(self, values: np.ndarray) -> np.ndarray:
        """The gaps at reported values."""
        program = Program(values.shape[-1])
        gaps = self.add_gaps(program, program.inputs)
        return Compiled(program).evaluate(values, gaps)[0]

    def release(self, values: np.ndarray, margin: np.ndarray) -> np.ndarray:
        """Undo `squash`."""
        gaps, values = self.measure(values), values.copy()
        depth = (np.sqrt(4 * margin / np.minimum(gaps, margin) - 3) - 1) / 2
        for slots in self.slots:
            values[..., slots] += np.where(depth == 0, 0, gaps - margin * (1 - depth))
        return values


def find_walls(structure: Structure, unknowns: Unknowns) -> tuple[Wall, ...]:
    """A wall for each linear predictor that has a ceiling and coefficients that can guard it."""
    layout, rows, walls = structure.layout, structure.rows, []
    for par, ceiling in structure.family.ceilings(rows.columns).items():
        link, predictor = structure.spec.dpars[par].link, layout.predictors.get(par)
        bounded = np.flatnonzero(np.isfinite(ceiling))
        if predictor is None or predictor.monotonic or not link.increasing or not bounded.size:
            continue
        if (found := _guards(structure, unknowns, par)) is None:
            continue
        slots, guard = found
        eta = linear_predictor(predictor, rows.designs[par], [block.slots for block in layout.blocks])
        # Of rows with the same predictor, only the one with the lowest ceiling can be the tightest.
        bounded = bounded[np.argsort(ceiling[bounded], kind="stable")]
        kinds = row_kinds([eta, reported(guard)], len(rows))
        tight = bounded[np.unique(kinds[bounded], return_index=True)[1]]
        tight = tight[np.argsort(guard[tight], kind="stable")]
        used, guard = np.unique(guard[tight], return_inverse=True)
        walls.append(Wall(slots[:, used], -eta[tight] + link.forward(ceiling[tight]), guard))
    return tuple(walls)


def _guards(structure: Structure, unknowns: Unknowns, par: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The finest set of coefficients of which each row has exactly one, and each row's."""
    predictor, design = structure.layout.predictors[par], structure.rows.designs[par]
    free, options = unknowns.numbers.slots[unknowns.numbers.kinds[0]], []
    if predictor.centered.size and predictor.centered[0] in free:
        options.append((np.array([predictor.centered, predictor.intercepts]), np.zeros(len(design.matrix), int)))
    cells = range(0) if predictor.centered.size else level_columns(design, predictor.design.indicator)
    if cells and np.isin(predictor.coefs[cells], free).all():
        options.append((predictor.coefs[None, cells], design.matrix[:, cells].argmax(axis=1)))
    for (block, span), spec, term in zip(predictor.groups, predictor.design.groups, design.groups, strict=True):
        if term is not None and spec.coefs[0] == "Intercept":
            options.append((structure.layout.blocks[block].slots[None, :, span.start], term.codes))
    return max(options, key=lambda option: option[0].shape[1], default=None)


def _smaller(a: Any, b: Any) -> list[Any]:
    return [where(a < b, a, b)]


def _squash(gap: Any, margin: Any) -> list[Any]:
    """How far the guard moves, and the log slope of the map, which has two continuous derivatives."""
    is_near = gap < margin
    depth = where(is_near, 1 - gap / margin, 0)
    share = 1 / (1 + depth + depth * depth)
    return [where(is_near, gap - margin * share, 0), pt.log((1 + 2 * depth) * share * share)]
