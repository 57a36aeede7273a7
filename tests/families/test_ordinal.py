import pickle
from dataclasses import replace

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import special

from distreg.errors import DataError, LimitError
from distreg.families import bind, brmsfamily
from distreg.formula import bf
from tests.families.suite import Case, FamilySuite, response

NAMES = ("cumulative", "sratio", "cratio", "acat")
CDFS = {
    "logit": lambda z: 1 / (1 + mp.exp(-z)),
    "probit": mp.ncdf,
    "cloglog": lambda z: 1 - mp.exp(-mp.exp(z)),
    "cauchit": lambda z: 0.5 + mp.atan(z) / mp.pi,
}


def probabilities(name, cdf, mu, thres, disc):
    """Straight from the definitions."""
    z = [disc * (mp.mpf(t) - mu) for t in thres]
    categories = range(len(z) + 1)
    if name == "cumulative":
        below = [0, *map(cdf, z), 1]
        return [below[k + 1] - below[k] for k in categories]
    if name == "acat":
        q = [cdf(-v) for v in z]
        odds = [mp.fprod(q[:k]) * mp.fprod(1 - v for v in q[k:]) for k in categories]
        return [v / mp.fsum(odds) for v in odds]
    stop = [cdf(v) if name == "sratio" else 1 - cdf(-v) for v in z] + [1]
    return [stop[k] * mp.fprod(1 - v for v in stop[:k]) for k in categories]


def bound(name, y, link=None, **additions):
    return bind(brmsfamily(name, link), response(y, **additions), bf("y ~ 1"), frozenset())


def case(name, link, ragged=False):
    @mp.workdps(450 if link in ("logit", "probit", "cloglog") else 50)
    def reference(y, mu, thres, disc, thres_count=3):
        return mp.log(probabilities(name, CDFS[link], mu, thres[:thres_count], disc)[y])

    spread = [-1, 0.2, 1.5] if name == "cumulative" else [0.4, -1, 1.5]
    far = {"logit": 900, "probit": 39, "cloglog": 5, "cauchit": 1e6}[link]
    if ragged:
        points = [
            {"mu": 0.3, "disc": 1.7, "thres": spread[:k] + spread[k - 1 : k] * (3 - k), "thres_count": k}
            for k in (1, 2, 3)
        ]
    else:
        points = [{"mu": 0.3, "thres": spread}, {"mu": -2, "thres": [-0.5, -0.499, 3]}]
    return Case(
        f"{name}-{link}{'-ragged' * ragged}",
        make=lambda: bound(name, [1, 4], link),
        points=points,
        fixed={} if ragged else {"disc": 1.0},
        ys=lambda thres_count=3, **_: range(thres_count + 1),
        reference=reference,
        atoms=lambda thres_count=3, **_: range(thres_count + 1),
        mean=lambda outcome: np.eye(4)[outcome["y"]],
        extremes=[] if ragged else [{"y": y, "mu": mu, "thres": spread} for y in range(4) for mu in (-far, far)],
        bad=[0, 1.5, 5],
    )


class TestOrdinal(FamilySuite):
    cases = (
        *(case(name, "logit", ragged) for name in NAMES for ragged in (False, True)),
        *(case(name, "cloglog") for name in ("cumulative", "cratio")),
        case("cumulative", "cauchit", ragged=True),
    )


@pytest.mark.slow
class TestOtherLinks(FamilySuite):
    cases = tuple(case(name, link, ragged) for name in NAMES for link in CDFS for ragged in (False, True))


def test_an_ordered_factor_keeps_its_order_and_its_unused_levels():
    y = pd.Categorical(["high", "low", "high"], ["low", "mid", "high"], ordered=True)
    family = bound("cumulative", y)
    assert family.categories == ("low", "mid", "high")
    assert [(v.kind, v.labels) for v in family.vectors] == [("ordered", (("1", "2"),))]
    columns = family.outcome(response(["high", "low", "high"]))
    assert columns["y"].tolist() == [2, 0, 2]
    assert family.restore(columns, response(y)).values["y"].equals(pd.Series(y))
    with pytest.raises(DataError, match=r"row 0 \(top\)"):
        family.outcome(response(["top"]))


def test_each_group_has_its_own_thresholds():
    y, groups = [1, 2, 4, 1, 2], {"gr": [10, 10, 10, 9, 9]}
    family = bound("acat", y, thres=groups)
    assert family.vectors[0].labels == (("9,1",), ("10,1", "10,2", "10,3"))
    new = replace(response([0, 0], thres={"gr": [10.0, 9.0]}), values=None)
    assert {k: v.tolist() for k, v in family.covariates(new).items()} == {
        family.vectors[0].selector: [1, 0],
        "thres_count": [3, 1],
    }
    stated = bound("acat", y, thres=groups | {"x": [4, 4, 4, 2, 2]})
    assert [len(labels) for labels in stated.vectors[0].labels] == [2, 4]
    with pytest.raises(DataError, match=r"none for row 0 \(11\)"):
        family.covariates(response([1], thres={"gr": [11]}))


def test_threshold_starts_follow_the_weighted_frequencies():
    data = response([1, 2, 4], weights=[1000, 3000, 1000])
    family = bind(brmsfamily("cumulative"), data, bf("y | weights(w) ~ 1"), frozenset())
    (starts,) = family.threshold_starts(family.outcome(data))
    assert (np.diff(starts) > 0).all()
    assert special.expit(starts) == pytest.approx([0.2, 0.8, 0.8], abs=1e-3)


def test_thres_stands_in_for_a_missing_response():
    family, data = brmsfamily("sratio"), replace(response([0], thres=[2]), values=None)
    assert bind(family, data, bf("y | thres(2) ~ 1"), frozenset()).categories == ("1", "2", "3")
    with pytest.raises(DataError, match="number of categories is unknown"):
        bind(family, replace(data, additions={}), bf("y ~ 1"), frozenset())


def test_mu_stays_on_the_latent_scale_under_the_name_of_the_link():
    link = pickle.loads(pickle.dumps(brmsfamily("cumulative", "probit"))).link("mu")
    assert (link.name, link.inverse_array(2.0)) == ("probit", 2.0)


@pytest.mark.parametrize(
    ("y", "additions", "error", "message"),
    [
        (["a", "b"], {}, DataError, "ordered=True"),
        ([True, False], {}, DataError, "bernoulli"),
        ([0, 1, 2], {}, DataError, "add 1"),
        ([1, 1], {}, DataError, "lowest category"),
        ([1, 1e12], {}, LimitError, "limit is 100"),
        ([1, 2], {"thres": [2, 3]}, DataError, "must agree"),
        ([1, 2], {"thres": [0, 0]}, DataError, "at least 1"),
        ([1, 2], {"thres": {"gr": ["a", "b"]}}, DataError, "is a, so"),
        (pd.Categorical(["a", "b"], ordered=True), {"thres": [2, 2]}, DataError, "only 2 categories"),
    ],
)
def test_mistakes_are_named(y, additions, error, message):
    with pytest.raises(error, match=message):
        bound("cumulative", y, **additions)
