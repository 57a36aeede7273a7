"""Observed responses beside replicated ones: the numbers behind predictive checks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from distreg.design import as_frame
from distreg.errors import ArgumentError, DataError, LimitError, suggestion
from distreg.families import Columns
from distreg.families.wrappers.cens import OPEN_ENDS
from distreg.fit.describe import describe
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior, warn_if_unconverged
from distreg.fit.prediction import Options, evaluate
from distreg.fit.statistics import tally
from distreg.fit.tables import require_fit
from distreg.formula import caption, variables
from distreg.model.structure import Structure

type Grouping = str | Sequence[str] | None

MOST_BARS = 200
_CELLS = 4_000_000
"""Replicates times rows, beyond which a check takes fewer replicates by default."""
_MOST_COPIES = 200_000
"""The largest total of whole-number weights for which each row is replicated as often as it counts."""


@dataclass(frozen=True, eq=False)
class Replicates:
    """`outcome` holds the family's columns with a row for each data set, any observed one first.

    `ends` are the bounds of the observed rows, as in `OPEN_ENDS`. `codes` say which of `groups` a row is in.
    """

    structure: Structure
    outcome: Columns
    is_observed: bool
    weights: np.ndarray
    ends: Columns
    codes: np.ndarray
    groups: pd.Index

    @property
    def y(self) -> np.ndarray:
        """The response as a number: the time in a diffusion model, and a rank from 1 in an ordinal one."""
        y = next(iter(self.outcome.values()))
        return y + 1 if self.structure.family.kind == "ordinal" else y

    @property
    def label(self) -> str:
        return caption(self.structure.spec.full.left)

    @property
    def is_censored(self) -> bool:
        return any(np.isfinite(end).any() for end in self.ends.values())

    def split(self, array: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        """The observed part and the replicated part of an array with a row for each data set."""
        return (array[0], array[1:]) if self.is_observed else (None, array)

    def by_group(self) -> list[Self]:
        order = np.argsort(self.codes, kind="stable")
        return [
            replace(
                self,
                outcome={name: column[:, rows] for name, column in self.outcome.items()},
                weights=self.weights[rows],
                ends={name: end[rows] for name, end in self.ends.items()},
                codes=self.codes[rows],
            )
            for rows in np.split(order, np.cumsum(np.bincount(self.codes))[:-1])
        ]

    def require_uncensored(self) -> None:
        if self.is_censored:
            raise ArgumentError(
                "Some rows are censored, so their values cannot be held against complete replicates. "
                'Use pp_check(type="ecdf"), which allows for censoring.'
            )


def replicate(
    fit: Posterior, group: Grouping, newdata: Any, re_formula: ReFormula, options: Options, usual: int
) -> Replicates:
    """Simulate the rows anew: `usual` times, unless the options or a large data set say otherwise."""
    structure = fit.structure
    frame = structure.data if newdata is None else as_frame(newdata)
    is_observed = structure.rows.has_outcome
    if newdata is not None:
        is_observed = not fit.is_prior or all(v.name in frame for v in variables(structure.spec.full.left))
    evaluation = evaluate(fit, newdata, re_formula, {**options, "ndraws": None}, outcome=is_observed)
    kept, weights = _copies(evaluation.rows.columns.get("weights", np.ones(len(frame))))
    if not kept.size:
        raise DataError("There is nothing to check: the data have no row, or none with a positive weight.")
    codes, groups = group_codes(frame.iloc[kept], group)
    rows, names = evaluation.rows.take(kept), structure.family.outcome_names
    if (ndraws := options.get("ndraws")) is None:
        ndraws = min(usual, max(100, _CELLS // (len(rows) * len(names))))
    values = replace(fit, values=evaluation.values).thin(ndraws).values
    drawn = replace(evaluation, rows=rows, values=values.reshape(-1, values.shape[-1])[:ndraws]).sample()
    if is_observed:
        drawn = {name: np.vstack([rows.columns[name], drawn[name]]) for name in names}
    ends = {name: rows.columns.get(name, np.full(len(rows), end)) for name, end in OPEN_ENDS.items()}
    return Replicates(structure, drawn, is_observed, weights, ends, codes, groups)


def group_codes(frame: pd.DataFrame, group: Grouping) -> tuple[np.ndarray, pd.Index]:
    """Each row's group, and the groups in order. A missing value is a group of its own."""
    names = list(group) if isinstance(group, list | tuple) else [] if group is None else [group]
    if not names:
        return np.zeros(len(frame), dtype=int), pd.Index([""])
    columns = list(frame.columns)
    for name in names:
        if not isinstance(name, str) or name not in columns:
            shown = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
            raise ArgumentError(
                f"To group the rows, name a column of the data, not {shown}. "
                f"{suggestion(str(name), map(str, columns))}"
            )
    keys = frame.take([columns.index(str(name)) for name in dict.fromkeys(names)], axis=1).reset_index(
        drop=True
    )
    grouped = keys.groupby(list(keys.columns), dropna=False, observed=True)
    return grouped.ngroup().to_numpy(), grouped.size().index


def group_labels(groups: pd.Index) -> list[str]:
    """Such as "person = 3, rotate = 50"; one empty label where there is no grouping."""
    if groups.names == [None]:
        return [""]
    keys = groups.to_frame(index=False).astype(object).itertuples(index=False, name=None)
    return [
        ", ".join(f"{name} = {value}" for name, value in zip(groups.names, key, strict=True)) for key in keys
    ]


def group_keys(groups: pd.Index) -> list[str]:
    """Such as "3, 50"."""
    return [", ".join(map(str, key)) if groups.nlevels > 1 else str(key) for key in groups]


def pp_table(
    fit: Posterior,
    group: Grouping = None,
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
        counts = np.stack(
            [tally(spread, len(groups), weights * n) for n in replicates.outcome.values()], axis=-1
        )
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


def _copies(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to replicate, and their weights. A row of weight 3 stands for three independent ones."""
    if (weights == np.round(weights)).all() and weights.sum() <= max(_MOST_COPIES, len(weights)):
        kept = np.repeat(np.arange(len(weights)), weights.astype(int))
        return kept, np.ones(len(kept))
    return np.flatnonzero(weights), weights[weights > 0]
