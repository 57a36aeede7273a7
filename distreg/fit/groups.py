"""Which group effects a prediction uses: the fitted ones, none, or those of new levels."""

import math
from typing import Literal, get_args

import numpy as np

from distreg.arguments import check_choice
from distreg.design import GroupRows, learn_design, select
from distreg.errors import ArgumentError, DataError, listing
from distreg.formula import parse_linear
from distreg.model.reading import Groups
from distreg.model.rows import Rows
from distreg.model.structure import Structure
from distreg.model.unknowns import cholesky_factors

type ReFormula = str | float | bool | None
NewLevels = Literal["uncertainty", "gaussian", "old_levels"]


def kept_effects(structure: Structure, re_formula: ReFormula) -> list[np.ndarray]:
    """For each block, which of its coefficients `re_formula` keeps."""
    blocks = structure.layout.blocks
    if re_formula is None or re_formula is True:
        return [np.ones(len(block.coefs), dtype=bool) for block in blocks]
    wanted: set[tuple[str, str]] = set()
    if isinstance(re_formula, str) and re_formula.strip() != "NA":
        rhs = parse_linear(re_formula.strip().removeprefix("~"))
        if rhs.terms or rhs.smooths or rhs.monotonic:
            raise ArgumentError(f're_formula takes only group terms, as in "~ (1 | person)", not {re_formula!r}.')
        frame = select(structure.data, rhs.variables(), drop_missing=False)
        wanted = {
            (term.name, coef) for term in learn_design(rhs, frame, structure.contrasts).groups for coef in term.coefs
        }
    elif not (
        isinstance(re_formula, str) or re_formula is False or (isinstance(re_formula, float) and math.isnan(re_formula))
    ):
        raise ArgumentError(f're_formula must be None, "NA" or group terms such as "~ (1 | g)", not {re_formula!r}.')
    known = {(block.group.name, coef) for block in blocks for _, coef in block.coefs}
    if unknown := sorted(wanted - known):
        raise ArgumentError(
            f"re_formula asks for {listing(f'({coef} | {group})' for group, coef in unknown)}, which the model "
            f"lacks. It has: {listing(f'({coef} | {group})' for group, coef in sorted(known)) or 'no group terms'}."
        )
    return [np.array([(block.group.name, coef) in wanted for _, coef in block.coefs]) for block in blocks]


def kept_terms(structure: Structure, kept: list[np.ndarray]) -> Groups:
    """The group terms that have a kept coefficient."""
    return {
        par: [i for i, (block, span) in enumerate(predictor.groups) if kept[block][span].any()]
        for par, predictor in structure.layout.predictors.items()
    }


def block_rows(structure: Structure, rows: Rows) -> dict[int, GroupRows]:
    """For each block, one of its terms on these rows. They all agree on each row's level."""
    return {
        block: term
        for par, predictor in structure.layout.predictors.items()
        for (block, _), term in zip(predictor.groups, rows.designs[par].groups, strict=True)
        if term is not None
    }


def extend_effects(
    structure: Structure,
    values: np.ndarray,
    rows: Rows,
    kept: list[np.ndarray],
    rng: np.random.Generator,
    *,
    allow_new_levels: bool,
    sample_new_levels: NewLevels,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The values, followed by the effects of new levels and a 0, and each block's table of slots in them."""
    check_choice("sample_new_levels", sample_new_levels, get_args(NewLevels))
    built = {b: term for b, term in block_rows(structure, rows).items() if term.new_levels}
    parts, tables, size = [values], [], values.shape[-1]
    seeds: dict[str, int] = {}  # One new person borrows all their effects from the same old one.
    for b, block in enumerate(structure.layout.blocks):
        table = block.slots
        if b in built:
            if not allow_new_levels:
                raise DataError(
                    f"The fit has not seen these levels of {block.group.name}: {listing(built[b].new_levels)}. Pass "
                    'allow_new_levels=True to draw effects for them, or re_formula="NA" to leave out group effects.'
                )
            seed = seeds.setdefault(block.group.name, int(rng.integers(2**63)))
            source = rng if sample_new_levels == "gaussian" else np.random.default_rng(seed)
            effects = _new_effects(structure, values, b, built[b], source, sample_new_levels)
            parts.append(effects.reshape(*values.shape[:-1], -1))
            table = np.vstack([table, size + np.arange(parts[-1].shape[-1]).reshape(effects.shape[-2:])])
            size += parts[-1].shape[-1]
        tables.append(table)
    if not all(mask.all() for mask in kept):
        parts.append(np.zeros((*values.shape[:-1], 1)))
    values = np.concatenate(parts, axis=-1) if len(parts) > 1 else values
    return values, [np.where(mask, table, size) for mask, table in zip(kept, tables, strict=True)]


def _new_effects(
    structure: Structure,
    values: np.ndarray,
    b: int,
    term: GroupRows,
    rng: np.random.Generator,
    how: NewLevels,
) -> np.ndarray:
    """Of shape (..., new levels, coefficients)."""
    block, batch = structure.layout.blocks[b], values.shape[:-1]
    effects = np.empty((*batch, len(term.new_levels), len(block.coefs)))
    strata = np.asarray(term.new_by_codes) if block.group.by else np.zeros(len(term.new_levels), dtype=int)
    for population in (p for p in structure.layout.populations if p.block == b):
        new = np.flatnonzero(strata == population.stratum)
        if how == "gaussian":
            z = rng.standard_normal((*batch, new.size, len(block.coefs)))
            effects[..., new, :] = z @ cholesky_factors(structure, population, values).mT
        else:
            shape = (*batch, new.size) if how == "uncertainty" else (*[1] * len(batch), new.size)
            donors = rng.integers(len(population.slots), size=shape)
            effects[..., new, :] = np.take_along_axis(values[..., population.slots], donors[..., None], axis=-2)
    return effects
