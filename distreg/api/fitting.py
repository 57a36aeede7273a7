"""From a formula and data to a fit, in one call."""

from collections.abc import Mapping
from typing import Any

from distreg.api.fit import Fit
from distreg.families import Family
from distreg.fit.posterior import warn_if_unconverged
from distreg.formula import Formula
from distreg.model.nonlinear import Functions
from distreg.model.structure import Structure, build_structure
from distreg.priors import PriorsLike
from distreg.sampling.run import sample
from distreg.sampling.settings import Settings


def brm(
    formula: str | Formula,
    data: Any,
    family: str | Family = "gaussian",
    prior: PriorsLike = None,
    *,
    contrasts: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    cores: int | None = None,
    target_accept: float | None = None,
    init: Mapping[str, float] | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> Fit:
    """Check a model and fit it: ``Model(...).fit(...)``, with the arguments of both.

    Examples
    --------
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> fit.diagnostics.ok
    True
    """
    settings = Settings(chains, draws, warmup, cores, target_accept, init, seed, progress)
    return fit_structure(build_structure(formula, data, family, prior, contrasts, functions), settings)


def fit_structure(structure: Structure, settings: Settings) -> Fit:
    """Sample, and say what the user has to know about the result."""
    run = sample(structure, settings)
    fit = Fit(structure, run.values, run.stats, run.diagnostics, settings, run.warmup)
    warn_if_unconverged(fit)
    return fit
