"""A model's formulas together, and `bf`, `lf` and `nlf`, which make them."""

import math
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any

from distreg.errors import ArgumentError, FormulaError, LimitError
from distreg.formula.deparse import quote
from distreg.formula.expr import Binary, Expr, Name, Unary, error_at, operands
from distreg.formula.parser import parse_expression
from distreg.formula.predictor import linear, nonlinear, parse_linear, parse_nonlinear
from distreg.formula.response import Additions, read_left, write_left
from distreg.formula.terms import Linear, Nonlinear, Term
from distreg.formula.unsupported import OPTIONS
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
        if ("mu" in self.parts or "mu" in self.fixed) and self.main not in (
            _NO_MAIN,
            Linear("", center=False),
        ):
            message = "'mu' is given twice, as the main formula is the one for mu. Keep one."
            raise error_at(targets.get("mu", Name("mu")), message)
        _refuse_cycles({"mu": self.main, **self.parts})

    @property
    def has_main(self) -> bool:
        """False for what `lf` and `nlf` give, until it is added to a `bf`."""
        return bool(self.main.text)

    def __add__(self, other: Formula | str) -> Formula:
        other = other if isinstance(other, Formula) else lf(other)
        if self.has_main and other.has_main:
            raise FormulaError(
                "Both sides of '+' have a main formula, and distreg does not support multivariate models. "
                "Fit one model for each response; add a parameter's formula with lf() or nlf()."
            )
        for name, target in other.targets.items():
            if name in self.parts:
                raise error_at(target, f"{name!r} has two formulas. Keep one.")
        for name in other.fixed:
            if name in self.fixed:
                raise FormulaError(f"{name!r} is fixed twice. Keep one value.")
        return replace(
            other if other.has_main else self,
            parts={**self.parts, **other.parts},
            targets={**self.targets, **other.targets},
            fixed={**self.fixed, **other.fixed},
        )

    def __radd__(self, other: str) -> Formula:
        return (lf(other) if self.has_main else bf(other)) + self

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
                fixed={name: _number(name, value) for name, value in saved["fixed"].items()},
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise FormulaError(f"This is not a saved formula: {reprlib.repr(saved)}.") from error


def bf(*formulas: str | Formula, nl: bool = False, center: bool = True, **fixed: float | str) -> Formula:
    """Specify a model's formulas.

    Parameters
    ----------
    *formulas : str or Formula
        First the main formula, `"response | additions ~ terms"`, or an earlier `bf`. Then a
        linear formula for any other parameter (`"sigma + beta ~ x"` sets both), or an `lf` or `nlf`.
    nl : bool
        Read the main right-hand side as arithmetic on parameters and columns.
    center : bool
        False makes the main intercept an ordinary coefficient, as `0 + Intercept` does.
    **fixed : float or str
        A parameter's value on its natural scale (`bias=0.5`), or its formula (`sigma="~ x"`).

    Examples
    --------
    >>> bf("time | dec(resp) ~ rotate + (1 | person)", "bs + ndt ~ rotate", bias=0.5)
    time | dec(resp) ~ rotate + (1 | person)
    bs ~ rotate
    ndt ~ rotate
    bias = 0.5
    """
    _check_flags(nl=nl, center=center)
    if not formulas:
        raise ArgumentError("bf() needs a formula, such as bf('y ~ x').")
    first, *rest = formulas
    if not isinstance(first, Formula):
        left, right = sides(first)
        response, additions = read_left(left) if left else (None, {})
        first = Formula(response, additions, nonlinear(right) if nl else linear(right))
    main = as_formula(first).main
    if isinstance(main, Linear):
        main = parse_nonlinear(main.text) if nl else replace(main, center=main.center and center)
    check_response(first.response, main)
    return replace(first, main=main) + _parts(tuple(rest), fixed, nl=False, center=True)


def lf(*formulas: str | Formula, center: bool = True, **fixed: float | str) -> Formula:
    """Specify linear formulas for parameters, to add to a `bf`, whose arguments these are.

    Examples
    --------
    >>> bf("y ~ x") + lf("sigma ~ z", center=False)
    y ~ x
    sigma ~ z
    """
    _check_flags(center=center)
    return _parts(formulas, fixed, nl=False, center=center)


def nlf(*formulas: str | Formula, **fixed: float | str) -> Formula:
    """Specify a non-linear formula for a parameter, to add to a `bf`.

    Parameters
    ----------
    *formulas : str or Formula
        First the non-linear formula. As in brms, any that follow it are linear.
    **fixed : float or str
        As for `bf`.

    Examples
    --------
    >>> bf("y ~ x") + nlf("sigma ~ a * exp(b * x)", "a + b ~ 1")
    y ~ x
    sigma ~ a * exp(b * x)
    a ~ 1
    b ~ 1
    """
    if not formulas:
        raise ArgumentError("nlf() needs a formula first, such as nlf('sigma ~ a * exp(b * x)').")
    return _parts(formulas, fixed, nl=True, center=True)


def as_formula(formula: str | Formula) -> Formula:
    """Take a model's formula as text or as a `Formula`, and require its main formula."""
    if not isinstance(formula, Formula):
        return bf(formula)
    if not formula.has_main:
        raise FormulaError(
            "lf() and nlf() give no main formula. Add them to one: bf('y ~ x') + lf('sigma ~ z')."
        )
    return formula


def sides(text: str) -> tuple[Expr | None, Expr]:
    """Parse a formula, and split it at its tilde."""
    if not isinstance(text, str):
        raise ArgumentError(
            f"A formula is a string such as 'y ~ x', or comes from bf(); got {reprlib.repr(text)}. "
            "Pass several formulas as separate arguments of bf(), and a family or prior to brm()."
        )
    match expr := parse_expression(text):
        case Binary("~", left, right):
            return left, right
        case Unary("~", right):
            return None, right
    raise error_at(expr, "A formula needs a '~', as in 'y ~ x'.")


def check_response(response: Expr | None, main: Linear | Nonlinear) -> None:
    """Refuse a response that predicts itself."""
    if response and isinstance(main, Linear) and (term := Term((response,))) in main.terms:
        spot = main.terms[main.terms.index(term)].factors[0]
        raise error_at(spot, "The response cannot be its own predictor. Remove it from the right-hand side.")


def _parts(
    formulas: tuple[str | Formula, ...], keywords: Mapping[str, float | str], *, nl: bool, center: bool
) -> Formula:
    pieces = [
        text if isinstance(text, Formula) else _part(*sides(text), nl=nl and i == 0, center=center)
        for i, text in enumerate(formulas)
    ]
    for name, value in keywords.items():
        if name in OPTIONS:
            raise ArgumentError(f"distreg does not support the argument {name}= here. {OPTIONS[name]}")
        if isinstance(value, str) and "~" in value:
            left, right = sides(value)
            if left and left != Name(name):
                raise error_at(left, f"This formula is passed as {name}=, so write it as '~ ...'.")
            pieces.append(_part(left or Name(name), right, nl=False, center=center))
        else:
            pieces.append(Formula(fixed={name: _number(name, value)}))
    return sum(pieces, Formula())


def _part(left: Expr | None, right: Expr, *, nl: bool, center: bool) -> Formula:
    if left is None:
        raise error_at(right, "Name the parameter that this formula predicts, as in 'sigma ~ x'.")
    targets: dict[str, Name] = {}
    for target in operands(left, "+"):
        if not isinstance(target, Name) or target.name == ".":
            message = "Expected a parameter's name, as in 'sigma ~ x' or 'sigma + beta ~ x'."
            raise error_at(
                target, f"{message} The response's formula comes first, and a link belongs to the family."
            )
        if target.name in targets:
            raise error_at(target, f"{target.name!r} has two formulas. Keep one.")
        targets[target.name] = target
    predictor = nonlinear(right) if nl else linear(right, center=center)
    return Formula(parts=dict.fromkeys(targets, predictor), targets=targets)


def _number(name: str, value: Any) -> float:
    number: Any = value
    if isinstance(value, Real) and not isinstance(value, bool) and abs(number) < math.inf:
        with suppress(OverflowError):
            return float(value)
    message = f"{name}= must be a finite number, or a formula such as '~ x'; got {reprlib.repr(value)}."
    if isinstance(value, str) and value.isidentifier():
        message += (
            " distreg does not support equating parameters by name: give both an nlf() of one parameter."
        )
    raise ArgumentError(message)


def _check_flags(**flags: object) -> None:
    for name, value in flags.items():
        if not isinstance(value, bool):
            raise ArgumentError(f"{name}= must be True or False; got {reprlib.repr(value)}.")


def _refuse_cycles(predictors: Mapping[str, Linear | Nonlinear]) -> None:
    uses = {
        name: {variable.name: variable for variable in predictor.variables()}
        for name, predictor in predictors.items()
        if isinstance(predictor, Nonlinear)
    }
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
