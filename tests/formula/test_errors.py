import math
import re

import pytest

from distreg.errors import ArgumentError, FormulaError
from distreg.formula import Formula, as_formula, bf, lf, nlf, update_formula


@pytest.mark.parametrize(
    ("text", "spot", "words"),
    [
        ("y ~ x z", "z", "`x z`"),
        ("y ~ 2x", "x", "operator"),
        ("y ~ x (1 | g", "(", "never closed"),
        ("y ~ x + z (1 | g)", "1 | g", "'+'"),
        ("y ~ (1 | g) (1 | h)", "(", "'+'"),
        ("y ~ x)", ")", "closes no bracket"),
        ("y ~ x +", "+", "ends after"),
        ("y ~", "~", "~ 1"),
        ("y ~ x + * z", "*", "Expected a name"),
        ("y ~ f(x, )", ")", "Expected a name"),
        ("y ~ x, sigma ~ z", ",", "string of its own"),
        ("y ~ x; z", ";", "string of its own"),
        ("y ~ x ~ z", "y ~ x", "string of its own"),
        ("bf(y ~ x)", "bf(y ~ x)", "in quotes"),
        ("y = x", "=", "'~'"),
        ("y + x", "y + x", "needs a '~'"),
        ("y ~ d$x", "$", "data frame"),
        ("y ~ x[1]", "[", "Indexing"),
        ("y ~ x \u2212 1", "\u2212", "minus"),
        ("y ~ `x", "`", "closing backtick"),
        ("y ~ a %o% b", "%o%", "%in%"),
        ("y ~ I(x<-1)", "<-", "'< -'"),
        ("y ~ I(0 < x < 1)", "<", "chained"),
        ("y ~ splines::bs(x)", "::", "without its package"),
        ('y ~ __import__("os")', "_", "starts with a letter"),
        ("y ~ .", ".", "Name the columns"),
        ("y ~ 2 * x", "2", "nl=True"),
        ("y ~ 1 / x", "1", "I(...)"),
        ("y ~ x^z", "x^z", "I(...)"),
        ("y ~ x > 0", "x > 0", "I(...)"),
        ("y ~ 'x'", "'x'", "backticks"),
        ("y ~ x + y", "y", "own predictor"),
        ("y ~ Intercept + x", "Intercept", "0 + Intercept"),
        ("y ~ x + 1 | g", "x + 1 | g", "brackets"),
        ("y ~ x * (1 | g)", "1 | g", "interaction"),
        ("y ~ (g | 1)", "1", "after the bar"),
        ("y ~ (0 | g)", "0", "Nothing varies"),
        ("y ~ (1 | log(g))", "log(g)", "Group by a column"),
        ("y ~ (1 | g) + (x | g)", "x | g", "(0 + x | g)"),
        ("y ~ (x | p || g)", "x | p || g", "ID"),
        ("y ~ (x | p | gr(g, id = 'q'))", "'q'", "two IDs"),
        ("y ~ (x | gr(g, corr = FALSE))", "FALSE", "Did you mean 'cor'"),
        ("y ~ (x | gr(g, cor = no))", "no", "TRUE or FALSE"),
        ("y ~ (s(x) | g)", "s(x)", "within a group term"),
        ("y ~ (mo(x) | g)", "mo(x)", "within a group term"),
        ("y ~ gr(g)", "gr(g)", "after the bar"),
        ("y ~ s(x):f", "s(x)", "by = f"),
        ("y ~ s(x, 5)", "5", "k = 5"),
        ("y ~ s(x, k = 2.5)", "2.5", "whole number"),
        ("y ~ s(x, k = 4, k = 5)", "k", "twice"),
        ("y ~ s(x, z, bs = 'cr')", "s(x, z, bs = 'cr')", "one variable"),
        ("y ~ s(a, b, c)", "s(a, b, c)", "one variable or two"),
        ("y ~ log(s(x))", "s(x)", "term of its own"),
        ("y ~ mo(x):mo(z)", "mo(z)", "two mo()"),
        ("y ~ x:offset(z)", "offset(z)", "interaction"),
        ("y ~ offset()", "offset()", "needs its argument"),
        ("1 ~ x", "1", "must be a column"),
        ("y | n ~ x", "n", "additions"),
        ("y | wieghts(w) ~ x", "wieghts(w)", "Did you mean 'weights'"),
        ("y | trials(n, m) ~ x", "m", "Too many"),
        ("y | trunc() ~ x", "trunc()", "'lb' or 'ub'"),
        ("y | se(a) + resp_se(b) ~ x", "resp_se(b)", "twice"),
        ("y ~ x + weights(w)", "weights(w)", "left of '~'"),
    ],
)
def test_a_mistake_gets_a_caret_and_a_remedy(text, spot, words):
    with pytest.raises(FormulaError) as caught:
        bf(text)
    message, line, carets = str(caught.value).split("\n")
    assert words in message
    assert line[carets.index("^") : len(carets)] == spot


TERMS = ["t2", "te", "ti", "gp", "mi", "me", "cs", "ar", "ma", "arma", "cosy", "unstr", "car", "sar", "fcor"]
ADDITIONS = ["mi", "rate", "subset", "vreal", "vint", "index", "cat", "resp_rate"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((f"y ~ z * {name}(x)", f"{name}()") for name in TERMS),
        *((f"y | {name}(x) ~ 1", f"{name}()") for name in ADDITIONS),
        ("mvbind(a, b) ~ x", "mvbind()"),
        ("y ~ (1 | mm(a, b))", "mm()"),
        ("y ~ (cs(x) | g)", "cs()"),
        ("y ~ (1 | gr(g, cov = A))", "gr(cov"),
        ("y ~ (1 | gr(g, dist = 'student'))", "gr(dist"),
        ("y ~ s(x, m = 1)", "s(m"),
        ("y ~ s(x, bs = 'ps')", 'the basis bs = "ps"'),
        ("y ~ mo(x, id = 'a')", "mo(id"),
    ],
)
def test_a_missing_feature_is_refused_by_name(text, name):
    with pytest.raises(FormulaError, match=re.escape(f"does not support {name}")):
        bf(text)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: bf("y ~ x", "a ~ 1", "b + a ~ x"), FormulaError, "'a' has two formulas"),
        (lambda: bf("y ~ x", "a + a ~ 1"), FormulaError, "'a' has two formulas"),
        (lambda: bf("y ~ x", "a ~ 1", a=2), FormulaError, "is fixed at 2"),
        (lambda: bf("y ~ x", a=2) + lf(a=3), FormulaError, "fixed twice"),
        (lambda: bf("y ~ x", "mu ~ z"), FormulaError, "'mu' is given twice"),
        (lambda: bf("y ~ x") + bf("z ~ x"), FormulaError, "multivariate"),
        (lambda: bf("y ~ x", "~ z"), FormulaError, "Name the parameter"),
        (lambda: bf("y ~ x", "log(sigma) ~ z"), FormulaError, "link"),
        (lambda: bf("y ~ x", sigma="nu ~ z"), FormulaError, "sigma="),
        (lambda: bf("y ~ a + (1 | g)", nl=True), FormulaError, "own formula"),
        (lambda: bf("y ~ a", nl=True) + nlf("a ~ 2 * b") + nlf("b ~ exp(a)"), FormulaError, "a -> b -> a"),
        (lambda: nlf("a ~ a + 1"), FormulaError, "a -> a"),
        (lambda: as_formula(lf("sigma ~ x")), FormulaError, "no main formula"),
        (lambda: Formula.from_dict({"main": 3}), FormulaError, "not a saved formula"),
        (lambda: update_formula("~ x", "log(.) ~ ."), FormulaError, "no response"),
        (lambda: update_formula("y ~ x", ". ~ . + (a > b)"), FormulaError, "I(...)"),
        (lambda: bf(), ArgumentError, "needs a formula"),
        (lambda: bf(["y ~ x"]), ArgumentError, "separate arguments"),
        (lambda: bf("y ~ x") + 3, ArgumentError, "lf()"),
        (lambda: "y ~ x" + lf("a ~ 1"), ArgumentError, "lf()"),
        (lambda: bf("y ~ x", nl="yes"), ArgumentError, "True or False"),
        (lambda: bf("y ~ x", family="gaussian"), ArgumentError, "brm()"),
        (lambda: lf("a ~ x", nl=True), ArgumentError, "nlf()"),
        (lambda: bf("y ~ x", sigma2="sigma1"), ArgumentError, "equating"),
        *((lambda v=v: bf("y ~ x", a=v), ArgumentError, "finite number") for v in (math.nan, 10**400, True, None)),
    ],
)
def test_mistakes_in_putting_formulas_together(call, kind, words):
    with pytest.raises(kind, match=re.escape(words)):
        call()
