"""The text of a hypothesis, read as a function of the draws. Nothing in it is run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distreg.design import evaluate
from distreg.errors import ArgumentError, DataError, suggestion
from distreg.formula import Binary, Expr, Literal, Unary, error_at, parse_expression, quote, variables, walk
from distreg.formula.tokens import check_length
from distreg.model.layout import Layout

_SIGNS = {"==": "=", "<": "<", "<=": "<", ">": ">", ">=": ">"}
# R's grammar has no place for `x:z` or `r_g[1,x]` as names, nor for `=` as a comparison.
_PIECE = re.compile(
    r"`(?:[^`\\]|\\.)*+`|(?P<name>[^\W\d][\w.:]*+(?:\[[^\[\]]*+\])?)|[<>=!]=|(?P<sign>=|<(?=-))|[()]",
    re.DOTALL,
)


@dataclass(frozen=True, eq=False)
class Claim:
    """That `difference`, the left side less the right, is above, below or equal to 0."""

    text: str
    sign: str
    difference: Expr
    slots: Mapping[str, int]
    """Where each of its names lies among the reported values."""

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        """The difference at values of the shape (n, slots)."""
        frame = pd.DataFrame(columns, columns=list(self.slots))
        try:
            return evaluate(self.difference, frame).to_numpy(dtype=float)
        except DataError as error:
            raise ArgumentError(
                f"The hypothesis {self.text!r} is infinite or undefined at some values of its parameters, as "
                "the log of a negative number is. Write it so that it is defined for all of them."
            ) from error


def known_names(layout: Layout, class_: str | None, group: str | None) -> dict[str, int]:
    """The slot of each name that a hypothesis may use."""
    full = {name: slot for slot, name in enumerate(layout.names)}
    if group and class_ not in ("sd", "cor"):
        raise ArgumentError(
            'group= goes with class_="sd" or "cor". For one level, write the full name, such as r_person[1,Intercept].'
        )
    if not class_:
        return full
    prefix = f"{class_}_{group}__" if group else f"{class_}_"
    short = {name.removeprefix(prefix): slot for name, slot in full.items() if name.startswith(prefix)}
    if class_ == "b":
        printed = {e.label: slot for slot, e in enumerate(layout.entries) if e.section == "coefficient"}
        return full | printed | short
    if not short:
        raise ArgumentError(
            f"No parameter's name starts with {prefix!r}. Check class_ and group, or pass class_=None and "
            f"write full names. {suggestion(prefix, (entry.name for entry in layout.entries))}"
        )
    return short


def read_claim(text: str, names: Mapping[str, int]) -> Claim:
    """Read ``left > right``, ``left < right`` or ``left = right``."""
    check_length(text)
    depth = 0

    def in_r(match: re.Match[str]) -> str:
        nonlocal depth
        depth += (match[0] == "(") - (match[0] == ")")
        if match["sign"]:
            return "< " if match[0] == "<" else "=" if depth else "=="
        if not match["name"] or not {":", "["} & set(match[0]):
            return match[0]
        return quote(match[0] if match[0] in names else re.sub(r"\s", "", match[0]))

    expr = parse_expression(_PIECE.sub(in_r, text))
    if not isinstance(expr, Binary) or expr.op not in _SIGNS:
        raise error_at(expr, 'A hypothesis compares two sides with >, < or =, as in "x > 0" or "x = z".')
    difference = Binary("-", expr.left, expr.right)
    for node in walk(difference):
        if isinstance(node, Binary | Unary) and node.op not in ("+", "-", "*", "/", "^"):
            raise error_at(node, f"Each side of a hypothesis is arithmetic, in which '{node.op}' has no place.")
        if isinstance(node, Literal) and not (isinstance(node.value, float) and np.isfinite(node.value)):
            raise error_at(node, "This is not a finite number. Write an unusual name between backticks.")
    slots = {}
    for name in variables(difference):
        if name.name in names:
            slots[name.name] = names[name.name]
        elif name.name != "pi":
            message = f"The model has no parameter '{name.name}'. {suggestion(name.name, names)}"
            raise error_at(name, message, ArgumentError)
    if not slots:
        raise error_at(expr, "This hypothesis names no parameter.")
    return Claim(text.strip(), _SIGNS[expr.op], difference, slots)
