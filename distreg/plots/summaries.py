"""Statistics of the response, held against those of its replicates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.errors import ArgumentError, suggestion
from distreg.fit.checks import Replicates, group_labels
from distreg.fit.describe import tail_probabilities
from distreg.fit.statistics import quantiles
from distreg.plots.canvas import COLORS, DARK, GREY, LIGHT, MEDIUM, color
from distreg.plots.sheet import Sheet, curves, segments

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Statistic = str | Callable[[np.ndarray], float]

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_STATISTICS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda y, weights: np.average(y, axis=1, weights=weights),
    "sd": lambda y, weights: _sd(y, weights),
    "median": lambda y, weights: quantiles(y, weights, [0.5])[:, 0],
    "min": lambda y, weights: y.min(axis=1),
    "max": lambda y, weights: y.max(axis=1),
}


def plot_statistic(replicates: Replicates, stat: Statistic, notes: Sequence[str]) -> Figure:
    if not callable(stat) and str(stat) not in _STATISTICS:
        raise ArgumentError(
            f"stat takes a function or a name, not {stat!r}. {suggestion(str(stat), _STATISTICS)}"
        )
    legend: dict[str, dict[str, Any]] = (
        {"observed": {"color": DARK, "linewidth": 2}} if replicates.is_observed else {}
    )
    legend["replicated"] = {"color": LIGHT, "linewidth": 8}
    sheet = Sheet(len(replicates.groups), gap=(0.25, 0.55), margin=(0.5, 0.65), legend=legend, notes=notes)
    for i, (part, label) in enumerate(
        zip(replicates.by_group(), group_labels(replicates.groups), strict=True)
    ):
        axes, (observed, replicated) = sheet.panel(i, label), part.split(_statistic(part, stat))
        histogram(axes, replicated)
        if observed is not None:
            axes.axvline(float(observed), **legend["observed"])
    name = (
        stat
        if isinstance(stat, str)
        else getattr(stat, "__name__", "<lambda>").replace("<lambda>", "statistic")
    )
    return sheet.labelled(f"{name} of {replicates.label}")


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


def plot_quantiles(replicates: Replicates, prob: float, notes: Sequence[str]) -> Figure:
    """For each group and boundary, five quantiles of the time over the share of responses at that boundary."""
    labels, tails = group_labels(replicates.groups), tail_probabilities(prob)
    is_coloured = 1 < len(labels) <= len(COLORS)
    legend: dict[str, dict[str, Any]] = {
        "observed, upper": {"marker": "^", "color": DARK, "linestyle": ""},
        "observed, lower": {"marker": "v", "color": DARK, "linestyle": ""},
    }
    legend = legend if replicates.is_observed else {}
    legend[f"replicated, {100 * prob:g}%"] = {"marker": "+", "ms": 12, "color": GREY, "linestyle": ""}
    legend |= {label: {"color": color(i), "linewidth": 4} for i, label in enumerate(labels) if is_coloured}
    sheet = Sheet(1, size=(6.5, 4.5), legend=legend, notes=notes)
    axes, centres = sheet.panel(0), []
    for i, part in enumerate(replicates.by_group()):
        shade = color(i) if is_coloured else MEDIUM
        for marker, reached in (("^", part.outcome["dec"]), ("v", 1 - part.outcome["dec"])):
            weights = part.weights * reached
            share, shares = part.split(weights.sum(axis=1) / part.weights.sum())
            time, times = part.split(quantiles(part.y, weights, QUANTILES))
            if shares.any():
                x, y = shares.mean(), np.quantile(times[shares > 0], [tails[0], 0.5, tails[1]], axis=0)
                left, right = np.quantile(shares, tails)
                style = {
                    "color": shade,
                    "linewidth": 1.2,
                    "alpha": 0.6 if len(labels) <= len(COLORS) else 0.15,
                }
                segments(axes, ([[x], [left]], y[:2]), ([[x], [right]], y[:0:-1]), **style)
                centres.append([x, *y[1]])
            if share is not None and time is not None:
                shade_seen = shade if is_coloured else DARK
                axes.plot(
                    np.full_like(time, share),
                    time,
                    marker,
                    color=shade_seen,
                    ms=6 if is_coloured or not i else 3,
                    zorder=3,
                )
    if is_coloured:
        x, *lines = np.array(sorted(centres)).T
        curves(axes, x, np.array(lines), color=GREY, linewidth=0.5, linestyle=":", zorder=1)
    axes.set_xlim(-0.02, 1.02)
    return sheet.labelled("share of responses", f"{replicates.label}: quantiles 0.1, 0.3, 0.5, 0.7 and 0.9")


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
