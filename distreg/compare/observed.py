"""What a fit's likelihood is a probability of, and whether two fits share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from distreg.errors import DataError, listing
from distreg.families import Columns
from distreg.families.wrappers.base import Wrapper
from distreg.families.wrappers.inflation import Inflated
from distreg.model.structure import Structure

_LABELLED = ("binary", "ordinal", "categorical")
_MARKS = {"weights": 1.0, "cens_lower": -np.inf, "cens_upper": np.inf}
"""The columns that change what a row's likelihood means, and their values where a model has none."""
_PRECISION = 1e-6
"""Numbers agree if they do so in single precision."""


@dataclass(frozen=True, eq=False)
class Observed:
    """`answers` is the response in the user's coding, and `is_mass` says which rows have no density."""

    label: str
    family: str
    kind: str
    answers: pd.DataFrame
    is_mass: np.ndarray
    columns: Columns
    data: pd.DataFrame

    @classmethod
    def of(cls, structure: Structure) -> Self:
        family, rows, response = structure.family, structure.rows, structure.response()
        assert response.values is not None
        is_mass = np.full(len(rows), family.kind not in ("continuous", "diffusion"))
        layer = family
        while isinstance(layer, Wrapper):
            if isinstance(layer, Inflated):
                is_mass |= ~np.asarray(layer.inner.support.contains(rows.columns["y"]))
            layer = layer.inner
        return cls(response.label, family.name, family.kind, response.values, is_mass, rows.columns, structure.data)

    @property
    def index(self) -> pd.Index:
        return self.answers.index


def match_rows(a: Observed, b: Observed, names: tuple[str, str]) -> np.ndarray:
    """The position in `b` of each row of `a`. Raises an error that says how they differ, if they do."""
    order = np.arange(len(a.index))
    problem = _other_kind(a, b, names) or (_other_rows(a, b, names) if len(b.index) != order.size else "")
    if not problem:
        problem = _other_values(a, b, order, names)
        if not a.index.equals(b.index) and (problem or not _is_relabelled(a, b)):
            if a.index.is_unique and b.index.is_unique and _flat(a).isin(_flat(b)).all():
                order = _flat(b).get_indexer(_flat(a))
                problem = _other_values(a, b, order, names)
            elif not problem or _flat(a).isin(_flat(b)).any():
                problem = _other_rows(a, b, names)
    if problem:
        raise DataError(f"{names[0]} and {names[1]} cannot be compared: {problem}")
    return order


def same_partition(a: np.ndarray | pd.Series, b: np.ndarray | pd.Series) -> bool:
    """Whether two columns differ only in what their values are called."""
    return np.array_equal(pd.factorize(a)[0], pd.factorize(b)[0])


def _flat(observed: Observed) -> pd.Index:
    return observed.index.to_flat_index()


def _other_kind(a: Observed, b: Observed, names: tuple[str, str]) -> str:
    for (one, other), (first, second) in (((a, b), names), ((b, a), names[::-1])):
        if one.kind == "diffusion" != other.kind:
            return (
                f"{first} ({one.family}) predicts response times and choices together, and {second} "
                f"({other.family}) only '{other.label}'. Compare diffusion models with each other."
            )
        if one.kind == "multinomial" != other.kind:
            return (
                f"{first} predicts a table of counts, and {second} one answer per row ('{other.label}'). "
                "Fit both to the table, or both to the single trials."
            )
        if one.is_mass.all() and not other.is_mass.any():
            return (
                f"{first} ({one.family}) gives probabilities of a discrete response, and {second} "
                f"({other.family}) densities of a continuous one. Choose two families of the same sort."
            )
    return ""


def _other_rows(a: Observed, b: Observed, names: tuple[str, str]) -> str:
    only = [
        f"; only {name} has rows {listing(extra)}"
        for name, one, other in zip(names, (a, b), (b, a), strict=True)
        if len(extra := _flat(one)[~_flat(one).isin(_flat(other))])
    ]
    return (
        f"they were fitted to different rows ({len(a.index)} and {len(b.index)}{''.join(only)}). "
        "A model drops "
        "the rows that lack one of its variables, so fit both to the rows that are complete for both."
    )


def _is_relabelled(a: Observed, b: Observed) -> bool:
    """Whether rows with other labels are the same rows, as after a change of data frame library."""
    is_counted = any(one.index.equals(pd.RangeIndex(len(one.index))) for one in (a, b))
    if not is_counted and _flat(a).isin(_flat(b)).any():
        return False
    shared = [name for name in a.data if name in b.data and a.data[name].ndim == b.data[name].ndim == 1]
    pairs = ((a.data[name], b.data[name]) for name in shared)
    return all(not _differs(x, y).any() or same_partition(x.astype(str), y.astype(str)) for x, y in pairs)


def _other_values(a: Observed, b: Observed, order: np.ndarray, names: tuple[str, str]) -> str:
    ours, theirs = a.answers, b.answers.iloc[order]
    if a.kind == "multinomial":
        tables = [sorted(map(tuple, table.to_numpy(dtype=float).T.tolist())) for table in (ours, theirs)]
        if tables[0] != tables[1]:
            return f"their tables, {a.label} and {b.label}, hold different counts. Fit both to the same table."
    else:
        x, y = ours.iloc[:, 0], theirs.iloc[:, 0]
        is_recoded = (a.kind in _LABELLED or b.kind in _LABELLED) and same_partition(x, y)
        if not is_recoded and (bad := _differs(x, y, exactly=bool(a.is_mass.all()))).any():
            advice = (
                ""
                if a.is_mass.all()
                else " A density changes with the scale of its response: in place of log(y), model y itself "
                "with the lognormal family."
            )
            return (
                f"{names[0]} predicts '{a.label}' and {names[1]} '{b.label}', whose values differ in rows "
                f"{listing(a.index[bad])} (first {x[bad].iloc[0]} against {y[bad].iloc[0]}). "
                f"Fit both to the same response.{advice}"
            )
    if (bad := a.is_mass != b.is_mass[order]).any():
        return (
            f"in rows {listing(a.index[bad])}, one of {a.family} and {b.family} gives a probability and the "
            "other a density. Choose two families with the same discrete values."
        )
    if a.kind == "diffusion" and not same_partition(a.columns["dec"], b.columns["dec"][order]):
        bad = a.columns["dec"] != b.columns["dec"][order]
        return f"the choices in dec() differ in rows {listing(a.index[bad])}. Fit both to the same choices."
    marks = _MARKS | ({"trials": 0.0} if "trials" in a.columns and "trials" in b.columns else {})
    for name, default in marks.items():
        u, v = (np.broadcast_to(one.columns.get(name, default), order.shape) for one in (a, b))
        if (bad := ~np.isclose(u, v[order], rtol=_PRECISION, atol=0)).any():
            addition = name.partition("_")[0]
            return f"their {addition}() differ in rows {listing(a.index[bad])}. Give both the same {addition}()."
    return ""


def _differs(x: pd.Series, y: pd.Series, *, exactly: bool = False) -> np.ndarray:
    if not (pd.api.types.is_numeric_dtype(x) and pd.api.types.is_numeric_dtype(y)):
        return x.astype(str).to_numpy() != y.astype(str).to_numpy()
    u, v = (column.to_numpy(dtype=float, na_value=np.nan) for column in (x, y))
    finite, precision = u[np.isfinite(u)], 0 if exactly else _PRECISION
    typical = np.median(np.abs(finite)) if finite.size else 0
    return ~np.isclose(u, v, rtol=precision, atol=precision * typical, equal_nan=True)
