"""The terms that are not plain variables: groupings, smooths and monotonic effects."""

from dataclasses import replace

from distreg.errors import suggestion
from distreg.formula.algebra import Budget, expand
from distreg.formula.arguments import as_flag, as_number, bind_arguments
from distreg.formula.deparse import deparse
from distreg.formula.expr import Binary, Call, Expr, Literal, Name, error_at, variables
from distreg.formula.terms import GroupTerm, Linear, MonotonicTerm, SmoothTerm, Term
from distreg.formula.unsupported import refuse_unsupported

BARS = ("|", "||")
BASES = ("tp", "cr", "cc")


def kind_of(factor: Expr) -> str:
    """One of "group", "s", "mo" and "offset", or "" for a plain variable."""
    if isinstance(factor, Binary) and factor.op in BARS:
        return "group"
    return factor.name if isinstance(factor, Call) and factor.name in ("s", "mo", "offset") else ""


def split_bar(bar: Binary) -> tuple[Expr, str | None]:
    """The effects and the ID of `(effects | ID | group)`."""
    inner = bar.left
    if not (isinstance(inner, Binary) and inner.op in BARS) or inner.bracketed:
        return inner, None
    if "||" in (bar.op, inner.op):
        raise error_at(bar, "An ID correlates effects and '||' forbids that. Write (x | ID | g) or (x || g).")
    return inner.left, _label(inner.right)


def group_terms(bar: Binary, effects: Linear, label: str | None, budget: Budget) -> list[GroupTerm]:
    """One term for each grouping that the right of the bar expands to."""
    template = GroupTerm(effects, (), bar.op == "|", label, None, bar)
    found = []
    for factors in _groupings(bar.right, budget):
        match factors:
            case [Call("gr") as call]:
                term = _with_options(template, call)
                found += [replace(term, factors=_columns(f)) for f in _groupings(call.args[0], budget)]
            case _:
                found.append(replace(template, factors=_columns(factors)))
    return found


def _groupings(expr: Expr, budget: Budget) -> tuple[tuple[Expr, ...], ...]:
    expansion = expand(expr, budget)
    if not expansion.terms or not expansion.intercept or expansion.reserved:
        raise error_at(expr, "The grouping column comes after the bar, and the effects before it: (1 + x | g).")
    return expansion.terms


def _columns(factors: tuple[Expr, ...]) -> tuple[Name, ...]:
    return tuple(dict.fromkeys(map(_column, factors)))


def _column(expr: Expr) -> Name:
    refuse_unsupported(expr)
    match expr:
        case Name():
            return expr
        case Call("factor" | "as.factor", [Name() as name], kwargs) if not kwargs:
            return name
    message = "Group by a column, as in (1 | g), (1 | a:b), (1 | a/b) or (1 | gr(g, by = v))."
    raise error_at(expr, f"{message} For any other grouping, add a column to the data.")


def _with_options(term: GroupTerm, call: Call) -> GroupTerm:
    if len(call.args) != 1:
        raise error_at(call, "gr() takes one grouping, and then named arguments: gr(g, by = v).")
    kwargs = {k: v for k, v in call.kwargs.items() if (k, v) != ("dist", Literal("gaussian"))}
    options = bind_arguments(Call("gr", (), kwargs), ("by", "cor", "id"), lacking=("cov", "dist", "pw"))
    label = term.id
    if _given(options, "id"):
        if label is not None:
            raise error_at(options["id"], "This term has two IDs. Keep either |ID| or id=.")
        label = _label(options["id"])
    correlated = as_flag(options.get("cor", Literal(True)), "cor") and term.correlated
    by = _column(options["by"]) if "by" in options else None
    return replace(term, correlated=correlated, id=label if correlated else None, by=by)


def _given(options: dict[str, Expr], name: str) -> bool:
    """Whether an argument whose default in R is NA has another value."""
    return name in options and deparse(options[name]) != "NA"


def _label(expr: Expr) -> str:
    match expr:
        case Name(label) | Literal(str(label)) if label:
            return label
        case Literal(float()):
            return deparse(expr)
    raise error_at(expr, "An ID is one word or number, as in (1 | p | g).")


def smooth_term(call: Call) -> SmoothTerm:
    """Read `s(x, z, by=, k=, bs=)`."""
    lacking = ("fx", "m", "xt", "id", "sp", "pc")
    options = bind_arguments(replace(call, args=()), ("by", "k", "bs"), lacking=lacking)
    if not 1 <= len(call.args) <= 2 or len(set(call.args)) < len(call.args):
        raise error_at(call, "s() takes one variable or two different ones: s(x) or s(x, z, k = 20).")
    by = options["by"] if _given(options, "by") else None
    for argument in filter(None, (*call.args, by)):
        if not variables(argument):
            raise error_at(argument, "Expected a column here. Name the other arguments: s(x, by = f, k = 5).")
    k = as_number(options["k"]) if "k" in options else -1.0  # mgcv's code for the default
    if k is None or not k.is_integer() or (k < 3 and k != -1):
        raise error_at(options["k"], "k must be a whole number, at least 3.")
    match options.get("bs", Literal("tp")):
        case Literal(str(basis)) if basis in BASES:
            if basis != "tp" and len(call.args) > 1:
                raise error_at(call, f'The basis "{basis}" has one variable. Use bs = "tp" for two.')
            return SmoothTerm(call.args, by, None if k == -1 else int(k), basis, call)
        case Literal(str(basis)):
            message = f'distreg does not support the basis bs = "{basis}". {suggestion(basis, BASES)}'
        case _:
            message = 'bs must be "tp", "cr" or "cc", in quotes.'
    raise error_at(options["bs"], message)


def monotonic_term(factors: tuple[Expr, ...]) -> MonotonicTerm:
    """Read `mo(x)`, or its interaction with plain variables."""
    call, *more = (factor for factor in factors if isinstance(factor, Call) and factor.name == "mo")
    if more:
        raise error_at(more[0], "distreg does not support an interaction of two mo() terms. Make one a factor.")
    covariate = bind_arguments(call, ("x",), required=1, lacking=("id",))["x"]
    if not variables(covariate):
        raise error_at(covariate, "mo() takes a column of whole numbers or ordered categories.")
    return MonotonicTerm(covariate, tuple(f for f in factors if f is not call), Term(factors), call)
