"""A processing tree's observed counts against its predicted ones."""

from typing import TYPE_CHECKING

import numpy as np

from distreg.fit.cells import By
from distreg.fit.posterior import Posterior
from distreg.fit.trees.adequacy import tree_counts
from distreg.plots import canvas

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_tree_counts(
    fit: Posterior, by: By = None, *, prob: float = 0.95, ndraws: int | None = 1000, seed: int | None = None
) -> Figure:
    """Draw `tree_counts`, which describes the arguments, with a panel for each cell of `by`.

    An observed count outside its predictive interval is red.
    """
    table = tree_counts(fit, by, prob=prob, ndraws=ndraws, seed=seed)
    names, labels = table.index.names[:-2], list(table.index)
    trees = {label[-1]: label[-2] for label in labels}
    order = [category for category in fit.family.categories if category in trees]
    # Half a place between trees sets them apart.
    gaps = np.cumsum([trees[a] != trees[b] for a, b in zip(order[:1] + order, order, strict=False)])
    places = dict(zip(order, np.arange(len(order)) + gaps / 2, strict=True))
    groups: dict[tuple[object, ...], list[int]] = {}
    for row, label in enumerate(labels):
        groups.setdefault(label[:-2], []).append(row)

    size = (6.0 if len(groups) == 1 else 3.2, (1.6 if len(groups) <= 4 else 0.7) + 0.22 * len(order))
    figure, panels = canvas.facets(len(groups), size=size, sharex=True, sharey=True)
    for axes, (group, rows) in zip(panels, groups.items(), strict=True):
        observed, mean, _, lower, upper = table.iloc[rows].to_numpy().T
        y = [places[labels[row][-1]] for row in rows]
        band = axes.barh(y, upper - lower, 0.6, lower, color=canvas.LIGHT)
        (centre,) = axes.plot(mean, y, "|", color=canvas.MEDIUM, markersize=11, markeredgewidth=2)
        (points,) = axes.plot(observed, y, "o", color=canvas.DARK, markersize=4)
        missed = (observed < lower) | (observed > upper)
        axes.plot(observed[missed], np.array(y)[missed], "o", color=canvas.ALERT, markersize=5)
        axes.use_sticky_edges = False
        title = ", ".join(f"{name} {value}" for name, value in zip(names, group, strict=True))
        axes.set_title(canvas.text(title), fontsize="medium")
    panels[0].set_yticks(list(places.values()), [canvas.text(category) for category in order])
    panels[0].invert_yaxis()
    figure.supxlabel("Count")
    legend = ["observed", "predicted", f"{100 * prob:g}% interval"]
    figure.legend([points, centre, band[0]], legend, loc="outside upper center", ncols=3, frameon=False)
    return figure
