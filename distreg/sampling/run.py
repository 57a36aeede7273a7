"""Sampling until the diagnostics pass, within a bounded budget."""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from distreg.model.structure import Structure
from distreg.sampling.chains import STATISTICS, Chains, run_chains
from distreg.sampling.diagnostics import MIN_ESS, Diagnostics, diagnose
from distreg.sampling.settings import Settings
from distreg.sampling.tuning import Tuned, Tuner

DRAWS = 1000
MOST_DRAWS = 8000
WARMUP = 200
_RESTART_WARMUP = 120
_ACCEPTANCE = (0.8, 0.93, 0.98, 0.997)
"""The target acceptance rate of each attempt."""
_UNMIXED = 1.1
"""An R-hat that more draws alone are unlikely to mend."""
_STUCK = 1.5
"""An R-hat at which the chains lie in different modes, so that running on would only waste time."""


@dataclass(frozen=True, eq=False)
class Run:
    """Reported values of shape (chain, draw, parameter), and sampler statistics of shape (chain, draw)."""

    values: np.ndarray
    stats: dict[str, np.ndarray]
    diagnostics: Diagnostics
    warmup: int


def sample(structure: Structure, settings: Settings) -> Run:
    """Draw from the posterior. The result keeps every draw after warm-up of the last attempt, and no other."""
    return _Sampler(structure, settings).run()


class _Sampler:
    def __init__(self, structure: Structure, settings: Settings) -> None:
        self.layout, self.settings = structure.layout, settings
        self.tuner = Tuner(structure)
        self.rng = np.random.default_rng(settings.seed)
        self.notes: list[str] = []

    def run(self) -> Run:
        settings = self.settings
        draws, warmup = settings.draws or DRAWS, settings.warmup or WARMUP
        tuned = self.tuner.from_scratch(settings.init, self.rng, settings.threads)
        if not tuned.density.dim:
            values = np.tile(tuned.density.values(tuned.center), (settings.chains, draws, 1))
            return self._judged(values, {name: np.zeros(values.shape[:2]) for name in STATISTICS.values()}, 0)

        starts = np.array([tuned.scatter(self.rng) for _ in range(settings.chains)])
        first = settings.target_accept or _ACCEPTANCE[0]
        ladder = [first, *(rate for rate in _ACCEPTANCE[1:] if rate > first)]
        for attempt, accept in enumerate(ladder):
            is_last = attempt == len(ladder) - 1
            run = self._attempt(tuned, starts, draws, warmup, accept, is_first=not attempt, is_last=is_last)
            if is_last or not self._needs_restart(run, is_first=not attempt):
                break
            self.notes.append(
                f"A run at target_accept={accept} had {' and '.join(run.diagnostics.problems[:2])}, "
                f"so the chains warmed up again at {ladder[attempt + 1]}."
            )
            tuned = self.tuner.from_draws(run.values)
            starts = tuned.density.coordinates(run.values[:, -1])
            warmup = settings.warmup or 2 * WARMUP
        return replace(run, diagnostics=replace(run.diagnostics, notes=tuple(self.notes)))

    def _needs_restart(self, run: Run, *, is_first: bool) -> bool:
        is_long_enough = run.values.shape[1] >= DRAWS
        return bool(run.diagnostics.divergences) or (is_first and is_long_enough and _worst_rhat(run) > _UNMIXED)

    def _attempt(
        self,
        tuned: Tuned,
        starts: np.ndarray,
        draws: int,
        warmup: int,
        accept: float,
        *,
        is_first: bool,
        is_last: bool,
    ) -> Run:
        """One run, which goes on from where it stopped while R-hat or ESS falls short."""
        chains = self._chains(tuned, starts, draws, warmup, accept)
        run = self._judged(tuned.density.values(chains.x), chains.stats, warmup)
        while self.settings.draws is None and (more := _more_draws(run)):
            if not is_last and self._needs_restart(run, is_first=is_first):
                return run
            chains = self._chains(tuned, chains.x[:, -1], more, _RESTART_WARMUP, accept)
            values = np.concatenate([run.values, tuned.density.values(chains.x)], axis=1)
            run = self._judged(values, {k: np.hstack([run.stats[k], v]) for k, v in chains.stats.items()}, warmup)
        if run.values.shape[1] > draws and (is_last or not run.diagnostics.divergences):
            self.notes.append(
                f"R-hat or ESS fell short at {draws} draws a chain, so the chains ran on to {run.values.shape[1]}."
            )
        return run

    def _chains(self, tuned: Tuned, starts: np.ndarray, draws: int, warmup: int, accept: float) -> Chains:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        with tqdm(
            total=len(starts) * (warmup + draws),
            desc=f"Sampling {len(starts)} chains (target_accept={accept})",
            unit="draw",
            leave=False,
            disable=not (self.settings.progress and is_watched),
        ) as bar:
            return run_chains(
                tuned.density.compiled,
                starts,
                self.rng,
                warmup=warmup,
                draws=draws,
                target_accept=accept,
                cores=self.settings.threads,
                report=lambda done: bar.update(done - bar.n),
            )

    def _judged(self, values: np.ndarray, stats: dict[str, np.ndarray], warmup: int) -> Run:
        diagnostics = diagnose(self.layout, self.tuner.parts.unknowns.is_fixed, values, stats["diverging"])
        return Run(values, stats, diagnostics, warmup)


def _worst_rhat(run: Run) -> float:
    return max(run.diagnostics.max_rhat, run.diagnostics.max_rhat_effects)


def _more_draws(run: Run) -> int:
    """How many more draws each chain should need, within the budget; 0 if only divergences are amiss."""
    diagnostics, drawn = replace(run.diagnostics, divergences=0), run.values.shape[1]
    least = min(diagnostics.min_ess_bulk, diagnostics.min_ess_tail)
    if diagnostics.ok or not least > 0 or (drawn >= DRAWS and _worst_rhat(run) > _STUCK):
        return 0
    wanted = drawn * max(2 * MIN_ESS / least - 1, 0.5)
    return min(DRAWS * math.ceil(wanted / DRAWS), MOST_DRAWS - drawn)
