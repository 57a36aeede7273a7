"""The results of cross-validation."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from distreg.compare.results import Loo
from distreg.errors import ArgumentError
from distreg.plots.canvas import ALERT, DARK, GREY, MEDIUM, text
from distreg.plots.sheet import UNCONVERGED, Sheet, segments, text_width

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED = 20


def plot_pareto_k(result: Loo) -> Figure:
    """Draw each row's Pareto k from the result of `loo`, and label the worst rows above the threshold."""
    if not isinstance(result, Loo):
        raise ArgumentError(f"plot_pareto_k takes the result of loo(fit), not a {type(result).__name__}.")
    k, threshold = result.pareto_k.to_numpy(), result.threshold
    high = k > threshold
    line: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
    top = k[np.isfinite(k)].max(initial=threshold) + 0.15
    legend: dict[str, dict[str, Any]] = {f"threshold, {threshold:.2g}": line}
    legend[f"above it: {high.sum()} of {len(k)}"] = {"color": ALERT, "marker": "o", "ms": 4, "linestyle": ""}
    if np.isposinf(k).any():
        legend["infinite"] = {"color": ALERT, "marker": "^", "linestyle": ""}
    sheet = Sheet(1, size=(7, 3.2), legend=legend, notes=[UNCONVERGED * bool(result.problems)])
    axes, x, shown = sheet.panel(0), np.arange(len(k)), np.minimum(k, top)
    axes.axhline(threshold, **line)
    axes.plot(x[~high], k[~high], "o", color=MEDIUM, ms=3, mew=0, alpha=0.7)
    for marker, own in (("o", high & np.isfinite(k)), ("^", np.isposinf(k))):
        axes.plot(x[own], shown[own], marker, color=ALERT, ms=4)
    for row in sorted(x[high], key=lambda row: -k[row])[:_MOST_NAMED]:
        label = text(result.pareto_k.index[row])
        axes.annotate(label, (row, shown[row]), (3, 2), textcoords="offset points", size=7)
    axes.locator_params("x", integer=True)
    return sheet.labelled("position of the row", "Pareto k")


def plot_compare(table: pd.DataFrame) -> Figure:
    """Draw the table of `loo_compare`: how far each model lies behind the best, with one and two SEs."""
    if not (isinstance(table, pd.DataFrame) and {"elpd_diff", "se_diff"} <= set(table.columns) and len(table)):
        raise ArgumentError(
            "plot_compare takes the table of loo_compare(), with its columns elpd_diff and se_diff. "
            f"This {type(table).__name__} is not one."
        )
    flags = table.get("warning", pd.Series("", table.index)).fillna("")
    names = [f"{name}\n({flag})" if flag else str(name) for name, flag in flags.items()]
    legend = {
        "1 SE of the difference": {"linewidth": 3.5, "color": MEDIUM},
        "2 SE": {"linewidth": 1, "color": MEDIUM},
    }
    margin = 0.35 + text_width("\n".join(names).split("\n"), 9), 0.65
    sheet = Sheet(1, size=(5.5, 0.3 + 0.45 * len(table)), margin=margin, legend=legend)
    axes, y = sheet.panel(0), np.arange(len(table))
    difference, error = table[["elpd_diff", "se_diff"]].to_numpy(float).T
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    for times, style in enumerate(legend.values(), 1):
        segments(axes, (difference - times * error, y), (difference + times * error, y), **style)
    axes.plot(difference, y, "o", color=DARK)
    for row in y[~np.isfinite(difference)]:
        axes.text(0.02, row, f"{difference[row]:g}", color=ALERT, va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(y, map(text, names), size=9)
    axes.set_ylim(len(table) - 0.4, -0.6)
    return sheet.labelled("elpd, less that of the best model")
