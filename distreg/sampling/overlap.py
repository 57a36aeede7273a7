"""Which directions of a strand the population-level terms can imitate. This depends on the design alone."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from distreg.sampling.curvature import Probe, term_of

_LEAST_SHARE = 0.5
"""A direction is hidden if the coefficients can imitate this share of its sum of squares."""


@dataclass(frozen=True, eq=False)
class Overlap:
    """Moving the effects by ``basis @ c`` is nearly the same as moving the locations by ``moves @ c``,
    on their own scales.

    The sum of squares of that change in the predictor is ``c @ total @ c``, and the part of it that the
    locations miss is ``c @ missed @ c``.
    """

    basis: np.ndarray
    moves: np.ndarray
    total: np.ndarray
    missed: np.ndarray


def overlaps(probe: Probe) -> dict[int, Overlap]:
    """By canonical correlation between each group strand's columns and those of its predictor."""
    found = {}
    columns_of = cache(lambda par: _free_columns(probe, par))
    for s, (strand, codes) in enumerate(zip(probe.unknowns.strands, probe.codes, strict=True)):
        if codes is None:
            continue
        par, _, weight = term_of(probe.parts, strand)
        columns, moves = columns_of(par)
        weight = np.where(codes < 0, 0.0, weight)
        design = sparse.csc_array((weight, np.maximum(codes, 0), np.arange(codes.size + 1)), (strand.size, codes.size))
        squares, cross = design @ weight, design @ columns
        root = np.sqrt(np.where(squares > 0, squares, np.inf))[:, None]
        directions, correlations, _ = np.linalg.svd(cross / root, full_matrices=False)
        basis = np.linalg.qr((directions / root)[:, correlations**2 > _LEAST_SHARE]).Q
        imitated, total = cross.T @ basis, basis.T * squares @ basis
        found[s] = Overlap(basis, moves @ imitated, total, total - imitated.T @ imitated)
    return found


def _free_columns(probe: Probe, par: str) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal basis of what a predictor's coefficients can do, and the locations that do it."""
    structure, numbers, increasing = probe.parts.structure, probe.unknowns.numbers, probe.unknowns.increasing
    predictor, matrix = structure.layout.predictors[par], structure.rows.designs[par].matrix
    places = {int(slot): i for i, slot in enumerate(numbers.slots)}
    chosen = [j for j, slot in enumerate(predictor.coefs) if slot in places]
    columns = matrix[:, chosen] - predictor.design.means[chosen] * bool(predictor.centered.size)
    moves = np.zeros((probe.units.size, len(chosen) + 1))
    moves[[places[slot] for slot in predictor.coefs[chosen]], np.arange(len(chosen))] = 1

    # The constant: the intercept, or all the thresholds at once, which the first of each run carries along.
    followers = increasing.slots[~increasing.is_first]
    if predictor.sign < 0:
        places |= {int(increasing.slots[i]): numbers.size + int(i) for i in np.flatnonzero(increasing.is_first)}
    leaders = [slot for slot in predictor.centered if predictor.sign > 0 or slot not in followers]
    has_constant = bool(leaders) and all(slot in places for slot in leaders)
    if has_constant:
        moves[[places[slot] for slot in leaders], -1] = predictor.sign
    columns = np.column_stack([columns, np.full(len(matrix), float(has_constant))])

    gram = columns.T @ columns
    norms = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1.0))
    sizes, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    whitening = vectors[:, sizes > 1e-10] / np.sqrt(sizes[sizes > 1e-10]) / norms[:, None]
    return columns @ whitening, moves @ whitening
