"""A checked model: formula, family, designs, priors and training data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import (
    DesignSpec,
    as_frame,
)
from distreg.errors import DataError, listing
from distreg.families import Family, Response
from distreg.model.layout import Layout
from distreg.model.reading import Groups, left_variables, read_rows, select_known
from distreg.model.rows import Rows, read_response
from distreg.model.specification import Specification
from distreg.priors import Priors, Resolved


@dataclass(frozen=True, eq=False)
class Structure:
    """`priors` runs parallel to ``layout.sites``, and `data` to `rows`.

    `data` has all the columns of the user's frame. `state` is what the response and the non-linear
    covariates learned from it, such as the mean in ``scale(y)``.
    """

    spec: Specification
    designs: Mapping[str, DesignSpec]
    layout: Layout
    priors: tuple[Resolved, ...]
    user_priors: Priors
    contrasts: Mapping[str, Any]
    state: Mapping[str, Any]
    data: pd.DataFrame
    rows: Rows

    @property
    def family(self) -> Family:
        return self.spec.family

    def take(self, positions: np.ndarray) -> Structure:
        """The model of some of the rows, with the same parameters, priors and designs."""
        return replace(self, data=self.data.iloc[positions], rows=self.rows.take(positions))

    def response(self, data: Any = None) -> Response:
        """The left-hand side in the user's own coding, on the training data or on other data."""
        frame = self.data if data is None else as_frame(data)
        return read_response(self.spec.full, select_known(frame, left_variables(self.spec.full)), dict(self.state))

    def read(self, data: Any, *, outcome: bool, groups: Groups | None = None) -> Rows:
        """Replay the designs on new data; with `outcome`, read what was observed too."""
        return read_rows(self.spec, self.designs, self.state, as_frame(data), outcome=outcome, groups=groups)

    def require_outcome(self) -> None:
        if not self.rows.has_outcome:
            missing = [name.name for name in left_variables(self.spec.full) if name.name not in self.data]
            raise DataError(
                f"The data have no column {listing(missing)}, so the model can simulate but has nothing to fit. "
                "Build it on data that hold the response, such as the result of simulate()."
            )

    def require_spread(self) -> None:
        """Refuse one value in every row: its likelihood grows without bound as the spread shrinks."""
        spec, y = self.spec, self.rows.columns.get("y", np.zeros(1))
        if spec.family.kind != "continuous" or y.size < 2 or np.ptp(y) or {"se", "cens"} & {*spec.full.additions}:
            return
        held = {p.target.class_ for p in self.priors if p.distribution.is_constant or p.lower > 0}
        for name in sorted({"sigma", "shape", "phi", "kappa"} & {*spec.dpars} - {*spec.fixed, *held}):
            raise DataError(
                f"The response is {y[0]:g} in all {y.size} rows, so {name} has no posterior. "
                f"Check the column, or fix {name}, as in bf(..., {name}=1)."
            )
