"""An item response model's terms, divided between its people and its items."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distreg.design import Design, GroupRows
from distreg.errors import ArgumentError, listing
from distreg.families.irt import Irt
from distreg.fit.cells import cells
from distreg.fit.evaluation import Evaluation
from distreg.fit.posterior import Posterior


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
        return (np.abs(array - array[self.first][self.codes]) <= 1e-12 * np.abs(array).max(axis=0)).all(axis=0)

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
