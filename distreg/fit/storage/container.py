"""The netCDF file itself: written whole or not at all, and checked before it is believed."""

import hashlib
import json
import os
import secrets
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from distreg.errors import ArgumentError, FileError

FORMAT_VERSION = 1

type PathLike = str | os.PathLike[str]


class DamagedFileError(FileError):
    """The file is a saved fit, but no longer holds what was written."""


@dataclass(frozen=True, eq=False)
class Contents:
    """`manifest` holds JSON values, some of which are ranges of `buffer`. `values` runs over `names`."""

    manifest: Mapping[str, Any]
    buffer: bytes
    names: tuple[str, ...]
    values: np.ndarray
    stats: Mapping[str, np.ndarray]


def as_path(path: PathLike) -> Path:
    """The file that a path leads to, so that saving through a link keeps the link."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise ArgumentError(f'A fit is kept under a file name, such as "fit.nc", not {path!r:.80}.')
    return Path(os.path.realpath(os.path.expanduser(text)))


def check_writable(path: Path) -> None:
    with _scratch_beside(path):
        pass


def write(path: Path, contents: Contents) -> None:
    """Replace the file in one step, once the new one is complete and on disk."""
    import h5netcdf

    variables = _variables(contents)
    with _scratch_beside(path) as scratch:
        # From this version of HDF5 on, the file's own bookkeeping has checksums.
        with h5netcdf.File(scratch, "w", libver=("v108", "v108"), locking=False) as file:
            file.attrs["distreg_format"] = np.int32(FORMAT_VERSION)
            file.attrs["sha256"] = np.bytes_(_digest({name: array for name, (_, array) in variables.items()}))
            file.dimensions = {
                dim: size for dims, array in variables.values() for dim, size in zip(dims, array.shape, strict=True)
            }
            for name, (dims, array) in variables.items():
                file.create_variable(name, dims, data=array)
            file["parameter"].attrs["_Encoding"] = np.bytes_("utf-8")
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)


def read(path: Path) -> Contents:
    """Read with h5py alone: netCDF's lists of dimensions have no checksum, and damage there can hang HDF5."""
    import h5py

    if not os.path.isfile(path):
        problem = "is not a file" if os.path.exists(path) else "does not exist"
        raise FileError(f"{path} {problem}. Give the path to which a fit was saved.")
    is_ours = False
    try:
        with h5py.File(path, "r", locking=False) as file:
            _check_version(path, file.attrs.get("distreg_format"))
            is_ours = True
            names = [*_FIXED, *(f"{_STATS}/{name}" for name in file.get(_STATS, ()))]
            arrays = {name: file[name][()] for name in names}
            if file.attrs["sha256"].decode() != _digest(arrays):
                raise ValueError("its checksum does not match")
        return _contents(arrays)
    except FileError:
        raise
    except PermissionError as error:
        raise FileError(f"{path} cannot be read: permission is denied.") from error
    except (OSError, RuntimeError, KeyError, TypeError, ValueError, AttributeError) as error:
        if is_ours:
            raise damaged(path, error) from error
        raise FileError(f"{path} is not a distreg fit, or is cut off or damaged: {error}.") from error


def damaged(path: Path, cause: Exception) -> DamagedFileError:
    return DamagedFileError(f"The fit in {path} is damaged ({cause}). Restore the file, or fit the model again.")


_FIXED = ("manifest", "buffer", "parameter", "draws")
_STATS = "sample_stats"


def _variables(contents: Contents) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
    """Each variable's dimensions and values. netCDF has no booleans, and takes text as characters."""
    names = np.array([name.encode(errors="surrogatepass") for name in contents.names], dtype=bytes)
    stats = {name: x.astype(np.int8) if x.dtype == bool else x for name, x in contents.stats.items()}
    return {
        "manifest": (("manifest_byte",), np.frombuffer(json.dumps(contents.manifest).encode(), np.uint8)),
        "buffer": (("buffer_byte",), np.frombuffer(contents.buffer, np.uint8)),
        "parameter": (("parameter_index", "character"), names.view("S1").reshape(len(names), names.itemsize)),
        "draws": (("chain", "draw", "parameter_index"), contents.values),
    } | {f"{_STATS}/{name}": (("chain", "draw"), array) for name, array in stats.items()}


def _contents(arrays: dict[str, np.ndarray]) -> Contents:
    manifest, buffer, names, values = (arrays.pop(name) for name in _FIXED)
    return Contents(
        json.loads(manifest.tobytes()),
        buffer.tobytes(),
        tuple(name.tobytes().rstrip(b"\0").decode(errors="surrogatepass") for name in names),
        values,
        {
            name.removeprefix(f"{_STATS}/"): array.astype(bool) if array.dtype == np.int8 else array
            for name, array in arrays.items()
        },
    )


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array))
    return digest.hexdigest()


def _check_version(path: Path, stored: Any) -> None:
    if stored is None:
        raise FileError(f"{path} is not a distreg fit. Give a file that fit.save() or brm(file=) wrote.")
    if (version := int(np.asarray(stored).item())) > FORMAT_VERSION:
        raise FileError(
            f"{path} has the newer format version {version}, and this distreg reads up to version "
            f"{FORMAT_VERSION}. Upgrade distreg."
        )


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """A new file in the same folder, and so on the same disk, which is gone again at the end."""
    scratch = path.parent / f".{path.name[:40]}.{secrets.token_hex(6)}.tmp"
    try:
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(path.stat().st_mode):
                raise OSError("it is not an ordinary file")
            if not os.access(path, os.W_OK):
                raise OSError("it is read-only")
        try:
            scratch.touch()
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except (OSError, RuntimeError) as error:  # HDF5 reports a full disk as either.
        reason = getattr(error, "strerror", None) or error
        raise FileError(
            f"The fit cannot be saved to {path}: {reason}. Choose a file in a folder that exists and can be written."
        ) from error
