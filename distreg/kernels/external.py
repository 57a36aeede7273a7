"""Scalar C functions for the operations that have no vector form."""

import ctypes
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pytensor.scalar as ps
from numba.extending import get_cython_function_address

from distreg.kernels.lanes import Value, call
from distreg.kernels.tape import Step

_SCIPY = "scipy.special.cython_special"
_LOCAL = "distreg.local."
_local: dict[str, Any] = {}


def apply(step: Step, arguments: Sequence[Value]) -> Value:
    """Call SciPy's C function for a step, or else what PyTensor's numba backend makes of it."""
    code = arguments[0].code
    name = _scipy_name(step)
    if name is not None:
        code.externals.add(f"{_SCIPY}.{name}")
        return call(f"{_SCIPY}.{name}", arguments, "i32 0")  # Cython's flag to skip dispatch.
    symbol = f"{_LOCAL}{id(step.op)}.{step.output}.{'.'.join(step.takes)}"
    if symbol not in _local:
        _local[symbol] = step.op, _through_numba(step)
    code.externals.add(symbol)
    return call(symbol, arguments)


def is_portable(symbol: str) -> bool:
    """Whether another process can find the symbol too."""
    return not symbol.startswith(_LOCAL)


def address(symbol: str) -> int:
    """Where a function that `apply` called lives in this process."""
    if is_portable(symbol):
        return get_cython_function_address(_SCIPY, symbol.removeprefix(f"{_SCIPY}."))
    return _local[symbol][1].address


def _scipy_name(step: Step) -> str | None:
    path = (getattr(step.op, "nfunc_spec", None) or [""])[0]
    if step.name == "foreign" or not path.startswith("scipy.special."):
        return None
    from scipy.special import cython_special

    signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    wanted = f"double ({'double, ' * len(step.arguments)}int __pyx_skip_dispatch)".encode()
    pattern = re.compile(rf"(__pyx_fuse_[\d_]+)?{path.removeprefix('scipy.special.')}")
    capsules = cython_special.__pyx_capi__.items()
    return next((name for name, c in capsules if pattern.fullmatch(name) and signature_of(c) == wanted), None)


def _through_numba(step: Step) -> Any:
    from pytensor.link.numba.dispatch import numba_funcify

    node = step.op.make_node(*(ps.get_scalar_type(dtype)() for dtype in step.takes))
    casts = ", ".join(f"np.{dtype}(x{i})" for i, dtype in enumerate(step.takes))
    names = ", ".join(f"x{i}" for i in range(len(step.arguments)))
    pick = f"[{step.output}]" if len(node.outputs) > 1 else ""
    with warnings.catch_warnings(action="ignore"):  # PyTensor warns when it falls back on Python.
        scope = {"np": np, "function": numba_funcify(step.op, node=node)}
        exec(f"def scalar({names}): return function({casts}){pick}", scope)
        return numba.cfunc(numba.float64(*[numba.float64] * len(step.arguments)))(scope["scalar"])
