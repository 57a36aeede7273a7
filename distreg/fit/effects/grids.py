"""The points at which an effect is shown, and the table that holds it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from distreg.arguments import whole_number
from distreg.design import label
from distreg.errors import ArgumentError, LimitError
from distreg.fit.describe import describe
from distreg.fit.effects.predictors import Predictor, Predictors
from distreg.limits import MAX_EFFECT_POINTS

ESTIMATES = ["estimate__", "se__", "lower__", "upper__"]


@dataclass(frozen=True, eq=False)
class Effect:
    """A table with brms's columns, and what a plot has to know of it.

    `variables` are the one or two columns that vary, `factors` those of them that have levels, and `label`
    names the estimate. A `surface` has a fine grid over both variables.
    """

    table: pd.DataFrame
    variables: tuple[str, ...]
    factors: tuple[str, ...]
    label: str
    surface: bool = False


@dataclass(frozen=True, eq=False)
class Axes:
    """How finely each variable is divided, and the values that the user chose in place of that."""

    resolution: int | None
    chosen: Mapping[str, list[Any]]

    @classmethod
    def of(cls, predictors: Predictors, resolution: int | None, int_conditions: Any) -> Axes:
        if resolution is not None and whole_number("resolution", resolution, 2) > MAX_EFFECT_POINTS:
            raise _too_many(resolution)
        if not isinstance(int_conditions, Mapping | None):
            raise ArgumentError(
                f'int_conditions maps predictors to values, as in {{"x": [0, 1]}}, not {int_conditions!r}.'
            )
        chosen = {}
        for name, values in (int_conditions or {}).items():
            predictor = predictors.get(name, "int_conditions")
            given = predictor.chosen(values(predictor.values) if callable(values) else values, "int_conditions")
            chosen[name] = list(dict.fromkeys(given)) if predictor.is_factor else sorted(set(given))
        return cls(resolution, chosen)

    def frames(self, varying: Sequence[Predictor], surface: bool) -> list[pd.DataFrame]:
        """One frame for each variable. The first gets a fine grid, and in a surface the second too."""
        points = self.resolution or (40 if surface else 100)
        return [
            pd.DataFrame({p.name: p.column(self.chosen.get(p.name) or (p.few() if i > surface else p.span(points)))})
            for i, p in enumerate(varying)
        ]


def crossed(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Every combination of the frames' rows, the last varying fastest."""
    if (size := prod(map(len, frames))) > MAX_EFFECT_POINTS:
        raise _too_many(size)
    places = np.unravel_index(np.arange(size), [len(frame) for frame in frames])
    parts = (frame.iloc[rows].reset_index(drop=True) for frame, rows in zip(frames, places, strict=True))
    return pd.concat(parts, axis=1)


def estimates(pieces: Iterable[np.ndarray], prob: float, robust: bool) -> pd.DataFrame:
    """brms's four columns, from runs of draws of the shape (chain, draw, ...)."""
    tables = [describe(piece.reshape(*piece.shape[:2], -1), prob=prob, robust=robust) for piece in pieces]
    return pd.concat(tables, ignore_index=True).set_axis(ESTIMATES, axis=1)


def effect_columns(grid: pd.DataFrame, varying: Sequence[str]) -> pd.DataFrame:
    """The grid with brms's copies of the columns that vary."""
    return grid.assign(**{f"effect{i + 1}__": grid[name] for i, name in enumerate(varying)})


def short(value: Any) -> str:
    """A value as a legend or a title shows it."""
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else label(value)


def _too_many(size: int) -> LimitError:
    return LimitError(
        f"The effect would have {size:,} points, and the limit is {MAX_EFFECT_POINTS:,}. "
        "Lower resolution, or give fewer conditions."
    )
