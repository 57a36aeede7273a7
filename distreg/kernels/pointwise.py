"""Compile a function of one row's values to a kernel that handles a block of rows."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import scipy
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import ArrayLike

from distreg.kernels import cache, external, machine
from distreg.kernels.lower import ENTRY, lower
from distreg.kernels.tape import Tape, trace

BLOCK = 128
# The most that one call from Python handles: enough to hide the call, and still within the CPU's cache.
_CHUNK_BYTES = 1 << 19
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)

type Pointwise = Callable[..., Any]


@dataclass(frozen=True)
class Kernel:
    """Machine code for the values and the reverse pass of a pointwise function.

    `address` is that of a C function ``void(double *buffer, int64 n)``. With P inputs and M outputs,
    the buffer has ``2 (P + M)`` whole slots of `BLOCK` numbers, of which the first n count:

    ==================  =================================================
    P inputs            read
    M outputs           written
    M output adjoints   read; where one is zero, its output adds nothing
    P input adjoints    written where `wrt` is true
    ==================  =================================================

    If n exceeds `BLOCK`, the further rows are in further buffers, each straight after the last.
    """

    address: int
    n_inputs: int
    n_outputs: int
    wrt: tuple[bool, ...]

    def __call__(self, *arrays: ArrayLike) -> list[np.ndarray]:
        """Broadcast the arrays, and return the outputs, then the `wrt` partials of their sum."""
        inputs, outputs = self.n_inputs, self.n_outputs
        n_slots = 2 * (inputs + outputs)
        results = [*range(inputs, inputs + outputs)]
        results += [inputs + 2 * outputs + i for i, wanted in enumerate(self.wrt) if wanted]
        operands = [np.asarray(array) for array in arrays]
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        found = [np.empty(shape) for _ in results]
        size = int(np.prod(shape))
        n_blocks = max(1, min(-(-size // BLOCK), _CHUNK_BYTES // (8 * BLOCK * max(n_slots, 1))))
        buffer = np.zeros((n_blocks, n_slots, BLOCK))
        buffer[:, inputs + outputs : inputs + 2 * outputs] = 1
        run, pointer = _SIGNATURE(self.address), buffer.ctypes.data
        with np.nditer(  # type: ignore[call-overload]
            [*operands, *found],
            flags=["external_loop", "buffered", "zerosize_ok"],
            op_flags=[["readonly"]] * inputs + [["writeonly"]] * len(found),
            op_dtypes=[np.float64] * (inputs + len(found)),
            order="C",
            buffersize=n_blocks * BLOCK,
        ) as chunks:
            for chunk in chunks:
                columns = chunk if isinstance(chunk, tuple) else (chunk,)
                whole, rest = divmod(len(columns[0]), BLOCK)
                edge = whole * BLOCK
                for slot, column in enumerate(columns[:inputs]):
                    buffer[:whole, slot] = column[:edge].reshape(whole, BLOCK)
                    if rest:
                        buffer[whole, slot, :rest] = column[edge:]
                run(pointer, edge + rest)
                for slot, column in zip(results, columns[inputs:], strict=True):
                    column[:edge].reshape(whole, BLOCK)[:] = buffer[:whole, slot]
                    if rest:
                        column[edge:] = buffer[whole, slot, :rest]
        return found


_kernels: dict[tuple[Tape, tuple[bool, ...]], Kernel] = {}


def compile_kernel(fn: Pointwise, wrt: Sequence[bool]) -> Kernel:
    """Compile a pointwise function, or find it in memory or on disk.

    All arithmetic is in float64. A branch of ``switch``, ``maximum``, ``minimum`` or ``clip`` that
    is not taken adds nothing to the derivatives, even where it is infinite or NaN.

    Parameters
    ----------
    fn
        Takes ``len(wrt)`` PyTensor scalars, and returns a list of scalars or floats.
    wrt
        For each input, whether its adjoint is wanted.

    Raises
    ------
    FormulaError
        If the function is not elementwise, or lacks a wanted derivative.
    """
    wanted = tuple(map(bool, wrt))
    # LLVM, which numba shares, is not safe on threads, and nor are PyTensor's global settings.
    with global_compiler_lock:
        tape = trace(fn, len(wanted))
        kernel = _kernels.get((tape, wanted))
        if kernel is None:
            code, symbols = _object_code(tape, wanted)
            address = machine.link(code, ENTRY, {symbol: external.address(symbol) for symbol in symbols})
            kernel = _kernels[tape, wanted] = Kernel(address, len(wanted), len(tape.outputs), wanted)
    return kernel


def _object_code(tape: Tape, wrt: tuple[bool, ...]) -> tuple[bytes, list[str]]:
    key = cache.cache_key(tape, wrt, pytensor.__version__, scipy.__version__)
    if saved := cache.load(key):
        return saved
    text, symbols = lower(tape, wrt, BLOCK, machine.vector_width())
    compiled = machine.assemble(text), symbols
    if all(map(external.is_portable, symbols)):
        cache.store(key, compiled)
    return compiled


def evaluate(fn: Pointwise, *arrays: ArrayLike) -> list[np.ndarray]:
    """Apply a pointwise function to arrays, which broadcast together.

    Examples
    --------
    >>> evaluate(lambda x, y: [x + y, x * y], [1, 2], 3)
    [array([4., 5.]), array([3., 6.])]
    """
    return compile_kernel(fn, (False,) * len(arrays))(*arrays)


def differentiate(
    fn: Pointwise, *arrays: ArrayLike, wrt: Sequence[bool] | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The value of a pointwise function with one output, and its partial derivatives.

    There is one partial for each input, or for each where `wrt` is true, in the broadcast shape.

    Examples
    --------
    >>> differentiate(lambda x, y: [x * y], [1, 2], 3)
    (array([3., 6.]), [array([3., 3.]), array([1., 2.])])
    """
    kernel = compile_kernel(fn, (True,) * len(arrays) if wrt is None else wrt)
    if (kernel.n_inputs, kernel.n_outputs) != (len(arrays), 1):
        raise ValueError("differentiate takes a function with one output, and one wrt flag for each array.")
    value, *partials = kernel(*arrays)
    return value, partials
