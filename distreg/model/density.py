"""The log posterior density as a program: coordinates, then priors, then the likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distreg.kernels.affine import Affine
from distreg.kernels.compiled import Compiled
from distreg.kernels.program import Program
from distreg.model.geometry import Geometry
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.structure import Structure
from distreg.model.unknowns import Unknowns
from distreg.model.walls import find_walls


class Parts:
    """What a model's density has in any geometry. Equal rows are evaluated once, and counted."""

    def __init__(self, structure: Structure) -> None:
        structure.require_outcome()
        self.structure = structure
        self.unknowns = Unknowns(structure)
        self.walls = find_walls(structure, self.unknowns)
        rowwise = Rowwise.of(structure.spec, structure.layout, structure.rows, log_density)
        self._likelihood, self._counts = rowwise.distinct()

    def add_likelihood(self, program: Program, values: Affine) -> None:
        self._likelihood.add_to(program, values, [program.total * self._counts])

    def data_program(self) -> Program:
        """The likelihood and the locations' priors, in plain coordinates: all but the prior of the effects."""
        unknowns, program = self.unknowns, Program(self.unknowns.dim)
        values = program.allocate(len(self.structure.layout.names))
        unknowns.add_constants(program, values)
        unknowns.sds.constrain(program, program.inputs[: unknowns.sds.size], values)
        unknowns.add_locations(program, program.inputs[unknowns.locations], values)
        for strand, span in zip(unknowns.strands, unknowns.effects, strict=True):
            program.add(values[strand.slots], program.inputs[span])
        unknowns.add_priors(program, values)
        self.add_likelihood(program, values)
        return program


@dataclass(frozen=True, eq=False)
class Density:
    """The posterior density in one geometry, with every constant: it integrates to the evidence."""

    parts: Parts
    geometry: Geometry

    @property
    def dim(self) -> int:
        return self.parts.unknowns.dim

    def prior_program(self, *, report: bool) -> tuple[Program, Affine]:
        """The prior density of the coordinates, and the reported values (correlations only with `report`)."""
        unknowns, program = self.parts.unknowns, Program(self.dim)
        values = program.allocate(len(unknowns.layout.names))
        unknowns.add_constants(program, values)
        factors = unknowns.add_spreads(program, self.geometry.add_spreads(program, unknowns), values, report=report)
        unknowns.add_locations(program, self.geometry.add_effects(program, unknowns, factors, values), values)
        for wall, margin in zip(self.parts.walls, self.geometry.margins, strict=True):
            values = wall.squash(program, values, margin)
        unknowns.add_priors(program, values)
        unknowns.add_effect_priors(program, factors, values)
        return program, values

    @cached_property
    def compiled(self) -> Compiled:
        program, values = self.prior_program(report=False)
        self.parts.add_likelihood(program, values)
        return Compiled(program)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """The log density at coordinates of shape (..., dim)."""
        return self.compiled.evaluate(x, Program(0).total)[0][..., 0]

    def values(self, x: np.ndarray) -> np.ndarray:
        """The reported values at coordinates of shape (..., dim)."""
        compiled, values = self._reporter
        return compiled.evaluate(x, values)[0]

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `values`."""
        for wall, margin in reversed(list(zip(self.parts.walls, self.geometry.margins, strict=True))):
            values = wall.release(values, margin)
        return self.geometry.invert(self.parts.structure, self.parts.unknowns, values)

    @cached_property
    def _reporter(self) -> tuple[Compiled, Affine]:
        program, values = self.prior_program(report=True)
        return Compiled(program), values
