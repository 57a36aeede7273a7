"""A program as a PyTensor graph."""

from bisect import bisect_right
from itertools import pairwise

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from pytensor.tensor import TensorVariable

from distreg.kernels.affine import Affine, Term
from distreg.kernels.program import Pointwise, Program


class Graph:
    """The workspace after the program has run on `inputs`, with one tensor for each allocation."""

    def __init__(self, program: Program, inputs: TensorVariable) -> None:
        self._starts = program.segments
        self._sizes = [stop - start for start, stop in pairwise(program.segments)]
        self._segments: list[TensorVariable | None] = [pt.ones(1), None, inputs]
        self._segments += [None] * (len(self._sizes) - 3)
        for step in program.steps:
            results = vectorize(step.function, [self.read(source) for source in step.inputs])
            for target, result in zip(step.outputs, results, strict=True):
                for term in target.terms:
                    self._write(term, pt.broadcast_to(_weigh(result, term), (step.size,)), step.size)

    def read(self, vector: Affine) -> TensorVariable:
        """An affine vector as a tensor, of length 1 if all its rows are the same."""
        parts = [
            pt.constant(term.weight) if term.is_constant else _weigh(self._gather(term), term)
            for term in vector.terms
        ]
        return pt.add(*parts) if len(parts) > 1 else parts[0] if parts else pt.zeros(1)

    def _locate(self, term: Term) -> tuple[int, TensorVariable, slice | np.ndarray]:
        segment = bisect_right(self._starts, term.index[0]) - 1
        index = term.index - self._starts[segment]
        held = self._segments[segment]
        held = pt.zeros(self._sizes[segment]) if held is None else held
        return (
            segment,
            held,
            slice(int(index[0]), int(index[-1]) + 1) if (np.diff(index) == 1).all() else index,
        )

    def _gather(self, term: Term) -> TensorVariable:
        _, held, index = self._locate(term)
        return held[index]

    def _write(self, term: Term, value: TensorVariable, size: int) -> None:
        segment, held, index = self._locate(term)
        value = value.sum(keepdims=True) if term.index.size < size else value
        if isinstance(index, slice) and term.index.size == self._sizes[segment]:
            self._segments[segment] = value if self._segments[segment] is None else held + value
        else:
            self._segments[segment] = held[index].inc(value)


def vectorize(function: Pointwise, inputs: list[TensorVariable]) -> list[TensorVariable]:
    """Apply a function of scalars to every row of its inputs."""
    scalars = [pt.dscalar() for _ in inputs]
    results = [pt.as_tensor(result).astype("float64") for result in function(*scalars)]
    return vectorize_graph(results, dict(zip(scalars, inputs, strict=True)))


def _weigh(value: TensorVariable, term: Term) -> TensorVariable:
    return value if (term.weight == 1).all() else value * term.weight
