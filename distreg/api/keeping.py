"""Reading a saved fit."""

from collections.abc import Mapping

from distreg.api.fit import Fit
from distreg.families import Family
from distreg.fit.posterior import warn_if_unconverged
from distreg.fit.storage.container import PathLike
from distreg.fit.storage.fits import restore
from distreg.model.nonlinear import Functions


def load(path: PathLike, *, functions: Functions | None = None, families: Mapping[str, Family] | None = None) -> Fit:
    """Read a fit that ``fit.save`` or ``brm(file=)`` wrote. It does all that a fresh one does.

    Parameters
    ----------
    path : str or path
    functions : mapping, optional
        The functions of your own that its non-linear formulas call, by name.
    families : mapping, optional
        An instance of each family of your own that it uses, by name.

    Raises
    ------
    FileError
        If the file is missing, cut off, damaged, not a fit, or of a newer format.
    ArgumentError
        If a function or family is not passed, or gives another log likelihood than it gave in the fit.
    """
    fit = restore(Fit, path, functions, families)
    warn_if_unconverged(fit)
    return fit
