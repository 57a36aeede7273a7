"""Responses so fast that they alone hold down a non-decision time."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from distreg.errors import listing, warn
from distreg.fit.evaluation import Evaluation
from distreg.fit.posterior import Posterior
from distreg.model.rows import Rows

_SURPRISE = 1e-3
"""How often data that follow the model would look as the flagged rows do."""
_MOST_SLIPS = 0.05
"""The largest share of a group's rows that can be called slips."""
_STEP = 1e-7


def pinning_rows(fit: Posterior) -> dict[str, np.ndarray]:
    """For each parameter such as `ndt`, the positions of the rows that pin it, the fastest first.

    At the posterior mean, such a row is either too early to be believed, or the fit has given way to it and
    now expects many responses in the empty stretch between it and the rest.
    """
    structure, y = fit.structure, fit.structure.rows.columns.get("y")
    if fit.is_prior or y is None:
        return {}
    found = {}
    for par, ceiling in structure.family.ceilings(structure.rows.columns).items():
        if par not in structure.spec.fixed:
            at_mean = Evaluation.of(structure, fit.values.mean(axis=(0, 1))[None])
            with np.errstate(all="ignore"):
                rows = _slips(at_mean, par, np.isfinite(ceiling))
            if rows.size:
                found[par] = rows[np.argsort(y[rows])]
    return found


def _slips(at_mean: Evaluation, par: str, is_bound: np.ndarray) -> np.ndarray:
    y = at_mean.rows.columns["y"]
    now = _log_density(at_mean, y)
    slope = (_log_density(at_mean, y * (1 + _STEP)) - now) / (y * _STEP)
    # On the leading edge log f is concave, so the CDF is at most f / slope. Past the mode this is NaN.
    flagged = is_bound & (now - np.log(slope) < math.log(_SURPRISE / len(y)))
    timed = np.flatnonzero(is_bound & (slope != 0))  # A censored row has no time of its own.
    if timed.size > 1:
        part = replace(at_mean, rows=at_mean.rows.take(timed))
        delay = part.parameter(par)[0]
        for cells in _partitions(part.rows, par):
            flagged[timed] |= _before_a_void(part, delay, cells)
    return np.flatnonzero(flagged)


def _before_a_void(at_mean: Evaluation, delay: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Whether each row lies before a gap in its cell's decision times, where the model expects responses."""
    y = at_mean.rows.columns["y"]
    time = y - delay
    ordered = pd.Series(time).sort_values()
    by_cell = ordered.groupby(cells[ordered.index])
    gap = by_cell.shift(-1) - ordered
    tick = np.diff(np.unique(y)).min(initial=np.inf)  # Rounded times have gaps that mean nothing.
    is_early = by_cell.cumcount() < _MOST_SLIPS * by_cell.transform("size")
    gap = gap.where(is_early & (gap > ordered) & (gap > 2 * tick), 0).sort_index()
    width = gap.groupby(cells).transform("max").to_numpy()
    start = time[gap.groupby(cells).transform("idxmax")]
    density = np.exp(_log_density(at_mean, delay + start + width / 2))
    expected = np.bincount(cells, density * width)[cells]
    # A stretch that should hold m responses is empty with probability exp(-m).
    return (time <= start) & (expected > math.log(len(y) / _SURPRISE))


def _partitions(rows: Rows, par: str) -> Iterator[np.ndarray]:
    """Number the rows by what can have a delay of its own: all rows, each group, each cell of the factors."""
    yield np.zeros(len(rows), dtype=int)
    if design := rows.designs.get(par):
        yield from (group.codes for group in design.groups if group is not None)
        coded = [column for column in design.matrix.T if 1 < len(pd.unique(column)) <= 3]
        if coded:
            yield pd.DataFrame(index=range(len(rows))).groupby(coded).ngroup().to_numpy()


def _log_density(at_mean: Evaluation, times: np.ndarray) -> np.ndarray:
    """Each row's log density at another time, with its choice as it was and without its weight."""
    rows, columns = at_mean.rows, {"y": times}
    if "weights" in at_mean.structure.spec.full.additions:
        columns["weights"] = np.sign(rows.columns["weights"])
    return replace(at_mean, rows=rows.with_outcome(columns)).log_lik()[0]


def warn_if_pinned(fit: Posterior) -> None:
    rows = fit.structure.rows
    for par, positions in pinning_rows(fit).items():
        times = listing(
            f"{label} ({y:g})" for label, y in zip(rows.index[positions], rows.columns["y"][positions], strict=True)
        )
        remedy = (
            'Let a share of the trials be guesses, with the lapse mixture bf(..., "lapse ~ 1")'
            if "lapse" in fit.structure.spec.dpars
            else "Give such responses a component of their own with mixture()"
        )
        subject = f"Row {times} pins" if len(positions) == 1 else f"Rows {times} pin"
        warn(
            f"{subject} {par}: it must lie below every response time, and a response this fast stands "
            f"apart from the rest, so {par} and the other parameters are distorted. "
            f"{remedy}, or remove such rows."
        )
