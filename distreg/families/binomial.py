"""The binomial distribution."""

import math

import numpy as np
from pytensor.tensor import TensorVariable

from distreg.families.base import Columns, Parameter, Values, tensors
from distreg.families.trials import Successes, log_choose
from distreg.kernels import special
from distreg.kernels.incomplete import log_betainc, log_betaincc


class Binomial(Successes):
    """y ~ Binomial(trials, mu)."""

    name = "binomial"
    parameters = (Parameter.probability("mu"),)

    def log_density(self, x: Values) -> TensorVariable:
        y, n, mu = tensors(x, "y", "trials", "mu")
        successes = special.xlogy(y, mu)
        failures = special.xlogy(n - y, _complement(mu))
        return self.guard(x, log_choose(n, y) + successes + failures)

    def log_cdf(self, x: Values) -> TensorVariable:
        y, n, mu = tensors(x, "y", "trials", "mu")
        value = log_betaincc(y + 1, special.where(y < n, n - y, 1), mu)
        return self.guard(x, special.where(y < n, value, 0))

    def log_sf(self, x: Values) -> TensorVariable:
        y, n, mu = tensors(x, "y", "trials", "mu")
        value = log_betainc(y + 1, special.where(y < n, n - y, 1), mu)
        return self.guard(x, special.where(y < n, value, -math.inf))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": rng.binomial(np.asarray(x["trials"], dtype=np.int64), x["mu"], shape).astype(float)}


def _complement(p: TensorVariable) -> TensorVariable:
    """1 - p, with its exact log if p came out of a link."""
    return special.with_logs(1 - p, special.known_logs(p)[1])
