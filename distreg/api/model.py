"""A model that is checked and ready to fit."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from distreg import interop
from distreg.errors import ArgumentError, suggestion
from distreg.families import Family
from distreg.formula import Formula
from distreg.model import equations
from distreg.model.building import build_structure
from distreg.model.nonlinear import Functions
from distreg.model.structure import Structure
from distreg.priors import PriorsLike, prior_table
from distreg.sampling.settings import Settings

if TYPE_CHECKING:
    import xarray as xr

    from distreg.api.fit import Fit
    from distreg.fit.simulation.values import Parameters


class Model:
    """A model checked against its data. Nothing is compiled until it is fitted.

    Parameters
    ----------
    formula : str or Formula
        One formula, or several joined by `bf`.
    data : data frame
        pandas, Polars, Arrow, or a dict of columns. Rows that miss a used value are dropped, with a message.
    family : str or Family
        A name, or the result of `brmsfamily`, `mpt`, `irt` or `mixture`.
    prior : Priors, optional
        From `prior`. Parameters that it does not cover get their defaults.
    contrasts : mapping, optional
        For a factor: "treatment", "sum", "helmert", "sdif", "poly" or a matrix.
    functions : mapping, optional
        For a name that a non-linear formula calls: a function of PyTensor tensors.

    Examples
    --------
    >>> model = Model("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8], "x": [0, 1, 2, 3]})
    >>> list(model.design_matrix())
    ['Intercept', 'x']
    """

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        family: str | Family = "gaussian",
        prior: PriorsLike = None,
        contrasts: Mapping[str, Any] | None = None,
        functions: Functions | None = None,
    ) -> None:
        self.structure = build_structure(formula, data, family, prior, contrasts, functions)

    to_pymc = interop.to_pymc
    to_bambi = interop.to_bambi

    @classmethod
    def of(cls, structure: Structure) -> Self:
        """The model around a structure that is checked already."""
        model = cls.__new__(cls)
        model.structure = structure
        return model

    def __repr__(self) -> str:
        return equations.as_text(self.structure)

    def _repr_html_(self) -> str:
        return equations.as_html(self.structure)

    @property
    def priors(self) -> pd.DataFrame:
        """The prior of every parameter, in the layout of `get_prior`."""
        return prior_table(self.structure.priors)

    def design_matrix(self, par: str = "mu") -> pd.DataFrame:
        """A parameter's population-level columns, uncentred and under brms's names."""
        designs, rows = self.structure.designs, self.structure.rows
        name = self.structure.spec.canonical(par)
        if name not in designs:
            raise ArgumentError(f"{par!r} has no linear formula. {suggestion(str(par), designs)}")
        return pd.DataFrame(rows.designs[name].matrix, rows.index, list(designs[name].columns), copy=True)

    def sample_prior(self, *, chains: int = 4, draws: int = 1000, seed: int | None = None) -> Fit:
        """Independent draws from the prior, `draws` in each of `chains`, as a fit.

        Its tables, predictions and plots describe the prior. LOO and Bayes factors refuse it.
        """
        from distreg.api.simulation import prior_fit

        return prior_fit(self.structure, Settings(chains, draws, seed=seed))

    def prior_predictive(
        self,
        newdata: Any = None,
        *,
        chains: int = 4,
        draws: int = 1000,
        seed: int | None = None,
        **options: Any,
    ) -> xr.DataArray | xr.Dataset:
        """Responses under the prior, with the shape and the other arguments of ``Fit.posterior_predict``."""
        fit = self.sample_prior(chains=chains, draws=draws, seed=seed)
        return fit.posterior_predict(newdata, seed=seed, **options)

    def simulate(self, parameters: Parameters | None = None, *, seed: int | None = None) -> pd.DataFrame:
        """The model's rows with a simulated response, coded as the data code it.

        Parameters
        ----------
        parameters : mapping or pandas.Series, optional
            A value for each parameter that a summary prints, under its draw name: ``b_Intercept`` (where the
            predictors are 0), ``b_x``, ``sd_person__Intercept``, ``sigma``. Group effects that are not given
            are drawn from their population. By default, everything is one draw from the prior.
        seed : int, optional

        Returns
        -------
        pandas.DataFrame
            Its ``attrs["parameters"]`` holds the true values, the group effects among them.

        Examples
        --------
        >>> model = Model("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8], "x": [0, 1, 2, 3]})
        >>> model.simulate({"b_Intercept": 1, "b_x": 2, "sigma": 0.001})["y"].round(1).tolist()
        [1.0, 3.0, 5.0, 7.0]
        """
        from distreg.api.simulation import simulate

        return simulate(self.structure, parameters, seed)

    def fit(
        self,
        *,
        chains: int = 4,
        draws: int | None = None,
        warmup: int | None = None,
        cores: int | None = None,
        target_accept: float | None = None,
        init: Mapping[str, float] | None = None,
        seed: int | None = None,
        progress: bool = True,
        file: str | PathLike[str] | None = None,
    ) -> Fit:
        """Sample the posterior with NUTS.

        Parameters
        ----------
        chains : int
        draws : int, optional
            Per chain, after warm-up. By default 1000, or up to 8000 if R-hat or ESS needs it.
        warmup : int, optional
            By default 200.
        cores : int, optional
            How many chains run at once, on threads. The draws do not depend on it.
        target_accept : float, optional
            Of the first run. After divergences the chains run again with a higher one, up to three times.
        init : mapping, optional
            Values, by draw name, from which the search for the posterior starts.
        seed : int, optional
            The same seed gives the same draws.
        progress : bool
            Whether to show a progress bar in a terminal or a notebook.
        file : str or path, optional
            Where the fit is kept. If the file holds a fit of the same model, data and settings, that is
            returned; otherwise the new fit replaces it. Any other kind of file is an error.
        """
        from distreg.api.fitting import fit_structure  # Checking a model needs no sampler.

        return fit_structure(
            self.structure, Settings(chains, draws, warmup, cores, target_accept, init, seed, progress), file
        )


def get_prior(
    formula: str | Formula,
    data: Any,
    family: str | Family = "gaussian",
    prior: PriorsLike = None,
    contrasts: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
) -> pd.DataFrame:
    """Every parameter that can take a prior, with its default. The arguments are those of `Model`.

    The table can be edited and passed back as ``prior=``.
    """
    return prior_table(build_structure(formula, data, family, prior, contrasts, functions, strict=False).priors)
