"""A notice for numbered ids that stand in a formula as if they were a quantity."""

import re

import numpy as np
import pandas as pd

from distreg.errors import warn
from distreg.formula import Linear, Name

_ID_NAME = re.compile(
    r"(?:^|[._ ])(?:id|items?|person|participant|subj|subject|stimulus|group|cond|condition)"
    r"(?:[._ ]?(?:id|no|nr|num|number))?$",
    re.IGNORECASE,
)


def warn_of_numeric_ids(linear: Linear, frame: pd.DataFrame) -> None:
    """Warn of `0 + item` where `item` holds whole numbers that look like labels.

    They do if they repeat, and either the column is named like an id, or they count up from 0 or 1
    in the predictor's only term, where a slope through the origin is seldom what was meant.
    """
    if linear.intercept:
        return
    for term in linear.terms:
        name = term.factors[0]
        if len(term.factors) > 1 or not isinstance(name, Name) or frame[name.name].dtype.kind not in "if":
            continue
        values = pd.unique(frame[name.name].to_numpy())
        if not 2 <= len(values) <= len(frame) / 2 or (values != np.round(values)).any():
            continue
        counts_up = len(values) > 2 and values.min() in (0, 1) and np.ptp(values) == len(values) - 1
        if _ID_NAME.search(name.name) or (counts_up and len(linear.terms) == 1):
            warn(
                f"'{name.name}' holds whole numbers, so '{linear.text}' gives it one slope. If its "
                f"{len(values)} values are labels, write factor({name}) for a coefficient each."
            )
