import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from distreg import ArgumentError, bf, brm, irt, prior
from tests.fit.made import made_up
from tests.rotation import REFERENCE

pytestmark = pytest.mark.filterwarnings("error")

MODELS = ["1pl", "2pl", "3pl", "4pl", "grm", "gpcm"]
GRID = np.array([-2.0, 0.3, 1.5])
rng = np.random.default_rng(4)
DATA = pd.DataFrame({"person": np.repeat(np.arange(12), 4), "item": np.tile(list("abcd"), 12)}).assign(
    age=np.repeat(rng.normal(size=12), 4),
    school=np.repeat(list("xyz"), 16),
    length=np.tile([1.0, 2.0, 4.0, 4.0], 12),
    order=rng.normal(size=48),
    right=rng.integers(2, size=48),
    grade=lambda data: data["person"] % np.where(data["item"] == "b", 3, 4) + 1,
)


def fit_of(model, side="1", *more, **fixed):
    return made_up(bf(f"{'right' if 'pl' in model else 'grade'} ~ {side}", *more, **fixed), DATA, irt(model))


def records(table):
    return table.to_dict("records")


def probabilities(model, v, item, ability):
    """Answers by abilities, from the textbook formulas."""

    def own(name):
        return v[f"b_{name}_Intercept"] + v[f"r_item__{name}[{item},Intercept]"]

    alpha = 1 if model == "1pl" else np.exp(own("alpha"))
    if "pl" in model:
        guess = {"3pl": 1, "4pl": 0.6}[model] * expit(own("guess")) if model in ("3pl", "4pl") else 0
        lapse = 0.4 * expit(own("lapse")) if model == "4pl" else 0
        mu = ability + v["b_Intercept"] + v[f"r_item[{item},Intercept]"]
        p = guess + (1 - guess - lapse) * expit(alpha * mu)
        return np.array([1 - p, p])
    z = alpha * (ability - np.array([[v[name]] for name in v if name.startswith(f"b_Intercept[{item},")]))
    if model == "grm":
        return -np.diff(expit(z), axis=0, prepend=1, append=0)
    return softmax(np.vstack([0 * ability, z.cumsum(axis=0)]), axis=0)


@pytest.mark.parametrize("model", MODELS)
def test_curves_and_information_follow_their_definitions(model):
    fit, draws = fit_of(model)
    curves, information, total = fit.item_curves(GRID), fit.information_curves(GRID), 0
    for item in "abcd":
        p, up, down = (
            np.array([probabilities(model, v, item, GRID + step) for v in draws]) for step in (0, 1e-5, -1e-5)
        )
        shown = p[:, 1] if "pl" in model else p
        np.testing.assert_allclose(curves.loc[item, "mean"], shown.mean(axis=0).ravel())
        exact = (((up - down) / 2e-5) ** 2 / p).sum(axis=1)
        np.testing.assert_allclose(information.loc[item, "mean"], exact.mean(axis=0), rtol=1e-5)
        total += exact
    np.testing.assert_allclose(information.loc["(test)", "sd"], total.std(axis=0, ddof=1), rtol=1e-5)
    far = fit.information_curves([-900, 900], items="b")["mean"]
    np.testing.assert_allclose(far, 0, atol=1e-12)


def test_terms_go_to_the_side_in_which_they_are_constant():
    side = "age + length + order + (1 | school) + (1 + length | person)"
    fit, draws = fit_of("2pl", side, "alpha ~ length + age + (1 | item)", guess=0.25)
    people, items = (records(table(summary=False)) for table in (fit.person_table, fit.item_table))
    age, order = DATA["age"], DATA.loc[DATA["item"] == "b", "order"].mean()
    for person, item, v in zip(people, items, draws, strict=True):
        ability = v["b_age"] * age[20] + v["r_school[y,Intercept]"] + v["r_person[5,Intercept]"]
        assert person["ability", 5] == pytest.approx(ability)
        assert person["length", 5] == v["r_person[5,length]"]
        easiness = v["b_Intercept"] + 2 * v["b_length"] + order * v["b_order"] + v["r_item[b,Intercept]"]
        assert item["easiness", "b"] == -item["difficulty", "b"] == pytest.approx(easiness)
        log = v["b_alpha_Intercept"] + 2 * v["b_alpha_length"] + age.mean() * v["b_alpha_age"]
        assert item["discrimination", "b"] == pytest.approx(np.exp(log + v["r_item__alpha[b,Intercept]"]))
        assert item["guess", "b"] == 0.25
        assert ("lapse", "b") not in item


@pytest.mark.parametrize(
    "side", ["0 + item", "0 + school + length", "s(age, k = 4) + mo(length)", "poly(age, 2) + offset(length)"]
)
def test_ability_and_easiness_add_up_to_mu(side):
    fit, _ = fit_of("1pl", side)
    ability = fit.person_table(summary=False)["ability"][DATA["person"]].to_numpy()
    easiness = fit.item_table(summary=False)["easiness"][DATA["item"]].to_numpy()
    np.testing.assert_allclose(ability + easiness, fit.posterior_linpred()[0], atol=1e-10)


def test_thresholds_are_on_the_scale_of_ability():
    fit, draws = fit_of("grm", "length")
    for item, v in zip(records(fit.item_table(summary=False)), draws, strict=True):
        thresholds = [v[f"b_Intercept[b,{k}]"] - 2 * v["b_length"] for k in (1, 2)]
        assert [item["threshold 1", "b"], item["threshold 2", "b"]] == pytest.approx(thresholds)
        assert item["difficulty", "b"] == pytest.approx(np.mean(thresholds))
        assert ("threshold 3", "b") not in item
        assert ("threshold 3", "a") in item


@pytest.mark.parametrize("model", ["3pl", "grm"])
def test_the_plots_draw_the_tables(model):
    fit, _ = fit_of(model)
    figure = fit.plot_item_curves(items=["b", "a"])
    assert [axes.get_title() for axes in figure.axes] == ["item b", "item a"]
    drawn = np.concatenate([line.get_ydata() for line in figure.axes[0].lines])
    np.testing.assert_allclose(drawn, fit.item_curves().loc["b", "mean"])
    items, test = fit.plot_information_curves().axes
    np.testing.assert_allclose(sum(line.get_ydata() for line in items.lines), test.lines[0].get_ydata())
    assert len(fit.plot_information_curves(per_item=True).axes) == 4


def test_mistakes():
    fit, _ = fit_of("2pl")
    for options, message in [
        ({"items": ["e"]}, "no item 'e'"),
        ({"items": []}, "empty"),
        ({"ability": "high"}, "finite numbers"),
        ({"ability": [0, np.nan]}, "finite numbers"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            fit.item_curves(**options)
    with pytest.raises(ArgumentError, match="for item response models"):
        made_up("right ~ 1", DATA, "bernoulli")[0].item_table()
    with pytest.raises(ArgumentError, match="more than one set of thresholds"):
        made_up("grade | thres(gr = school) ~ 1", DATA, irt("grm"))[0].item_table()


def test_the_2pl_agrees_with_brms(rotation):
    priors = [
        prior("normal(0, 5)"),
        prior("normal(0, 1)", dpar="alpha"),
        prior("normal(0, 3)", "sd", group="item"),
        prior("normal(0, 1)", "sd", group="item", dpar="alpha"),
    ]
    side = "0 + Intercept + rotate + (1 | i | item)"
    fit = brm(bf(f"resp ~ {side}", f"alpha ~ {side}"), rotation, irt("2pl"), priors, seed=1)
    draws = fit.draws()
    assert (draws["sd_person__Intercept"] == 1).all()
    for name, reference in REFERENCE["binary2"]["parameters"].items():
        own = draws[name.replace("_eta_", "_").replace("logalpha", "alpha")]
        assert own.mean() == pytest.approx(reference["mean"], abs=0.2 * reference["sd"])
        assert own.std() == pytest.approx(reference["sd"], rel=0.2)


def simulated(model, people, items):
    """The data, the people's abilities, and the items' parameters under the labels of the item table."""
    rng = np.random.default_rng(5)
    ability, alpha = rng.normal(size=people), rng.lognormal(0.3, 0.3, items)
    person, item = np.divmod(np.arange(people * items), items)
    truth = {"discrimination": alpha}
    if "pl" in model:
        truth |= {"difficulty": rng.normal(size=items), "guess": rng.uniform(0.1, 0.3, items)}
        truth |= {"lapse": rng.uniform(0.02, 0.1, items)} if model == "4pl" else {}
        rising = expit(alpha * (ability[:, None] - truth["difficulty"]))
        y = rng.binomial(1, truth["guess"] + (1 - truth["guess"] - truth.get("lapse", 0)) * rising)
    else:
        thresholds = rng.normal(0, 0.5, items) + np.array([[-1.2], [0], [1.2]])
        truth |= {f"threshold {k + 1}": row for k, row in enumerate(thresholds)}
        z = alpha * (ability[:, None, None] - thresholds)
        steps = softmax(np.insert(z.cumsum(axis=1), 0, 0, axis=1), axis=1)
        above = expit(z) if model == "grm" else 1 - steps.cumsum(axis=1)[:, :-1]
        y = 1 + (rng.random((people, 1, items)) < above).sum(axis=1)
    return pd.DataFrame({"person": person, "item": item, "y": y.ravel()}), ability, truth


@pytest.mark.parametrize(
    ("model", "people", "items"),
    [
        ("grm", 150, 6),
        *(pytest.param(model, 500, 20, marks=pytest.mark.slow) for model in ("3pl", "4pl")),
        *(pytest.param(model, 500, 10, marks=pytest.mark.slow) for model in ("grm", "gpcm")),
    ],
)
def test_simulated_tests_are_recovered_by_default(model, people, items):
    data, ability, truth = simulated(model, people, items)
    fit = brm("y ~ 1", data, irt(model), seed=1)
    assert fit.diagnostics.ok
    tables = pd.concat([fit.item_table(), fit.person_table()]).droplevel(1)
    for name, values in (truth | {"ability": ability}).items():
        table = tables.loc[name]
        errors = (table["mean"] - values) / table["sd"]
        assert np.sqrt(np.mean(errors**2)) < 1 + 2.5 / np.sqrt(len(values)), name
    places = {name: values for name, values in truth.items() if name.startswith(("difficulty", "threshold"))}
    assert np.corrcoef(tables.loc[list(places), "mean"], np.concatenate(list(places.values())))[0, 1] > 0.9
    assert np.corrcoef(tables.loc["ability", "mean"], ability)[0, 1] > 0.75
