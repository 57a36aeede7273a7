"""A model's formulas together, in one record."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any

from distreg.errors import ArgumentError, FormulaError, LimitError
from distreg.formula.deparse import quote
from distreg.formula.expr import Call, Expr, Name, error_at
from distreg.formula.parser import parse_expression
from distreg.formula.predictor import parse_linear, parse_nonlinear
from distreg.formula.response import Additions, read_left, write_left
from distreg.formula.terms import Linear, Nonlinear
from distreg.limits import MAX_FORMULAS

_NO_MAIN = Linear("")


@dataclass(frozen=True, repr=False)
class Formula:
    """The formulas of one model, as `bf`, `lf` and `nlf` give them. Join them with `+`.

    Attributes
    ----------
    response : Expr or None
        None for a one-sided formula. It may be a call to `cbind`.
    additions : mapping
        The arguments that each addition was given, by name: `{"trunc": {"lb": ...}}`.
        `scale` and `sigma` are always a `Literal` that holds a bool.
    main : Linear or Nonlinear
        The right-hand side of the response's formula. See `has_main`.
    parts : mapping of str to Linear or Nonlinear
        The formulas of the other parameters, in the order written.
    targets : mapping of str to Name
        Where each part's name was written, for `error_at`.
    fixed : mapping of str to float
        Parameters held at a value, on their natural scale.
    """

    response: Expr | None = None
    additions: Additions = field(default_factory=dict, hash=False)
    main: Linear | Nonlinear = _NO_MAIN
    parts: Mapping[str, Linear | Nonlinear] = field(default_factory=dict, hash=False)
    targets: Mapping[str, Name] = field(default_factory=dict, compare=False)
    fixed: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if len(self.parts) > MAX_FORMULAS:
            raise LimitError(f"{len(self.parts):,} parameters have a formula; the limit is {MAX_FORMULAS:,}.")
        targets = {name: self.targets.get(name) or Name(name) for name in self.parts}
        object.__setattr__(self, "targets", targets)
        for name, value in self.fixed.items():
            if name in self.parts:
                raise error_at(targets[name], f"{name!r} has a formula and is fixed at {value:g}. Keep one.")
        main_is_empty = isinstance(self.main, Linear) and self.main.is_constant
        if ("mu" in self.parts or "mu" in self.fixed) and not main_is_empty:
            message = "'mu' is given twice, as the main formula is the one for mu. Keep one."
            raise error_at(targets.get("mu", Name("mu")), message)
        _refuse_cycles({"mu": self.main, **self.parts})

    @property
    def has_main(self) -> bool:
        """False for what `lf` and `nlf` give, until it is added to a `bf`."""
        return bool(self.main.text)

    @property
    def left(self) -> Expr:
        """The response, of a formula that is known to have one."""
        assert self.response is not None
        return self.response

    @property
    def left_parts(self) -> tuple[Expr, ...]:
        """The arguments of ``cbind()``, or else the response alone."""
        left = self.left
        return left.args if isinstance(left, Call) and left.name == "cbind" else (left,)

    def __add__(self, other: Formula) -> Formula:
        if not isinstance(other, Formula):
            raise ArgumentError(
                f"Only bf(), lf() and nlf() can be added together; got {reprlib.repr(other)}. "
                "Put a formula's text in lf(), and pass a family or a prior to brm()."
            )
        return join([self, other])

    __radd__ = __add__  # Reached only when the other side is not a Formula.

    def __str__(self) -> str:
        return "\n".join(self._lines())

    __repr__ = __str__

    def _lines(self) -> Iterator[str]:
        if self.has_main:
            left = write_left(self.response, self.additions) if self.response else ""
            yield f"{left} ~ {self.main.text}".lstrip()
        yield from (f"{quote(name)} ~ {part.text}" for name, part in self.parts.items())
        yield from (f"{quote(name)} = {value:.15g}" for name, value in self.fixed.items())

    def to_dict(self) -> dict[str, Any]:
        """The texts and options, as JSON holds them."""
        return {
            "response": write_left(self.response, self.additions) if self.response else None,
            "main": _to_dict(self.main) if self.has_main else None,
            "parts": [{"name": name, **_to_dict(part)} for name, part in self.parts.items()],
            "fixed": dict(self.fixed),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Formula:
        """Read what `to_dict` gave, with the checks that any formula gets."""
        try:
            left = saved["response"]
            response, additions = (None, {}) if left is None else read_left(parse_expression(left))
            return cls(
                response,
                additions,
                _NO_MAIN if saved["main"] is None else _from_dict(saved["main"]),
                {part["name"]: _from_dict(part) for part in saved["parts"]},
                fixed={name: fixed_value(name, value) for name, value in saved["fixed"].items()},
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise FormulaError(f"This is not a saved formula: {reprlib.repr(saved)}.") from error


def join(pieces: Iterable[Formula]) -> Formula:
    """Put pieces together. No two may specify the same thing."""
    first = Formula()
    parts: dict[str, Linear | Nonlinear] = {}
    targets: dict[str, Name] = {}
    fixed: dict[str, float] = {}
    for piece in pieces:
        if piece.has_main:
            if first.has_main:
                raise FormulaError(
                    "There are two main formulas, and distreg does not support multivariate models. "
                    "Fit one model for each response; add a parameter's formula with lf() or nlf()."
                )
            first = piece
        for name, target in piece.targets.items():
            if name in parts:
                raise error_at(target, f"{name!r} has two formulas. Keep one.")
        for name in piece.fixed:
            if name in fixed:
                raise FormulaError(f"{name!r} is fixed twice. Keep one value.")
        parts |= piece.parts
        targets |= piece.targets
        fixed |= piece.fixed
    return replace(first, parts=parts, targets=targets, fixed=fixed)


def fixed_value(name: str, value: Any) -> float:
    """Check the value that a parameter is held at."""
    number: Any = value
    if isinstance(value, Real) and not isinstance(value, bool) and abs(number) < math.inf:
        with suppress(OverflowError):
            return float(value)
    message = f"{name}= must be a finite number, or a formula such as '~ x'; got {reprlib.repr(value)}."
    if isinstance(value, str) and value.isidentifier():
        message += " distreg does not support equating parameters by name: give both an nlf() of one parameter."
    raise ArgumentError(message)


def _refuse_cycles(predictors: Mapping[str, Linear | Nonlinear]) -> None:
    nested = {name: part for name, part in predictors.items() if isinstance(part, Nonlinear)}
    uses = {name: {v.name: v for v in part.variables() if v.name in nested} for name, part in nested.items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"The non-linear formulas are circular: {' -> '.join(cycle)}."
        raise error_at(uses[cycle[-2]][cycle[-1]], f"{message} No parameter may depend on itself.") from None


def _to_dict(predictor: Linear | Nonlinear) -> dict[str, Any]:
    if isinstance(predictor, Nonlinear):
        return {"text": predictor.text, "nl": True}
    return {"text": predictor.text, "nl": False, "center": predictor.center}


def _from_dict(saved: Mapping[str, Any]) -> Linear | Nonlinear:
    if saved["nl"]:
        return parse_nonlinear(saved["text"])
    return parse_linear(saved["text"], center=bool(saved["center"]))
