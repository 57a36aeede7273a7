"""Responses with two outcomes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable

from distreg.errors import DataError, listing
from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Response, Scale, Values
from distreg.families.outcomes import with_answers
from distreg.families.support import Support, rows_holding, single_column
from distreg.kernels import special

if TYPE_CHECKING:
    from distreg.formula import Formula


class Bernoulli(Family):
    """P(y = 1) = mu. Of two values or levels, the second is 1."""

    name = "bernoulli"
    kind = "binary"
    parameters: tuple[Parameter, ...] = (Parameter.probability("mu"),)
    support = Support(0, 1, closed=(True, True), integer=True)

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        if response.values is None:
            return {"levels": [0, 1]}
        return {"levels": _two_levels(single_column(response, self.name), response.label)}

    def outcome(self, response: Response) -> Columns:
        column = single_column(response, self.name)
        failure, success = self._levels
        y = column.astype(object) == success
        if (bad := ~(y | (column.astype(object) == failure))).any():
            raise DataError(
                f"The model codes '{response.label}' as {failure!r} or {success!r}, but it has other values "
                f"in {rows_holding(column, bad.to_numpy())}. Code it as in the data that were fitted."
            )
        return {"y": y.to_numpy(dtype=float)}

    def restore(self, columns: Columns, response: Response) -> Response:
        return with_answers(response, self._levels, columns["y"])

    def scales(self, columns: Columns) -> dict[str, Scale]:
        return {"mu": scales.probability(self.link("mu"))}

    def log_density(self, x: Values) -> TensorVariable:
        return self.guard(x, special.where(x["y"] > 0.5, special.log(x["mu"]), special.log1m(x["mu"])))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": (rng.random(shape) < x["mu"]).astype(float)}

    @property
    def _levels(self) -> list[Any]:
        return self.learned.get("levels", [0, 1])


def _two_levels(column: pd.Series, label: str) -> list[Any]:
    """The values that stand for 0 and for 1."""
    if pd.api.types.is_bool_dtype(column):
        return [False, True]
    declared = column.astype("category")
    seen = declared.cat.remove_unused_categories().cat.categories.tolist()
    if len(seen) == 2:
        return seen
    if len(seen) > 2:
        raise DataError(
            f"The bernoulli family needs a response with two values, but '{label}' has {len(seen)}: "
            f"{listing(seen)}. Recode it, or choose binomial, categorical, cumulative or beta."
        )
    if len(declared.cat.categories) == 2:
        return declared.cat.categories.tolist()
    if set(seen) <= {0, 1}:
        return [0, 1]
    raise DataError(
        f"'{label}' is always {seen[0]!r}, which could be a success or a failure. "
        "Code it as 0 or 1, or as a Categorical with both levels."
    )
