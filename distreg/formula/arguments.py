"""The arguments of a call, matched to their names as R matches them."""

from collections.abc import Collection, Sequence

from distreg.errors import suggestion
from distreg.formula.expr import Call, Expr, Literal, Name, Unary, error_at

# What may follow the response's bar, and the arguments of each.
ADDITIONS = {
    "dec": ("x",),
    "trials": ("x",),
    "weights": ("x", "scale"),
    "se": ("x", "sigma"),
    "cens": ("x", "y2"),
    "trunc": ("lb", "ub"),
    "thres": ("x", "gr"),
    "tree": ("x",),
}


def bind_arguments(
    call: Call, names: Sequence[str], *, required: int = 0, lacking: Collection[str] = ()
) -> dict[str, Expr]:
    """Match arguments by name, then by position. One that is `NULL` counts as not given.

    Parameters
    ----------
    call : Call
    names : sequence of str
        The function's arguments, in order.
    required : int
        How many of the first of these must be given.
    lacking : collection of str
        Arguments that the function has in R, and that are refused by name.
    """
    null = Literal(None)
    for key, value in call.kwargs.items():
        if key in lacking:
            if value != null:
                raise error_at(value, f"distreg does not support {call.name}({key} = ...). Remove it.")
        elif key not in names:
            raise error_at(value, f"{call.name}() has no argument {key!r}. {suggestion(key, names)}")
    free = [name for name in names if name not in call.kwargs]
    if len(call.args) > len(free):
        message = f"Too many arguments. Write {call.name}({', '.join(names)})."
        raise error_at(call.args[len(free)], message)
    given = dict(zip(free, call.args, strict=False)) | call.kwargs
    bound = {name: given[name] for name in names if given.get(name, null) != null}
    for name in names[:required]:
        if name not in bound:
            raise error_at(call, f"{call.name}() needs its argument {name!r}, as in {call.name}({name}).")
    return bound


def as_flag(expr: Expr, argument: str) -> bool:
    """Read `TRUE` or `FALSE`. Only here, where no column can stand, are `T` and `F` the same."""
    match expr:
        case Literal(bool(value)):
            return value
        case Name("T" | "True" | "F" | "False" as word):
            return word[0] == "T"
    raise error_at(expr, f"{argument!r} must be TRUE or FALSE.")


def as_number(expr: Expr) -> float | None:
    """The value of a number with or without a sign; None for anything else."""
    match expr:
        case Literal(float(value)) | Unary("+", Literal(float(value))):
            return value
        case Unary("-", Literal(float(value))):
            return -value
    return None
