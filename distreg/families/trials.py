"""``trials()``: the number of attempts behind each count."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.errors import FormulaError
from distreg.families import scales
from distreg.families.additions import numbers, require
from distreg.families.base import Columns, Family, Response, Scale, Values, tensors
from distreg.families.support import COUNTS

if TYPE_CHECKING:
    from distreg.formula import Formula


def require_trials(formula: Formula, label: str, family: str) -> None:
    """Refuse a formula without ``trials()``."""
    if "trials" not in formula.additions:
        hint = "successes" if label.startswith("cbind(") and family != "multinomial" else label
        raise FormulaError(
            f"The {family} family needs the number of trials. Write '{hint} | trials(n) ~ ...', where n is "
            "a column or a number. For a response of 0 or 1, choose the bernoulli family."
        )


def read_trials(response: Response) -> np.ndarray:
    """The number of trials in each row, as floats."""
    n = numbers(response, "trials")
    rule = f"trials() needs {COUNTS}"
    require(COUNTS.contains(n), n, response, rule, "Correct or remove those rows.")
    return n


def log_choose(n: TensorVariable, k: TensorVariable) -> TensorVariable:
    """The log of the binomial coefficient."""
    return pt.gammaln(n + 1) - pt.gammaln(k + 1) - pt.gammaln(n - k + 1)


class Successes(Family):
    """A count of successes in a known number of trials, each with mean probability mu."""

    kind = "count"
    support = replace(COUNTS, remedy="Give the number of successes, not their share.")
    additions = ("trials",)

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        require_trials(formula, response.label, self.name)
        return {}

    def covariates(self, response: Response) -> Columns:
        return {"trials": read_trials(response)}

    def outcome(self, response: Response) -> Columns:
        columns = super().outcome(response)
        rule = f"'{response.label}' must not exceed its number of trials"
        remedy = "trials() takes the successes and the failures together."
        require(columns["y"] <= read_trials(response), columns["y"], response, rule, remedy)
        return columns

    def scales(self, columns: Columns) -> dict[str, Scale]:
        link = self.link("mu")
        scale = scales.probability(link)
        if "y" in columns:
            share = (columns["y"].sum() + 0.5) / (columns["trials"].sum() + 1)
            scale = replace(scale, start=float(link.forward(share)))
        return {"mu": scale}

    def mean(self, x: Values) -> TensorVariable:
        n, mu = tensors(x, "trials", "mu")
        return n * mu
