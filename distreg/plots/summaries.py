"""Statistics of the response, held against those of its replicates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.errors import ArgumentError, suggestion
from distreg.fit.cells import group_keys, group_labels
from distreg.fit.describe import tail_probabilities
from distreg.fit.replicates import Replicates
from distreg.fit.statistics import quantiles
from distreg.plots.canvas import DARK, LIGHT
from distreg.plots.sheet import Sheet, name_ticks, row_width, segments, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Statistic = str | Callable[[np.ndarray], float]

_MOST_HISTOGRAMS = 16
_STATISTICS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda y, weights: np.average(y, axis=1, weights=weights),
    "sd": lambda y, weights: _sd(y, weights),
    "median": lambda y, weights: quantiles(y, weights, [0.5])[:, 0],
    "min": lambda y, weights: y.min(axis=1),
    "max": lambda y, weights: y.max(axis=1),
}


def plot_statistic(replicates: Replicates, stat: Statistic, prob: float, notes: Sequence[str]) -> Figure:
    if not callable(stat) and str(stat) not in _STATISTICS:
        raise ArgumentError(f"stat takes a function or a name, not {stat!r}. {suggestion(str(stat), _STATISTICS)}")
    name = stat if isinstance(stat, str) else getattr(stat, "__name__", "<lambda>")
    label = f"{name.replace('<lambda>', 'statistic')} of {replicates.label}"
    values = np.column_stack([_statistic(part, stat) for part in replicates.by_group()])
    if len(replicates.groups) > _MOST_HISTOGRAMS:
        return _plot_intervals(replicates, values, prob, label, notes)
    line: dict[str, Any] = {"color": DARK, "linewidth": 2}
    legend = {"observed": line} if replicates.is_observed else {}
    legend["replicated"] = {"color": LIGHT, "linewidth": 8}
    sheet = Sheet(len(replicates.groups), gap=(0.25, 0.55), margin=(0.5, 0.65), legend=legend, notes=notes)
    for i, title in enumerate(group_labels(replicates.groups)):
        axes, (observed, replicated) = sheet.panel(i, title), replicates.split(values[:, i])
        histogram(axes, replicated)
        if observed is not None:
            axes.axvline(float(observed), ymax=0.96, **line)
    return sheet.labelled(label)


def histogram(axes: Axes, values: np.ndarray) -> None:
    """Draw the finite values, with no scale of heights. Where they take few values, each has its own bar."""
    values = values[np.isfinite(values)]
    if not (distinct := np.unique(values)).size:
        return
    step = np.diff(distinct).min() if distinct.size > 1 else 0.1 * abs(distinct[0]) or 0.1
    cells = np.ptp(distinct) / step + 1
    # On a lattice, every bar must take in the same number of points.
    width = step * np.ceil(cells / np.clip(np.sqrt(len(values)), 8, 30))
    edges = distinct[0] - step / 2 + width * np.arange(np.ceil(cells * step / width - 1e-9) + 1)
    axes.stairs(np.histogram(values, edges)[0], edges, fill=True, color=LIGHT)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)


def _plot_intervals(
    replicates: Replicates, values: np.ndarray, prob: float, label: str, notes: Sequence[str]
) -> Figure:
    """Many groups side by side, sorted by their replicates' medians. `values` is data sets by groups."""
    (observed, replicated), (low, high) = replicates.split(values), tail_probabilities(prob)
    lower, median, upper = np.quantile(replicated, [low, 0.5, high], axis=0)
    order, ticks = np.argsort(median), group_keys(replicates.groups)
    band: dict[str, Any] = {"color": LIGHT, "linewidth": 4}
    dots: dict[str, Any] = {"color": DARK, "marker": "o", "ms": 3.5, "linestyle": ""}
    legend = {"observed": dots} if replicates.is_observed else {}
    legend[f"replicated, {100 * prob:g}% interval"] = band
    sheet = Sheet(1, size=(row_width(ticks), 3.2), margin=(0.8, 0.7 + text_width(ticks)), legend=legend, notes=notes)
    axes, x = sheet.panel(0), np.argsort(order)
    segments(axes, (x, lower), (x, upper), **band)
    if observed is not None:
        axes.plot(x, observed, **dots)
    name_ticks(axes, [ticks[i] for i in order], sheet.size[0])
    return sheet.labelled(", ".join(map(str, replicates.groups.names)), label)


def _sd(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = weights / weights.sum()
    return np.sqrt((y - (y @ shares)[:, None]) ** 2 @ shares / (1 - shares @ shares))


def _statistic(part: Replicates, stat: Statistic) -> np.ndarray:
    if isinstance(stat, str):
        with np.errstate(all="ignore"):
            return _STATISTICS[stat](part.y, part.weights)
    if np.ptp(part.weights):
        raise ArgumentError(
            f"A function cannot allow for these weights. Name a statistic instead: {', '.join(_STATISTICS)}."
        )
    results = np.array([stat(y) for y in part.y])
    if results.ndim != 1 or results.dtype.kind not in "biuf":
        raise ArgumentError(f"stat must return one number for each data set, not {results[0]!r}.")
    return results.astype(float)
