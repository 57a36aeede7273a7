"""Observed counts of categories, with the intervals of their replicates."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.fit.checks import Replicates, count_table, group_labels
from distreg.plots.canvas import ALERT, DARK, LIGHT, text
from distreg.plots.sheet import Sheet, panel_size, segments, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_GROUPS = 42
"""With more groups than this, and fewer categories, each category has a panel and the groups stand side by side."""
_HALF = 0.4


def plot_bars(replicates: Replicates, prob: float, notes: Sequence[str]) -> Figure:
    table, titles = count_table(replicates, prob), group_labels(replicates.groups)
    ticks = list(table.index.get_level_values(-1)[: len(table) // len(titles)])
    label = "category" if replicates.structure.family.kind == "multinomial" else replicates.label
    label = "boundary" if replicates.structure.family.kind == "diffusion" else label
    cells = np.arange(len(table)).reshape(len(titles), -1)
    size, columns = panel_size(len(titles)), None
    if len(titles) > max(_MOST_GROUPS, len(ticks)):
        titles, cells, size, columns = [f"{label} = {tick}" for tick in ticks], cells.T, (13.0, 1.9), 1
        label = ", ".join(map(str, replicates.groups.names))
        ticks = [", ".join(map(str, key if isinstance(key, tuple) else [key])) for key in replicates.groups]

    interval = f"{100 * prob:g}% interval"
    legend: dict[str, dict[str, Any]] = {
        f"replicated: mean, {interval}": {"color": DARK, "marker": "o", "ms": 4}
    }
    if replicates.is_observed:
        legend = {"observed": {"color": LIGHT, "linewidth": 8}, **legend}
        legend[f"misses the count ({table['outside'].sum()} of {len(table)})"] = {
            "color": ALERT,
            "marker": "o",
            "ms": 4,
        }
    is_named = columns is not None or replicates.structure.family.kind != "count"
    step = math.ceil(len(ticks) * (0.1 if is_named else text_width(ticks) + 0.06) / size[0])
    is_upright = text_width(ticks) > step * size[0] / len(ticks)
    sheet = Sheet(
        len(titles),
        columns=columns,
        size=size,
        gap=(0.15, 0.3),
        margin=(0.8, 0.65 + is_upright * text_width(ticks)),
        legend=legend,
        notes=notes,
    )
    numbers = {name: column.to_numpy() for name, column in table.items()}
    lower, upper = (column.to_numpy() for _, column in table.filter(regex="^q").items())
    for i, (title, own) in enumerate(zip(titles, cells, strict=True)):
        axes, x = sheet.panel(i, title), np.arange(len(own))
        outside = numbers["outside"][own] if replicates.is_observed else np.zeros(len(own), dtype=bool)
        if replicates.is_observed:
            _bars(axes, numbers["observed"][own])
        for color, chosen in ((DARK, ~outside), (ALERT, outside)):
            at, rows = x[chosen], own[chosen]
            segments(axes, (at, lower[rows]), (at, upper[rows]), color=color, linewidth=1.2)
            axes.plot(at, numbers["mean"][rows], "o", color=color, ms=4.5 if len(table) < 40 else 3)
        axes.set(xlim=(-0.6, len(own) - 0.4), ylim=(0, None))
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        if sheet.is_lowest(i):
            shown = x[::step]
            axes.set_xticks(
                shown, [text(ticks[k]) for k in shown], rotation=90 * is_upright, size=7 if columns else 8
            )
    sheet.share("x", "y")
    return sheet.labelled(label, "count")


def _bars(axes: Axes, heights: np.ndarray) -> None:
    """Bars as one artist."""
    edges = (np.arange(len(heights))[:, None] + [-_HALF, _HALF]).ravel()
    steps = np.column_stack([heights, np.zeros_like(heights)]).ravel()[:-1]
    axes.stairs(steps, edges, fill=True, color=LIGHT, linewidth=0)
