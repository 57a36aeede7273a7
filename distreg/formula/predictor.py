"""A right-hand side, sorted into the records of `terms`."""

from collections.abc import Iterable

from distreg.formula.algebra import ARITHMETIC, Budget, check_count, expand
from distreg.formula.arguments import ADDITIONS, bind_arguments
from distreg.formula.deparse import deparse
from distreg.formula.expr import Binary, Call, Expr, Literal, Name, Unary, chain, error_at, walk
from distreg.formula.parser import parse_expression
from distreg.formula.specials import BARS, group_terms, kind_of, monotonic_term, smooth_term, split_bar
from distreg.formula.terms import GroupTerm, Linear, Nonlinear, Term
from distreg.formula.tokens import check_length
from distreg.formula.unsupported import refuse_unsupported

_ALONE = {
    "group": "A group term cannot be in an interaction. For a slope that varies by group write (1 + x | g).",
    "s": "A smooth cannot be in an interaction. Write s(x, by = f) or s(x, z).",
    "offset": "An offset cannot be in an interaction. Write offset(x * z) for a product.",
}


def parse_linear(text: str, *, center: bool = True) -> Linear:
    """Read the right-hand side of a linear formula.

    Examples
    --------
    >>> [term.label for term in parse_linear("a * b + (1 | g)").terms]
    ['a', 'b', 'a:b']
    """
    return linear(parse_expression(text), center=center)


def parse_nonlinear(text: str) -> Nonlinear:
    """Read the right-hand side of a non-linear formula."""
    return nonlinear(parse_expression(text))


def linear(expr: Expr, *, center: bool = True) -> Linear:
    """Expand a right-hand side that is already parsed."""
    check_side(expr)
    return _linear(expr, center, Budget(), in_group=False)


def nonlinear(expr: Expr) -> Nonlinear:
    """Keep a right-hand side as arithmetic."""
    check_side(expr)
    for node in walk(expr):
        if _is_group_term(node):
            message = "A group term cannot be in a non-linear formula."
            raise error_at(node, f"{message} Put it in a parameter's own formula: 'a ~ 1 + (1 | g)'.")
    return Nonlinear(_text(expr), expr)


def check_side(expr: Expr) -> None:
    """Refuse what can be on neither side of a formula."""
    for node in walk(expr):
        match node:
            case Name("."):
                message = "distreg does not support '.' for all other columns. Name the columns."
                raise error_at(node, f"{message} To change an existing formula, use fit.update().")
            case Unary("~") | Binary("~"):
                raise error_at(node, "Unexpected '~'. Pass each formula to bf() as a string of its own.")


def check_variable(expr: Expr) -> None:
    """Refuse special terms within an expression that is to be worked out from the columns."""
    for node in walk(expr):
        refuse_unsupported(node)
        if isinstance(node, Call) and node.name == "gr":
            raise error_at(node, "gr() belongs after the bar of a group term: (1 | gr(g, by = v)).")
        if isinstance(node, Call) and kind_of(node):
            raise error_at(node, f"{node.name}() must be a term of its own, on the right of '~'.")


def _is_group_term(expr: Expr) -> bool:
    """Whether a bar starts as `1 | g` or `1 + x | g` does, and so is not meant as a logical or."""
    return isinstance(expr, Binary) and expr.op in BARS and isinstance(chain(expr.left, ["+"])[0], Literal)


def _text(expr: Expr) -> str:
    text = deparse(expr, exact=True)
    check_length(text)  # What is saved must be read again.
    return text


def _linear(expr: Expr, center: bool, budget: Budget, *, in_group: bool) -> Linear:
    expansion = expand(expr, budget)
    if expansion.reserved and expansion.intercept:
        message = "'Intercept' is a reserved name. Write '0 + Intercept' for an intercept that is not centred."
        raise error_at(expansion.reserved, message)
    for factor in {id(factor): factor for term in expansion.terms for factor in term}.values():
        check_factor(factor, in_group=in_group)
    kinds: dict[str, list] = {kind: [] for kind in ("", "mo", *_ALONE)}
    for term in expansion.terms:
        for factor in term:
            if len(term) > 1 and kind_of(factor) in _ALONE:
                raise error_at(factor, _ALONE[kind_of(factor)])
        kinds[max(map(kind_of, term))].append(term)
    return Linear(
        _text(expr),
        intercept=expansion.intercept or expansion.reserved is not None,
        center=center and expansion.reserved is None,
        terms=tuple(map(Term, _as_in_brms(kinds[""]))),
        offsets=tuple(bind_arguments(call, ("x",), required=1)["x"] for (call,) in kinds["offset"]),
        groups=_groups((bar for (bar,) in kinds["group"]), budget),
        smooths=tuple(smooth_term(call) for (call,) in kinds["s"]),
        monotonic=tuple(map(monotonic_term, _as_in_brms(kinds["mo"]))),
    )


def check_factor(factor: Expr, *, in_group: bool) -> None:
    """Refuse what cannot be a variable of a term."""
    kind = kind_of(factor)
    if kind and in_group:
        what = "another group term" if kind == "group" else f"{kind}()"
        raise error_at(factor, f"distreg does not support {what} within a group term. Move it outside.")
    if not kind and isinstance(factor, Unary | Binary):
        raise error_at(factor, f"{factor.op!r} does not join terms. {ARITHMETIC}")
    if kind == "group" and not factor.bracketed:
        raise error_at(factor, "A group term needs brackets around it, as in x + (1 | g).")
    if isinstance(factor, Call) and factor.name in ADDITIONS and factor.name != "trunc":  # also R's rounding
        raise error_at(factor, f"{factor.name}() belongs on the left of '~': y | {factor.name}(...) ~ x.")
    if isinstance(factor, Call) and not kind and any(_is_group_term(argument) for argument in factor.args):
        raise error_at(factor.args[0], "A group term is added to the others. Put a '+' before its bracket.")
    if kind != "group":
        for part in factor.children if kind else [factor]:
            check_variable(part)


def _as_in_brms(terms: list[tuple[Expr, ...]]) -> list[tuple[Expr, ...]]:
    """Order each term's variables by their first mention in the sorted terms.

    brms pastes R's term labels into a new formula, so `z:x + x` has the coefficient `x:z`.
    """
    rank: dict[int, int] = {}
    for term in terms:
        for factor in term:
            rank.setdefault(id(factor), len(rank))
    return [tuple(sorted(term, key=lambda factor: rank[id(factor)])) for term in terms]


def _groups(bars: Iterable[Binary], budget: Budget) -> tuple[GroupTerm, ...]:
    groups: list[GroupTerm] = []
    seen: set[tuple[frozenset[Name], frozenset[Expr]]] = set()
    for bar in bars:
        left, label = split_bar(bar)
        effects = _linear(left, True, budget, in_group=True)
        varying = [Term(())] * effects.intercept + list(effects.terms)
        if not varying:
            raise error_at(left, "Nothing varies in this group term. Write (1 | g) or (0 + x | g).")
        for group in group_terms(bar, effects, label, budget):
            budget.spend(len(effects.text) // 16, bar)
            for term in varying:
                if (key := (frozenset(group.factors), frozenset(term.factors))) in seen:
                    what = repr(term.label) if term.factors else "The intercept"
                    remedy = "Remove one" if term.factors else "Leave it out of one, as in (0 + x | g)"
                    raise error_at(bar, f"{what} varies by {group.name!r} in two group terms. {remedy}.")
                seen.add(key)
                check_count(len(seen), bar)
            groups.append(group)
    return tuple(groups)
