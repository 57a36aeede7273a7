"""What a family is: its parameters, how it reads a response, its density, sampler and mean."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable

from distreg.errors import FamilyError, listing, suggestion
from distreg.families.links import POSITIVE_LINKS, PROBABILITY_LINKS, Link, get_link
from distreg.families.support import REAL, Support, read_numbers
from distreg.kernels import special

if TYPE_CHECKING:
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
    links: tuple[str, ...] = ()
    """The links that a user may choose in place of `link`."""

    @classmethod
    def real(cls, name: str, *links: str, fixed: float | None = None) -> Self:
        """An unbounded parameter. The first of its links is the default."""
        links = links or ("identity",)
        return cls(name, get_link(links[0]), fixed=fixed, links=links)

    @classmethod
    def positive(cls, name: str, *links: str, fixed: float | None = None) -> Self:
        """A parameter above 0, by default with a log link."""
        return replace(cls.real(name, *(links or POSITIVE_LINKS), fixed=fixed), lower=0)

    @classmethod
    def probability(cls, name: str, *links: str, fixed: float | None = None) -> Self:
        """A parameter between 0 and 1, by default with a logit link."""
        return replace(cls.real(name, *(links or PROBABILITY_LINKS), fixed=fixed), lower=0, upper=1)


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


def tensors(x: Values, *names: str) -> list[TensorVariable]:
    """These values as float64 tensors, the fixed ones too."""
    return [special.as_tensor(x[name]) for name in names]


class Family:
    """A likelihood.

    A family is used in this order: `rewrite` the formula, `learn` from the training data, and then,
    bound to what it learned, everything else. No method changes the family.

    A subclass needs `name`, `parameters` (mu first), `log_density` and `sample`. The constructor
    takes ``link=`` for mu and ``link_<name>=`` for the other parameters.
    """

    name: str
    parameters: tuple[Parameter, ...]
    vectors: tuple[Vector, ...] = ()
    kind: Literal["continuous", "count", "binary", "ordinal", "categorical", "multinomial", "diffusion"] = "continuous"
    support: Support = REAL
    additions: tuple[str, ...] = ()
    """The response additions that the family reads itself, such as "dec" or "trials"."""
    outcome_names: tuple[str, ...] = ("y",)
    """The columns that `sample` returns."""
    categories: tuple[str, ...] = ()
    """The labels of the outcomes, where `mean` returns one value for each."""
    category_parameters: tuple[str, ...] = ()
    """Where each category has a predictor of its own: its name, or "" for the reference category."""
    aliases: Mapping[str, str] = {}
    """For a parameter that is restricted to equal another, the name under which both are sampled."""
    ordered_intercepts: tuple[str, ...] = ()
    """Parameters whose intercepts must increase, which keeps a mixture's components apart."""
    learned: Mapping[str, Any] = {}
    _links: Mapping[str, str] = {}

    def __init__(self, link: str | None = None, **links: str | None) -> None:
        if missing := [name for name in ("name", "parameters") if not hasattr(self, name)]:
            raise FamilyError(f"The family {type(self).__name__} must set `{missing[0]}` in its class body.")
        keys = {"link" if p.name == "mu" else f"link_{p.name}": p for p in self.parameters}
        chosen = {key: name for key, name in {"link": link, **links}.items() if name is not None}
        for key, name in chosen.items():
            if key not in keys:
                raise FamilyError(f"The {self.name} family has no option '{key}'. {suggestion(key, keys)}")
            allowed = keys[key].links or (keys[key].link.name,)
            if not isinstance(name, str) or name not in allowed:
                raise FamilyError(
                    f"{name!r} is not a link for {keys[key].name} in the {self.name} family. "
                    f"{suggestion(str(name), allowed)}"
                )
            keys[key] = replace(keys[key], link=get_link(name))
        self.parameters = tuple(keys.values())
        self._links = {key: p.link.name for key, p in keys.items()}

    def __repr__(self) -> str:
        return f"{self.registered_as}({listing((f'{k}={v!r}' for k, v in self.options().items()), 20)})"

    @property
    def base(self) -> Family:
        """The innermost family, where wrappers surround one."""
        return self

    @property
    def registered_as(self) -> str:
        """The key in `registry.FAMILIES` of the constructor that `options` are for."""
        return self.name

    def options(self) -> dict[str, Any]:
        """The constructor's arguments: JSON values, in which other families may stand too."""
        return dict(self._links)

    def link(self, name: str) -> Link:
        """The link of a parameter."""
        return next(p.link for p in self.parameters if p.name == name)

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
        return {"y": read_numbers(response, self.support, self.name)}

    def restore(self, columns: Columns, response: Response) -> Response:
        """Undo `outcome`: put simulated columns into the response, coded as the user codes them."""
        y = columns["y"].astype(np.int64) if self.support.integer else columns["y"]
        return replace(response, values=pd.DataFrame({response.label: y}, index=response.index))

    def scales(self, columns: Columns) -> dict[str, Scale]:
        """A scale for each parameter. Raises KeyError if it needs an outcome that is not in `columns`.

        By default mu has the units of the response, and the other parameters have none.
        """
        from distreg.families import scales  # which builds on the records of this module

        return {
            p.name: scales.location(p.link, columns["y"])
            if p.name == "mu" and p.upper == math.inf
            else scales.unitless(p)
            for p in self.parameters
        }

    def threshold_starts(self, columns: Columns) -> list[np.ndarray]:
        """An increasing array of start values for each vector of thresholds."""
        return []

    def default_priors(self) -> Sequence[DefaultPrior]:
        """Defaults that do not follow from `scales`."""
        return ()

    def ceilings(self, columns: Columns) -> Columns:
        """For a parameter such as `ndt`, the value at which each row's density vanishes (inf: never)."""
        return {}

    def check(self, designs: Mapping[str, np.ndarray], columns: Columns) -> None:
        """Warn of faults that show only in the designs: each free parameter's rows by coefficients."""

    def log_density(self, x: Values) -> TensorVariable:
        """The log density of one row, with all its constants, from elementwise operations only."""
        raise FamilyError(f"The {self.name} family has no density. Give it a log_density(self, x) method.")

    def log_cdf(self, x: Values) -> TensorVariable:
        """log P(Y <= y), for y within the support. Optional: ``cens()`` and ``trunc()`` need it."""
        raise NotImplementedError

    def log_sf(self, x: Values) -> TensorVariable:
        """log P(Y > y). The default is only as good as `log_cdf` is near 0."""
        return special.log1mexp(self.log_cdf(x))

    @property
    def has_cdf(self) -> bool:
        """Whether the family defines `log_cdf`."""
        return type(self).log_cdf is not Family.log_cdf

    def guard(self, x: Values, value: TensorVariable) -> TensorVariable:
        """`value`, but -inf where a link has taken a parameter out of its bounds. Free if none can."""
        for p in self.parameters:
            if isinstance(x.get(p.name), TensorVariable):
                if p.link.lower < p.lower:
                    value = special.where(x[p.name] >= p.lower, value, -math.inf)
                if p.link.upper > p.upper:
                    value = special.where(x[p.name] <= p.upper, value, -math.inf)
        return value

    def mean(self, x: Values) -> TensorVariable | list[TensorVariable]:
        """The expected response, or one expectation per category. By default, mu."""
        return special.as_tensor(x["mu"])

    def derived(self, x: Values) -> dict[str, TensorVariable]:
        """Other quantities that ``dpar=`` can ask for, such as a choice probability."""
        return {}

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        """Draw the columns of `outcome` that are random, each of the given shape."""
        raise FamilyError(f"The {self.name} family cannot predict. Give it a sample(self, rng, x, shape) method.")
