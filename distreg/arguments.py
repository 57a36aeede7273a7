"""Checks that the arguments of many functions share."""

from collections.abc import Collection
from numbers import Integral, Real

from distreg.errors import ArgumentError, suggestion


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} cannot be {value!r}. {suggestion(str(value), choices)}")


def check_probability(name: str, value: object, example: float, below: float = 1) -> None:
    """Refuse anything but a number above 0 and below `below`."""
    if not (isinstance(value, Real) and 0 < float(value) < below):
        raise ArgumentError(f"{name} must lie between 0 and {below:g}, such as {example}, not {value!r}.")


def whole_number(name: str, value: object, least: int) -> int:
    """The value of an argument that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
