"""The Wiener family: its parameters, its response and its lapses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.errors import DataError, FamilyError, FormulaError
from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Response, Scale, Values, tensors
from distreg.families.support import Support, read_numbers
from distreg.families.wiener.decisions import read_decisions
from distreg.families.wiener.density import is_zero, log_passage
from distreg.families.wiener.moments import moments
from distreg.families.wiener.sampler import first_passage
from distreg.kernels import special
from distreg.kernels.special import where

if TYPE_CHECKING:
    from distreg.formula import Formula


class Wiener(Family):
    """A diffusion with drift mu and unit SD, from ``bias * bs`` to 0 or `bs`; y is `ndt` plus its time.

    `sv` is the SD of the drift between trials. `lapse` is the share of guesses: either response, at a time
    that is uniform over `lapse_range`, by default from 0 to the slowest response. Both are 0 unless they
    are given a value, a formula or a prior.
    """

    name = "wiener"
    kind = "diffusion"
    parameters: tuple[Parameter, ...] = (
        Parameter.real("mu", "identity", "log", "softplus", "squareplus"),
        Parameter.positive("bs"),
        Parameter.positive("ndt"),
        Parameter.probability("bias"),
        Parameter.positive("sv", fixed=0.0),
        Parameter.probability("lapse", fixed=0.0),
    )
    support = Support(0, remedy="Remove those trials. If a sign codes the choice, use abs(rt) | dec(rt > 0).")
    additions = ("dec",)
    outcome_names = ("y", "dec")

    def __init__(
        self, link: str | None = None, lapse_range: Sequence[float] | None = None, **links: str | None
    ) -> None:
        super().__init__(link, **links)
        self.lapse_range = None if lapse_range is None else _checked_range(lapse_range)

    def options(self) -> dict[str, Any]:
        return {**super().options(), "lapse_range": self.lapse_range}

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        if "dec" not in formula.additions:
            raise FormulaError(
                "The wiener family needs each trial's choice as well as its time. "
                f"Write '{response.label} | dec(choice) ~ ...', with your column in place of choice."
            )
        free = sorted({"sv", "lapse"} & prior_classes)
        guesses = None
        if "lapse" in formula.parts or formula.fixed.get("lapse", "lapse" in free):
            if self.lapse_range is None and response.values is None:
                raise FamilyError("With no response times, lapses need brmsfamily('wiener', lapse_range=).")
            guesses = self.lapse_range or [0.0, float(read_numbers(response, self.support, self.name).max())]
        elif self.lapse_range and "lapse" not in formula.fixed:
            raise FamilyError("lapse_range is set, but the model has no lapses. Add 'lapse ~ 1' or lapse=0.02 to bf().")
        choices = response.additions.get("dec", {}).get("x")
        coding = [0, 1] if choices is None else read_decisions(choices)[1]
        return {"coding": coding, "lapse_range": guesses, "free": free}

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = super().bound(learned)
        free = learned.get("free", ())
        family.parameters = tuple(replace(p, fixed=None) if p.name in free else p for p in self.parameters)
        return family

    def outcome(self, response: Response) -> Columns:
        times = super().outcome(response)
        choices = response.additions.get("dec", {}).get("x")
        if choices is None:
            raise DataError("The data do not hold the choices that dec() names. Add their column.")
        return {**times, "dec": read_decisions(choices)[0]}

    def restore(self, columns: Columns, response: Response) -> Response:
        coding = np.array(self.learned.get("coding", [0, 1]))
        choices = pd.Series(coding[columns["dec"].astype(int)], index=response.index)
        return replace(super().restore(columns, response), additions={**response.additions, "dec": {"x": choices}})

    def scales(self, columns: Columns) -> dict[str, Scale]:
        # The noise has SD 1 per unit of time, so evidence is measured in the square root of that unit.
        y = columns["y"]
        root = math.sqrt(np.median(y) - 0.7 * np.quantile(y, 0.1))
        if self.link("mu").name == "identity":
            mu = Scale(0, 2.5 / root, 1.5 / root, 1 / root)
        else:
            mu = scales.positive(self.link("mu"), 1 / root, (1, 0.75, 0.75), df=math.inf)
        bs, sv = scales.stan("lognormal", math.log(2.5 * root), 1), scales.stan("normal", 0, 1 / root)
        walls = self.ceilings(columns).get("ndt", np.array(np.inf))
        return {
            "mu": mu,
            "bs": scales.positive(self.link("bs"), 2.5 * root, scales.NARROW, natural=bs, df=math.inf),
            "ndt": scales.delay(self.link("ndt"), y, float(walls.min())),
            "bias": scales.probability(self.link("bias"), 0.5, scales.NARROW, natural="beta(2, 2)", df=math.inf),
            "sv": scales.positive(self.link("sv"), 0.5 / root, scales.NARROW, natural=sv, df=math.inf),
            "lapse": scales.probability(self.link("lapse"), 0.02, (1.5, 1, 1.5), natural="beta(1, 9)", df=math.inf),
        }

    def ceilings(self, columns: Columns) -> Columns:
        y = columns["y"]
        if not self._guesses:
            return {"ndt": y}
        guessable = (y >= self._guesses[0]) & (y <= self._guesses[1])
        return {} if guessable.all() else {"ndt": np.where(guessable, np.inf, y)}

    def log_density(self, x: Values) -> TensorVariable:
        y, dec, mu, bs, ndt = tensors(x, "y", "dec", "mu", "bs", "ndt")
        after = pt.gt(y, ndt)
        passage = log_passage(where(after, y - ndt, 1), pt.gt(dec, 0.5), mu, bs, x["bias"], x["sv"])
        value = where(after, passage, -math.inf)
        if not is_zero(lapse := x["lapse"]):
            low, high = self._guesses
            guess = where(pt.ge(y, low) & pt.le(y, high), -math.log(2 * (high - low)), -math.inf)
            value = special.logaddexp(value + special.log1m(lapse), guess + special.log(lapse))
        return self.guard(x, value)

    def mean(self, x: Values) -> TensorVariable:
        mu, bs, sv = tensors(x, "mu", "bs", "sv")
        time = x["ndt"] + bs * bs * moments(mu * bs, sv * bs, x["bias"])[0]
        return time if is_zero(x["lapse"]) else time + x["lapse"] * (sum(self._guesses) / 2 - time)

    def derived(self, x: Values) -> dict[str, TensorVariable]:
        mu, bs, sv = tensors(x, "mu", "bs", "sv")
        chance = moments(mu * bs, sv * bs, x["bias"])[1]
        return {"p_upper": chance + x["lapse"] * (0.5 - chance)}

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        drift = x["mu"] if is_zero(x["sv"]) else rng.normal(x["mu"], x["sv"], shape)
        time, dec = first_passage(rng, drift * x["bs"], x["bias"], shape)
        y = x["ndt"] + x["bs"] ** 2 * time
        if np.any(x["lapse"]):
            guess = rng.random(shape) < x["lapse"]
            low, high = self._guesses
            y[guess], dec[guess] = rng.uniform(low, high, guess.sum()), rng.integers(2, size=guess.sum())
        return {"y": y, "dec": dec}

    @property
    def _guesses(self) -> list[float]:
        """The range of a guess's time, or nothing if the model has no lapses."""
        return self.learned.get("lapse_range", self.lapse_range) or []


def _checked_range(given: Any) -> list[float]:
    try:
        low, high = np.asarray(given, dtype=float).tolist()
        if 0 <= low < high < math.inf:
            return [low, high]
    except TypeError, ValueError:
        pass
    raise FamilyError(f"lapse_range takes two times with 0 <= low < high, such as (0, 3), not {given!r}.")
