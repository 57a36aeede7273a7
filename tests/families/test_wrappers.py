"""Weights, known errors, censoring and truncation."""

import json
from dataclasses import replace

import mpmath as mp
import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

from distreg.errors import DataError, FamilyError, FormulaError
from distreg.families import as_family, bind, brmsfamily, family_from_dict, family_to_dict
from distreg.families.gaussian import Gaussian
from distreg.families.wrappers.mixture import mixture
from distreg.families.wrappers.trunc import Truncated
from distreg.formula import bf
from distreg.kernels.pointwise import differentiate, evaluate
from tests.families.suite import Case, FamilySuite, response

INF = np.inf


def wrapped(family, y, **additions):
    """The bound family, and the columns that it makes of these data."""
    data = response(y, **additions)
    formula = bf(f"y | {' + '.join(f'{name}(x)' for name in additions)} ~ 1")
    family = bind(as_family(family), data, formula, frozenset())
    family = family_from_dict(json.loads(json.dumps(family_to_dict(family))))
    return family, family.covariates(data) | family.outcome(data)


def density(family, columns, point):
    """The log density of each row, and its slope in each parameter."""
    x = point | columns

    def fn(*scalars):
        return [family.log_density(dict(zip(x, scalars, strict=True)))]

    return differentiate(fn, *x.values(), wrt=[name in point for name in x])


def exgaussian(y, mu, sigma, beta):
    z = (y - mu + beta) / sigma
    return mp.exp(sigma**2 / (2 * beta**2) - z * sigma / beta) * mp.ncdf(z - sigma / beta) / beta


def weibull(y, mu, shape):
    z = (y * mp.gamma(1 + 1 / mp.mpf(shape)) / mu) ** shape
    return shape * z * mp.exp(-z) / y


def student(y, mu, sigma, nu):
    return (1 + ((y - mu) / sigma) ** 2 / nu) ** (-(nu + 1) / 2) / (sigma * mp.sqrt(nu) * mp.beta(0.5, nu / 2))


def lognormal(y, mu, sigma, ndt=0):
    return mp.npdf(mp.log(y - ndt), mu, sigma) / (y - ndt) if y > ndt else mp.mpf(0)


def gamma(y, mu, shape):
    return (shape * y / mu) ** shape * mp.exp(-shape * y / mu) / (y * mp.gamma(shape))


def poisson(y, mu):
    return mp.mpf(mu) ** y * mp.exp(-mu) / mp.factorial(y)


def negbinomial(y, mu, shape):
    q = mp.mpf(mu) / (mu + shape)
    return mp.binomial(y + shape - 1, y) * (1 - q) ** shape * q**y


def hurdle_poisson(y, mu, hu):
    return (1 - hu) * poisson(y, mu) / -mp.expm1(-mu) if y else mp.mpf(hu)


# A density, a point, and bounds: around the mode, far to the left, far to the right, and open above.
LAWS = {
    "gaussian": (
        lambda y, mu, sigma: mp.npdf(y, mu, sigma),
        {"mu": 1, "sigma": 2},
        [(-1, 2), (-INF, -99), (99, 100), (0, INF)],
    ),
    "poisson": (poisson, {"mu": 900}, [(880, 930), (0, 5), (2500, 2510), (4000, INF)]),
    "student": (student, {"mu": 1, "sigma": 2, "nu": 30}, [(-1, 2), (-INF, -80), (400, 500), (0, INF)]),
    "lognormal": (lognormal, {"mu": 0.2, "sigma": 0.3}, [(1, 2), (0, 1e-6), (1e6, 1.01e6), (2, INF)]),
    "shifted_lognormal": (
        lognormal,
        {"mu": 0.2, "sigma": 0.3, "ndt": 0.5},
        [(0.2, 2), (0.5, 0.51), (1e6, 1.01e6), (2, INF)],
    ),
    "exgaussian": (
        exgaussian,
        {"mu": 1, "sigma": 0.5, "beta": 2},
        [(-1, 2), (-INF, -25), (2000, 2003), (0, INF)],
    ),
    "gamma": (gamma, {"mu": 2, "shape": 2.5}, [(1, 2), (-1, 1e-9), (900, 902), (50, INF)]),
    "weibull": (weibull, {"mu": 2, "shape": 1.5}, [(1, 2), (0, 1e-9), (200, 200.5), (50, INF)]),
    "exponential": (lambda y, mu: gamma(y, mu, 1), {"mu": 2}, [(1, 2), (0, 1e-9), (2000, 2003), (50, INF)]),
    "negbinomial": (negbinomial, {"mu": 300, "shape": 300}, [(280, 330), (0, 5), (4000, 4010), (900, INF)]),
    "hurdle_poisson": (hurdle_poisson, {"mu": 3, "hu": 0.2}, [(0, 5), (1, 5), (300, 310), (2, INF)]),
    "beta": (
        lambda y, mu, phi: y * (1 - y) ** 5 / mp.beta(2, 6),
        {"mu": 0.25, "phi": 8},
        [(0.1, 0.5), (0, 1e-9), (0.999, INF)],
    ),
}
QUICK = ("gaussian", "poisson")
every_law = pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in LAWS]
)


@mp.workdps(30)
def integral(name, lb, ub, power=0):
    """Of y^power times the density, from lb to ub inclusive."""
    law, point, _ = LAWS[name]
    support = as_family(name).support
    lb, ub = max(lb, point.get("ndt", support.lower)), min(ub, support.upper)
    if support.integer:
        return mp.fsum(y**power * law(y, **point) for y in range(int(lb), int(min(ub, lb + 400)) + 1))
    if lb >= ub:
        return mp.mpf(0)
    # The mass may crowd against either end, and mpmath's tolerance is absolute.
    steps = min(ub - lb, 100) * 4.0 ** -np.arange(1, 8)
    knots = sorted({lb, ub, *(lb + steps), *(ub - steps)})
    height = max(law(mp.mpf(y), **point) for y in knots[1:-1])
    return height * mp.quad(lambda y: y**power * law(y, **point) / height, knots, maxdegree=4)


def middle(name, lb, ub):
    y = ub - 0.05 if lb == -INF else lb + 1 if ub == INF else (max(lb, 0) + 9 * ub) / 10
    return np.floor(y) if as_family(name).support.integer else min(y, 0.9999) if name == "beta" else y


def assert_slopes(family, columns, point):
    value, slopes = density(family, columns, point)
    for (name, at), slope in zip(point.items(), slopes, strict=True):
        up, down = (density(family, columns, point | {name: at + step})[0] for step in (1e-6 * at, -1e-6 * at))
        assert (np.abs(slope - (up - down) / (2e-6 * at)) < 1e-5 * np.abs(slope) + 1e-5 / at).all(), name
    return value


@every_law
def test_truncation_far_into_the_tails(name):
    law, point, bounds = LAWS[name]
    lb, ub = np.transpose(bounds)
    y = [middle(name, *ends) for ends in bounds]
    family, columns = wrapped(name, y, trunc={"lb": lb, "ub": ub})
    totals = [integral(name, *ends) for ends in bounds]
    expected = [float(mp.log(law(mp.mpf(v), **point) / total)) for v, total in zip(y, totals, strict=True)]
    assert assert_slopes(family, columns, point) == pytest.approx(expected, rel=1e-8, abs=1e-8)

    x = point | {key: column for key, column in columns.items() if key != "y"}
    (mean,) = evaluate(lambda *scalars: [family.mean(dict(zip(x, scalars, strict=True)))], *x.values())
    expected = [float(integral(name, *ends, power=1) / total) for ends, total in zip(bounds, totals, strict=True)]
    assert mean == pytest.approx(expected, rel=1e-8, abs=0)

    draws = family.sample(np.random.default_rng(1), x, (4000, len(y)))["y"]
    assert ((draws >= lb) & (draws <= ub)).all()
    for column, (low, _), total in zip(draws.T, bounds, totals, strict=True):
        for cut in np.quantile(column, [0.1, 0.7], method="lower"):
            share = float(integral(name, low, cut) / total)
            assert (column <= cut).mean() == pytest.approx(share, abs=0.03)


@every_law
def test_censoring_is_clipped_to_the_bounds(name):
    law, point, bounds = LAWS[name]
    step = int(as_family(name).support.integer)
    rows, expected = [], []
    for lb, ub in bounds:
        y, total = middle(name, lb, ub), integral(name, lb, ub)
        y2 = y + 2 * (step or abs(y))
        rows += [(y, kind, y2, lb, ub) for kind in ("none", "left", "right", "interval")]
        ranges = [(lb, y), (y + step, ub), (y + step, min(y2, ub))]
        masses = [law(mp.mpf(y), **point), *(integral(name, *ends) for ends in ranges)]
        expected += [float(mp.log(mass / total)) for mass in masses]
    y, kind, y2, lb, ub = map(list, zip(*rows, strict=True))
    family, columns = wrapped(name, y, cens={"x": kind, "y2": y2}, trunc={"lb": lb, "ub": ub})
    assert assert_slopes(family, columns, point) == pytest.approx(expected, rel=1e-7, abs=1e-7)


def test_discrete_bounds_are_inclusive():
    family, columns = wrapped("poisson", [2, 2], trunc={"lb": [2, 1.5], "ub": [9, 9.5]})
    assert density(family, columns, {"mu": 3})[0] == pytest.approx([-1.272] * 2, abs=5e-4)


def normal_mixture(y, mu1, mu2, sigma1, sigma2, theta, trunc_lower):
    law = stats.norm([mu1, mu2], [sigma1, sigma2])
    return np.log(law.pdf(y) @ theta / (law.sf(trunc_lower) @ theta))


class TestComposition(FamilySuite):
    cases = (
        Case(
            "se",
            make=lambda: wrapped("gaussian", [0], se=[1])[0],
            points=[{"mu": 1, "se": 0.3}],
            ys=[0, 9],
            reference=lambda y, mu, se: stats.norm.logpdf(y, mu, se),
        ),
        Case(
            "se with sigma, below a bound",
            make=lambda: wrapped("gaussian", [0], se={"x": [1], "sigma": True}, trunc={"ub": 1})[0],
            points=[{"mu": 1, "sigma": 4, "se": 3, "trunc_upper": 2}],
            ys=[0, -90],
            reference=lambda y, mu, sigma, se, **_: stats.truncnorm.logpdf(y, -INF, 0.2, mu, np.hypot(se, sigma)),
            interval=(-INF, 2),
        ),
        Case(
            "truncated mixture",
            make=lambda: wrapped(mixture("gaussian", nmix=2), [0], trunc={"lb": -1})[0],
            points=[{"mu1": 0, "sigma1": 2, "mu2": 3, "sigma2": 1, "theta": [0.3, 0.7], "trunc_lower": 6}],
            ys=[6, 9],
            reference=normal_mixture,
            interval=(6, INF),
        ),
        Case(
            "truncated binomial",
            make=lambda: wrapped("binomial", [1], trials=[3], trunc={"lb": 1})[0],
            points=[{"mu": 0.1, "trials": n, "trunc_lower": k} for n, k in [(9, 6), (1, 0)]],
            ys=lambda trials, **_: [trials],
            reference=lambda y, mu, trials, trunc_lower: (
                stats.binom.logpmf(y, trials, mu) - stats.binom.logsf(trunc_lower, trials, mu)
            ),
            atoms=lambda trials, trunc_lower, **_: range(trunc_lower + 1, trials + 1),
        ),
    )


@pytest.mark.parametrize(
    "kinds",
    [
        [0, 1],
        [0.0, 1.0],
        [False, True],
        ["none", "right"],
        ["N", " ri"],
        pd.Categorical(["0", "1"]),
        pd.array([False, True], dtype="boolean"),
    ],
)
def test_codings_of_censoring(kinds):
    family, columns = wrapped("gaussian", [1.0, 50], cens=kinds)
    assert list(columns) == ["y", "cens_lower"]
    expected = [stats.norm.logpdf(1), stats.norm.logsf(50)]
    assert density(family, columns, {"mu": 0, "sigma": 1})[0] == pytest.approx(expected)
    simulated = family.restore({"y": np.array([3.0, 4])}, response([1, 50], cens=kinds))
    assert family.outcome(simulated)["cens_lower"].tolist() == [-INF, -INF]


def test_new_data_may_have_other_kinds_of_censoring():
    family, _ = wrapped("gaussian", [1.0, 2], cens=[0, 1])
    columns = family.outcome(response([-50, 1], cens={"x": [-1, 2], "y2": [np.nan, 2]}))
    expected = [stats.norm.logcdf(-50), np.log(stats.norm.cdf(2) - stats.norm.cdf(1))]
    assert density(family, columns, {"mu": 0, "sigma": 1})[0] == pytest.approx(expected)


def test_only_rows_that_bound_the_response_from_above_set_a_ceiling():
    cens = {"x": [0, -1, 1, 2, 0], "y2": 9}
    family, columns = wrapped("shifted_lognormal", [3, 4, 1, 2, 0.5], cens=cens, weights=[1, 1, 1, 1, 0])
    assert family.ceilings(columns)["ndt"].tolist() == [3, 4, INF, 9, INF]
    assert family.scales(columns)["ndt"] == family.base.scales({"y": np.array([3.0, 4, 9])})["ndt"]


def test_weights_multiply_the_log_density():
    family, columns = wrapped("gaussian", [1.0, 2], weights={"x": [1, 3], "scale": True})
    expected = stats.norm.logpdf([1, 2]) * [0.5, 1.5]
    assert density(family, columns, {"mu": 0, "sigma": 1})[0] == pytest.approx(expected)
    assert family.outcome(response([1], weights=[1]))["weights"] == [0.5]


def test_a_zero_weight_hides_an_impossible_row():
    family, _ = wrapped("bernoulli", [0, 1], weights=[1, 0])
    value, slopes = density(family, {"y": 1, "weights": 0}, {"mu": 0})
    assert (value, slopes) == (0, [0])
    rates, _ = wrapped(brmsfamily("poisson", "identity"), [1], weights=[1])
    guarded = evaluate(lambda mu, w: [rates.guard({"mu": mu, "weights": w}, 0.0)], -1, [0, 1])
    assert guarded[0].tolist() == [0, -INF]
    mu = pt.dscalar()
    value = family.log_density({"y": pt.constant(1.0), "weights": pt.constant(0.0), "mu": mu})
    with np.errstate(all="ignore"):
        assert pytensor.function([mu], [value, pt.grad(value, mu)], mode="FAST_COMPILE")(0) == [0, 0]


def test_predictions_need_no_outcome_columns():
    family, _ = wrapped("gaussian", [1.0], se=[1], cens=[1], trunc={"lb": [0]}, weights=[2])
    new = replace(response([0], se=[2], trunc={"lb": [5]}), values=None)
    draws = family.sample(np.random.default_rng(0), {"mu": 5.0} | family.covariates(new), (4000, 1))["y"]
    assert stats.kstest(draws.ravel(), stats.halfnorm(5, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "y", "additions", "error", "message"),
    [
        ("gaussian", [1, 2], {"weights": [1, -1]}, DataError, r"row 1 \(-1.0\)"),
        ("gaussian", [1, 2], {"weights": ["1", "n/a"]}, DataError, r"row 1 \(n/a\)"),
        ("gaussian", [1, 2], {"weights": {"x": 1, "scale": 3}}, FormulaError, "TRUE"),
        ("gaussian", [1, 2], {"se": [1, 0]}, DataError, "above 0"),
        ("poisson", [1, 2], {"se": [1, 1]}, FormulaError, "does not take se"),
        ("gaussian", [1, 2], {"cens": ["none", "dead"]}, DataError, r"row 1 \(dead\)"),
        ("gaussian", [1, 2], {"cens": [1, 2]}, DataError, r"cens\(kind, y2\)"),
        ("gaussian", [1, 2], {"cens": {"x": 2, "y2": 2}}, DataError, "y2 must be above"),
        ("bernoulli", [0, 1], {"cens": [0, 1]}, FormulaError, "no distribution function"),
        ("cumulative", [1, 2], {"trunc": {"lb": 1}}, FormulaError, "no distribution function"),
        ("gaussian", [1, 2], {"trunc": {"ub": 1}}, DataError, r"row 1 \(2.0\)"),
        ("gaussian", [1], {"trunc": {"lb": 3, "ub": 0}}, DataError, "3.0 to 0.0"),
        ("gamma", [1], {"trunc": {"ub": 0}}, DataError, "must enclose"),
        ("gaussian", [1], {"trunc": {"ub": 1}, "cens": [1]}, DataError, "leave some room"),
    ],
)
def test_mistakes_are_named(name, y, additions, error, message):
    with pytest.raises(error, match=message):
        wrapped(name, y, **additions)


def test_se_alone_leaves_no_sigma_to_predict():
    with pytest.raises(FormulaError, match="sigma=TRUE"):
        wrapped("gaussian", [1], se=[1])[0].predictors(bf("y | se(s) ~ 1", "sigma ~ x"))


def test_a_truncated_mean_without_a_closed_form_is_refused():
    class Own(Gaussian):
        name = "own"

    family = Truncated(Own(), ["lb"])
    with pytest.raises(FamilyError, match="posterior_predict"):
        family.mean({"mu": 1.0, "sigma": 1.0, "trunc_lower": 0.5})
