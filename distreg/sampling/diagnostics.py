"""Whether draws can be trusted."""

from dataclasses import dataclass

import numpy as np

from distreg.model.layout import Layout
from distreg.sampling.mixing import ess_bulk, ess_tail, rhat

MAX_RHAT = 1.01
MAX_EFFECT_RHAT = 1.05
MIN_ESS = 400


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
            f"{self.divergences} divergent transition{'s' * (self.divergences != 1)}": not self.divergences,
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
