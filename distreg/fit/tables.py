"""The draws, and their summaries, as data frames under brms's names."""

import numpy as np
import pandas as pd

from distreg.fit.describe import describe
from distreg.fit.memo import once_per_fit
from distreg.fit.posterior import Posterior
from distreg.priors import prior_table
from distreg.sampling.mixing import ess_bulk, ess_tail, rhat


def posterior_summary(fit: Posterior, *, prob: float = 0.95, robust: bool = False) -> pd.DataFrame:
    """A row for every parameter, group effects included, indexed by brms's draw names.

    Parameters
    ----------
    prob : float
        The mass of the equal-tailed interval.
    robust : bool
        Give ``median, mad`` in place of ``mean, sd``.

    Returns
    -------
    pandas.DataFrame
        ``mean, sd, q2.5, q97.5, rhat, ess_bulk, ess_tail``. The last three are NaN for a constant.
    """
    table = describe(fit.values, prob=prob, robust=robust)
    mixing = pd.concat([entry_mixing(fit), _effect_mixing(fit)], ignore_index=True)
    return table.join(mixing).set_axis(list(fit.structure.layout.names))


def draws(fit: Posterior) -> pd.DataFrame:
    """The draws, with a column for each of brms's draw names and a row for each ``(chain, draw)``."""
    return draws_frame(fit.values, pd.Index(fit.structure.layout.names))


def priors(fit: Posterior) -> pd.DataFrame:
    """The prior that each parameter had, in the layout of `get_prior`."""
    return prior_table(fit.structure.priors)


def draws_frame(values: np.ndarray, columns: pd.Index) -> pd.DataFrame:
    """A copy of draws of the shape (chain, draw, column), with the chains one below the other."""
    index = pd.MultiIndex.from_product([range(n) for n in values.shape[:2]], names=["chain", "draw"])
    return pd.DataFrame(values.reshape(len(index), len(columns)), index, columns, copy=True)


def labelled_table(
    draws: np.ndarray, index: pd.Index, prob: float, robust: bool = False, summary: bool = True
) -> pd.DataFrame:
    """Draws of the shape (chain, draw, labels), summarised in a row for each label, or as columns."""
    return describe(draws, prob=prob, robust=robust).set_axis(index) if summary else draws_frame(draws, index)


@once_per_fit
def entry_mixing(fit: Posterior) -> pd.DataFrame:
    """R-hat and ESS of the layout's entries. The summary needs no more, and the effects are many."""
    return _mixing(fit.values[..., : len(fit.structure.layout.entries)])


@once_per_fit
def _effect_mixing(fit: Posterior) -> pd.DataFrame:
    return _mixing(fit.values[..., len(fit.structure.layout.entries) :])


def _mixing(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"rhat": rhat(values), "ess_bulk": ess_bulk(values), "ess_tail": ess_tail(values)})
