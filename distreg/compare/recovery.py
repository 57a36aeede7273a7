"""Fitting a model to data that were simulated from it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from distreg.compare.executing import run_all
from distreg.errors import ArgumentError, ConvergenceWarning, DistregError, listing, warn
from distreg.fit.describe import describe
from distreg.fit.evaluation import Evaluation
from distreg.fit.simulation.data import simulated_structure
from distreg.model.structure import Structure
from distreg.model.unknowns import Unknowns
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.run import sample
from distreg.sampling.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """Estimates from simulated data sets, beside the values that made them.

    Attributes
    ----------
    estimates : pandas.DataFrame
        ``true, mean, sd, q2.5, q97.5`` for each simulation and each free parameter that a summary prints.
    diagnostics : tuple of Diagnostics
        Those of each fit.
    """

    estimates: pd.DataFrame
    diagnostics: tuple[Diagnostics, ...]

    @property
    def unconverged(self) -> tuple[int, ...]:
        """The simulations whose fits fail their diagnostics. They count in every result like the others."""
        return tuple(i for i, diagnostics in enumerate(self.diagnostics) if not diagnostics.ok)

    def summary(self) -> pd.DataFrame:
        """For each parameter: the mean true value and posterior SD; the bias and root mean squared error of
        the posterior mean; the share of 95% intervals that hold the true value; and the correlation of true
        values and estimates, where the true values vary.
        """
        rows = {}
        for name, part in self.estimates.groupby("parameter", sort=False):
            true, error = part["true"], part["mean"] - part["true"]
            rows[name] = {
                "true": true.mean(),
                "sd": part["sd"].mean(),
                "bias": error.mean(),
                "rmse": np.sqrt((error**2).mean()),
                "coverage": true.between(part["q2.5"], part["q97.5"]).mean(),
                "correlation": true.corr(part["mean"]) if true.nunique() > 1 else np.nan,
            }
        return pd.DataFrame.from_dict(rows, orient="index")

    def __repr__(self) -> str:
        table = self.summary().dropna(axis=1, how="all").to_string(float_format="{:.3g}".format)
        return f"Recovery from {len(self.diagnostics)} simulated data sets\n{table}\n{self.convergence}"

    @property
    def convergence(self) -> str:
        """How many fits have converged, in words."""
        if not (failed := self.unconverged):
            return f"All {len(self.diagnostics)} fits have converged."
        return (
            f"{len(failed)} of {len(self.diagnostics)} fits have not converged, and are included: "
            f"simulations {listing(failed)}."
        )


@dataclass(frozen=True, eq=False)
class Refit:
    """What is kept of one fit. `ranks` are those of the free parameters, then of the log likelihood."""

    estimates: pd.DataFrame
    ranks: np.ndarray
    diagnostics: Diagnostics


@dataclass(frozen=True, eq=False)
class _Job:
    number: int
    structure: Structure
    truth: np.ndarray
    seed: int


def refit_simulations(
    structure: Structure,
    truths: np.ndarray,
    sources: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
    executor: Executor | None,
    thinned: int = 0,
) -> list[Refit]:
    """Fit a data set from each row of `sources`, and hold it against that row of `truths`.

    With `thinned`, each true value is also ranked among that many evenly spaced draws.
    """
    printed = structure.layout.printed
    if not (slots := printed[~Unknowns(structure).is_fixed[printed]]).size:
        raise ArgumentError("The priors fix every parameter, so there is nothing to estimate. Free one.")
    jobs = []
    for number, (truth, source, stream) in enumerate(zip(truths, sources, rng.spawn(len(truths)), strict=True)):
        with _in_simulation(number):
            simulated = simulated_structure(structure, source, stream)
        jobs.append(_Job(number, simulated, truth, int(stream.integers(2**63))))
    return run_all(partial(_refit, settings=settings, slots=slots, thinned=thinned), jobs, executor)


def gather(refits: Sequence[Refit]) -> Recovery:
    """The fits as one result, with a warning if some have not converged."""
    estimates = pd.concat(dict(enumerate(refit.estimates for refit in refits)), names=["simulation"])
    recovery = Recovery(estimates, tuple(refit.diagnostics for refit in refits))
    if recovery.unconverged:
        warn(f"{recovery.convergence} See .diagnostics; tighter priors usually help.", ConvergenceWarning)
    return recovery


def _refit(job: _Job, settings: Settings, slots: np.ndarray, thinned: int) -> Refit:
    with _in_simulation(job.number):
        run = sample(job.structure, replace(settings, seed=job.seed))
    estimates = describe(run.values[..., slots])
    estimates.index = pd.Index([job.structure.layout.names[i] for i in slots], name="parameter")
    estimates.insert(0, "true", job.truth[slots])
    ranks = np.zeros(0, dtype=int)
    if thinned:
        draws = run.values.reshape(-1, job.truth.size)
        values = np.vstack([job.truth, draws[np.linspace(0, len(draws) - 1, thinned).astype(int)]])
        log_lik = Evaluation.of(job.structure, values).log_lik().sum(axis=-1)
        quantities = np.column_stack([values[:, slots], log_lik])
        below, tied = ((test(quantities[1:], quantities[0])).sum(axis=0) for test in (np.less, np.equal))
        ranks = below + np.random.default_rng(job.seed).integers(tied + 1)
    return Refit(estimates, ranks, run.diagnostics)


@contextmanager
def _in_simulation(number: int) -> Iterator[None]:
    try:
        yield
    except DistregError as error:
        raise type(error)(
            f"Simulation {number} failed, and leaving it out would bias the result. Its parameter values "
            f"may be too extreme; if they come from the prior, tighten it. The cause: {error}"
        ) from error
