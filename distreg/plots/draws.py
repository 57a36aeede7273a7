"""The draws themselves: traces, densities and pairs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.errors import ArgumentError, LimitError
from distreg.fit.posterior import Posterior, require_fit
from distreg.plots.canvas import ALERT, MEDIUM, color, text
from distreg.plots.densities import densities, padded
from distreg.plots.selection import Variables, bounds, first_few, select_slots
from distreg.plots.sheet import Sheet, convergence_note, fitting
from distreg.plots.summaries import histogram

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PAIRED = 12
_MOST_POINTS = 2000
_TRACE_BINS = 125
_DIVERGENT: dict[str, Any] = {"color": ALERT, "linestyle": "", "marker": "o", "ms": 3}


def plot(fit: Posterior, variables: Variables = None) -> Figure:
    """Draw each parameter's trace, with its density in each chain beside it. Red ticks mark divergences.

    Parameters
    ----------
    variables : str or list of str, optional
        Draw names, in which "*" stands for any text, as in ``["b_*", "sigma"]``. By default, the first 30
        free parameters of the summary.
    """
    require_fit(fit, "plot")
    slots, note = first_few(select_slots(fit, variables), variables, 30)
    (chains, draws), diverging = fit.values.shape[:2], np.nonzero(fit.stats["diverging"])[1]
    legend: dict[str, dict[str, Any]] = {f"chain {chain}": {"color": color(chain)} for chain in range(chains)}
    if diverging.size:
        legend["divergence"] = _DIVERGENT | {"marker": "|", "ms": 8}
    columns = 1 if len(slots) <= 5 else 2 if len(slots) <= 12 else 3
    size = (6.0, 1.2) if columns == 1 else (3.9, 0.95)
    notes = [convergence_note(fit), note]
    sheet = Sheet(len(slots), columns=columns, size=size, gap=(0.6, 0.35), legend=legend, notes=notes)
    for i, slot in enumerate(slots):
        axes, values = sheet.panel(i, fit.structure.layout.names[slot]), fit.values[..., slot]
        span = padded(values.min(), values.max(), *bounds(fit, slot))
        grid, heights = densities(values, span)
        heights = draws * (1.03 + 0.22 * heights / heights.max())
        for chain in range(chains):
            axes.plot(*_outline(values[chain]), color=color(chain), linewidth=0.6, alpha=0.65)
            axes.plot(heights[chain], grid, color=color(chain), linewidth=1)
        if diverging.size:
            axes.plot(diverging, np.full(diverging.size, span[0]), **legend["divergence"], clip_on=False)
        axes.set(xlim=(0, 1.26 * draws), ylim=span, xticks=[0, draws // 2, draws])
        axes.spines["bottom"].set_bounds(0, draws)
    sheet.share("x")
    return sheet.labelled("draw, and the density of all draws")


def pairs(fit: Posterior, variables: Variables = None) -> Figure:
    """Draw the parameters against each other, with histograms on the diagonal and divergences in red.

    It shows 2000 evenly spaced draws, and every divergent one.

    Parameters
    ----------
    variables : str or list of str, optional
        From 2 to 12 draw names, as in `plot`. By default, the first 7 free parameters of the summary.
    """
    require_fit(fit, "pairs")
    slots, note = first_few(select_slots(fit, variables), variables, 7)
    names, n = [fit.structure.layout.names[slot] for slot in slots], len(slots)
    if n < 2:
        raise ArgumentError(f"pairs needs two or more parameters, but has only {names[0]}. Use plot() for one.")
    if n > MOST_PAIRED:
        raise LimitError(f"pairs shows at most {MOST_PAIRED} parameters, not {n}. Name fewer in variables=.")
    values, diverging = fit.values[..., slots].reshape(-1, n), fit.stats["diverging"].ravel() > 0
    shown = values[np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).astype(int)]
    side, spans = 2.4 if n <= 3 else 1.5, [padded(column.min(), column.max()) for column in values.T]
    legend = {f"divergent draws ({diverging.sum()})": _DIVERGENT} if diverging.any() else {}
    notes = [convergence_note(fit), note]
    sheet = Sheet(n * n, columns=n, size=(side, side), gap=(0.12, 0.12), margin=(0.95, 0.8), legend=legend, notes=notes)
    for row, column in zip(*np.tril_indices(n), strict=True):
        axes = sheet.panel(int(row * n + column))
        if row == column:
            histogram(axes, values[:, row])
        else:
            axes.plot(shown[:, column], shown[:, row], ".", color=MEDIUM, ms=3, mew=0, alpha=0.35)
            axes.plot(values[diverging, column], values[diverging, row], **_DIVERGENT)
            axes.set_ylabel(_folded(names[row]), size=fitting(max(_parts(names[row]), key=len), side, 9))
            axes.set_ylim(spans[row])
            axes.yaxis.set_visible(column == 0)
        axes.set_xlabel(_folded(names[column]), size=fitting(max(_parts(names[column]), key=len), side, 9))
        axes.set_xlim(spans[column])
        axes.xaxis.set_visible(row == n - 1)
    return sheet.figure


def _outline(trace: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest draw of each short run, which is all of a trace that the eye can see."""
    if len(trace) <= 2 * _TRACE_BINS:
        return np.arange(len(trace)), trace
    starts = np.linspace(0, len(trace), _TRACE_BINS, endpoint=False).astype(int)
    extremes = np.column_stack([np.minimum.reduceat(trace, starts), np.maximum.reduceat(trace, starts)])
    return np.linspace(0, len(trace) - 1, extremes.size), extremes.ravel()


def _parts(name: str) -> list[str]:
    """A long name in two lines, broken after the underscore that is nearest to its middle."""
    breaks = [i + 1 for i in range(len(name) - 1) if name[i] == "_" != name[i + 1]]
    if len(name) <= 20 or not breaks:
        return [name]
    at = min(breaks, key=lambda i: abs(i - len(name) / 2))
    return [name[:at], name[at:]]


def _folded(name: str) -> str:
    return text("\n".join(_parts(name)))
