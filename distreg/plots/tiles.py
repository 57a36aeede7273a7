"""Very many small panels of curves, drawn in one pair of axes. Axes of their own would take seconds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from distreg.plots.canvas import grid_columns, text
from distreg.plots.sheet import Sheet, curves, fitting

type Panel = list[tuple[str, np.ndarray, np.ndarray]]
"""Curves: the name of their style, their x, and a row of y for each."""

_SIZE = 1.15, 0.95
_USED = 0.9, 0.74
"""The share of a tile's width and height that its curves take."""


def tiled(
    panels: Sequence[Panel],
    titles: Sequence[str],
    limits: tuple[tuple[float, float], tuple[float, float]],
    styles: Mapping[str, Mapping[str, Any]],
    **header: Any,
) -> Sheet:
    """Panels with the same limits, row by row. `header` holds the legend and the notes of the sheet."""
    from matplotlib.ticker import MaxNLocator

    def scaled(values: Any, direction: int) -> np.ndarray:
        low, high = limits[direction]
        return _USED[direction] * (np.clip(values, low, high) - low) / (high - low)

    columns = grid_columns(len(panels))
    shape = columns, math.ceil(len(panels) / columns)
    sheet = Sheet(1, size=(_SIZE[0] * shape[0], _SIZE[1] * shape[1]), **header)
    axes, corners = sheet.panel(0), [(i % columns, shape[1] - 1 - i // columns) for i in range(len(panels))]
    for name, style in styles.items():
        for panel, (left, bottom) in zip(panels, corners, strict=True):
            for x, y in (line[1:] for line in panel if line[0] == name):
                curves(axes, left + scaled(x, 0), bottom + scaled(y, 1), **style, label=name)
    frames = np.array(corners)[..., None] + [[0, 0, _USED[0]], [_USED[1], 0, 0]]
    curves(axes, frames[:, 0], frames[:, 1], color="black", linewidth=0.6, clip_on=False)
    for title, (left, bottom) in zip(titles, corners, strict=True):
        size = fitting(title, _SIZE[0], 8)
        axes.text(left + _USED[0] / 2, bottom + _USED[1] + 0.03, text(title), ha="center", size=size)
    for direction, axis in enumerate((axes.xaxis, axes.yaxis)):
        low, high = limits[direction]
        ticks = [t for t in MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= t <= high]
        places = np.add.outer(np.arange(shape[direction]), scaled(ticks, direction))
        axis.set_ticks(places.ravel(), [f"{tick:g}" for tick in ticks] * shape[direction])
    axes.spines[:].set_visible(False)
    axes.set(xlim=(0, shape[0]), ylim=(0, shape[1]))
    return sheet
