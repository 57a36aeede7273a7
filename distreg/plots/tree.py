"""A processing tree as a diagram."""

from dataclasses import dataclass, field

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distreg.families.mpt import Mpt
from distreg.families.mpt.algebra import Step
from distreg.plots.canvas import canvas

# In inches: the height of a leaf, and the width of a letter.
_ROW, _LETTER = 0.36, 0.085
_LARGEST = 200
_LINE = "0.35"

type _Path = tuple[tuple[Step | float, ...], str]
"""The edges that are still to draw, and the category at their end."""


@dataclass
class _Node:
    edge: str
    category: str | None = None
    children: list[_Node] = field(default_factory=list)

    @property
    def leaves(self) -> int:
        return sum(child.leaves for child in self.children) or 1

    @property
    def depth(self) -> int:
        return max((child.depth + 1 for child in self.children), default=0)


def plot_tree(family: Mpt) -> Figure:
    """Draw each of a family's trees, with its root on the left and its categories on the right.

    Examples
    --------
    >>> from distreg.families.mpt import mpt
    >>> figure = plot_tree(mpt({"right": "k + (1 - k) * g", "wrong": "(1 - k) * (1 - g)"}))
    """
    forest = family.forest
    paths: list[list[_Path]] = [[] for _ in forest.trees]
    for category in forest.categories:
        for branch in category.written:
            weight: tuple[Step | float, ...] = () if branch.weight == 1 else (branch.weight,)
            paths[category.tree].append((branch.steps + weight, category.label))
    roots = [_Node("", children=_grow(tree)) for tree in paths]

    names = forest.trees if len(forest.trees) > 1 else ("",)
    step = 0.55 + _LETTER * (4 + max(map(len, forest.parameters), default=0))
    end = step * max(root.depth for root in roots)
    left, right = (0.45 + _LETTER * max(map(len, labels)) for labels in (names, family.categories))
    rows = sum(root.leaves + 0.7 for root in roots)
    size = left + end + right, _ROW * (rows + 0.5)
    zoom = min(1, _LARGEST / max(size))
    figure = canvas(zoom * size[0], zoom * size[1], layout="none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-left, end + right), ylim=(rows - 0.6, -1.1))
    axes.set_axis_off()

    top = 0.0
    for name, root in zip(names, roots, strict=True):
        y = _draw(axes, root, 0, top, step, end)
        axes.plot([-0.1, 0], [y, y], color=_LINE, linewidth=1)
        axes.text(-0.15, y, name, ha="right", va="center", weight="bold", parse_math=False)
        top += root.leaves + 0.7
    for text in axes.texts:
        text.set_fontsize(9 * zoom)
    return figure


def _grow(paths: list[_Path]) -> list[_Node]:
    """The children of the node from which these paths go on."""
    nodes = [_Node("", category) for edges, category in paths if not edges]
    paths = [path for path in paths if path[0]]
    # Factors may be written in any order, so split on a parameter that every path has, if there is one.
    names = [[edge.name for edge in edges if isinstance(edge, Step)] for edges, _ in paths]
    shared = next((name for name in names[0] if all(name in others for others in names)), None) if names else None
    groups: dict[Step | float, list[_Path]] = {}
    for edges, category in paths:
        at = next((i for i, edge in enumerate(edges) if isinstance(edge, Step) and edge.name == shared), 0)
        groups.setdefault(edges[at], []).append((edges[:at] + edges[at + 1 :], category))
    for edge, rest in sorted(groups.items(), key=lambda item: isinstance(item[0], Step) and item[0].complement):
        label = str(edge).strip("()") if isinstance(edge, Step) else f"{edge:.3g}"
        if isinstance(edge, Step) and (len(rest) > 1 or rest[0][0]):
            nodes.append(_Node(label, children=_grow(rest)))
        else:
            nodes += [_Node(label, category) for _, category in rest]
    return nodes


def _draw(axes: Axes, node: _Node, x: float, top: float, step: float, end: float) -> float:
    """Draw a node at x, with its first leaf in the row `top`, and return its own row."""
    if node.category is not None:
        axes.plot([x, end + 0.1], [top, top], color=_LINE, linewidth=1)
        box = {"boxstyle": "round,pad=0.3", "facecolor": "#e8eef7", "edgecolor": _LINE, "linewidth": 0.8}
        axes.text(end + 0.13, top, node.category, va="center", bbox=box, parse_math=False)
        return top
    rows = []
    for child in node.children:
        rows.append(y := _draw(axes, child, x + step, top, step, end))
        axes.plot([x, x + step], [y, y], color=_LINE, linewidth=1)
        axes.text(x + step / 2, y - 0.06, child.edge, ha="center", va="bottom", parse_math=False)
        top += child.leaves
    axes.plot([x, x], [rows[0], rows[-1]], color=_LINE, linewidth=1)
    return (rows[0] + rows[-1]) / 2
