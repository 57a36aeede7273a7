"""The two shapes of a tree's data: one answer per row, or a table of counts.

The columns' names are in angle brackets, which no parameter's name can hold.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.errors import DataError, FormulaError, listing, suggestion
from distreg.families import outcomes
from distreg.families.additions import argument
from distreg.families.base import Columns, Response, Values
from distreg.families.mpt.likelihood import LogTree
from distreg.families.mpt.tree import Forest, describe
from distreg.families.support import rows_holding, single_column
from distreg.formula import Formula
from distreg.kernels import special

ANSWER = "<y>"
TREE = "<tree>"
COUNT = "<y{}>"
TOTAL = "<n{}>"


def learn_layout(forest: Forest, response: Response, formula: Formula, by_position: bool) -> dict[str, Any]:
    """How the response is laid out, as JSON. `by_position`: the categories have no names of their own."""
    names = outcomes.table_columns(formula)
    by_tree, several = "tree" in formula.additions, len(forest.trees) > 1
    if by_tree and not several:
        raise FormulaError("The model has a single tree, so there is none to choose. Remove tree().")
    if "trials" in formula.additions and (names is None or (several and not by_tree)):
        raise FormulaError(
            "trials() is for a table of counts in which each row belongs to one tree. Remove it: "
            + ("each row is one trial." if names is None else "each tree's total comes from its counts.")
        )
    if names is None:
        if several and not by_tree:
            raise FormulaError(
                f"The model has several trees ({listing(forest.trees)}). Name the column that holds each "
                f"row's tree, as in '{response.label} | tree(item_type) ~ ...', or give a table of counts "
                "with cbind()."
            )
        answers = list(dict.fromkeys(category.name for category in forest.categories))
        seen = () if response.values is None else single_column(response, "mpt").unique()
        coded = {outcomes.label(value): value for value in outcomes.plain_values(seen)}
        return {"levels": [coded.get(name, name) for name in answers] if set(coded) == set(answers) else answers}

    places = _match(forest, names, by_tree, by_position)
    learned: dict[str, Any] = {"columns": names, "places": places, "by_tree": by_tree, "totals": None}
    if response.values is not None and not by_tree:
        totals = np.column_stack(list(Table(forest, **learned).covariates(response).values()))
        if len(totals) and (totals == totals[0]).all():
            learned["totals"] = totals[0].tolist()
    return learned


def _match(forest: Forest, names: list[str], by_tree: bool, by_position: bool) -> list[int]:
    """For each category, the position of its column."""
    if len(set(names)) < len(names):
        raise FormulaError(f"cbind({listing(names, 20)}) has a column twice. Name each once.")
    options = [[category.column for category in forest.categories], [c.label for c in forest.categories]]
    if by_tree:
        options.insert(0, [category.name for category in forest.categories])
    for wanted in options:
        if set(wanted) == set(names):
            return [names.index(name) for name in wanted]
    if by_position and len(names) == len(forest.categories):
        return list(range(len(names)))
    wanted = list(dict.fromkeys(options[0]))
    unknown, missing = [n for n in names if n not in wanted], [n for n in wanted if n not in names]
    fault = f"'{unknown[0]}' is not a category. {suggestion(unknown[0], wanted)}" if unknown else ""
    raise FormulaError(
        f"cbind() needs one column for each of the {len(wanted)} categories, under its name, but "
        f"{fault or f'it lacks {listing(missing)}.'} Where the names differ, match them with "
        "mpt(..., categories={category: column})."
    )


def _row_trees(forest: Forest, response: Response) -> np.ndarray:
    """Each row's tree."""
    if len(forest.trees) == 1:
        return np.zeros(len(response.index), np.int64)
    column = argument(response, "tree")
    codes = outcomes.positions(column, forest.trees)
    if (codes < 0).any():
        raise DataError(
            f"tree() holds values that name no tree, in {rows_holding(column, codes < 0)}. The trees are "
            f"{listing(forest.trees, 20)}. Where the names differ, match them with "
            "mpt(..., trees={tree: value})."
        )
    return codes


@dataclass(frozen=True)
class Trials:
    """One answer per row."""

    forest: Forest
    levels: list[Any]
    """The distinct answers, as the data code them."""

    @property
    def outcome_names(self) -> tuple[str, ...]:
        return (ANSWER,)

    def covariates(self, response: Response) -> Columns:
        return {TREE: _row_trees(self.forest, response).astype(float)} if len(self.forest.trees) > 1 else {}

    def outcome(self, response: Response) -> Columns:
        forest, column = self.forest, single_column(response, "mpt")
        trees = _row_trees(forest, response)
        # The last column is for the answers of no tree, whose position is -1.
        cells = np.full((len(forest.trees), len(self.levels) + 1), -1)
        cells[[category.tree for category in forest.categories], self._answers] = range(len(forest.categories))
        y = cells[trees, outcomes.positions(column, self._labels)]
        if (bad := y < 0).any():
            tree = trees[bad][0]
            raise DataError(
                f"'{response.label}' has answers that are not in {describe(forest.trees[tree])}, in "
                f"{rows_holding(column, bad & (trees == tree))}. Its categories are "
                f"{listing((forest.categories[k].name for k in forest.members(tree)), 50)}. Where the names "
                "differ, match them with mpt(..., categories={category: answer})."
            )
        return {ANSWER: y.astype(float)}

    def restore(self, columns: Columns, response: Response) -> Response:
        return outcomes.with_answers(response, self.levels, self._answers[columns[ANSWER].astype(np.int64)])

    def observed(self, columns: Columns, n: int) -> np.ndarray:
        """Rows by trees: whether the row says anything about the tree."""
        return np.equal.outer(columns.get(TREE, np.zeros(n)), range(len(self.forest.trees)))

    def counts(self, columns: Columns) -> np.ndarray:
        """Rows by categories: how often each occurs."""
        return np.equal.outer(columns[ANSWER], range(len(self.forest.categories)))

    def log_density(self, x: Values) -> TensorVariable:
        return LogTree(self.forest, x).chosen(x[ANSWER])

    def mean(self, x: Values) -> list[TensorVariable]:
        shares = [pt.exp(log) for log in LogTree(self.forest, x).categories()]
        if len(self.forest.trees) == 1:
            return shares
        return [
            special.where(pt.eq(x[TREE], c.tree), p, 0) for c, p in zip(self.forest.categories, shares, strict=True)
        ]

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        shares = self.forest.probabilities(x)
        if len(self.forest.trees) > 1:
            shares = [p * (x[TREE] == c.tree) for c, p in zip(self.forest.categories, shares, strict=True)]
        return {ANSWER: outcomes.draw_category(rng, shares, shape)}

    @property
    def _labels(self) -> list[str]:
        return [outcomes.label(level) for level in self.levels]

    @property
    def _answers(self) -> np.ndarray:
        """For each category, its position among the levels."""
        labels = self._labels
        return np.array([labels.index(category.name) for category in self.forest.categories])


@dataclass(frozen=True)
class Table:
    """A count for each category. A row holds all trees, or the one that ``tree()`` names."""

    forest: Forest
    columns: list[str]
    places: list[int]
    """For each category, its position among the columns."""
    by_tree: bool
    totals: list[float] | None
    """Each tree's total, where it is the same in all training rows. It serves for new rows with no counts."""

    @property
    def outcome_names(self) -> tuple[str, ...]:
        return tuple(COUNT.format(k) for k in range(len(self.places)))

    def covariates(self, response: Response) -> Columns:
        every, trials = range(len(self.forest.trees)), outcomes.stated_trials(response)
        if trials is not None:
            trees = _row_trees(self.forest, response)
            totals = [trials * (trees == tree) for tree in every]
        elif response.values is None and self.totals:
            totals = [np.full(len(response.index), total) for total in self.totals]
        else:
            counts = self._counts(response)
            totals = [counts[:, self.forest.members(tree)].sum(axis=1) for tree in every]
        return {TOTAL.format(tree): total for tree, total in enumerate(totals)}

    def outcome(self, response: Response) -> Columns:
        counts = self._counts(response)
        outcomes.check_totals(response, counts)
        return dict(zip(self.outcome_names, counts.T.copy(), strict=True))

    def restore(self, columns: Columns, response: Response) -> Response:
        table = np.zeros((len(response.index), len(self.columns)), np.int64)
        for name, place in zip(self.outcome_names, self.places, strict=True):
            table[:, place] += columns[name].astype(np.int64)
        return replace(response, values=pd.DataFrame(table, response.index, self.columns))

    def observed(self, columns: Columns, n: int) -> np.ndarray:
        """Rows by trees: whether the row says anything about the tree."""
        trees = range(len(self.forest.trees))
        return np.column_stack([columns[TOTAL.format(tree)] > 0 for tree in trees])

    def counts(self, columns: Columns) -> np.ndarray:
        """Rows by categories: how often each occurs."""
        return np.column_stack([columns[name] for name in self.outcome_names])

    def log_density(self, x: Values) -> TensorVariable:
        logs, names = LogTree(self.forest, x).categories(), self.outcome_names
        trees = map(self.forest.members, range(len(self.forest.trees)))
        return pt.add(*(outcomes.log_multinomial([x[names[k]] for k in ks], [logs[k] for k in ks]) for ks in trees))

    def mean(self, x: Values) -> list[TensorVariable]:
        logs = LogTree(self.forest, x).categories()
        return [x[TOTAL.format(c.tree)] * pt.exp(log) for c, log in zip(self.forest.categories, logs, strict=True)]

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        shares, counts = self.forest.probabilities(x), []
        for tree in range(len(self.forest.trees)):
            own = [shares[k] for k in self.forest.members(tree)]
            counts += outcomes.draw_counts(rng, x[TOTAL.format(tree)], own, shape)
        return dict(zip(self.outcome_names, counts, strict=True))

    def _counts(self, response: Response) -> np.ndarray:
        """Rows by categories."""
        table = outcomes.read_counts(response)
        counts = table[:, self.places]
        if not self.by_tree:
            return counts
        trees = _row_trees(self.forest, response)
        counts *= np.equal.outer(trees, [category.tree for category in self.forest.categories])
        stray = table.sum(axis=1) - counts.sum(axis=1)
        if (bad := stray > 0).any():
            tree = trees[bad][0]
            rows = rows_holding(pd.Series(stray.astype(np.int64), response.index), bad & (trees == tree))
            own = (self.columns[self.places[k]] for k in self.forest.members(tree))
            raise DataError(
                f"There are counts outside {describe(self.forest.trees[tree])} in {rows}, which tree() puts "
                f"in it. Its categories are {listing(own, 50)}; the other columns must be 0."
            )
        return counts
