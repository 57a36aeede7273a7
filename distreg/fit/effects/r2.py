"""The share of the response's variance that the model explains."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from distreg.design import name_rows
from distreg.errors import ArgumentError, DataError
from distreg.families.wrappers.cens import censored
from distreg.fit.describe import tail_probabilities
from distreg.fit.evaluation import has_categories
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior, require_fit, warn_if_unconverged
from distreg.fit.prediction import Options, evaluate
from distreg.fit.tables import labelled_table


def bayes_R2(
    fit: Posterior,
    newdata: Any = None,
    re_formula: ReFormula = None,
    *,
    prob: float = 0.95,
    robust: bool = False,
    summary: bool = True,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Bayesian R-squared: in each draw, ``var(epred) / (var(epred) + var(y - epred))``, over the rows.

    Rows count by their ``weights()``. In a diffusion model, y is the response time. Categories, angles
    and censored responses have no residuals, and are refused.

    Parameters
    ----------
    newdata, re_formula, **options
        As in `log_lik`. With ``re_formula="NA"``, the groups explain nothing.
    prob, robust
        The mass of the interval, and whether to give the median and the MAD.
    summary : bool
        False returns the draws.

    Returns
    -------
    pandas.DataFrame
        The row ``R2``, with ``mean, sd, q2.5, q97.5``.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> bool(fit.bayes_R2().loc["R2", "mean"] > 0.9)
    True
    """
    require_fit(fit, "bayes_R2")
    tail_probabilities(prob)
    if has_categories(fit.structure) or "von_mises" in fit.family.name:
        what = "categories" if has_categories(fit.structure) else "angles"
        raise ArgumentError(
            f"R-squared needs a response whose variance has a meaning, but the {fit.family.name} family "
            f"describes {what}. Judge the model with loo() or pp_check()."
        )
    evaluation = evaluate(fit, newdata, re_formula, options, outcome=True)
    rows = evaluation.rows
    if (hidden := censored(rows.columns)).any():
        raise DataError(
            f"R-squared needs residuals, but the response is censored in {name_rows(rows.index[hidden])}. "
            "Judge the model with loo()."
        )
    y, weights = rows.columns["y"], rows.columns.get("weights", np.ones(len(rows)))
    if not weights.any() or not np.ptp(y[weights > 0]):
        raise DataError("The response is the same in all these rows, so it has no variance to explain.")
    weights = weights / weights.sum()

    # Moments about the first row's values keep their precision, whatever the origin of the response.
    moments, origins = np.zeros((2, 2, *evaluation.values.shape[:-1])), []
    for span, part in evaluation.chunks():
        mean = part.mean()
        for i, x in enumerate((mean, y[span] - mean)):
            if not span.start:
                origins.append(x[..., :1].copy())
            x -= origins[i]
            moments[i] += x @ weights[span], np.square(x, out=x) @ weights[span]
    explained, residual = moments[:, 1] - moments[:, 0] ** 2
    draws, index = (explained / (explained + residual))[..., None], pd.Index(["R2"])
    warn_if_unconverged(fit)
    return labelled_table(draws, index, prob, robust, summary)
