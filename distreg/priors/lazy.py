"""Modules that are imported on first use, so that writing a prior costs no import.

``lazy_loader.load`` will not do: it imports the parent of ``pytensor.tensor`` at once.
"""

from importlib import import_module
from typing import Any


class _Lazy:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module(self._module), name)
        setattr(self, name, value)
        return value


np: Any = _Lazy("numpy")
pd: Any = _Lazy("pandas")
pt: Any = _Lazy("pytensor.tensor")
sp: Any = _Lazy("scipy.special")
stats: Any = _Lazy("scipy.stats")
roots: Any = _Lazy("scipy.optimize.elementwise")
stable: Any = _Lazy("distreg.kernels.special")
