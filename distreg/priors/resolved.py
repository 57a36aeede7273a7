"""A model's parameter, and the prior that it ends up with."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from distreg.errors import PriorError
from distreg.priors.catalog import Kind
from distreg.priors.distribution import Distribution
from distreg.priors.lazy import np
from distreg.priors.rows import Key, Source, to_json
from distreg.priors.truncated import Truncated, truncated

if TYPE_CHECKING:
    from numpy import ndarray
    from numpy.random import Generator
    from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Target:
    """A number, simplex or correlation matrix that needs a prior, with its natural bounds.

    `size` is the length of a simplex or the side of a matrix. With no `default`, the user must give a prior.
    """

    class_: str
    coef: str = ""
    group: str = ""
    dpar: str = ""
    nlpar: str = ""
    default: Distribution | None = None
    lower: float = -math.inf
    upper: float = math.inf
    kind: Kind = "real"
    size: int = 1

    @property
    def key(self) -> Key:
        return Key(self.class_, self.coef, self.group, self.dpar, self.nlpar)


@dataclass(frozen=True)
class Resolved:
    """A target's prior. The bounds are the tightest of the natural ones, the user's and the support.

    Only an improper prior is flat: between two bounds it has become uniform. A simplex's prior has one
    argument per element. For a correlation matrix, `median`, `width` and `density` describe any one
    correlation; for a simplex, its first element.
    """

    target: Target
    distribution: Distribution
    """None if the prior is missing, which only ``resolve(..., strict=False)`` allows."""
    lower: float
    upper: float
    source: Source

    @property
    def range(self) -> tuple[float, float]:
        """The bounds of the number, or of any one share or correlation."""
        own = {"simplex": (0.0, 1.0), "correlation": (-1.0, 1.0)}
        return own.get(self.target.kind, (self.lower, self.upper))

    @property
    def log_normalizer(self) -> float:
        """The log of the distribution's mass within the bounds; 0 if it is flat or not truncated."""
        if self.target.kind != "real" or self.distribution.is_flat or self.distribution.is_constant:
            return 0.0
        return math.log(self._marginal().mass)

    @property
    def median(self) -> float:
        """For a flat prior: 0, or one unit inside its bound."""
        if self.distribution.is_constant:
            return self.distribution.args[0]
        if self.distribution.is_flat:
            return next((x for x in (self.lower + 1, self.upper - 1) if math.isfinite(x)), 0.0)
        return 0.0 if self.target.kind == "correlation" else self._marginal().median_and_width[0]

    @property
    def width(self) -> float:
        """The SD of the normal with the same interquartile range: inf if flat, and 0 if constant."""
        if self.distribution.is_constant or self.distribution.is_flat:
            return math.inf if self.distribution.is_flat else 0.0
        return self._marginal().median_and_width[1] * (2 if self.target.kind == "correlation" else 1)

    def density(self, x: ArrayLike, element: int = 0) -> ndarray:
        """The normalised density, 0 outside the bounds; for a simplex, that of one element."""
        if self.target.kind == "correlation":
            return self._marginal().density((np.asarray(x) + 1) / 2) / 2
        return self._marginal(element).density(x)

    def sample(self, rng: Generator, shape: int | tuple[int, ...] = ()) -> ndarray:
        """Independent draws. A simplex adds a last axis; a correlation matrix is drawn by the model."""
        args = self.distribution.args
        if self.target.kind == "simplex":
            if self.distribution.is_constant:
                return np.ones(shape)[..., None] * args
            return rng.dirichlet(args, shape)
        if self.distribution.is_constant:
            return np.full(shape, args[0])
        if self.target.kind == "correlation":
            raise NotImplementedError("The entries of a correlation matrix are not independent.")
        return np.asarray(self._marginal().quantile(rng.random(shape)))

    def _marginal(self, element: int = 0) -> Truncated:
        args = self.distribution.args
        match self.distribution.name:
            case "flat" | "constant":
                raise PriorError(
                    f"{self.target.key.call(str(self.distribution))} has no density. "
                    "Give the parameter a proper prior, such as normal(0, 1)."
                )
            case "dirichlet":
                return truncated(Distribution("beta", (args[element], sum(args) - args[element])), 0.0, 1.0)
            case "lkj":  # (r + 1) / 2 is beta (Lewandowski, Kurowicka and Joe 2009).
                return truncated(Distribution("beta", (args[0] + (self.target.size - 2) / 2,) * 2), 0.0, 1.0)
        return truncated(self.distribution, self.lower, self.upper)


def resolved_to_dict(resolved: Iterable[Resolved]) -> dict[str, Any]:
    """Resolved priors as JSON values, exactly."""

    def stored(record: Resolved | Target, field: str) -> dict[str, Any]:
        value = getattr(record, field)
        bounds = {"lower": to_json(record.lower), "upper": to_json(record.upper)}
        return vars(record) | bounds | {field: value and [value.name, *value.args]}

    return {"priors": [stored(r, "distribution") | {"target": stored(r.target, "default")} for r in resolved]}


def resolved_from_dict(stored: Mapping[str, Any]) -> tuple[Resolved, ...]:
    """Undo `resolved_to_dict`."""

    def fields(record: dict[str, Any], field: str) -> dict[str, Any]:
        value = record[field]
        bounds = {"lower": float(record["lower"]), "upper": float(record["upper"])}
        return record | bounds | {field: value and Distribution(value[0], value[1:])}

    return tuple(
        Resolved(**fields(r | {"target": Target(**fields(r["target"], "default"))}, "distribution"))
        for r in stored["priors"]
    )
