"""Families for ordered categories."""

from distreg.families.ordinal.acat import Acat
from distreg.families.ordinal.base import Ordinal
from distreg.families.ordinal.cratio import Cratio
from distreg.families.ordinal.cumulative import Cumulative
from distreg.families.ordinal.sratio import Sratio

__all__ = ["Acat", "Cratio", "Cumulative", "Ordinal", "Sratio"]
