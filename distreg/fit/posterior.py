"""A model with its draws."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from distreg.arguments import whole_number
from distreg.errors import ArgumentError, ConvergenceWarning, warn
from distreg.families import Family
from distreg.formula import Formula
from distreg.model.structure import Structure
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """`values` has the shape (chain, draw, parameter), in the order of ``structure.layout.names``."""

    structure: Structure
    values: np.ndarray
    stats: dict[str, np.ndarray]
    diagnostics: Diagnostics
    settings: Settings
    warmup: int
    is_prior: bool = field(default=False, kw_only=True)
    """Whether the draws come from ``Model.sample_prior``, and so know nothing of the response."""

    @property
    def formula(self) -> Formula:
        return self.structure.spec.formula

    @property
    def family(self) -> Family:
        return self.structure.family

    @property
    def data(self) -> pd.DataFrame:
        """The rows that the model was fitted to, with all their columns and their own labels."""
        return self.structure.data.copy(deep=False)

    def thin(self, ndraws: int) -> Self:
        """The same fit with about `ndraws` draws in all, evenly spaced. The diagnostics stay those of all."""
        chains, draws = self.values.shape[:2]
        kept = np.unique(
            np.linspace(0, draws - 1, min(draws, -(-whole_number("ndraws", ndraws, 1) // chains))).astype(int)
        )
        return replace(self, values=self.values[:, kept], stats={k: v[:, kept] for k, v in self.stats.items()})


def require_fit(fit: object, caller: str) -> None:
    if not isinstance(fit, Posterior):
        raise ArgumentError(f"{caller}() takes a fitted model, as brm() returns it, not {type(fit).__name__}.")


def require_posterior(fit: Posterior, caller: str) -> None:
    require_fit(fit, caller)
    if fit.is_prior:
        raise ArgumentError(
            f"{caller}() needs draws from the posterior, but these come from sample_prior(). "
            "Pass the result of brm() or Model.fit()."
        )


def convergence_message(diagnostics: Diagnostics, subject: str = "The fit") -> str:
    """What is wrong with the draws and what to do about it; empty if they have converged."""
    if diagnostics.ok:
        return ""
    remedy = (
        "Tighter priors, or a model with fewer weakly identified parameters, usually help."
        if diagnostics.divergences or diagnostics.notes
        else "Ask for more draws, or leave `draws` out to have as many as it takes."
    )
    return f"{subject} has not converged: {'; '.join(diagnostics.problems)}. Do not rely on its results. {remedy}"


def warn_if_unconverged(fit: Posterior, subject: str = "The fit") -> None:
    if message := convergence_message(fit.diagnostics, subject):
        warn(message, ConvergenceWarning)
