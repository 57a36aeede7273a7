"""A fitted model, with everything that can be asked of it."""

from distreg import interop
from distreg.api import effects as conditional
from distreg.api.updating import update
from distreg.compare.kfold import kfold
from distreg.compare.loo import loo
from distreg.fit import (
    checks,
    coefficients,
    prediction,
    tables,
)
from distreg.fit import idata as arviz_tree
from distreg.fit import summary as summaries
from distreg.fit.effects import averages, hypotheses, r2
from distreg.fit.items import curves
from distreg.fit.items import tables as item_tables
from distreg.fit.posterior import Posterior
from distreg.fit.storage import fits as storage
from distreg.fit.trees import adequacy
from distreg.fit.trees.parameters import tree_parameters
from distreg.plots import checks as check_plots
from distreg.plots import draws as draws_plots
from distreg.plots import ranef as ranef_plots
from distreg.plots import studies
from distreg.plots.items import plot_information_curves, plot_item_curves
from distreg.plots.priors import plot_prior_posterior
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
    conditional_effects = conditional.conditional_effects
    conditional_smooths = conditional.conditional_smooths
    average_predictions = averages.average_predictions
    average_effects = averages.average_effects
    hypothesis = hypotheses.hypothesis
    bayes_R2 = r2.bayes_R2

    # Trees and item response models
    tree_parameters = tree_parameters
    tree_fit = adequacy.tree_fit
    tree_counts = adequacy.tree_counts
    plot_tree_counts = plot_tree_counts
    person_table = item_tables.person_table
    item_table = item_tables.item_table
    item_curves = curves.item_curves
    information_curves = curves.information_curves
    plot_item_curves = plot_item_curves
    plot_information_curves = plot_information_curves

    # Comparison
    loo = loo
    kfold = kfold

    # Plots
    plot = draws_plots.plot
    pairs = draws_plots.pairs
    plot_ranef = ranef_plots.plot_ranef
    plot_prior_posterior = plot_prior_posterior
    plot_recovery = studies.plot_recovery
    pp_check = check_plots.pp_check
    pp_table = checks.pp_table

    # Exports
    to_pymc = interop.to_pymc
    to_bambi = interop.to_bambi

    # Keeping
    save = storage.save
    update = update
