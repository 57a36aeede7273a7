"""The user's own functions and families. A file holds their names and their results, never their code."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from distreg.families import Family, family_to_dict
from distreg.fit.evaluation import Evaluation, all_draws
from distreg.formula import Call, Formula, Nonlinear, walk
from distreg.model.specification import Specification
from distreg.model.structure import Structure

_PROBE_CELLS = 5_000_000


def calls(formula: Formula) -> set[str]:
    """The functions that the non-linear formulas call."""
    sides = (side for side in (formula.main, *formula.parts.values()) if isinstance(side, Nonlinear))
    return {node.name for side in sides for node in walk(side.expr) if isinstance(node, Call)}


def own_names(spec: Specification) -> dict[str, list[str]]:
    return {
        "functions": sorted(calls(spec.full) & spec.functions.keys()),
        "families": sorted(own_families(spec.family)),
    }


def own_families(family: Family) -> dict[str, Family]:
    """The user's families, which may lie inside wrappers and mixtures."""
    return {f.registered_as: f for f in _members(family) if family_to_dict(f).get("custom")}


def probe_size(structure: Structure) -> int:
    """How many draws the probe can afford."""
    return max(8, _PROBE_CELLS // len(structure.rows))


def probe(structure: Structure, values: np.ndarray, size: int) -> np.ndarray:
    """The log likelihood at evenly spaced draws, summed by row and then by draw."""
    flat = all_draws(values)
    log_lik = Evaluation.of(structure, flat[:: -(-len(flat) // size)]).log_lik()
    return np.concatenate([log_lik.sum(axis=0), log_lik.sum(axis=1)])


def agree(found: np.ndarray, stored: np.ndarray) -> bool:
    """Whether two probes differ by no more than another processor's rounding could explain."""
    return found.shape == stored.shape and np.allclose(found, stored, rtol=1e-9, atol=1e-7, equal_nan=True)


def _members(value: Any) -> Iterator[Family]:
    match value:
        case Family():
            yield value
            yield from _members(value.options())
        case Mapping():
            yield from _members(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from _members(item)
