"""How often each category occurs, in the data and in replicates of them."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from distreg.errors import ArgumentError, LimitError
from distreg.fit.cells import By
from distreg.fit.describe import describe
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior, require_fit, warn_if_unconverged
from distreg.fit.prediction import Options
from distreg.fit.replicates import Replicates, replicate
from distreg.fit.statistics import tally

MOST_BARS = 200


def pp_table(
    fit: Posterior,
    group: By = None,
    *,
    newdata: Any = None,
    re_formula: ReFormula = None,
    prob: float = 0.95,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """How often each category occurs, in the data and in replicates: the numbers of ``pp_check("bars")``.

    It is for binary, ordinal and categorical responses, tables of counts, small counts, and the choices of
    a diffusion model. The arguments are those of `pp_check`.

    Returns
    -------
    pandas.DataFrame
        For each group and category: the ``observed`` count; the replicates' ``mean, sd, q2.5, q97.5``; and
        whether the observed count lies ``outside`` that interval.
        ``attrs["p"]`` judges all cells together: it is the share of replicates whose counts' square roots
        lie at least as far from their means as the observed ones do. Only a small value is a finding.
    """
    require_fit(fit, "pp_table")
    table = count_table(replicate(fit, group, newdata, re_formula, options, 1000), prob)
    warn_if_unconverged(fit)
    return table


def count_table(replicates: Replicates, prob: float) -> pd.DataFrame:
    """See `pp_table`."""
    replicates.require_uncensored()
    codes, groups, weights = replicates.codes, replicates.groups, replicates.weights
    labels: Sequence[str]
    if replicates.structure.family.kind == "multinomial":
        labels, spread = replicates.structure.family.categories, np.broadcast_to(codes, replicates.y.shape)
        counts = np.stack([tally(spread, len(groups), weights * n) for n in replicates.outcome.values()], axis=-1)
    else:
        categories, labels = _categories(replicates)
        counts = tally(codes * len(labels) + categories, len(groups) * len(labels), weights)
    observed, replicated = replicates.split(counts.reshape(len(counts), -1))
    table = describe(replicated[None], prob=prob)
    if observed is not None:
        table["outside"] = (observed < table.iloc[:, 2] - 1e-9) | (observed > table.iloc[:, 3] + 1e-9)
        table.insert(0, "observed", observed)
        roots = np.sqrt(counts.reshape(len(counts), -1))
        # With the observed counts in the mean, they are exchangeable with the replicates if the model holds.
        misfit = ((roots - roots.mean(axis=0)) ** 2).sum(axis=1)
        table.attrs["p"] = float((misfit[1:] >= misfit[0] - 1e-9).mean())
    if groups.names == [None]:
        return table.set_axis(pd.Index(labels, name="category"))
    keys = groups.repeat(len(labels))
    levels: list[Any] = [
        *map(keys.get_level_values, range(keys.nlevels)),
        np.tile(np.array(labels, object), len(groups)),
    ]
    return table.set_axis(pd.MultiIndex.from_arrays(levels, names=[*groups.names, "category"]))


def _categories(replicates: Replicates) -> tuple[np.ndarray, Sequence[str]]:
    """The category of each response, and the categories' labels."""
    family, y = replicates.structure.family, next(iter(replicates.outcome.values()))
    match family.kind:
        case "diffusion":
            return replicates.outcome["dec"], ("lower", "upper")
        case "binary":
            return y, [str(level) for level in family.learned.get("levels", (0, 1))]
        case "ordinal" | "categorical":
            return y, family.categories
        case "continuous":
            raise ArgumentError(
                f"The {family.name} family has no categories to count. "
                'Use pp_check() with the type "density", "ecdf" or "stat".'
            )
    observed, replicated = replicates.split(y)
    seen = np.quantile(replicated, [0, 0.5], method="lower") if observed is None else observed
    if np.ptp(seen) >= MOST_BARS:
        raise LimitError(
            f"The counts run from {seen.min():.0f} to {seen.max():.0f}, and the limit is {MOST_BARS} bars. "
            'Use pp_check() with the type "density" or "ecdf".'
        )
    # The bars reach past the data, and the outer ones take in whatever lies further out.
    room, usual = max(5, np.ptp(seen)), np.quantile(replicated, [0.001, 0.999], method="nearest")
    low = int(np.clip(usual[0], seen.min() - room, seen.min()))
    high = int(np.clip(usual[1], seen.max(), seen.max() + room))
    low, high = low - int(y.min() < low), high + int(y.max() > high)
    labels = [str(count) for count in range(low, high + 1)]
    labels[0] = "≤" * int(y.min() < low) + labels[0]
    labels[-1] = "≥" * int(y.max() > high) + labels[-1]
    return np.clip(y, low, high) - low, labels
