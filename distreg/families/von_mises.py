"""The von Mises distribution, for angles."""

import math
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import i0e

from distreg.families import scales
from distreg.families.base import Columns, Family, Parameter, Scale, Values, tensors
from distreg.families.support import Support
from distreg.kernels import special

_KNEE = 6.0


class VonMises(Family):
    """An angle with mean direction mu and concentration kappa."""

    name = "von_mises"
    parameters = (Parameter.real("mu", "tan_half", "identity"), Parameter.positive("kappa"))
    support = Support(
        -math.pi,
        math.pi,
        closed=(True, True),
        remedy="Give angles in radians, and wrap them with numpy.angle(numpy.exp(1j * y)).",
    )

    def scales(self, columns: Columns) -> dict[str, Scale]:
        resultant = np.exp(1j * columns["y"]).mean()
        direction, length = float(np.angle(resultant)), float(abs(resultant))
        if self.link("mu").name == "identity":
            # The likelihood repeats with each turn, and a normal prior leaves the other turns no mass.
            mu = Scale(direction, 1, 1, 1, df=math.inf)
        else:
            # A standard Cauchy on tan(mu / 2) is uniform on the circle.
            mu = Scale(0, 1, 1, 1, df=1, start=math.tan(0.49 * direction))
        typical = (0.1 + length) / (1.001 - length * length)
        natural = scales.stan("student_t", 3, 0, max(100, typical))
        return {"mu": mu, "kappa": scales.positive(self.link("kappa"), typical, (1.5, 1, 1), natural=natural)}

    def log_density(self, x: Values) -> TensorVariable:
        y, mu, kappa = tensors(x, "y", "mu", "kappa")
        half = pt.sin(0.5 * (y - mu))
        return self.guard(x, -2 * kappa * half * half - _log_i0e(kappa) - math.log(2 * math.pi))

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return {"y": rng.vonmises(x["mu"], x["kappa"], shape)}


def _log_i0e(kappa: TensorVariable) -> TensorVariable:
    """log(I0(kappa) exp(-kappa)), by a polynomial, which vectorises where the Bessel routine does not."""
    near = 1 / (kappa + _KNEE)
    return pt.log(special.polynomial(1 - 2 * _KNEE * near, _coefficients()) * pt.sqrt(near))


@cache
def _coefficients() -> list[float]:
    """i0e(k) sqrt(k + c), which has a limit at infinity, as a polynomial in t = (k - c) / (k + c)."""

    def smooth(t: Any) -> Any:
        kappa = _KNEE * (1 + t) / (1 - t)
        return i0e(kappa) * np.sqrt(kappa + _KNEE)

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(smooth, 28)).tolist()
