"""Ways to make a `Scale`. Each moves exactly with the response's units, where its link can."""

import math
from dataclasses import replace

import numpy as np

from distreg.families.base import Parameter, Scale
from distreg.families.links import Link, get_link

type Widths = tuple[float, float, float]
"""The prior scales of an intercept, a coefficient and a group SD."""

WIDE: Widths = (2.5, 2.5, 2.5)
"""For a mean on a log or logit scale."""
MODERATE: Widths = (2.5, 1.5, 1.5)
"""For a dispersion or a shape on a log scale."""
NARROW: Widths = (0.75, 0.5, 0.5)
"""With normal priors, for a parameter on a log scale whose likelihood goes flat as it nears 0."""


def stan(name: str, *arguments: float) -> str:
    """A prior in Stan's words, with every digit of its arguments."""
    return f"{name}({', '.join(repr(float(a)).removesuffix('.0') for a in arguments)})"


def robust_sd(y: np.ndarray) -> float:
    """An SD that a few outliers do not inflate, and that ties do not bring to 0."""
    q = np.quantile(y, [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
    ranges = max((q[4] - q[2]) / 1.349, (q[5] - q[1]) / 2.563, (q[6] - q[0]) / 3.920)
    return float(ranges or np.abs(y - q[3]).max() or abs(q[3]) or 1)


def location(link: Link, y: np.ndarray, sd: float | None = None) -> Scale:
    """The scale of a mean or a location that has the units of y. `sd` is that of y unless given."""
    sd = sd or robust_sd(y)
    if link.name == "identity":
        center = float(np.median(y))
        return Scale(center, 2.5 * sd, 2.5 * sd, 1.25 * sd, stan("student_t", 3, center, 2.5 * sd))
    typical = float(y.mean()) if y.mean() > 0 else float(np.abs(y).mean()) or sd
    if link.name == "log":
        return positive(link, typical, WIDE)
    if link.name == "inverse" and y.mean() < 0:
        typical = -typical
    # A link such as 1/mu spreads the small responses further than its slope at the mean suggests.
    linked = link.forward(y[y * typical > 0])
    quartiles = float(np.ptp(np.quantile(linked, [0.25, 0.75]))) if linked.size else 0
    sd = max(sd * _slope(link, typical, abs(typical)), quartiles / 1.349)
    return Scale(float(link.forward(typical)), 2.5 * sd, 2.5 * sd, 1.25 * sd)


def positive(
    link: Link,
    typical: float,
    widths: Widths = MODERATE,
    *,
    natural: str = "",
    df: float = 3,
    start: float | None = None,
) -> Scale:
    """The scale of a positive parameter near `typical`.

    `widths` are for the log link, and are carried over to any other. `typical` and `start` are on the
    natural scale. Without `natural`, the parameter on its own gets a half-t prior of scale `typical`.
    """
    stretch = 1 if link.name in ("log", "logm1") else typical * _slope(link, typical, typical)
    scale = _stretched(link, typical, widths, stretch, natural or stan("student_t", 3, 0, typical), df)
    return scale if start is None else replace(scale, start=float(link.forward(start)))


def dispersion(link: Link, y: np.ndarray) -> Scale:
    """The scale of a residual SD that has the units of y."""
    sd = robust_sd(y)
    return positive(link, sd, natural=stan("student_t", 3, 0, 1.25 * sd))


def shape(link: Link, typical: float, start: float | None = None) -> Scale:
    """The scale of a shape or a precision, of which only the order of magnitude is known."""
    return positive(link, typical, natural=stan("lognormal", math.log(typical), 2.5), start=start)


def delay(link: Link, y: np.ndarray, ceiling: float) -> Scale:
    """The scale of the time that passes before any response, started below `ceiling`."""
    typical = 0.7 * float(np.quantile(y, 0.1))
    start = min(typical, 0.7 * ceiling)
    return positive(link, typical, NARROW, natural=stan("uniform", 0, np.median(y)), df=math.inf, start=start)


def probability(
    link: Link, typical: float = 0.5, widths: Widths = WIDE, *, natural: str = "beta(1, 1)", df: float = 3
) -> Scale:
    """The scale of a probability near `typical`. `widths` are for the logit link."""
    if (link.lower, link.upper) == (0, 1):
        return _stretched(link, typical, widths, 1, natural, df)
    return _stretched(link, typical, widths, _slope(link, typical, 1) / _slope(_LOGIT, typical, 1), natural, df)


def unitless(parameter: Parameter) -> Scale:
    """A scale for a parameter of which only the bounds are known."""
    link, lower, upper = parameter.link, parameter.lower, parameter.upper
    if (lower, upper) == (0, 1):
        return probability(link)
    if lower == 0 and upper == math.inf:
        return positive(link, 1, natural="student_t(3, 0, 2.5)")
    if math.isfinite(upper - lower):
        return _stretched(link, (lower + upper) / 2, MODERATE, 1, stan("uniform", lower, upper), 3)
    typical = lower + 1 if math.isfinite(lower) else upper - 1 if math.isfinite(upper) else 0
    return _stretched(link, typical, WIDE, 1, stan("student_t", 3, typical, 2.5), 3)


_LOGIT = get_link("logit")


def _stretched(link: Link, typical: float, widths: Widths, stretch: float, natural: str, df: float) -> Scale:
    spread, effect, group = (stretch * width for width in widths)
    return Scale(float(link.forward(typical)), spread, effect, group, natural, df)


def _slope(link: Link, at: float, unit: float) -> float:
    """The size of the link's slope. The step is relative, so that it changes with the units."""
    step = unit / 1024
    return abs(float(link.forward(at + step) - link.forward(at))) / step
