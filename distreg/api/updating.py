"""Fitting a changed model."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from distreg.errors import ArgumentError, suggestion
from distreg.fit.posterior import Posterior
from distreg.fit.updating import updated
from distreg.formula import Formula
from distreg.sampling.settings import Settings

if TYPE_CHECKING:
    from distreg.api.fit import Fit

_MODEL = ("family", "prior", "contrasts", "functions")
_SAMPLER = tuple(field.name for field in fields(Settings))


def update(fit: Posterior, formula: str | Formula | None = None, newdata: Any = None, **arguments: Any) -> Fit:
    """Fit again with some things changed, and return the new fit.

    Parameters
    ----------
    formula : str or Formula, optional
        As in R, a dot stands for what was on that side: ``". ~ . + x"``. A `bf` replaces what it specifies.
    newdata : data frame, optional
        By default, the rows that this fit used.
    **arguments
        Those of `brm`, which otherwise stay as they were; only `file` is not kept. Your priors and contrasts
        stay where they still apply, and a new one replaces the old one for the same thing.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ 1", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> fit.update(". ~ . + x").formula
    y ~ x
    """
    from distreg.api.fitting import fit_structure  # which needs the class that this is a method of

    known = (*_MODEL, *_SAMPLER, "file")
    if unknown := [name for name in arguments if name not in known]:
        hint = suggestion(unknown[0], ["newdata", "formula", *known])
        raise ArgumentError(f"update() has no argument {unknown[0]!r}. {hint}")
    settings = replace(fit.settings, **{name: arguments[name] for name in _SAMPLER if name in arguments})
    model = {name: arguments[name] for name in _MODEL if name in arguments}
    structure = updated(fit.structure, formula, newdata, **model)
    if settings.init and "init" not in arguments:
        names = set(structure.layout.names)
        settings = replace(settings, init={name: x for name, x in settings.init.items() if name in names})
    return fit_structure(structure, settings, arguments.get("file"))
