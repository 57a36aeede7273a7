"""The marginal likelihood of a fit, and Bayes factors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from distreg.compare.bridge import log_normalizer
from distreg.compare.observed import Observed, match_rows
from distreg.compare.refitting import fit_problems, generator_for
from distreg.errors import ArgumentError, ConvergenceWarning, PriorError, warn
from distreg.fit.posterior import Posterior, require_posterior
from distreg.model.structure import Structure
from distreg.priors import Resolved
from distreg.sampling.tuning import Tuner

_LEAST_DRAWS = 24
_MOST_ERROR = 0.2
"""Beyond this the error's own formula, which is linear, understates it."""

type Priors = Mapping[tuple[str, str], Resolved]
"""Each prior, by its parameter's name and the link that gives the parameter its meaning."""


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """`logml` is the log marginal likelihood, and `error` its Monte Carlo standard error."""

    logml: float
    error: float
    problems: tuple[str, ...]
    observed: Observed
    priors: Priors

    def __repr__(self) -> str:
        line = f"Log marginal likelihood: {self.logml:.3f} (Monte Carlo error {self.error:.3f})"
        return "\n".join([line, *(f"Warning: {problem}" for problem in self.problems)])


@dataclass(frozen=True, repr=False)
class BayesFactor:
    """The evidence for the first model over the second. `error` is the Monte Carlo error of `log_bf`."""

    log_bf: float
    error: float
    problems: tuple[str, ...]

    @property
    def bf(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_bf))

    def __repr__(self) -> str:
        size = f"{self.bf:.3g}" if abs(self.log_bf) < 700 else f"1e{self.log_bf / math.log(10):+.0f}"
        line = (
            f"Bayes factor in favour of the first model over the second: {size} "
            f"(log {self.log_bf:.3f}, Monte Carlo error {self.error:.3f})"
        )
        return "\n".join([line, *(f"Warning: {problem}" for problem in self.problems)])


def bridge_sampler(fit: Posterior, *, seed: int | None = None) -> Evidence:
    """Estimate the log marginal likelihood, ``log p(y) = log integral p(y | theta) p(theta) d theta``.

    It depends on every prior, however wide, and all must be proper. Without `seed`, the fit's own is used.

    Returns
    -------
    Evidence
        With ``.logml`` and its Monte Carlo ``.error``.

    Examples
    --------
    >>> from distreg import brm, prior
    >>> fit = brm("y ~ 1", {"y": [0, 1, 1, 1] * 5}, "bernoulli", prior("logistic(0, 1)", "Intercept"), seed=1)
    >>> round(bridge_sampler(fit).logml, 1)  # log B(16, 6)
    -12.7
    """
    _require_evidence(fit, "bridge_sampler")
    evidence = _evidence(fit, generator_for(fit, seed))
    for problem in evidence.problems:
        warn(problem, ConvergenceWarning)
    return evidence


def bayes_factor(fit1: Posterior | Evidence, fit2: Posterior | Evidence, *, seed: int | None = None) -> BayesFactor:
    """The ratio of two marginal likelihoods of the same data, ``p(y | first) / p(y | second)``.

    A Bayes factor moves with the width of the priors on what the models differ in, so those priors must be
    your own. If any is a default, the error prints the lines to fill in.

    Parameters
    ----------
    fit1, fit2 : Fit or Evidence
        Fits, or what `bridge_sampler` returned for them.

    Returns
    -------
    BayesFactor
        With ``.bf``, ``.log_bf`` and the Monte Carlo ``.error`` of the latter.

    Examples
    --------
    >>> from distreg import brm, prior
    >>> data = {"y": [0, 0, 0, 1, 1, 1, 1, 0] * 8, "x": [0, 0, 0, 0, 1, 1, 1, 1] * 8}
    >>> sloped = brm("y ~ x", data, "bernoulli", prior("normal(0, 1)"), seed=1)
    >>> bayes_factor(sloped, brm("y ~ 1", data, "bernoulli", seed=1)).bf > 100
    True
    """
    models, names = (fit1, fit2), ("the first model", "the second model")
    for model in models:
        if not isinstance(model, Evidence):
            _require_evidence(model, "bayes_factor")
    (data1, priors1), (data2, priors2) = (
        (m.observed, m.priors) if isinstance(m, Evidence) else (Observed.of(m.structure), _priors(m.structure))
        for m in models
    )
    match_rows(data1, data2, names)
    _refuse_defaults(priors1, priors2, names)
    first, second = (
        m if isinstance(m, Evidence) else _evidence(m, generator_for(m, seed).spawn(2)[i]) for i, m in enumerate(models)
    )
    problems = tuple(
        f"{name.capitalize()}: {problem}"
        for name, evidence in zip(names, (first, second), strict=True)
        for problem in evidence.problems
    )
    for problem in problems:
        warn(problem, ConvergenceWarning)
    return BayesFactor(first.logml - second.logml, math.hypot(first.error, second.error), problems)


def _require_evidence(fit: Posterior, function: str) -> None:
    require_posterior(fit, function)
    if flat := dict.fromkeys(p.target.key.call() for p in fit.structure.priors if p.distribution.is_flat):
        advice = "A model with a flat prior has no marginal likelihood. Fit it again with proper priors here:"
        raise PriorError("\n  ".join([advice, *flat]))
    if fit.values.shape[1] < _LEAST_DRAWS:
        raise ArgumentError(
            f"Bridge sampling needs many draws, and this fit has {fit.values.shape[1]} a chain. "
            "Fit it with 1000 or more."
        )


def _priors(structure: Structure) -> Priors:
    layout, dpars = structure.layout, structure.spec.dpars
    return {
        (
            " ".join(layout.names[slot] for slot in site.slots),
            dpars[site.par].link.name if site.par in dpars and site.role != "natural" else "",
        ): prior
        for site, prior in zip(layout.sites, structure.priors, strict=True)
    }


def _refuse_defaults(first: Priors, second: Priors, names: tuple[str, str]) -> None:
    lines = []
    for name, ours, theirs in zip(names, (first, second), (second, first), strict=True):
        calls = {
            prior.target.key.call(): prior.distribution
            for key, prior in ours.items()
            if prior.source == "default"
            and not prior.distribution.is_constant
            and not (key in theirs and _is_same(prior, theirs[key]))
        }
        if calls:
            lines += [f"For {name}:", *(f"  {call}  # now {default}" for call, default in calls.items())]
    if lines:
        advice = (
            "The models differ in parameters that have default priors, "
            "and the Bayes factor would depend on the "
            "arbitrary width of those. Fill in priors that say what you expect, and fit again."
        )
        raise PriorError("\n".join([advice, *lines]))


def _is_same(a: Resolved, b: Resolved) -> bool:
    """Up to the rounding that another dtype of the same data brings."""
    ours, theirs = ((*p.distribution.args, p.lower, p.upper) for p in (a, b))
    return a.distribution.name == b.distribution.name and np.allclose(ours, theirs, rtol=1e-5, atol=0)


def _evidence(fit: Posterior, rng: np.random.Generator) -> Evidence:
    structure, problems = fit.structure, fit_problems(fit)
    density = Tuner(structure).from_draws(fit.values).density
    if density.dim:
        logml, error = log_normalizer(density.log_density, density.coordinates(fit.values), rng)
    else:
        logml, error = float(density.log_density(np.zeros(0))), 0.0
    if not error <= _MOST_ERROR:
        problems += (
            f"The Monte Carlo error of the log marginal likelihood is {error:.2f} or more, "
            "since the posterior is "
            f"far from normal. Fit with more draws, such as draws={10 * fit.values.shape[1]}.",
        )
    return Evidence(logml, error, problems, Observed.of(structure), _priors(structure))
