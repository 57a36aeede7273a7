"""Rows and draws made ready for each other, and the arrays that follow from them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from distreg.arguments import whole_number
from distreg.errors import ArgumentError, DataError, suggestion
from distreg.families import Columns
from distreg.fit.groups import NewLevels, ReFormula, extend_effects, kept_effects, kept_terms
from distreg.kernels import special
from distreg.model.rows import Rows
from distreg.model.rowwise import Quantity, Rowwise, Scope, log_density, vector_slots
from distreg.model.structure import Structure

_CHUNK = 2_000_000
"""Draws times rows that are worked on at once, where the work takes more memory than its result."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Every method returns arrays of the shape (..., rows), where ``values`` is (..., parameters)."""

    structure: Structure
    rows: Rows
    values: np.ndarray
    effects: list[np.ndarray]
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        structure: Structure,
        values: np.ndarray,
        newdata: Any = None,
        re_formula: ReFormula = None,
        *,
        allow_new_levels: bool = False,
        sample_new_levels: NewLevels = "uncertainty",
        seed: int | np.random.Generator | None = None,
        outcome: bool = False,
    ) -> Self:
        """On the training rows, or on `newdata`, whose response is read only with `outcome`."""
        kept, rng = kept_effects(structure, re_formula), generator(seed)
        rows = structure.rows
        if newdata is not None:
            rows = structure.read(newdata, outcome=outcome, groups=kept_terms(structure, kept))
        values, effects = extend_effects(
            structure,
            values,
            rows,
            kept,
            rng,
            allow_new_levels=allow_new_levels,
            sample_new_levels=sample_new_levels,
        )
        return cls(structure, rows, values, effects, rng)

    def compute(self, quantity: Quantity) -> list[np.ndarray]:
        structure = self.structure
        return Rowwise.of(structure.spec, structure.layout, self.rows, quantity, self.effects).evaluate(self.values)

    def chunks(self) -> Iterator[tuple[slice, Self]]:
        """The rows in runs that are short enough for their results to fit in memory many times over."""
        step = max(1, _CHUNK // math.prod(self.values.shape[:-1]))
        for start in range(0, len(self.rows), step):
            span = slice(start, start + step)
            yield span, replace(self, rows=self.rows.take(span))

    def log_lik(self) -> np.ndarray:
        return self.compute(log_density)[0]

    def mean(self) -> np.ndarray:
        """The expected response, with a last axis of categories if the family has them."""
        parts = self.compute(_mean)
        return np.stack(parts, axis=-1) if has_categories(self.structure) else parts[0]

    def parameter(self, name: str, *, link_scale: bool = False) -> np.ndarray:
        """A distributional or non-linear parameter, or something that the family derives from them."""
        return self.compute(NamedParameter(name, link_scale))[0]

    def sample(self) -> Columns:
        """Simulated outcome columns, in the family's own coding."""
        family, batch = self.structure.family, self.values.shape[:-1]
        columns = {name: np.empty((*batch, len(self.rows))) for name in family.outcome_names}
        for span, part in self.chunks():
            try:
                drawn = family.sample(self.rng, part.family_values(), (*batch, len(part.rows)))
            except ValueError as error:
                raise DataError(
                    f"No response can be drawn, since a parameter leaves its range in some rows ({error}). "
                    "Use a link that keeps it in range, or tighter priors."
                ) from error
            for name, column in columns.items():
                column[..., span] = drawn[name]
        return columns

    def family_values(self) -> dict[str, Any]:
        """What the family's sampler takes."""
        spec, layout, rows = self.structure.spec, self.structure.layout, self.rows
        predicted = [par for par in spec.dpars if par in spec.predictors]
        x: dict[str, Any] = {name: spec.fixed[name] for name in spec.dpars if name in spec.fixed} | rows.columns
        x |= {par: self.values[..., slot, None] for par, slot in layout.plain.items()}
        if predicted:
            x |= zip(predicted, self.compute(_predicted), strict=True)
        for vector in spec.family.vectors:
            x[vector.name] = [self.values[..., slots] for slots in vector_slots(layout, vector, rows)]
        return x


def all_draws(values: np.ndarray) -> np.ndarray:
    """The chains one after another, as (draws, parameters), even for a model with no parameter."""
    return values.reshape(math.prod(values.shape[:-1]), values.shape[-1])


def has_categories(structure: Structure) -> bool:
    return structure.family.kind in ("ordinal", "categorical", "multinomial")


def generator(seed: int | np.random.Generator | None) -> np.random.Generator:
    is_ready = seed is None or isinstance(seed, np.random.Generator)
    return np.random.default_rng(seed if is_ready else whole_number("seed", seed, 0))


def _mean(scope: Scope) -> list[Any]:
    mean = scope.family.mean(scope.values())
    return mean if isinstance(mean, list) else [mean]


def _predicted(scope: Scope) -> list[Any]:
    return [scope.parameter(par) for par in scope.spec.dpars if par in scope.spec.predictors]


@dataclass(frozen=True)
class NamedParameter:
    name: str
    link_scale: bool

    def __call__(self, scope: Scope) -> list[Any]:
        spec = scope.spec
        name = spec.canonical(self.name)
        if name in spec.predictors and self.link_scale:
            return [scope.predictor(name)]
        derived = scope.family.derived(scope.values())
        if self.name not in derived and (name in spec.predictors or name in spec.dpars or name in spec.fixed):
            return [special.as_tensor(scope.parameter(name))]
        if self.name not in derived:
            choices = dict.fromkeys([*spec.dpars, *spec.predictors, *derived])
            raise ArgumentError(f"The model has no parameter {self.name!r}. {suggestion(str(self.name), choices)}")
        if self.link_scale:
            raise ArgumentError(
                f"{self.name} follows from other parameters and has no link scale. Use posterior_epred."
            )
        return [derived[self.name]]
