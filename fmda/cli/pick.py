"""`--pick`: a window in which to drag a box around each target."""

from typing import Any

from numpy.typing import NDArray

from fmda.draw import colour_of, draw_tracks
from fmda.errors import InputError
from fmda.tracks import Box

_TITLE = "fmda: pick targets"
_HELP = "Drag a box around each target.   Backspace: undo   Enter: track   Esc: cancel"
_INSTEAD = "read the corners off the frame in any viewer and pass --box X,Y,W,H"
_LEAST_SIDE = 2


def pick_boxes(frame: NDArray[Any]) -> list[Box]:
    """Show `frame` and return the boxes drawn on it, in whole pixels. Closing the window accepts them."""
    try:
        from matplotlib import pyplot
    except ImportError:
        raise InputError(f'--pick needs matplotlib: pip install "fmda[plot]", or {_INSTEAD}') from None
    try:
        figure = pyplot.figure(_TITLE, figsize=(11, 7))
    except (ImportError, RuntimeError):
        figure = None
    if figure is None or figure.canvas.required_interactive_framework is None:
        raise InputError(
            "--pick cannot open a window: it needs a screen, and Tk or Qt for Python. Run it on a desktop, "
            f"where it prints the --box arguments to use here, or {_INSTEAD}"
        )
    picker = Picker(figure, frame)
    pyplot.show(block=True)
    if not picker.boxes:
        raise InputError("no box was picked")
    return picker.boxes


class Picker:
    """Collects the boxes that are dragged on a matplotlib figure."""

    def __init__(self, figure: Any, frame: NDArray[Any]) -> None:
        from matplotlib.widgets import RectangleSelector

        self.boxes: list[Box] = []
        self._figure = figure
        self._marks: list[tuple[Any, ...]] = []
        self._height, self._width = frame.shape[:2]
        self._axes = figure.add_axes((0.02, 0.02, 0.96, 0.92), title=_HELP)
        self._axes.set_axis_off()
        # By default matplotlib puts whole numbers at the centres of pixels; ours are at their corners.
        self._axes.imshow(draw_tracks(frame, []), extent=(0, self._width, self._height, 0))
        self._axes.autoscale(False)
        style = {"fill": False, "edgecolor": "white", "linewidth": 1.5}
        self._selector = RectangleSelector(self._axes, self._add, useblit=True, props=style)
        figure.canvas.mpl_connect("key_press_event", self._press)

    def _add(self, press: Any, release: Any) -> None:
        from matplotlib.patches import Rectangle

        left, right = sorted(min(max(round(event.xdata), 0), self._width) for event in (press, release))
        top, bottom = sorted(min(max(round(event.ydata), 0), self._height) for event in (press, release))
        if min(right - left, bottom - top) < _LEAST_SIDE:
            return
        box = Box(left, top, right - left, bottom - top)
        self.boxes.append(box)
        colour = [level / 255 for level in colour_of(len(self.boxes))]
        outline = self._axes.add_patch(Rectangle((left, top), box.w, box.h, fill=False, ec=colour, lw=2))
        paper = {"color": colour, "pad": 1}
        tag = self._axes.text(left, top, str(len(self.boxes)), va="bottom", bbox=paper, clip_on=True)
        self._marks.append((outline, tag))
        self._figure.canvas.draw_idle()

    def _press(self, event: Any) -> None:
        from matplotlib import pyplot

        if event.key in ("backspace", "delete", "ctrl+z") and self.boxes:
            self.boxes.pop()
            for mark in self._marks.pop():
                mark.remove()
            self._figure.canvas.draw_idle()
        elif event.key in ("enter", "escape"):
            if event.key == "escape":
                self.boxes.clear()
            pyplot.close(self._figure)
