"""Each smooth term on its own, on the link scale."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import select
from distreg.design.smooths import SmoothBasis
from distreg.errors import ArgumentError, suggestion
from distreg.fit.effects.grids import Axes, Effect, crossed, effect_columns, estimates, short
from distreg.fit.effects.predictors import Predictors
from distreg.fit.posterior import Posterior
from distreg.formula import Name, variables

_POINTS_AT_ONCE = 400


def conditional_smooths(
    fit: Posterior,
    smooths: str | Sequence[str] | None,
    *,
    int_conditions: Any,
    prob: float,
    robust: bool,
    resolution: int | None,
) -> dict[str, Effect]:
    """Each smooth by its name. ``distreg.conditional_smooths`` describes the arguments."""
    terms = {}
    for par, predictor in fit.structure.layout.predictors.items():
        slots = iter(predictor.smooths)
        for basis in predictor.design.bases:
            weights = np.concatenate([part for _ in basis.curves for part in next(slots)])
            terms[f"{par}: {basis.curves[0].term}"] = par, basis, weights
    if not terms:
        raise ArgumentError("The model has no smooth term, such as s(x). Use conditional_effects().")
    predictors = Predictors(fit.structure, "NA")
    axes, found = Axes.of(predictors, resolution, int_conditions), {}
    for name in _chosen(list(terms), smooths):
        par, basis, weights = terms[name]
        own = basis.curves[0].variables
        by = [n.name for n in variables(basis.by) if n.name in predictors.names] if basis.by else []
        varying = [predictors[column] for column in dict.fromkeys([*own, *by])]
        surface = len(own) > 1 and not any(p.is_factor for p in varying[:2])
        grid = crossed(axes.frames(varying, surface)[::-1])
        names = tuple(p.name for p in varying[:2])
        titles = [[f"{p.name} = {short(value)}" for value in grid[p.name]] for p in varying[2:]]
        grid["cond__"] = [", ".join(row) for row in zip(*titles, strict=True)] or "1"
        summary = estimates(_curves(fit, par, basis, weights, grid), prob, robust)
        table = pd.concat([effect_columns(grid, names), summary], axis=1)
        found[name] = Effect(table, names, tuple(p.name for p in varying[:2] if p.is_factor), name, surface)
    return found


def _chosen(names: list[str], smooths: Any) -> list[str]:
    """A smooth goes by its term, or by its parameter and term. Spaces do not count."""
    if smooths is None:
        return names
    found = []
    for text in smooths if pd.api.types.is_list_like(smooths) else [smooths]:
        wanted = str(text).replace(" ", "")
        matches = [n for n in names if wanted in (n.replace(" ", ""), n.partition(": ")[2].replace(" ", ""))]
        if not matches:
            raise ArgumentError(f"The model has no smooth {text!r}. {suggestion(str(text), names)}")
        found += matches
    return found or names


def _curves(
    fit: Posterior, par: str, basis: SmoothBasis, weights: np.ndarray, grid: pd.DataFrame
) -> Iterator[np.ndarray]:
    frame = select(grid, [Name(str(name)) for name in grid if name != "cond__"], drop_missing=False)
    draws, state = fit.values[..., weights], fit.structure.designs[par].state
    for start in range(0, len(frame), _POINTS_AT_ONCE):
        built = basis.build(frame.iloc[start : start + _POINTS_AT_ONCE], state)
        yield draws @ np.hstack([part for curve in built for part in (curve.linear, curve.penalized)]).T
