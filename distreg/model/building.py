"""Checking a model against its data. Nothing here compiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import (
    as_frame,
    check_contrasts,
    is_missing,
    learn_design,
    select,
    unknown_column,
)
from distreg.errors import ArgumentError, DataError, DistregError, FormulaError, listing
from distreg.families import Family, as_family, bind
from distreg.formula import Formula, Name, as_formula, variables
from distreg.model.defaults import resolve_priors
from distreg.model.nonlinear import Functions
from distreg.model.placing import lay_out
from distreg.model.reading import build_rows, upper_ends
from distreg.model.rows import read_response
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.specification import Specification, addition_variables, predictor_variables
from distreg.model.structure import Structure
from distreg.priors import PriorsLike, as_priors


def build_structure(
    formula: str | Formula,
    data: Any,
    family: str | Family = "gaussian",
    prior: PriorsLike = None,
    contrasts: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
    *,
    strict: bool = True,
) -> Structure:
    """Check a model against its data. Without `strict`, priors that the user must give may be missing."""
    formula, family, priors, data = as_formula(formula), as_family(family), as_priors(prior), as_frame(data)
    functions = _checked_functions(functions)
    if formula.response is None:
        raise FormulaError('The model has no response. Its first formula needs a left-hand side, as in "y ~ x".')
    full = family.rewrite(formula)
    observed = variables(full.left, *addition_variables(full, outcome=True))
    absent = [name for name in variables(full.left) if name.name not in data]
    names = [
        *(name for name in observed if name.name in data or not absent),
        *addition_variables(full, outcome=False),
        *predictor_variables(full, family, set(data.columns)),
    ]
    frame, data = _complete_rows(data, names, upper_ends(full))
    if contrasts is not None:
        check_contrasts(contrasts, frame)

    try:
        state: dict[str, Any] = {}
        response = read_response(full, frame, state)
        spec = Specification(formula, bind(family, response, full, priors.classes), functions)
        spec.check()
        has_thresholds = any(vector.kind != "simplex" for vector in spec.family.vectors)
        designs = {
            par: learn_design(rhs, frame, contrasts, thresholds=has_thresholds and par == "mu")
            for par, rhs in spec.linear.items()
        }
        layout = lay_out(spec, designs)
        rows = build_rows(spec, designs, state, frame, response, outcome=not absent)
        resolved = resolve_priors(spec, layout, rows, priors, strict=strict)
    except DistregError as error:
        if absent:
            raise _no_response(data, absent, f"To simulate without it: {error}") from None
        raise
    if absent and (not priors or any(p.distribution is None for p in resolved)):
        lacking = dict.fromkeys(p.target.key.widening()[-1].call() for p in resolved if p.distribution is None)
        advice = "To simulate without it, give the priors, whose defaults come from the response:"
        raise _no_response(data, absent, "\n  ".join([advice, *lacking]))

    structure = Structure(spec, designs, layout, resolved, priors, contrasts or {}, state, data, rows)
    if not absent:
        _check_likelihood(structure)
    return structure


def _complete_rows(data: pd.DataFrame, names: list[Name], optional: set[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The used columns of the rows that have them all, and every column of those rows."""
    frame = select(data, names, optional=optional)
    if len(frame) == len(data):
        return frame, data.copy()  # The frame may be a view of arrays that the user goes on to change.
    return frame, data[~np.logical_or.reduce([is_missing(data[name]) for name in frame if name not in optional])]


def _no_response(data: pd.DataFrame, absent: list[Name], advice: str) -> DistregError:
    """The usual error for an unknown column, with advice for those who left it out on purpose."""
    error = unknown_column(absent[0], data)
    return type(error)(f"{error}\n{advice}")


def _checked_functions(functions: Functions | None) -> Functions:
    if functions is None:
        return {}
    if not isinstance(functions, Mapping) or not all(isinstance(k, str) and callable(f) for k, f in functions.items()):
        raise ArgumentError(f'functions must map names to functions, as in {{"f": f}}, not {functions!r}.')
    return dict(functions)


def _check_likelihood(structure: Structure) -> None:
    """Find now what would otherwise fail while compiling or sampling."""
    spec, rows = structure.spec, structure.rows
    if spec.functions:
        Rowwise.of(structure.spec, structure.layout, rows.take(slice(1)), log_density).trace()
    for par, ceiling in spec.family.ceilings(rows.columns).items():
        prior = next((p for p in structure.priors if p.target.class_ == par), None)
        least = spec.fixed.get(par, -np.inf)
        if prior is not None and par in structure.layout.plain:
            least = prior.median if prior.distribution.is_constant else prior.lower
        if (blocked := ceiling <= least).any():
            raise DataError(
                f"{par} is at least {least:g}, but the response is no larger in rows {listing(rows.index[blocked])}, "
                f"which therefore have density 0. Lower {par}, or remove those rows."
            )
    if not spec.nlpars:
        spec.family.base.check(free_designs(structure), rows.columns)


def free_designs(structure: Structure) -> dict[str, np.ndarray]:
    """For each parameter, the columns of its population-level coefficients that no prior holds constant.

    A plain parameter has a column of ones. A smooth or a monotonic term counts with its linear part.
    """
    rows, layout = structure.rows, structure.layout
    pairs = zip(layout.sites, structure.priors, strict=True)
    held = [site for site, prior in pairs if prior.distribution.is_constant]
    natural = {site.par for site in held if site.role == "natural"}
    designs = {par: np.ones((len(rows), 1)) for par in layout.plain if par not in natural}
    for par, design in rows.designs.items():
        own = (site for site in held if site.par == par)
        constant = [site.column or 0 for site in own if site.role == "intercept" or site.column is not None]
        parts = [
            np.delete(design.matrix, constant, axis=1) if constant else design.matrix,
            *(smooth.linear for smooth in design.smooths),
            *(term.codes * (1.0 if term.weight is None else term.weight) for term in design.monotonic),
        ]
        designs[par] = np.column_stack(parts) if len(parts) > 1 else parts[0]
    return designs
