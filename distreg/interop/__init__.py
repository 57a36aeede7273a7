"""A model as an object of PyMC or Bambi. Neither is imported until it is asked for."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from distreg.errors import DistregError
from distreg.model.structure import Structure

if TYPE_CHECKING:
    import bambi
    import pymc


class HasStructure(Protocol):
    """A model or a fit."""

    @property
    def structure(self) -> Structure: ...


def to_pymc(model: HasStructure) -> pymc.Model:
    """The density that distreg samples, as a PyMC model.

    Its one free variable, ``coordinates``, is close to standard normal in the posterior. The parameters
    are Deterministics of it, named and labelled as in ``fit.idata``. The observed variable ``y`` has one
    log-likelihood for each row, along ``obs``.

    Examples
    --------
    >>> from distreg import Model
    >>> graph = Model("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8], "x": [0, 1, 2, 3]}).to_pymc()
    >>> list(graph.named_vars)
    ['coordinates', 'b_Intercept', 'b_x', 'sigma', 'Intercept', 'y']
    """
    from distreg.interop.pymc_model import build

    return build(model.structure)


def to_bambi(model: HasStructure) -> bambi.Model:
    """A Bambi model with the same posterior: distreg's likelihood, priors and design columns.

    Raises
    ------
    FormulaError
        For a term that Bambi cannot express: correlated effects, ``gr(by=)``, a non-linear formula,
        ``s()`` or ``mo()``.
    FamilyError
        For a simplex, or a mixture with ordered intercepts.

    Examples
    --------
    >>> from distreg import Model
    >>> Model("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8], "x": [0, 1, 2, 3]}).to_bambi().formula
    Formula('y ~ 1 + x')
    """
    if find_spec("bambi") is None:
        raise DistregError("to_bambi() needs Bambi. Install it with: pip install 'distreg[bambi]'")
    from distreg.interop.bambi_model import build

    return build(model.structure)
