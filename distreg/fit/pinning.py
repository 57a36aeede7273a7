"""Responses so fast that they alone hold down a non-decision time."""

import math
from dataclasses import replace

import numpy as np

from distreg.errors import listing, warn
from distreg.fit.evaluation import Evaluation
from distreg.fit.posterior import Posterior

_SURPRISE = 1e-3
"""How often data that follow the model would hold a response as early as a flagged one."""
_STEP = 1e-7


def pinning_rows(fit: Posterior) -> dict[str, np.ndarray]:
    """For each parameter such as `ndt`, the positions of the rows that pin it, the least likely first.

    On the leading edge of a density f, its log is concave, so the CDF is at most f / (d log f / dt). A row
    is flagged if, at the posterior mean, that bound makes so early a response a surprise among all the rows.
    """
    structure, columns = fit.structure, fit.structure.rows.columns
    ceilings = {
        par: ceiling
        for par, ceiling in structure.family.ceilings(columns).items()
        if par not in structure.spec.fixed
    }
    if not ceilings or fit.is_prior:
        return {}
    mean, y = fit.values.mean(axis=(0, 1)), columns["y"]
    unweighted = (
        {"weights": np.sign(columns["weights"])} if "weights" in structure.spec.full.additions else {}
    )
    evaluation = Evaluation.of(structure, mean[None])
    now, later = (
        replace(evaluation, rows=structure.rows.with_outcome(unweighted | {"y": times})).log_lik()[0]
        for times in (y, y * (1 + _STEP))
    )
    with np.errstate(all="ignore"):  # Past the mode the slope is negative, and the bound is NaN.
        log_cdf = now - np.log((later - now) / (y * _STEP))
    early = np.flatnonzero(log_cdf < math.log(_SURPRISE / len(y)))
    early = early[np.argsort(log_cdf[early])]
    return {par: rows for par, top in ceilings.items() if (rows := early[np.isfinite(top[early])]).size}


def warn_if_pinned(fit: Posterior) -> None:
    rows = fit.structure.rows
    for par, positions in pinning_rows(fit).items():
        times = listing(
            f"{label} ({y:g})"
            for label, y in zip(rows.index[positions], rows.columns["y"][positions], strict=True)
        )
        remedy = (
            'Let a share of the trials be guesses, with the lapse mixture bf(..., "lapse ~ 1")'
            if "lapse" in fit.structure.spec.dpars
            else "Give such responses a component of their own with mixture()"
        )
        subject = f"Row {times} pins" if len(positions) == 1 else f"Rows {times} pin"
        warn(
            f"{subject} {par}: it must lie below every response time, and the model all but rules out "
            f"a response this fast, so {par} and the other parameters are distorted. "
            f"{remedy}, or remove such rows."
        )
