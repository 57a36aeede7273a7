"""The one piece of machine code that runs every program, forwards and backwards.

It works through a table of addresses (see `compiled.py`), a block of rows at a time, so that what
passes between the linear maps and a kernel stays in the processor's first cache.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from distreg.kernels.affine import ONE
from distreg.kernels.pointwise import BLOCK
from distreg.kernels.program import FIRST_INPUT, TOTAL

# A table starts with a header. Then come the steps, each followed by its input terms and output terms.
N_STEPS, WORKSPACE, BUFFER, STEP_OFFSETS = range(4)
KERNEL, ROWS, N_INPUTS, N_OUTPUTS, N_INPUT_TERMS, N_OUTPUT_TERMS, IS_LAST, STEP_WIDTH = range(8)
SLOT, KIND, INDEX, WEIGHT, WEIGHT_STRIDE, TERM_WIDTH = range(6)
SHARED, CONSECUTIVE, INDEXED = range(3)

DOUBLES = types.CPointer(types.float64)
TABLE = types.CPointer(types.int64)
SIGNATURE = types.int64(types.int64, DOUBLES, DOUBLES, DOUBLES, TABLE)
"""nutpie's signature of a log density."""

_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_helper = numba.njit(error_model="numpy", fastmath={"reassoc", "contract"}, **_UNWRAPPED)


def _pointer_cast(pointer: Any) -> Any:
    def typer(context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(pointer))

        return pointer(types.int64), emit

    return intrinsic(typer)


_doubles = _pointer_cast(DOUBLES)
_indices = _pointer_cast(types.CPointer(types.int32))


def _kernel_call(context: Any, kernel: Any, buffer: Any, rows: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [args[1].type, args[2].type])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.void(types.int64, DOUBLES, types.int64), emit


_call: Any = intrinsic(_kernel_call)


@_helper
def _transfer(table: Any, at: int, count: int, space: int, slots: int, start: int, n: int, mode: int) -> None:
    """Apply `count` terms to `n` rows: from the space to the slots (mode 0), or transposed (mode 1)."""
    for term in range(at, at + count * TERM_WIDTH, TERM_WIDTH):
        slot = _doubles(slots + 8 * BLOCK * table[term + SLOT])
        weight = _doubles(table[term + WEIGHT] + 8 * start * table[term + WEIGHT_STRIDE])
        kind, where = table[term + KIND], table[term + INDEX]
        if kind == INDEXED:
            w, index = _doubles(space), _indices(where + 4 * start)
            if mode == 0:
                for i in range(n):
                    slot[i] += weight[i] * w[index[i]]
            else:
                for i in range(n):
                    w[index[i]] += weight[i] * slot[i]
        elif kind == CONSECUTIVE:
            w = _doubles(space + 8 * (where + start))
            source, target = (w, slot) if mode == 0 else (slot, w)
            for i in range(n):
                target[i] += weight[i] * source[i]
        elif mode == 0:
            value = _doubles(space)[where]
            for i in range(n):
                slot[i] += weight[i] * value
        elif where != ONE:
            total = 0.0
            for i in range(n):
                total += weight[i] * slot[i]
            _doubles(space)[where] += total


@_helper
def _clear(slots: int, count: int, n: int) -> None:
    for s in range(count):
        slot = _doubles(slots + 8 * BLOCK * s)
        for i in range(n):
            slot[i] = 0.0


def run(dim: int, x: Any, out: Any, result: Any, table: Any) -> int:
    """Run a program on the `dim` inputs `x`.

    With `dim` positive, as nutpie calls it, store the log density in `result` and its gradient in `out`,
    and return 0 if they are finite. With ``~dim`` in its place, store the whole workspace in `out`.
    """
    backward = dim >= 0
    dim = dim if backward else ~dim
    size, n_steps = table[WORKSPACE], table[N_STEPS]
    memory = np.empty(2 * size + table[BUFFER] * BLOCK + 8)
    base = np.int64(memory.ctypes.data)
    buffer = (base + 63) & ~63
    values = buffer + 8 * BLOCK * table[BUFFER]
    adjoints = values + 8 * size
    w, gather, scatter, single = _doubles(values), np.int64(0), np.int64(1), np.int64(1)
    _clear(values, single, 2 * size)
    w[ONE] = 1.0
    w[size + TOTAL] = 1.0
    for i in range(dim):
        w[FIRST_INPUT + i] = x[i]

    for turn in range(2 * n_steps if backward else n_steps):
        returning = turn >= n_steps
        step = table[STEP_OFFSETS + (2 * n_steps - 1 - turn if returning else turn)]
        # A step that feeds only the log density needs one visit, on the way back.
        once = backward and table[step + IS_LAST] != 0
        if once and not returning:
            continue
        n_in, n_out = table[step + N_INPUTS], table[step + N_OUTPUTS]
        reads, writes = table[step + N_INPUT_TERMS], table[step + N_OUTPUT_TERMS]
        inputs = step + STEP_WIDTH
        outputs = inputs + reads * TERM_WIDTH
        results = buffer + 8 * BLOCK * n_in
        seeds = results + 8 * BLOCK * n_out
        for start in range(0, table[step + ROWS], BLOCK):
            n = min(BLOCK, table[step + ROWS] - start)
            _clear(buffer, n_in, n)
            _transfer(table, inputs, reads, values, buffer, start, n, gather)
            _clear(seeds, n_out, n)
            if returning:
                _transfer(table, outputs, writes, adjoints, seeds, start, n, gather)
            _call(table[step + KERNEL], _doubles(buffer), n)
            if once or not returning:
                _transfer(table, outputs, writes, values, results, start, n, scatter)
            if returning:
                _transfer(table, inputs, reads, adjoints, seeds + 8 * BLOCK * n_out, start, n, scatter)

    result[0] = w[TOTAL]
    first, count = (size + FIRST_INPUT, dim) if backward else (0, size)
    finite = abs(w[TOTAL]) < np.inf
    for i in range(count):
        out[i] = w[first + i]
        finite &= abs(out[i]) < np.inf
    memory[0] = 0.0  # The last use of the array, which keeps its memory alive up to here.
    return 0 if finite else 1
