"""Data frames as JSON values and a buffer of bytes, with their index and dtypes."""

import datetime as dt
import json
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from distreg.design.columns import arrow_categorical
from distreg.design.factors import label

type Packed = dict[str, Any]


class Packer:
    """Collects the bytes of arrays in one buffer, so that a wide frame costs no more than a long one."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def array(self, values: np.ndarray) -> Packed:
        start = len(self.buffer)
        self.buffer += values.tobytes()
        return {"kind": "array", "dtype": values.dtype.str, "start": start, "count": values.size}

    def frame(self, frame: pd.DataFrame) -> Packed:
        return {
            "index": self.index(frame.index),
            "names": self.index(frame.columns),
            "columns": [self.column(column) for _, column in frame.items()],
        }

    def index(self, index: pd.Index) -> Packed:
        names = {"names": [_to_cell(name) for name in index.names]}
        if isinstance(index, pd.RangeIndex):
            return names | {"range": [index.start, index.stop, index.step]}
        if isinstance(index, pd.MultiIndex) and all(map(_keeps_distinct, index.levels)):
            levels, codes = map(self.index, index.levels), map(self.array, index.codes)
            return names | {"levels": list(levels), "codes": list(codes)}
        flat = index.to_flat_index()
        freq = flat.freqstr if isinstance(flat, pd.DatetimeIndex | pd.TimedeltaIndex) else None
        return {"names": [_to_cell(flat.name)], "values": self.column(flat), "freq": freq}

    def column(self, column: pd.Series | pd.Index) -> Packed:
        dtype, values = column.dtype, column.array
        if isinstance(dtype, np.dtype) and dtype.kind in "biufcmM":
            return self.array(column.to_numpy())
        if (declared := arrow_categorical(column)) is not None:
            values = declared
        if isinstance(values, pd.Categorical) and _keeps_distinct(values.categories):
            levels, codes = self.index(values.categories), self.array(values.codes)
            return {"kind": "factor", "levels": levels, "codes": codes, "ordered": bool(values.ordered)}
        if isinstance(dtype, pd.DatetimeTZDtype) and _is_named_zone(dtype):
            utc = pd.DatetimeIndex(column).tz_convert(None).to_numpy()
            return {"kind": "zoned", "utc": self.array(utc), "zone": str(dtype.tz)}
        places, cells = _distinct_cells(column)
        narrow = places.astype(np.min_scalar_type(len(cells)))
        return {"kind": "cells", "dtype": str(dtype), "cells": cells, "codes": self.array(narrow)}


class Unpacker:
    """Undoes `Packer`."""

    def __init__(self, buffer: bytes) -> None:
        self.buffer = buffer

    def array(self, packed: Packed) -> np.ndarray:
        return np.frombuffer(self.buffer, packed["dtype"], packed["count"], packed["start"]).copy()

    def frame(self, packed: Packed) -> pd.DataFrame:
        columns = (pd.Series(x, dtype=x.dtype, copy=False) for x in map(self.column, packed["columns"]))
        index = self.index(packed["index"])
        frame = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(len(index)))
        return frame.set_axis(index).set_axis(self.index(packed["names"]), axis=1)

    def index(self, packed: Packed) -> pd.Index:
        names = [_from_cell(name) for name in packed["names"]]
        if "range" in packed:
            return pd.RangeIndex.from_range(range(*packed["range"]), name=names[0])
        if "levels" in packed:
            levels: Any = [self.index(level) for level in packed["levels"]]
            codes: Any = [self.array(part) for part in packed["codes"]]
            return pd.MultiIndex(levels, codes, names=names)
        values = self.column(packed["values"])
        index: Any = pd.Index(values, dtype=values.dtype, name=names[0], tupleize_cols=False)
        if packed["freq"]:
            with suppress(ValueError):  # A calendar of one's own has no name to be found by.
                index.freq = packed["freq"]
        return index

    def column(self, packed: Packed) -> Any:
        match packed["kind"]:
            case "array":
                return self.array(packed)
            case "factor":
                codes: Any = self.array(packed["codes"])
                return pd.Categorical.from_codes(codes, self.index(packed["levels"]), packed["ordered"])
            case "zoned":
                return pd.DatetimeIndex(self.array(packed["utc"]), tz="UTC").tz_convert(packed["zone"]).array
        distinct: Any = np.fromiter(map(_from_cell, packed["cells"]), dtype=object)
        if packed["dtype"] != "object":
            # The values stay as objects where the dtype has no name, or its library is not installed.
            with suppress(TypeError, ValueError, ImportError, NotImplementedError):
                distinct = pd.array(distinct, dtype=packed["dtype"])
        return distinct.take(self.array(packed["codes"]).astype(np.intp))


def _distinct_cells(column: pd.Series | pd.Index) -> tuple[np.ndarray, list[Any]]:
    if column.dtype != object:  # Among objects, pandas would take 1, 1.0 and True for one value.
        with suppress(TypeError, NotImplementedError):
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            return codes, [_to_cell(value) for value in distinct]
    places: dict[str | tuple[str], int] = {}
    keys = (value if type(value) is str else (json.dumps(_to_cell(value)),) for value in column)
    codes = np.array([places.setdefault(key, len(places)) for key in keys], dtype=np.intp)
    return codes, [key if isinstance(key, str) else json.loads(key[0]) for key in places]


def _keeps_distinct(levels: pd.Index) -> bool:
    """False where two of them could only be stored as the same text."""
    return levels.dtype != object or len(_distinct_cells(levels)[1]) == len(levels)


def _is_named_zone(dtype: pd.DatetimeTZDtype) -> bool:
    try:
        return pd.api.types.pandas_dtype(str(dtype)) == dtype
    except TypeError:
        return False


_MISSING = {"NA": pd.NA, "NaT": pd.NaT}
_TYPES: dict[str, tuple[type, Callable[[Any], tuple[Any, ...]], Callable[..., Any]]] = {
    "Timestamp": (pd.Timestamp, lambda x: (x.isoformat(),), pd.Timestamp),
    "datetime": (dt.datetime, lambda x: (x.isoformat(),), dt.datetime.fromisoformat),
    "date": (dt.date, lambda x: (x.isoformat(),), dt.date.fromisoformat),
    "time": (dt.time, lambda x: (x.isoformat(),), dt.time.fromisoformat),
    "Timedelta": (pd.Timedelta, lambda x: (str(x),), pd.Timedelta),
    "timedelta": (dt.timedelta, lambda x: (x.days, x.seconds, x.microseconds), dt.timedelta),
    "Period": (pd.Period, lambda x: (x.ordinal, x.freqstr), lambda n, freq: pd.Period(ordinal=n, freq=freq)),
    "Interval": (pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
    "Decimal": (Decimal, lambda x: (str(x),), Decimal),
    "Fraction": (Fraction, Fraction.as_integer_ratio, Fraction),
    "bytes": (bytes, lambda x: (x.hex(),), bytes.fromhex),
    "tuple": (tuple, tuple, lambda *parts: parts),
}
"""What JSON lacks: each type, its parts, and how they are put together. A subclass stands before its base."""


def _to_cell(value: Any) -> Any:
    """A JSON scalar, or a type's name and parts. Anything else becomes its text."""
    if isinstance(value, np.bool_ | np.integer | np.floating) and not isinstance(value, np.timedelta64):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or type(value) in (str, bool, int, float):
        return value
    for name, mark in _MISSING.items():
        if value is mark:
            return [name]
    for name, (kind, parts, _) in _TYPES.items():
        if isinstance(value, kind):
            return [name, *map(_to_cell, parts(value))]
    return label(value)


def _from_cell(cell: Any) -> Any:
    if not isinstance(cell, list):
        return cell
    name, *parts = cell
    return _MISSING[name] if name in _MISSING else _TYPES[name][2](*map(_from_cell, parts))
