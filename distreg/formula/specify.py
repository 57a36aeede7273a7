"""`bf`, `lf` and `nlf`: from what the user writes to a `Formula`."""

import reprlib
from collections.abc import Mapping
from dataclasses import replace

from distreg.errors import ArgumentError, FormulaError
from distreg.formula.expr import Binary, Call, Expr, Name, Unary, error_at, operands
from distreg.formula.formula import Formula, fixed_value, join
from distreg.formula.parser import parse_expression
from distreg.formula.predictor import linear, nonlinear, parse_nonlinear
from distreg.formula.response import read_left
from distreg.formula.terms import Linear, Nonlinear, Term
from distreg.formula.unsupported import OPTIONS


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
        raise FormulaError("lf() and nlf() give no main formula. Add them to one: bf('y ~ x') + lf('sigma ~ z').")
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
        case Call("bf" | "brmsformula" | "lf" | "nlf"):
            raise error_at(expr, "Put only the formulas in quotes: bf('y ~ x', 'sigma ~ z').")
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
            pieces.append(Formula(fixed={name: fixed_value(name, value)}))
    return join(pieces)


def _part(left: Expr | None, right: Expr, *, nl: bool, center: bool) -> Formula:
    if left is None:
        raise error_at(right, "Name the parameter that this formula predicts, as in 'sigma ~ x'.")
    targets: dict[str, Name] = {}
    for target in operands(left, "+"):
        if not isinstance(target, Name) or target.name == ".":
            message = "Expected a parameter's name, as in 'sigma ~ x' or 'sigma + beta ~ x'."
            raise error_at(target, f"{message} The response's formula comes first, and a link belongs to the family.")
        if target.name in targets:
            raise error_at(target, f"{target.name!r} has two formulas. Keep one.")
        targets[target.name] = target
    predictor = nonlinear(right) if nl else linear(right, center=center)
    return Formula(parts=dict.fromkeys(targets, predictor), targets=targets)


def _check_flags(**flags: object) -> None:
    for name, value in flags.items():
        if not isinstance(value, bool):
            raise ArgumentError(f"{name}= must be True or False; got {reprlib.repr(value)}.")
