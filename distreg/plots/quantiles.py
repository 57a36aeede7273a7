"""A diffusion model's response times, by boundary, against those of its replicates."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.errors import ArgumentError
from distreg.fit.cells import group_labels
from distreg.fit.describe import tail_probabilities
from distreg.fit.replicates import Replicates
from distreg.fit.statistics import quantiles
from distreg.plots.canvas import COLORS, DARK, GREY, MEDIUM, color
from distreg.plots.sheet import Sheet, curves, segments

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MARKERS = {"upper": "^", "lower": "v"}


def plot_quantiles(replicates: Replicates, prob: float, notes: Sequence[str]) -> Figure:
    """For each group and boundary, five quantiles of the time over the share of responses there."""
    labels, (low, high) = group_labels(replicates.groups), tail_probabilities(prob)
    if len(labels) > len(COLORS):
        return _plot_agreement(replicates, notes)
    legend: dict[str, dict[str, Any]] = {
        f"observed, {name}": {"marker": marker, "color": DARK, "linestyle": ""}
        for name, marker in _MARKERS.items()
        if replicates.is_observed
    }
    legend[f"replicated, {100 * prob:g}%"] = {"marker": "+", "ms": 12, "color": GREY, "linestyle": ""}
    legend |= {label: {"color": color(i), "linewidth": 4} for i, label in enumerate(labels) if label}
    sheet = Sheet(1, size=(6.5, 4.5), legend=legend, notes=notes)
    axes, centres = sheet.panel(0), []
    for i, boundary, all_shares, all_times in _cells(replicates):
        (share, shares), (time, times) = replicates.split(all_shares), replicates.split(all_times)
        if shares.any():
            x, y = shares.mean(), np.quantile(times[shares > 0], [low, 0.5, high], axis=0)
            left, right = np.quantile(shares, [low, high])
            segments(axes, (x, y[0]), (x, y[2]), color=color(i), linewidth=1.2, alpha=0.6)
            segments(axes, (left, y[1]), (right, y[1]), color=color(i), linewidth=1.2, alpha=0.6)
            centres.append([x, *y[1]])
        if share is not None and time is not None:
            x = np.full_like(time, share)
            axes.plot(x, time, _MARKERS[boundary], color=color(i), zorder=3, label=f"observed, {boundary}")
    x, *lines = np.array(sorted(centres)).T
    curves(axes, x, np.array(lines), color=GREY, linewidth=0.5, linestyle=":", zorder=1)
    axes.set_xlim(-0.02, 1.02)
    return sheet.labelled("share of responses", f"{replicates.label}: quantiles 0.1, 0.3, 0.5, 0.7 and 0.9")


def _plot_agreement(replicates: Replicates, notes: Sequence[str]) -> Figure:
    """With a point for each of many groups: the replicates' centre over what was observed."""
    if not replicates.is_observed:
        raise ArgumentError(
            f"With no observed response, the quantile plot has room for {len(COLORS)} groups, and there are "
            f"{len(replicates.groups)}. Group by fewer."
        )
    found: dict[str, list[np.ndarray]] = {name: [] for name in _MARKERS}
    for _, boundary, shares, times in _cells(replicates):
        seen = times[1:][shares[1:] > 0]
        replicated = np.median(seen, axis=0) if len(seen) else np.full(len(QUANTILES), np.nan)
        found[boundary].append(np.array([[shares[0], *times[0]], [shares[1:].mean(), *replicated]]))
    legend: dict[str, dict[str, Any]] = {
        f"{name} boundary": {"marker": marker, "color": shade, "linestyle": "", "ms": 4, "alpha": 0.6}
        for (name, marker), shade in zip(_MARKERS.items(), (MEDIUM, color(1)), strict=True)
    }
    titles = ["share of responses", *(f"{replicates.label}: quantile {q}" for q in QUANTILES)]
    each = f"A point for each {' and '.join(map(str, replicates.groups.names))}"
    sheet = Sheet(len(titles), size=(2.4, 2.4), legend=legend, notes=[*notes, each])
    for k, title in enumerate(titles):
        axes = sheet.panel(k, title)
        for cells, style in zip(found.values(), legend.values(), strict=True):
            axes.plot(*np.array(cells)[..., k].T, **style)
        span = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.plot(span, span, color=GREY, linewidth=0.8, linestyle="--")
        axes.set(xlim=span, ylim=span)
    return sheet.labelled("observed", "replicated")


def _cells(replicates: Replicates) -> Iterator[tuple[int, str, np.ndarray, np.ndarray]]:
    """Each group and boundary, with its share of responses and its quantiles in each data set."""
    for i, part in enumerate(replicates.by_group()):
        for boundary, reached in (("upper", part.outcome["dec"]), ("lower", 1 - part.outcome["dec"])):
            weights = part.weights * reached
            yield i, boundary, weights.sum(axis=1) / part.weights.sum(), quantiles(part.y, weights, QUANTILES)
