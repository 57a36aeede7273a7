"""What a family is: its parameters, how it reads a response, its density, sampler and mean."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable

from distreg.families.links import Link
from distreg.formula import Formula, Linear, Nonlinear

type Columns = dict[str, np.ndarray]
"""Float arrays with one value per row."""

type Values = Mapping[str, Any]
"""Parameters on their natural scale, and columns, by name; a `Vector` is a list.

They are tensors in `log_density` and `mean`, and arrays that broadcast together in `sample`.
A fixed parameter is a Python float in both.
"""


@dataclass(frozen=True)
class Parameter:
    """A distributional parameter. With no formula it is one number within its bounds, or `fixed`."""

    name: str
    link: Link
    lower: float = -math.inf
    upper: float = math.inf
    fixed: float | None = None


@dataclass(frozen=True)
class Scale:
    """Where a parameter lies on its link scale: the source of its default priors and its start."""

    center: float
    spread: float
    """The scale of the intercept's prior."""
    effect: float
    """The scale of a coefficient's prior, per SD of its column."""
    group: float
    """The scale of the prior on a group SD or on a smooth's SD."""
    natural: str = ""
    """The prior, in Stan's words and on the natural scale, when the parameter has no formula."""
    df: float = 3
    """The degrees of freedom of the first three priors, which are normal if this is infinite."""
    start: float | None = None
    """A value at which every row has a finite density, if `center` is not one."""


@dataclass(frozen=True)
class Vector:
    """Parameters that take no formula and belong together: ordinal thresholds, or a simplex.

    There is one vector per entry of `labels`, and the column `selector` holds each row's choice among
    them. The density sees a list as long as the longest, in which a shorter one repeats its last element.
    Thresholds ("real" or "ordered") take the place of mu's intercept, under the class `Intercept`,
    and are reported as ``b_Intercept[label]``. A simplex has the class `name` and is reported as `label`.
    """

    name: str
    kind: Literal["real", "ordered", "simplex"]
    labels: tuple[tuple[str, ...], ...]
    selector: str | None = None


@dataclass(frozen=True)
class Response:
    """The left-hand side of a formula, evaluated on the user's rows and not yet checked."""

    label: str
    index: pd.Index
    values: pd.DataFrame | None
    """One column, or one per argument of ``cbind()``; None when the data do not hold them."""
    additions: Mapping[str, Mapping[str, pd.Series]] = field(default_factory=dict)
    """Each addition's arguments under brms's names, less those whose columns the data lack."""


@dataclass(frozen=True)
class DefaultPrior:
    """A default that replaces the usual one for every parameter that it matches."""

    text: str
    class_: str
    dpar: str = ""
    group: str = ""
    coef: str = ""


class Family:
    """A likelihood.

    A family is used in this order: `rewrite` the formula, `learn` from the training data, and then,
    bound to what it learned, everything else. No method changes the family.
    """

    name: str
    parameters: tuple[Parameter, ...]
    vectors: tuple[Vector, ...] = ()
    kind: Literal["continuous", "count", "binary", "ordinal", "categorical", "multinomial", "diffusion"]
    categories: tuple[str, ...] = ()
    """The labels of the outcomes, where `mean` returns one value for each."""
    ordered_intercepts: tuple[str, ...] = ()
    """Parameters whose intercepts must increase, which keeps a mixture's components apart."""
    learned: Mapping[str, Any] = {}

    def rewrite(self, formula: Formula) -> Formula:
        """Add to the formula the terms that the family implies."""
        return formula

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        """What the family must remember of its training data (levels, ranges), as JSON values."""
        return {}

    def bound(self, learned: Mapping[str, Any]) -> Self:
        """A copy that knows what `learn` returned."""
        family = copy.copy(self)
        family.learned = learned
        return family

    def predictors(self, formula: Formula) -> dict[str, Linear | Nonlinear]:
        """The right-hand side of each distributional or non-linear parameter that has one."""
        return {"mu": formula.main, **formula.parts}

    def covariates(self, response: Response) -> Columns:
        """The columns that predictions need as well as the density: trials, bounds, the row's tree."""
        return {}

    def outcome(self, response: Response) -> Columns:
        """Check the observed values against the support, and return them as columns, `y` first."""
        raise NotImplementedError

    def restore(self, columns: Columns, response: Response) -> Response:
        """Undo `outcome`: put simulated columns into the response, coded as the user codes them."""
        raise NotImplementedError

    def scales(self, columns: Columns) -> dict[str, Scale]:
        """A scale for each parameter. Raises KeyError if it needs an outcome that is not in `columns`."""
        raise NotImplementedError

    def default_priors(self) -> Sequence[DefaultPrior]:
        """Defaults that do not follow from `scales`."""
        return ()

    def ceilings(self, columns: Columns) -> Columns:
        """For a parameter such as `ndt`, the value at which each row's density vanishes (inf: never)."""
        return {}

    def log_density(self, x: Values) -> TensorVariable:
        """The log density of one row, with all its constants, from elementwise operations only."""
        raise NotImplementedError

    def mean(self, x: Values) -> TensorVariable | list[TensorVariable]:
        """The expected response, or one expectation per category."""
        raise NotImplementedError

    def derived(self, x: Values) -> dict[str, TensorVariable]:
        """Other quantities that ``dpar=`` can ask for, such as a choice probability."""
        return {}

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        """Draw the columns of `outcome` that are random, each of the given shape."""
        raise NotImplementedError
