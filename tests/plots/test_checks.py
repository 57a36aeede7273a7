import numpy as np
import pandas as pd
import pytest
from scipy import stats

from distreg import ArgumentError, LimitError, Model, bf, brm, datasets, mpt, pp_check, prior
from distreg.fit.statistics import censored_ecdf, quantiles
from distreg.plots.densities import densities
from tests.plots.known import known, line, texts

RNG = np.random.default_rng(0)
N = 200
DATA = pd.DataFrame(
    {
        "y": RNG.lognormal(0, 0.4, N) + 0.3,
        "k": RNG.poisson(2, N),
        "up": RNG.random(N) < 0.8,
        "rank": pd.Categorical.from_codes(RNG.integers(3, size=N), ["low", "$x_1$", "<script>"], ordered=True),
        "site": ["b", "a", None, "a"] * (N // 4),
        "person": np.arange(N) // 4,
    },
    index=np.arange(N) % 7,
)


@pytest.fixture(scope="module")
def diffusion():
    return known(bf("y | dec(up) ~ 1", bias=0.5), DATA, "wiener", b_Intercept=1, bs=2, ndt=0.3)


def test_quantiles_are_numpys_with_weights_as_copies():
    y, weights, probs = RNG.normal(size=(3, 20)), RNG.integers(0, 4, 20), [0.1, 0.5, 0.75]
    expected = np.quantile(y.repeat(weights, axis=1), probs, axis=1, method="averaged_inverted_cdf")
    np.testing.assert_allclose(quantiles(y, weights, probs), expected.T)


def test_densities_come_near_the_true_one_up_to_its_bound():
    grid, (heights,) = densities(np.abs(RNG.normal(size=(1, 40000))), (0, 5))
    np.testing.assert_allclose(heights, stats.halfnorm.pdf(grid), atol=0.03)


def test_the_censored_ecdf_is_kaplan_meier_on_either_side():
    y, hidden, open_ = RNG.exponential(size=80), RNG.random(80) < 0.4, np.full(80, np.inf)
    reference = stats.ecdf(stats.CensoredData.right_censored(y, hidden))
    points, cdf = censored_ecdf(y, np.where(hidden, y, -np.inf), open_, np.ones(80))
    np.testing.assert_allclose(cdf, reference.cdf.evaluate(points), atol=1e-4)
    points, cdf = censored_ecdf(-y, -open_, np.where(hidden, -y, np.inf), np.ones(80))
    np.testing.assert_allclose(cdf, reference.sf.evaluate(-points - 1e-9), atol=1e-3)


def test_the_table_holds_binomial_counts_by_an_unused_column():
    table = known("up ~ 1", DATA, "bernoulli", b_Intercept=0).pp_table("site", seed=1)
    assert table.index.names == ["site", "category"]
    assert table.loc[("a", "True"), "observed"] == DATA["up"][DATA["site"] == "a"].sum()
    assert table["observed"].sum() == N
    expected = [50, 5, *stats.binom(100, 0.5).ppf([0.025, 0.975])]
    np.testing.assert_allclose(table.loc[("a", "True"), "mean":"q97.5"].to_numpy(float), expected, rtol=0.08)
    assert table["outside"].all()
    assert table.attrs["p"] == 0


def test_whole_weights_count_as_independent_rows_and_others_scale():
    data = {"y": [0, 1, 1], "w": [300, 100, 0]}
    row = known("y | weights(w) ~ 1", data, "bernoulli", b_Intercept=0).pp_table(seed=1).loc["1"]
    assert (row["observed"], row["sd"]) == (100, pytest.approx(10, rel=0.1))
    row = known("y | weights(w / 7) ~ 1", data, "bernoulli", b_Intercept=0).pp_table(seed=1).loc["1"]
    assert row["observed"] == pytest.approx(100 / 7)


def test_no_replicated_count_is_lost():
    table = known("k ~ 1", DATA, "poisson", b_Intercept=np.log(12)).pp_table(seed=1)
    assert table["mean"].sum() == pytest.approx(N)
    least = int(table.index[-1].removeprefix("≥"))
    assert table["mean"].iloc[-1] == pytest.approx(N * stats.poisson(12).sf(least - 1), rel=0.05)


def test_tables_of_counts_are_summed():
    data = pd.DataFrame({"u": [1, 5, 2], "v": [3, 0, 9], "g": [1, 2, 1]})
    fit = known("cbind(u, v) ~ 1", data, "multinomial", b_muv_Intercept=np.log(3))
    table = fit.pp_table("g", seed=1)
    assert table["observed"].tolist() == [3, 12, 5, 0]
    np.testing.assert_allclose(table["mean"], [3.75, 11.25, 1.25, 3.75], atol=0.2)
    assert {"u", "v", "g = 2"} <= texts(fit.pp_check(group="g"))


def test_the_pooled_tree_fails_by_subject_and_the_hierarchical_one_passes():
    naming = mpt(
        {
            "NR": "1 - a",
            "Neologism": "a * (1 - f) * (1 - c)",
            "Formal": "a * (1 - f) * c",
            "Mixed": "a * (1 - t) * f",
            "Correct": "a * t * f",
        }
    )
    pooled, hierarchical = (
        brm(formula, datasets.load("aphasia"), naming, seed=1, cores=1)
        for formula in ("answer ~ 1", bf("answer ~ 1", "a ~ 1 + (1 | subj)"))
    )
    assert pooled.pp_table(seed=1).attrs["p"] > 0.2
    assert pooled.pp_table("subj", seed=1).attrs["p"] < 0.01
    assert hierarchical.pp_table("subj", seed=1).attrs["p"] > 0.2


def test_each_boundary_has_its_share_of_the_area(diffusion):
    axes = pp_check(diffusion, seed=1).axes[0]
    areas = {"observed": [], "replicated": []}
    for artist in axes.lines:
        if artist.get_label() in areas:
            x, y = artist.get_data()
            areas[artist.get_label()].append(np.nansum(y) * (x[1] - x[0]) / np.isnan(y).sum())
    np.testing.assert_allclose(areas["observed"], [DATA["up"].mean(), DATA["up"].mean() - 1])
    np.testing.assert_allclose(areas["replicated"], [0.8808, -0.1192], atol=0.015)
    assert axes.get_xlabel() == "y"


def test_the_quantile_plot_shows_the_observed_quantiles(diffusion):
    x, y = line(diffusion.pp_check("quantiles", seed=1), "observed, lower")
    expected = np.quantile(DATA["y"][~DATA["up"]], [0.1, 0.3, 0.5, 0.7, 0.9], method="averaged_inverted_cdf")
    np.testing.assert_allclose(y, expected)
    np.testing.assert_allclose(x, 1 - DATA["up"].mean())


@pytest.mark.parametrize("type_", ["dens_overlay_grouped", "ecdf", "bars", "quantiles", "stat"])
@pytest.mark.parametrize("group", [["rank", "up"], "person"])
def test_every_type_draws_by_few_groups_and_by_many(diffusion, type_, group):
    shown = texts(diffusion.pp_check(type_, group, ndraws=20, seed=1))
    wanted = "person" if group == "person" else "rank = $x_1$, up = True"
    assert any(wanted in label for label in shown)


def test_statistics_of_new_data():
    fit, new = known("y ~ 1", DATA, "gaussian", b_Intercept=0, sigma=1), {"y": [1.0, 2, 6]}
    for stat, expected in {"mean": 3, "sd": np.sqrt(7), "median": 2, "max": 6, np.ptp: 5}.items():
        assert fit.pp_check(stat=stat, newdata=new).axes[0].lines[0].get_xdata()[0] == pytest.approx(expected)


def test_censored_rows_are_allowed_for():
    y, limit = RNG.exponential(size=2000), RNG.exponential(size=2000)
    fit = known("y | cens(c) ~ 1", {"y": np.minimum(y, limit), "c": y > limit}, "exponential", b_Intercept=0)
    x, cdf = line(fit.pp_check(seed=1), "observed")
    np.testing.assert_allclose(cdf[x < 1.5], stats.expon.cdf(x[x < 1.5]), atol=0.05)
    with pytest.raises(ArgumentError, match="censored"):
        fit.pp_check("density")


def test_the_default_suits_the_family():
    ordinal = known("rank ~ 1", DATA, "cumulative", **{"b_Intercept[1]": -1, "b_Intercept[2]": 1})
    assert {"low", "$x_1$", "<script>", "rank", "count"} <= texts(ordinal.pp_check())
    assert "count" in texts(known("k ~ 1", DATA, "poisson", b_Intercept=1).pp_check())
    assert "density" in texts(known("I(k * 50) ~ 1", DATA, "poisson", b_Intercept=4).pp_check())


def test_the_prior_predictive_needs_no_response():
    priors = prior("normal(0, 1)", class_="Intercept") + prior("exponential(1)", class_="sigma")
    shown = texts(Model("y ~ 1", {"id": range(30)}, prior=priors).sample_prior(draws=50).pp_check())
    assert {"Prior predictive check", "replicated"} <= shown
    assert "observed" not in shown


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"type": "bars"}, ArgumentError, "no type 'bars'"),
        ({"group": "sites"}, ArgumentError, "Did you mean 'site'"),
        ({"group": DATA["site"]}, ArgumentError, "name a column"),
        ({"group": "y"}, LimitError, "200 panels"),
        ({"stat": "mode"}, ArgumentError, "median"),
        ({"stat": np.sort}, ArgumentError, "one number"),
        ({"type": "ecdf", "stat": "sd"}, ArgumentError, "Drop one"),
        ({"ndraws": 0}, ArgumentError, "ndraws"),
        ({"draws": 5}, ArgumentError, "ndraws"),
        ({"prob": 95}, ArgumentError, "prob"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        known("y ~ 1", DATA, "gaussian", b_Intercept=0, sigma=1).pp_check(**arguments)
