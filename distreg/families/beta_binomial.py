"""The beta-binomial distribution."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Parameter, Scale, Values, tensors
from distreg.families.trials import Successes, log_choose
from distreg.kernels import special
from distreg.kernels.rising import log_rising


class BetaBinomial(Successes):
    """y ~ Binomial(trials, p), with p ~ Beta(mu phi, (1 - mu) phi)."""

    name = "beta_binomial"
    parameters = (Parameter.probability("mu"), Parameter.positive("phi"))

    def scales(self, columns: Columns) -> dict[str, Scale]:
        # Nearly flat in log(phi) up to 100, beyond which few data can tell the family from the binomial.
        phi = scales.positive(self.link("phi"), 5, natural="gamma(0.2, 0.01)")
        return super().scales(columns) | {"phi": phi}

    def log_density(self, x: Values) -> TensorVariable:
        y, n, mu, phi = tensors(x, "y", "trials", "mu", "phi")
        a, b = mu * phi, pt.exp(special.log1m(mu)) * phi
        return self.guard(x, log_choose(n, y) + log_rising(a, y) + log_rising(b, n - y) - log_rising(phi, n))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        mu, phi = np.asarray(x["mu"]), x["phi"]
        certain = (mu == 0) | (mu == 1)  # a link can round to either, and NumPy's beta refuses both
        share = np.where(certain, 0.5, mu)
        p = np.where(certain, mu, rng.beta(share * phi, (1 - share) * phi, shape))
        return {"y": rng.binomial(np.asarray(x["trials"], dtype=np.int64), p, shape).astype(float)}
