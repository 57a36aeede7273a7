"""Extra zeros and hurdles, under brms's names."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.errors import DataError
from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Response, Scale, Values, tensors
from distreg.families.registry import constructor
from distreg.families.support import read_numbers
from distreg.families.wrappers.base import Wrapper, only_where, rows
from distreg.families.wrappers.intervals import log_between, log_tails
from distreg.kernels import special
from distreg.kernels.special import log, log1m, where


class Positive(Wrapper):
    """A count family, given that the count is above 0."""

    def surround(self, inner: Family) -> None:
        super().surround(inner)
        self.support = replace(inner.support, lower=1)

    def log_total(self, x: Values) -> TensorVariable:
        """log P(Y > 0) in the inner family."""
        return special.log1mexp(self.inner.log_density({**x, "y": special.as_tensor(0)}))

    def log_density(self, x: Values) -> TensorVariable:
        return self.guard(x, self.inner.log_density(x) - self.log_total(x))

    def log_cdf(self, x: Values) -> TensorVariable:
        return log_between(self.inner, x, 0.0, x["y"]) - self.log_total(x)

    def log_sf(self, x: Values) -> TensorVariable:
        return self.inner.log_sf(x) - self.log_total(x)

    def mean(self, x: Values) -> TensorVariable:
        return pt.exp(log(self.inner.mean(x)) - self.log_total(x))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        from distreg.families.wrappers.restricted import sample_between

        return {"y": sample_between(self.inner, rng, x, shape, 0.0, np.inf)}


class Inflated(Wrapper):
    """A family with more probability on the ends of its support, which the parameters `extra` give."""

    closes: tuple[bool, bool]

    def __init__(self, name: str, inner: Family, extra: tuple[str, ...], links: dict[str, Any]) -> None:
        # Check all the links at once, so that an error speaks of this family.
        self.name = name
        self.parameters = (*inner.parameters, *map(Parameter.probability, extra))
        Family.__init__(self, **links)
        self._name, self.extra = name, self.parameters[-len(extra) :]
        own = {f"link_{p.name}" for p in self.extra}
        inner_links = {key: link for key, link in self._links.items() if key not in own}
        base = type(inner.base)(**inner_links)
        self.surround(Positive(base) if isinstance(inner, Positive) else base)

    def surround(self, inner: Family) -> None:
        super().surround(inner)
        self.name, self.parameters = self._name, (*inner.parameters, *self.extra)
        remedy = inner.support.remedy if inner.support.integer else "Correct or remove those rows."
        self.support = replace(inner.support, lower=0, closed=self.closes, remedy=remedy)

    def options(self) -> dict[str, Any]:
        return dict(self._links)

    def outcome(self, response: Response) -> Columns:
        y = read_numbers(response, self.support, self.name)
        return self.inner.outcome(response) if self.additions else {"y": y}

    def scales(self, columns: Columns) -> dict[str, Scale]:
        if "y" in columns:
            ordinary = self.inner.support.contains(columns["y"])
            if not ordinary.any():
                raise DataError(
                    f"The {self.name} family needs some {self.inner.support}, but the response has none. "
                    "Check the column, or choose the bernoulli family."
                )
            columns = rows(columns, ordinary)
        # The first width makes the probability nearly uniform. Seven degrees of freedom hold it back from
        # 0, where the likelihood of extra zeros is flat.
        extra = {p.name: scales.probability(p.link, widths=(1.6, 2.5, 2), df=7) for p in self.extra}
        return self.inner.scales(columns) | extra

    def log_ordinary(self, x: Values, edge: TensorVariable) -> TensorVariable:
        """The inner log density, and -inf in the rows on an `edge`, which its support leaves out."""
        x = {**x, "y": where(edge, 1 if self.support.integer else 0.5, x["y"])}
        return only_where(~edge, self.inner.log_density, self.inner, x, -math.inf)


class ZeroInflated(Inflated):
    """0 with the probability `zero`, or else a draw of the inner family: a hurdle if that is never 0."""

    closes = (True, False)

    @property
    def zero(self) -> Parameter:
        """zi or hu."""
        return self.extra[0]

    def log_density(self, x: Values) -> TensorVariable:
        y, p = tensors(x, "y", self.zero.name)
        zero = pt.eq(y, 0)
        if self.inner.support.contains(np.zeros(1)).all():
            value = special.logaddexp(where(zero, log(p), -math.inf), log1m(p) + self.inner.log_density(x))
        else:
            value = where(zero, log(p), log1m(p) + self.log_ordinary(x, zero))
        return self.guard(x, value)

    def log_cdf(self, x: Values) -> TensorVariable:
        p = x[self.zero.name]
        return self.guard(x, special.logaddexp(log(p), log1m(p) + log_tails(self.inner, x, x["y"])[0]))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, log1m(x[self.zero.name]) + log_tails(self.inner, x, x["y"])[1])

    def mean(self, x: Values) -> TensorVariable:
        return pt.exp(log1m(x[self.zero.name])) * self.inner.mean(x)

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": np.where(rng.random(shape) < x[self.zero.name], 0.0, self.inner.sample(rng, x, shape)["y"])}


class ZeroOneInflated(Inflated):
    """0 or 1 with probability zoi, and then 1 with probability coi; otherwise a draw of the inner family."""

    closes = (True, True)
    has_cdf = False

    def log_density(self, x: Values) -> TensorVariable:
        y, zoi, coi = tensors(x, "y", "zoi", "coi")
        edge = pt.eq(y, 0) | pt.eq(y, 1)
        on_edge = log(zoi) + where(y > 0, log(coi), log1m(coi))
        return self.guard(x, where(edge, on_edge, log1m(zoi) + self.log_ordinary(x, edge)))

    def mean(self, x: Values) -> TensorVariable:
        zoi, coi = tensors(x, "zoi", "coi")
        return zoi * coi + pt.exp(log1m(zoi)) * self.inner.mean(x)

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        edge, one = rng.random(shape) < x["zoi"], rng.random(shape) < x["coi"]
        return {"y": np.where(edge, one, self.inner.sample(rng, x, shape)["y"])}


def _named(prefix: str, inner: str) -> Callable[..., Family]:
    """The constructor of the family that brms calls ``<prefix>_<inner>``."""

    def build(link: str | None = None, **links: str | None) -> Family:
        name, family, links = f"{prefix}_{inner}", constructor(inner)(), {"link": link, **links}
        if prefix == "zero_one_inflated":
            return ZeroOneInflated(name, family, ("zoi", "coi"), links)
        if prefix == "hurdle":
            return ZeroInflated(name, Positive(family) if family.support.integer else family, ("hu",), links)
        return ZeroInflated(name, family, ("zi",), links)

    return build


zero_inflated_poisson = _named("zero_inflated", "poisson")
zero_inflated_negbinomial = _named("zero_inflated", "negbinomial")
zero_inflated_binomial = _named("zero_inflated", "binomial")
zero_inflated_beta_binomial = _named("zero_inflated", "beta_binomial")
zero_inflated_beta = _named("zero_inflated", "beta")
zero_one_inflated_beta = _named("zero_one_inflated", "beta")
hurdle_poisson = _named("hurdle", "poisson")
hurdle_negbinomial = _named("hurdle", "negbinomial")
hurdle_gamma = _named("hurdle", "gamma")
hurdle_lognormal = _named("hurdle", "lognormal")
