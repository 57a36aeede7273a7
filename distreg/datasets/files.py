"""Find a data file that the package cannot ship: in the user's folder, or by one download."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from distreg.errors import FileError


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The path of a copy whose hash is right."""
        folder = os.environ.get("DISTREG_DATA")
        return self._checked(Path(folder).expanduser() / self.name) if folder else self._downloaded()

    def _checked(self, path: Path) -> Path:
        remedy = f"Save {self.url} there, or unset DISTREG_DATA to have it downloaded."
        try:
            content = path.read_bytes()
        except OSError as error:
            raise FileError(f"{path}, in DISTREG_DATA, cannot be read ({error.strerror}). {remedy}") from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise FileError(f"{path} is not the published file: its SHA-256 is not {self.sha256}. {remedy}")
        return path

    def _downloaded(self) -> Path:
        import pooch

        from distreg.kernels.cache import cache_folder

        logger = pooch.get_logger()
        level = logger.level
        logger.setLevel(logging.WARNING)
        try:
            return Path(pooch.retrieve(self.url, self.sha256, self.name, cache_folder() / "data"))
        except (OSError, ValueError) as error:
            raise FileError(
                f"{self.name} could not be downloaded. Try again when online, or save {self.url} in a folder "
                f"and set the environment variable DISTREG_DATA to that folder. The cause: {error}"
            ) from error
        finally:
            logger.setLevel(level)
