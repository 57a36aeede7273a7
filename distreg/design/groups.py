"""Group terms: an index into the levels for each row, and the columns whose coefficients vary."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distreg.design.checks import check_constant, moments
from distreg.design.columns import require_finite, values_of
from distreg.design.contrasts import Contrasts
from distreg.design.factors import Factor, cross, factor_of, sort_labels
from distreg.design.headers import unknown_column
from distreg.design.matrices import MatrixSpec, learn_matrix
from distreg.design.scope import State
from distreg.errors import DataError, listing
from distreg.formula import GroupTerm, Name

MISSING_LEVEL = "NA"


@dataclass(frozen=True, eq=False)
class GroupRows:
    """A group term on some rows.

    Attributes
    ----------
    codes : ndarray of int, shape (n,)
        Each row's level. Unseen levels are numbered from `len(levels)` on.
    new_levels : tuple of str
        The unseen levels. Rows with no level share the last, "NA".
    new_by_codes : ndarray of int or None
        The stratum of each unseen level, if the term has `by`.
    matrix : ndarray, shape (n, coefs)
    """

    codes: np.ndarray
    new_levels: tuple[str, ...]
    new_by_codes: np.ndarray | None
    matrix: np.ndarray


@dataclass(frozen=True, eq=False)
class GroupSpec:
    """What a group term learned.

    Attributes
    ----------
    variables : tuple of str
        The grouping columns.
    coefs, sds
        The names of the coefficients that vary, and the SDs of their columns (0 for the intercept).
    by, by_levels, by_codes
        The column of `gr(by=)`, its levels, and the one that each level of the group lies in.
    parts : tuple of tuple of str
        With several grouping columns, the levels of each.
    """

    variables: tuple[str, ...]
    levels: tuple[str, ...]
    coefs: tuple[str, ...]
    sds: np.ndarray
    correlated: bool
    id: str | None
    by: str | None
    by_levels: tuple[str, ...]
    by_codes: np.ndarray | None
    parts: tuple[tuple[str, ...], ...]
    effects: MatrixSpec

    @property
    def name(self) -> str:
        """brms's name for the grouping, such as `g` or `g:h`."""
        return ":".join(self.variables)

    def build(self, frame: pd.DataFrame, state: State) -> GroupRows:
        """Find each row's level and columns."""
        factors = [_read(frame, name) for name in self.variables]
        if self.parts:
            factors = [_extend(factor, levels) for factor, levels in zip(factors, self.parts, strict=True)]
        group = _extend(cross(factors, "_", f"'{self.name}'"), self.levels)
        codes, new_levels = group.codes, group.levels[len(self.levels) :]
        if (missing := codes < 0).any():
            codes, new_levels = np.where(missing, len(group.levels), codes), (*new_levels, MISSING_LEVEL)
        new_by_codes = None
        if self.by is not None:
            new = codes >= len(self.levels)
            new_by_codes = np.zeros(0, dtype=np.intp)
            if new.any():
                if self.by not in frame.columns:
                    raise DataError(f"New levels of '{self.name}' need the column '{self.by}'. Add it.")
                strata = _read(frame[new], self.by).codes_among(self.by_levels, f"'{self.by}'", frame.index[new])
                new_by_codes = _strata(codes[new] - len(self.levels), new_levels, strata, self.name, self.by)
        return GroupRows(codes, new_levels, new_by_codes, self.effects.build(frame, state))


def learn_group(term: GroupTerm, frame: pd.DataFrame, state: State, contrasts: Contrasts) -> GroupSpec:
    """Learn a group term's levels and columns."""
    factors = [_learn(frame, name) for name in term.factors]
    group = cross(factors, "_", f"'{term.name}'")
    if len(factors) > 1:
        group = group.arranged(sort_labels(group.levels))
    effects = learn_matrix(term.effects.terms, term.effects.intercept, frame, state, contrasts)
    coefs, sources = effects.labels()
    sds = np.zeros(1)
    if term.effects.terms:
        summary = moments(effects.build(frame, state))
        check_constant(summary, coefs, sources, term.effects.intercept)
        sds = summary.sds
    by = _learn(frame, term.by) if term.by else None
    by_name = term.by.name if term.by else None
    return GroupSpec(
        variables=tuple(name.name for name in term.factors),
        levels=group.levels,
        coefs=coefs,
        sds=sds,
        correlated=term.correlated and (len(coefs) > 1 or term.id is not None),
        id=term.id,
        by=by_name,
        by_levels=by.levels if by else (),
        by_codes=_strata(group.codes, group.levels, by.codes, term.name, str(by_name)) if by else None,
        parts=tuple(factor.levels for factor in factors) if len(factors) > 1 else (),
        effects=effects,
    )


def _read(frame: pd.DataFrame, name: str) -> Factor:
    if name not in frame.columns:
        return Factor(np.full(len(frame), -1), ())
    values = values_of(frame[name])
    return (values if isinstance(values, Factor) else factor_of(values)).used()


def _learn(frame: pd.DataFrame, name: Name) -> Factor:
    if name.name not in frame.columns:
        raise unknown_column(name, frame)
    factor = _read(frame, name.name)
    if factor.origin == "number" and {"inf", "-inf"} & set(factor.levels):
        require_finite(frame[name.name].to_numpy(np.float64), f"'{name.name}'", frame.index)
    return factor


def _extend(factor: Factor, levels: tuple[str, ...]) -> Factor:
    """Number the rows by known levels, followed by the factor's other levels."""
    if factor.levels == levels:
        return factor
    places = factor.positions(levels)
    unseen = np.flatnonzero(places < 0)
    places[unseen] = len(levels) + np.arange(len(unseen))
    return Factor(np.append(places, -1)[factor.codes], (*levels, *(factor.levels[i] for i in unseen)))


def _strata(codes: np.ndarray, levels: Sequence[str], by: np.ndarray, name: str, by_name: str) -> np.ndarray:
    """The one level of `by` that each level of the group lies in."""
    strata = np.empty(len(levels), dtype=np.intp)
    strata[codes] = by
    if (mixed := strata[codes] != by).any():
        raise DataError(
            f"Each level of '{name}' must lie in one level of '{by_name}', but these lie in several: "
            f"{listing(repr(levels[i]) for i in np.unique(codes[mixed]))}. If the same labels are reused "
            f"for different units, give each unit its own; otherwise remove by = {by_name}."
        )
    return strata
