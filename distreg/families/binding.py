"""From the family that a user chose to the likelihood of their data."""

from typing import TYPE_CHECKING

from distreg.errors import FormulaError, listing
from distreg.families.base import Family, Response
from distreg.families.wrappers import wrap

if TYPE_CHECKING:
    from distreg.formula import Formula

WRAPPED = ("weights", "se", "cens", "trunc")
"""The additions that a wrapper provides, for any family that allows it."""

_READERS = {
    "dec": "the wiener family",
    "trials": "the binomial, beta_binomial and multinomial families",
    "thres": "the ordinal families",
    "tree": "processing trees",
}


def bind(family: Family, response: Response, formula: Formula, prior_classes: frozenset[str]) -> Family:
    """Let the family learn from its training data, and wrap it as the response's additions ask.

    `formula` has been through ``family.rewrite``.
    """
    others = [name for name in formula.additions if name not in family.additions]
    if refused := [name for name in others if name not in WRAPPED]:
        uses = listing(f"{name}() is for {_READERS[name]}" for name in refused)
        raise FormulaError(
            f"The {family.name} family does not take {refused[0]}(): {uses}. "
            "Remove it from the formula, or pass that family as family=."
        )
    family = family.bound(family.learn(response, formula, prior_classes))
    if not others:
        return family

    return wrap(family, response)
