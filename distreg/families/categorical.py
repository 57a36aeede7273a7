"""Unordered categories: one answer per row, or a count of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import softmax

from distreg import limits
from distreg.errors import DataError, FamilyError, FormulaError, LimitError, PriorError, listing, suggestion
from distreg.families import outcomes, scales
from distreg.families.base import Columns, Family, Parameter, Response, Scale, Values, Vector
from distreg.families.support import rows_holding, single_column
from distreg.kernels import special

if TYPE_CHECKING:
    from collections.abc import Mapping

    from distreg.formula import Formula, Linear, Nonlinear


class Softmax(Family):
    """P(category k) is proportional to exp(mu_k), where the reference category's mu is 0.

    Each other category has the parameter ``mu<category>``, which takes the main formula unless it has its
    own. With a prior of the class "theta", the probabilities themselves are the parameters.
    """

    parameters: tuple[Parameter, ...] = ()

    def __init__(self, link: str | None = None, refcat: Any = None) -> None:
        if link not in (None, "logit"):
            raise FamilyError(f"{link!r} is not a link for the {self.name} family. It has only 'logit'.")
        self.refcat = None if refcat is None else outcomes.label(refcat)

    def options(self) -> dict[str, Any]:
        return {"link": "logit"} | ({} if self.refcat is None else {"refcat": self.refcat})

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = super().bound(learned)
        family.categories = labels = tuple(map(outcomes.label, learned["levels"]))
        if learned["simplex"]:
            family.vectors = (Vector("theta", "simplex", (tuple(f"theta[{label}]" for label in labels),)),)
        else:
            family.category_parameters = self._parameter_names(labels)
            family.parameters = tuple(Parameter.real(name) for name in family.category_parameters if name)
        return family

    def predictors(self, formula: Formula) -> dict[str, Linear | Nonlinear]:
        return {p.name: formula.main for p in self.parameters if p.name not in formula.fixed} | {**formula.parts}

    def scales(self, columns: Columns) -> dict[str, Scale]:
        return {p.name: Scale(0, *scales.WIDE, "student_t(3, 0, 2.5)") for p in self.parameters}

    def _learn(self, levels: list[Any], label: str, formula: Formula, simplex: bool) -> dict[str, Any]:
        labels = tuple(map(outcomes.label, levels))
        if len(labels) < 2:
            raise DataError(f"The {self.name} family needs two or more categories; '{label}' has {listing(labels)}.")
        if len(labels) > limits.MAX_TREE_CATEGORIES:
            raise LimitError(
                f"'{label}' has {len(labels):,} categories; the limit is {limits.MAX_TREE_CATEGORIES}. "
                "Merge some, or choose a family for numbers."
            )
        if len(set(labels)) < len(labels):
            raise DataError(f"'{label}' has a category twice: {listing(labels)}. Give each its own name.")
        if simplex and (formula.parts or formula.fixed or not outcomes.is_plain(formula.main)):
            raise PriorError(
                "A prior of the class 'theta' is on the probabilities themselves, so the model can have no "
                f"predictors. Write '{label} ~ 1' alone, or set priors on Intercept and b, with dpar=."
            )
        if not simplex:
            reference = labels[self._parameter_names(labels).index("")]
            if (name := _parameter_name(reference)) in {*formula.parts, *formula.fixed}:
                raise FormulaError(
                    f"'{reference}' is the reference category, so {name} is 0 and takes no formula or value. "
                    f"Choose another with brmsfamily('{self.name}', refcat=...)."
                )
        return {"levels": levels, "simplex": simplex}

    def _parameter_names(self, labels: Sequence[str]) -> tuple[str, ...]:
        reference = labels[0] if self.refcat is None else self.refcat
        if reference not in labels:
            raise FamilyError(f"refcat='{reference}' is not a category. {suggestion(reference, labels)}")
        names = {label: _parameter_name(label) for label in labels if label != reference}
        counts = Counter([*names.values(), "mu"])
        if clashing := [f"'{label}' gives {name}" for label, name in names.items() if counts[name] > 1]:
            raise DataError(
                f"Each category needs a parameter of its own, named by its letters and digits, but "
                f"{listing(clashing)}. Rename these categories."
            )
        return tuple(names.get(label, "") for label in labels)

    def _scores(self, x: Values) -> list[TensorVariable]:
        """The log probabilities, but for a constant that `_log_total` gives."""
        if self.vectors:
            return [special.log(p) for p in x["theta"]]
        return [special.as_tensor(x[name] if name else 0) for name in self.category_parameters]

    def _log_total(self, scores: list[TensorVariable]) -> Any:
        return 0.0 if self.vectors else special.logsumexp(scores)

    def _logs(self, x: Values) -> list[TensorVariable]:
        total = self._log_total(scores := self._scores(x))
        return [score - total for score in scores]

    def _probabilities(self, x: Values) -> Sequence[Any]:
        if self.vectors:
            return x["theta"]
        scores = (x[name] if name else 0.0 for name in self.category_parameters)
        return list(softmax(np.broadcast_arrays(*scores), axis=0))


class Categorical(Softmax):
    """One category per row. The column `y` holds its position in `categories`, from 0.

    `categories` lists the levels, for data that lack some of them or have no response at all.
    """

    name = "categorical"
    kind = "categorical"

    def __init__(self, link: str | None = None, refcat: Any = None, categories: Any = None) -> None:
        super().__init__(link, refcat)
        if categories is not None and not pd.api.types.is_list_like(categories, allow_sets=False):
            raise FamilyError(f"categories= must list the response's levels, not {categories!r}.")
        self._declared = None if categories is None else outcomes.plain_values(categories)

    def options(self) -> dict[str, Any]:
        return super().options() | ({} if self._declared is None else {"categories": self._declared})

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        simplex, levels = "theta" in prior_classes, self._declared
        if levels is None and response.values is None:
            raise DataError(
                f"The data do not hold the response '{response.label}'. Add its column, or list its levels "
                "with brmsfamily('categorical', categories=[...])."
            )
        if levels is None:
            column = single_column(response, self.name).astype("category")
            # A Dirichlet prior gives a share to a category that nobody chose. A regression drops it.
            levels = outcomes.plain_values(
                (column if simplex else column.cat.remove_unused_categories()).cat.categories
            )
        return self._learn(levels, response.label, formula, simplex)

    def outcome(self, response: Response) -> Columns:
        column = single_column(response, self.name)
        y = outcomes.positions(column, self.categories)
        if (y < 0).any():
            raise DataError(
                f"'{response.label}' has values that are not among the model's categories, in "
                f"{rows_holding(column, y < 0)}. The categories are {listing(self.categories, 20)}."
            )
        return {"y": y.astype(float)}

    def restore(self, columns: Columns, response: Response) -> Response:
        return outcomes.with_answers(response, self.learned["levels"], columns["y"])

    def log_density(self, x: Values) -> TensorVariable:
        scores = self._scores(x)
        return outcomes.choose(x["y"], scores) - self._log_total(scores)

    def mean(self, x: Values) -> list[TensorVariable]:
        return [pt.exp(log) for log in self._logs(x)]

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": outcomes.draw_category(rng, self._probabilities(x), shape)}


class Multinomial(Softmax):
    """Counts in ``cbind(...)``, as the columns y0, y1, ... They add up to ``trials()``, if that is given."""

    name = "multinomial"
    kind = "multinomial"
    additions = ("trials",)

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        names = outcomes.table_columns(formula)
        if names is None:
            raise FormulaError(
                f"The multinomial family takes a count for each category, as in cbind(a, b, c) ~ x, not "
                f"'{response.label}'. For one answer per row, choose the categorical family."
            )
        return self._learn(names, response.label, formula, "theta" in prior_classes)

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = super().bound(learned)
        family.outcome_names = tuple(f"y{k}" for k in range(len(family.categories)))
        return family

    def covariates(self, response: Response) -> Columns:
        trials = outcomes.stated_trials(response)
        return {"trials": outcomes.read_counts(response).sum(axis=1) if trials is None else trials}

    def outcome(self, response: Response) -> Columns:
        counts = outcomes.read_counts(response)
        outcomes.check_totals(response, counts)
        return dict(zip(self.outcome_names, counts.T.copy(), strict=True))

    def restore(self, columns: Columns, response: Response) -> Response:
        counts = {label: columns[name] for label, name in zip(self.categories, self.outcome_names, strict=True)}
        return replace(response, values=pd.DataFrame(counts, index=response.index).astype(np.int64))

    def log_density(self, x: Values) -> TensorVariable:
        return outcomes.log_multinomial([x[name] for name in self.outcome_names], self._logs(x))

    def mean(self, x: Values) -> list[TensorVariable]:
        return [x["trials"] * pt.exp(log) for log in self._logs(x)]

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        counts = outcomes.draw_counts(rng, x["trials"], self._probabilities(x), shape)
        return dict(zip(self.outcome_names, counts, strict=True))


def _parameter_name(label: str) -> str:
    return "mu" + "".join(filter(str.isalnum, label))
