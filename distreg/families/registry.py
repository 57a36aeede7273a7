"""Families by name. A family's module is imported when it is first asked for."""

from collections.abc import Callable
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from distreg.errors import FamilyError, suggestion
from distreg.families.base import Family

FAMILIES = {
    "bernoulli": "bernoulli:Bernoulli",
    "gaussian": "gaussian:Gaussian",
    "exgaussian": "exgaussian:ExGaussian",
    "wiener": "wiener:Wiener",
    "student": "student:Student",
    "lognormal": "lognormal:Lognormal",
    "shifted_lognormal": "shifted_lognormal:ShiftedLognormal",
    "skew_normal": "skew_normal:SkewNormal",
    "gamma": "gamma:Gamma",
    "weibull": "weibull:Weibull",
    "exponential": "exponential:Exponential",
    "inverse_gaussian": "inverse_gaussian:InverseGaussian",
    "von_mises": "von_mises:VonMises",
    "beta": "beta:Beta",
    "binomial": "binomial:Binomial",
    "beta_binomial": "beta_binomial:BetaBinomial",
    "poisson": "poisson:Poisson",
    "negbinomial": "negbinomial:NegBinomial",
    "cumulative": "ordinal:Cumulative",
    "sratio": "ordinal:Sratio",
    "cratio": "ordinal:Cratio",
    "acat": "ordinal:Acat",
    "zero_inflated_poisson": "wrappers.inflation:zero_inflated_poisson",
    "zero_inflated_negbinomial": "wrappers.inflation:zero_inflated_negbinomial",
    "zero_inflated_binomial": "wrappers.inflation:zero_inflated_binomial",
    "zero_inflated_beta_binomial": "wrappers.inflation:zero_inflated_beta_binomial",
    "zero_inflated_beta": "wrappers.inflation:zero_inflated_beta",
    "zero_one_inflated_beta": "wrappers.inflation:zero_one_inflated_beta",
    "hurdle_poisson": "wrappers.inflation:hurdle_poisson",
    "hurdle_negbinomial": "wrappers.inflation:hurdle_negbinomial",
    "hurdle_gamma": "wrappers.inflation:hurdle_gamma",
    "hurdle_lognormal": "wrappers.inflation:hurdle_lognormal",
    "mixture": "wrappers.mixture:mixture",
    "categorical": "categorical:Categorical",
    "multinomial": "categorical:Multinomial",
    "mpt": "mpt:Mpt",
    "irt": "irt:irt",
}
"""Each name's constructor within this package, which is called as ``constructor(**family.options())``."""

WRAPPERS = {
    "weights": "wrappers.weights:Weighted",
    "se": "wrappers.se:KnownError",
    "cens": "wrappers.cens:Censored",
    "trunc": "wrappers.trunc:Truncated",
    "mixture": "wrappers.mixture:Mixture",
}
"""The same for the wrappers that response additions put on: a saved fit names them, a user never does."""

_SPELLINGS = {"normal": "gaussian", "ex_gaussian": "exgaussian"}
_LACKING = {
    *(
        "asym_laplace",
        "zero_inflated_asym_laplace",
        "com_poisson",
        "cox",
        "dirichlet",
        "dirichlet_multinomial",
    ),
    *(
        "discrete_weibull",
        "frechet",
        "gen_extreme_value",
        "geometric",
        "hurdle_cumulative",
        "logistic_normal",
    ),
    *("negbinomial2", "xbeta"),
}


def constructor(name: str, *, wrappers: bool = False) -> Callable[..., Family]:
    """The constructor of a family, in any letter case, with R's dots or with underscores."""
    known = FAMILIES | WRAPPERS if wrappers else FAMILIES
    key = name.strip().casefold().replace(".", "_")
    key = _SPELLINGS.get(key, key)
    if key in _LACKING:
        hint = ' It is "negbinomial" with bf(..., shape=1).' * (key == "geometric")
        raise FamilyError(f"distreg does not support brms's {key} family.{hint} You can subclass Family.")
    if "(" in key:
        raise FamilyError(
            f"'{name}' is R code. Give a family's name alone, or brmsfamily(name, link) to choose its link."
        )
    if key not in known:
        raise FamilyError(f"There is no family '{name}'. {suggestion(name, FAMILIES)}")
    return resolve_name(f"distreg.families.{known[key]}")


def brmsfamily(name: str, link: str | None = None, **options: Any) -> Family:
    """Choose a family and its links.

    Parameters
    ----------
    name
        The family's name, as in brms.
    link
        The link of ``mu``, if not the family's default.
    **options
        ``link_<parameter>`` for another parameter's link, and what else the family takes.

    Examples
    --------
    >>> brmsfamily("gaussian", "log", link_sigma="softplus")
    gaussian(link='log', link_sigma='softplus')
    """
    if not isinstance(name, str):
        raise FamilyError(f"A family's name is a string such as 'gaussian', not {name!r}.")
    if link is not None:
        options["link"] = link
    build = constructor(name)
    try:
        signature(build).bind(**options)
    except TypeError as error:
        raise FamilyError(f"The options of the {name} family are wrong: {error}.") from None
    return build(**options)


def as_family(family: str | Family) -> Family:
    """The family that a ``family=`` argument stands for."""
    if isinstance(family, str):
        return brmsfamily(family)
    if isinstance(family, type) and issubclass(family, Family):
        raise FamilyError(f"family= takes an instance, not a class. Write family={family.__name__}().")
    if not isinstance(family, Family):
        raise FamilyError(f"family= takes a name such as 'gaussian' or a brmsfamily(...), not {family!r}.")
    return family
