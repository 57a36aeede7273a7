"""Random formulas and expressions, against the answers of R 4.4 and brms 2.23 (see reference.R)."""

from pathlib import Path

import pytest

from distreg.formula import Binary, Call, Unary, deparse, fold, parse_expression, parse_linear
from distreg.formula.algebra import Budget, expand

TABLE = Path(__file__).parents[1] / "reference" / "formulas.tsv"


def rows(kind):
    found = [line.split("\t") for line in TABLE.read_text(encoding="utf-8").splitlines()]
    found = [row[1:] for row in found if row[0] == kind]
    assert found
    return found


@pytest.mark.filterwarnings("ignore::distreg.errors.DistregWarning")
def test_terms_are_those_of_r_and_brms():
    for text, intercept, in_r, in_brms in rows("terms"):
        expansion = expand(parse_expression(text), Budget())
        assert ";".join(":".join(map(deparse, term)) for term in expansion.terms) == in_r, text
        linear = parse_linear(text)
        assert ";".join(term.label for term in linear.terms) == in_brms, text
        assert linear.intercept == (intercept == "1"), text


def prefix(node, below):
    match node:
        case Call(head) | Unary(head) | Binary(head):
            return f"[{head}{''.join(below)}]"
    return "_"


def test_expressions_group_and_print_as_in_r():
    for text, printed, shape in rows("expression"):
        expr = parse_expression(text)
        assert fold(expr, prefix) == shape, text
        assert deparse(expr) == printed, text
