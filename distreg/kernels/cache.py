"""Keep machine code on disk, in numba's cache files, whatever state the folder is in."""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import serialize, sigutils
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from distreg.kernels.machine import host

# Read at import, so that it describes the code that runs even if the files change later.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()


def cache_folder() -> Path:
    """The folder that ``DISTREG_CACHE`` names, or else the user's cache folder."""
    return Path(os.environ.get("DISTREG_CACHE") or platformdirs.user_cache_dir("distreg", appauthor=False))


def cache_key(*parts: object) -> str:
    """Hash the parts with all else that shapes machine code: our source, the compiler and the CPU."""
    setting = (_SOURCES, sys.version, numba.__version__, llvmlite.__version__, host())
    return hashlib.sha256(repr((setting, parts)).encode()).hexdigest()[:40]


def load(key: str) -> Any:
    """What `store` saved under a key, or None if it is missing or damaged."""
    # Unpickling a damaged file can raise any exception at all.
    with contextlib.suppress(Exception):
        checksum, payload = _file(key).load(key)
        if checksum == _checksum(key, payload):
            return pickle.loads(payload)
    return None


def store(key: str, value: object) -> None:
    """Save a value atomically, if the folder allows it."""
    payload = serialize.dumps(value)
    with contextlib.suppress(OSError, pickle.UnpicklingError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        file = _file(key)
        file.flush()  # Saving reads the index, which may be the damaged part.
        file.save(key, (_checksum(key, payload), payload))


def _file(key: str) -> IndexDataCacheFile:
    return IndexDataCacheFile(str(cache_folder()), key, source_stamp=None)


def _checksum(key: str, payload: bytes) -> bytes:
    # numba would run damaged machine code without noticing.
    return hashlib.sha256(key.encode() + payload).digest()


class _FunctionCache(NullCache):
    """numba's cache protocol, over `load` and `store`."""

    def __init__(self, key: str) -> None:
        self.key = key

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        saved = load(self.key)
        if saved is None:
            return None
        # numba's own cache also imports the whole compiler here, which finished code does not need.
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *saved)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:
            store(self.key, cres._reduce())


@functools.cache
def cached_cfunc(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Compile a module-level function to a numba ``cfunc``, once per machine.

    The key covers the source of the function's module and of this package, so the function may
    call ``njit`` helpers from either, and from nowhere else. The helpers need no ``cache=True``.

    Parameters
    ----------
    function
        A plain Python function.
    signature
        Its numba signature, as an object or as text.
    **options
        Hashable options of ``numba.cfunc``, such as ``error_model="numpy"``.

    Returns
    -------
    CFunc
        With ``.address`` and ``.ctypes``. It lives as long as the process.
    """
    source = Path(inspect.getfile(function)).read_bytes()
    settings = {name: sorted(v) if isinstance(v, frozenset) else v for name, v in sorted(options.items())}
    types = sigutils.normalize_signature(signature)
    compiled: Any = CFunc(function, types, locals={}, options=options)
    compiled._cache = _FunctionCache(cache_key(source, function.__qualname__, str(types), settings))
    compiled.compile()
    return compiled
