"""A family's expressions on arrays, for whatever needs their numbers outside a model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from distreg.families.base import Values
from distreg.kernels.pointwise import compile_kernel


def numeric(expression: Callable[[Values], Sequence[Any]], like: Values) -> Callable[[Values], list[np.ndarray]]:
    """A function of arrays that works out `expression`, for values with the names and lists of `like`."""
    lengths = {name: len(value) if isinstance(value, list) else None for name, value in like.items()}

    def pointwise(*scalars: Any) -> list[Any]:
        rest = iter(scalars)
        x = {name: next(rest) if n is None else [next(rest) for _ in range(n)] for name, n in lengths.items()}
        return list(expression(x))

    def flatten(x: Values) -> list[Any]:
        return [item for name, n in lengths.items() for item in ([x[name]] if n is None else x[name])]

    kernel = compile_kernel(pointwise, [False] * len(flatten(like)))
    return lambda x: kernel(*flatten(x))
