"""An item response model's people and items, each with the terms of the model that belong to them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distreg.design import Design, GroupRows
from distreg.errors import ArgumentError, listing
from distreg.families.irt import Irt
from distreg.fit.cells import cells, ordered_index
from distreg.fit.evaluation import Evaluation
from distreg.fit.posterior import Posterior, warn_if_unconverged
from distreg.fit.tables import labelled_table

_LABELS = {"alpha": "discrimination", "guess": "guess", "lapse": "lapse"}


def person_table(
    fit: Posterior, *, prob: float = 0.95, robust: bool = False, summary: bool = True
) -> pd.DataFrame:
    """Each person's ability in an item response model.

    The ability is the part of mu that is the same in all of a person's rows and differs between people:
    their own intercept, plus terms such as age or school. Any other effect that a person has on mu, such as
    a slope or one of several dimensions, is listed under its coefficient's name.

    Parameters
    ----------
    prob, robust
        The mass of the interval, and whether to give the median and the MAD.
    summary : bool
        False gives the draws, with a column for each row of the summary.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``parameter`` and the person's column: ``fit.person_table().loc["ability"]``.
    """
    split = Split.of(fit, "person_table")
    layout, parts = fit.structure.layout, {"ability": split.abilities()}
    terms = zip(layout.predictors["mu"].groups, fit.structure.rows.designs["mu"].groups, strict=True)
    for (b, span), term in terms:
        block = layout.blocks[b]
        if term is not None and block.group.name == split.family.person:
            slots = block.slots[term.codes[split.people.first], span].T
            for (_, coef), own, column in zip(block.coefs[span], slots, term.matrix.T, strict=True):
                if not split.people.is_constant(column):
                    parts[coef] = fit.values[..., own]
    if len(parts) > 1 and not parts["ability"].any():
        del parts["ability"]
    warn_if_unconverged(fit)
    index = ordered_index({"parameter": list(parts)}, split.people.labels)
    return labelled_table(np.concatenate(list(parts.values()), axis=-1), index, prob, robust, summary)


def item_table(
    fit: Posterior, *, prob: float = 0.95, robust: bool = False, summary: bool = True
) -> pd.DataFrame:
    """Each item's parameters in an item response model, on their natural scales.

    mu is ability + ``easiness``, and ``difficulty`` is minus the easiness: the ability at which the curve
    is halfway between its asymptotes. ``discrimination`` is alpha; it, ``guess`` and ``lapse`` are listed
    unless the model lacks them. A graded or partial-credit item has ``threshold 1``, ``threshold 2``, ...
    on the scale of ability, and their mean as its difficulty.

    Each parameter includes the intercept and all terms that are constant within an item. A term that
    varies within an item enters with its mean there, unless it is part of the ability. The people's own
    effects are 0. The arguments are as in `person_table`.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``parameter`` and the item's column: ``fit.item_table().loc["difficulty"]``.
    """
    split = Split.of(fit, "item_table")
    x, spec = split.item_values(), fit.structure.spec
    thresholds = {f"threshold {k + 1}": value - x["mu"] for k, value in enumerate(x.get("thres", ()))}
    counts = x.get("thres_count", np.full(len(split.items.labels), len(thresholds)))
    present = {name: k < counts for k, name in enumerate(thresholds)}
    easiness = (
        -sum(thresholds[name] * present[name] for name in thresholds) / counts if thresholds else x["mu"]
    )
    parts = {"easiness": easiness, "difficulty": -easiness}
    for name, label in _LABELS.items():
        if name in spec.dpars and (name not in spec.fixed or spec.fixed[name] != spec.dpars[name].fixed):
            parts[label] = x[name]
    parts |= thresholds
    kept = np.concatenate([present.get(name, np.ones(len(counts), bool)) for name in parts])
    draws = np.concatenate(list(parts.values()), axis=-1)[..., kept]
    warn_if_unconverged(fit)
    index = ordered_index({"parameter": list(parts)}, split.items.labels)[kept]
    return labelled_table(draws, index, prob, robust, summary)


@dataclass(frozen=True, eq=False)
class Side:
    """The people, or the items: their `labels`, each row's `codes`, and each one's `first` row."""

    labels: pd.DataFrame
    codes: np.ndarray
    first: np.ndarray

    @classmethod
    def of(cls, data: pd.DataFrame, column: str) -> Self:
        codes, labels = cells(data, [column])
        return cls(labels, codes, np.unique(codes, return_index=True)[1])

    def is_constant(self, array: np.ndarray) -> np.ndarray:
        """For each column, whether it has one value within each level, but for rounding."""
        return (np.abs(array - array[self.first][self.codes]) <= 1e-12 * np.abs(array).max(axis=0)).all(
            axis=0
        )

    def mean(self, array: np.ndarray) -> np.ndarray:
        means = pd.DataFrame(array).groupby(self.codes).mean().to_numpy(float)
        return means.reshape(len(self.first), *array.shape[1:])


@dataclass(frozen=True, eq=False)
class Split:
    """A fit's linear predictors, divided into what belongs to people and what belongs to items."""

    fit: Posterior
    family: Irt
    people: Side
    items: Side

    @classmethod
    def of(cls, fit: Posterior, method: str) -> Self:
        if not isinstance(family := fit.family.base, Irt):
            raise ArgumentError(
                f"{method}() is for item response models, but this fit has the {fit.family.name} family. "
                "Fit the model with family=irt(...), or see ranef() and coef()."
            )
        if "mu" not in fit.structure.spec.linear:
            raise ArgumentError(
                f"{method}() cannot tell ability from easiness in a non-linear formula for mu. Write mu as a "
                "linear formula, or see coef() and posterior_epred(nlpar=...)."
            )
        data = fit.structure.data
        return cls(fit, family, Side.of(data, family.person), Side.of(data, family.item))

    def abilities(self) -> np.ndarray:
        """Of the shape (chain, draw, people)."""
        return self._evaluation(self.people).parameter("mu", link_scale=True)

    def item_values(self) -> dict[str, Any]:
        """What the family takes, of the shape (chain, draw, items), for a person whose ability is 0."""
        columns, shape = self.fit.structure.rows.columns, (*self.fit.values.shape[:2], len(self.items.first))
        if "thres_group" in columns and not self.items.is_constant(group := columns["thres_group"]):
            mixed = np.unique(self.items.codes[group != group[self.items.first][self.items.codes]])
            raise ArgumentError(
                f"thres(gr=) gives more than one set of thresholds to the items "
                f"{listing(self.items.labels.iloc[mixed, 0])}. Pass that column as irt(item=...)."
            )
        x = self._evaluation(self.items).family_values()
        values: dict[str, Any] = {p.name: np.broadcast_to(x[p.name], shape) for p in self.family.parameters}
        values |= {"thres": [np.broadcast_to(value, shape) for value in x["thres"]]} if "thres" in x else {}
        return values | ({"thres_count": x["thres_count"]} if "thres_count" in x else {})

    def _evaluation(self, side: Side) -> Evaluation:
        """A row for each level of a side, with that side's terms only."""
        rows = self.fit.structure.rows
        own = replace(
            rows.take(side.first),
            designs={par: self._design(par, design, side) for par, design in rows.designs.items()},
            covariates={text: side.mean(column) for text, column in rows.covariates.items()},
        )
        return replace(Evaluation.of(self.fit.structure, self.fit.values), rows=own)

    def _design(self, par: str, design: Design, side: Side) -> Design:
        def is_personal(array: np.ndarray) -> np.ndarray:
            return self.people.is_constant(array) & ~self.items.is_constant(array) & (par == "mu")

        def part(array: np.ndarray) -> np.ndarray:
            return side.mean(array) * (is_personal(array) == (side is self.people))

        groups: list[GroupRows | None] = []
        for term in design.groups:
            if term is None or not side.is_constant(term.codes):
                groups.append(None)
                continue
            # A person's slope on an item's property belongs to neither; an item's is averaged.
            kept = side.is_constant(term.matrix) & is_personal(term.codes) if side is self.people else True
            groups.append(replace(term, codes=term.codes[side.first], matrix=side.mean(term.matrix) * kept))
        smooths = []
        for smooth in design.smooths:
            owned = is_personal(smooth.penalized).any() == (side is self.people)
            linear, penalized = (side.mean(basis) * owned for basis in (smooth.linear, smooth.penalized))
            smooths.append(replace(smooth, linear=linear, penalized=penalized))
        monotonic = []
        for steps in design.monotonic:
            weight = np.ones(len(steps.codes)) if steps.weight is None else steps.weight
            owned = is_personal(steps.codes * weight) == (side is self.people)
            codes = side.mean(steps.codes).round().astype(int)
            monotonic.append(replace(steps, codes=codes, weight=side.mean(weight) * owned))
        offset = None if design.offset is None else part(design.offset)
        return Design(part(design.matrix), offset, tuple(groups), tuple(smooths), tuple(monotonic))
