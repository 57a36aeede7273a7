"""The class of all figures."""

import io

from matplotlib.figure import Figure


class Canvas(Figure):
    """A figure that pyplot does not hold: it appears once in a notebook, and is freed like any object."""

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window."""
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
