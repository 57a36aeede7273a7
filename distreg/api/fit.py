"""A fitted model, with everything that can be asked of it."""

from distreg import interop
from distreg.compare.kfold import kfold
from distreg.compare.loo import loo
from distreg.fit import coefficients, prediction, tables
from distreg.fit import idata as arviz_tree
from distreg.fit import summary as summaries
from distreg.fit import items, items_curves, trees_fit, trees_parameters
from distreg.fit.posterior import Posterior
from distreg.plots.items import plot_information_curves, plot_item_curves
from distreg.plots.tree_counts import plot_tree_counts


class Fit(Posterior):
    """A model with its posterior draws, as `brm`, ``Model.fit`` and `load` return it.

    Attributes
    ----------
    diagnostics : Diagnostics
        With ``.divergences``, ``.max_rhat``, ``.min_ess_bulk`` and ``.ok``.
    """

    # Tables
    __repr__ = summaries.as_text
    _repr_html_ = summaries.as_html
    summary = summaries.summary
    posterior_summary = tables.posterior_summary
    draws = tables.draws
    idata = property(arviz_tree.idata)
    priors = property(tables.priors)
    fixef = coefficients.fixef
    ranef = coefficients.ranef
    coef = coefficients.coef
    VarCorr = coefficients.VarCorr

    # Predictions
    posterior_epred = prediction.posterior_epred
    posterior_linpred = prediction.posterior_linpred
    posterior_predict = prediction.posterior_predict
    log_lik = prediction.log_lik

    # Effects

    # Trees and item response models
    tree_parameters = trees_parameters.tree_parameters
    tree_fit = trees_fit.tree_fit
    tree_counts = trees_fit.tree_counts
    plot_tree_counts = plot_tree_counts
    person_table = items.person_table
    item_table = items.item_table
    item_curves = items_curves.item_curves
    information_curves = items_curves.information_curves
    plot_item_curves = plot_item_curves
    plot_information_curves = plot_information_curves

    # Comparison
    loo = loo
    kfold = kfold

    # Plots

    # Exports
    to_pymc = interop.to_pymc
    to_bambi = interop.to_bambi

    # Keeping
