"""A program as a PyTensor graph."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from pytensor.tensor import TensorVariable

from distreg.kernels.affine import Affine
from distreg.kernels.program import Pointwise, Program, identity


class Graph:
    """The workspace after the program has run on `inputs`, with one tensor for each allocation.

    Compile time grows with the number of nodes, so the columns of a dense matrix become one product.
    That is a sum of elementwise products, which needs no BLAS.
    """

    def __init__(self, program: Program, inputs: TensorVariable) -> None:
        self._starts = program.segments
        self._sizes = [stop - start for start, stop in pairwise(program.segments)]
        self._addends: defaultdict[int, list[TensorVariable]] = defaultdict(list, {2: [inputs]})
        for step in program.steps:
            sources = [self.read(source) for source in step.inputs]
            results = sources if step.function is identity else vectorize(step.function, sources)
            for target, result in zip(step.outputs, results, strict=True):
                self._write(target, spread(result, step.size))

    def read(self, vector: Affine) -> TensorVariable:
        """An affine vector as a tensor, of length 1 if all its rows are the same."""
        constants = [term.weight for term in vector.terms if term.is_constant]
        parts: list[TensorVariable] = []
        if constants or not vector.terms:
            parts.append(pt.constant(sum(constants, np.zeros(1))))
        for segment, index, weight in self._pieces(vector):
            picked = self._held(segment)
            if not self._is_whole(segment, index):
                picked = pt.specify_shape(picked[_as_slice(index)], index.shape)
            parts.append(_weigh(picked, weight) if weight.ndim == 1 else (weight * picked).sum(axis=1))
        return pt.add(*parts) if len(parts) > 1 else parts[0]

    def _write(self, target: Affine, result: TensorVariable) -> None:
        for segment, index, weight in self._pieces(target):
            value = _weigh(result, weight) if weight.ndim == 1 else (weight.T * result).sum(axis=1)
            if index.size < value.type.shape[0]:
                value = value.sum(keepdims=True)
            if self._is_whole(segment, index):
                self._addends[segment].append(value)
            else:
                self._addends[segment] = [self._held(segment)[_as_slice(index)].inc(value)]

    def _pieces(self, vector: Affine) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """A segment, places in it, and their weights: a vector, or a matrix of rows x places."""
        columns = defaultdict(list)
        for term in vector.terms:
            if not term.is_constant:
                segment = bisect_right(self._starts, term.index[0]) - 1
                index = term.index.astype(np.int64) - self._starts[segment]
                if index.size == 1:
                    columns[segment].append((index, term.weight))
                else:
                    yield segment, index, term.weight
        for segment, found in columns.items():
            indices, weights = zip(*found, strict=True)
            weight = np.column_stack(np.broadcast_arrays(*weights)) if len(found) > 1 else weights[0]
            yield segment, np.concatenate(indices), weight

    def _held(self, segment: int) -> TensorVariable:
        addends = self._addends[segment]
        if len(addends) != 1:
            addends[:] = [pt.add(*addends) if addends else pt.zeros(self._sizes[segment])]
        return addends[0]

    def _is_whole(self, segment: int, index: np.ndarray) -> bool:
        return index.size == self._sizes[segment] and isinstance(_as_slice(index), slice)


def vectorize(function: Pointwise, inputs: Sequence[TensorVariable]) -> list[TensorVariable]:
    """Apply a function of scalars to every row of its inputs."""
    scalars = [pt.dscalar() for _ in inputs]
    results = [pt.as_tensor(result).astype("float64") for result in function(*scalars)]
    return vectorize_graph(results, dict(zip(scalars, inputs, strict=True)))  # type: ignore[return-value]


def spread(value: TensorVariable, size: int) -> TensorVariable:
    """A tensor that may have one entry for all rows, with one for each."""
    return value if value.type.shape == (size,) else pt.broadcast_to(value, (size,))


def _as_slice(index: np.ndarray) -> slice | np.ndarray:
    return slice(int(index[0]), int(index[-1]) + 1) if (np.diff(index) == 1).all() else index


def _weigh(value: TensorVariable, weight: np.ndarray) -> TensorVariable:
    return value if (weight == 1).all() else value * weight
