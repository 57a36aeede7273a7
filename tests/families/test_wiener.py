import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from distreg.errors import DataError, FamilyError, FormulaError
from distreg.families import bind, brmsfamily, family_from_dict, family_to_dict
from distreg.formula import bf
from distreg.kernels.pointwise import evaluate
from tests.families.suite import response

POINT = {"mu": 1, "bs": 2, "ndt": 0.3, "bias": 0.5, "sv": 0, "lapse": 0}
TRIALS = response([0.15, 0.6, 2.5], dec=[0, 1, 1])


def bound(*formulas, trials=TRIALS, priors=(), lapse_range=None, **fixed):
    family = brmsfamily("wiener", lapse_range=lapse_range)
    return bind(family, trials, bf("y | dec(choice) ~ 1", *formulas, **fixed), frozenset(priors))


def summaries(**changes):
    family, point = brmsfamily("wiener", lapse_range=(0, 4)), POINT | changes

    def fn(*scalars):
        x = dict(zip(point, scalars, strict=True))
        return [family.mean(x), family.derived(x)["p_upper"]]

    return evaluate(fn, *point.values())


def test_mean_time_and_choice_probability():
    mean, upper = summaries(mu=np.array([1, -1, 0]))
    assert mean == pytest.approx([1.061594, 1.061594, 1.3], abs=1e-6)
    assert upper == pytest.approx([0.8808, 0.1192, 0.5], abs=1e-4)


@pytest.mark.parametrize("mu", [-40, -1e-3, -4.9e-6, 5.1e-6, 0.7])
def test_choice_probability_is_the_gamblers_ruin(mu):
    assert summaries(mu=mu, bias=0.2)[1] == pytest.approx(math.expm1(-0.8 * mu) / math.expm1(-4 * mu), 1e-9, 0)


@pytest.mark.parametrize("sv", [0.1, 0.6, 5])
def test_choice_probability_averages_over_drifts_and_lapses(sv):
    def weighted(v):
        return stats.norm.pdf(v, 1, sv) * math.expm1(-1.2 * v) / math.expm1(-4 * v)

    expected = integrate.quad(weighted, 1 - 9 * sv, 1 + 9.5 * sv, epsabs=1e-12)[0]
    assert summaries(sv=sv, bias=0.3, lapse=0.2)[1] == pytest.approx(0.8 * expected + 0.1, abs=1e-9)


def test_sampler_gives_each_row_its_own_parameters():
    x = {"mu": np.array([-6, 0, 0.4, 30]), "bias": np.array([0.9, 1 / 3, 0.5, 0.01])}
    draws = brmsfamily("wiener").sample(np.random.default_rng(1), POINT | x, (100_000, 4))
    for column, expected in zip(draws.values(), summaries(**x), strict=True):
        assert (np.abs(column.mean(0) - expected) < 4 * column.std(0) / 100_000**0.5).all()


def test_sampler_passes_invalid_parameters_on_as_nan():
    x = {"mu": np.array([np.nan, 1, 1]), "bias": np.array([0.5, 1.5, 0.5])}
    assert np.isnan(brmsfamily("wiener").sample(np.random.default_rng(1), POINT | x, (3,))["y"]).tolist() == [
        1,
        1,
        0,
    ]


def test_density_has_no_floor_at_or_before_ndt():
    family = brmsfamily("wiener")
    (found,) = evaluate(lambda y: [family.log_density({**POINT, "y": y, "dec": 1})], [0.15, 0.3, 0.3 + 1e-9])
    assert found[:2].tolist() == [-math.inf, -math.inf]
    assert found[2] == pytest.approx(-0.5e9, rel=1e-6)


def test_density_is_the_same_in_milliseconds():
    family = brmsfamily("wiener")

    def fn(y, unit):
        x = {
            "mu": 1.5 / unit**0.5,
            "bs": 1.2 * unit**0.5,
            "ndt": 0.3 * unit,
            "bias": 0.4,
            "sv": 1 / unit**0.5,
        }
        return [family.log_density({**x, "lapse": 0, "y": y * unit, "dec": 0})]

    seconds, milliseconds = evaluate(fn, [0.35, 1.5, 8], [[1], [1000]])[0]
    assert milliseconds + math.log(1000) == pytest.approx(seconds, rel=1e-12)


@pytest.mark.parametrize(
    "choices",
    [
        [0, 1, 1],
        [0.0, 1.0, 1.0],
        [False, True, True],
        [-1, 1, 1],
        ["lower", "upper", "upper"],
        ["Lower", "UPPER", "UPPER"],
        pd.Categorical(["lower", "upper", "upper"], ["upper", "lower"]),
        pd.Categorical([0, 1, 1], [1, 0]),
    ],
    ids=str,
)
def test_codings_of_dec_agree_and_are_restored(choices):
    trials = response([0.5, 0.6, 0.7], dec=choices)
    family = family_from_dict(json.loads(json.dumps(family_to_dict(bound(trials=trials)))))
    columns = family.outcome(trials)
    assert columns["dec"].tolist() == [0, 1, 1]
    assert list(map(repr, family.restore(columns, trials).additions["dec"]["x"].tolist())) == list(
        map(repr, pd.Series(choices).tolist())
    )


@pytest.mark.parametrize("choices", [[1, 2, 2], ["left", "right", "left"], [-1, 0, 1], [0, 0.5, 1]], ids=str)
def test_other_codings_are_shown_how_to_name_the_upper_boundary(choices):
    with pytest.raises(DataError, match=r"dec\(response == "):
        bound(trials=response([0.5, 0.6, 0.7], dec=choices))


def test_dec_is_required():
    with pytest.raises(FormulaError, match=r"y \| dec\("):
        bind(brmsfamily("wiener"), response([1.0]), bf("y ~ 1"), frozenset())


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        (lambda: bound(), [0.15, 0.6, 2.5]),
        (lambda: bound(lapse=0), [0.15, 0.6, 2.5]),
        (lambda: bound(lapse=0.02), None),
        (lambda: bound("lapse ~ 1"), None),
        (lambda: bound(priors=["lapse"]), None),
        (lambda: bound(lapse=0.02, lapse_range=(0.2, 1)), [0.15, math.inf, 2.5]),
    ],
)
def test_only_trials_that_cannot_be_guesses_bound_ndt(family, expected):
    family = family()
    columns = family.outcome(TRIALS)
    ceilings = family.ceilings(columns)
    assert {name: c.tolist() for name, c in ceilings.items()} == ({"ndt": expected} if expected else {})
    assert math.exp(family.scales(columns)["ndt"].start) < min(expected or [math.inf])


def test_a_slip_is_a_guess_up_to_the_slowest_response():
    family = bound("lapse ~ 1")
    (found,) = evaluate(lambda y: [family.log_density({**POINT, "lapse": 0.01, "y": y, "dec": 1})], 0.15)
    assert found == pytest.approx(math.log(0.01 / 2 / 2.5))


def test_a_prior_frees_sv():
    assert {p.name: p.fixed for p in bound(priors=["sv", "b"]).parameters[-2:]} == {"sv": None, "lapse": 0}


@pytest.mark.parametrize("lapse_range", [3, (3, 1), (-1, 2), (0, math.inf), "03", (0, 1, 2), (0, math.nan)])
def test_bad_lapse_ranges_are_refused(lapse_range):
    with pytest.raises(FamilyError, match="lapse_range takes two times"):
        brmsfamily("wiener", lapse_range=lapse_range)


def test_a_lapse_range_without_lapses_is_refused():
    with pytest.raises(FamilyError, match="no lapses"):
        bound(lapse_range=(0, 3))
