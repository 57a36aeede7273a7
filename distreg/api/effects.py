"""Conditional effects and smooths, as tables that can plot themselves."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from distreg.errors import ArgumentError, suggestion
from distreg.fit.describe import tail_probabilities
from distreg.fit.effects import conditional
from distreg.fit.effects import smooths as smooth_terms
from distreg.fit.effects.grids import Effect
from distreg.fit.effects.quantities import Quantity
from distreg.fit.groups import ReFormula
from distreg.fit.posterior import Posterior, require_fit, warn_if_unconverged

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class UnknownEffect(ArgumentError, KeyError):
    """A name that is not among the effects."""

    __str__ = ArgumentError.__str__


class Effects(Mapping[str, pd.DataFrame]):
    """Each effect's table, by its name.

    A table has the predictors' values, then ``cond__`` (the facet), ``effect1__`` and ``effect2__`` (the
    variables shown), ``cats__`` (any categories), ``estimate__``, ``se__``, ``lower__`` and ``upper__``.
    """

    def __init__(self, effects: Mapping[str, Effect]) -> None:
        self._effects = effects

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._effect(name).table

    def __iter__(self) -> Iterator[str]:
        return iter(self._effects)

    def __len__(self) -> int:
        return len(self._effects)

    def __repr__(self) -> str:
        options: dict[str, Any] = {
            "max_rows": 12,
            "min_rows": 6,
            "index": False,
            "float_format": "{:.4g}".format,
        }
        return "\n\n".join(
            f"{name}\n{table.drop(columns=['effect1__', 'effect2__'], errors='ignore').to_string(**options)}"
            for name, table in self.items()
        )

    def plot(self, *names: str) -> Figure:
        """Draw the named effects, or all, with a panel for each effect and condition."""
        from distreg.plots.effects import plot_effects  # Matplotlib is slow to import.

        return plot_effects([self._effect(name) for name in names or self])

    def _effect(self, name: str) -> Effect:
        if name not in self._effects:
            raise UnknownEffect(f"There is no effect {name!r}. {suggestion(str(name), self)}")
        return self._effects[name]


def conditional_effects(
    fit: Posterior,
    effects: str | Sequence[str] | None = None,
    *,
    dpar: str | None = None,
    nlpar: str | None = None,
    conditions: Any = None,
    int_conditions: Mapping[str, Any] | None = None,
    re_formula: ReFormula = "NA",
    method: str = "posterior_epred",
    categorical: bool | None = None,
    prob: float = 0.95,
    robust: bool = True,
    resolution: int | None = None,
    surface: bool = False,
    seed: int | None = None,
) -> Effects:
    """The expected response, or a parameter, along one or two predictors.

    The other predictors are at their mean or their first level, and there is one trial.

    Parameters
    ----------
    effects : str or list of str, optional
        Columns, such as ``"x"`` or ``"x:z"``. By default, each term of one or two variables that bears on
        what is shown.
    dpar, nlpar : str, optional
        A distributional, non-linear or tree parameter, or the Wiener's "p_upper".
    conditions : data frame or dict, optional
        Values for the other predictors, with a row for each facet. A column ``cond__`` gives their titles.
    int_conditions : dict, optional
        Values for an effect's own variables, or a function that makes them from the column. By default the
        first has a grid over its range, and the second its mean and one SD to each side; or all levels.
    re_formula : str, optional
        "NA" sets the group effects to 0. None keeps them: those of the level in `effects` or `conditions`,
        or else those of a new level.
    method : {"posterior_epred", "posterior_linpred", "posterior_predict"}
        The natural scale, the link scale, or new responses.
    categorical : bool, optional
        Families with categories show the probability of each. False gives an ordinal response's mean
        category number.
    prob : float
        The mass of the equal-tailed interval.
    robust : bool
        The median and the MAD; if false, the mean and the SD.
    resolution : int, optional
        Points along a number: 100, or 40 each way in a surface.
    surface : bool
        Show two numbers as a surface.
    seed : int, optional
        For new responses and new levels.

    Returns
    -------
    Effects
        A mapping from each effect's name to a DataFrame with brms's columns. ``.plot()`` returns a figure.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> fit.conditional_effects(resolution=2)["x"]["estimate__"].round().abs().tolist()
    [0.0, 5.0]
    """
    require_fit(fit, "conditional_effects")
    tail_probabilities(prob)
    found = conditional.conditional_effects(
        fit,
        effects,
        Quantity.of(fit.structure, dpar, nlpar, method, categorical),
        conditions=conditions,
        int_conditions=int_conditions,
        re_formula=re_formula,
        prob=prob,
        robust=robust,
        resolution=resolution,
        surface=surface,
        seed=seed,
    )
    warn_if_unconverged(fit)
    return Effects(found)


def conditional_smooths(
    fit: Posterior,
    smooths: str | Sequence[str] | None = None,
    *,
    int_conditions: Mapping[str, Any] | None = None,
    prob: float = 0.95,
    robust: bool = True,
    resolution: int | None = None,
) -> Effects:
    """Each smooth term alone, on its parameter's link scale: a curve, a curve for each level, or a surface.

    Parameters
    ----------
    smooths : str or list of str, optional
        Such as ``"s(x)"`` or ``"sigma: s(x)"``. By default, all.

    Notes
    -----
    The other arguments and the result are those of `conditional_effects`. The names are like "mu: s(x)".

    Examples
    --------
    >>> import numpy as np
    >>> from distreg import brm
    >>> x = np.linspace(0, 6, 60)
    >>> y = np.sin(x) + np.random.default_rng(1).normal(0, 0.3, 60)
    >>> list(brm("y ~ s(x)", {"x": x, "y": y}, seed=1).conditional_smooths())
    ['mu: s(x)']
    """
    require_fit(fit, "conditional_smooths")
    tail_probabilities(prob)
    found = smooth_terms.conditional_smooths(
        fit, smooths, int_conditions=int_conditions, prob=prob, robust=robust, resolution=resolution
    )
    warn_if_unconverged(fit)
    return Effects(found)
