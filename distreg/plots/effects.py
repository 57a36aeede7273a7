"""Conditional effects and smooths: curves with bands, points with bars, and surfaces."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from distreg.design import label
from distreg.fit.effects.grids import Effect, short
from distreg.plots.canvas import COLORS, MEDIUM, color, facets, text

_MOST_IN_LEGEND = 24
_MOST_TICKS = 30


def plot_effects(effects: Iterable[Effect]) -> Figure:
    """One panel for each effect in each of its conditions. Panels of one effect share their scale."""
    groups = [(effect, list(_panels(effect))) for effect in effects]
    count = sum(len(panels) for _, panels in groups)
    figure, grid = facets(count, size=(4.4, 3.3) if 1 < count <= 9 else None)
    free = iter(grid)
    for effect, panels in groups:
        own = [next(free) for _ in panels]
        for axes, (title, table) in zip(own, panels, strict=True):
            axes.set_title(text(title), fontsize="medium")
            axes.set_xlabel(text(effect.variables[0]))
            if effect.surface and min(table[name].nunique() for name in effect.variables) > 1:
                _surface(axes, effect, table)
                continue
            _series(axes, effect, table, legend=axes is own[-1])
            if axes is not own[0]:
                axes.sharey(own[0])
                axes.autoscale(axis="y")
    return figure


def _panels(effect: Effect) -> Iterator[tuple[str, pd.DataFrame]]:
    """Colour tells the categories apart, unless a second variable needs it."""
    table = effect.table
    by_category = "cats__" in table and len(effect.variables) > 1
    for _, part in table.groupby(["cond__", *["cats__"] * by_category], sort=False, observed=True):
        titles = [] if (table["cond__"] == "1").all() else [part["cond__"].iloc[0]]
        yield ", ".join([*titles, *part["cats__"].iloc[:1]] if by_category else titles), part


def _series(axes: Axes, effect: Effect, table: pd.DataFrame, legend: bool) -> None:
    first, *second = effect.variables
    has_series = "effect2__" in table
    keys = effect.table["effect2__"].drop_duplicates().tolist() if has_series else [None]
    if has_series and not second:
        keys = [key for key in table["cats__"].cat.categories if key in keys]
    levels = pd.Index(effect.table["effect1__"].drop_duplicates().tolist())
    is_number = bool(second) and second[0] not in effect.factors
    handles = []
    for i, (key, shade) in enumerate(zip(keys, _shades(len(keys), is_number), strict=True)):
        part = table[table["effect2__"] == key] if has_series else table
        x, y, lower, upper = (part[name].to_numpy() for name in ("effect1__", "estimate__", "lower__", "upper__"))
        if first in effect.factors or len(levels) == 1:
            x = levels.get_indexer(pd.Index(x.tolist())) + 0.5 * (i - (len(keys) - 1) / 2) / len(keys)
            axes.vlines(x, lower, upper, color=shade)
            handles += axes.plot(x, y, "o", color=shade, markersize=5 if len(levels) <= _MOST_TICKS else 2)
        else:
            axes.fill_between(x, lower, upper, color=shade, alpha=0.2, linewidth=0)
            handles += axes.plot(x, y, color=shade, marker="o" if len(levels) <= 12 else "", markersize=4)
    if first in effect.factors or len(levels) == 1:
        ticks = range(0, len(levels), -(-len(levels) // _MOST_TICKS))
        names = [text(label(levels[i])) for i in ticks]
        axes.set_xticks(ticks, names, rotation=90 if len(names) * max(map(len, names)) > 36 else 0)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif len(levels) <= 8:
        axes.set_xticks(levels, [short(level) for level in levels])
    axes.set_ylabel(text(effect.label))
    if legend and has_series and len(keys) <= _MOST_IN_LEGEND:
        axes.legend(
            handles,
            [text(short(key)) for key in keys],
            title=text(second[0]) if second else None,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize="small",
            ncols=1 + (len(keys) > 12),
        )


def _shades(n: int, ordered: bool) -> list[Any]:
    if n == 1:
        return [MEDIUM]
    if ordered or n > len(COLORS):
        return list(colormaps["viridis" if ordered else "turbo"](np.linspace(0.05, 0.8, n)))
    return [color(i) for i in range(n)]


def _surface(axes: Axes, effect: Effect, table: pd.DataFrame) -> None:
    heights = table.pivot_table(index="effect2__", columns="effect1__", values="estimate__", dropna=False)
    low, high = effect.table["estimate__"].agg(["min", "max"])
    levels = MaxNLocator(14).tick_values(low, high)
    filled = axes.contourf(heights.columns, heights.index, heights, levels=levels, cmap="viridis")
    axes.set_ylabel(text(effect.variables[1]))
    axes.figure.colorbar(filled, cax=axes.inset_axes((1.03, 0, 0.05, 1)), label=text(effect.label))
