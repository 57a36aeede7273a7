import pickle

import mpmath
import numpy as np
import pytest
from scipy import special

from distreg.errors import FamilyError, FormulaError
from distreg.families import DefaultPrior, bind, brmsfamily
from distreg.families.irt import Irt, irt
from distreg.formula import bf
from distreg.kernels.pointwise import evaluate
from tests.families.suite import Case, FamilySuite, response

BINARY = response([0, 1])
RATINGS = response([1, 4, 2, 4], thres={"gr": ["a", "a", "b", "b"]})


def bound(model, *formulas, rows=BINARY, links=None, **fixed):
    family = irt(model, **links or {})
    return bind(family, rows, family.rewrite(bf(*formulas or ["y ~ 1"], **fixed)), frozenset())


def logistic(y, mu, alpha, guess, lapse):
    with mpmath.workdps(1000):
        p = guess + (1 - mpmath.mpf(guess) - lapse) * mpmath.sigmoid(mpmath.mpf(alpha) * mu)
        return mpmath.log(p if y else 1 - p)


def graded(y, mu, alpha, thres, thres_group):
    return np.log(-np.diff([1, *special.expit(alpha * (mu - np.array(thres))), 0])[y])


def partial_credit(y, mu, alpha, thres, thres_group):
    return special.log_softmax(np.cumsum([0, *(alpha * (mu - np.array(thres)))]))[y]


def binary(model, fixed):
    points = [
        {"mu": 0.4, "alpha": 1.7, "guess": 0.2, "lapse": 0.05},
        {"mu": -3, "alpha": 0.01, "guess": 1e-4, "lapse": 0.39},
    ]
    points = [{name: value for name, value in point.items() if name not in fixed} for point in points]
    return Case(
        model,
        make=lambda: bound(model),
        points=points,
        fixed=fixed,
        ys=[0, 1],
        atoms=[0, 1],
        extremes=[{**points[0], "y": y, "mu": mu} for y in (0, 1) for mu in (-900, 900)],
        reference=logistic,
        bad=[2],
    )


def ordinal(model, reference):
    return Case(
        model,
        make=lambda: bound(model, rows=RATINGS),
        points=[{"mu": 0.4, "alpha": alpha, "thres": [-1, 0.2, 0.5], "thres_group": 1} for alpha in (0.3, 4)],
        ys=range(4),
        atoms=range(4),
        reference=reference,
    )


class TestIrt(FamilySuite):
    cases = (
        binary("1pl", {"alpha": 1.0, "guess": 0.0, "lapse": 0.0}),
        binary("2pl", {"guess": 0.0, "lapse": 0.0}),
        binary("3pl", {"lapse": 0.0}),
        binary("4pl", {}),
        ordinal("grm", graded),
        ordinal("gpcm", partial_credit),
    )


BOTH = "y ~ 1 + (1 | person) + (1 | item)"
ALPHA, GUESS, LAPSE = (f"{name} ~ 1 + (1 | item)" for name in ("alpha", "guess", "lapse"))


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("1pl", bf("y ~ 1"), [BOTH]),
        ("4PL", bf("y ~ 1"), [BOTH, ALPHA, GUESS, LAPSE]),
        ("4pl", bf("y ~ 1", "alpha ~ x", guess=0.25), [BOTH, "alpha ~ x", LAPSE, "guess = 0.25"]),
        ("1pl", bf("y ~ 0 + factor(item)"), ["y ~ 0 + factor(item) + (1 | person)"]),
        ("1pl", bf("y ~ x:item"), ["y ~ x:item + (1 | person) + (1 | item)"]),
        ("2pl", bf("y ~ (1 | i | item)"), ["y ~ (1 | i | item) + (1 | person)", ALPHA]),
        ("grm", bf("y ~ x"), ["y | thres(gr = item) ~ x + (1 | person)", ALPHA]),
        (
            "gpcm",
            bf("y | thres(3) ~ 1", alpha=1),
            ["y | thres(3, gr = item) ~ 1 + (1 | person)", "alpha = 1"],
        ),
        ("grm", bf("y | thres(gr = g) ~ 1"), ["y | thres(gr = g) ~ 1 + (1 | person) + (1 | item)", ALPHA]),
    ],
)
def test_the_terms_that_a_model_implies(model, given, expected):
    family = brmsfamily("irt", model=model)
    assert isinstance(family, Irt)
    assert (family.model, family.person, family.item) == (model.lower(), "person", "item")
    full = family.rewrite(given)
    assert str(full).splitlines() == expected
    assert family.rewrite(full) == full


def test_unusual_column_names_and_an_uncentred_intercept_survive():
    main = irt("1pl", person="test taker", item="TRUE").rewrite(bf("y ~ x", center=False)).main
    assert ([group.name for group in main.groups], main.center) == (["test taker", "TRUE"], False)


def test_the_person_sd_is_fixed_exactly_where_alpha_is_free():
    anchor = (DefaultPrior("constant(1)", "sd", group="person", coef="Intercept"),)
    assert bound("2pl").default_priors() == bound("grm", rows=RATINGS).default_priors() == anchor
    assert bound("1pl", "y ~ 1", "alpha ~ 1").default_priors() == anchor
    assert bound("1pl").default_priors() == bound("3pl", alpha=1.5).default_priors() == ()


@pytest.mark.parametrize(
    ("family", "highest"),
    [
        (bound("3pl"), {"guess": 1}),
        (bound("4pl"), {"guess": 0.6, "lapse": 0.4}),
        (bound("4pl", guess=0.9), {"lapse": 0.1}),
        (bound("3pl", lapse=0.05), {"guess": 0.95}),
        (bound("4pl", links={"link_guess": "logit"}), {"guess": 1, "lapse": 0.4}),
    ],
    ids=range(5),
)
def test_the_links_keep_guess_and_lapse_apart(family, highest):
    eta = np.array([-30, 0.3, 5])
    for name, top in highest.items():
        link = pickle.loads(pickle.dumps(family.link(name)))
        (value,) = evaluate(lambda eta, link=link: [link.inverse(eta)], eta)
        np.testing.assert_allclose([value, link.inverse_array(eta)], [top * special.expit(eta)] * 2)
        np.testing.assert_allclose(link.forward(value), eta)
        assert np.isfinite(family.scales({})[name].center)


def test_a_vanishing_asymptote_does_not_underflow():
    family = bound("4pl")

    def fn(eta):
        floors = {name: family.link(name).inverse(eta) for name in ("guess", "lapse")}
        return [family.log_density({"y": 1.0, "mu": -2000.0, "alpha": 1.0, **floors})]

    assert evaluate(fn, -700)[0] == pytest.approx(np.log(0.6) - 700, rel=1e-14)
    assert evaluate(fn, -3000)[0] == pytest.approx(-2000, rel=1e-14)


@pytest.mark.parametrize(("model", "fixed"), [("4pl", {"guess": 0.6, "lapse": 0.4}), ("4pl", {"guess": 1})])
def test_fixed_asymptotes_must_leave_room(model, fixed):
    with pytest.raises(FormulaError, match=r"guess \+ lapse must be under 1"):
        bound(model, **fixed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "rasch"}, "1pl"),
        ({"person": "item"}, "two columns"),
        ({"item": 3}, "two columns"),
        ({"link_disc": "log"}, "no option 'link_disc'"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(FamilyError, match=message):
        irt(**arguments)
