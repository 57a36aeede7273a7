"""Multinomial processing trees."""

from distreg.families.mpt.family import Mpt, mpt, read_mpt
from distreg.families.mpt.identification import Identification
from distreg.families.mpt.layouts import ANSWER, COUNT, TOTAL, TREE

__all__ = ["ANSWER", "COUNT", "TOTAL", "TREE", "Identification", "Mpt", "mpt", "read_mpt"]
