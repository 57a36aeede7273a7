"""Text to an immutable tree: R's expressions and term algebra, and brms's formulas. Knows no data."""

from distreg.formula.arguments import as_flag, as_number, bind_arguments
from distreg.formula.deparse import caption, deparse, quote
from distreg.formula.expr import (
    Binary,
    Call,
    Expr,
    Literal,
    Name,
    Unary,
    error_at,
    fold,
    operands,
    variables,
    walk,
)
from distreg.formula.formula import Formula
from distreg.formula.parser import parse_expression
from distreg.formula.predictor import parse_linear, parse_nonlinear
from distreg.formula.specify import as_formula, bf, lf, nlf
from distreg.formula.terms import GroupTerm, Linear, MonotonicTerm, Nonlinear, SmoothTerm, Term
from distreg.formula.update import update_formula

__all__ = [
    "Binary",
    "Call",
    "Expr",
    "Formula",
    "GroupTerm",
    "Linear",
    "Literal",
    "MonotonicTerm",
    "Name",
    "Nonlinear",
    "SmoothTerm",
    "Term",
    "Unary",
    "as_flag",
    "as_formula",
    "as_number",
    "bf",
    "bind_arguments",
    "caption",
    "deparse",
    "error_at",
    "fold",
    "lf",
    "nlf",
    "operands",
    "parse_expression",
    "parse_linear",
    "parse_nonlinear",
    "quote",
    "update_formula",
    "variables",
    "walk",
]
