"""Running nutpie's chains, on threads, on a compiled program."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow
from numba import types
from nutpie import _lib
from nutpie.sample import CompiledModel

from distreg.errors import SamplingError
from distreg.kernels.cache import cached_cfunc
from distreg.kernels.compiled import Compiled
from distreg.kernels.driver import DOUBLES

STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "step_size": "step_size",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "mean_tree_accept": "acceptance_rate",
}
"""nutpie's names for the statistics that a fit keeps, and ArviZ's."""


@dataclass(frozen=True, eq=False)
class Chains:
    """Coordinates of shape (chain, draw, dim), and statistics of shape (chain, draw)."""

    x: np.ndarray
    stats: dict[str, np.ndarray]


def _copy(dim: int, count: int, x: Any, out: Any, data: Any) -> int:
    for i in range(dim):
        out[i] = x[i]
    return 0


@dataclass(frozen=True)
class _Target(CompiledModel):
    """Hands nutpie the driver's address, as its own PyMC backend does with the code that it compiles."""

    program: Compiled
    start: np.ndarray

    @property
    def n_dim(self) -> int:
        return self.program.dim

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *rest: Any) -> Any:
        dim, table = self.n_dim, self.program.table.ctypes.data
        copy = cached_cfunc(_copy, types.int64(types.int64, types.int64, DOUBLES, DOUBLES, types.voidptr))
        model = _lib.PyMcModel(
            _lib.LogpFunc(self.program.address, table, self.program),
            _lib.ExpandFunc(dim, dim, copy.address, table, self.program),
            _lib.PyVariable.new_variables(["x"], ["float64"], [(dim,)], {"dim": dim}, {"x": ["dim"]}),
            dim,
            {"dim": dim},
            {},
            self._jittered,
            None,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, *rest)

    def _jittered(self, seed: int) -> np.ndarray:
        # nutpie refuses a start at which a partial derivative is exactly 0, and then asks again.
        return self.start + 1e-6 * np.random.default_rng(seed).standard_normal(self.start.size)


def run_chains(
    program: Compiled,
    starts: np.ndarray,
    rng: np.random.Generator,
    *,
    warmup: int,
    draws: int,
    target_accept: float,
    cores: int,
    max_depth: int = 10,
    report: Callable[[int], object] = int,
) -> Chains:
    """One chain from each start, `cores` at a time. `report` is told the iterations done in all of them.

    Each chain is a sampler of its own, with its own seed, so the draws do not depend on `cores`.
    """
    seeds, done = rng.integers(2**63, size=len(starts)).tolist(), [0] * len(starts)
    x = np.empty((len(starts), draws, program.dim))
    stats: list[dict[str, np.ndarray]] = [{} for _ in starts]
    waiting, running = list(range(len(starts))), {}

    def launch(chain: int) -> Any:
        def note(progress: list[Any]) -> None:
            done[chain] = progress[0].finished_draws

        return nutpie.sample(
            _Target(None, program, starts[chain]),
            chains=1,
            cores=1,
            tune=warmup,
            draws=draws,
            seed=seeds[chain],
            target_accept=target_accept,
            maxdepth=max_depth,
            progress_bar=False,
            progress_callback=note,
            blocking=False,
            return_raw_trace=True,
        )

    try:
        while waiting or running:
            while waiting and len(running) < cores:
                running[waiting[0]] = launch(waiting[0])
                del waiting[0]
            for chain, sampler in list(running.items()):
                if (trace := _finished(sampler)) is not None:
                    stats[chain], done[chain] = _collect(trace, x[chain]), warmup + draws
                    del running[chain]
            report(sum(done))
    finally:
        for sampler in running.values():
            sampler.cancel()
    return Chains(x, {name: np.array([chain[name] for chain in stats]) for name in STATISTICS.values()})


def _finished(sampler: Any) -> Any:
    """The trace, if it is there within a moment. Waiting in moments lets Ctrl-C through."""
    try:
        return sampler.wait(timeout=0.003)
    except TimeoutError:
        return None
    except RuntimeError as error:
        raise SamplingError(f"The sampler stopped: {error}") from error


def _collect(trace: Any, x: np.ndarray) -> dict[str, np.ndarray]:
    """Store a finished chain's draws after warm-up in `x`, and return their statistics."""
    (positions,), (stats,) = trace.get_arrow_trace()
    x[:] = pyarrow.array(positions.column("x")).flatten().to_numpy().reshape(-1, x.shape[1])[-len(x) :]
    return {ours: np.array(stats.column(theirs).to_numpy()[-len(x) :]) for theirs, ours in STATISTICS.items()}
