"""A processing tree, checked: its categories, their branches, and its restrictions."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from distreg import limits
from distreg.errors import FamilyError, listing, suggestion
from distreg.families.mpt.algebra import Branch, Expander, Step, check_size, probability, simplify, substitute
from distreg.families.mpt.files import Row
from distreg.families.mpt.parsing import parse
from distreg.families.mpt.restrictions import Restrictions, restrict
from distreg.families.outcomes import label

type Naming = Sequence[Any] | Mapping[Any, Any] | None

ONLY_TREE = "tree"
"""The name of a tree that was given none."""


@dataclass(frozen=True)
class Category:
    """One outcome of one tree."""

    tree: int
    name: str
    """What the data call it."""
    column: str
    """What a table of all trees calls it: its name, after the tree's where trees share that."""
    label: str
    """What results call it: `column`, unless the data only number what the tree names."""
    written: tuple[Branch, ...]
    branches: tuple[Branch, ...]
    """The same sum, simplified, after the restrictions to equal and constant values."""


@dataclass(frozen=True)
class Forest:
    """The trees of one model."""

    trees: tuple[str, ...]
    categories: tuple[Category, ...]
    parameters: tuple[str, ...]
    restrictions: Restrictions

    def members(self, tree: int) -> list[int]:
        """The positions of a tree's categories."""
        return [place for place, category in enumerate(self.categories) if category.tree == tree]

    def preferring(self, names: Sequence[str]) -> Forest:
        """The same trees, in which these names stand for the parameters that they equal."""
        restrictions = self.restrictions.preferring(names)
        categories = (replace(c, branches=_restricted(c.written, restrictions)) for c in self.categories)
        return replace(self, categories=tuple(categories), restrictions=restrictions)

    def probabilities(self, free: Mapping[str, Any]) -> list[Any]:
        """Each category's probability within its tree, from numbers or arrays for the free parameters."""
        steps = {Step(name): free[name] for name in self.restrictions.free}
        steps = self.restrictions.steps(steps | {step.opposite: 1 - p for step, p in steps.items()})
        return [probability(category.branches, steps) for category in self.categories]


def as_rows(tree: Any) -> list[Row]:
    """Rows of tree, category and expression, from a mapping or from such rows."""
    if isinstance(tree, Mapping):
        nested = all(isinstance(value, Mapping) for value in tree.values())
        trees = tree if nested else {ONLY_TREE: tree}
        if empty := [name for name, categories in trees.items() if not categories]:
            raise FamilyError(f"The tree '{empty[0]}' has no categories.")
        tree = [
            (name, category, expression)
            for name, categories in trees.items()
            for category, value in categories.items()
            for expression in (value if isinstance(value, list | tuple) and value else [value])
        ]
    if not (isinstance(tree, list) and tree and all(isinstance(r, list | tuple) and len(r) == 3 for r in tree)):
        raise FamilyError(
            "A tree is {category: expression}, {tree: {category: expression}} or what read_mpt(path) "
            f"returns, not {tree!r:.80}."
        )
    for _, category, expression in tree:
        if not isinstance(expression, str | Real):
            raise FamilyError(f"The category '{category}' needs an expression such as 'a * b', not {expression!r:.80}.")
    return [(label(name), None if category is None else label(category), str(text)) for name, category, text in tree]


def grow(rows: Sequence[Row], texts: tuple[str, ...], categories: Naming, trees: Naming) -> Forest:
    """Build and check the trees. `categories` and `trees` give the names that the data use."""
    written = _expand(rows)
    steps = (step for branches in written.values() for branch in branches for step in branch.steps)
    parameters = tuple(dict.fromkeys(step.name for step in steps))
    check_size(len(parameters), limits.MAX_TREE_PARAMETERS, "parameters")
    restrictions = restrict(parameters, texts)

    own_trees = list(dict.fromkeys(tree for tree, _ in written))
    tree_names = _rename([(tree,) for tree in own_trees], trees, "trees")
    _refuse_repeats(tree_names, "tree")
    codes = [own_trees.index(tree) for tree, _ in written]
    homes = [tree_names[code] for code in codes]
    own = [name for _, name in written]
    names = _rename([(name, f"{tree}_{name}") for tree, name in written], categories, "categories")
    columns = _qualify(homes, names)
    labels = _qualify(homes, own) if _numbered(names) and not _numbered(own) else columns
    _refuse_repeats(columns, "category")
    _refuse_repeats(labels, "category")

    built = tuple(
        Category(code, name, column, shown, tuple(branches), _restricted(branches, restrictions))
        for code, name, column, shown, branches in zip(codes, names, columns, labels, written.values(), strict=True)
    )
    forest = Forest(tuple(tree_names), built, parameters, restrictions)
    _check_sums(forest)
    return forest


def _restricted(branches: Sequence[Branch], restrictions: Restrictions) -> tuple[Branch, ...]:
    return tuple(simplify(substitute(b, restrictions.aliases, restrictions.constants) for b in branches))


def _expand(rows: Sequence[Row]) -> dict[tuple[str, str], list[Branch]]:
    """Each category's branches, tree by tree. Categories with no label are numbered through all trees."""
    check_size(len(rows), limits.MAX_TREE_BRANCHES, "branches")
    check_size(sum(len(text) for *_, text in rows), limits.MAX_TREE_TEXT, "characters")
    expander, size = Expander(), 0
    trees: dict[str, dict[str, list[Branch]]] = {}
    for number, (tree, category, text) in enumerate(rows, 1):
        category = str(number) if category is None else category
        try:
            branches = expander.branches(parse(text))
        except FamilyError as error:
            raise FamilyError(f"In the category '{category:.80}' of {describe(tree)}: {error}") from None
        check_size(size := size + len(branches), limits.MAX_TREE_BRANCHES, "branches")
        trees.setdefault(tree, {}).setdefault(category, []).extend(branches)
    check_size(sum(map(len, trees.values())), limits.MAX_TREE_CATEGORIES, "categories")
    return {(tree, name): branches for tree, members in trees.items() for name, branches in members.items()}


def describe(tree: str) -> str:
    return "the tree" if tree == ONLY_TREE else f"the tree '{tree:.80}'"


def _rename(keys: list[tuple[str, ...]], naming: Naming, option: str) -> list[str]:
    """The data's name for each item, which the tree knows by any of its keys, the plainest first."""
    if naming is None:
        return [own for own, *_ in keys]
    if not isinstance(naming, Mapping):
        if isinstance(naming, str | set) or not hasattr(naming, "__len__") or len(naming) != len(keys):
            raise FamilyError(
                f"{option}= must map the tree's {option} to the names in the data, or list a name for "
                f"each of these {len(keys)}: {listing((own for own, *_ in keys), 20)}. It is {naming!r:.80}."
            )
        return [label(name) for name in naming]
    known = dict.fromkeys(key for item in keys for key in item)
    pairs = [(label(key), label(value)) for key, value in naming.items()]
    if not all(key in known for key, _ in pairs) and all(value in known for _, value in pairs):
        pairs = [(value, key) for key, value in pairs]
    for key, _ in pairs:
        if key not in known:
            raise FamilyError(f"{option}= names '{key}', which the tree lacks. {suggestion(key, known)}")
    if len(names := dict(pairs)) < len(pairs):
        raise FamilyError(f"{option}= gives two names to one of the {option}. Merge them in the data instead.")
    return [next((names[key] for key in reversed(item) if key in names), item[0]) for item in keys]


def _qualify(trees: list[str], names: list[str]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{tree}_{name}" for tree, name in zip(trees, names, strict=True)]


def _numbered(names: list[str]) -> bool:
    return all(re.fullmatch(r"-?\d+", name) for name in names)


def _refuse_repeats(names: list[str], what: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FamilyError(f"More than one {what} is called {listing(repeated)}. Give each its own name.")


def _check_sums(forest: Forest) -> None:
    """A polynomial that is 1 at random points is 1 everywhere."""
    free = forest.restrictions.free
    points = np.random.default_rng(0).uniform(0.1, 0.9, (len(free), 32))
    with np.errstate(all="ignore"):
        probabilities = forest.probabilities(dict(zip(free, points, strict=True)))
        totals = [np.ravel(sum(probabilities[k] for k in forest.members(t))) for t in range(len(forest.trees))]
    for tree, total in zip(forest.trees, totals, strict=True):
        if not np.all(np.abs(total - 1) < 1e-12):
            low, high = f"{total.min():.13g}", f"{total.max():.13g}"
            found = low if low == high else f"anything from {total.min():.3g} to {total.max():.3g}"
            raise FamilyError(
                f"The branches of {describe(tree)} must sum to 1, but they sum to {found}. Look for a "
                "missing or repeated branch, a misspelt parameter (case counts), or a rounded number "
                f"(write 1/3, not 0.33). The parameters are {listing(forest.parameters, 20)}."
            )
