"""Student's t distribution."""

import math

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values
from distreg.families.gaussian import standardized
from distreg.families.links import LOCATION_LINKS, get_link
from distreg.kernels import special
from distreg.kernels.incomplete import log_betainc
from distreg.kernels.special import where


class Student(Family):
    """y = mu + sigma t, where t has nu degrees of freedom."""

    name = "student"
    parameters = (
        Parameter.real("mu", *LOCATION_LINKS),
        Parameter.positive("sigma"),
        Parameter("nu", get_link("logm1"), lower=1, links=("logm1", "identity")),
    )

    def scales(self, columns: Columns) -> dict[str, Scale]:
        y = columns["y"]
        return {
            "mu": scales.location(self.link("mu"), y),
            "sigma": scales.dispersion(self.link("sigma"), y),
            # The data cannot tell one large nu from another.
            "nu": scales.positive(self.link("nu"), 15, (1, 0.75, 0.75), natural="gamma(2, 0.1)", df=math.inf),
        }

    def log_density(self, x: Values) -> TensorVariable:
        z, nu = standardized(x), special.as_tensor(x["nu"])
        return self.guard(x, _log_peak(nu) - 0.5 * (nu + 1) * pt.log1p(z * z / nu) - special.log(x["sigma"]))

    def log_cdf(self, x: Values) -> TensorVariable:
        return self.guard(x, _log_cdf(standardized(x), special.as_tensor(x["nu"])))

    def log_sf(self, x: Values) -> TensorVariable:
        return self.guard(x, _log_cdf(-standardized(x), special.as_tensor(x["nu"])))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": x["mu"] + x["sigma"] * rng.standard_t(x["nu"], shape)}


def _log_peak(nu: TensorVariable) -> TensorVariable:
    return pt.gammaln(0.5 * (nu + 1)) - pt.gammaln(0.5 * nu) - 0.5 * pt.log(math.pi * nu)


def _log_cdf(z: TensorVariable, nu: TensorVariable) -> TensorVariable:
    # The incomplete beta function has an infinite slope at z = 0, where the CDF is a straight line.
    central = pt.lt(z * z, 1e-10)
    odds = where(central, 1, z * z) / nu
    share = special.with_logs(1 / (1 + odds), -pt.log1p(odds), -pt.log1p(1 / odds))
    tail = log_betainc(0.5 * nu, 0.5, share) - special.LOG_2
    line = pt.log(0.5 + where(central, z, 0) * pt.exp(_log_peak(nu)))
    return where(central, line, where(pt.lt(z, 0), tail, pt.log1p(-pt.exp(tail))))
