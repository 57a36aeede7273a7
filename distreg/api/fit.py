"""A fitted model, with everything that can be asked of it."""

from distreg.fit import coefficients, prediction, tables
from distreg.fit import idata as arviz_tree
from distreg.fit import summary as summaries
from distreg.fit.posterior import Posterior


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

    # Comparison

    # Plots

    # Keeping
