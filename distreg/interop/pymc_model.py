"""The sampler's own program, rendered as a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorVariable

from distreg.fit.idata import observation_labels, posterior_dataset
from distreg.interop.names import Names
from distreg.interop.observation import observe, outcome_labels
from distreg.kernels.graph import Graph
from distreg.kernels.program import Program
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.structure import Structure
from distreg.sampling.tuning import Tuned, Tuner


def build(structure: Structure) -> pm.Model:
    """The model in the coordinates that the sampler starts with."""
    return render(structure, Tuner(structure).from_scratch())


def render(structure: Structure, tuned: Tuned) -> pm.Model:
    """The model in the coordinates of `tuned`, whose centre is its initial point."""
    program, values = tuned.density.prior_program(report=True)
    point = pt.tensor(shape=(tuned.density.dim,), dtype="float64")
    graph = Graph(program, point)
    prior, reported = graph.read(program.total)[0], graph.read(values)

    def at(tensor: TensorVariable, x: TensorVariable) -> Any:
        return graph_replace(tensor, [(point, pt.specify_shape(x, point.type.shape))], strict=False)

    layout, family = structure.layout, structure.family
    slots = posterior_dataset(layout, np.arange(len(layout.names))[None, None]).isel(chain=0, draw=0)
    names = Names([*slots.variables, "chain", "draw"])
    coords = {str(dim): slots[dim].to_numpy() for dim in slots.coords}
    response = {names.claim("obs"): list(observation_labels(structure))}
    if len(family.outcome_names) > 1:
        response[names.claim("outcome")] = list(outcome_labels(family))

    with pm.Model(coords=coords | response) as model:
        coordinates = pm.CustomDist(
            names.claim("coordinates"),
            tuned.center,
            logp=lambda x, center: at(prior, x),
            support_point=lambda rv, size, center: center,
            signature="(k)->(k)",
            class_name="Coordinates",
        )
        vector = at(reported, coordinates)
        for name, variable in slots.items():
            pm.Deterministic(name, vector[variable.to_numpy()], dims=variable.dims or None)
        rowwise = Rowwise.of(structure.spec, layout, structure.rows, log_density)
        workspace = Graph(Program(len(layout.names)), vector)
        inputs = {
            key: workspace.read(source)
            for key, source in zip(rowwise.function.keys, rowwise.inputs, strict=True)
            if key[0] != "column"
        }
        observe(names.claim("y"), structure.spec, inputs, structure.rows.columns, tuple(response))
    return model
