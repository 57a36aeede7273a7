"""The distribution of the response, drawn over those of its replicates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.errors import DataError
from distreg.fit.checks import Replicates, group_labels
from distreg.fit.statistics import censored_ecdf, tally
from distreg.plots.canvas import DARK, GREY, LIGHT
from distreg.plots.densities import densities, padded
from distreg.plots.sheet import Sheet, curves

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OBSERVED: dict[str, Any] = {"color": DARK, "linewidth": 1.6}
_REPLICATED: dict[str, Any] = {"color": LIGHT, "linewidth": 0.6}
_MOST_POINTS = 200_000
"""In all curves of a figure. Small panels show fewer points of each."""


def plot_densities(replicates: Replicates, notes: Sequence[str]) -> Figure:
    """In a diffusion model the lower boundary points down, and each boundary's area is its share of responses."""
    sheet, span = _sheet(replicates, notes, "observed"), _span(replicates)
    is_diffusion = replicates.structure.family.kind == "diffusion"
    stride = min(8, 1 + sheet.n * len(replicates.y) * 256 * (1 + is_diffusion) // _MOST_POINTS)
    for i, (part, label) in enumerate(
        zip(replicates.by_group(), group_labels(replicates.groups), strict=True)
    ):
        axes = sheet.panel(i, label)
        sides = (
            {1: part.outcome["dec"], -1: 1 - part.outcome["dec"]} if is_diffusion else {1: np.ones((1, 1))}
        )
        for sign, reached in sides.items():
            weights = part.weights * reached
            grid, heights = densities(part.y, span, weights)
            heights *= sign * weights.sum(axis=1, keepdims=True) / part.weights.sum()
            _overlay(axes, part, grid[::stride], heights[:, ::stride])
        axes.set_xlim(span)
        if is_diffusion:
            axes.plot(span, (0, 0), color=GREY, linewidth=0.6)
            axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):.4g}")
        else:
            axes.set_ylim(bottom=0)
    sheet.share("x", "y")
    return sheet.labelled(
        replicates.label, "← lower boundary     density     upper boundary →" if is_diffusion else "density"
    )


def plot_ecdfs(replicates: Replicates, notes: Sequence[str]) -> Figure:
    observed = "observed, allowing for censoring" if replicates.is_censored else "observed"
    sheet, span = _sheet(replicates, notes, observed), _span(replicates)
    grid = np.linspace(*span, int(np.clip(_MOST_POINTS / sheet.n / len(replicates.y), 32, 400)))
    for i, (part, label) in enumerate(
        zip(replicates.by_group(), group_labels(replicates.groups), strict=True)
    ):
        axes, (y, replicated) = sheet.panel(i, label), part.split(part.y)
        mass = tally(np.searchsorted(grid, replicated), len(grid) + 1, part.weights / part.weights.sum())
        curves(axes, grid, mass.cumsum(axis=1)[:, :-1], **_REPLICATED)
        if y is not None:
            lower, upper = part.ends.values()
            points, cdf = censored_ecdf(y, lower, upper, part.weights)
            # Past the last censored value the data say nothing, unless all mass is used up.
            known = np.r_[0, cdf]
            end = span[1] if known[-1] > 1 - 1e-6 else max(y.max(), points.max(initial=span[0]))
            axes.step(np.r_[span[0], points, end], np.r_[known, known[-1]], where="post", **_OBSERVED)
        axes.set(xlim=span, ylim=(-0.02, 1.02))
    sheet.share("x", "y")
    return sheet.labelled(replicates.label, "cumulative share")


def _sheet(replicates: Replicates, notes: Sequence[str], observed: str) -> Sheet:
    legend = {observed: _OBSERVED} if replicates.is_observed else {}
    legend["replicated"] = _REPLICATED | {"linewidth": 1.6}
    return Sheet(len(replicates.groups), gap=(0.15, 0.3), legend=legend, notes=notes)


def _overlay(axes: Axes, part: Replicates, grid: np.ndarray, heights: np.ndarray) -> None:
    observed, replicated = part.split(heights)
    curves(axes, grid, replicated, **_REPLICATED)
    if observed is not None:
        axes.plot(grid, observed, **_OBSERVED)


def _span(replicates: Replicates) -> tuple[float, float]:
    """All of the data, and all but the far tails of the replicates."""
    observed, replicated = replicates.split(replicates.y)
    if not (finite := replicated[np.isfinite(replicated)]).size:
        raise DataError("No replicate is a finite number. Give the model tighter priors.")
    ends = np.r_[np.quantile(finite, [0.005, 0.995]), [] if observed is None else observed]
    family = replicates.structure.family
    if family.kind in ("count", "ordinal"):
        return padded(ends.min() - 0.5, ends.max() + 0.5, -0.5)
    return padded(ends.min(), ends.max(), family.support.lower, family.support.upper)
