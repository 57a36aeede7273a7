from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from distreg import (
    ArgumentError,
    ConvergenceWarning,
    LimitError,
    Model,
    loo,
    pairs,
    plot_compare,
    plot_pareto_k,
    prior,
)
from distreg.plots.priors import prior_density
from tests.plots.known import texts

LEVELS = ["$x_1$", "<script>", "_c", "d"]
DESIGN = pd.DataFrame({"x": np.linspace(1, 3, 40), "g": LEVELS * 10, "arm": ["$a$", "b"] * 20}, index=range(100, 140))
FORMULA = "y ~ x + (1 | g)"
PRIORS = [
    prior("normal(0, 1)", class_="Intercept"),
    prior("normal(0, 0.5)"),
    prior("exponential(1)", class_="sd"),
    prior("exponential(2)", class_="sigma"),
]
TRUE = {"b_Intercept": 1, "b_x": 0.5, "sd_g__Intercept": 1, "sigma": 0.3}


@pytest.fixture(scope="module")
def fit():
    data = Model(FORMULA, DESIGN, prior=PRIORS).simulate(TRUE, seed=1)
    return Model(FORMULA, data, prior=PRIORS).fit(seed=1, cores=1)


@pytest.fixture(scope="module")
def divergent(fit):
    diverging = np.zeros(fit.values.shape[:2], dtype=bool)
    diverging[1, [3, 701]] = True
    return replace(fit, stats={"diverging": diverging}, diagnostics=replace(fit.diagnostics, divergences=2))


def test_traces_keep_their_extremes(fit):
    figure = fit.plot()
    assert set(TRUE) <= texts(figure)
    trace = figure.axes[3].lines[0].get_ydata()
    assert (trace.min(), trace.max()) == tuple(fit.draws().loc[0, "sigma"].agg(["min", "max"]))
    assert [axes.get_title() for axes in fit.plot(["s*", "r_g[d,Intercept]"]).axes] == [
        "sd_g__Intercept",
        "sigma",
        "r_g[d,Intercept]",
    ]


def test_pairs_marks_every_divergence(divergent):
    with pytest.warns(ConvergenceWarning):
        figure = pairs(divergent, ["b_x", "sigma"])
    expected = divergent.draws().loc[[(1, 3), (1, 701)], ["b_x", "sigma"]]
    np.testing.assert_array_equal(figure.axes[1].lines[1].get_xydata(), expected)
    assert {"b_x", "divergent draws (2)", "The fit has not converged."} <= texts(figure)


def test_each_effect_stands_over_its_own_label(fit):
    figure = fit.plot_ranef("g", by="arm")
    assert {*LEVELS, "arm = $a$"} <= texts(figure)
    axes, means = figure.axes[0], fit.draws().mean()
    labels = [label.get_text().replace("\\", "") for label in axes.get_xticklabels()]
    points = np.vstack([line.get_xydata() for line in axes.lines if line.get_marker() == "o"])
    assert {labels[int(x)]: y for x, y in points} == pytest.approx({g: means[f"r_g[{g},Intercept]"] for g in LEVELS})


def test_priors_are_exact_or_implied(fit):
    assert {"prior", "posterior", "b_x"} <= texts(fit.plot_prior_posterior())
    grid = np.linspace(0.1, 2, 9)
    np.testing.assert_allclose(prior_density(fit.structure, 3, grid), stats.expon(scale=0.5).pdf(grid))
    np.testing.assert_allclose(prior_density(fit.structure, 0, grid), stats.norm(0, np.sqrt(2)).pdf(grid), atol=0.02)
    flat = Model(FORMULA, fit.data, prior=prior("flat()")).structure
    assert "flat prior" in texts(replace(fit, structure=flat).plot_prior_posterior())


def test_true_values_come_with_simulated_data(fit):
    assert [axes.lines[0].get_xdata()[0] for axes in fit.plot_recovery().axes] == list(TRUE.values())
    assert len(fit.plot_recovery({"sigma": 1}).axes) == 1
    lines = fit.plot_recovery(variables="r_*", type="scatter").axes[0].lines
    true = sorted(x for line in lines if line.get_marker() == "o" for x in line.get_xdata())
    assert true == sorted(value for name, value in fit.data.attrs["parameters"].items() if name not in TRUE)


@pytest.mark.filterwarnings("ignore:Pareto k")
def test_high_pareto_k_carry_their_rows_labels(fit):
    result = loo(fit.thin(400))
    k = np.r_[0.1, 0.9, np.inf, np.zeros(37)]
    shown = texts(plot_pareto_k(replace(result, units=result.units.assign(k=k))))
    assert {"101", "102", "above it: 2 of 40"} <= shown
    assert "100" not in shown


def test_the_comparison_shows_one_and_two_standard_errors():
    figure = plot_compare(pd.DataFrame({"elpd_diff": [0, -10], "se_diff": [0, 3]}, index=LEVELS[:2]))
    assert [list(line.get_xdata()[3:5]) for line in figure.axes[0].lines[1:3]] == [[-13, -7], [-16, -4]]
    assert set(LEVELS[:2]) <= texts(figure)


def test_figures_are_not_held_by_pyplot_and_display_themselves(fit):
    from matplotlib import pyplot

    before = pyplot.get_fignums()
    assert fit.plot("sigma")._repr_png_().startswith(b"\x89PNG")
    assert pyplot.get_fignums() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.plot("sigm"), "Did you mean 'sigma'"),
        (lambda fit: fit.plot([]), "draw names"),
        (lambda fit: fit.pairs("sigma"), "two or more"),
        (lambda fit: fit.plot_ranef("G"), "Did you mean 'g'"),
        (lambda fit: fit.plot_ranef(by="y"), "colours"),
        (lambda fit: fit.plot_recovery({}), "true value"),
        (lambda fit: pairs(fit.data), "takes a fit"),
        (plot_pareto_k, "result of loo"),
        (plot_compare, "loo_compare"),
    ],
)
def test_bad_arguments(fit, call, message):
    with pytest.raises(ArgumentError, match=message):
        call(fit)


def test_too_many_pairs_are_refused():
    fit = Model("y ~ (1 | g)", {"y": np.arange(40.0), "g": np.arange(40) // 2}).sample_prior(draws=10)
    with pytest.raises(LimitError, match="at most 12"):
        fit.pairs("r_*")
