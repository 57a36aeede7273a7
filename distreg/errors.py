"""What distreg raises and says, and the phrases that its messages share."""

import difflib
import warnings
from collections.abc import Iterable
from itertools import islice
from pathlib import Path


class DistregError(Exception):
    """A mistake in what was passed to distreg. The message names the cause and the remedy."""


class FormulaError(DistregError, ValueError):
    """A formula cannot be read, or does not fit the family."""


class DataError(DistregError, ValueError):
    """The data do not fit the model."""


class FamilyError(DistregError, ValueError):
    """A family, link or processing tree is wrongly specified."""


class PriorError(DistregError, ValueError):
    """A prior cannot be read, or matches no parameter."""


class ArgumentError(DistregError, ValueError):
    """An argument has a value that the function cannot use."""


class LimitError(DistregError, ValueError):
    """The input is past a documented limit of size or nesting."""


class SamplingError(DistregError, RuntimeError):
    """The posterior cannot be sampled."""


class FileError(DistregError, OSError):
    """A file or data set cannot be found, read or written."""


class DistregWarning(UserWarning):
    """Something about the model or the data that the user should know."""


class ConvergenceWarning(DistregWarning):
    """A result rests on draws that fail their diagnostics."""


def warn(message: str, category: type[Warning] = DistregWarning) -> None:
    """Warn, pointing at the user's own line."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),), stacklevel=2)


def listing(items: Iterable[object], most: int = 8, *, total: int | None = None) -> str:
    """Join the first few items with commas, and count the rest, unless the `total` is known."""
    rest = iter(items)
    shown = ", ".join(map(str, islice(rest, most)))
    more = sum(1 for _ in rest) if total is None else max(0, total - most)
    return f"{shown} and {more} more" if more else shown


def nearest(word: str, choices: Iterable[str]) -> list[str]:
    """Sort the choices by their likeness to a word, whatever the letter case."""
    return sorted(choices, key=lambda choice: -_likeness(word, choice))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, if one is near, and lists the others."""
    ranked = nearest(word, choices)
    if not ranked:
        return ""
    guess = f"Did you mean '{ranked[0]}'? " if _likeness(word, ranked[0]) >= 0.6 else ""
    return f"{guess}Choose from: {listing(ranked, 20)}."


def _likeness(a: str, b: str) -> float:
    return difflib.SequenceMatcher(None, a[:100].casefold(), b[:100].casefold()).ratio()
