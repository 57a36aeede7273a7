"""An item response model's curves over ability: the answers' probabilities, and the information."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from distreg.errors import ArgumentError, suggestion
from distreg.families import Values
from distreg.families.numeric import numeric
from distreg.fit.cells import ordered_index
from distreg.fit.describe import describe
from distreg.fit.items.split import Split
from distreg.fit.posterior import Posterior, warn_if_unconverged

TEST = "(test)"
"""The label of the sum over the items."""


def item_curves(
    fit: Posterior, ability: Any = None, items: Any = None, *, prob: float = 0.95, ndraws: int | None = None
) -> pd.DataFrame:
    """The characteristic curves: each item's chance of a right answer, or of each category, by ability.

    The items are as `item_table` gives them, and ability is on the scale of `person_table`.

    Parameters
    ----------
    ability : array_like, optional
        By default 81 values, over about four SDs of the people to either side of their mean.
    items : list, optional
        By default, all.
    prob : float
        The mass of the interval.
    ndraws : int, optional
        Use about this many draws, evenly spaced.

    Returns
    -------
    pandas.DataFrame
        Indexed by the item's column, ``category`` for "grm" and "gpcm", and ``ability``.
    """
    split, grid, chosen = _prepare(fit, "item_curves", ability, items, ndraws)
    family, tables = split.family, []
    parts: list[Any] = [split.items.labels.iloc[chosen], {"ability": grid}]
    if family.kind == "ordinal":
        parts.insert(1, {"category": family.categories})
    kept = []
    for x, curves in _curves(split, grid, chosen, partial(_probabilities, family)):
        own = curves[: int(x.get("thres_count", len(curves))) + 1]
        tables += [describe(curve, prob=prob) for curve in own]
        kept += [k < len(own) for k in range(len(curves))]
    return pd.concat(tables).set_axis(ordered_index(*parts)[np.repeat(kept, len(grid))])


def information_curves(
    fit: Posterior, ability: Any = None, items: Any = None, *, prob: float = 0.95, ndraws: int | None = None
) -> pd.DataFrame:
    """The Fisher information about ability: the sum over an item's answers of P'(ability)^2 / P(ability).

    The last "item", ``"(test)"``, is the sum of the others, taken in each draw. One over its square root is
    the standard error of an ability that those items measure. The arguments are as in `item_curves`.

    Returns
    -------
    pandas.DataFrame
        Indexed by the item's column and ``ability``.
    """
    split, grid, chosen = _prepare(fit, "information_curves", ability, items, ndraws)
    tables, total = [], np.zeros((*split.fit.values.shape[:2], len(grid)))
    for _, (curve,) in _curves(split, grid, chosen, partial(_information, split.family)):
        tables.append(describe(curve, prob=prob))
        total += curve
    labels = {split.family.item: [*split.items.labels.iloc[chosen, 0], TEST]}
    return pd.concat([*tables, describe(total, prob=prob)]).set_axis(ordered_index(labels, {"ability": grid}))


def _probabilities(family: Any, x: Values) -> list[Any]:
    mean = family.mean(x)
    return mean if isinstance(mean, list) else [mean]


def _information(family: Any, x: Values) -> list[Any]:
    # As P (log P)'^2, which stays finite where P underflows.
    return [sum(pt.exp(log) * pt.square(pt.grad(log, x["mu"])) for log in family.log_probabilities(x))]


def _prepare(
    fit: Posterior, method: str, ability: Any, items: Any, ndraws: int | None
) -> tuple[Split, np.ndarray, list[int]]:
    split = Split.of(fit if ndraws is None else fit.thin(ndraws), method)
    grid = _default_grid(split) if ability is None else _grid(ability)
    places = {str(label): place for place, label in enumerate(split.items.labels.iloc[:, 0])}
    wanted = places if items is None else map(str, items if pd.api.types.is_list_like(items) else [items])
    names = list(dict.fromkeys(wanted))
    if not names:
        raise ArgumentError("items is empty. List at least one, or leave it out to get them all.")
    if unknown := [name for name in names if name not in places]:
        raise ArgumentError(f"The data have no item {unknown[0]!r}. {suggestion(unknown[0], places)}")
    warn_if_unconverged(fit)
    return split, grid, [places[name] for name in names]


def _default_grid(split: Split) -> np.ndarray:
    """In round steps, so that its values can be looked up."""
    abilities = split.abilities()
    step = float(f"{(abilities.std() or 1) / 10:.1g}")
    return ((round(abilities.mean() / step / 10) * 10 + np.arange(-40, 41)) * step).round(10)


def _grid(ability: Any) -> np.ndarray:
    try:
        grid = np.atleast_1d(np.asarray(ability, dtype=float))
    except TypeError, ValueError:
        grid = np.empty(0)
    if grid.ndim > 1 or not grid.size or not np.isfinite(grid).all():
        raise ArgumentError(f"ability must list finite numbers, as in [-2, 0, 2], not {ability!r:.80}.")
    return np.unique(grid)


def _curves(
    split: Split, grid: np.ndarray, chosen: list[int], expression: Callable[[Values], list[Any]]
) -> Iterator[tuple[Values, list[np.ndarray]]]:
    """For one item at a time, its values and the expression's results, of the shape (chain, draw, grid)."""
    values = split.item_values()
    function = numeric(expression, values)
    for i in chosen:
        x: dict[str, Any] = {p.name: values[p.name][..., i, None] for p in split.family.parameters}
        x |= {"thres": [value[..., i, None] for value in values["thres"]]} if "thres" in values else {}
        x |= {"thres_count": values["thres_count"][i]} if "thres_count" in values else {}
        yield x, function(x | {"mu": x["mu"] + grid})
