import numpy as np
import pytest
from scipy import stats

from distreg.errors import DataError, FamilyError
from distreg.families import brmsfamily
from tests.families.suite import Case, FamilySuite, response

LAWS = {
    "poisson": lambda mu: stats.poisson(mu),
    "negbinomial": lambda mu, shape: stats.nbinom(shape, shape / (shape + mu)),
    "binomial": lambda mu, trials: stats.binom(trials, mu),
    "beta_binomial": lambda mu, phi, trials: stats.betabinom(trials, mu * phi, (1 - mu) * phi),
    "beta": lambda mu, phi: stats.beta(mu * phi, (1 - mu) * phi),
    "gamma": lambda mu, shape: stats.gamma(shape, scale=mu / shape),
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
}


def case(prefix, inner, points, ys, tails=True, **rest):
    name = "hu" if prefix == "hurdle" else "zi"

    def pieces(y, point):
        p = point.pop(name)
        law = LAWS[inner](**point)
        counts = hasattr(law.dist, "pmf")
        density = law.logpmf(y) if counts else law.logpdf(y)
        if counts and prefix == "zero_inflated":
            return p, density, law.logsf(y)
        return p, -np.inf if y == 0 else density - law.logsf(0), law.logsf(y) - law.logsf(0)

    def reference(y, **point):
        p, density, _ = pieces(y, point)
        return np.logaddexp(np.log(p) if y == 0 else -np.inf, np.log1p(-p) + density)

    def log_sf(y, **point):
        p, _, tail = pieces(y, point)
        return np.log1p(-p) + tail

    if tails:
        rest |= {"log_sf": log_sf, "log_cdf": lambda **row: np.log(-np.expm1(log_sf(**row)))}
    points = [point | {name: p} for point, p in zip(points, (0.3, 0.9), strict=False)]
    return Case(f"{prefix}_{inner}", points, ys, reference, **rest)


def zero_one_inflated(y, mu, phi, zoi, coi):
    edges = {0: zoi * (1 - coi), 1: zoi * coi}
    return np.log(edges[y] if y in edges else (1 - zoi) * LAWS["beta"](mu, phi).pdf(y))


RATES = [{"mu": 3}, {"mu": 1e-5}]
SPREAD = [{"mu": 3, "shape": 1.5}, {"mu": 0.01, "shape": 0.2}]
COUNTS = {"ys": [0, 1, 9], "atoms": range(90), "bad": [-1, 0.5]}
TRIALS = {"ys": [0, 1, 6], "atoms": range(7), "bad": [response([7], trials=[6])]}
POSITIVE = {"ys": [0, 0.01, 7], "atoms": [0], "interval": (0, np.inf), "bad": [-0.1]}


class TestInflation(FamilySuite):
    cases = (
        case("zero_inflated", "poisson", RATES, **COUNTS),
        case("zero_inflated", "negbinomial", SPREAD, tails=False, **COUNTS),
        case("zero_inflated", "binomial", [{"mu": 0.2, "trials": 6}], tails=False, **TRIALS),
        case("zero_inflated", "beta_binomial", [{"mu": 0.2, "phi": 3, "trials": 6}], tails=False, **TRIALS),
        case(
            "zero_inflated",
            "beta",
            [{"mu": 0.4, "phi": 6}],
            [0, 0.3],
            False,
            atoms=[0],
            interval=(0, 1),
            bad=[1],
        ),
        case("hurdle", "poisson", RATES, tails=False, **COUNTS),
        case("hurdle", "negbinomial", SPREAD, tails=False, **COUNTS),
        case("hurdle", "gamma", [{"mu": 3, "shape": 1.5}], tails=False, **POSITIVE),
        case("hurdle", "lognormal", [{"mu": 0.3, "sigma": 0.8}], **POSITIVE),
        Case(
            "zero_one_inflated_beta",
            points=[{"mu": 0.4, "phi": 6, "zoi": 0.3, "coi": 0.8}],
            ys=[0, 0.2, 1],
            reference=zero_one_inflated,
            atoms=[0, 1],
            interval=(0, 1),
            bad=[-0.1, 1.1],
        ),
    )


@pytest.mark.slow
class TestTails(FamilySuite):
    cases = (
        case("hurdle", "poisson", RATES, **COUNTS),
        case("zero_inflated", "negbinomial", SPREAD, **COUNTS),
        case("hurdle", "gamma", [{"mu": 3, "shape": 1.5}], **POSITIVE),
    )


def test_links_reach_the_inner_family():
    family = brmsfamily("hurdle_negbinomial", "sqrt", link_shape="softplus", link_hu="probit")
    assert [p.link.name for p in family.parameters] == ["sqrt", "softplus", "probit"]
    assert family.base.link("mu").name == "sqrt"
    with pytest.raises(FamilyError, match="hurdle_gamma family has no option 'link_zi'"):
        brmsfamily("hurdle_gamma", link_zi="logit")


def test_scales_come_from_the_rows_past_the_hurdle():
    y, family = np.array([0, 0, 2.0, 3, 7]), brmsfamily("hurdle_lognormal")
    assert family.scales({"y": y})["mu"].center == pytest.approx(np.log(3))
    with pytest.raises(DataError, match="has none"):
        family.scales({"y": y[:2]})
