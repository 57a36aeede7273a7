"""A family as an observed PyMC variable."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import Columns, Family
from distreg.kernels.graph import vectorize
from distreg.model.rowwise import Key, RowFunction, Scope, log_density
from distreg.model.specification import Specification


def observe(
    name: str,
    spec: Specification,
    inputs: Mapping[Key, TensorVariable],
    columns: Columns,
    dims: tuple[str, ...],
) -> TensorVariable:
    """Add the response to the current model: a vector, or a matrix if a row has several outcomes.

    `inputs` are those of a `Scope`, less the columns. Each has one entry per row, or one for all.
    """
    family = spec.family
    outcomes = family.outcome_names
    given = {**inputs} | {("column", k): pt.constant(v) for k, v in columns.items() if k not in outcomes}
    keys, free = tuple(given), [par for par in spec.dpars if par not in spec.fixed]
    density = RowFunction(spec, (*keys, *(("column", k) for k in outcomes)), log_density)

    def parameters(scope: Scope) -> list[Any]:
        return [scope.parameter(par) for par in free]

    # The density reads the predictors, from which its tails are exact; the sampler reads the parameters.
    def logp(value: TensorVariable, *params: TensorVariable) -> TensorVariable:
        parts = [value[..., k] for k in range(len(outcomes))] if len(outcomes) > 1 else [value]
        return vectorize(density, [*params[: len(keys)], *parts])[0]

    def random(*params: np.ndarray, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        known = dict(zip([*keys, *(("natural", par) for par in free)], params, strict=False))
        x: dict[Any, Any] = {key[1]: v for key, v in known.items() if key[0] in ("column", "natural")}
        for vector in family.vectors:
            x[vector.name] = [v for key, v in known.items() if key[:2] == ("vector", vector.name)]
        return stacked(family, family.sample(rng, {**spec.fixed, **x}, tuple(size)))

    params = [*given.values(), *vectorize(RowFunction(spec, keys, parameters), list(given.values()))]
    signature = ",".join(["()"] * len(params))
    if len(outcomes) > 1:  # PyMC learns the length of a multivariate value from a parameter.
        params.append(pt.zeros(len(outcomes)))
    return pm.CustomDist(
        name,
        *params,
        logp=logp,
        random=random,
        signature=signature + (",(k)->(k)" if len(outcomes) > 1 else "->()"),
        class_name="Response",
        observed=stacked(family, columns),
        dims=dims,
    )


def stacked(family: Family, columns: Columns) -> np.ndarray:
    """The outcome, with a last axis if it has several columns."""
    parts = [np.asarray(columns[name], dtype=float) for name in family.outcome_names]
    return np.stack(parts, axis=-1) if len(parts) > 1 else parts[0]


def outcome_labels(family: Family) -> tuple[str, ...]:
    """What the outcome's columns hold, where there are several."""
    known = {"diffusion": ("rt", "response"), "multinomial": family.categories}
    return known.get(family.kind, family.outcome_names)
