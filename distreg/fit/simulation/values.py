"""Parameter values that a user gives by name, checked and completed."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd

from distreg.errors import ArgumentError, listing, suggestion
from distreg.fit.simulation.prior import normal_effects
from distreg.model.intercepts import intercept_pairs
from distreg.model.layout import Layout
from distreg.model.structure import Structure
from distreg.model.supports import correlation_matrix
from distreg.model.unknowns import cholesky_factors

type Parameters = Mapping[str, float] | pd.Series
"""Values under brms's draw names."""


def read_values(layout: Layout, parameters: Parameters) -> np.ndarray:
    """The given values in their slots, and NaN in the others."""
    if not isinstance(parameters, Mapping | pd.Series):
        raise ArgumentError(
            'The parameters must map draw names to numbers, as in {"b_Intercept": 0.5, "sigma": 1}, '
            f"not be a {type(parameters).__name__}."
        )
    slots, values = {name: i for i, name in enumerate(layout.names)}, np.full(len(layout.names), np.nan)
    for name, value in parameters.items():
        if name not in slots:
            choices = [layout.names[i] for i in layout.printed]
            choices += layout.names[len(layout.entries) :][:200] if str(name).startswith("r_") else ()
            raise ArgumentError(f"The model has no parameter {name!r}. {suggestion(str(name), choices)}")
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise ArgumentError(f"{name} must be a finite number, not {value!r}.")
        values[slots[str(name)]] = value
    return values


def named_values(layout: Layout, values: np.ndarray) -> dict[str, float]:
    """Undo `read_values`. The centred intercepts follow from the rest, and are left out."""
    slots = [*layout.printed, *range(len(layout.entries), len(layout.names))]
    return {layout.names[i]: float(values[i]) for i in slots}


def given_values(structure: Structure, parameters: Parameters, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` rows of the given values, each with its own draw of the group effects that are not given."""
    layout = structure.layout
    given = read_values(layout, parameters)
    _complete(structure, given)
    if missing := [layout.names[i] for i in layout.printed if np.isnan(given[i])]:
        raise ArgumentError(
            f"To simulate, give a value for {listing(missing, 50)} too. "
            "Or give no values at all, to draw them from the prior."
        )
    _check(layout, given)
    values = np.tile(given, (n, 1))
    for population in layout.populations:
        unknown = np.isnan(given[population.slots])
        if population.cor is not None and (partial := unknown & ~unknown.all(axis=1, keepdims=True)).any():
            raise ArgumentError(
                "Give all of a level's correlated effects, or none. These are missing: "
                f"{listing(layout.names[i] for i in population.slots[partial])}."
            )
        drawn = normal_effects(population, cholesky_factors(structure, population, values), rng)
        values[:, population.slots[unknown]] = drawn[:, unknown]
    return values


def _complete(structure: Structure, values: np.ndarray) -> None:
    """Fill in what the priors fix, and each intercept's other form."""
    layout, stated = structure.layout, ~np.isnan(values)
    for site, prior in zip(layout.sites, structure.priors, strict=True):
        if not stated[site.slots].any():
            if prior.distribution.is_constant:
                values[site.slots] = prior.distribution.args
            elif site.role == "simplex" and site.slots.size == 1:
                values[site.slots] = 1
    for pairs in intercept_pairs(layout):
        if np.isnan(shift := values[pairs.slopes] @ pairs.means):
            continue
        for at_zero, centered in zip(pairs.at_zero, pairs.centered, strict=True):
            if not stated[at_zero]:
                values[at_zero] = values[centered] - shift
                continue
            implied = values[at_zero] + shift
            if stated[centered] and not math.isclose(implied, values[centered], abs_tol=1e-9):
                raise ArgumentError(
                    f"{layout.names[at_zero]} and the slopes make {layout.names[centered]}, which holds "
                    f"at the means of the predictors, {implied:g} and not {values[centered]:g}. "
                    "Give only one of the two."
                )
            values[centered] = implied


def _check(layout: Layout, values: np.ndarray) -> None:
    """Refuse values that the model has no meaning for. They need not be likely under the prior."""

    def refuse(slots: np.ndarray, rule: str) -> None:
        shown = listing(f"{layout.names[i]} = {values[i]:g}" for i in slots)
        raise ArgumentError(f"Nothing can be simulated from {shown}: {rule}.")

    for site in layout.sites:
        x, target = values[site.slots], site.target
        if site.role == "simplex":
            if (x < 0).any() or not math.isclose(x.sum(), 1, abs_tol=1e-6):
                refuse(site.slots, "these shares must be at least 0 and add up to 1")
        elif site.role == "correlation":
            if np.linalg.eigvalsh(correlation_matrix(x, target.size))[0] <= 1e-14:
                refuse(site.slots, "correlations must lie inside (-1, 1) and form a positive definite matrix")
        elif not target.lower <= x[0] <= target.upper:
            refuse(site.slots, f"it must lie between {target.lower:g} and {target.upper:g}")
    for order in layout.orders:
        slots = np.array([layout.sites[i].slots[0] for i in order])
        if (np.diff(values[slots]) <= 0).any():
            refuse(slots, "at the means of the predictors, as here, these intercepts must increase")
