"""Estimates from simulated data, against the values that made the data."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from distreg.arguments import check_choice
from distreg.errors import ArgumentError
from distreg.fit.describe import describe
from distreg.fit.posterior import Posterior, require_fit
from distreg.fit.simulation.values import Parameters, read_values
from distreg.plots.canvas import ALERT, DARK, GREY, LIGHT, MEDIUM
from distreg.plots.densities import padded
from distreg.plots.selection import Variables, select_slots
from distreg.plots.sheet import Sheet, convergence_note, segments
from distreg.plots.summaries import histogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from distreg.compare.calibration import Calibration
    from distreg.compare.recovery import Recovery

_TRUE: dict[str, Any] = {"color": DARK, "linewidth": 2}
_AREA: dict[str, Any] = {"color": LIGHT, "linewidth": 8}
_INTERVALS: dict[str, dict[str, Any]] = {
    "mean and 95% interval": {"color": MEDIUM, "marker": "o", "ms": 3},
    "misses the true value": {"color": ALERT, "marker": "o", "ms": 3},
}


def plot_recovery(
    fit: Posterior, parameters: Parameters | None = None, variables: Variables = None, *, type: str = "hist"
) -> Figure:
    """Draw the posterior of one fit to simulated data, against the true values.

    Parameters
    ----------
    parameters : mapping, optional
        The true values by draw name. By default, those that ``Model.simulate`` left in the data.
    variables : str or list of str, optional
        As in `plot`. Those with no true value are left out.
    type : {"hist", "scatter"}
        A histogram for each parameter, or all estimates over their true values in one panel, which suits
        group effects: ``plot_recovery(variables="r_person*", type="scatter")``.
    """
    require_fit(fit, "plot_recovery")
    check_choice("type", type, ("hist", "scatter"))
    layout = fit.structure.layout
    true = read_values(layout, fit.structure.data.attrs.get("parameters", {}) if parameters is None else parameters)
    slots = select_slots(fit, variables)
    if not (slots := slots[~np.isnan(true[slots])]).size:
        raise ArgumentError(
            'None of these parameters has a true value. Give them by name, as in plot_recovery({"b_x": 0.5}).'
        )
    notes = [convergence_note(fit)]
    if type == "scatter":
        sheet = Sheet(1, size=(4.5, 4.5), legend=_INTERVALS, notes=notes)
        _scatter(sheet.panel(0), describe(fit.values[..., slots]).assign(true=true[slots]))
        return sheet.labelled("true value", "estimate")
    legend = {"true value": _TRUE, "posterior": _AREA}
    sheet = Sheet(len(slots), gap=(0.3, 0.6), margin=(0.45, 0.45), legend=legend, notes=notes)
    for i, slot in enumerate(slots):
        histogram(axes := sheet.panel(i, layout.names[slot]), fit.values[..., slot])
        axes.axvline(true[slot], ymax=0.96, **_TRUE)
    return sheet.figure


def plot_estimates(recovery: Recovery) -> Figure:
    """Draw each parameter's estimates: over the true values if those vary, or else as a histogram."""
    parts = list(recovery.estimates.groupby("parameter", sort=False))
    varies = any(part["true"].nunique() > 1 for _, part in parts)
    legend = _INTERVALS if varies else {"true value": _TRUE, "posterior means": _AREA}
    sheet = Sheet(len(parts), legend=legend, notes=[_unconverged(recovery)])
    for i, (name, part) in enumerate(parts):
        axes = sheet.panel(i, name)
        if varies:
            _scatter(axes, part)
        else:
            histogram(axes, part["mean"].to_numpy())
            axes.axvline(part["true"].iloc[0], ymax=0.96, **_TRUE)
    return sheet.labelled(*(("true value", "estimate") if varies else ("estimate",)))


def plot_ranks(calibration: Calibration, type: str = "ecdf") -> Figure:
    """Draw the ranks of the true values. Those that leave the band are red.

    Parameters
    ----------
    type : {"ecdf", "hist"}
        How far the ranks' ECDF lies from a uniform one, within the simultaneous band; or histograms.
        A hump or a trough in the first means bias. A wave means a posterior that is too narrow (up first)
        or too wide.
    """
    check_choice("type", type, ("ecdf", "hist"))
    ecdf, band, failed = calibration.ecdf, calibration.band, calibration.failed
    uniform = np.arange(len(ecdf) + 1) / len(ecdf)
    flat: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}
    legend = {f"simultaneous {100 * (1 - calibration.level):g}% band": _AREA} if type == "ecdf" else {}
    legend |= {"uniform": flat, "passes": {"color": MEDIUM}, "fails": {"color": ALERT}}
    sheet = Sheet(ecdf.shape[1], gap=(0.3, 0.4), legend=legend, notes=[_unconverged(calibration)])
    for i, name in enumerate(ecdf.columns):
        axes, shade = sheet.panel(i, name), ALERT if name in failed else MEDIUM
        if type == "ecdf":
            lower, upper, own = (np.r_[0, column] - uniform for column in (band["lower"], band["upper"], ecdf[name]))
            axes.fill_between(uniform, lower, upper, color=LIGHT, alpha=0.6, linewidth=0)
            axes.plot(uniform, own, color=shade)
        else:
            counts, edges = np.histogram((calibration.ranks[name] + 0.5) / len(ecdf), 10, (0, 1))
            axes.stairs(counts, edges, fill=True, color=shade, alpha=0.7)
        axes.axhline(0 if type == "ecdf" else len(calibration.ranks) / 10, **flat)
        axes.set_xlim(0, 1)
    sheet.share("x", "y")
    return sheet.labelled("fractional rank of the true value", "ECDF less uniform" if type == "ecdf" else "simulations")


def _scatter(axes: Axes, estimates: pd.DataFrame) -> None:
    true, mean, lower, upper = estimates[["true", "mean", "q2.5", "q97.5"]].to_numpy().T
    span = padded(min(true.min(), lower.min()), max(true.max(), upper.max()))
    axes.plot(span, span, color=GREY, linewidth=0.8, linestyle="--")
    missed = (true < lower) | (true > upper)
    for shade, own in ((MEDIUM, ~missed), (ALERT, missed)):
        segments(axes, (true[own], lower[own]), (true[own], upper[own]), color=shade, linewidth=0.7, alpha=0.5)
        axes.plot(true[own], mean[own], "o", color=shade, ms=3)
    axes.set(xlim=span, ylim=span)


def _unconverged(recovery: Recovery) -> str:
    failed = len(recovery.unconverged)
    return f"{failed} of {len(recovery.diagnostics)} fits have not converged." if failed else ""
