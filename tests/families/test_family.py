"""What all families share: construction, binding, storage, starts and ranges."""

import json
import math

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import stats

from distreg.errors import DataError, FamilyError, FormulaError
from distreg.families import Family, Parameter, as_family, bind, brmsfamily, family_from_dict, family_to_dict
from distreg.families.scales import robust_sd
from distreg.formula import bf
from distreg.kernels.pointwise import evaluate
from tests.families.suite import Case, FamilySuite, response
from tests.families.test_continuous import CASES

PLAIN = [case for case in CASES if case.make is None]


class Gumbel(Family):
    name = "gumbel"
    parameters = (Parameter.real("mu", "identity", "log"), Parameter.positive("sigma"))

    def log_density(self, x):
        z = (x["y"] - x["mu"]) / x["sigma"] + np.euler_gamma
        return -z - pt.exp(-z) - pt.log(x["sigma"])

    def sample(self, rng, x, shape):
        return {"y": rng.gumbel(x["mu"] - np.euler_gamma * x["sigma"], x["sigma"], shape)}


class TestOwnFamily(FamilySuite):
    cases = (
        Case(
            "gumbel",
            [{"mu": 1, "sigma": 2}],
            [-5, 0, 90],
            lambda y, mu, sigma: stats.gumbel_r.logpdf(y, mu - np.euler_gamma * sigma, sigma),
            make=Gumbel,
            interval=(-20, math.inf),
            bad=[math.inf],
        ),
    )


def test_an_own_family_is_asked_for_again_with_the_same_links():
    saved = json.loads(json.dumps(family_to_dict(Gumbel("log"))))
    with pytest.raises(FamilyError, match="your own family 'gumbel'"):
        family_from_dict(saved)
    with pytest.raises(FamilyError, match="same arguments"):
        family_from_dict(saved, {"gumbel": Gumbel()})


@pytest.mark.parametrize(
    ("spelling", "name"), [("Gamma", "gamma"), ("Beta", "beta"), ("inverse.gaussian", "inverse_gaussian")]
)
def test_brms_spellings(spelling, name):
    assert as_family(spelling).name == name


def test_links_are_chosen_per_parameter_and_leave_the_class_alone():
    chosen = brmsfamily("wiener", "log", link_ndt="identity")
    assert [p.link.name for p in chosen.parameters[:3]] == ["log", "log", "identity"]
    assert [p.link.name for p in brmsfamily("wiener").parameters[:3]] == ["identity", "log", "log"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: brmsfamily("gausian"), "Did you mean 'gaussian'"),
        (lambda: brmsfamily("bernoulli", "logti"), "Did you mean 'logit'"),
        (lambda: brmsfamily("gaussian", "probit"), "not a link for mu"),
        (lambda: brmsfamily("gaussian", link_sigma=["log"]), "not a link for sigma"),
        (lambda: brmsfamily("gaussian", link_sgima="log"), "Did you mean 'link_sigma'"),
        (lambda: brmsfamily("gaussian", lapse_range=(0, 1)), "no option 'lapse_range'"),
        (lambda: brmsfamily(3), "not 3"),
        (lambda: as_family(Gumbel), r"family=Gumbel\(\)"),
        (lambda: type("Bare", (Family,), {"name": "bare"})(), "must set `parameters`"),
        (lambda: Family.sample(Gumbel(), None, {}, ()), "Give it a sample"),
        (lambda: as_family(None), "not None"),
    ],
)
def test_mistakes_name_their_cause(call, message):
    with pytest.raises(FamilyError, match=message):
        call()


def test_an_addition_of_another_family_is_refused():
    with pytest.raises(FormulaError, match="wiener"):
        bind(brmsfamily("gaussian"), response([1.0], dec=[1]), bf("y | dec(d) ~ 1"), frozenset())


def test_bad_rows_are_named_by_label_and_value():
    with pytest.raises(DataError, match=r"above 0.*'rt'.*row b \(-2.0\)"):
        brmsfamily("gamma").outcome(response(pd.DataFrame({"rt": [1, -2.0]}, index=["a", "b"]), "rt"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 0, 1], [1, 0, 1]),
        ([True, True], [1, 1]),
        ([0.0, 0.0], [0, 0]),
        ([2, 1], [1, 0]),
        ([-1, 1], [0, 1]),
        (["yes", "no"], [1, 0]),
        (pd.Categorical(["hit", "miss"], ["miss", "unused", "hit"]), [1, 0]),
        (pd.Categorical(["hit"], ["miss", "hit"]), [1]),
    ],
    ids=str,
)
def test_bernoulli_codes_the_second_value_as_one(values, expected):
    given = response(values)
    family = bind(brmsfamily("bernoulli"), given, bf("y ~ 1"), frozenset())
    family = family_from_dict(json.loads(json.dumps(family_to_dict(family))))
    assert family.outcome(given)["y"].tolist() == expected
    assert family.restore(family.outcome(given), given).values["y"].tolist() == list(values)


@pytest.mark.parametrize(("values", "message"), [([0, 1, 2], "has 3: 0, 1, 2"), (["a", "a"], "always 'a'")])
def test_bernoulli_refuses_what_is_not_two_outcomes(values, message):
    with pytest.raises(DataError, match=message):
        bind(brmsfamily("bernoulli"), response(values), bf("y ~ 1"), frozenset())


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((0.5, 0.4, 0.05, 0.1), 0.4273524369),
        ((-9, 1 / 6, 0.25, 1 / 6), -650.7522298),
        ((3, 0.05, 1, 0.05), -5.259850377),
        ((3, 0.01, 1, 0.01), -5.388585579),
    ],
)
def test_exgaussian_never_turns_into_a_normal(row, expected):
    family, names = brmsfamily("exgaussian"), ("y", "mu", "sigma", "beta")
    (found,) = evaluate(lambda *x: [family.log_density(dict(zip(names, x, strict=True)))], *row)
    assert found == pytest.approx(expected, rel=1e-9)


def test_robust_sd_ignores_an_outlier_and_survives_ties():
    y = stats.norm.ppf(np.linspace(0.001, 0.999, 500), scale=3)
    assert robust_sd(np.append(y, 1e9)) == pytest.approx(3, rel=0.03)
    assert robust_sd(np.array([5.0] * 99 + [7.0])) == 2
    assert robust_sd(np.array([5.0])) == 5


def variants(case):
    for p in case.family.parameters:
        for link in p.links:
            yield p, brmsfamily(case.id, **{"link" if p.name == "mu" else f"link_{p.name}": link})


@pytest.mark.parametrize("case", PLAIN, ids=lambda case: case.id)
def test_starts_give_every_row_a_finite_density(case):
    drawn = {name: column[:30].ravel() for name, column in case.draw(case.points[0], seed=4).items()}
    outlier = drawn["y"].copy()
    if case.family.support.upper == math.inf:
        outlier[:2] = 1e-4, 1e5
    samples = [drawn, {**drawn, "y": outlier}, {name: column[[0, 0, 0]] for name, column in drawn.items()}]
    for _, family in variants(case):
        for columns in samples:
            found = family.scales(columns)
            assert all(found[p.name].natural for p in family.parameters[1:])
            assert all(0 < s.spread < math.inf and 0 < s.group < math.inf for s in found.values())
            x = {}
            for p in family.parameters:
                scale = found[p.name]
                x[p.name] = p.link.inverse_array(scale.center if scale.start is None else scale.start)
            row = {**x, **columns}
            value, partials = case.run("log_density", [row[name] for name, _ in case.inputs])
            assert np.isfinite([value, *partials]).all(), (family, x)


@pytest.mark.parametrize("case", PLAIN, ids=lambda case: case.id)
def test_a_parameter_out_of_range_gives_no_density(case):
    bounded = [p for p in case.family.parameters if p.lower > -math.inf]
    family = brmsfamily(case.id, **{"link" if p.name == "mu" else f"link_{p.name}": "identity" for p in bounded})
    row = {p.name: 0.1 for p in bounded} | case.points[0]
    row |= {name: column[0, 0] for name, column in case.draw(case.points[0], seed=5).items()}
    wrong = [{p.name: p.lower - 0.3} for p in bounded] + [{p.name: 1.3} for p in bounded if p.upper == 1]
    wrong.append({p.name: p.lower - 0.3 for p in bounded})
    if case.id == "wiener":
        family = family.bound({"lapse_range": [0, 9]})

    def fn(*scalars):
        return [getattr(family, method)(dict(zip(row, scalars, strict=True))) for method in case.methods]

    found = np.array(evaluate(fn, *([(row | change)[name] for change in [{}, *wrong]] for name in row)))
    assert np.isfinite(found[:, 0]).all()
    assert not (found[:, 1:] > -math.inf).any()
