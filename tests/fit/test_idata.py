import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from distreg import Model, bf, prior
from distreg.fit import idata
from tests.fit.made import made_fit, study


def test_the_tree_holds_the_draws_under_their_labels():
    fit = made_fit(bf("y ~ s(z, k = 4) + (1 | g) + (0 + x | g)", "sigma ~ (1 | g)"))
    tree, draws = fit.idata, fit.draws()
    found = {
        "r_g[d,x]": tree.posterior.r_g.sel(g_level="d", r_g_coef="x"),
        "r_g__sigma[b,Intercept]": tree.posterior.r_g__sigma.sel(g_level="b").squeeze(),
        "s_sz_1[2]": tree.posterior.s_sz_1.sel(s_sz_1_basis=2),
        "sd_g__x": tree.posterior.sd_g__x,
    }
    for name, array in found.items():
        np.testing.assert_array_equal(array, draws[name].unstack("draw"))
    assert sum(array.size for array in tree.posterior.data_vars.values()) == draws.size
    assert tree.sample_stats.diverging.dims == ("chain", "draw")


def test_the_log_likelihood_is_that_of_the_observed_data():
    tree, data = made_fit("y ~ x").idata, study()
    draw = tree.posterior.sel(chain=1, draw=7)
    expected = stats.norm.logpdf(data.y, float(draw.b_Intercept) + float(draw.b_x) * data.x, float(draw.sigma))
    np.testing.assert_allclose(tree.log_likelihood.y.sel(chain=1, draw=7, obs=data.index.to_numpy()), expected)
    np.testing.assert_array_equal(tree.observed_data.y, data.y)


def test_a_huge_log_likelihood_is_left_out(monkeypatch):
    monkeypatch.setattr(idata, "MAX_IDATA_LOG_LIK", 5999)
    assert "log_likelihood" not in made_fit("y ~ x").idata


def test_changing_the_tree_leaves_the_fit_alone():
    fit = made_fit("y ~ x")
    values, tree, before = fit.values.copy(), fit.idata, fit.idata
    for group in tree.children.values():
        for array in group.data_vars.values():
            array.values[...] = 1
    del tree["observed_data"]
    np.testing.assert_array_equal(fit.values, values)
    np.testing.assert_array_equal(fit.structure.rows.columns["y"], study().y)
    assert not fit.stats["diverging"].any()
    assert fit.idata.identical(before)
    assert fit.idata.posterior.b_x.max() < 1


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(
    "index",
    [pd.Index([7] * 60), pd.MultiIndex.from_product([list("ab/"), range(20)])],
    ids=["repeated", "multi"],
)
def test_arviz_copes_with_awkward_names(index):
    data = study().set_axis(index)
    data = data.assign(chain=data.g + "/1", draw=data.h, obs=data.k, sigma=data.f, **{"a/b": data.arm})
    fit = made_fit("y ~ (1 | chain) + (1 | draw) + (1 | obs) + (1 | sigma) + (1 | `a/b`)", data)
    table = az.summary(fit.idata, kind="stats", round_to="none")
    assert table.loc["r_chain[c/1, Intercept]", "mean"] == pytest.approx(fit.draws()["r_chain[c/1,Intercept]"].mean())
    assert len(table) == fit.values.shape[-1]
    assert az.loo(fit.idata).n_data_points == 60


def test_arviz_plots_and_diagnoses_a_fit():
    fit = made_fit("y ~ (1 | chain)", study().assign(chain=lambda d: d.arm + "/"))
    assert az.summary(fit.idata, round_to="none").loc["sigma", "r_hat"] == pytest.approx(
        fit.posterior_summary().loc["sigma", "rhat"]
    )
    figure = az.plot_trace(fit.idata, var_names=["sigma", "r_chain"], backend="matplotlib").viz["figure"].item()
    assert sum(bool(axes.lines) for axes in figure.axes) == 3
    plt.close(figure)


@pytest.mark.parametrize(
    ("formula", "family", "observed"),
    [
        ("rt | dec(hit) ~ 1", "wiener", {"rt": ("obs",), "response": ("obs",)}),
        ("cbind(k, h, hit) | trials(k + h + hit) ~ 1", "multinomial", {"y": ("obs", "category")}),
        ("f ~ x", "categorical", {"y": ("obs",)}),
    ],
)
def test_other_kinds_of_response(formula, family, observed):
    tree = made_fit(formula, family=family).idata
    assert {name: array.dims for name, array in tree.observed_data.data_vars.items()} == observed
    assert np.isfinite(tree.log_likelihood[next(iter(observed))]).all()


def test_prior_draws_need_no_response():
    priors = prior("normal(0, 1)") + prior("normal(0, 1)", class_="Intercept")
    fit = Model("new ~ x", study(), "bernoulli", priors).sample_prior(seed=1)
    assert "b_x" in fit.idata.prior
    assert "log_likelihood" not in fit.idata
    assert "from the prior alone" in str(fit)
