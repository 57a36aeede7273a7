"""Population-level and group-level coefficients, and the covariances of the latter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distreg.fit.posterior import Posterior, require_fit, warn_if_unconverged
from distreg.fit.tables import labelled_table
from distreg.model.layout import Layout, Population
from distreg.model.supports import correlation_matrix


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """All the terms of one grouping factor: for each parameter and coefficient, the slots of the levels."""

    levels: tuple[str, ...]
    slots: dict[tuple[str, str], np.ndarray]


def group_effects(layout: Layout) -> dict[str, GroupEffects]:
    groups: dict[str, GroupEffects] = {}
    for block in layout.blocks:
        effects = groups.setdefault(block.group.name, GroupEffects(block.group.levels, {}))
        effects.slots.update(zip(block.coefs, block.slots.T, strict=True))
    return groups


def fixef(fit: Posterior, *, summary: bool = True, prob: float = 0.95, robust: bool = False) -> pd.DataFrame:
    """The population-level coefficients, named as in the summary.

    Parameters
    ----------
    summary : bool
        If false, return the draws, with a row for each ``(chain, draw)``.
    prob : float
        The mass of the equal-tailed interval.
    robust : bool
        Give ``median, mad`` in place of ``mean, sd``.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> print(fixef(fit).loc["x", "mean"].round())
    1.0
    """
    tables = _Tables.of(fit, "fixef", summary, prob, robust)
    slots = _population_slots(fit.structure.layout)
    return tables.vector(fit.values[..., list(slots.values())], list(slots))


def ranef(fit: Posterior, *, summary: bool = True, prob: float = 0.95, robust: bool = False) -> dict[str, pd.DataFrame]:
    """Each level's deviations from the population-level coefficients. The arguments are those of `fixef`.

    Returns
    -------
    dict of pandas.DataFrame
        For each grouping factor, a row per level and the columns (coefficient, statistic), so that
        ``ranef(fit)["person"]["Intercept"]`` is a plain table. Draws have the columns (coefficient, level).
    """
    tables = _Tables.of(fit, "ranef", summary, prob, robust)
    return {
        group: tables.matrix(_deviations(fit, effects), pd.Index(effects.levels, name=group))
        for group, effects in group_effects(fit.structure.layout).items()
    }


def coef(fit: Posterior, *, summary: bool = True, prob: float = 0.95, robust: bool = False) -> dict[str, pd.DataFrame]:
    """Each level's own coefficients: `fixef` plus `ranef`, draw by draw, in the layout of `ranef`.

    In an ordinal model, a level's thresholds are the population's less the level's intercept.
    """
    tables, layout = _Tables.of(fit, "coef", summary, prob, robust), fit.structure.layout
    population = {label: fit.values[..., slot, None] for label, slot in _population_slots(layout).items()}
    thresholds = [layout.entries[i].label for p in layout.predictors.values() if p.sign < 0 for i in p.intercepts]
    result = {}
    for group, effects in group_effects(layout).items():
        deviations = _deviations(fit, effects)
        if thresholds and "Intercept" in deviations:
            deviations |= dict.fromkeys(thresholds, -deviations.pop("Intercept"))
        zero = np.zeros(len(effects.levels))
        sums = {label: population.get(label, 0) + deviations.get(label, zero) for label in population | deviations}
        result[group] = tables.matrix(sums, pd.Index(effects.levels, name=group))
    return result


def VarCorr(
    fit: Posterior, *, summary: bool = True, prob: float = 0.95, robust: bool = False
) -> dict[str, dict[str, pd.DataFrame]]:
    """The SDs, correlations and covariances of the group effects. The arguments are those of `fixef`.

    Returns
    -------
    dict of dict of pandas.DataFrame
        For each grouping factor "sd", with a row per coefficient, and where any are correlated, "cor" and
        "cov", with the columns (coefficient, statistic). A `sigma` with no formula is under "residual__".
    """
    tables, layout = _Tables.of(fit, "VarCorr", summary, prob, robust), fit.structure.layout
    members: dict[str, list[Population]] = {}
    for population in sorted((p for p in layout.populations if p.block is not None), key=lambda p: p.sd[0]):
        members.setdefault(layout.entries[population.sd[0]].group, []).append(population)

    result = {}
    for group, populations in members.items():
        slots = np.concatenate([population.sd for population in populations])
        labels = [layout.entries[slot].label.removeprefix("sd(").removesuffix(")") for slot in slots]
        sd = fit.values[..., slots]
        result[group] = {"sd": tables.vector(sd, labels)}
        if any(population.cor is not None for population in populations):
            cor = _correlations(fit, populations)
            for name, matrix in {"cor": cor, "cov": cor * sd[..., None] * sd[..., None, :]}.items():
                columns = dict(zip(labels, np.moveaxis(matrix, -1, 0), strict=True))
                result[group][name] = tables.matrix(columns, pd.Index(labels))
    if "sigma" in layout.plain:
        result["residual__"] = {"sd": tables.vector(fit.values[..., [layout.plain["sigma"]]], ["sigma"])}
    return result


@dataclass(frozen=True)
class _Tables:
    """Lays draws out as the caller asked: summarised, or one to a row."""

    summary: bool
    prob: float
    robust: bool

    @classmethod
    def of(cls, fit: Posterior, caller: str, summary: bool, prob: float, robust: bool) -> _Tables:
        require_fit(fit, caller)
        warn_if_unconverged(fit)
        return cls(summary, prob, robust)

    def vector(self, values: np.ndarray, labels: Sequence[str] | pd.Index) -> pd.DataFrame:
        return labelled_table(values, pd.Index(labels), self.prob, self.robust, self.summary)

    def matrix(self, columns: Mapping[str, np.ndarray], labels: pd.Index) -> pd.DataFrame:
        return pd.concat({name: self.vector(values, labels) for name, values in columns.items()}, axis=1)


def _population_slots(layout: Layout) -> dict[str, int]:
    return {entry.label: slot for slot, entry in enumerate(layout.entries) if entry.section == "coefficient"}


def _deviations(fit: Posterior, effects: GroupEffects) -> dict[str, np.ndarray]:
    return {
        name if par == "mu" else f"{par}_{name}": fit.values[..., slots] for (par, name), slots in effects.slots.items()
    }


def _correlations(fit: Posterior, populations: Sequence[Population]) -> np.ndarray:
    """One block-diagonal matrix for each draw."""
    size, start = sum(len(population.sd) for population in populations), 0
    cor = np.tile(np.eye(size), (*fit.values.shape[:2], 1, 1))
    for population in populations:
        span = slice(start, start := start + len(population.sd))
        if population.cor is not None:
            entries = fit.values[..., fit.structure.layout.sites[population.cor].slots]
            cor[..., span, span] = correlation_matrix(entries, len(population.sd))
    return cor
