"""R's `update()` for formulas."""

from dataclasses import replace

from distreg.errors import LimitError
from distreg.formula.algebra import Budget, expand
from distreg.formula.deparse import deparse
from distreg.formula.expr import Binary, Call, Expr, Name, Unary, error_at, fold, variables, walk
from distreg.formula.formula import Formula
from distreg.formula.parser import parse_expression
from distreg.formula.predictor import check_factor, nonlinear, parse_linear
from distreg.formula.response import read_left
from distreg.formula.specify import as_formula, check_response, sides
from distreg.formula.terms import Linear, Nonlinear
from distreg.limits import MAX_TEXT_LENGTH

_DOT = Name(".")


def update_formula(formula: str | Formula, change: str | Formula) -> Formula:
    """Change a formula as R's `update()` does: a dot stands for what was on that side.

    Parameters
    ----------
    formula : str or Formula
    change : str or Formula
        Text changes the main formula, or that of the parameter on its left if that has one, and
        leaves the others. A `Formula` replaces whatever it specifies.

    Examples
    --------
    >>> update_formula("y | weights(w) ~ a * b + (1 | g)", "log(.) ~ . - a:b + x")
    log(y) | weights(w) ~ a + b + (1 | g) + x
    """
    old = as_formula(formula)
    if isinstance(change, Formula):
        return _override(old, change)
    left, right = sides(change)
    if isinstance(left, Name) and left.name in old.parts and left != old.response:
        return replace(old, parts={**old.parts, left.name: _updated(old.parts[left.name], right)})
    response, additions = old.response, old.additions
    if left and _DOT not in variables(left):
        response, additions = read_left(left)
    elif left and response:
        response, more = read_left(_substitute(left, response))
        additions = {**additions, **more}
    elif left and left != _DOT:
        raise error_at(left, "The formula has no response for '.' to stand for. Name one.")
    main = _updated(old.main, right)
    check_response(response, main)
    return replace(old, response=response, additions=additions, main=main)


def _override(old: Formula, new: Formula) -> Formula:
    left = new if new.response else old
    return Formula(
        left.response,
        left.additions,
        new.main if new.has_main else old.main,
        {name: part for name, part in {**old.parts, **new.parts}.items() if name not in new.fixed},
        {**old.targets, **new.targets},
        {name: value for name, value in {**old.fixed, **new.fixed}.items() if name not in new.parts},
    )


def _updated(old: Linear | Nonlinear, change: Expr) -> Linear | Nonlinear:
    if change == _DOT:
        return old
    before = parse_expression(old.text)
    expr = _substitute(change, before)
    if isinstance(old, Nonlinear):
        return nonlinear(parse_expression(nonlinear(expr).text))
    expansion = expand(expr, Budget())
    start = ["0"] * (not expansion.intercept) + ["Intercept"] * (expansion.reserved is not None)
    labels = [":".join(map(_label, term)) for term in expansion.terms]
    # `center=False` carries over; `0 + Intercept` does so only as part of the dot.
    center = old.center or Name("Intercept") in variables(before)
    return parse_linear(" + ".join(start + labels) or "1", center=center)


def _label(factor: Expr) -> str:
    check_factor(factor, in_group=False)  # Once pasted together, `a > b` and `c` would read as `a > b + c`.
    return deparse(factor, exact=True)


def _substitute(expr: Expr, old: Expr) -> Expr:
    """Put `old` in the place of each dot."""
    dots = sum(isinstance(node, Name) and node.name == "." for node in walk(expr))
    if dots * len(deparse(old)) > MAX_TEXT_LENGTH:
        message = f"The updated formula has more than {MAX_TEXT_LENGTH:,} characters, which is the limit."
        raise error_at(expr, message, LimitError)

    def rebuild(node: Expr, below: list[Expr]) -> Expr:
        match node:
            case Name("."):
                return old
            case Unary():
                return replace(node, operand=below[0])
            case Binary():
                return replace(node, left=below[0], right=below[1])
            case Call():
                n = len(node.args)
                return replace(node, args=tuple(below[:n]), kwargs=dict(zip(node.kwargs, below[n:], strict=True)))
        return node

    return fold(expr, rebuild)
