"""The data sets of the case studies."""

from distreg.datasets.loading import load

__all__ = ["load"]
