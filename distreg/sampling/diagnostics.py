"""Whether draws can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from distreg.model.layout import Layout

MAX_RHAT = 1.01
MAX_EFFECT_RHAT = 1.05
MIN_ESS = 400
_CHUNK = 100_000


@dataclass(frozen=True)
class Diagnostics:
    """How the chains did. R-hat and ESS are the worst among the parameters that the summary prints.

    Attributes
    ----------
    divergences : int
        Divergent transitions after warm-up.
    max_rhat, min_ess_bulk, min_ess_tail : float
        Rank-normalised (Vehtari and others 2021). NaN if a parameter never moved.
    max_rhat_effects : float
        The largest R-hat of a group effect or a smooth's weight.
    notes : tuple of str
        What the sampler did beyond its first run.
    """

    divergences: int
    max_rhat: float
    min_ess_bulk: float
    min_ess_tail: float
    max_rhat_effects: float
    notes: tuple[str, ...] = ()

    @property
    def problems(self) -> tuple[str, ...]:
        """Each criterion of convergence that is not met, in words."""
        checks = {
            f"{self.divergences} divergent transitions": not self.divergences,
            f"R-hat {self.max_rhat:.3f} (limit {MAX_RHAT})": self.max_rhat <= MAX_RHAT,
            f"bulk ESS {self.min_ess_bulk:.0f} (needs {MIN_ESS})": self.min_ess_bulk >= MIN_ESS,
            f"tail ESS {self.min_ess_tail:.0f} (needs {MIN_ESS})": self.min_ess_tail >= MIN_ESS,
            f"R-hat {self.max_rhat_effects:.3f} of a group effect (limit {MAX_EFFECT_RHAT})": (
                self.max_rhat_effects <= MAX_EFFECT_RHAT
            ),
        }
        return tuple(problem for problem, passed in checks.items() if not passed)

    @property
    def ok(self) -> bool:
        """No divergences, R-hat at most 1.01 (1.05 for group effects), and ESS of at least 400."""
        return not self.problems


def rhat(draws: np.ndarray) -> np.ndarray:
    """For draws of shape (chain, draw, parameter). One chain is compared with itself, in halves."""
    if len(draws) == 1:
        draws = np.concatenate(np.split(draws[:, draws.shape[1] % 2 :], 2, axis=1))
    parts = np.array_split(draws, max(1, draws.size // _CHUNK), axis=-1)
    return np.concatenate([_where_moving(part, _rank_rhat) for part in parts])


def ess_bulk(draws: np.ndarray) -> np.ndarray:
    return _where_moving(draws, lambda x: array_stats.ess(x, chain_axis=0, draw_axis=1, method="bulk"))


def ess_tail(draws: np.ndarray) -> np.ndarray:
    return _where_moving(
        draws, lambda x: array_stats.ess(x, chain_axis=0, draw_axis=1, method="tail", prob=(0.05, 0.95))
    )


def diagnose(layout: Layout, is_fixed: np.ndarray, values: np.ndarray, diverging: np.ndarray) -> Diagnostics:
    """Judge reported values of shape (chain, draw, parameter), leaving out those that the model fixes."""
    printed = values[..., layout.printed[~is_fixed[layout.printed]]]
    return Diagnostics(
        int(diverging.sum()),
        float(rhat(printed).max(initial=1.0)),
        float(ess_bulk(printed).min(initial=np.inf)),
        float(ess_tail(printed).min(initial=np.inf)),
        float(rhat(values[..., len(layout.entries) :]).max(initial=1.0)),
    )


def _rank_rhat(draws: np.ndarray) -> np.ndarray:
    """ArviZ's R-hat for many parameters at once. Its own loop would take longer than sampling their effects."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]])
    pooled = np.ascontiguousarray(split.reshape(-1, draws.shape[-1]).T)
    results = []
    for x in (pooled, np.abs(pooled - np.median(pooled, axis=1, keepdims=True))):
        z = _normal_scores(x).reshape(len(x), len(split), half)
        between, within = z.mean(axis=2).var(axis=1, ddof=1), z.var(axis=2, ddof=1).mean(axis=1)
        results.append(np.sqrt(between / within + (half - 1) / half))
    return np.maximum(*results)


def _normal_scores(x: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's rank within its row, with ties at their mean rank."""
    n, order = x.shape[1], np.argsort(x, axis=1)
    firsts = np.flatnonzero(np.diff(np.take_along_axis(x, order, axis=1), axis=1, prepend=np.nan) != 0)
    counts, scores = np.diff(firsts, append=x.size), np.empty_like(x)
    by_half_rank = ndtri((np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4))
    in_order = np.repeat(by_half_rank[2 * (firsts % n) + counts - 1], counts).reshape(x.shape)
    np.put_along_axis(scores, order, in_order, axis=1)
    return scores


def _where_moving(draws: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    result = np.full(draws.shape[-1], np.nan)
    moving = np.ptp(draws, axis=(0, 1)) > 0
    if moving.any() and draws.shape[1] >= 4:
        with np.errstate(all="ignore"):
            result[moving] = statistic(draws if moving.all() else draws[..., moving])
    return result
