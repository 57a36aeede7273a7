"""The distribution of the response, drawn over those of its replicates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.errors import DataError
from distreg.fit.cells import group_labels
from distreg.fit.replicates import Replicates
from distreg.fit.statistics import censored_ecdf, tally
from distreg.plots.canvas import DARK, GREY, LIGHT, grid_columns
from distreg.plots.densities import densities, padded
from distreg.plots.sheet import MOST_ROOMY, Sheet, curves
from distreg.plots.tiles import Panel, tiled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLES: dict[str, dict[str, Any]] = {
    "replicated": {"color": LIGHT, "linewidth": 0.6},
    "zero": {"color": GREY, "linewidth": 0.6},
    "observed": {"color": DARK, "linewidth": 1.4},
}
_MOST_POINTS = 200_000
"""In all curves of a figure. Small panels show fewer points of each."""


def plot_densities(replicates: Replicates, notes: Sequence[str]) -> Figure:
    """In a diffusion model the lower boundary points down, and each boundary's area is its share."""
    span, points = _span(replicates), _points(replicates)
    is_diffusion, panels, peaks = replicates.structure.family.kind == "diffusion", [], []
    for part in replicates.by_group():
        sides = [part.outcome["dec"], part.outcome["dec"] - 1] if is_diffusion else [1.0]
        panel: Panel = [("zero", np.array(span), np.zeros((1, 2)))] if is_diffusion else []
        for side in sides:
            grid, heights = densities(part.y, span, part.weights, side, points)
            observed, replicated = part.split(heights)
            panel.append(("replicated", grid, replicated))
            # A few very narrow replicates, as priors make them, must not flatten all the others.
            peaks += [
                1.2 * np.quantile(replicated.min(axis=1), 0.1),
                1.2 * np.quantile(replicated.max(axis=1), 0.9),
            ]
            if observed is not None:
                panel.append(("observed", grid, observed[None]))
                peaks += [1.05 * observed.min(), 1.05 * observed.max()]
        panels.append(panel)
    label = "density (lower boundary below 0)" if is_diffusion else "density"
    return _draw(replicates, panels, (span, (min(0, *peaks), max(peaks) or 1)), label, notes)


def plot_ecdfs(replicates: Replicates, notes: Sequence[str]) -> Figure:
    span, panels = _span(replicates), []
    grid = np.linspace(*span, _points(replicates))
    for part in replicates.by_group():
        y, replicated = part.split(part.y)
        mass = tally(np.searchsorted(grid, replicated), len(grid) + 1, part.weights / part.weights.sum())
        panel: Panel = [("replicated", grid, mass.cumsum(axis=1)[:, :-1])]
        if y is not None:
            lower, upper = part.ends.values()
            points, cdf = censored_ecdf(y, lower, upper, part.weights)
            known = np.r_[0, cdf]
            # Past the last censored value the data say nothing, unless all mass is used up.
            end = span[1] if known[-1] > 1 - 1e-6 else points.max(initial=y.max())
            panel.append(("observed", np.r_[span[0], points.repeat(2), end], known.repeat(2)[None]))
        panels.append(panel)
    return _draw(replicates, panels, (span, (-0.02, 1.02)), "cumulative share", notes)


def _draw(
    replicates: Replicates,
    panels: Sequence[Panel],
    limits: tuple[tuple[float, float], tuple[float, float]],
    label: str,
    notes: Sequence[str],
) -> Figure:
    observed = "observed, allowing for censoring" if replicates.is_censored else "observed"
    legend = {observed: _STYLES["observed"]} if replicates.is_observed else {}
    legend["replicated"] = _STYLES["replicated"] | {"linewidth": 1.6}
    titles = group_labels(replicates.groups)
    if len(panels) > MOST_ROOMY:
        sheet = tiled(panels, titles, limits, _STYLES, legend=legend, notes=notes)
        return sheet.labelled(replicates.label, label)
    sheet = Sheet(len(panels), gap=(0.2, 0.3), legend=legend, notes=notes)
    for i, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        axes = sheet.panel(i, title)
        for layer, (name, style) in enumerate(_STYLES.items()):
            for x, y in (line[1:] for line in panel if line[0] == name):
                curves(axes, x, y, **style, label=name, zorder=2 + layer / 10)
        axes.set(xlim=limits[0], ylim=limits[1])
    sheet.share("x", "y")
    return sheet.labelled(replicates.label, label)


def _points(replicates: Replicates) -> int:
    grid_columns(len(replicates.groups))  # Too many panels are refused before any is worked out.
    return int(np.clip(_MOST_POINTS / len(replicates.groups) / len(replicates.y), 32, 256))


def _span(replicates: Replicates) -> tuple[float, float]:
    """All of the data, and all but the far tails of the replicates."""
    observed, replicated = replicates.split(replicates.y)
    if not (finite := replicated[np.isfinite(replicated)]).size:
        raise DataError("No replicate is a finite number. Give the model tighter priors.")
    ends = np.r_[np.quantile(finite, [0.005, 0.995]), [] if observed is None else observed]
    family = replicates.structure.family
    if family.kind in ("count", "ordinal"):
        return padded(ends.min() - 0.5, ends.max() + 0.5, -0.5)
    lower, upper = min(family.support.lower, ends.min()), max(family.support.upper, ends.max())
    return padded(ends.min(), ends.max(), lower, upper)
