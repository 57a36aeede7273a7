"""Names within one exported model."""

import re
import unicodedata
from collections.abc import Iterable


class Names:
    """Hands out plain identifiers, each of them once."""

    def __init__(self, taken: Iterable[object] = ()) -> None:
        self._taken = set(taken)

    def claim(self, wanted: str) -> str:
        """The nearest free name. It holds nothing that a formula would read as code."""
        plain = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
        stem = "_".join(re.findall("[A-Za-z0-9]+", plain))
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        name, count = stem, 1
        # Bambi drops variables that end in "_offset" from its results.
        while name in self._taken or name.endswith("_offset"):
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name
