"""The codings of ``dec()``."""

from typing import Any

import numpy as np
import pandas as pd

from distreg.errors import DataError, listing

_CODINGS: tuple[tuple[Any, Any], ...] = ((0, 1), (-1, 1), ("lower", "upper"))


def read_decisions(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """1 for the upper boundary and 0 for the lower, and the user's own values for lower and upper."""
    codes, uniques = pd.factorize(column, use_na_sentinel=False)
    seen = uniques.tolist()
    plain = [value.strip().casefold() if isinstance(value, str) else value for value in seen]
    for coding in _CODINGS:
        if set(plain) <= set(coding):
            spelt = dict(zip(plain, seen, strict=True))
            kind = type(seen[0]) if seen else int
            upper = np.array([value == coding[1] for value in plain], dtype=float)
            return upper[codes], [spelt.get(value, kind(value)) for value in coding]
    name = column.name if isinstance(column.name, str) and column.name.isidentifier() else "response"
    raise DataError(
        f"dec() holds {listing(map(repr, seen))}, which does not say which boundary is the upper one. "
        "Use 0/1, -1/1, booleans or 'lower'/'upper', or name the upper value in the formula: "
        f"dec({name} == {max(seen, key=str)!r})."
    )
