"""The adjacent-category model, also known as the partial credit model."""

import math

from pytensor.tensor import TensorVariable

from distreg.families.base import Values, tensors
from distreg.families.ordinal.base import Ordinal, discriminated, if_present
from distreg.families.outcomes import choose
from distreg.kernels import special


class Acat(Ordinal):
    """P(Y = k + 1 given Y is k or k + 1) = F(disc (mu - threshold[k]))."""

    name = "acat"

    def log_density(self, x: Values) -> TensorVariable:
        scores = self._scores(x)
        return self.guard(x, choose(x["y"], scores) - special.logsumexp(scores))

    def log_probabilities(self, x: Values) -> list[TensorVariable]:
        scores = self._scores(x)
        total = special.logsumexp(scores)
        return [score - total for score in scores]

    def _scores(self, x: Values) -> list[TensorVariable]:
        """The log odds of each category against the first."""
        (mu,) = tensors(x, "mu")
        scores = [special.as_tensor(0)]
        for k, threshold in enumerate(x["thres"], start=1):
            odds = discriminated(x, mu - threshold)
            if self.cdf.name != "logit":
                q = self.cdf.inverse(odds)
                odds = special.log(q) - special.log1m(q)
            scores.append(if_present(x, k, scores[-1] + odds, -math.inf))
        return scores
