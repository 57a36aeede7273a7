"""A prior distribution with its arguments, and how it is read from text."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from distreg.errors import FormulaError, PriorError, suggestion
from distreg.formula import Binary, Call, Expr, Literal, Name, Unary, error_at, fold, parse_expression
from distreg.priors.catalog import ALIASES, SCALARS, SIGNATURES, TAKES_VECTOR, Kind

# Within these, no product of arguments in a density overflows or vanishes.
_SMALLEST, _LARGEST = 1e-75, 1e75

_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    **{name: getattr(math, name) for name in ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt")},
    **dict.fromkeys(("logit", "qlogis"), lambda p: math.log(p / (1 - p))),
    **dict.fromkeys(("inv_logit", "plogis"), lambda x: 1 / (1 + math.exp(-x))),
    "abs": abs,
}


@dataclass(frozen=True)
class Distribution:
    """One of Stan's distributions, `constant` or `flat`, with checked arguments.

    A vector argument, as of `dirichlet`, is spread over `args`.
    """

    name: str
    args: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", ALIASES.get(self.name, self.name))
        object.__setattr__(self, "args", tuple(map(float, self.args)))
        if self.name not in SIGNATURES:
            raise PriorError(f"There is no distribution '{self.name}'. {suggestion(self.name, SIGNATURES)}")
        signature = SIGNATURES[self.name]
        if self.name in TAKES_VECTOR and self.args:
            signature = signature * len(self.args)
        if len(signature) != len(self.args):
            raise PriorError(f"{self} has the wrong number of arguments. Write {_usage(self.name)}.")
        for parameter, value in zip(signature, self.args, strict=True):
            if need := _unmet(parameter, value):
                raise PriorError(
                    f"In {self}, {parameter.rstrip('+%')} is {number_text(value)}, but must be {need}. "
                    f"The arguments are {_usage(self.name)}."
                )
        if self.name == "uniform" and self.args[0] >= self.args[1]:
            raise PriorError(f"In {self}, the lower end must come first and be below the upper end.")

    def __str__(self) -> str:
        args = ", ".join(map(number_text, self.args))
        is_vector = self.name in TAKES_VECTOR and len(self.args) > 1
        return f"{self.name}(c({args}))" if is_vector else f"{self.name}({args})"

    @property
    def is_constant(self) -> bool:
        return self.name == "constant"

    @property
    def is_flat(self) -> bool:
        return self.name == "flat"

    @property
    def support(self) -> tuple[float, float]:
        """The range of a scalar distribution; the whole line for the others."""
        return SCALARS[self.name].support(*self.args) if self.name in SCALARS else (-math.inf, math.inf)

    @property
    def log_constant(self) -> float:
        """What `log_density` leaves out; 0 for flat, constant, dirichlet and lkj, which have none."""
        return float(SCALARS[self.name].log_constant(*self.args)) if self.name in SCALARS else 0.0

    def suits(self, kind: Kind) -> bool:
        """Whether this can be the prior of a number, a simplex or a correlation matrix."""
        own = {"dirichlet": "simplex", "lkj": "correlation"}.get(self.name, "real")
        return self.is_constant or self.is_flat or own == kind


def number_text(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def _usage(name: str) -> str:
    return f"{name}({', '.join(parameter.rstrip('+%') for parameter in SIGNATURES[name])})"


def _unmet(parameter: str, value: float) -> str:
    if not abs(value) <= _LARGEST:
        return f"finite, and at most {_LARGEST} in size"
    if parameter.endswith("%") and not _SMALLEST <= value < 1:
        return "between 0 and 1"
    if parameter.endswith("+") and value < _SMALLEST:
        return "positive" if value <= 0 else f"at least {_SMALLEST}"
    return ""


@lru_cache(maxsize=1024)
def parse_distribution(text: str) -> Distribution:
    """Read a prior such as ``"normal(log(0.5), 1/3)"``. Empty text means ``flat()``.

    Examples
    --------
    >>> parse_distribution("student_t(3, 0, 5/2)")
    Distribution(name='student_t', args=(3.0, 0.0, 2.5))
    """
    if not text.strip():
        return Distribution("flat")
    try:
        call = parse_expression(text)
    except FormulaError as error:
        raise PriorError(f"This prior cannot be read. {error}") from None
    if not isinstance(call, Call):
        raise error_at(call, "A prior is one distribution with its arguments, as in normal(0, 1).", PriorError)
    args = _positional(call)
    if call.name in TAKES_VECTOR and len(args) == 1 and isinstance(args[0], Call) and args[0].name == "c":
        args = _positional(args[0])
    elif call.name in TAKES_VECTOR and len(args) > 1:
        raise error_at(call, f"{call.name}() takes one number, or a vector written as c(1, 2, 3).", PriorError)
    return Distribution(call.name, tuple(fold(arg, _value) for arg in args))


def _positional(call: Call) -> tuple[Expr, ...]:
    if call.kwargs:
        raise error_at(call, "A prior's arguments go by position, as in Stan. Remove their names.", PriorError)
    return tuple(call.args)


def _value(expr: Expr, operands: list[float]) -> float:
    """One step of constant arithmetic."""
    match expr:
        case Literal(value=float() as value):
            return value
        case Name(name="pi") | Call(name="pi") if not operands:
            return math.pi
        case Unary(op="-" | "+"):
            return -operands[0] if expr.op == "-" else operands[0]
        case Binary() if expr.op in _OPERATORS:
            return _apply(expr, _OPERATORS[expr.op], *operands)
        case Call() if expr.name in _FUNCTIONS and len(_positional(expr)) == 1:
            return _apply(expr, _FUNCTIONS[expr.name], *operands)
    message = (
        "A prior's arguments are numbers, joined by + - * / ^ or passed singly to "
        f"{', '.join(_FUNCTIONS)}. To use a Python variable, write an f-string."
    )
    raise error_at(expr, message, PriorError)


def _apply(expr: Expr, function: Callable[..., float], *args: float) -> float:
    try:
        return function(*args)
    except ArithmeticError, ValueError:
        raise error_at(expr, "This has no finite value. Give the prior a finite number.", PriorError) from None
