"""Records to plain JSON and back, exactly. A field's annotation says how to read it."""

import copy
from dataclasses import fields, is_dataclass
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np

from distreg.formula import Binary, Call, Literal, Name, Unary, deparse, parse_expression


def encode(value: Any) -> Any:
    """Turn a record into dicts, lists, texts and numbers."""
    match value:
        case Name() | Literal() | Call() | Unary() | Binary():
            return deparse(value, exact=True)
        case np.ndarray():
            return {"dtype": value.dtype.name, "shape": list(value.shape), "values": value.ravel().tolist()}
        case tuple():
            return [item if type(item) is str else encode(item) for item in value]
    if is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in fields(value)}
    return copy.deepcopy(value)


def decode(kind: Any, data: Any) -> Any:
    """Rebuild a value of the annotated type from what `encode` gave."""
    if isinstance(kind, TypeAliasType):
        kind = kind.__value__
    if data is None:
        return None
    options = get_args(kind)
    if get_origin(kind) is Union:
        if Name in options:
            return parse_expression(data)
        return decode(next(option for option in options if option is not NoneType), data)
    if get_origin(kind) is tuple:
        if options == (str, ...):
            return tuple(data)
        return tuple(map(decode, options[:1] * len(data) if options[-1] is ... else options, data, strict=True))
    if kind is np.ndarray:
        return np.array(data["values"], dtype=data["dtype"]).reshape(data["shape"])
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: decode(hint, data[name]) for name, hint in get_type_hints(kind).items()})
    return copy.deepcopy(data)
