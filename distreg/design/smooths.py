"""`s(...)`: a penalised spline, as unpenalised columns and columns whose weights are independent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from distreg import limits
from distreg.design.bases import Spline, cubic, distinct_rows, signed, thin_plate
from distreg.design.checks import check_size
from distreg.design.columns import refuse_misread
from distreg.design.expressions import value_of
from distreg.design.factors import Factor
from distreg.design.matrices import rename
from distreg.design.scope import Scope, State
from distreg.errors import DataError, LimitError, warn
from distreg.formula import Expr, SmoothTerm, deparse, error_at, variables


@dataclass(frozen=True, eq=False)
class SmoothRows:
    """A smooth's columns on some rows: n x n_linear and n x n_penalized."""

    linear: np.ndarray
    penalized: np.ndarray


@dataclass(frozen=True, eq=False)
class SmoothSpec:
    """One curve: a smooth term, or its part for one level of a `by` factor.

    Attributes
    ----------
    label, term : str
        brms's names in `sds_` and `s_` draws (`sxfA`) and in a prior's `coef` (`s(x, by = f)`).
    linear_names : tuple of str
        brms's names for the unpenalised columns, in `bs_` draws (`sx:fA_1`).
    variables : tuple of str
        The data columns of the covariates.
    by, by_level : str or None
    linear_sds : ndarray
        The root mean square of each unpenalised column, before it is confined to `by_level`.
    penalized_sd : float
        The root mean square of the curve when its weights are N(0, 1), likewise.
    """

    label: str
    term: str
    variables: tuple[str, ...]
    by: str | None
    by_level: str | None
    linear_names: tuple[str, ...]
    n_penalized: int
    linear_sds: np.ndarray
    penalized_sd: float

    @property
    def n_linear(self) -> int:
        """The number of unpenalised columns."""
        return len(self.linear_names)


@dataclass(frozen=True, eq=False)
class SmoothBasis:
    """What a smooth term learned, which its curves share. The penalised functions come first."""

    covariates: tuple[Expr, ...]
    by: Expr | None
    by_levels: tuple[str, ...]
    center: np.ndarray
    scale: float
    spline: Spline
    curves: tuple[SmoothSpec, ...]

    def build(self, frame: pd.DataFrame, state: State) -> list[SmoothRows]:
        """The columns of each curve."""
        check_size(len(frame), len(self.curves) * self.spline.weights.shape[1], f"'{self.curves[0].term}'")
        columns = self.spline((_coordinates(self.covariates, frame, state) - self.center) / self.scale)
        weights: list[np.ndarray] = [np.ones(1)]
        if self.by is not None:
            scope = Scope(frame, state, self.by)
            if self.by_levels:
                codes = scope.factor(value_of(scope)).codes_among(self.by_levels, scope.what, frame.index)
                weights = [codes == self.by_levels.index(str(curve.by_level)) for curve in self.curves]
            else:
                weights = [scope.column(value_of(scope))]
        rank = self.curves[0].n_penalized
        return [SmoothRows(columns[:, rank:] * w[:, None], columns[:, :rank] * w[:, None]) for w in weights]


def learn_smooth(term: SmoothTerm, frame: pd.DataFrame, state: State) -> SmoothBasis:
    """Set up a smooth as mgcv's `smoothCon` and `smooth2random` do for brms."""
    what = f"'{term.label}'"
    k = term.k or (10 if len(term.covariates) == 1 else 30)
    if k > limits.MAX_BASIS_SIZE:
        raise error_at(term.expr, f"k may be at most {limits.MAX_BASIS_SIZE}.", LimitError)
    by = _learn_by(Scope(frame, state, term.by)) if term.by else None
    levels: tuple[str | None, ...] = (None,)
    if isinstance(by, Factor):
        # As in mgcv, an ordered factor gives differences from its first level, which gets no curve.
        levels = by.levels[by.ordered :]
    check_size(len(frame), k * len(levels), what)

    x = _coordinates(term.covariates, frame, state)
    points = distinct_rows(x)[0]
    k = _check_covariates(term, points, k)
    center, scale = x.mean(axis=0), float(np.sqrt(x.var(axis=0).mean()))
    x, points = (x - center) / scale, (points - center) / scale
    spline, penalty = thin_plate(points, k) if term.basis == "tp" else cubic(term.basis, points, k)
    columns = spline(x)
    sizes = _root_mean_squares(columns) if term.basis == "tp" else np.ones(len(penalty))
    columns /= sizes
    penalty = penalty / np.outer(sizes, sizes)
    penalty *= np.linalg.norm(columns, np.inf) ** 2 / np.linalg.norm(penalty, 1)

    rank = len(penalty) - (1 if term.basis == "cc" else x.shape[1] + 1)
    # A curve that multiplies a varying number keeps its constant, which the intercept cannot stand in for.
    centred = not (isinstance(by, np.ndarray) and np.ptp(by) > 0)
    transform = _mixed_model(columns, penalty, rank, x, centred)
    columns = columns @ transform
    # mgcv scales the unpenalised columns to the average size of the first curve's penalised ones.
    first = (by.codes == by.ordered) if isinstance(by, Factor) else np.ones(1) if by is None else by
    norms = _root_mean_squares(columns * first[:, None])
    stretch = np.ones(len(norms))
    np.divide(
        np.sqrt(np.mean(norms[:rank] ** 2)),
        norms[rank:],
        stretch[rank:],
        where=norms[rank:] > 1e-9 * abs(first).max(),
    )
    transform, columns = transform * stretch, columns * stretch
    spreads = _root_mean_squares(columns * by[:, None] if isinstance(by, np.ndarray) else columns)

    stem = f"s({','.join(map(deparse, term.covariates))})" + (f":{deparse(term.by)}" if term.by else "")
    by_columns = [n.name for n in variables(term.by) if n.name in frame.columns] if term.by else []
    curves = tuple(
        SmoothSpec(
            label=rename(stem.replace(":", "") + (level or "")),
            term=term.label,
            variables=tuple(n.name for n in variables(*term.covariates) if n.name in frame.columns),
            by=by_columns[0] if by_columns else None,
            by_level=level,
            linear_names=tuple(rename(f"{stem}{level or ''}_{j + 1}") for j in range(len(spreads) - rank)),
            n_penalized=rank,
            linear_sds=spreads[rank:],
            penalized_sd=float(np.linalg.norm(spreads[:rank])),
        )
        for level in levels
    )
    by_levels = by.levels if isinstance(by, Factor) else ()
    spline = spline.combined(transform / sizes[:, None])
    return SmoothBasis(term.covariates, term.by, by_levels, center, scale, spline, curves)


def _mixed_model(columns: np.ndarray, penalty: np.ndarray, rank: int, x: np.ndarray, centred: bool) -> np.ndarray:
    """Combine a basis into `rank` functions with the identity for a penalty, then those with none."""
    free = np.eye(len(penalty))
    if centred:
        free = np.linalg.qr(columns.mean(axis=0)[:, None], mode="complete").Q[:, 1:]
    values, vectors = np.linalg.eigh(free.T @ penalty @ free)
    values, vectors = values[::-1], free @ vectors[:, ::-1]
    wiggly, flat = signed(vectors[:, :rank]) / np.sqrt(values[:rank]), vectors[:, rank:]
    if flat.size:
        # Any basis of the unpenalised space would do. This one is the constant and each covariate.
        plane = x if centred else np.column_stack([np.ones(len(x)), x])[:, : flat.shape[1]]
        flat = flat @ np.linalg.lstsq(columns @ flat, plane)[0]
    return np.hstack([wiggly, flat])


def _coordinates(covariates: tuple[Expr, ...], frame: pd.DataFrame, state: State) -> np.ndarray:
    scopes = [Scope(frame, state, expr) for expr in covariates]
    return np.column_stack([scope.column(value_of(scope)) for scope in scopes])


def _root_mean_squares(columns: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))


def _learn_by(scope: Scope) -> Factor | np.ndarray:
    value = value_of(scope)
    if isinstance(value, Factor) or (isinstance(value, np.ndarray) and value.dtype == bool):
        factor = scope.factor(value).used()
        refuse_misread(factor, scope.what, scope.frame.index)
        if len(factor.levels) > factor.ordered:
            return factor
    elif (numbers := scope.column(value)).any():
        return numbers
    raise DataError(f"{scope.what} is constant, which leaves its smooth no curve. Remove `by`.")


def _check_covariates(term: SmoothTerm, points: np.ndarray, k: int) -> int:
    """Refuse covariates that cannot carry the basis, and give k, raised as in mgcv to the least possible."""
    n, d = points.shape
    least = 4 if term.basis == "cc" else d + 2
    k = max(k, least)
    if n < k:
        remedy = f"Set k = {n} or less." if n >= least else "Use a linear term or a factor."
        raise DataError(f"'{term.label}' has k = {k}, but its data have only {n} distinct values. {remedy}")
    if d == 2:
        spreads = points.std(axis=0)
        if not np.ptp(points, axis=0).all() or abs(np.corrcoef(points.T)[0, 1]) > 1 - 1e-12:
            raise DataError(f"The covariates of '{term.label}' are constant or collinear. Smooth just one.")
        if spreads.max() > 20 * spreads.min():
            warn(
                f"'{term.label}' is equally smooth per unit of each covariate, but their SDs are "
                f"{spreads[0]:.3g} and {spreads[1]:.3g}. Unless they share a unit, wrap each in scale()."
            )
    return k
