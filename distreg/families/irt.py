"""Item response models, as families that add their own person and item terms to the formula."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import expit

from distreg.errors import FamilyError, FormulaError, suggestion
from distreg.families import scales
from distreg.families.base import Columns, DefaultPrior, Family, Parameter, Response, Scale, Values, tensors
from distreg.families.bernoulli import Bernoulli
from distreg.families.links import Link, get_link
from distreg.families.ordinal import Acat, Cumulative, Ordinal
from distreg.formula import Formula, Linear, Name, parse_linear, quote, variables
from distreg.kernels import special
from distreg.kernels.special import where

_VARYING = {
    "1pl": (),
    "2pl": ("alpha",),
    "3pl": ("alpha", "guess"),
    "4pl": ("alpha", "guess", "lapse"),
    "grm": ("alpha",),
    "gpcm": ("alpha",),
}
_NEUTRAL = {"alpha": 1.0, "guess": 0.0, "lapse": 0.0}
# Where both asymptotes are free they share the unit interval. Guessing at a two-way choice must fit in.
_SHARES = {"guess": 0.6, "lapse": 0.4}
_TYPICAL = {"guess": 0.2, "lapse": 0.05}
# Data say little about one item's asymptote. Items that guess from 0.1 to 0.3 have a logit SD near 0.35.
_ASYMPTOTE: scales.Widths = (0.75, 0.5, 0.3)


class Irt(Family):
    """What all item response families share. `irt` makes one.

    Attributes
    ----------
    model : str
        "1pl", "2pl", "3pl", "4pl", "grm" or "gpcm".
    person, item : str
        The columns that say who answered, and what.
    """

    def __init__(self, model: str, person: str, item: str, **links: str | None) -> None:
        self.model, self.person, self.item = model, person, item
        self.name = f"irt_{model}"
        self.parameters = tuple(
            p if p.name in ("mu", *_VARYING[model]) else replace(p, fixed=_NEUTRAL[p.name]) for p in self.parameters
        )
        super().__init__(**links)
        self._links = {key: name for key, name in links.items() if name is not None}

    @property
    def registered_as(self) -> str:
        return "irt"

    def options(self) -> dict[str, Any]:
        return {"model": self.model, "person": self.person, "item": self.item} | super().options()

    def rewrite(self, formula: Formula) -> Formula:
        main = formula.main
        if isinstance(main, Linear):
            added = [f"(1 | {quote(name)})" for name in self._grouped(formula) if not _has(main, name)]
            main = parse_linear(" + ".join([main.text, *added]), center=main.center) if added else main
        unset = [name for name in _VARYING[self.model] if name not in {*formula.parts, *formula.fixed}]
        by_item = dict.fromkeys(unset, parse_linear(f"1 + (1 | {quote(self.item)})"))
        return replace(formula, main=main, parts={**formula.parts, **by_item})

    def _grouped(self, formula: Formula) -> tuple[str, ...]:
        """The columns whose levels each shift mu."""
        return self.person, self.item

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        groups = formula.main.groups if isinstance(formula.main, Linear) else ()
        intercept = any(group.name == self.person and group.effects.intercept for group in groups)
        anchor = None if "alpha" not in formula.parts else "Intercept" if intercept else ""
        return super().learn(response, formula, prior_classes) | {"anchor": anchor}

    def default_priors(self) -> Sequence[DefaultPrior]:
        # Only alpha times the person SD is identified. With no person intercept, all person SDs are 1.
        coef = self.learned["anchor"]
        return () if coef is None else (DefaultPrior("constant(1)", "sd", group=self.person, coef=coef),)

    def _discrimination(self) -> Scale:
        return scales.positive(self.link("alpha"), 1, scales.NARROW, df=math.inf)


def _has(side: Linear, column: str) -> bool:
    """Whether a predictor groups by a column, or has it as a main effect."""
    effects = (variables(*term.factors) for term in side.terms)
    return any(group.name == column for group in side.groups) or (Name(column),) in effects


class CappedLink(Link):
    """The logit of a probability that runs from 0 to `upper`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return capped_logit, (self.upper,)


@cache
def capped_logit(upper: float) -> Link:
    """The link logit(p / upper)."""
    logit = get_link("logit")

    def inverse(eta: TensorVariable) -> TensorVariable:
        share = logit.inverse(eta)
        return special.with_logs(upper * share, special.log(share) + math.log(upper))

    name = f"logit(p / {upper:g})"
    return CappedLink(name, lambda p: logit.forward(p / upper), lambda x: upper * expit(x), inverse, 0, upper)


class Logistic(Irt, Bernoulli):
    """P(y = 1) = guess + (1 - guess - lapse) logistic(alpha mu)."""

    parameters: tuple[Parameter, ...] = (
        Parameter.real("mu"),
        Parameter.positive("alpha"),
        Parameter.probability("guess", "logit", "probit"),
        Parameter.probability("lapse", "logit", "probit"),
    )

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        fixed = {name: formula.fixed.get(name, 0.0) for name in _SHARES if name not in formula.parts}
        if (taken := sum(fixed.values())) >= 1:
            given = " and ".join(f"{name} = {value:g}" for name, value in fixed.items())
            raise FormulaError(
                f"guess + lapse must be under 1, or ability would not raise the chance of a correct answer, "
                f"but the formula fixes {given}. Choose smaller values."
            )
        caps = {name: 1 - taken if fixed else _SHARES[name] for name in _SHARES if name not in fixed}
        return super().learn(response, formula, prior_classes) | {"caps": caps}

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = super().bound(learned)
        caps = {name: cap for name, cap in learned["caps"].items() if f"link_{name}" not in self._links}
        family.parameters = tuple(
            replace(p, link=capped_logit(caps[p.name])) if caps.get(p.name, 1) < 1 else p for p in self.parameters
        )
        return family

    def scales(self, columns: Columns) -> dict[str, Scale]:
        # Beside an asymptote the likelihood goes flat, so the priors' tails are normal.
        free = self.learned["caps"] or self.learned["anchor"] is not None
        found = {
            "mu": Scale(0, 2, 1.5, 2, df=math.inf) if free else Scale(0, *scales.WIDE),
            "alpha": self._discrimination(),
        }
        for name, typical in _TYPICAL.items():
            center = self.link(name).forward(min(typical, self.link(name).upper / 2))
            found[name] = Scale(float(center), *_ASYMPTOTE, df=math.inf)
        return found

    def log_density(self, x: Values) -> TensorVariable:
        right, z = special.as_tensor(x["y"]) > 0.5, self._logit(x)
        z = where(right, z, -z)
        guess, lapse = x["guess"], x["lapse"]
        if all(not isinstance(floor, TensorVariable) and floor == 0 for floor in (guess, lapse)):
            return self.guard(x, special.log_sigmoids(z)[0])
        # An answer's probability is (floor + ceiling exp(z)) / (1 + exp(z)), here with one exp and one log.
        floor, ceiling = where(right, guess, lapse), 1 - where(right, lapse, guess)
        small = pt.exp(where(z > 0, -z, z))
        vanishes = (z <= 0) & pt.eq(floor, 0)  # Then exp(z) is a factor, which must not underflow.
        top = where(z > 0, floor * small + ceiling, where(vanishes, ceiling, floor + ceiling * small))
        return self.guard(x, where(vanishes, z, 0) + pt.log(top / (1 + small)))

    def log_probabilities(self, x: Values) -> list[TensorVariable]:
        """The log probabilities of a wrong and of a right answer."""
        return [self.log_density({**x, "y": y}) for y in (0.0, 1.0)]

    def mean(self, x: Values) -> TensorVariable:
        guess, lapse = tensors(x, "guess", "lapse")
        return guess + (1 - guess - lapse) * get_link("logit").inverse(self._logit(x))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        chance = x["guess"] + (1 - x["guess"] - x["lapse"]) * expit(x["alpha"] * x["mu"])
        return super().sample(rng, {"mu": chance}, shape)

    def _logit(self, x: Values) -> TensorVariable:
        alpha, mu = tensors(x, "alpha", "mu")
        return alpha * mu


class Polytomous(Irt, Ordinal):
    """An ordinal family with thresholds for each item, whose `disc` is called `alpha`."""

    parameters = (Ordinal.parameters[0], Parameter.positive("alpha"))

    def rewrite(self, formula: Formula) -> Formula:
        thres = {"gr": Name(self.item), **formula.additions.get("thres", {})}
        return super().rewrite(replace(formula, additions={**formula.additions, "thres": thres}))

    def _grouped(self, formula: Formula) -> tuple[str, ...]:
        # An item's own thresholds already place it.
        own = variables(formula.additions["thres"]["gr"]) == (Name(self.item),)
        return (self.person,) if own else (self.person, self.item)

    def scales(self, columns: Columns) -> dict[str, Scale]:
        return {"mu": Scale(0, *scales.WIDE), "alpha": self._discrimination()}

    def log_density(self, x: Values) -> TensorVariable:
        return super().log_density(_with_disc(x))

    def log_probabilities(self, x: Values) -> list[TensorVariable]:
        return super().log_probabilities(_with_disc(x))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return super().sample(rng, _with_disc(x), shape)


def _with_disc(x: Values) -> Values:
    return x if "disc" in x else {**x, "disc": x["alpha"]}


class GradedResponse(Polytomous, Cumulative):
    """P(Y > k) = logistic(alpha (mu - threshold[item, k]))."""


class PartialCredit(Polytomous, Acat):
    """P(Y = k + 1 given Y is k or k + 1) = logistic(alpha (mu - threshold[item, k]))."""


def irt(model: str = "2pl", person: str = "person", item: str = "item", **links: str | None) -> Irt:
    """An item response model, for ``family=``, on data with one row per person and item.

    The binary models have P(y = 1) = guess + (1 - guess - lapse) logistic(alpha mu). mu gets
    ``(1 | person)`` and ``(1 | item)``, unless the formula already groups by that column or has it as a
    term. Each parameter that the model frees gets ``~ 1 + (1 | item)``, unless it has a formula or a
    fixed value; a formula also frees any of the others. Where `alpha` is free, the person SD is 1.

    guess + lapse stays under 1 through the links. If one is fixed, the other's logit runs over what is
    left; if both are free, guess is below 0.6 and lapse below 0.4. Naming a link lifts its bound.

    Parameters
    ----------
    model : {"1pl", "2pl", "3pl", "4pl", "grm", "gpcm"}
        "2pl" frees `alpha`, "3pl" also `guess`, and "4pl" also `lapse`. "grm" (graded response) and
        "gpcm" (generalised partial credit) are the cumulative and acat families with a free `alpha`, and
        with thresholds for each item in place of ``(1 | item)``.
    person, item
        The names of the two columns.
    **links
        ``link_alpha``, ``link_guess`` and ``link_lapse``; for "grm" and "gpcm", also ``link``.

    Examples
    --------
    >>> from distreg.formula import bf
    >>> irt("2pl", person="id").rewrite(bf("resp ~ rotate"))
    resp ~ rotate + (1 | id) + (1 | item)
    alpha ~ 1 + (1 | item)
    """
    key = str(model).strip().casefold()
    if key not in _VARYING:
        raise FamilyError(f"There is no item response model {model!r}. {suggestion(key, _VARYING)}")
    if not all(isinstance(name, str) and name for name in (person, item)) or person == item:
        raise FamilyError(f"person= and item= must name two columns, not {person!r:.60} and {item!r:.60}.")
    kinds: dict[str, type[Irt]] = {"grm": GradedResponse, "gpcm": PartialCredit}
    return kinds.get(key, Logistic)(key, person, item, **links)
