"""What all figures share: panels, colours, and labels that stay as the user wrote them."""

import math
from typing import TYPE_CHECKING, Any

from distreg.errors import LimitError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 150

DARK, MEDIUM, LIGHT = "#0b2545", "#3b7dbd", "#b3cde8"
"""For what was observed, for estimates, and for replicates and bands."""
ALERT, GREY = "#d1422f", "#6b6b6b"
"""For what needs attention, and for reference lines."""
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#999999")
"""After Okabe and Ito: told apart with any kind of colour vision."""


def canvas(width: float, height: float, layout: Any = "constrained") -> Figure:
    """An empty figure, with its size in inches."""
    from distreg.plots.figure import Canvas  # A plain fit does not import Matplotlib.

    return Canvas(figsize=(width, height), layout=layout)


def facets(
    n: int,
    *,
    columns: int | None = None,
    size: tuple[float, float] | None = None,
    sharex: Any = False,
    sharey: Any = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with `n` panels, row by row. `size` is one panel's, in inches."""
    columns = grid_columns(n, columns)
    rows = math.ceil(n / columns)
    width, height = size or ((6.0, 4.0) if n == 1 else (3.6, 2.9) if n <= 9 else (2.4, 1.9))
    figure = canvas(width * columns, height * rows)
    grid = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for i, axes in enumerate(grid):
        axes.spines[["top", "right"]].set_visible(False)
        if i >= n:
            axes.remove()
            grid[i - columns].tick_params(labelbottom=True)
    return figure, grid[:n]


def grid_columns(n: int, columns: int | None = None) -> int:
    """How many of `n` panels stand side by side; by default they make a square."""
    if n > MOST_PANELS:
        raise LimitError(f"The figure would have {n} panels, and the limit is {MOST_PANELS}. Ask for fewer at a time.")
    return min(n, columns or (n if n <= 3 else math.ceil(math.sqrt(n))))


def color(i: int) -> str:
    """The colour of the i-th of several series."""
    return COLORS[i % len(COLORS)]


def text(label: object) -> str:
    """A label that Matplotlib draws as it stands, and never reads as mathematics."""
    return str(label).replace("$", r"\$")
