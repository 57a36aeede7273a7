"""Families that are built around other families. Each wrapper is imported when it is first needed."""

from distreg.families.base import Family, Response
from distreg.families.registry import constructor

_INNERMOST_FIRST = ("se", "cens", "trunc", "weights")


def wrap(family: Family, response: Response) -> Family:
    """Put a bound family inside the wrappers that the response's additions ask for."""
    for name in _INNERMOST_FIRST:
        if name in response.additions and name not in family.additions:
            family = constructor(name, wrappers=True).around(family, response)  # type: ignore[attr-defined]
    return family
