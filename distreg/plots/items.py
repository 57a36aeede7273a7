"""Characteristic and information curves of item response models."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from distreg.fit.items.curves import TEST, information_curves, item_curves
from distreg.fit.posterior import Posterior
from distreg.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_item_curves(
    fit: Posterior, ability: Any = None, items: Any = None, *, prob: float = 0.95, ndraws: int | None = 1000
) -> Figure:
    """Draw `item_curves`, which describes the arguments: a panel for each item, with credible bands."""
    table = item_curves(fit, ability, items, prob=prob, ndraws=ndraws)
    is_graded = table.index.nlevels == 3
    figure, panels = _item_panels(table)
    lines = {}
    for axes, curves in panels:
        for k, category in enumerate(curves.index.unique(0) if is_graded else [None]):
            lines[category] = _curve(axes, curves.loc[category] if is_graded else curves, canvas.color(k))
        axes.set_ylim(0, 1)
    if is_graded:
        figure.legend(lines.values(), map(canvas.text, lines), title="category", loc="outside right center")
    figure.supylabel("Probability of the category" if is_graded else "Probability of a right answer")
    return figure


def plot_information_curves(
    fit: Posterior,
    ability: Any = None,
    items: Any = None,
    *,
    per_item: bool = False,
    prob: float = 0.95,
    ndraws: int | None = 1000,
) -> Figure:
    """Draw `information_curves`, which describes the arguments: the items' means beside the test's curve.

    With `per_item`, each item has a panel and a credible band of its own.
    """
    table = information_curves(fit, ability, items, prob=prob, ndraws=ndraws)
    test = table.loc[TEST]
    table = table.iloc[: -len(test)]
    if per_item:
        figure, panels = _item_panels(table)
        for axes, curve in panels:
            _curve(axes, curve, canvas.color(0))
        figure.supylabel("Information")
    else:
        figure, (left, right) = canvas.facets(2, size=(4.6, 3.6), sharex=True)
        labels = table.index.unique(0)
        is_few = len(labels) <= len(canvas.COLORS)
        lines = [
            left.plot(table.loc[label, "mean"], color=canvas.color(i * is_few), alpha=1 if is_few else 0.5)[0]
            for i, label in enumerate(labels)
        ]
        if is_few:
            figure.legend(lines, map(canvas.text, labels), title=canvas.text(labels.name), loc="outside left center")
        _curve(right, test, canvas.DARK)
        left.set(title="Items", xlabel="Ability", ylabel="Information")
        right.set(title="Test", xlabel="Ability")
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
    return figure


def _item_panels(table: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, Any]]]:
    labels = table.index.unique(0)
    figure, grid = canvas.facets(len(labels), sharex=True, sharey=True)
    for axes, label in zip(grid, labels, strict=True):
        axes.set_title(canvas.text(f"{labels.name} {label}"), fontsize="medium")
    figure.supxlabel("Ability")
    return figure, [(axes, table.loc[label]) for axes, label in zip(grid, labels, strict=True)]


def _curve(axes: Axes, curve: Any, color: str) -> Any:
    axes.fill_between(curve.index, curve.iloc[:, 2], curve.iloc[:, 3], color=color, alpha=0.2, linewidth=0)
    return axes.plot(curve.index, curve["mean"], color=color)[0]
