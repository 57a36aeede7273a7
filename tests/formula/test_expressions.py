import math

import pytest

from distreg.errors import ArgumentError, FormulaError, PriorError
from distreg.formula import (
    Binary,
    Call,
    Literal,
    Name,
    Unary,
    deparse,
    error_at,
    parse_expression,
    quote,
    variables,
)

X, Y = Name("x"), Name("y")


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("rt.ms", Name("rt.ms")),
        (".x_1", Name(".x_1")),
        ("größe", Name("größe")),
        ("समय", Name("समय")),
        ("class", Name("class")),
        ("`r t`", Name("r t")),
        (r"`a\`b`", Name("a`b")),
        ("`TRUE`", Name("TRUE")),
        ("T", Name("T")),
        ("TRUE", Literal(True)),
        ("NULL", Literal(None)),
        ("NA", Literal(math.nan)),
        ("-Inf", Unary("-", Literal(math.inf))),
        ("1e-3", Literal(0.001)),
        (".5", Literal(0.5)),
        ("2L", Literal(2.0)),
        (r"'a#\n\u00e9'", Literal("a#\né")),
        ("x # first\r\n  + y # second", Binary("+", X, Y)),
        ("\ufeffx\u00a0+\ty", Binary("+", X, Y)),
        ("-x**y", Unary("-", Binary("^", X, Y))),
        ("!x == y", Unary("!", Binary("==", X, Y))),
        ("x < -y", Binary("<", X, Unary("-", Y))),
        ("f()", Call("f", (), {})),
        ("c(x, 'k' = y)", Call("c", (X,), {"k": Y})),
    ],
)
def test_trees(text, tree):
    assert parse_expression(text) == tree
    assert hash(parse_expression(text)) == hash(tree)
    assert parse_expression(deparse(tree)) == tree


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("1", "TRUE"),
        ("x", "'x'"),
        ("f(x, y)", "f(x, k = y)"),
        ("f(g(x), y)", "f(g(x, y))"),
        ("x - y - x", "x - (y - x)"),
    ],
)
def test_different_trees_differ(a, b):
    assert parse_expression(a) != parse_expression(b)


@pytest.mark.parametrize(
    ("tree", "text"),
    [
        (Binary("*", Binary("+", X, Y), X), "(x + y) * x"),
        (Binary("-", X, Binary("-", X, Y)), "x - (x - y)"),
        (Binary("^", Binary("^", X, Y), X), "(x^y)^x"),
        (Binary("^", Unary("-", X), Y), "(-x)^y"),
        (Unary("-", Binary("+", X, Y)), "-(x + y)"),
    ],
)
def test_a_built_tree_gets_the_brackets_that_it_needs(tree, text):
    assert deparse(tree) == text


def test_exact_text_keeps_every_digit():
    assert deparse(Literal(0.1 + 0.2)) == "0.3"
    assert deparse(Literal(0.1 + 0.2), exact=True) == "0.30000000000000004"


def test_quote():
    names = ["a.b", "é", "a b", "1a", ".1", "_a", "NA", "a`"]
    assert list(map(quote, names)) == ["a.b", "é", "`a b`", "`1a`", "`.1`", "`_a`", "`NA`", r"`a\``"]


def test_variables_are_listed_once_where_first_written():
    found = variables(parse_expression("f(b, k = a) + b"))
    assert [(name.name, name.span.start) for name in found] == [("b", 2), ("a", 9)]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a + bad", "    a + bad\n        ^^^"),
        ("a +\n\tbad +\nc", "     bad +\n     ^^^"),
        ("時間 + bad", "    時間 + bad\n           ^^^"),
        ("a + " * 100 + "bad", "    ..." + "a + " * 15 + "bad\n" + " " * 67 + "^^^"),
    ],
)
def test_carets_stand_under_the_spot(text, shown):
    error = error_at(variables(parse_expression(text))[1], "No.", PriorError)
    assert type(error) is PriorError
    assert str(error) == "No.\n" + shown


def test_a_built_node_has_no_caret():
    assert str(error_at(X, "No.")) == "No."


def test_only_text_is_parsed():
    with pytest.raises(ArgumentError, match="NoneType"):
        parse_expression(None)
    with pytest.raises(FormulaError, match="empty"):
        parse_expression(" # nothing")
