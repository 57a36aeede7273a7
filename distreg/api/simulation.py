"""What a model can do before it sees a response."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, Self

import numpy as np
import pandas as pd

from distreg.api.fit import Fit
from distreg.api.model import Model
from distreg.arguments import check_probability, whole_number
from distreg.compare import calibration, recovery
from distreg.errors import ArgumentError, suggestion
from distreg.fit.evaluation import generator
from distreg.fit.simulation.data import simulated_frame
from distreg.fit.simulation.prior import prior_values
from distreg.fit.simulation.values import Parameters, given_values, named_values, read_values
from distreg.model.structure import Structure
from distreg.plots import studies
from distreg.sampling.chains import STATISTICS
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.run import DRAWS
from distreg.sampling.settings import Settings

_SAMPLER_OPTIONS = ("chains", "draws", "warmup", "cores", "target_accept")


class Recovery(recovery.Recovery):
    __doc__ = recovery.Recovery.__doc__
    plot = studies.plot_estimates


class Calibration(calibration.Calibration):
    __doc__ = calibration.Calibration.__doc__
    plot = studies.plot_ranks
    plot_estimates = studies.plot_estimates


class _TrueValues(dict[str, float]):
    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # pandas deep-copies a frame's attrs in every operation, and there may be thousands of effects.
        return type(self)(self)


def prior_fit(structure: Structure, settings: Settings) -> Fit:
    """Independent draws from the prior, in the place of a posterior."""
    shape = settings.chains, settings.draws or DRAWS
    (rng,) = generator(settings.seed).spawn(1)  # Predictions with the same seed must get other numbers.
    values = prior_values(structure, math.prod(shape), rng).reshape(*shape, -1)
    stats = {name: np.zeros(shape) for name in STATISTICS.values()}
    exact = Diagnostics(0, 1.0, math.inf, math.inf, 1.0)
    return Fit(structure, values, stats, exact, settings, 0, is_prior=True)


def simulate(structure: Structure, parameters: Parameters | None, seed: int | None) -> pd.DataFrame:
    """The data with a simulated response, and the values behind it in ``attrs``."""
    rng = generator(seed)
    (values,) = _true_values(structure, parameters, 1, rng)
    frame = simulated_frame(structure, values, rng)
    frame.attrs = {**frame.attrs, "parameters": _TrueValues(named_values(structure.layout, values))}
    return frame


def recover(
    model: Model | Fit,
    parameters: Parameters | None = None,
    n: int = 100,
    *,
    executor: Executor | None = None,
    seed: int | None = None,
    **sampler: Any,
) -> Recovery:
    """Simulate `n` data sets, fit each, and compare the estimates with the true values.

    Parameters
    ----------
    model : Model or Fit
        Its rows are the design of every data set, and its priors those of every fit.
    parameters : mapping, optional
        As in ``Model.simulate``; each data set has new group effects. By default each has its own values,
        drawn from the prior.
    executor : concurrent.futures.Executor, optional
        Runs the fits. The result does not depend on it.
    **sampler
        ``chains, draws, warmup, cores, target_accept``, as in ``Model.fit``.

    Returns
    -------
    Recovery
        With ``.summary()``, ``.estimates``, ``.unconverged`` and ``.plot()``.

    Examples
    --------
    >>> model = Model("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)})
    >>> recover(model, {"b_Intercept": 0, "b_x": 1, "sigma": 0.3}, n=2, seed=1).estimates.shape
    (6, 5)
    """
    structure, settings, rng = _structure(model), _settings(sampler, executor), generator(seed)
    truths = _true_values(structure, parameters, whole_number("n", n, 1), rng)
    result = recovery.gather(recovery.refit_simulations(structure, truths, truths, settings, rng, executor))
    return Recovery(result.estimates, result.diagnostics)


def calibrate(
    model: Model | Fit,
    n: int = 200,
    *,
    level: float = 0.01,
    alter: Callable[[dict[str, float]], Parameters] | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
    **sampler: Any,
) -> Calibration:
    """Simulation-based calibration: draw from the prior, simulate, fit, and rank the true values.

    If the inference is exact, each true value's rank among 99 thinned posterior draws is uniform.

    Parameters
    ----------
    level : float
        The chance, at most, that exact inference fails, over all ranks and all parameters together.
    alter : callable, optional
        Takes the true values as a dict, and returns those that the simulator is to use in their place, as in
        ``lambda true: {"b_Intercept": true["b_Intercept"] + 0.1}``.
        It shows how large a fault the check finds.
    model, n, executor, seed, **sampler
        As in `recover`.

    Returns
    -------
    Calibration
        With ``.passed``, ``.failed``, ``.ranks``, ``.unconverged`` and ``.plot()``.
    """
    structure, settings, rng = _structure(model), _settings(sampler, executor), generator(seed)
    check_probability("level, the chance of a false alarm,", level, 0.01, below=0.5)
    if settings.chains * (settings.draws or DRAWS) < calibration.THINNED:
        raise ArgumentError(f"Ranking takes {calibration.THINNED} draws of each fit. Ask for more draws.")
    if alter is not None and not callable(alter):
        raise ArgumentError(f"alter must be a function from true values to altered ones, not {alter!r}.")
    truths = sources = prior_values(structure, whole_number("n", n, 1), rng)
    if alter is not None:
        sources = np.vstack([_altered(structure, truth, alter) for truth in truths])
    refits = recovery.refit_simulations(structure, truths, sources, settings, rng, executor, calibration.THINNED)
    return Calibration(**vars(calibration.calibration_of(refits, float(level))))


def _true_values(structure: Structure, parameters: Parameters | None, n: int, rng: np.random.Generator) -> np.ndarray:
    return prior_values(structure, n, rng) if parameters is None else given_values(structure, parameters, n, rng)


def _altered(structure: Structure, truth: np.ndarray, alter: Callable[..., Parameters]) -> np.ndarray:
    true = named_values(structure.layout, truth)
    changes = alter(dict(true))
    read_values(structure.layout, changes)
    return given_values(structure, true | dict(changes), 1, generator(0))  # Nothing is left to draw.


def _structure(model: Model | Fit) -> Structure:
    if not isinstance(model, Model | Fit):
        raise ArgumentError(f"Pass a Model or a fit, as in Model(formula, data), not a {type(model).__name__}.")
    return model.structure


def _settings(sampler: dict[str, Any], executor: Executor | None) -> Settings:
    if unknown := [name for name in sampler if name not in _SAMPLER_OPTIONS]:
        raise ArgumentError(f"There is no argument {unknown[0]!r}. {suggestion(unknown[0], _SAMPLER_OPTIONS)}")
    # An executor has its own workers, and chains on threads would only compete with them.
    defaults: dict[str, Any] = {"cores": None if executor is None else 1, "progress": False}
    return Settings(**defaults | sampler)
