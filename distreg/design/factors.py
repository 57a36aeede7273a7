"""Factors: their labels, the order of their levels, and how new data find them again."""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal, Self

import numpy as np
import pandas as pd

from distreg.errors import DataError, listing, warn

PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")

# Unicode's collation puts these signs before digits and letters, in this order.
_SIGNS = str.maketrans({sign: chr(i) for i, sign in enumerate(" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$")})

type Origin = Literal["declared", "text", "date", "number"]


@dataclass(frozen=True, eq=False)
class Factor:
    """A categorical value for each row.

    Attributes
    ----------
    codes : ndarray of int
        Positions in `levels`; -1 is missing.
    origin : {"declared", "text", "date", "number"}
        What the levels were before they became labels.
    contrast : str or None
        The scheme that `C()` asked for.
    """

    codes: np.ndarray
    levels: tuple[str, ...]
    ordered: bool = False
    origin: Origin = "declared"
    contrast: str | None = None

    def used(self) -> Self:
        """Drop the levels that no row has."""
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return self if counts.all() else self.arranged([self.levels[i] for i in np.flatnonzero(counts)])

    def arranged(self, levels: Sequence[str]) -> Self:
        """Number the rows by other levels. A row whose level is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        return replace(self, codes=np.append(self.positions(levels), -1)[self.codes], levels=tuple(levels))

    def positions(self, levels: Sequence[str]) -> np.ndarray:
        """Where each of this factor's levels stands among `levels`, or -1. 1, 1.0 and "1" match."""
        known = {level: i for i, level in enumerate(levels)}
        found = np.array([known.get(level, -1) for level in self.levels], dtype=np.intp)
        if (found < 0).any():
            # A number has lost its spelling, so 7 may be "007". Between two texts only ".0" is noise.
            plain = _shortest if self.origin == "number" else lambda text: text.removesuffix(".0")
            spellings = defaultdict(list)
            for level, i in known.items():
                spellings[plain(level)].append(i)
            for i in np.flatnonzero(found < 0).tolist():
                if len(matches := spellings.get(plain(self.levels[i]), [])) == 1:
                    found[i] = matches[0]
        return found

    def codes_among(self, levels: Sequence[str], what: str, rows: pd.Index) -> np.ndarray:
        """Number the rows by `levels`, refusing any other value."""
        codes = self.arranged(levels).codes
        if (unknown := codes < 0).any():
            names = (repr(self.levels[i]) if i >= 0 else "NA" for i in np.unique(self.codes[unknown]))
            raise DataError(
                f"{what} holds {listing(names)} in {name_rows(rows[unknown])}, but its levels are "
                f"{listing(map(repr, levels), 20)}. Correct or remove those rows."
            )
        return codes


def name_rows(rows: pd.Index) -> str:
    """Name the first few rows by their labels, and count the rest."""
    return f"row{'s' * (len(rows) > 1)} {listing(rows[:8], total=len(rows))}"


def label(value: object) -> str:
    """The name of a level, which is the same whatever type held the value."""
    match value:
        case str():
            return str(value)
        case bool() | np.bool_():
            return str(value).upper()
        case float() | np.floating() | Decimal():
            number = float(value)
            return str(int(number)) if number.is_integer() and abs(number) < 1e18 else f"{number:.15g}"
        case datetime.datetime():
            return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Sort numbers by value, and anything else as R does in an English locale."""
    labels = list(labels)
    if all(map(PLAIN_NUMBER.fullmatch, labels)):
        return sorted(labels, key=lambda text: (float(text), len(text), text))
    return sorted(labels, key=_collation)


def factor_of(values: np.ndarray) -> Factor:
    """Make a factor of numbers or booleans, with levels in numeric order."""
    if values.dtype == bool:
        return Factor(values.astype(np.intp), ("FALSE", "TRUE"))
    codes, distinct = pd.factorize(values, sort=True)
    return labelled(codes, distinct.tolist(), origin="number")


def labelled(codes: np.ndarray, values: list, *, ordered: bool = False, origin: Origin = "declared") -> Factor:
    """Make a factor from codes into `values`. Values with the same label become one level."""
    labels = tuple(map(label, values))
    factor = Factor(codes.astype(np.intp, copy=False), labels, ordered, origin)
    return factor if len(set(labels)) == len(labels) else factor.arranged(list(dict.fromkeys(labels)))


def cross(factors: Sequence[Factor], separator: str, what: str) -> Factor:
    """The combinations that occur, with the first factor varying fastest."""
    joint = factors[0]
    for factor in factors[1:]:
        width = len(joint.levels)
        missing = (joint.codes < 0) | (factor.codes < 0)
        codes = np.full(len(missing), -1)
        codes[~missing], cells = pd.factorize((joint.codes + width * factor.codes)[~missing], sort=True)
        levels = [f"{joint.levels[c % width]}{separator}{factor.levels[c // width]}" for c in cells.tolist()]
        if len(set(levels)) < len(levels):
            clash = pd.Index(levels)[pd.Index(levels).duplicated()][0]
            raise DataError(
                f"Two different combinations in {what} are both named {clash!r}. "
                f"Rename the levels that hold {separator!r}."
            )
        joint = Factor(codes, tuple(levels))
    return joint


def warn_of_lookalikes(levels: Sequence[str], column: str) -> None:
    """Warn of levels that differ only by letter case, outer spaces or the encoding of an accent."""
    alike = defaultdict(list)
    for level in levels:
        alike[loosely(level)].append(level)
    if sets := [" / ".join(map(repr, same)) for same in alike.values() if len(same) > 1]:
        warn(
            f"Some levels of '{column}' differ only by letter case or outer spaces, and count as different "
            f"levels: {listing(sets)}. If they mean the same, merge them: .str.strip().str.lower()."
        )


def loosely(text: str) -> str:
    """A text without the differences that a reader overlooks."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _shortest(text: str) -> str:
    # A long id would lose digits as a float.
    return label(float(text)) if len(text) <= 15 and PLAIN_NUMBER.fullmatch(text) else text


def _collation(text: str) -> tuple[str, str, str]:
    """Letters first, then accents, then lower case before upper."""
    accented = letters = text.casefold()
    if not text.isascii():
        accented = unicodedata.normalize("NFKD", accented)
        letters = "".join(c for c in accented if not unicodedata.combining(c))
    return letters.translate(_SIGNS), accented, text.swapcase()
