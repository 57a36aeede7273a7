"""The diffusion model of choices and response times."""

from distreg.families.wiener.family import Wiener

__all__ = ["Wiener"]
