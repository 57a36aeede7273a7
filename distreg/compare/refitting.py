"""Fitting a model again without some rows, and scoring them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from distreg.arguments import whole_number
from distreg.compare.executing import run_all
from distreg.compare.scoring import Unit, score
from distreg.errors import listing
from distreg.fit.evaluation import all_draws
from distreg.fit.posterior import Posterior, convergence_message
from distreg.model.structure import Structure
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.run import sample
from distreg.sampling.settings import Settings

_GUIDES = 48


def fit_problems(fit: Posterior) -> tuple[str, ...]:
    return () if fit.diagnostics.ok else (convergence_message(fit.diagnostics),)


def generator_for(fit: Posterior, seed: int | None) -> np.random.Generator:
    """Without a seed of its own, whatever follows from a seeded fit is reproducible too."""
    seed = fit.settings.seed if seed is None else whole_number("seed", seed, 0)
    return np.random.default_rng(None if seed is None else [seed, 1])


def guide_of(fit: Posterior) -> np.ndarray:
    """A few of the fit's draws, for `score`."""
    return all_draws(fit.thin(_GUIDES).values)


@dataclass(frozen=True, eq=False)
class _Job:
    structure: Structure
    settings: Settings
    units: Sequence[Unit]
    guide: np.ndarray


def refit(
    fit: Posterior,
    folds: Sequence[Sequence[Unit]],
    labels: Sequence[str],
    rng: np.random.Generator,
    executor: Executor | None,
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The held-out score and its error for every unit, fold after fold, and what went wrong in the refits."""
    settings = fit.settings if executor is None else replace(fit.settings, cores=1, progress=False)
    guide = guide_of(fit)
    jobs = [_Job(fit.structure, replace(settings, seed=int(rng.integers(2**63))), units, guide) for units in folds]
    scores, diagnostics = zip(*run_all(_run, jobs, executor), strict=True)
    failed = [(label, found) for label, found in zip(labels, diagnostics, strict=True) if not found.ok]
    if not failed:
        return np.vstack(scores), ()
    others = f" Nor have those without {listing(label for label, _ in failed[1:])}." if failed[1:] else ""
    return np.vstack(scores), (convergence_message(failed[0][1], f"The refit without {failed[0][0]}") + others,)


def _run(job: _Job) -> tuple[np.ndarray, Diagnostics]:
    structure = job.structure
    held_out = np.concatenate([unit.positions for unit in job.units])
    run = sample(structure.take(np.delete(np.arange(len(structure.rows)), held_out)), job.settings)
    (rng,) = np.random.default_rng(job.settings.seed).spawn(1)
    return score(structure, job.units, run.values, job.guide, rng), run.diagnostics
