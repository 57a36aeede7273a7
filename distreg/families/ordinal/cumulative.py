"""The cumulative model, also known as the ordered logit or probit, and as the graded response model."""

import math

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families.base import Values, tensors
from distreg.families.ordinal.base import SYMMETRIC_LINKS, Ordinal, count, discriminated, if_present
from distreg.families.outcomes import choose
from distreg.kernels import special
from distreg.kernels.special import where

_FAR = 700.0  # stands for infinity: exp(-700) is lost beside 1


class Cumulative(Ordinal):
    """P(Y <= k) = F(disc (threshold[k] - mu))."""

    name = "cumulative"
    threshold_kind = "ordered"

    def log_density(self, x: Values) -> TensorVariable:
        (y,) = tensors(x, "y")
        below, above = choose(y - 1, x["thres"]), choose(y, x["thres"])
        return self.guard(x, self._log_between(x, below, above, y < 1, y >= count(x)))

    def log_probabilities(self, x: Values) -> list[TensorVariable]:
        thresholds = [special.as_tensor(threshold) for threshold in x["thres"]]
        values = []
        for k, ends in enumerate(zip(thresholds[:1] + thresholds, thresholds + thresholds[-1:], strict=True)):
            y = special.as_tensor(k)
            values.append(if_present(x, k, self._log_between(x, *ends, y < 1, y >= count(x)), -math.inf))
        return values

    def _log_between(
        self,
        x: Values,
        below: TensorVariable,
        above: TensorVariable,
        first: TensorVariable,
        last: TensorVariable,
    ) -> TensorVariable:
        """The log mass between two thresholds. The `first` category lacks one, and the `last` the other."""
        (mu,) = tensors(x, "mu")
        low, high = discriminated(x, below - mu), discriminated(x, above - mu)
        if self.cdf.name == "logit":
            gap = where(first | last, _FAR, discriminated(x, above - below))
            return _log_logistic_mass(where(first, -_FAR, low), where(last, _FAR, high), gap)
        # Subtract within the tail in which both probabilities are small.
        right = last | (~first & (low + high > 0))
        if self.cdf.name in SYMMETRIC_LINKS:
            outer = special.log(self.cdf.inverse(where(right, -low, high)))
            inner = special.log(self.cdf.inverse(where(right, -high, low)))
        else:
            at_low, at_high = self.cdf.inverse(low), self.cdf.inverse(high)
            outer = where(right, special.log1m(at_low), special.log(at_high))
            inner = where(right, special.log1m(at_high), special.log(at_low))
        return outer + special.log1mexp(where(first | last, -math.inf, inner - outer))


def _log_logistic_mass(low: TensorVariable, high: TensorVariable, gap: TensorVariable) -> TensorVariable:
    """log(F(high) - F(low)), which for the logistic is F(high) F(-low) (1 - exp(-gap)), with one log."""
    linear = where(high < 0, high, 0) + where(low > 0, -low, 0)
    factors = (1 + pt.exp(where(high < 0, high, -high))) * (1 + pt.exp(where(low > 0, -low, low)))
    return linear + pt.log(-pt.expm1(-gap) / factors)
