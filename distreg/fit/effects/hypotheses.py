"""Tests of statements about the parameters."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from distreg.arguments import check_probability
from distreg.errors import ArgumentError, warn
from distreg.fit.describe import describe
from distreg.fit.effects.claims import Claim, known_names, read_claim
from distreg.fit.effects.savage_dickey import is_at_bound, point_evidence
from distreg.fit.posterior import Posterior, require_fit, warn_if_unconverged

COLUMNS = ["Hypothesis", "Estimate", "Est.Error", "CI.Lower", "CI.Upper", "Evid.Ratio", "Post.Prob", "Star"]


class Hypotheses(pd.DataFrame):
    """A table that prints all its columns, since pandas would hide the interval in a narrow terminal."""

    def __repr__(self) -> str:
        return self.to_string(float_format="{:.3g}".format)


def hypothesis(
    fit: Posterior,
    hypothesis: str | Sequence[str] | Mapping[str, str],
    class_: str | None = "b",
    group: str | None = None,
    *,
    alpha: float = 0.05,
    robust: bool = False,
) -> pd.DataFrame:
    """Estimate the left side less the right of each statement, and weigh the evidence for it.

    For ``>`` and ``<``, the evidence ratio is the posterior odds, and the interval has the mass
    ``1 - 2 * alpha``. For ``=``, it is the Savage-Dickey Bayes factor in favour of equality, and the interval
    has the mass ``1 - alpha``. That ratio needs your own proper prior on each parameter involved; without
    them it is NaN, and a warning names the priors to give.

    Parameters
    ----------
    hypothesis : str, list of str, or dict from names to str
        Such as ``"x > 0"``, ``"x + x:z = 0"`` or ``"exp(sigma_x) < 1.5"``.
    class_, group : str, optional
        The start of the draws' names that is left out: ``b_`` by default, and ``sd_person__`` with
        ``class_="sd", group="person"``. Full names serve under the default and under ``class_=None``.
    alpha : float
    robust : bool
        Give the median and the MAD in place of the mean and the SD.

    Returns
    -------
    pandas.DataFrame
        ``Hypothesis, Estimate, Est.Error, CI.Lower, CI.Upper, Evid.Ratio, Post.Prob, Star``. The star marks a
        probability above ``1 - alpha`` or, for ``=``, an interval that excludes 0, unless 0 is at a bound.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ x", {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}, seed=1)
    >>> fit.hypothesis("x > 0.5")["Star"].tolist()
    ['*']
    """
    require_fit(fit, "hypothesis")
    check_probability("alpha", alpha, 0.05, below=0.5)
    given: Any = hypothesis.values() if isinstance(hypothesis, Mapping) else hypothesis
    texts = list(given) if pd.api.types.is_list_like(given) else [given]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ArgumentError(f'A hypothesis is a text such as "x > 0", or a list of them, not {hypothesis!r}.')
    names = known_names(fit.structure.layout, class_, group)
    claims = [read_claim(text, names) for text in texts]
    table = Hypotheses([_row(fit, claim, float(alpha), robust) for claim in claims], columns=COLUMNS)
    warn_if_unconverged(fit)
    if isinstance(hypothesis, Mapping):
        table["Hypothesis"] = list(hypothesis)
    return table


def _row(fit: Posterior, claim: Claim, alpha: float, robust: bool) -> list[Any]:
    columns = fit.values[..., list(claim.slots.values())].reshape(-1, len(claim.slots))
    draws = claim(columns)
    mass = 1 - alpha if claim.sign == "=" else 1 - 2 * alpha
    estimate, error, lower, upper = describe(draws[None, :, None], prob=mass, robust=robust).iloc[0]
    if claim.sign == "=":
        evidence = point_evidence(fit.structure, claim, columns)
        # At a bound, no interval can hold the point, so excluding it says nothing.
        ratio, star = evidence.ratio, (lower > 0 or upper < 0) and not is_at_bound(fit.structure, claim)
        probability = ratio / (1 + ratio)
        if evidence.note:
            warn(f"The hypothesis {claim.text!r} {evidence.note}")
    else:
        probability = float((draws > 0 if claim.sign == ">" else draws < 0).mean())
        ratio, star = (
            probability / (1 - probability) if probability < 1 else math.inf,
            probability > 1 - alpha,
        )
    return [claim.text, estimate, error, lower, upper, ratio, probability, "*" if star else ""]
