"""A differentiable computation as a list of steps ``w += B f(A w)`` on one workspace ``w``.

`A` and `B` are data, and `f` is a pointwise PyTensor function. So a formula changes only the data,
and the machine code of each `f` serves every model that uses it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from distreg.kernels.affine import Affine, common_size

type Pointwise = Callable[..., Sequence[Any]]

TOTAL = 1
"""The workspace slot of the log density, which is what gets differentiated."""

FIRST_INPUT = 2


@dataclass(frozen=True, eq=False)
class Step:
    """For each of `size` rows, add `function` of the `inputs` to the slots of the `outputs`, by their weights."""

    function: Pointwise
    size: int
    inputs: tuple[Affine, ...]
    outputs: tuple[Affine, ...]
    wrt: tuple[bool, ...]


class Program:
    """Collects steps. Slots start at 0, and no step may add to a slot that an earlier one has read."""

    def __init__(self, n_inputs: int) -> None:
        self.steps: list[Step] = []
        self.segments = [0, TOTAL, FIRST_INPUT]
        self.total = Affine.at(np.array([TOTAL]))
        self.inputs = self.allocate(n_inputs)

    @property
    def size(self) -> int:
        return self.segments[-1]

    def allocate(self, size: int) -> Affine:
        start = self.size
        self.segments.append(start + size)
        return Affine.at(np.arange(start, start + size))

    def apply(
        self,
        function: Pointwise,
        *inputs: Affine | ArrayLike,
        into: Sequence[Affine | None] = (None,),
        wrt: tuple[bool, ...] | None = None,
    ) -> tuple[Affine, ...]:
        """Add a step and return its outputs, of which a None in `into` gets fresh slots.

        An output of size 1 receives the sum over the rows. Setting `wrt` lets a step whose input
        happens to be constant share its kernel with the steps where it is not.
        """
        sources = tuple(Affine.of(value) for value in inputs)
        size = common_size(*(part.size for part in (*sources, *into) if part is not None))
        outputs = tuple(self.allocate(size) if target is None else target for target in into)
        if size:
            wrt = wrt or tuple(not source.is_constant for source in sources)
            self.steps.append(Step(function, size, sources, outputs, wrt))
        return outputs

    def add(self, target: Affine | None, value: Affine | ArrayLike) -> Affine:
        """Add a value to the target's slots, or store it in fresh ones."""
        return self.apply(identity, value, into=[target], wrt=(True,))[0]

    def score(self, value: Affine | ArrayLike) -> None:
        """Add the sum of a vector to the log density."""
        self.add(self.total, value)

    def matmul(self, matrix: np.ndarray, vector: Affine) -> Affine:
        """``matrix @ vector`` in fresh slots, in one pass over the vector: for a wide matrix."""
        result = self.allocate(len(matrix))
        self.add(matrix.T @ result, vector)
        return result


def identity(x: Any) -> list[Any]:
    return [x]
