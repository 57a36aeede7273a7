"""Transforms that learn from the training data: `scale`, `poly`, `bs` and `ns`, as R defines them."""

import numpy as np

from distreg import limits
from distreg.design.argument import Argument
from distreg.design.checks import check_size
from distreg.design.scope import Basis, Scope
from distreg.errors import DataError

type Option = Argument | None


def scale(scope: Scope, /, x: Argument, center: Option = None, scale: Option = None) -> np.ndarray:
    """(x - mean) / sd. Either may be FALSE or a number; uncentred, the divisor is the root mean square."""
    values = x.column()

    def learn() -> list[float]:
        shift = _setting(center, float(values.mean()), 0.0)
        spread = np.sqrt(np.sum((values - shift) ** 2) / max(1, len(values) - 1))
        divisor = _setting(scale, float(spread), 1.0)
        if divisor == 0 or values.min() == values.max():
            raise DataError(f"{scope.what} divides by zero, or {x.scope.what} is constant. Remove the term.")
        return [shift, divisor]

    shift, divisor = scope.learned(learn)
    return (values - shift) / divisor


def _setting(option: Option, if_true: float, if_false: float) -> float:
    if option is None or option.is_logical:
        return if_true if option is None or option.flag() else if_false
    return option.number()


def poly(scope: Scope, /, x: Argument, degree: Option = None, *, raw: Option = None) -> Basis:
    """Polynomials that are orthonormal over the training rows, or plain powers."""
    values = x.column()
    order = degree.integer(1, limits.MAX_POLYNOMIAL_DEGREE) if degree else 1
    check_size(len(values), order, scope.what)
    if raw and raw.flag():
        return Basis(values[:, None] ** np.arange(1, order + 1))

    from formulae.transforms import Polynomial

    def learn() -> dict[str, list[float]]:
        if (distinct := len(np.unique(values))) <= order:
            raise DataError(
                f"{scope.what} needs more than {order} distinct values, but {x.scope.what} has {distinct}. "
                "Lower the degree."
            )
        # On a standard scale, high powers stay in range.
        shift, divisor, fitted = float(values.mean()), float(np.ptp(values)), Polynomial()
        fitted((values - shift) / divisor, order)
        return {
            "scale": [shift, divisor],
            "alpha": [float(fitted.alpha[k]) for k in range(order)],
            "norms": [float(fitted.norms2[k]) for k in range(order + 1)],
        }

    state, replay = scope.learned(learn), Polynomial()
    replay.alpha, replay.norms2 = dict(enumerate(state["alpha"])), dict(enumerate(state["norms"]))
    shift, divisor = state["scale"]
    return Basis(replay((values - shift) / divisor, order))


def bs(
    scope: Scope,
    /,
    x: Argument,
    df: Option = None,
    knots: Option = None,
    degree: Option = None,
    intercept: Option = None,
    boundary_knots: Option = None,
) -> Basis:
    """B-splines, which continue as polynomials beyond the boundary knots."""
    from scipy.interpolate import BSpline

    order = degree.integer(1, limits.MAX_POLYNOMIAL_DEGREE) if degree else 3
    first = 0 if intercept and intercept.flag() else 1
    sequence = scope.learned(lambda: _knots(scope, x, df, knots, boundary_knots, order, order + 1 - first))
    size = len(sequence) - order - 1
    check_size(len(scope.frame), size, scope.what)
    return Basis(BSpline(sequence, np.eye(size)[:, first:], order)(x.column()))


def ns(
    scope: Scope,
    /,
    x: Argument,
    df: Option = None,
    knots: Option = None,
    intercept: Option = None,
    boundary_knots: Option = None,
) -> Basis:
    """Natural cubic splines, which continue as straight lines beyond the boundary knots."""
    from scipy.interpolate import BSpline

    first = 0 if intercept and intercept.flag() else 1
    sequence = scope.learned(lambda: _knots(scope, x, df, knots, boundary_knots, 3, 2 - first))
    size, ends = len(sequence) - 4, [sequence[0], sequence[-1]]
    check_size(len(scope.frame), size, scope.what)
    splines = np.eye(size)[:, first:]
    curvature = BSpline(sequence, splines, 3)(ends, 2)
    natural = BSpline(sequence, splines @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:], 3)
    values = x.column()
    inside = np.clip(values, ends[0], ends[1])
    return Basis(natural(inside) + (values - inside)[:, None] * natural(inside, 1))


def _knots(
    scope: Scope, x: Argument, df: Option, knots: Option, boundary: Option, degree: int, least_df: int
) -> list[float]:
    """The full knot sequence: inner knots at quantiles, and each boundary `degree + 1` times."""
    values = x.column()
    ends = sorted(boundary.floats()) if boundary else [float(values.min()), float(values.max())]
    if len(ends) != 2:
        raise scope.error("Boundary.knots must be two numbers.")
    inner = sorted(knots.floats()) if knots else []
    inside = values[(values >= ends[0]) & (values <= ends[1])]
    if df and not inner and len(inside):
        count = df.integer(least_df, limits.MAX_BASIS_SIZE) - least_df
        inner = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1]).tolist()
    if not len(inside) or ends[0] == ends[1] or not all(ends[0] < knot < ends[1] for knot in inner):
        raise DataError(
            f"The knots of {scope.what} must lie strictly between {ends[0]:g} and {ends[1]:g}, "
            "among the data. Lower df, or give other knots."
        )
    return [ends[0]] * (degree + 1) + inner + [ends[1]] * (degree + 1)
