"""Priors: read them, and match them to a model's parameters."""

from distreg.priors.catalog import log_density
from distreg.priors.distribution import Distribution, parse_distribution
from distreg.priors.matching import resolve
from distreg.priors.resolved import Resolved, Target, resolved_from_dict, resolved_to_dict
from distreg.priors.rows import Prior, Priors, prior
from distreg.priors.table import PriorsLike, as_priors, prior_table

__all__ = [
    "Distribution",
    "Prior",
    "Priors",
    "PriorsLike",
    "Resolved",
    "Target",
    "as_priors",
    "log_density",
    "parse_distribution",
    "prior",
    "prior_table",
    "resolve",
    "resolved_from_dict",
    "resolved_to_dict",
]
