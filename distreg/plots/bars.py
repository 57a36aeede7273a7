"""Observed counts of categories, with the intervals of their replicates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.fit.cells import group_keys, group_labels
from distreg.fit.checks import count_table
from distreg.fit.replicates import Replicates
from distreg.plots.canvas import ALERT, DARK, LIGHT
from distreg.plots.sheet import MOST_ROOMY, Sheet, name_ticks, panel_size, row_width, segments, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_HALF = 0.4


def plot_bars(replicates: Replicates, prob: float, notes: Sequence[str]) -> Figure:
    table, titles = count_table(replicates, prob), group_labels(replicates.groups)
    ticks = list(table.index.get_level_values(-1)[: len(table) // len(titles)])
    label = "category" if replicates.structure.family.kind == "multinomial" else replicates.label
    label = "boundary" if replicates.structure.family.kind == "diffusion" else label
    cells = np.arange(len(table)).reshape(len(titles), -1)
    size, columns = panel_size(len(titles)), None
    if len(titles) > max(MOST_ROOMY, len(ticks)):
        # Each category has a panel, in which the groups stand side by side.
        titles, ticks = [f"{label} = {tick}" for tick in ticks], group_keys(replicates.groups)
        label = ", ".join(map(str, replicates.groups.names))
        cells, size, columns = cells.T, (row_width(ticks), 1.9), 1

    interval = f"{100 * prob:g}% interval"
    legend: dict[str, dict[str, Any]] = {f"replicated: mean, {interval}": {"color": DARK, "marker": "o", "ms": 4}}
    if replicates.is_observed:
        legend = {"observed": {"color": LIGHT, "linewidth": 8}, **legend}
        legend[f"misses the count ({table['outside'].sum()} of {len(table)})"] = {
            "color": ALERT,
            "marker": "o",
            "ms": 4,
        }
        notes = [*notes, f"All counts together: predictive p = {table.attrs['p']:.3f}"]
    is_numbered = columns is None and replicates.structure.family.kind == "count"
    is_upright = not is_numbered and text_width(ticks) > size[0] / len(ticks)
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
        axes.set(xlim=(-0.7, len(own) - 0.3), ylim=(0, None))
        axes.locator_params("y", integer=True)
        if sheet.is_lowest(i):
            name_ticks(axes, ticks, size[0], is_numbered=is_numbered)
    sheet.share("x", "y")
    return sheet.labelled(label, "count")


def _bars(axes: Axes, heights: np.ndarray) -> None:
    """Bars as one artist."""
    edges = (np.arange(len(heights))[:, None] + [-_HALF, _HALF]).ravel()
    steps = np.column_stack([heights, np.zeros_like(heights)]).ravel()[:-1]
    axes.stairs(steps, edges, fill=True, color=LIGHT, linewidth=0)
