"""Answers and tables of counts: what the families with categories share."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.design import factors
from distreg.errors import DataError
from distreg.families.base import Response
from distreg.families.support import COUNTS, read_numbers, rows_holding
from distreg.families.trials import read_trials
from distreg.formula import Call, Formula, Linear, Name, Nonlinear
from distreg.kernels import special

_COUNTS = replace(COUNTS, remedy="Correct or remove those rows.")


def label(value: Any) -> str:
    """A level as text: the same for 1 and 1.0, and for each way of encoding an accent."""
    return unicodedata.normalize("NFC", factors.label(value))


def plain_values(levels: Iterable[Any]) -> list[Any]:
    """Levels as JSON values."""
    values = (level.item() if isinstance(level, np.generic) else level for level in levels)
    return [value if isinstance(value, str | int | float) else label(value) for value in values]


def positions(column: pd.Series, labels: Sequence[str]) -> np.ndarray:
    """Where each value stands among the labels, or -1."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    known = {text: place for place, text in enumerate(labels)}
    # Python spells a boolean True, and R spells it TRUE.
    places = [known.get(label(value), known.get(str(value), -1)) for value in values]
    return np.array(places, dtype=np.int64)[codes]


def with_answers(response: Response, levels: Sequence[Any], codes: np.ndarray) -> Response:
    """The response with `levels[code]` in each row."""
    codes = codes.astype(np.int64)
    textual = any(isinstance(level, str) for level in levels)
    answers = pd.Categorical.from_codes(codes, pd.Index(levels)) if textual else np.array(levels)[codes]
    return replace(response, values=pd.DataFrame({response.label: answers}, index=response.index))


def is_plain(side: Linear | Nonlinear) -> bool:
    """Whether a right-hand side is just ``1``."""
    return isinstance(side, Linear) and side.is_constant and side.center


def table_columns(formula: Formula) -> list[str] | None:
    """The names of the columns in ``cbind()``, or None for any other response."""
    table = formula.response
    if not (isinstance(table, Call) and table.name == "cbind"):
        return None
    return [label(name) for name in (*(a.name if isinstance(a, Name) else a for a in table.args), *table.kwargs)]


def read_counts(response: Response) -> np.ndarray:
    """The table as floats, rows by columns."""
    if response.values is None:
        raise DataError(
            f"The data do not hold the counts '{response.label}'. Add those columns. A prediction takes only "
            "the totals from them, which trials() can give instead where a row has one."
        )
    return np.column_stack([_counts(response, str(name), column) for name, column in response.values.items()])


def stated_trials(response: Response) -> np.ndarray | None:
    """The values of ``trials()``, where the formula has it and the data hold them."""
    return read_trials(response) if "x" in response.additions.get("trials", {}) else None


def _counts(response: Response, name: str, column: pd.Series) -> np.ndarray:
    return read_numbers(replace(response, label=name, values=column.to_frame()), _COUNTS, "multinomial")


def check_totals(response: Response, counts: np.ndarray) -> None:
    """Refuse rows whose counts do not add up to ``trials()``."""
    trials, totals = stated_trials(response), counts.sum(axis=1)
    if trials is not None and (bad := trials != totals).any():
        found = [f"{total:.0f}, not {stated:.0f}" for total, stated in zip(totals[bad], trials[bad], strict=True)]
        rows = rows_holding(pd.Series(found, response.index[bad]), bad[bad])
        raise DataError(
            f"The counts of '{response.label}' must add up to trials(), but do not in {rows}. "
            "Correct them, or drop trials() to take each row's own total."
        )


def choose(code: Any, options: Sequence[Any], start: int = 0) -> TensorVariable:
    """``options[code - start]``, or the nearest end. Bisection keeps the graph shallow, and skips equal options."""
    first = options[0]
    if all(option is first or (isinstance(option, float) and option == first) for option in options):
        return special.as_tensor(first)
    half = len(options) // 2
    lower, upper = choose(code, options[:half], start), choose(code, options[half:], start + half)
    return special.where(special.as_tensor(code) < start + half - 0.5, lower, upper)


def log_multinomial(counts: Sequence[Any], logs: Sequence[Any]) -> TensorVariable:
    """The multinomial log density with its coefficient, from the categories' log probabilities."""
    counts = [special.as_tensor(count) for count in counts]
    terms = (y * special.where(y > 0, log, 0) - pt.gammaln(y + 1) for y, log in zip(counts, logs, strict=True))
    return pt.add(pt.gammaln(pt.add(*counts, 1)), *terms)


def draw_category(rng: np.random.Generator, probabilities: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
    """A position in `probabilities` for each element, as floats."""
    # Scaled by the rounded total, so that a last category of probability 0 is never drawn.
    chance = rng.random(shape) * sum(probabilities[1:], start=probabilities[0])
    below, codes = 0.0, np.zeros(shape)
    for p in probabilities[:-1]:
        below = below + p
        codes += chance >= below
    return codes


def draw_counts(
    rng: np.random.Generator, trials: Any, probabilities: Sequence[Any], shape: tuple[int, ...]
) -> list[np.ndarray]:
    """Multinomial counts, as one array of floats per category."""
    shares = np.stack(np.broadcast_arrays(*probabilities), axis=-1).astype(float)
    shares /= shares.sum(axis=-1, keepdims=True)
    counts = rng.multinomial(np.broadcast_to(trials, shape).astype(np.int64), shares)
    return [counts[..., k].astype(float) for k in range(len(probabilities))]
