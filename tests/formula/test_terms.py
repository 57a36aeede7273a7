import pytest

from distreg.errors import DistregWarning
from distreg.formula import Name, deparse, parse_linear

pytestmark = pytest.mark.filterwarnings("error")


def labels(linear):
    return " ".join(term.label for term in linear.terms)


@pytest.mark.parametrize(
    ("text", "intercept", "center", "terms"),
    [
        ("1", True, True, ""),
        ("0", False, True, ""),
        ("-1 + x", False, True, "x"),
        ("-0 + x", True, True, "x"),
        ("0 + x + 1", True, True, "x"),
        ("(0 + a):b", False, True, "a:b"),
        ("0 + Intercept + a", True, False, "a"),
        ("Intercept + a - 1", True, False, "a"),
        ("a*b - b:a", True, True, "a b"),
        ("(a + b)/c", True, True, "a b a:b:c"),
        ("z:x + x", True, True, "x x:z"),
        ("I(x^2) + I(x**2)", True, True, "I(x^2)"),
        ("T + F + s + mo + gp", True, True, "T F s mo gp"),
        ("x + (0 + z | g) + s(w) + mo(m) + offset(o)", True, True, "x"),
    ],
)
def test_population_terms(text, intercept, center, terms):
    linear = parse_linear(text)
    assert (linear.intercept, linear.center, labels(linear)) == (intercept, center, terms)


@pytest.mark.parametrize(("text", "remedy"), [("x + x^2", r"I\(x\^2\)"), ("x - z", r"I\(a - b\)")])
def test_arithmetic_that_r_ignores_gets_a_notice(text, remedy):
    with pytest.warns(DistregWarning, match=remedy):
        assert labels(parse_linear(text)) == "x"


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("(1 | g)", [("g", True, "", True, None, None)]),
        ("(x - 1 || g)", [("g", False, "x", False, None, None)]),
        ("(a*b | p | g)", [("g", True, "a b a:b", True, "p", None)]),
        ("(1 | 2 | factor(g))", [("g", True, "", True, "2", None)]),
        ("(1 | h:factor(g))", [("h:g", True, "", True, None, None)]),
        ("(x | gr(g, cor = F, by = v))", [("g", True, "x", False, None, "v")]),
        ("(x | gr(g, id = 'p', dist = 'gaussian', cov = NULL))", [("g", True, "x", True, "p", None)]),
        ("(1 | g) + (1 | g)", [("g", True, "", True, None, None)]),
        ("(1 | g) + (0 + x | g) - (1 | g)", [("g", False, "x", True, None, None)]),
        ("(1 | a + b)", [(name, True, "", True, None, None) for name in "ab"]),
        ("(1 | a/b/c)", [(name, True, "", True, None, None) for name in ("a", "a:b", "a:b:c")]),
    ],
)
def test_group_terms(text, groups):
    found = [
        (g.name, g.effects.intercept, labels(g.effects), g.correlated, g.id, g.by and g.by.name)
        for g in parse_linear(text).groups
    ]
    assert found == groups


def test_smooths():
    plain, full, surface = parse_linear("s(x) + s(log(z),k=5,by=f,bs='cc') + s(x, z, k = -1, by = NA)").smooths
    assert (plain.covariates, plain.by, plain.k, plain.basis) == ((Name("x"),), None, None, "tp")
    assert (full.by, full.k, full.basis) == (Name("f"), 5, "cc")
    assert full.label == 's(log(z), k = 5, by = f, bs = "cc")'
    assert (surface.covariates, surface.by, surface.k) == ((Name("x"), Name("z")), None, None)


def test_monotonic_terms():
    linear = parse_linear("z * mo(x)")
    assert labels(linear) == "z"
    found = [(m.label, m.covariate, m.others) for m in linear.monotonic]
    assert found == [("mo(x)", Name("x"), ()), ("mo(x):z", Name("x"), (Name("z"),))]


def test_offsets_and_variables():
    linear = parse_linear("0 + Intercept + a + offset(log(b)) + mo(c):d + s(e, by = f) + (g | id | gr(h, by = i))")
    assert list(map(deparse, linear.offsets)) == ["log(b)"]
    assert "".join(name.name for name in linear.variables()) == "abcdefghi"


def test_is_constant():
    assert parse_linear("1").is_constant
    assert not any(parse_linear(t).is_constant for t in ("0", "x", "(1 | g)", "s(x)", "mo(x)", "offset(x)"))


def test_text_is_one_line_that_can_be_extended():
    assert parse_linear("x+ # slope\n (1|g) # people").text == "x + (1 | g)"
    assert parse_linear("(1|g)").text == "(1 | g)"
