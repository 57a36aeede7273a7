"""The sequential model, stated by the chance of stopping."""

import math

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families.base import Values, tensors
from distreg.families.ordinal.base import SYMMETRIC_LINKS, Ordinal, discriminated, if_present
from distreg.kernels import special
from distreg.kernels.special import where


class Sratio(Ordinal):
    """P(Y = k given Y >= k) = F(disc (threshold[k] - mu))."""

    name = "sratio"

    def log_step(self, z: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
        """The log probabilities of stopping and of going on, at z = disc (threshold - mu)."""
        stop = self.cdf.inverse(z)
        return special.log(stop), special.log1m(stop)

    def log_density(self, x: Values) -> TensorVariable:
        y, mu = tensors(x, "y", "mu")
        terms = []
        for k, threshold in enumerate(x["thres"]):
            z = where(y >= k, discriminated(x, threshold - mu), 0)
            if self.cdf.name in SYMMETRIC_LINKS:
                step = special.log(self.cdf.inverse(where(y > k, -z, z)))
            else:
                stop, go = self.log_step(z)
                step = where(y > k, go, stop)
            terms.append(if_present(x, k + 1, where(y >= k, step, 0), 0))
        return self.guard(x, pt.add(*terms) if len(terms) > 1 else terms[0])

    def log_probabilities(self, x: Values) -> list[TensorVariable]:
        (mu,) = tensors(x, "mu")
        reached, values = special.as_tensor(0), []
        for k, threshold in enumerate(x["thres"]):
            stop, go = self.log_step(discriminated(x, threshold - mu))
            values.append(reached + if_present(x, k + 1, stop, 0))
            reached = if_present(x, k + 1, reached + go, -math.inf)
        return [*values, reached]
