"""Many panels at fixed places. A layout engine would take longer than drawing them."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distreg.fit.posterior import Posterior, warn_if_unconverged
from distreg.plots.canvas import ALERT, canvas, grid_columns, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LETTER = 0.58 / 72
"""The width of a letter in inches, per point of its size."""
_LINE = 0.25
_PITCH = 0.095
"""The room that an upright tick label takes."""

MOST_ROOMY = 42
"""The most panels that are large enough to be read one by one."""


class Sheet:
    """A grid of `n` panels, each made when it is first asked for. All lengths are in inches.

    `legend` maps labels to the styles of their lines. It stands above the panels, and `notes` above it.
    """

    def __init__(
        self,
        n: int,
        *,
        columns: int | None = None,
        size: tuple[float, float] | None = None,
        gap: tuple[float, float] = (0.55, 0.6),
        margin: tuple[float, float] = (0.8, 0.65),
        legend: Mapping[str, Mapping[str, Any]] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.n, self.columns = n, grid_columns(n, columns)
        self.rows = math.ceil(n / self.columns)
        self.size = size or panel_size(n)
        self.gap, self.margin, self.panels = gap, margin, dict[int, "Axes"]()
        self.width = margin[0] + self.columns * (self.size[0] + gap[0]) - gap[0] + 0.3
        notes, legend = [note for note in notes if note], legend or {}
        widths = [0.66 + 0.9 * text_width([label], 9) for label in legend]
        across = len(legend) if sum(widths) <= self.width else int(self.width / max(widths))
        across = max(1, across)
        top = 0.42 + _LINE * (len(notes) + math.ceil(len(legend) / across))
        self.height = margin[1] + self.rows * (self.size[1] + gap[1]) - gap[1] + top
        self.figure: Figure = canvas(self.width, self.height, layout="none")
        for i, note in enumerate(notes):
            style: dict[str, Any] = {
                "color": ALERT if note == UNCONVERGED else "black",
                "size": fitting(note, self.width, 10),
            }
            self.figure.text(0.5, 1 - _LINE * (i + 0.7) / self.height, text(note), ha="center", va="center", **style)
        if legend:
            self._legend(legend, across, 1 - _LINE * len(notes) / self.height)

    def panel(self, i: int, title: object = "") -> Axes:
        """The i-th panel, row by row."""
        from matplotlib.ticker import MaxNLocator

        (row, column), (width, height) = divmod(i, self.columns), self.size
        left = self.margin[0] + column * (width + self.gap[0])
        bottom = self.margin[1] + (self.rows - 1 - row) * (height + self.gap[1])
        place = left / self.width, bottom / self.height, width / self.width, height / self.height
        self.panels[i] = axes = self.figure.add_axes(place)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8, length=2.5, pad=2)
        axes.xaxis.set_major_locator(MaxNLocator(min(7, round(1 + 1.2 * width)), steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(min(6, round(2 + 1.2 * height)), steps=[1, 2, 5, 10]))
        # Fixed places spare Matplotlib from measuring every tick label to find them.
        axes.xaxis.set_label_coords(0.5, -0.3 / height)
        axes.yaxis.set_label_coords(-0.5 / width, 0.5)
        label = str(title)
        axes.set_title(text(label), size=fitting(label, width + 0.7 * self.gap[0], 9.5), y=1, pad=3)
        return axes

    def is_lowest(self, i: int) -> bool:
        return i + self.columns >= self.n

    def share(self, *directions: str) -> None:
        """Give all panels the same limits in "x", "y" or both, and leave ticks only on the outer ones."""
        for direction in directions:
            limits = np.array(
                [axes.get_xlim() if direction == "x" else axes.get_ylim() for axes in self.panels.values()]
            )
            for i, axes in self.panels.items():
                axes.set(**{f"{direction}lim": (limits.min(), limits.max())})
                if not (self.is_lowest(i) if direction == "x" else i % self.columns == 0):
                    (axes.xaxis if direction == "x" else axes.yaxis).set_visible(False)

    def labelled(self, x: str = "", y: str = "") -> Figure:
        """The figure, with one label below all panels and one beside them."""
        if self.n == 1 and self.margin[1] < 0.7:
            self.panels[0].set(xlabel=text(x), ylabel=text(y))
            return self.figure
        middle = self.margin[1] + (self.rows * (self.size[1] + self.gap[1]) - self.gap[1]) / 2
        self.figure.supxlabel(text(x), size=10, x=0.5 + (self.margin[0] - 0.3) / 2 / self.width, y=0.1 / self.height)
        self.figure.supylabel(text(y), size=10, x=0.1 / self.width, y=middle / self.height)
        return self.figure

    def _legend(self, legend: Mapping[str, Mapping[str, Any]], across: int, top: float) -> None:
        from matplotlib.lines import Line2D

        handles, labels = [Line2D([], [], **style) for style in legend.values()], list(map(text, legend))
        self.figure.legend(
            handles,
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, top),
            ncols=across,
            frameon=False,
            fontsize=9,
        )


UNCONVERGED = "The fit has not converged."


def convergence_note(fit: Posterior) -> str:
    """Warn if the fit has not converged, and return what its figure should say."""
    warn_if_unconverged(fit)
    return "" if fit.diagnostics.ok else UNCONVERGED


def panel_size(n: int) -> tuple[float, float]:
    return (5.5, 3.4) if n == 1 else (2.9, 2.1) if n <= 9 else (1.9, 1.3) if n <= MOST_ROOMY else (1.0, 0.75)


def fitting(label: str, width: float, largest: float) -> float:
    """The size of type at which a label is at most this wide."""
    return max(4.0, min(largest, width / (_LETTER * max(1, len(label)))))


def text_width(labels: Sequence[str], size: float = 8) -> float:
    """About how wide the longest label is."""
    return size * _LETTER * max(map(len, labels), default=0)


def row_width(labels: Sequence[str]) -> float:
    """The width of a panel in which these things stand side by side."""
    return float(np.clip(_PITCH * len(labels), 5.5, 14.5))


def name_ticks(axes: Axes, labels: Sequence[str], width: float, *, is_numbered: bool = False) -> None:
    """Name the places 0, 1, ... of a panel this wide. Where there is no room for all, name every few."""
    step = math.ceil(len(labels) * (text_width(labels) + 0.06 if is_numbered else _PITCH) / width - 1e-9)
    room, places = step * width / len(labels), range(0, len(labels), step)
    style: dict[str, Any] = {"rotation": 90 * (text_width(labels) > room), "size": 6.5 if room < 0.13 else 8}
    axes.set_xticks(places, [text(labels[i]) for i in places], **style)
    axes.set_xlim(-0.7, len(labels) - 0.3)


def segments(axes: Axes, starts: tuple[Any, Any], ends: tuple[Any, Any], **style: Any) -> None:
    """Lines from points (x, y) to points (x, y), as one artist."""
    x0, y0, x1, y1 = (np.ravel(part) for part in np.broadcast_arrays(*starts, *ends))
    curves(axes, np.column_stack([x0, x1]), np.column_stack([y0, y1]), solid_capstyle="butt", **style)


def curves(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """A curve for each row of `y`, as one artist."""
    x, y = (np.pad(np.asarray(a, float), ((0, 0), (0, 1)), constant_values=np.nan) for a in np.broadcast_arrays(x, y))
    axes.plot(x.ravel(), y.ravel(), **style)
