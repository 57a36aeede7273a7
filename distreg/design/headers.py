"""Why a column is not in a frame: most often a typing slip, or a file whose header was misread."""

import re

import pandas as pd

from distreg.design.factors import loosely
from distreg.errors import DataError, DistregError, suggestion
from distreg.formula import Name, error_at, quote

_MARKS = "\ufeff\xef\xbb\xbf\"' "


def unknown_column(name: Name, frame: pd.DataFrame) -> DistregError:
    """The error for a name that is not a column, with its likely cause."""
    cause = _cause(name.name, frame) or suggestion(name.name, frame.columns)
    return error_at(name, f"The data have no column '{name.name}'. {cause}".strip(), DataError)


def _cause(name: str, frame: pd.DataFrame) -> str | None:
    if name in frame.index.names:
        return "It is in the index: pass data.reset_index()."
    wanted = loosely(name)
    garbled = {name.encode().decode(code, "replace") for code in ("latin-1", "cp1252")}
    garbled.add(name.encode("cp1252", "replace").decode(errors="replace"))
    for column in frame.columns:
        if not column.isascii() and column in garbled:
            return f"It has {column!r}, so the file was read in the wrong encoding: set encoding= when reading."
        if loosely(column.strip(_MARKS)) == wanted:
            return _lookalike(name, column)
    for column in frame.columns:
        if separator := _separator(wanted, column, alone=frame.shape[1] == 1):
            return (
                f"The column {column[:80]!r} holds several names, so the file was read with the wrong "
                f"separator. Read it with {separator}."
            )
    # Under a title, the header is one of the first rows; pandas may have taken those cells for an index.
    if frame.shape[1] == 1 or any(re.match(r"Unnamed: [1-9]|_duplicated_", c) for c in frame.columns):
        for number, row in enumerate(frame.head(10).itertuples(name=None), 1):
            cells = [*(row[0] if isinstance(row[0], tuple) else row[:1]), *row[1:]]
            if any(isinstance(c, str) and (loosely(c) == wanted or _separator(wanted, c)) for c in cells):
                return (
                    f"That name is in a row of the data, under {frame.columns[0][:80]!r}, so the file has a "
                    f"title above its header. Read it with header={number}, or skip the title with skiprows=."
                )
    return None


def _lookalike(name: str, column: str) -> str:
    if column.startswith(("\ufeff", "\xef\xbb\xbf")):
        return f'It has {column!r}, with a byte order mark: read the file with encoding="utf-8-sig".'
    if column != column.strip():
        return f"It has {column!r}, with spaces around it: use data.rename(columns=str.strip)."
    if column.casefold() == name.casefold():
        return f"Did you mean '{column}'? Letter case matters: write {quote(column)}, or rename the column."
    return f"It has {column!a}, which differs in its quotes or in how an accent is stored. Rename it."


def _separator(wanted: str, header: str, *, alone: bool = False) -> str | None:
    """The `sep=` that would split `header` into names."""
    for mark, argument in [(";", '";"'), ("\t", r'"\t"'), ("|", '"|"'), (",", '","'), (" ", r'r"\s+"')]:
        parts = [loosely(part.strip(_MARKS)) for part in header.split(mark)]
        if len(parts) > 1 and wanted in parts and (alone or mark in ";\t"):
            return f"sep={argument}" + ', and with decimal="," if it has decimal commas' * (mark == ";")
    return None
