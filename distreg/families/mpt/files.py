"""EQN files and MPTinR's "easy" files, as rows of tree, category and expression."""

import re
from itertools import groupby
from os import PathLike
from pathlib import Path

from distreg import limits
from distreg.errors import FamilyError, FileError, LimitError
from distreg.families.mpt.parsing import NAME

type Row = tuple[str, str | None, str]
"""A tree, a category (None where the file has no labels), and one or more of its branches."""

# Two operands with only a gap between them cannot be part of an expression.
_LABELLED = re.compile(r"[\w)][\s;]+[\w(.]")
_GAP = re.compile(r"[\s;]+")


def read_rows(path: str | PathLike[str]) -> list[Row]:
    """Read a file in whichever of the two formats it has."""
    if not isinstance(path, str | PathLike):
        raise FileError(f"read_mpt() takes the path of a file, not {path!r:.80}.")
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(limits.MAX_TREE_TEXT + 1)
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text ({error.reason}). Save it again as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot read the tree file {path!s:.200}: {error!s:.200}") from None
    if "\0" in text:
        raise FileError(f"{path} is not UTF-8 text (it holds null bytes). Save it again as UTF-8.")
    if len(text) > limits.MAX_TREE_TEXT:
        raise LimitError(f"{path} has more than {limits.MAX_TREE_TEXT:,} characters, the limit for a tree.")
    return parse_rows(text)


def parse_rows(text: str) -> list[Row]:
    """The rows of a file's text."""
    # A line that is all comment goes altogether: in the easy format, a blank one would end the tree.
    lines = [
        (number, line.partition("#")[0].strip())
        for number, line in enumerate(text.replace("\x1a", "").splitlines(), 1)
        if not line.lstrip().startswith("#")
    ]
    filled = [(number, line) for number, line in lines if line]
    if not filled:
        raise FamilyError("The tree file holds no branches.")
    if 2 * sum(bool(_LABELLED.search(line)) for _, line in filled) > len(filled):
        return _eqn(filled)
    trees = (block for full, block in groupby((line for _, line in lines), key=bool) if full)
    return [(str(tree), None, line) for tree, block in enumerate(trees, 1) for line in block]


def _eqn(lines: list[tuple[int, str]]) -> list[Row]:
    fields = [_GAP.split(line.strip(";"), maxsplit=2) for _, line in lines]
    start = _first_branch(fields)
    rows: list[Row] = []
    for (number, line), row in zip(lines[start:], fields[start:], strict=True):
        if len(row) < 3:
            raise FamilyError(
                f"Line {number} of the tree file is '{line:.80}', but a branch needs a tree, a category and "
                "an expression. Start a comment with #."
            )
        rows.append((row[0], row[1], row[2]))
    return rows


def _first_branch(fields: list[list[str]]) -> int:
    """Skip a count or a title. A title may have three words too, but no later line shares its tree.

    A true branch that is taken for a title leaves its tree short of 1, so it cannot pass unseen.
    """
    trees: set[str] = set()
    names: set[str] = set()
    start = 0
    for place, row in reversed(list(enumerate(fields))):
        if len(row) == 3:
            used = set(NAME.findall(row[2]))
            if row[2] == "1" or (row[0] in trees and (used & names or not used)):
                start = place
            trees.add(row[0])
            names |= used
    return start
