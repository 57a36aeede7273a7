"""Priors as a table with brms's columns, and back."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from distreg.errors import PriorError, listing
from distreg.priors.lazy import pd
from distreg.priors.resolved import Resolved
from distreg.priors.rows import Key, Prior, Priors

if TYPE_CHECKING:
    from pandas import DataFrame

type PriorsLike = Priors | Prior | DataFrame | Iterable[PriorsLike] | None

_COLUMNS = ("prior", *Key._fields, "lb", "ub", "source")


def prior_table(resolved: Iterable[Resolved]) -> DataFrame:
    """A row for each parameter's prior, under an empty row for its class and one for its group.

    The table, edited or not, can be passed as ``prior=``. A row whose source is "default" stays a default
    until its prior is changed, so filling in a class's row reaches all of them.
    """
    rows: dict[Key, tuple[Any, ...]] = {}
    own: set[Key] = set()
    for r in resolved:
        key, *wider = r.target.key.widening()
        for heading in reversed(wider):
            rows.setdefault(heading, ("", *heading, math.nan, math.nan, "default"))
        if key not in own:
            own.add(key)
            rows[key] = (str(r.distribution or ""), *key, *_stated_bounds(r), r.source)
    return pd.DataFrame(list(rows.values()), columns=_COLUMNS)


def _stated_bounds(r: Resolved) -> list[float]:
    """The bounds that the user added. Showing implied ones would keep them in force after an edit."""
    first, last = r.distribution.support if r.distribution else (-math.inf, math.inf)
    return [
        r.lower if r.lower > max(first, r.target.lower) else math.nan,
        r.upper if r.upper < min(last, r.target.upper) else math.nan,
    ]


def as_priors(priors: PriorsLike) -> Priors:
    """Read what was passed as ``prior=``: None, priors, a list of them, or a table from `get_prior`."""
    match priors:
        case None:
            return Priors()
        case Priors():
            return priors
        case Prior():
            return Priors((priors,))
        case list() | tuple():
            return Priors(tuple(row for part in priors for row in as_priors(part)))
    if isinstance(priors, pd.DataFrame):
        return _from_table(priors)
    raise PriorError(
        f"prior= cannot be {priors!r:.80}. Pass the result of prior(), as in "
        'prior=prior("normal(0, 1)", class_="b"), a sum or list of those, or a table from get_prior().'
    )


def _from_table(table: Any) -> Priors:
    table = table.rename(columns={"class": "class_"})
    names = list(table.columns)
    odd = [name for name in names if name not in _COLUMNS or names.count(name) > 1]
    if odd or not {"prior", "class_"} <= set(names):
        raise PriorError(
            f"A table of priors has the columns prior and class_, and may have {listing(_COLUMNS[2:])}, "
            f"each once. This one has {listing(names, 12)}. Start from the table that get_prior() returns."
        )
    rows = []
    for cells in table.astype(object).where(table.notna(), None).to_dict("records"):
        text, source = cells.pop("prior") or "", cells.pop("source", None)
        row = Prior(text, **cells, source="default" if source == "default" or not text else "user")
        if row.text or row.is_bounded:
            rows.append(row)
    return Priors(tuple(rows))
