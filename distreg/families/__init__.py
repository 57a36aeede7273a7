"""Likelihoods: one file per family, and the wrappers that go around any of them."""

from distreg.families.base import (
    Columns,
    DefaultPrior,
    Family,
    Parameter,
    Response,
    Scale,
    Values,
    Vector,
    tensors,
)
from distreg.families.binding import bind
from distreg.families.links import Link, get_link
from distreg.families.registry import as_family, brmsfamily
from distreg.families.storage import family_from_dict, family_to_dict
from distreg.families.support import Support

__all__ = [
    "Columns",
    "DefaultPrior",
    "Family",
    "Link",
    "Parameter",
    "Response",
    "Scale",
    "Support",
    "Values",
    "Vector",
    "as_family",
    "bind",
    "brmsfamily",
    "family_from_dict",
    "family_to_dict",
    "get_link",
    "tensors",
]
