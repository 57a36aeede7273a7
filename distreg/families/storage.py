"""Families as JSON values, and back."""

from collections.abc import Mapping
from typing import Any

from distreg.errors import FamilyError
from distreg.families.base import Family
from distreg.families.registry import constructor

_NESTED = "__family__"


def family_to_dict(family: Family) -> dict[str, Any]:
    """A family's name and options, what it has learned if it is bound, and the families inside it."""
    saved = {"name": family.registered_as, "options": _encode(family.options())}
    if "learned" in vars(family):
        saved["learned"] = dict(family.learned)
    if not type(family).__module__.startswith("distreg."):
        saved["custom"] = True
    return saved


def family_from_dict(saved: Mapping[str, Any], custom: Mapping[str, Family] | None = None) -> Family:
    """Undo `family_to_dict`. Code is never stored, so a user's own family must be in `custom`, by name."""
    name, custom = saved["name"], custom or {}
    family: Family | None
    if not saved.get("custom"):
        family = constructor(name, wrappers=True)(**_decode(saved["options"], custom))
    elif not isinstance(family := custom.get(name), Family):
        raise FamilyError(
            f"The model uses your own family '{name}', whose code is not saved. Pass an instance of it again."
        )
    elif _encode(family.options()) != saved["options"]:
        raise FamilyError(
            f"The model used the family '{name}' with {saved['options']}, but the one passed has "
            f"{family.options()}. Make it with the same arguments."
        )
    return family.bound(saved["learned"]) if "learned" in saved else family


def _encode(value: Any) -> Any:
    match value:
        case Family():
            return {_NESTED: family_to_dict(value)}
        case Mapping():
            return {key: _encode(item) for key, item in value.items()}
        case list() | tuple():
            return [_encode(item) for item in value]
    return value


def _decode(value: Any, custom: Mapping[str, Family]) -> Any:
    match value:
        case Mapping() if isinstance(value.get(_NESTED), Mapping):
            return family_from_dict(value[_NESTED], custom)
        case Mapping():
            return {key: _decode(item, custom) for key, item in value.items()}
        case list():
            return [_decode(item, custom) for item in value]
    return value
