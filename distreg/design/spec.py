"""A linear predictor's design: learned once from the training data, then built on any rows."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distreg.design.checks import check_collinear, check_constant, check_distinct, moments
from distreg.design.contrasts import Contrasts
from distreg.design.expressions import value_of
from distreg.design.groups import GroupRows, GroupSpec, learn_group
from distreg.design.ids import warn_of_numeric_ids
from distreg.design.matrices import MatrixSpec, learn_matrix
from distreg.design.monotonic import MonotonicRows, MonotonicSpec, learn_monotonic
from distreg.design.records import decode, encode
from distreg.design.scope import Scope, State
from distreg.design.smooths import SmoothBasis, SmoothRows, SmoothSpec, learn_smooth
from distreg.errors import FormulaError
from distreg.formula import Expr, Linear, error_at, variables


@dataclass(frozen=True, eq=False)
class Design:
    """A predictor's columns on some rows. The tuples run parallel to those of its `DesignSpec`.

    Attributes
    ----------
    matrix : ndarray, shape (n, p)
        The population-level columns, uncentred, in column-major order.
    offset : ndarray of shape (n,), or None
    """

    matrix: np.ndarray
    offset: np.ndarray | None
    groups: tuple[GroupRows | None, ...]
    smooths: tuple[SmoothRows, ...]
    monotonic: tuple[MonotonicRows, ...]


@dataclass(frozen=True, eq=False)
class DesignSpec:
    """All that a linear predictor learned from the training data.

    Attributes
    ----------
    columns : tuple of str
        brms's names for the population-level columns; "Intercept" is first if there is one.
    means, sds, indicator : ndarray
        For each column, its mean, its SD, and whether it holds only 0 and 1.
    centered : bool
        Whether the intercept, or the thresholds in its place, belongs to the centred columns.
    effects : tuple of tuple of str
        The data columns of each population-level, smooth and monotonic term.
    state : dict
        What `scale()`, `poly()` and the like learned.
    """

    columns: tuple[str, ...]
    means: np.ndarray
    sds: np.ndarray
    indicator: np.ndarray
    centered: bool
    effects: tuple[tuple[str, ...], ...]
    population: MatrixSpec
    offsets: tuple[Expr, ...]
    groups: tuple[GroupSpec, ...]
    bases: tuple[SmoothBasis, ...]
    monotonic: tuple[MonotonicSpec, ...]
    state: State

    @property
    def smooths(self) -> tuple[SmoothSpec, ...]:
        """Each curve: one for a smooth term, or one for each level of its `by` factor."""
        return tuple(curve for basis in self.bases for curve in basis.curves)

    def build(self, frame: pd.DataFrame, groups: Collection[int] | None = None) -> Design:
        """Make the columns of a selected frame. A row's numbers do not depend on the other rows.

        Parameters
        ----------
        frame : pandas.DataFrame
            From `select`.
        groups : collection of int, optional
            Build only the group terms at these positions; the others are None and need no columns.
        """
        state = self.state
        return Design(
            matrix=self.population.build(frame, state),
            offset=_offset(self.offsets, frame, state),
            groups=tuple(
                group.build(frame, state) if groups is None or i in groups else None
                for i, group in enumerate(self.groups)
            ),
            smooths=tuple(rows for basis in self.bases for rows in basis.build(frame, state)),
            monotonic=tuple(term.build(frame, state) for term in self.monotonic),
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON, from which `from_dict` makes a spec that builds the same numbers."""
        return encode(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> DesignSpec:
        """Read what `to_dict` wrote."""
        return decode(cls, data)


def learn_design(
    linear: Linear, frame: pd.DataFrame, contrasts: Contrasts = None, *, thresholds: bool = False
) -> DesignSpec:
    """Learn levels, contrasts, centres and knots, and check that the coefficients can be estimated.

    Parameters
    ----------
    linear : Linear
    frame : pandas.DataFrame
        The training rows, from `select`.
    contrasts : mapping, optional
        For a column, "treatment", "sum", "helmert", "sdif", "poly", or a matrix with a row per level.
    thresholds : bool
        Ordinal thresholds take the intercept's place: the columns are coded and checked as beside an
        intercept, but it is not among them.

    Examples
    --------
    >>> from distreg.formula import parse_linear
    >>> frame = pd.DataFrame({"x": [1.0, 2.0, 4.0], "f": ["a", "b", "a"]})
    >>> spec = learn_design(parse_linear("x + f"), frame)
    >>> spec.columns
    ('Intercept', 'x', 'fb')
    >>> spec.build(frame.iloc[[1]]).matrix
    array([[1., 2., 1.]])
    """
    if thresholds and not linear.intercept:
        raise FormulaError(
            f"'{linear.text}' removes the intercept, but in an ordinal model the thresholds take its place. "
            "Leave out the 0 or -1."
        )
    state: State = {}
    population = learn_matrix(linear.terms, linear.intercept, frame, state, contrasts)
    names, sources = population.labels()
    summary = moments(population.build(frame, state))
    check_constant(summary, names, sources, linear.intercept)
    check_collinear(summary, names, sources, len(frame))
    warn_of_numeric_ids(linear, frame)
    _offset(linear.offsets, frame, state)

    groups = tuple(learn_group(term, frame, state, contrasts) for term in linear.groups)
    _check_repeats(linear, groups)
    bases = tuple(learn_smooth(term, frame, state) for term in linear.smooths)
    curves = [curve for basis in bases for curve in basis.curves]
    check_distinct([curve.label for curve in curves], [curve.term for curve in curves])
    monotonic = learn_monotonic(linear.monotonic, frame, state, contrasts)
    check_distinct([term.label for term in monotonic], [":".join(term.effects[0]) for term in monotonic])

    parts = [
        *(term.factors for term in linear.terms),
        *((*smooth.covariates, *filter(None, [smooth.by])) for smooth in linear.smooths),
        *((mono.covariate, *mono.others) for mono in linear.monotonic),
    ]
    effects = (tuple(name.name for name in variables(*part) if name.name in frame.columns) for part in parts)
    first = int(thresholds)
    return DesignSpec(
        columns=names[first:],
        means=summary.means[first:],
        sds=summary.sds[first:],
        indicator=summary.indicator[first:],
        centered=linear.intercept and linear.center,
        effects=tuple(dict.fromkeys(filter(None, effects))),
        population=MatrixSpec(population.variables, population.terms[first:]),
        offsets=linear.offsets,
        groups=groups,
        bases=bases,
        monotonic=monotonic,
        state=state,
    )


def _offset(offsets: tuple[Expr, ...], frame: pd.DataFrame, state: State) -> np.ndarray | None:
    scopes = [Scope(frame, state, expr) for expr in offsets]
    return np.sum([scope.column(value_of(scope)) for scope in scopes], axis=0) if scopes else None


def _check_repeats(linear: Linear, groups: tuple[GroupSpec, ...]) -> None:
    seen = set()
    for term, group in zip(linear.groups, groups, strict=True):
        for coef in group.coefs:
            if (key := (frozenset(group.variables), coef)) in seen:
                raise error_at(term.expr, f"'{coef}' varies by '{group.name}' in two terms. Keep it in one of them.")
            seen.add(key)
