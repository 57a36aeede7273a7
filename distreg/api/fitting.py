"""From a formula and data to a fit, in one call."""

from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from distreg.api.fit import Fit
from distreg.errors import ArgumentError, FileError, suggestion, warn
from distreg.families import Family
from distreg.fit.pinning import warn_if_pinned
from distreg.fit.posterior import warn_if_unconverged
from distreg.fit.storage.container import PathLike, as_path, check_writable
from distreg.fit.storage.reuse import check_replaceable, saved_fit
from distreg.formula import Formula
from distreg.model.building import build_structure
from distreg.model.nonlinear import Functions
from distreg.model.structure import Structure
from distreg.priors import PriorsLike
from distreg.sampling.run import sample
from distreg.sampling.settings import Settings

_FROM_BRMS = {
    "iter": "Pass draws=, the number for each chain after warm-up.",
    "control": "Pass adapt_delta as target_accept=. After divergences, it is raised for you.",
    "sample_prior": "Use Model(...).sample_prior(). hypothesis() needs no draws from the prior.",
    "save_pars": "Leave it out: every parameter is kept.",
    "backend": "Leave it out: there is one sampler.",
    "refresh": "For silence, pass progress=False.",
    "file_refit": "Leave it out: file= refits whenever the model, the data or the settings change.",
}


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
    file: PathLike | None = None,
    **unknown: Any,
) -> Fit:
    """Check a model and fit it: ``Model(...).fit(...)``, with the arguments of both.

    Examples
    --------
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> fit.diagnostics.ok
    True
    """
    for name in unknown:
        known = [other for other in signature(brm).parameters if other != "unknown"]
        raise ArgumentError(f"brm() has no argument {name!r}. {_FROM_BRMS.get(name) or suggestion(name, known)}")
    settings = Settings(chains, draws, warmup, cores, target_accept, init, seed, progress)
    return fit_structure(build_structure(formula, data, family, prior, contrasts, functions), settings, file)


def fit_structure(structure: Structure, settings: Settings, file: PathLike | None = None) -> Fit:
    """Sample, unless `file` holds this very fit, and say what the user has to know about the result."""
    structure.require_spread()
    fit = _sampled(structure, settings) if file is None else _kept(structure, settings, as_path(file))
    warn_if_unconverged(fit)
    warn_if_pinned(fit)
    return fit


def _sampled(structure: Structure, settings: Settings) -> Fit:
    run = sample(structure, settings)
    return Fit(structure, run.values, run.stats, run.diagnostics, settings, run.warmup)


def _kept(structure: Structure, settings: Settings, path: Path) -> Fit:
    if fit := saved_fit(Fit, path, structure, settings):
        return fit
    check_writable(path)
    fit = _sampled(structure, settings)
    try:
        check_replaceable(path)  # Something else may have taken the name while the chains ran.
        fit.save(path)
    except FileError as error:
        warn(f"{error} The fit is returned unsaved; keep it with fit.save(path).")
    return fit
