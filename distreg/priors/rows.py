"""The priors that a user writes: rows that name a distribution and the parameters it is for."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self

from distreg.errors import PriorError
from distreg.priors.distribution import Distribution, number_text, parse_distribution

type Source = Literal["default", "user"]


class Key(NamedTuple):
    """The parameters that a row is for. An empty `coef` or `group` stands for all."""

    class_: str
    coef: str = ""
    group: str = ""
    dpar: str = ""
    nlpar: str = ""

    def widening(self) -> tuple[Key, ...]:
        """The keys that cover this one, in order of precedence: itself, its group's, its class's."""
        class_, _, group, dpar, nlpar = self
        wider = Key(class_, "", group, dpar, nlpar), Key(class_, "", "", dpar, nlpar)
        return tuple(dict.fromkeys((self, *wider)))

    def call(self, text: str = "...", lb: float | None = None, ub: float | None = None) -> str:
        """The Python call that sets this prior."""
        names = [f"{field}={_quoted(value)}" for field, value in self._asdict().items() if value]
        bounds = [f"{side}={number_text(value)}" for side, value in (("lb", lb), ("ub", ub)) if value is not None]
        return f"prior({', '.join([_quoted(text), *names, *bounds])})"


def _quoted(text: str) -> str:
    return repr(text) if '"' in text or "'" in text else f'"{repr(text)[1:-1]}"'


@dataclass(frozen=True, repr=False)
class Prior:
    """One row of `Priors`; see `prior`."""

    text: str
    class_: str = "b"
    coef: str = ""
    group: str = ""
    dpar: str = ""
    nlpar: str = ""
    lb: float | None = None
    ub: float | None = None
    source: Source = "user"
    """A "default" row came from a table, and sets a distribution only where its text was edited."""

    def __post_init__(self) -> None:
        for field in ("text", *Key._fields):
            object.__setattr__(self, field, _text(field, getattr(self, field)))
        for side in ("lb", "ub"):
            object.__setattr__(self, side, _bound(side, getattr(self, side)))
        if self.dpar == "mu":
            object.__setattr__(self, "dpar", "")
        parse_distribution(self.text)
        if not self.class_:
            raise PriorError(f'{self} has no class. Give one, such as class_="b" or class_="sd".')
        if self.lb is not None and self.ub is not None and self.lb >= self.ub:
            raise PriorError(f"In {self}, lb must be below ub. To fix a parameter, use constant().")

    def __repr__(self) -> str:
        return self.key.call(self.text, self.lb, self.ub)

    @property
    def key(self) -> Key:
        return Key(self.class_, self.coef, self.group, self.dpar, self.nlpar)

    @property
    def distribution(self) -> Distribution:
        return parse_distribution(self.text)

    @property
    def is_bounded(self) -> bool:
        return self.lb is not None or self.ub is not None


def _text(field: str, value: Any) -> str:
    if field == "coef" and isinstance(value, int | float) and value % 1 == 0:
        return str(int(value))  # A threshold's number, which a table read from CSV holds as a float.
    if value is None and field != "text":
        return ""
    if not isinstance(value, str):
        example = 'prior("normal(0, 1)", class_="b", coef="x")'
        raise PriorError(f"A prior's {field} must be a string, not {value!r}. For example: {example}.")
    return str(value)


def _bound(side: str, value: Any) -> float | None:
    if value is None or (isinstance(value, str) and not value):
        return None
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        raise PriorError(f"A prior's {side} must be a number or None, not {value!r}.") from None
    return None if math.isnan(number) else number


@dataclass(frozen=True, repr=False)
class Priors:
    """Rows made by `prior`, joined with ``+`` or `sum`."""

    rows: tuple[Prior, ...] = ()

    def __post_init__(self) -> None:
        seen: dict[Key, Prior] = {}
        for row in self.rows:
            if row.key in seen:
                raise PriorError(f"Two priors are for the same parameters. Keep one:\n  {seen[row.key]}\n  {row}")
            seen[row.key] = row

    def __add__(self, other: Priors) -> Priors:
        if not isinstance(other, Priors):
            raise PriorError(f"Only the result of prior() can be added to a prior, not {other!r}.")
        return Priors(self.rows + other.rows)

    def __radd__(self, other: Any) -> Priors:
        return self if isinstance(other, int) and other == 0 else self + other

    def __iter__(self) -> Iterator[Prior]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return "\n+ ".join(map(repr, self.rows)) or "Priors()"

    @property
    def classes(self) -> frozenset[str]:
        return frozenset(row.class_ for row in self.rows)

    def to_dict(self) -> dict[str, Any]:
        """The rows as JSON values."""
        return {
            "rows": [asdict(row) | {"lb": to_json(row.lb), "ub": to_json(row.ub)} for row in self.rows],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(tuple(Prior(**row) for row in stored["rows"]))


def to_json(bound: float | None) -> float | str | None:
    """JSON has no infinity, so it goes as text that `float` reads."""
    if bound is None:
        return None
    return float(bound) if math.isfinite(bound) else str(bound)


def prior(
    text: str,
    class_: str = "b",
    coef: str | int = "",
    group: str = "",
    dpar: str = "",
    nlpar: str = "",
    lb: float | None = None,
    ub: float | None = None,
) -> Priors:
    """Set the prior of a class of parameters, or of one of them.

    A prior with `coef` beats one with only `group`, which beats one for the whole class.

    Parameters
    ----------
    text : str
        One of Stan's distributions, such as ``"normal(0, 1)"``; ``"constant(v)"`` to fix the
        parameter; or ``"flat()"``. Arguments may be arithmetic, such as ``log(0.5)``.
    class_ : str
        "b", "Intercept", "sd", "cor", "sds", "simo", or the name of a distributional parameter
        that has no formula, such as "sigma".
    coef, group : str
        Narrow the prior to one coefficient or one grouping factor. A group SD's `coef` needs its `group`.
    dpar, nlpar : str
        The distributional or non-linear parameter whose formula holds the term; by default, mu.
    lb, ub : float, optional
        Bounds, within which the prior is renormalised. They cannot go with `coef`: each
        coefficient takes the bounds of its class.

    Returns
    -------
    Priors
        One row. Join several with ``+``.

    Examples
    --------
    >>> prior("normal(0, 1)", lb=0) + prior("exponential(2)", class_="sd", group="person")
    prior("normal(0, 1)", class_="b", lb=0)
    + prior("exponential(2)", class_="sd", group="person")
    """
    row = Prior(text, class_, _text("coef", coef), group, dpar, nlpar, lb, ub)
    if row.coef and row.is_bounded:
        raise PriorError(
            f"In {row}, lb and ub cannot go with coef. Put the bounds on the whole class, or give this "
            "coefficient a distribution that is bounded itself, such as uniform, lognormal or gamma."
        )
    return Priors((row,))
