"""The effects of people, items and other groups, with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from distreg.errors import ArgumentError, suggestion
from distreg.fit.cells import group_codes, group_labels
from distreg.fit.describe import describe
from distreg.fit.groups import block_rows
from distreg.fit.posterior import Posterior, require_fit
from distreg.model.structure import Structure
from distreg.plots.canvas import COLORS, GREY, MEDIUM, color
from distreg.plots.sheet import Sheet, convergence_note, name_ticks, row_width, segments, text_width

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_ranef(fit: Posterior, group: str | None = None, *, by: str | None = None, prob: float = 0.95) -> Figure:
    """Draw each level's effects, as posterior means with intervals, in the order of its first effect.

    Parameters
    ----------
    group : str, optional
        One grouping factor. By default, all.
    by : str, optional
        A column of the data that colours the levels, such as each person's diagnosis. It applies to the
        grouping factors that have one value of it in each level.
    prob : float
        The mass of the intervals.
    """
    require_fit(fit, "plot_ranef")
    structure = fit.structure
    factors = _factors(structure, group)
    colors, legend = _colors(structure, factors, by)
    blocks = structure.layout.blocks
    panels = [(name, b, k) for name, own in factors.items() for b in own for k in range(len(blocks[b].coefs))]
    levels = {name: blocks[own[0]].group.levels for name, own in factors.items()}
    width, room = max(map(row_width, levels.values())), max(map(text_width, levels.values()))
    sheet = Sheet(
        len(panels),
        columns=1,
        size=(width, 2.4 if len(panels) <= 2 else 1.4),
        gap=(0, 0.4 + room),
        margin=(0.8, 0.45 + room),
        legend=legend,
        notes=[convergence_note(fit)],
    )
    orders: dict[str, np.ndarray] = {}
    for i, (name, b, k) in enumerate(panels):
        par, coef = blocks[b].coefs[k]
        mean, _, lower, upper = describe(fit.values[..., blocks[b].slots[:, k]], prob=prob).to_numpy().T
        order = orders.setdefault(name, np.argsort(mean, kind="stable"))
        axes, x = sheet.panel(i, f"{name}: {coef}" + f" of {par}" * (par != "mu")), np.argsort(order)
        shades = colors.get(name, np.full(len(x), GREY if by else MEDIUM))
        axes.axhline(0, color=GREY, linewidth=0.6)
        for shade in np.unique(shades):
            own = shades == shade
            segments(axes, (x[own], lower[own]), (x[own], upper[own]), color=shade, linewidth=1.2, alpha=0.7)
            axes.plot(x[own], mean[own], "o", color=shade, ms=4.5 if len(x) <= 40 else 3)
        # The order is the same in all panels of a factor, so its last panel names the levels for all.
        is_last = all(other != name for other, *_ in panels[i + 1 :])
        axes.set(xlim=(-0.7, len(x) - 0.3), xticks=[])
        if is_last:
            name_ticks(axes, [levels[name][j] for j in order], width)
    return sheet.labelled(y=f"effect, with its {100 * prob:g}% interval")


def _factors(structure: Structure, group: str | None) -> dict[str, list[int]]:
    """The blocks of each grouping factor that is asked for."""
    factors: dict[str, list[int]] = {}
    for b, block in enumerate(structure.layout.blocks):
        factors.setdefault(block.group.name, []).append(b)
    if not factors:
        raise ArgumentError("The model has no group effects to draw. They come from terms such as (1 | person).")
    if group is None:
        return factors
    if str(group) not in factors:
        raise ArgumentError(f"The model has no grouping factor {group!r}. {suggestion(str(group), factors)}")
    return {group: factors[group]}


def _colors(
    structure: Structure, factors: dict[str, list[int]], by: str | None
) -> tuple[dict[str, np.ndarray], dict[str, dict[str, Any]]]:
    """The colour of each level, for the factors within whose levels `by` is constant, and the legend."""
    if by is None:
        return {}, {}
    codes, values = group_codes(structure.data, by)
    if len(values) > len(COLORS):
        raise ArgumentError(f"{by} has {len(values)} values, and there are {len(COLORS)} colours. Bin it first.")
    rows = {
        structure.layout.blocks[b].group.name: (term.codes, len(structure.layout.blocks[b].slots))
        for b, term in block_rows(structure, structure.rows).items()
    }
    colors = {}
    for name in factors:
        levels, size = rows[name]
        within = pd.Series(codes).groupby(levels)
        if (within.nunique() == 1).all():
            own = within.first().to_dict()
            colors[name] = np.array([color(own[level]) if level in own else GREY for level in range(size)])
    if not colors:
        raise ArgumentError(
            f"{by} varies within the levels of {' and of '.join(factors)}, so it cannot colour them. "
            "Choose a column that has one value in each level."
        )
    return colors, {label: {"color": color(i), "marker": "o"} for i, label in enumerate(group_labels(values))}
