"""From the reported values to anything about a row: predictors, then parameters, then the family.

Fitting, prediction and LOO all come through here.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.design import Design
from distreg.families import Values, Vector
from distreg.formula import Expr, Name, Nonlinear, deparse
from distreg.kernels import special
from distreg.kernels.affine import Affine, shortest
from distreg.kernels.compiled import Compiled
from distreg.kernels.program import FIRST_INPUT, Program
from distreg.model import nonlinear
from distreg.model.layout import Layout, Predictor
from distreg.model.rows import Rows
from distreg.model.specification import Specification

type Key = tuple[str | int, ...]
type Quantity = Callable[[Scope], Sequence[Any]]
type EffectSlots = Sequence[np.ndarray]
"""For each block, a levels x coefficients table of slots, which may go on past the training levels."""


class Scope:
    """One row's inputs as scalar tensors, and the parameters that follow from them."""

    def __init__(self, spec: Specification, inputs: Mapping[Key, TensorVariable]) -> None:
        self.spec, self.family, self._inputs = spec, spec.family, inputs
        self._known: dict[str, Any] = dict(spec.fixed)

    def predictor(self, par: str) -> TensorVariable:
        """A parameter that has a formula, on its link scale."""
        if isinstance(rhs := self.spec.predictors[par], Nonlinear):
            return nonlinear.value(rhs.expr, self._look_up, self.spec.functions)
        eta = self._inputs["eta", par]
        for i in range(sum(key[:2] == ("mo", par) for key in self._inputs)):
            eta = eta + self._inputs["mo", par, i] * self._inputs["steps", par, i]
        return eta

    def parameter(self, par: str) -> Any:
        """A parameter on its natural scale: a tensor, or a float if it is fixed."""
        if par not in self._known:
            if par not in self.spec.predictors:
                self._known[par] = self._inputs["plain", par]
            else:
                eta = self.predictor(par)
                self._known[par] = self.spec.dpars[par].link.inverse(eta) if par in self.spec.dpars else eta
        return self._known[par]

    def values(self) -> Values:
        """What the family's methods take."""
        columns = {str(key[1]): tensor for key, tensor in self._inputs.items() if key[0] == "column"}
        vectors = {
            vector.name: [tensor for key, tensor in self._inputs.items() if key[:2] == ("vector", vector.name)]
            for vector in self.family.vectors
        }
        return columns | vectors | {par: self.parameter(par) for par in self.spec.dpars}

    def _look_up(self, node: Expr) -> TensorVariable | None:
        if (key := ("covariate", deparse(node))) in self._inputs:
            return self._inputs[key]
        spec = self.spec
        if isinstance(node, Name) and any(node.name in names for names in (spec.dpars, spec.predictors, spec.fixed)):
            return special.as_tensor(self.parameter(node.name))
        return None


def log_density(scope: Scope) -> list[TensorVariable]:
    x = scope.values()
    return [scope.family.guard(x, scope.family.log_density(x))]


@dataclass(frozen=True)
class RowFunction:
    """A quantity as a function of scalars. Equal ones share a kernel without being traced again."""

    spec: Specification
    keys: tuple[Key, ...]
    quantity: Quantity

    def __call__(self, *scalars: TensorVariable) -> Sequence[Any]:
        return self.quantity(Scope(self.spec, dict(zip(self.keys, scalars, strict=True))))


@dataclass(frozen=True, eq=False)
class Rowwise:
    """A quantity of each row. Its inputs are affine in the reported values, as a program's own inputs."""

    function: RowFunction
    inputs: tuple[Affine, ...]
    size: int

    @classmethod
    def of(
        cls,
        spec: Specification,
        layout: Layout,
        rows: Rows,
        quantity: Quantity,
        effects: EffectSlots | None = None,
    ) -> Self:
        effects = effects or [block.slots for block in layout.blocks]
        inputs: dict[Key, Affine] = {}
        for par, predictor in layout.predictors.items():
            design = rows.designs[par]
            inputs["eta", par] = linear_predictor(predictor, design, effects)
            for i, ((b, simplex), term) in enumerate(zip(predictor.monotonic, design.monotonic, strict=True)):
                climbed = (term.codes[:, None] > np.arange(simplex.size)) * float(simplex.size)
                inputs["mo", par, i] = reported(b) * (1.0 if term.weight is None else term.weight)
                inputs["steps", par, i] = climbed @ reported(simplex)
        inputs |= {("plain", par): reported(slot) for par, slot in layout.plain.items()}
        for vector in spec.family.vectors:
            for k, slots in enumerate(vector_slots(layout, vector, rows)):
                inputs["vector", vector.name, k] = reported(slots)
        inputs |= {("covariate", text): Affine.of(column) for text, column in rows.covariates.items()}
        inputs |= {("column", name): Affine.of(column) for name, column in rows.columns.items()}
        return cls(RowFunction(spec, tuple(inputs), quantity), tuple(inputs.values()), len(rows))

    def trace(self) -> Sequence[Any]:
        return self.function(*(pt.dscalar() for _ in self.inputs))

    def distinct(self) -> tuple[Self, np.ndarray]:
        """One of each set of rows with equal inputs, and the size of each set.

        They come shuffled: adding to one group's gradient in consecutive rows would stall the processor.
        """
        kinds = row_kinds(self.inputs, self.size)
        counts = np.bincount(kinds)
        chosen = np.empty(counts.size, dtype=int)
        chosen[kinds] = np.arange(self.size)
        order = np.random.default_rng(0).permutation(counts.size)
        chosen = chosen[order]
        return replace(self, inputs=tuple(x[chosen] for x in self.inputs), size=counts.size), counts[order]

    def add_to(self, program: Program, values: Affine, into: Sequence[Affine]) -> None:
        """Append the step, reading the reported values from `values`."""
        is_density = self.function.quantity is log_density  # Shares the kernel that the sampler has compiled.
        wrt = tuple(is_density and key[0] not in ("column", "covariate") for key in self.function.keys)
        program.apply(self.function, *(x.onto(values, FIRST_INPUT) for x in self.inputs), into=into, wrt=wrt)

    def evaluate(self, values: np.ndarray) -> list[np.ndarray]:
        """Each output, of shape (..., rows), at reported values of shape (..., parameters)."""
        program = Program(values.shape[-1])
        outputs = [program.allocate(self.size) for _ in self.trace()]
        self.add_to(program, program.inputs, outputs)
        return Compiled(program).evaluate(values, *outputs)


def reported(slots: int | np.ndarray) -> Affine:
    """These reported values, where they are a program's inputs."""
    return Affine.at(np.atleast_1d(slots) + FIRST_INPUT)


def vector_slots(layout: Layout, vector: Vector, rows: Rows) -> list[np.ndarray]:
    """For each element of a family's vector, its slot in each row, or one slot for all."""
    choices = layout.vectors[vector.name]
    choice = rows.columns[vector.selector].astype(int) if vector.selector else np.zeros(1, dtype=int)
    longest = max(map(len, choices))
    return [np.array([slots[min(k, len(slots) - 1)] for slots in choices])[choice] for k in range(longest)]


def linear_predictor(predictor: Predictor, design: Design, effects: EffectSlots) -> Affine:
    """All of a linear predictor but its monotonic terms."""
    eta = design.matrix @ reported(predictor.coefs)
    if design.offset is not None:
        eta += design.offset
    for (block, span), term in zip(predictor.groups, design.groups, strict=True):
        if term is not None:
            for slots, column in zip(effects[block][:, span].T, term.matrix.T, strict=True):
                eta += reported(slots[term.codes]) * shortest(column)
    for (unpenalized, penalized), smooth in zip(predictor.smooths, design.smooths, strict=True):
        eta += smooth.linear @ reported(unpenalized) + smooth.penalized @ reported(penalized)
    return eta


def row_kinds(vectors: Sequence[Affine], size: int) -> np.ndarray:
    """Number the rows from 0, with one number for rows that are the same in all the vectors."""
    terms = [term for vector in vectors for term in vector.terms]
    kinds = np.zeros(size, dtype=np.int64)
    for array in (*(term.index for term in terms), *(term.weight for term in reversed(terms))):
        if array.size > 1:
            codes, seen = pd.factorize(array, use_na_sentinel=False)
            kinds, seen = pd.factorize(kinds * len(seen) + codes)
            if len(seen) == size:
                break
    return kinds
