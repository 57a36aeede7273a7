"""The value and the derivatives of each common scalar operation, under the tape's names."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

from distreg.kernels import vecmath as vm
from distreg.kernels.lanes import BITS, MASK, REAL, Operand, Value, call, intrinsic, select


def _fold(function: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda *values: functools.reduce(function, values)


def _bitwise(function: Callable[..., Value]) -> Callable[..., Value]:
    def apply(*values: Value) -> Value:
        if all(value.kind == MASK for value in values):
            return function(*values)
        return function(*(value.real().convert("fptosi", BITS) for value in values)).convert("sitofp", REAL)

    return apply


def _sign(x: Value) -> Value:
    return select(x > 0.0, 1.0, select(x < 0.0, -1.0, x))


def _remainder(x: Value, y: Value) -> Value:
    rest = call("fmod", [x, y])
    return select(rest.differs(0.0) & ((rest < 0.0) ^ (y < 0.0)), rest + y, rest)


def _floor_divide(x: Value, y: Value) -> Value:
    return select(y.equals(0.0), x / y, intrinsic("rint", (x - _remainder(x, y)) / y))


def _power_slopes(out: Value, x: Value, y: Value) -> Sequence[Operand]:
    less = y - 1.0 if y.number is None else y.like(y.number - 1)
    return select(y.equals(0.0), 0.0, y * vm.power(x, less)), select(x.equals(0.0), 0.0, out * vm.log(x))


def _product_slopes(factors: tuple[Value, ...]) -> Sequence[Operand]:
    others = [factors[:i] + factors[i + 1 :] for i in range(len(factors))]
    return [functools.reduce(operator.mul, rest) if rest else 1.0 for rest in others]


def _from_c(name: str) -> Callable[..., Value]:
    return lambda *values: call(name, values)


# These take truth values as they are. All the others take reals.
LOGIC: dict[str, Callable[..., Value]] = {
    "switch": lambda condition, yes, no: select(condition.mask(), yes.real(), no.real()),
    "and": _bitwise(_fold(operator.and_)),
    "or": _bitwise(_fold(operator.or_)),
    "xor": _bitwise(_fold(operator.xor)),
    "invert": _bitwise(operator.invert),
    "identity": lambda x: x,
    "detach": lambda x: x,
    "cast": lambda x: x,
    "second": lambda _, x: x,
}

VALUES: dict[str, Callable[..., Value]] = {
    "add": _fold(operator.add),
    "mul": _fold(operator.mul),
    "sub": operator.sub,
    "truediv": operator.truediv,
    "intdiv": _floor_divide,
    "mod": _remainder,
    "neg": operator.neg,
    "abs": abs,
    "sign": _sign,
    "reciprocal": lambda x: 1.0 / x,
    "sqr": lambda x: x * x,
    "sqrt": vm.sqrt,
    "pow": vm.power,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq": Value.equals,
    "neq": Value.differs,
    "isnan": lambda x: x.differs(x),
    "isinf": lambda x: abs(x).equals(math.inf),
    "maximum": _fold(lambda x, y: select((x >= y) | x.differs(x), x, y)),
    "minimum": _fold(lambda x, y: select((x <= y) | x.differs(x), x, y)),
    "clip": lambda x, low, high: select(x < low, low, select(x > high, high, x)),
    "floor": vm.floor,
    "ceil": functools.partial(intrinsic, "ceil"),
    "trunc": functools.partial(intrinsic, "trunc"),
    "roundhalftoeven": functools.partial(intrinsic, "rint"),
    "roundhalfawayfromzero": functools.partial(intrinsic, "round"),
    "exp": vm.exp,
    "exp2": lambda x: vm.power(x.like(2.0), x),
    "expm1": vm.expm1,
    "log": vm.log,
    "log1p": vm.log1p,
    "sigmoid": vm.sigmoid,
    "softplus": vm.softplus,
    "log1mexp": vm.log1mexp,
    "sin": vm.sin,
    "cos": vm.cos,
    "tan": lambda x: vm.sin(x) / vm.cos(x),
    "tanh": vm.tanh,
    "erf": vm.erf,
    "erfc": vm.erfc,
    "erfcx": vm.erfcx,
    "gammaln": vm.gammaln,
    "psi": vm.digamma,
    "trigamma": vm.trigamma,
    **{name: _from_c(name) for name in ("sinh", "cosh", "log2", "log10")},
    **{f"arc{name}": _from_c(f"a{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}

# From the result and the arguments to the partial derivatives. Several of PyTensor's own lose every
# digit in a tail, as 1 - tanh(x)**2 does. Operations that are not here use PyTensor's.
SLOPES: dict[str, Callable[..., Sequence[Operand]]] = {
    "pow": _power_slopes,
    "add": lambda out, *terms: [1.0] * len(terms),
    "mul": lambda out, *factors: _product_slopes(factors),
    "sub": lambda out, x, y: [1.0, -1.0],
    "truediv": lambda out, x, y: [1.0 / y, -out * (1.0 / y)],
    "neg": lambda out, x: [-1.0],
    "abs": lambda out, x: [_sign(x)],
    "reciprocal": lambda out, x: [-out * out],
    "sqr": lambda out, x: [2.0 * x],
    "sqrt": lambda out, x: [0.5 / out],
    "exp": lambda out, x: [out],
    "expm1": lambda out, x: [vm.exp(x)],
    "log": lambda out, x: [1.0 / x],
    "log1p": lambda out, x: [1.0 / (x + 1.0)],
    "sigmoid": lambda out, x: [vm.sigmoid_slope(x)],
    "softplus": lambda out, x: [vm.sigmoid(x)],
    "log1mexp": lambda out, x: [-vm.exp(x) / abs(vm.expm1(x))],
    "sin": lambda out, x: [vm.cos(x)],
    "cos": lambda out, x: [-vm.sin(x)],
    "tanh": lambda out, x: [4.0 * vm.sigmoid_slope(2.0 * x)],
    "erf": lambda out, x: [vm.erf_slope(x)],
    "erfc": lambda out, x: [-vm.erf_slope(x)],
    "erfcx": lambda out, x: [vm.erfcx_slope(x)],
    "gammaln": lambda out, x: [vm.digamma(x)],
    "psi": lambda out, x: [vm.trigamma(x)],
}


def _first_equal(out: Value, *values: Value) -> list[Value]:
    taken = [values[0].equals(out) | out.differs(out)]
    for value in values[1:]:
        taken.append(value.equals(out) & ~functools.reduce(operator.or_, taken))
    return taken


# Operations that pass one argument on: for each argument, the lanes where it is the one.
CHOICES: dict[str, Callable[..., Sequence[Value | bool]]] = {
    "switch": lambda out, condition, yes, no: [False, condition.mask(), ~condition.mask()],
    "maximum": lambda out, *values: _first_equal(out, *(value.real() for value in values)),
    "minimum": lambda out, *values: _first_equal(out, *(value.real() for value in values)),
    "clip": lambda out, *values: _first_equal(out, *(value.real() for value in values)),
    "identity": lambda out, x: [True],
    "cast": lambda out, x: [True],
    "second": lambda out, _, x: [False, True],
}

FLAT = {"detach", "sign", "floor", "ceil", "trunc", "roundhalftoeven", "roundhalfawayfromzero", "intdiv"}
