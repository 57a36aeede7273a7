"""One of distreg's families as one of Bambi's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import bambi
import numpy as np
import pandas as pd
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from distreg.errors import DataError, listing
from distreg.families import Columns, Values
from distreg.families.links import Link, get_link
from distreg.families.numeric import numeric
from distreg.interop.observation import observe, outcome_labels, stacked
from distreg.kernels.graph import vectorize
from distreg.kernels.special import as_tensor
from distreg.model.rowwise import Key, vector_slots
from distreg.model.structure import Structure

_DIMS = ("chain", "draw", "__obs__")


class Exported(bambi.Family):
    """The likelihood of one model.

    Parameters
    ----------
    parameters
        Bambi's name for each parameter that is not fixed, its parent first.
    thresholds
        Bambi's name for each threshold, by its slot among the reported values.
    columns
        The data frame's name for each column that the family reads.
    """

    def __init__(
        self,
        structure: Structure,
        parameters: Mapping[str, str],
        thresholds: Mapping[int, str],
        columns: Mapping[str, str],
    ) -> None:
        self._structure, self._parameters = structure, parameters
        self._thresholds, self._columns = thresholds, columns
        spec, names = structure.spec, [*parameters.values(), *thresholds.values()]
        links: dict[str, Any] = {
            name: _link(spec.dpars[par].link if par in spec.predictors else get_link("identity"))
            for par, name in parameters.items()
        }
        likelihood = bambi.Likelihood(f"distreg.{spec.family.name}", names, names[0], self._distribution)
        super().__init__(likelihood.name, likelihood, links)

    @property
    def auxiliary_parameters(self) -> list[str]:
        """In a fixed order, so that a threshold is built after the one that it must exceed."""
        return self.likelihood.params[1:]

    def posterior_predictive(
        self, model: bambi.Model, posterior: Any, random_seed: Any, data: pd.DataFrame | None = None
    ) -> xr.DataArray:
        """Simulated responses, in the coding of ``model.data``."""
        family, coords = self._structure.family, _coords(posterior)
        outcome = {*self._structure.rows.columns} - {*family.covariates(self._structure.response())}
        x = self._values(model, posterior, self._read(model, data, skip=outcome))
        shape = tuple(len(labels) for labels in coords.values())
        drawn = stacked(family, family.sample(np.random.default_rng(random_seed), x, shape))
        if drawn.ndim > len(shape):
            coords["outcome"] = list(outcome_labels(family))
        return xr.DataArray(drawn, coords, tuple(coords))

    def log_likelihood(self, model: bambi.Model, posterior: Any, data: pd.DataFrame | None) -> xr.DataArray:
        """The log density of each row."""
        spec = self._structure.spec
        x = self._values(model, posterior, self._read(model, data, skip=set()))
        free = {name: value for name, value in x.items() if name not in spec.fixed}

        def density(tensors: Values) -> list[TensorVariable]:
            row = {**spec.fixed, **tensors}
            return [spec.family.guard(row, spec.family.log_density(row))]

        return xr.DataArray(numeric(density, free)(free)[0], _coords(posterior), _DIMS)

    def _distribution(self, name: str, observed: Any, dims: tuple[str, ...], **given: Any) -> TensorVariable:
        spec, columns = self._structure.spec, self._structure.rows.columns
        inputs: dict[Key, TensorVariable] = {}
        for par, label in self._parameters.items():
            if par in spec.predictors:  # Bambi has wrapped what the link returned in a Deterministic.
                inputs["eta", par] = given[label].owner.inputs[0].tag.predictor
            else:
                inputs["plain", par] = pt.atleast_1d(as_tensor(given[label]))
        for vector, places in self._places(columns).items():
            thresholds = pt.stack([as_tensor(given[label]) for label in self._thresholds.values()])
            inputs |= {("vector", vector, k): thresholds[place] for k, place in enumerate(places)}
        return observe(name, spec, inputs, columns, dims)

    def _places(self, columns: Columns) -> dict[str, list[np.ndarray]]:
        """For each element of a vector of thresholds, its place among all thresholds in each row."""
        structure, slots = self._structure, list(self._thresholds)
        rows = replace(structure.rows, columns=columns)
        return {
            vector.name: [np.searchsorted(slots, s) for s in vector_slots(structure.layout, vector, rows)]
            for vector in structure.family.vectors
        }

    def _read(self, model: bambi.Model, data: pd.DataFrame | None, skip: set[str]) -> Columns:
        frame = model.data if data is None else data
        wanted = {key: name for key, name in self._columns.items() if key not in skip}
        if missing := [name for name in wanted.values() if name not in frame]:
            raise DataError(f"The data have no column {listing(missing)}. Code them as in model.data.")
        return {key: frame[name].to_numpy(dtype=float) for key, name in wanted.items()}

    def _values(self, model: bambi.Model, posterior: Any, columns: Columns) -> dict[str, Any]:
        """What the family's methods take, as arrays that broadcast to (chain, draw, rows)."""

        def draws(label: str) -> np.ndarray:
            component = model.parameters[label]
            if (name := component.alias or label) not in posterior:
                return np.full((1, 1, 1), component.prior)
            return np.atleast_3d(posterior[name].transpose(*_DIMS, missing_dims="ignore").to_numpy())

        x: dict[str, Any] = {**self._structure.spec.fixed, **columns}
        x |= {par: draws(label) for par, label in self._parameters.items()}
        for vector, places in self._places(columns).items():
            table = np.concatenate(np.broadcast_arrays(*map(draws, self._thresholds.values())), axis=-1)
            x[vector] = [table[..., place] for place in places]
        return x


def _coords(posterior: Any) -> dict[str, Any]:
    return {dim: posterior[dim].to_numpy() for dim in _DIMS}


def _link(link: Link) -> bambi.Link:
    """Under one of its own names Bambi would use its own link, and some of those are clipped."""

    def inverse(eta: TensorVariable) -> TensorVariable:
        value = vectorize(lambda x: [link.inverse(x)], [eta])[0].copy()
        value.tag.predictor = eta
        return value

    return bambi.Link(f"distreg.{link.name}", link.forward, link.inverse_array, inverse)
