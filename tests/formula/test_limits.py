import copy
import pickle
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distreg import limits
from distreg.errors import DistregError, LimitError
from distreg.formula import (
    Formula,
    Name,
    bf,
    deparse,
    parse_expression,
    parse_linear,
    quote,
    update_formula,
    variables,
)

pytestmark = pytest.mark.filterwarnings("ignore::distreg.errors.DistregWarning")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def names(count, op="+", stem="x"):
    return op.join(f"{stem}{i}" for i in range(count))


TOO_MUCH = {
    "length": "x" * (limits.MAX_TEXT_LENGTH + 1),
    "brackets": "(" * 2000 + "x" + ")" * 2000,
    "calls": "f(" * 2000,
    "signs": "-" * 2000 + "x",
    "powers": "x^" * 2000 + "2",
    "crossing": names(40, "*"),
    "power": f"({names(100)})^50",
    "product": f"({names(1500)}):({names(1500, stem='z')})",
    "order": names(limits.MAX_INTERACTION_ORDER + 1, ":"),
    "groups": f"({names(110)} | {names(110, stem='g')})",
    "labels": f"I({'x' * 20000}):({names(1000)})",
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_past_a_limit(case):
    with pytest.raises(LimitError, match="limit") as caught:
        bf(f"y ~ {TOO_MUCH[case]}")
    assert len(str(caught.value)) < 500


def test_too_many_formulas_or_dots():
    with pytest.raises(LimitError):
        bf("y ~ 1", f"{names(limits.MAX_FORMULAS + 1)} ~ 1")
    with pytest.raises(LimitError):
        update_formula(f"y ~ {names(300)}", "~ " + "+".join("." * 300))


def test_within_the_limits():
    assert parse_expression("(" * limits.MAX_NESTING + "x" + ")" * limits.MAX_NESTING) == Name("x")
    assert len(parse_linear(f"({names(100)})^2").terms) == 100 + 100 * 99 // 2
    assert len(parse_linear("(a + b + c)^1e300").terms) == 7


def test_a_long_sum_needs_no_recursion():
    text = names(2500, " + ")
    expr, again = parse_expression(text), parse_expression(text)
    assert expr == again == pickle.loads(pickle.dumps(expr)) == copy.deepcopy(expr)
    assert hash(expr) == hash(again)
    assert deparse(expr) == text
    assert text in repr(expr)
    assert len(variables(expr)) == 2500
    assert len(update_formula(f"y ~ {text}", ". ~ . + z").main.terms) == 2501


ATOMS = st.sampled_from(["a", "b", "g", "`r t`", "0", "1", "2", "1e-3", "T", "NA", "NULL", "'cr'", ".", "Intercept"])
OPERATORS = ["+", "+", "+", "-", "*", ":", "/", "^", "%in%", "|", "||", "<", "&", "~"]
FUNCTIONS = ["", "", "-", "!", "I", "s", "mo", "gr", "offset", "factor", "trunc", "se", "cbind", "gp"]
KEYS = ["", "by =", "k =", "bs =", "cor =", "id =", "x =", "sigma ="]
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("({} | {})".format, inner, inner),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner),
        st.builds("{}({}, {} {})".format, st.sampled_from(FUNCTIONS[4:]), inner, st.sampled_from(KEYS), inner),
    ),
    max_leaves=6,
)
SOUP = st.lists(ATOMS | st.sampled_from([*OPERATORS, *FUNCTIONS, *"(),= \n#`'\"\\%"]), max_size=12).map("".join)


@seeded
@given(st.text() | SOUP | EXPRESSIONS)
def test_any_text_gives_a_tree_that_prints_back_or_an_error(text):
    try:
        expr = parse_expression(text)
    except DistregError:
        return
    assert parse_expression(deparse(expr, exact=True)) == expr


@seeded
@given(EXPRESSIONS | SOUP)
def test_any_formula_can_be_saved_or_gives_an_error(text):
    models = []
    for make in (
        lambda: bf(f"y ~ {text}"),
        lambda: bf(f"y ~ {text}", nl=True),
        lambda: bf(f"{text} ~ x"),
        lambda: bf(f"y | {text} ~ x"),
        lambda: bf("y ~ x", f"{text} ~ x"),
        lambda: update_formula("y ~ a * b", f". ~ {text}"),
        lambda: update_formula("y | se(s) ~ a", f"{text} ~ ."),
    ):
        with suppress(DistregError):
            models.append(make())
    for model in models:
        assert Formula.from_dict(model.to_dict()) == model


@seeded
@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse_expression(quote(name)) == Name(name)
