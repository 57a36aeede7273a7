"""A tree's parameters as probabilities: for the median person, and as the population's mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from distreg.errors import ArgumentError
from distreg.fit.cells import By, column_names, ordered_index
from distreg.fit.evaluation import NamedParameter
from distreg.fit.posterior import Posterior, warn_if_unconverged
from distreg.fit.quadrature import grid_nodes
from distreg.fit.tables import labelled_table
from distreg.fit.trees.conditions import condition_rows, given_conditions, observed_conditions
from distreg.fit.trees.family import tree_family
from distreg.kernels.compiled import Compiled
from distreg.kernels.pointwise import Kernel, compile_kernel
from distreg.kernels.program import FIRST_INPUT, Program
from distreg.model.rows import Rows
from distreg.model.rowwise import Key, Rowwise
from distreg.model.structure import Structure
from distreg.model.unknowns import cholesky_factors

ESTIMANDS = ("median person", "population mean")
_POINTS = 1_000_000
"""Draws times nodes that are evaluated at once."""


def tree_parameters(
    fit: Posterior,
    by: By = None,
    newdata: Any = None,
    *,
    prob: float = 0.95,
    robust: bool = False,
    summary: bool = True,
) -> pd.DataFrame:
    """Every parameter of a processing tree as a probability, in each condition.

    With a linear predictor eta and normal group effects u, the "median person" has ``link^-1(eta)``, and
    the "population mean" is ``E[link^-1(eta + u)]``, over all grouping factors. Restricted parameters are
    listed too; the mean of an ordered one respects the correlations among the parameters that make it.

    Parameters
    ----------
    by : str or list of str, optional
        The predictors whose values are the conditions. By default, all factors and all numbers with up
        to 10 values; if `by` leaves some of those out, it averages over them as the rows of the data do.
        Other numbers are held at their means. A grouping factor gives each of its levels' own parameters.
    newdata : data frame, optional
        One condition per row, in place of `by`.
    prob, robust
        The mass of the interval, and whether to give the median and the MAD.
    summary : bool
        False gives the draws, with a column for each row of the summary.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``parameter``, ``estimand`` and the predictors.

    Examples
    --------
    >>> from distreg import brm, mpt
    >>> tree = mpt({"right": "k + (1 - k) / 4", "wrong": "(1 - k) * 3 / 4"})
    >>> fit = brm("cbind(right, wrong) ~ 1", {"right": [700], "wrong": [300]}, tree, seed=1)
    >>> print(round(fit.tree_parameters().loc[("k", "median person"), "mean"], 1))
    0.6
    """
    family, structure = tree_family(fit, "tree_parameters"), fit.structure
    if by is not None and newdata is not None:
        raise ArgumentError("by and newdata both say what the conditions are. Pass only one of them.")
    conditions = (
        observed_conditions(structure, column_names(by)) if newdata is None else given_conditions(structure, newdata)
    )
    values = np.vstack(list(fit.values))
    names = [structure.spec.canonical(name) for name in family.tree_parameters]
    integrands = {name: _Integrand.of(structure, name) for name in dict.fromkeys(names)}
    draws = np.zeros((len(values), len(names), len(ESTIMANDS), len(conditions.labels)))
    rows = condition_rows(structure, conditions.frame)
    for i, (cell, weight) in enumerate(zip(conditions.cell, conditions.weight, strict=True)):
        inputs, spread = _predictors(structure, rows.take(slice(i, i + 1)), values)
        found = {name: integrand(inputs, spread) for name, integrand in integrands.items()}
        draws[..., cell] += weight * np.stack([found[name] for name in names], axis=1)
    warn_if_unconverged(fit)
    index = ordered_index({"parameter": family.tree_parameters}, {"estimand": ESTIMANDS}, conditions.labels)
    return labelled_table(draws.reshape(*fit.values.shape[:2], -1), index, prob, robust, summary)


def _predictors(
    structure: Structure, row: Rows, values: np.ndarray
) -> tuple[dict[Key, np.ndarray], dict[Key, np.ndarray]]:
    """One row's inputs in each draw, and the loadings of its new levels' standardised effects on them."""
    layout, size = structure.layout, values.shape[-1]
    effects = [block.slots for block in layout.blocks]
    loadings: dict[Key, np.ndarray] = {}
    starts = np.cumsum([0, *(len(block.coefs) for block in layout.blocks)])
    designs = dict(row.designs)
    for par, predictor in layout.predictors.items():
        terms = list(designs[par].groups)
        for i, ((b, span), term) in enumerate(zip(predictor.groups, designs[par].groups, strict=True)):
            assert term is not None
            if (new := term.codes[0] - len(effects[b])) >= 0:
                stratum = np.asarray(term.new_by_codes)[new] if layout.blocks[b].group.by else 0
                population = next(p for p in layout.populations if (p.block, p.stratum) == (b, stratum))
                loading = loadings.setdefault(("eta", par), np.zeros((len(values), starts[-1])))
                factors = cholesky_factors(structure, population, values)
                loading[:, starts[b] : starts[b + 1]] += term.matrix[0] @ factors[:, span]
                terms[i] = None
        designs[par] = replace(designs[par], groups=tuple(terms))
    rowwise = Rowwise.of(structure.spec, layout, replace(row, designs=designs), NamedParameter("", False))
    program = Program(size)
    outputs = [program.allocate(1) for _ in rowwise.inputs]
    for output, source in zip(outputs, rowwise.inputs, strict=True):
        program.add(output, source.onto(program.inputs, FIRST_INPUT))
    inputs = Compiled(program).evaluate(values, *outputs)
    return dict(zip(rowwise.function.keys, inputs, strict=True)), loadings


@dataclass(frozen=True)
class _Integrand:
    """A parameter as a kernel of the inputs that it reads, after one that gives a constant its shape."""

    keys: Sequence[Key]
    kernel: Kernel

    @classmethod
    def of(cls, structure: Structure, name: str) -> Self:
        row = structure.rows.take(slice(1))
        function = Rowwise.of(structure.spec, structure.layout, row, NamedParameter(name, False)).function
        scalars = {key: pt.dscalar() for key in function.keys}
        needed = set(ancestors(function(*scalars.values())))
        keys = [key for key, scalar in scalars.items() if scalar in needed]

        def pointwise(_: Any, *inputs: Any) -> Sequence[Any]:
            return function(*(scalars | dict(zip(keys, inputs, strict=True))).values())

        return cls(keys, compile_kernel(pointwise, [False] * (1 + len(keys))))

    def __call__(self, inputs: dict[Key, np.ndarray], loadings: dict[Key, np.ndarray]) -> np.ndarray:
        """Draws by estimands."""
        median = self.kernel(next(iter(inputs.values())), *(inputs[key] for key in self.keys))[0][:, 0]
        varying = [key for key in self.keys if key in loadings]
        if not varying:
            return np.column_stack([median, median])
        # However many effects there are, k predictors can only move in k directions.
        directions, lengths, _ = np.linalg.svd(np.stack([loadings[key] for key in varying], axis=1), False)
        nodes, weights = grid_nodes(lengths.shape[1])
        roots, means = directions * lengths[:, None], []
        for part in np.array_split(np.arange(len(median)), -(-len(median) * len(weights) // _POINTS)):
            shifts = dict(zip(varying, np.moveaxis(roots[part] @ nodes, 1, 0), strict=True))
            means.append(self.kernel(0, *(inputs[k][part] + shifts.get(k, 0) for k in self.keys))[0] @ weights)
        return np.column_stack([median, np.concatenate(means)])
