import math
import random

import numpy as np
import pytest

from distreg import limits
from distreg.errors import DistregError, FamilyError, LimitError
from distreg.families import brmsfamily
from distreg.families.mpt import mpt
from tests.families.mpt.trees import NAMING, OLD_NEW, THRESHOLD, naming, threshold


def free(family):
    return [parameter.name for parameter in family.parameters]


def test_a_tree_knows_its_parts():
    family = brmsfamily("mpt", "probit", tree=THRESHOLD)
    assert family.trees == ("Target", "Lure")
    assert family.categories == ("Hit", "Miss", "FA", "CR")
    assert family.category_trees == ("Target", "Target", "Lure", "Lure")
    assert family.tree_parameters == ("Do", "g", "Dn")
    assert {parameter.link.name for parameter in family.parameters} == {"probit"}
    assert mpt(OLD_NEW).categories == ("Target_old", "Target_new", "Lure_old", "Lure_new")


def test_branches_that_differ_in_one_step_are_merged():
    forest = mpt(NAMING).forest
    assert [len(category.branches) for category in forest.categories] == [1] * 5
    point = {"a": 0.7, "t": 0.9, "f": 0.4, "c": 0.2}
    assert forest.probabilities(point) == pytest.approx(naming(**point))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a * (b + (1 - b) * c)", 0.3 * (0.6 + 0.4 * 0.2)),
        ("1 - a*b", 0.82),
        ("1 - (1 - a)", 0.3),
        ("a - a*b", 0.12),
        ("1 - a*b - (1 - b)*c", 0.74),
        ("2 * a * (1 - a)", 0.42),
        ("a^2 * (1 - b)**3", 0.09 * 0.064),
        ("a / 3 + (1 - a) * (1 - .25)", 0.1 + 0.525),
        ("-a + 1", 0.7),
        ("1e-2 * a", 0.003),
        ("(1 \N{MINUS SIGN} a) \N{MULTIPLICATION SIGN} b", 0.42),
    ],
)
def test_expressions_mean_what_they_say(text, expected):
    forest = mpt({"yes": text, "no": f"1 - ({text})"}).forest
    assert forest.probabilities({"a": 0.3, "b": 0.6, "c": 0.2}) == pytest.approx([expected, 1 - expected])


@pytest.mark.parametrize("name", ["T", "NA", "Inf", "TRUE", "class", "mu", "d.1", "_x", "größe", "e1"])
def test_any_word_can_name_a_parameter(name):
    assert free(mpt({"yes": name, "no": f"1-{name}"})) == [name]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({**THRESHOLD, "Lure": {"FA": "(1-Dn)*g", "CR": "Dn"}}, "tree 'Lure' must sum to 1"),
        ({"x": "a*.33", "y": "a*.33", "z": "a*.33", "w": "1-a"}, "write 1/3"),
        ({"x": "D1", "y": "1-d1"}, "case counts.*D1, d1"),
        ({"x": "a", "y": "b", "z": "1-a-b"}, "category 'z'.*can be negative"),
        ({"x": '__import__("os")', "y": "1"}, "only parameters, numbers"),
        ({"x": "exp(a)", "y": "1"}, "only parameters, numbers"),
        ({"x": "a/b", "y": "1"}, "must be a number"),
        ({"x": "a/0", "y": "1"}, "divides by zero"),
        ({"x": "a^.5", "y": "1"}, "whole number"),
        ({"x": "a b", "y": "1"}, "category 'x'"),
        ({"x": "`<y>`", "y": "1"}, "category 'x'"),
        ({"x": None}, "needs an expression"),
        ({"x": {}}, "no categories"),
        ("model.eqn", "read_mpt"),
        ({}, "A tree is"),
    ],
)
def test_mistakes_are_named(tree, message):
    with pytest.raises(FamilyError, match=f"(?s){message}"):
        mpt(tree)


@pytest.mark.parametrize(
    "tree",
    [
        {"x": "*".join(f"(p{i} + (1-p{i}))" for i in range(40))},
        {"x": "1 - " + "*".join(f"p{i}" for i in range(40))},
        {"x": "*".join(["a"] * (limits.MAX_TREE_DEPTH + 1))},
        {"x": "+".join(["a"] * (limits.MAX_TREE_BRANCHES + 1))},
        {"x": "(a + (1-a))^10" + "*1" * 1000},
        {"x": "a" + " " * limits.MAX_TREE_TEXT},
        dict.fromkeys(range(limits.MAX_TREE_CATEGORIES + 1), "a"),
        {i: f"p{i}" for i in range(limits.MAX_TREE_PARAMETERS + 1)},
    ],
)
def test_trees_past_a_limit_are_refused(tree):
    with pytest.raises(LimitError):
        mpt(tree)


@pytest.mark.parametrize(
    ("restrictions", "point", "expected"),
    [
        (["Do = Dn", "g = .5"], {"Do": 0.3}, (0.3, 0.3, 0.5)),
        ({"Dn": "Do", "g": 1 / 3}, {"Dn": 0.3}, (0.3, 0.3, 1 / 3)),
        ("Do == Dn; 1/4 = g # a comment", {"Do": 0.3}, (0.3, 0.3, 0.25)),
        (["Do = Dn", "Dn = g"], {"Do": 0.3}, (0.3, 0.3, 0.3)),
        (["Do = Dn", "g = Dn = 0.2"], {}, (0.2, 0.2, 0.2)),
        (["Do < Dn"], {"Do_over_Dn": 0.5, "g": 0.1, "Dn": 0.6}, (0.3, 0.6, 0.1)),
        (["Dn >= Do"], {"Do_over_Dn": 0.5, "g": 0.1, "Dn": 0.6}, (0.3, 0.6, 0.1)),
        (["g < Do < Dn", "g < Dn"], {"Do_over_Dn": 0.5, "g_over_Do": 0.1, "Dn": 0.6}, (0.3, 0.6, 0.03)),
        (["g < Do = Dn"], {"Do": 0.6, "g_over_Do": 0.5}, (0.6, 0.6, 0.3)),
        (["g < Do", "g < Dn"], {"Do": 0.8, "g_over_Do": 0.5, "Dn_above_g": 0.5}, (0.8, 0.7, 0.4)),
        (["g > .5", "Do = Dn < .8"], {"Do_over_0.8": 0.5, "g_above_0.5": 0.2}, (0.4, 0.4, 0.6)),
        (["g = .5", "Do < g < Dn"], {"Do_over_0.5": 0.2, "Dn_above_0.5": 0.2}, (0.1, 0.6, 0.5)),
    ],
)
def test_restrictions(restrictions, point, expected):
    family = mpt(THRESHOLD, restrictions)
    assert free(family) == list(point)
    assert family.forest.probabilities(point) == pytest.approx(threshold(*expected))


@pytest.mark.parametrize(
    ("restrictions", "message"),
    [
        (["do = Dn"], "no parameter 'do'. Did you mean 'Do'"),
        (["g = 1.5"], "not a probability"),
        (["g = .5", "Do = .4", "g = Do"], "both 0.4 and 0.5"),
        (["Do < Dn", "Dn < Do"], "cannot hold"),
        (["Do < Dn", "Dn = Do"], "cannot hold"),
        (["g = .7", "g < .5"], "cannot hold"),
        ([".2 < g < .8"], "lb= and ub="),
        (["Do = 1 - Dn"], "must be a number"),
        (["g = 0,5"], "with a point"),
        (["Do"], "join its terms"),
        (["Do ="], "join its terms"),
        ([0.5], "list of strings"),
        (3, "list of strings"),
    ],
)
def test_bad_restrictions(restrictions, message):
    with pytest.raises(FamilyError, match=message):
        mpt(THRESHOLD, restrictions)


def test_options_carry_over_to_a_restricted_copy():
    family = mpt(mpt(THRESHOLD, ["Do = Dn"], "probit", categories={"FA": "false"}), ["g = .5"])
    assert (free(family), family.link("Do").name) == (["Do"], "probit")
    assert family.categories == ("Hit", "Miss", "false", "CR")


def test_any_text_gives_a_tree_or_an_error():
    rng = random.Random(1)
    words = [*"ab1()()**+--/^ .`'<=#", "(1-a)", "(1-b)", "0.5", "0", "1e308", "NA", "\0", "é", "f(", "\n"]
    made = 0
    for _ in range(2500):
        text, restriction = ("".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(2))
        try:
            family = mpt({"x": text, "y": f"1 - ({text})"}, [restriction] if rng.random() < 0.2 else None)
        except DistregError:
            continue
        made += 1
        shares = family.forest.probabilities(dict.fromkeys(free(family), 0.37))
        assert min(shares) >= 0
        assert sum(shares) == pytest.approx(1)
    assert made > 30


def test_random_trees_keep_their_probabilities():
    rng = random.Random(2)
    for _ in range(60):
        point = {name: rng.random() for name in "abcd"}
        leaves = [([], 1.0)]
        for _ in range(rng.randint(1, 12)):
            (steps, p), name = leaves.pop(rng.randrange(len(leaves))), rng.choice("abcd")
            leaves += [([*steps, name], p * point[name]), ([f"(1-{name})", *steps], p * (1 - point[name]))]
        tree, expected = {}, {}
        for steps, p in leaves:
            category = rng.choice("xyz")
            tree.setdefault(category, []).append("*".join(steps))
            expected.setdefault(category, []).append(p)
        found = mpt(tree).forest.probabilities(point)
        np.testing.assert_allclose(found, [math.fsum(parts) for parts in expected.values()], rtol=1e-12)


def test_a_tree_prints_as_a_table():
    family = mpt(THRESHOLD, ["Do < Dn"])
    assert str(family).splitlines() == [
        "tree    category  branch",
        "Target  Hit       Do",
        "Target  Hit       (1 - Do) * g",
        "Target  Miss      (1 - Do) * (1 - g)",
        "Lure    FA        (1 - Dn) * g",
        "Lure    CR        Dn",
        "Lure    CR        (1 - Dn) * (1 - g)",
        "",
        "Free parameters (logit link): Do_over_Dn, g, Dn",
        "Restrictions: Do < Dn",
        "  Do = Do_over_Dn * Dn",
    ]
    assert family.branches().iloc[1].to_dict() == {
        "tree": "Target",
        "category": "Hit",
        "branch": "(1 - Do) * g",
    }


def test_labels_stay_text():
    family = mpt({"<script>": "g * (1-k) + k", r"$\bad_$": "(1-g) * (1-k)"})
    assert "<script>" not in family._repr_html_()
    assert "&lt;script&gt;" in family._repr_html_()
    figure = family.plot()
    figure.draw_without_rendering()  # Read as mathematics, the second label would raise here.
    texts = [text.get_text() for text in figure.axes[0].texts if text.get_text()]
    assert sorted(texts) == sorted(["k", "1 - k", "g", "1 - g", "<script>", "<script>", r"$\bad_$"])
