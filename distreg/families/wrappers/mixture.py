"""Finite mixtures."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.errors import DataError, FamilyError, FormulaError, LimitError, listing
from distreg.families.base import Columns, DefaultPrior, Family, Parameter, Response, Scale, Values, Vector
from distreg.families.numeric import numeric
from distreg.families.registry import as_family
from distreg.families.support import Support
from distreg.families.wrappers.base import rows
from distreg.families.wrappers.intervals import log_tails
from distreg.formula import Formula, Linear, Nonlinear
from distreg.kernels import special
from distreg.limits import MAX_COMPONENTS


def mixture(*families: str | Family, nmix: int | Sequence[int] = 1, order: str | bool | None = None) -> Family:
    """A mixture of families: f(y) = theta1 f1(y) + theta2 f2(y) + ...

    Each component's parameters carry its number (``mu1``, ``sigma2``), and the main right-hand side
    applies to each ``mu`` that has no formula of its own. The weights ``theta1``, ``theta2``, ... have a
    Dirichlet prior of class ``theta``. If all but one of them have formulas, those give their log odds
    against the remaining one.

    Parameters
    ----------
    *families
        Names or families, all of them continuous or all of them for counts.
    nmix
        How many times to repeat each family: one number, or one for each.
    order
        "mu" or True makes the intercepts of ``mu1``, ``mu2``, ... increase, so that the components cannot
        swap labels. "none" or False does not. By default, components of one family are ordered.

    Examples
    --------
    >>> [p.name for p in mixture("gaussian", nmix=2).parameters]
    ['mu1', 'sigma1', 'mu2', 'sigma2']
    """
    repeats: list[Any] = list(nmix) if isinstance(nmix, list | tuple) else [nmix] * len(families)
    if len(repeats) != len(families) or not all(isinstance(n, int | np.integer) and n > 0 for n in repeats):
        raise FamilyError(f"nmix takes a positive whole number, or one for each family, not {nmix!r}.")
    if (total := sum(repeats)) > MAX_COMPONENTS:
        raise LimitError(f"The mixture has {total} components, and the limit is {MAX_COMPONENTS}. Use fewer.")
    if not isinstance(order, str | bool | None) or order not in (None, True, False, "mu", "none"):
        raise FamilyError(f"order takes 'mu' or 'none', not {order!r}.")
    components = [as_family(family) for family, n in zip(families, repeats, strict=True) for _ in range(n)]
    return Mixture(components, None if order is None else order in (True, "mu"))


class Mixture(Family):
    """See `mixture`. The weights are the vector `theta`, unless the formula predicts or fixes them."""

    registered_as = "mixture"

    def __init__(self, components: Sequence[Family], order: bool | None = None) -> None:
        _check_components(components)
        self.components, self.order = tuple(components), order
        self.name = f"mixture({', '.join(f.name for f in components)})"
        self.kind, self.support = components[0].kind, _hull([f.support for f in components])
        self.additions = tuple(dict.fromkeys(name for f in components for name in f.additions))
        self._means = tuple(f"mu{k + 1}" for k in range(len(components)))
        self._thetas = tuple(f"theta{k + 1}" for k in range(len(components)))
        self._set_parameters([])

    @property
    def has_cdf(self) -> bool:
        return all(family.has_cdf for family in self.components)

    def options(self) -> dict[str, Any]:
        return {"components": list(self.components), "order": self.order}

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        return {
            "components": [family.learn(response, formula, prior_classes) for family in self.components],
            "thetas": self._given_thetas(formula),
            "ordered": self._is_ordered(formula),
        }

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = super().bound(learned)
        family.components = tuple(f.bound(own) for f, own in zip(self.components, learned["components"], strict=True))
        family.ordered_intercepts = self._means if learned["ordered"] else ()
        family._set_parameters(learned["thetas"])
        return family

    def predictors(self, formula: Formula) -> dict[str, Linear | Nonlinear]:
        heirs = [name for name in self._means if name not in formula.parts and name not in formula.fixed]
        if not heirs and not (isinstance(formula.main, Linear) and formula.main.is_constant):
            raise FormulaError(
                f"Each of {listing(self._means)} has its own formula or value, so the main right-hand side "
                f"'{formula.main.text}' would be ignored. Replace it with 1."
            )
        given = dict.fromkeys(heirs, formula.main) | dict(formula.parts)
        return {name: given[name] for name in self._means if name in given} | given

    def covariates(self, response: Response) -> Columns:
        return {name: column for f in self.components for name, column in f.covariates(response).items()}

    def outcome(self, response: Response) -> Columns:
        return {name: column for f in self.components for name, column in f.outcome(response).items()}

    def scales(self, columns: Columns) -> dict[str, Scale]:
        """Each component has the priors of the whole data, and starts at its own slice of them."""
        own = [family.scales(columns) for family in self.components]
        starts = self._starts(columns, [scale["mu"] for scale in own])
        result: dict[str, Scale] = {}
        for k, (scale, start) in enumerate(zip(own, starts, strict=True), start=1):
            scale["mu"] = replace(scale["mu"], start=start)
            result |= {f"{name}{k}": value for name, value in scale.items()}
        # Light tails keep a component from being emptied, which would leave its parameters to their priors.
        weight = Scale(0, 1.6, 2.5, 1.5, "beta(1, 1)", df=7)
        return result | dict.fromkeys(self._given, weight)

    def default_priors(self) -> Sequence[DefaultPrior]:
        return [
            replace(prior, class_=f"{prior.class_}{k}")
            if any(p.name == prior.class_ for p in family.parameters)
            else replace(prior, dpar=f"{prior.dpar or 'mu'}{k}")
            for k, family in enumerate(self.components, start=1)
            for prior in family.default_priors()
        ]

    def ceilings(self, columns: Columns) -> Columns:
        own = [family.ceilings(columns) for family in self.components]
        if not all(own):
            return {}
        everywhere = np.all([np.isfinite(list(limits.values())).any(axis=0) for limits in own], axis=0)
        return {
            f"{name}{k}": np.where(everywhere, limit, np.inf)
            for k, limits in enumerate(own, start=1)
            for name, limit in limits.items()
        }

    def parts(self, x: Values) -> list[tuple[Family, Values]]:
        """Each component, with its parameters under their plain names."""
        return [
            (family, {**x, **{p.name: x[f"{p.name}{k}"] for p in family.parameters}})
            for k, family in enumerate(self.components, start=1)
        ]

    def log_weights(self, x: Values) -> list[TensorVariable]:
        """The log weight of each component."""
        if not self._given:
            return [special.log(theta) for theta in x["theta"]]
        if len(self._given) == 1:
            p = x[self._given[0]]
            return [special.log(p) if name in self._given else special.log1m(p) for name in self._thetas]
        score = special.log if len(self._given) == len(self._thetas) else special.as_tensor
        scores = [score(x[name]) if name in self._given else special.as_tensor(0) for name in self._thetas]
        total = special.logsumexp(scores)
        return [value - total for value in scores]

    def log_density(self, x: Values) -> TensorVariable:
        return self._mix(x, [family.log_density(own) for family, own in self.parts(x)])

    def log_cdf(self, x: Values) -> TensorVariable:
        return self._mix(x, [log_tails(family, own, x["y"])[0] for family, own in self.parts(x)])

    def log_sf(self, x: Values) -> TensorVariable:
        return self._mix(x, [log_tails(family, own, x["y"])[1] for family, own in self.parts(x)])

    def mean(self, x: Values) -> TensorVariable:
        parts = zip(self.parts(x), self.log_weights(x), strict=True)
        return pt.add(*(pt.exp(weight) * family.mean(own) for (family, own), weight in parts))

    def derived(self, x: Values) -> dict[str, TensorVariable]:
        return {name: pt.exp(w) for name, w in zip(self._thetas, self.log_weights(x), strict=True)}

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        given = {name: x[name] for name in self._given or ["theta"]}
        weights = numeric(self.log_weights, given)(given)
        chosen = np.argmax([weight + rng.gumbel(size=shape) for weight in weights], axis=0)
        return {"y": np.choose(chosen, [family.sample(rng, own, shape)["y"] for family, own in self.parts(x)])}

    def _mix(self, x: Values, terms: list[TensorVariable]) -> TensorVariable:
        return special.logsumexp([w + term for w, term in zip(self.log_weights(x), terms, strict=True)])

    def _set_parameters(self, given: Sequence[str]) -> None:
        """A single given weight is a probability, all of them are proportions, and the rest are log odds."""
        self._given = tuple(given)
        own = [replace(p, name=f"{p.name}{k}") for k, f in enumerate(self.components, 1) for p in f.parameters]
        make: Any = Parameter.positive if len(given) == len(self._thetas) else Parameter.real
        self.parameters = (*own, *map(Parameter.probability if len(given) == 1 else make, given))
        self.vectors = () if given else (Vector("theta", "simplex", (self._thetas,)),)

    def _given_thetas(self, formula: Formula) -> list[str]:
        predicted = [name for name in self._thetas if name in formula.parts]
        fixed = [name for name in self._thetas if name in formula.fixed]
        size = len(self._thetas)
        if (len(predicted), len(fixed)) not in {(0, 0), (size - 1, 0), (0, size), (0, 1 if size == 2 else 0)}:
            raise FormulaError(
                f"The mixture has {size} weights, and the formula sets {listing(predicted + fixed)}. Give "
                "formulas to all but one of them, or fixed values to all of them, or leave them all free."
            )
        return predicted or fixed

    def _is_ordered(self, formula: Formula) -> bool:
        sides = self.predictors(formula)
        possible = all(
            isinstance(side, Linear) and side.intercept and side.center for side in map(sides.get, self._means)
        )
        if self.order and not possible:
            raise FormulaError(
                f"order='mu' needs an ordinary intercept in each of {listing(self._means)}. Add one, or "
                "pass order='none' and tell the components apart by their priors."
            )
        alike = len({(family.name, family.link("mu").name) for family in self.components}) == 1
        return possible and (alike if self.order is None else self.order)

    def _starts(self, columns: Columns, whole: list[Scale]) -> list[float]:
        """A start for each mu, from equal slices of the sorted responses."""
        starts = [_start(scale) for scale in whole]
        if "y" in columns:
            ranks = np.argsort(columns["y"] / np.maximum(columns.get("trials", 1), 1), kind="stable")
            for k, piece in enumerate(np.array_split(ranks, len(whole))):
                # A slice that says nothing about mu, such as a hurdle's zeros, keeps the common start.
                with suppress(DataError):
                    if piece.size:
                        starts[k] = _start(self.components[k].scales(rows(columns, piece))["mu"])
        if not self.ordered_intercepts:
            return starts
        # Ties in the data can make two slices alike, and an ordering has no room for equal values.
        return [start + k * whole[0].spread / 50 for k, start in enumerate(sorted(starts))]


def _start(scale: Scale) -> float:
    return scale.center if scale.start is None else scale.start


def _check_components(components: Sequence[Family]) -> None:
    if len(components) < 2:
        raise FamilyError("A mixture needs two or more components, as in mixture('gaussian', nmix=2).")
    for family in components:
        if family.kind not in ("continuous", "count") or isinstance(family, Mixture):
            raise FamilyError(
                f"The {family.name} family cannot be part of a mixture. Choose continuous or count families."
            )
    if len({family.kind for family in components}) > 1:
        raise FamilyError(
            f"A mixture cannot join densities with counts ({listing(f.name for f in components)}). "
            "Choose families that are all continuous, or all for counts."
        )


def _hull(supports: Sequence[Support]) -> Support:
    """The smallest support that holds all of these."""
    lower, upper = min(s.lower for s in supports), max(s.upper for s in supports)
    closed = (
        any(s.closed[0] for s in supports if s.lower == lower),
        any(s.closed[1] for s in supports if s.upper == upper),
    )
    return Support(lower, upper, closed, supports[0].integer)
