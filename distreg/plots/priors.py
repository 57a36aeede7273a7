"""What the data have changed: each parameter's prior against its posterior."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.errors import PriorError
from distreg.fit.posterior import Posterior, require_posterior
from distreg.fit.simulation.prior import prior_values
from distreg.model.structure import Structure
from distreg.plots.canvas import GREY, LIGHT, MEDIUM
from distreg.plots.densities import densities, padded
from distreg.plots.selection import Variables, bounds, first_few, select_slots
from distreg.plots.sheet import Sheet, convergence_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRIOR: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.2}
_POSTERIOR: dict[str, Any] = {"color": MEDIUM, "linewidth": 1.4}
_DRAWS = 10_000


def plot_prior_posterior(fit: Posterior, variables: Variables = None) -> Figure:
    """Draw each parameter's prior and posterior densities on one scale, around the posterior.

    The prior of ``b_Intercept`` or of a group effect is the one that the other priors imply.

    Parameters
    ----------
    variables : str or list of str, optional
        As in `plot`.
    """
    require_posterior(fit, "plot_prior_posterior")
    slots, note = first_few(select_slots(fit, variables), variables, 30)
    legend, notes = {"prior": _PRIOR, "posterior": _POSTERIOR}, [convergence_note(fit), note]
    size = (2.4, 1.3) if len(slots) > 9 else None
    sheet = Sheet(len(slots), size=size, gap=(0.3, 0.6), margin=(0.45, 0.45), legend=legend, notes=notes)
    for i, slot in enumerate(slots):
        axes, values = sheet.panel(i, fit.structure.layout.names[slot]), fit.values[..., slot].reshape(1, -1)
        (lower, upper), width = bounds(fit, slot), np.ptp(values)
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        if not width:
            axes.axvline(values[0, 0], **_POSTERIOR)
            continue
        grid, (heights,) = densities(values, padded(values.min(), values.max(), lower, upper))
        axes.fill_between(grid, heights, color=LIGHT, linewidth=0)
        axes.plot(grid, heights, **_POSTERIOR)
        span = max(lower, values.min() - 0.6 * width), min(upper, values.max() + 0.6 * width)
        grid = np.linspace(*span, 202)[1:-1]
        try:
            prior = prior_density(fit.structure, slot, grid)
        except PriorError:
            axes.text(0.02, 0.95, "flat prior", transform=axes.transAxes, va="top", size=8, color=GREY)
        else:
            axes.plot(grid, prior, **_PRIOR)
            heights = np.r_[heights, np.minimum(prior, 3 * heights.max())]  # A prior may have a pole.
        axes.set(xlim=span, ylim=(0, 1.06 * heights.max()))
    return sheet.figure


def prior_density(structure: Structure, slot: int, grid: np.ndarray) -> np.ndarray:
    """Exact where the parameter has a prior of its own, and otherwise a kernel estimate from draws."""
    layout = structure.layout
    ordered = {i for order in layout.orders for i in order}
    for i, site in enumerate(layout.sites):
        if slot in site.slots and i not in ordered:
            return structure.priors[i].density(grid, list(site.slots).index(slot))
    draws = prior_values(structure, _DRAWS, np.random.default_rng(0), [slot])[:, slot]
    width = 0.9 * np.diff(np.quantile(draws, [0.25, 0.75]))[0] / 1.34 * _DRAWS**-0.2
    return np.exp(-0.5 * ((grid[:, None] - draws) / width) ** 2).mean(axis=1) / (width * math.sqrt(2 * math.pi))
