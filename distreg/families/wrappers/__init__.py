"""Families that are built around other families."""

from distreg.families.base import Family, Response
from distreg.families.wrappers.cens import Censored
from distreg.families.wrappers.se import KnownError
from distreg.families.wrappers.trunc import Truncated
from distreg.families.wrappers.weights import Weighted


def wrap(family: Family, response: Response) -> Family:
    """Put a bound family inside the wrappers that the response's additions ask for, the innermost first."""
    for wrapper in (KnownError, Censored, Truncated, Weighted):
        name = wrapper.registered_as
        if name in response.additions and name not in family.additions:
            family = wrapper.around(family, response)
    return family
