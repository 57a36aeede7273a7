"""What an effect is an effect on: the expected response, a parameter, a predictor or new responses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distreg.arguments import check_choice
from distreg.errors import ArgumentError, listing
from distreg.families.mpt import Mpt
from distreg.fit.evaluation import Evaluation, has_categories
from distreg.fit.prediction import outcome_arrays
from distreg.formula import caption, variables
from distreg.model.rows import Rows
from distreg.model.structure import Structure

METHODS = ("posterior_epred", "posterior_linpred", "posterior_predict")


@dataclass(frozen=True, eq=False)
class Quantity:
    """One number for each row or, where `categories` is not empty, one for each of those."""

    structure: Structure
    method: str
    parameter: str | None
    categories: tuple[str, ...]

    @classmethod
    def of(
        cls,
        structure: Structure,
        dpar: str | None = None,
        nlpar: str | None = None,
        method: str = "posterior_epred",
        categorical: bool | None = None,
    ) -> Self:
        """Check the arguments that choose a quantity."""
        family, parameter = structure.family, nlpar if dpar is None else dpar
        check_choice("method", method, METHODS)
        if None not in (dpar, nlpar) or not isinstance(parameter, str | None):
            raise ArgumentError(f"Name one parameter, with dpar= or nlpar=, not {dpar=} and {nlpar=}.")
        if method == "posterior_linpred" and parameter is None:
            if "mu" not in structure.spec.dpars:
                raise ArgumentError(
                    f"This model has no mu. Name a parameter with dpar=: {listing(structure.spec.dpars)}."
                )
            parameter = "mu"
        if method == "posterior_predict" and (parameter or family.kind in ("categorical", "multinomial")):
            what = "A parameter is not a response" if parameter else "Categories have no interval"
            raise ArgumentError(f'{what}, so method="posterior_predict" has no meaning here. Leave it out.')
        split = has_categories(structure) and method == "posterior_epred" and parameter is None
        if categorical and not split:
            raise ArgumentError(
                "categorical=True shows the probability of each category, so it needs a family with "
                "categories, the default method, and no dpar or nlpar."
            )
        if split and categorical is not None and not categorical:
            if family.kind != "ordinal":
                raise ArgumentError("Unordered categories have no mean. Leave categorical= out, or give dpar=.")
            split = False
        return cls(structure, method, parameter, family.categories if split else ())

    @property
    def label(self) -> str:
        """What an axis calls it."""
        spec = self.structure.spec
        if self.parameter is not None:
            par = spec.dpars.get(name := spec.canonical(self.parameter))
            linked = self.method == "posterior_linpred" and par and name in spec.predictors
            link = par.link.name if par and linked else "identity"
            return self.parameter if link == "identity" else f"{link}({self.parameter})"
        text = caption(spec.full.left)
        if self.categories:
            return "Probability" if spec.family.kind == "multinomial" else f"P({text})"
        return text

    @property
    def tree_columns(self) -> list[str]:
        """The columns that choose a row's tree, where that decides which categories it has."""
        tree = self.structure.spec.full.additions.get("tree", {}) if self.categories else {}
        return [name.name for name in variables(*tree.values())]

    def draws(self, evaluation: Evaluation) -> np.ndarray:
        """Of the shape (..., rows, categories or 1)."""
        if self.parameter is not None:
            link_scale = self.method == "posterior_linpred"
            return evaluation.parameter(self.parameter, link_scale=link_scale)[..., None]
        if self.method == "posterior_predict":
            return next(iter(outcome_arrays(self.structure, evaluation.sample()).values()))[..., None]
        mean = evaluation.mean()
        if self.categories:
            return mean
        return (mean @ np.arange(1, mean.shape[-1] + 1) if has_categories(self.structure) else mean)[..., None]

    def possible(self, rows: Rows) -> np.ndarray:
        """Of the shape (rows, categories or 1): false for a category outside the row's trees."""
        family = self.structure.family.base
        if not self.categories or not isinstance(family, Mpt):
            return np.ones((len(rows), len(self.categories) or 1), dtype=bool)
        observed = family.layout.observed(rows.columns, len(rows))
        return observed[:, [family.trees.index(tree) for tree in family.category_trees]]
