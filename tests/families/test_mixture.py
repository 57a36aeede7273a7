import numpy as np
import pytest
from scipy import special, stats

from distreg.errors import DataError, FamilyError, FormulaError, LimitError
from distreg.families import bind
from distreg.families.wrappers.mixture import mixture
from distreg.formula import bf
from distreg.kernels.pointwise import evaluate
from tests.families.suite import Case, FamilySuite, response

Y = np.array([1.0, 2, 3, 11, 12, 13])


def bound(family, *formulas, y=Y, **fixed):
    return bind(family, response(y), bf(*formulas or ["y ~ 1"], **fixed), frozenset())


def normals(method):
    def reference(y, mu1, sigma1, mu2, sigma2, theta):
        return special.logsumexp(getattr(stats.norm([mu1, mu2], [sigma1, sigma2]), method)(y), b=theta)

    return reference


def poissons(y, mu1, mu2, mu3, theta1, theta3):
    return special.logsumexp(stats.poisson.logpmf(y, [mu1, mu2, mu3]), b=special.softmax([theta1, 0, theta3]))


def delayed(y, mu1, sigma1, ndt1, mu2, theta2):
    parts = [stats.lognorm.logpdf(y, sigma1, ndt1, np.exp(mu1)), stats.expon.logpdf(y, scale=mu2)]
    return special.logsumexp(parts, b=[1 - theta2, theta2])


class TestMixture(FamilySuite):
    cases = (
        Case(
            "dirichlet",
            make=lambda: bound(mixture("gaussian", nmix=2)),
            points=[{"mu1": -1, "sigma1": 0.5, "mu2": 2, "sigma2": 1.5, "theta": [0.3, 0.7]}],
            ys=[-90, 0, 2, 200],
            reference=normals("logpdf"),
            log_cdf=normals("logcdf"),
            log_sf=normals("logsf"),
        ),
        Case(
            "softmax",
            make=lambda: bound(mixture("poisson", nmix=3), "y ~ 1", "theta1 + theta3 ~ x"),
            points=[{"mu1": 0.5, "mu2": 4, "mu3": 20, "theta1": 0.7, "theta3": -1}],
            ys=[0, 5, 900],
            reference=poissons,
            atoms=range(70),
            bad=[0.5],
        ),
        Case(
            "two families",
            make=lambda: bound(mixture("shifted_lognormal", "exponential"), "y ~ 1", "theta2 ~ x"),
            points=[{"mu1": -0.5, "sigma1": 0.5, "ndt1": 0.3, "mu2": 2, "theta2": 0.1}],
            ys=[0.1, 0.31, 40],
            reference=delayed,
            kinks=[0.3],
        ),
    )


def test_the_main_formula_goes_to_each_mean_without_its_own():
    formula = bf("y ~ x", "mu2 ~ z", "sigma1 ~ w")
    sides = mixture("gaussian", "student", nmix=[2, 1]).predictors(formula)
    assert {name: side.text for name, side in sides.items()} == {
        "mu1": "x",
        "mu2": "z",
        "mu3": "x",
        "sigma1": "w",
    }


def test_fixed_weights_are_proportions():
    family = bound(mixture("gaussian", nmix=2), theta1=1, theta2=3)
    weights = evaluate(lambda a, b: list(family.derived({"theta1": a, "theta2": b}).values()), 1, 3)
    assert (family.vectors, weights) == ((), pytest.approx([0.25, 0.75]))


@pytest.mark.parametrize(
    ("families", "order", "formula", "ordered"),
    [
        (["gaussian"] * 2, None, "y ~ x", True),
        (["gaussian"] * 2, "none", "y ~ x", False),
        (["gaussian"] * 2, None, "y ~ 0 + x", False),
        (["gaussian", "student"], None, "y ~ x", False),
        (["gaussian", "student"], "mu", "y ~ x", True),
    ],
)
def test_ordering(families, order, formula, ordered):
    assert bound(mixture(*families, order=order), formula).ordered_intercepts == ("mu1", "mu2") * ordered


def test_components_share_a_prior_and_start_apart():
    scales = bound(mixture("gaussian", nmix=2)).scales({"y": Y})
    assert scales["mu1"].center == scales["mu2"].center
    assert [scales["mu1"].start, scales["mu2"].start] == pytest.approx([2, 12], abs=0.5)
    for name in ("poisson", "hurdle_poisson"):
        scales = bound(mixture(name, nmix=3)).scales({"y": np.array([0.0] * 8 + [4])})
        assert scales["mu1"].start < scales["mu2"].start < scales["mu3"].start


def test_a_ceiling_needs_every_component():
    assert mixture("shifted_lognormal", "lognormal").ceilings({"y": Y}) == {}
    np.testing.assert_equal(mixture("shifted_lognormal", nmix=2).ceilings({"y": Y}), {"ndt1": Y, "ndt2": Y})


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: mixture("gaussian"), FamilyError, "two or more"),
        (lambda: mixture("gaussian", nmix=2.5), FamilyError, "nmix"),
        (lambda: mixture("gaussian", nmix=10**12), LimitError, "limit is 20"),
        (lambda: mixture("gaussian", nmix=2, order="up"), FamilyError, "'up'"),
        (lambda: mixture("gaussian", "poisson"), FamilyError, "all continuous"),
        (lambda: mixture("cumulative", nmix=2), FamilyError, "cannot be part"),
        (lambda: bound(mixture("gaussian", nmix=3), "y ~ 1", "theta1 ~ x"), FormulaError, "all but one"),
        (lambda: bound(mixture("gaussian", nmix=2), "y ~ x", "mu1 + mu2 ~ z"), FormulaError, "ignored"),
        (lambda: bound(mixture("gaussian", nmix=2, order="mu"), "y ~ 0 + x"), FormulaError, "intercept"),
        (lambda: mixture("gaussian", "gamma").outcome(response([-1])), DataError, "gamma family needs"),
    ],
)
def test_mistakes_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
