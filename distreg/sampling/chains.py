"""Running nutpie's chains, on threads, on a compiled program."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow
from numba import types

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


def _import_core() -> ModuleType:
    """nutpie's compiled module alone. Its package imports ArviZ and Matplotlib, which takes as long as a fit."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package: Any = importlib.util.find_spec("nutpie")
        spec: Any = PathFinder.find_spec(name, package.submodule_search_locations)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


_nutpie = _import_core()


def _launch(
    program: Compiled, start: np.ndarray, seed: int, options: dict[str, Any], note: Callable[[Any], None]
) -> Any:
    """Start one chain on the driver's address, as nutpie's PyMC backend does with the code that it compiles."""

    def jittered(seed: int) -> np.ndarray:
        # nutpie refuses a start at which a partial derivative is exactly 0, and then asks again.
        return start + 1e-6 * np.random.default_rng(seed).standard_normal(start.size)

    dim, table = program.dim, program.table.ctypes.data
    copy = cached_cfunc(_copy, types.int64(types.int64, types.int64, DOUBLES, DOUBLES, types.voidptr))
    model = _nutpie.PyMcModel(
        _nutpie.LogpFunc(program.address, table, program),
        _nutpie.ExpandFunc(dim, dim, copy.address, table, program),
        _nutpie.PyVariable.new_variables(["x"], ["float64"], [(dim,)], {"dim": dim}, {"x": ["dim"]}),
        *(dim, {"dim": dim}, {}, jittered, None),
    )
    settings = _nutpie.PyNutsSettings.Diag(seed)
    settings.update(options | {"num_chains": 1})
    silent, store = _nutpie.ProgressType.none(), _nutpie.PyStorage.arrow()
    return _nutpie.PySampler.from_pymc(settings, 1, model, silent, note, 100, store)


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
    waiting = list(range(len(starts)))
    running: dict[int, Any] = {}

    def launch(chain: int) -> Any:
        def note(progress: list[Any]) -> None:
            done[chain] = progress[0].finished_draws

        options = {
            "num_tune": warmup,
            "num_draws": draws,
            "target_accept": target_accept,
            "maxdepth": max_depth,
        }
        return _launch(program, starts[chain], seeds[chain], options, note)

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
            if not sampler.is_empty(ignore_error=True):
                sampler.abort()
    return Chains(x, {name: np.array([chain[name] for chain in stats]) for name in STATISTICS.values()})


def _finished(sampler: Any) -> Any:
    """The trace, if it is there within a moment. Waiting in moments lets Ctrl-C through."""
    try:
        sampler.wait(0.003)
        return sampler.take_results()
    except TimeoutError:
        return None
    except RuntimeError as error:
        raise SamplingError(f"The sampler stopped: {error}") from error


def _collect(trace: Any, x: np.ndarray) -> dict[str, np.ndarray]:
    """Store a finished chain's draws after warm-up in `x`, and return their statistics."""
    (positions,), (stats,) = trace.get_arrow_trace()
    x[:] = pyarrow.array(positions.column("x")).flatten().to_numpy().reshape(-1, x.shape[1])[-len(x) :]
    return {ours: np.array(stats.column(theirs).to_numpy()[-len(x) :]) for theirs, ours in STATISTICS.items()}
