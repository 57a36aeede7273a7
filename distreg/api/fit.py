"""A fitted model, with everything that can be asked of it."""

from distreg.fit import prediction
from distreg.fit.posterior import Posterior


class Fit(Posterior):
    """A model with its posterior draws, as `brm`, ``Model.fit`` and `load` return it.

    Attributes
    ----------
    diagnostics : Diagnostics
        With ``.divergences``, ``.max_rhat``, ``.min_ess_bulk`` and ``.ok``.
    """

    # Tables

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
