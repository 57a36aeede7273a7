"""A program laid out as the table that the driver reads, and callable from Python."""

import ctypes
from functools import lru_cache

import numpy as np

from distreg.kernels import driver
from distreg.kernels.affine import Affine, Term
from distreg.kernels.cache import cached_cfunc
from distreg.kernels.pointwise import BLOCK, compile_kernel
from distreg.kernels.program import TOTAL, Program, Step

_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * 4)

_kernel = lru_cache(maxsize=256)(compile_kernel)


class Compiled:
    """Runs a program without the GIL. It holds no state between calls, so threads can share it."""

    def __init__(self, program: Program) -> None:
        self.dim = program.inputs.size
        self.address: int = cached_cfunc(driver.run, driver.SIGNATURE).address
        self._call = _CALL(self.address)
        self._size = program.size
        self._alive: list[object] = []  # What the table's addresses point to.
        self._blocks: dict[float, np.ndarray] = {}
        steps = [self._step(step) for step in program.steps]
        offsets = driver.STEP_OFFSETS + len(steps) + np.cumsum([0, *map(len, steps)])[:-1]
        buffer = max((2 * (len(step.inputs) + len(step.outputs)) for step in program.steps), default=0)
        header = [len(steps), program.size, buffer, *offsets]
        self.table = np.array(header + [entry for step in steps for entry in step], dtype=np.int64)

    def gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density at one point, and its gradient."""
        x, slope, value = (
            np.ascontiguousarray(x, dtype=float).reshape(self.dim),
            np.empty(self.dim),
            np.empty(1),
        )
        self._call(self.dim, x.ctypes.data, slope.ctypes.data, value.ctypes.data, self.table.ctypes.data)
        return float(value[0]), slope

    def evaluate(self, x: np.ndarray, *outputs: Affine) -> list[np.ndarray]:
        """Stored vectors of the program at points of shape (..., dim), each of shape (..., size)."""
        batch = x.shape[:-1]
        points = np.ascontiguousarray(x, dtype=float).reshape(int(np.prod(batch)), self.dim)
        space, value = np.empty(self._size), np.empty(1)
        results = [np.empty((len(points), output.size)) for output in outputs]
        views = [space[output.terms[0].index[0] :][: output.size] if output.size else space[:0] for output in outputs]
        first, rest = points.ctypes.data, (space.ctypes.data, value.ctypes.data, self.table.ctypes.data)
        for i in range(len(points)):
            self._call(~self.dim, first + 8 * self.dim * i, *rest)
            for result, view in zip(results, views, strict=True):
                result[i] = view
        return [result.reshape(*batch, result.shape[1]) for result in results]

    def _step(self, step: Step) -> list[int]:
        kernel = _kernel(step.function, step.wrt)
        self._alive.append(kernel)
        reads, writes = (
            [self._term(slot, term) for slot, vector in enumerate(side) for term in vector.terms]
            for side in (step.inputs, step.outputs)
        )
        is_last = all(term.index[0] == TOTAL for output in step.outputs for term in output.terms)
        head = [
            kernel.address,
            step.size,
            len(step.inputs),
            len(step.outputs),
            len(reads),
            len(writes),
            is_last,
        ]
        return head + [entry for term in reads + writes for entry in term]

    def _term(self, slot: int, term: Term) -> list[int]:
        index = term.index
        if index.size == 1:
            kind, where = driver.SHARED, int(index[0])
        elif index[-1] - index[0] == index.size - 1 and (np.diff(index) == 1).all():
            kind, where = driver.CONSECUTIVE, int(index[0])
        else:
            kind, where = driver.INDEXED, self._pin(np.ascontiguousarray(index, dtype=np.int32))
        if term.weight.size > 1:
            return [slot, kind, where, self._pin(np.ascontiguousarray(term.weight, dtype=float)), 1]
        weight = float(term.weight[0])
        if weight not in self._blocks:
            self._blocks[weight] = np.full(BLOCK, weight)
        return [slot, kind, where, self._pin(self._blocks[weight]), 0]

    def _pin(self, array: np.ndarray) -> int:
        self._alive.append(array)
        return array.ctypes.data
