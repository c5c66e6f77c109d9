"""Plot an evaluation: the success and precision curves, and overlap by frame for each target."""

import io
import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fmda.errors import InputError
from fmda.io.outputs import PathLike, writing
from fmda.metrics import PRECISION_PIXELS, SUCCESS_OVERLAP, Evaluation, Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ENDINGS = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
_MOST_TARGETS = 24
_MOST_POINTS = 2000
_MARKED_POINTS = 60
_GAP_STEPS = 5
_COLUMNS = 3
# Inches.
_WIDTH, _CURVES_HEIGHT, _TARGET_HEIGHT = 11, 3.6, 1.7


def check_plot(path: PathLike) -> None:
    """Raise `InputError` unless a plot can be saved under this name."""
    if Path(path).suffix.lower() not in _ENDINGS:
        raise InputError(f"cannot save a plot as {str(path)!r}: end it in {', '.join(_ENDINGS)}")
    _figure_class()


def _figure_class() -> "type[Figure]":
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need matplotlib: pip install 'fmda[plot]'") from None
    return Figure


def save_plot(evaluation: Evaluation, path: PathLike) -> None:
    """Save `plot_evaluation`'s figure in the format of the path's ending."""
    check_plot(path)
    picture = io.BytesIO()
    plot_evaluation(evaluation).savefig(picture, format=Path(path).suffix[1:].lower(), dpi=110)
    with writing(path):
        Path(path).write_bytes(picture.getvalue())


def plot_evaluation(evaluation: Evaluation) -> "Figure":
    """Return a matplotlib figure. Of more than 24 targets it shows the worst that have a result."""
    targets = evaluation.per_target
    matched = [id for id in targets if id in evaluation.matches] or list(targets)
    shown = sorted(sorted(matched, key=lambda id: targets[id].success)[:_MOST_TARGETS])
    columns = min(len(shown), _COLUMNS)
    rows = math.ceil(len(shown) / columns)
    heights = [_CURVES_HEIGHT, 0.8 + rows * _TARGET_HEIGHT]
    figure = _figure_class()(figsize=(_WIDTH, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=heights)
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    success, precision = top.subplots(1, 2)
    _plot_curves(success, precision, evaluation, [targets[id] for id in shown])

    title = "Overlap ratio by frame"
    if len(shown) < len(matched):
        title += f": the worst {len(shown)} of {len(matched)} targets"
    if len(matched) < len(targets):
        title += f" (not shown: {len(targets) - len(matched)} with no result)"
    bottom.suptitle(title)
    bottom.supxlabel("Frame (shaded: no result box)", fontsize="medium")
    for place, id in enumerate(shown, 1):
        result_id = evaluation.matches.get(id, id)
        name = f"Target {id}" + ("" if result_id == id else f" (result {result_id})")
        _plot_overlap(bottom.add_subplot(rows, columns, place), name, targets[id])
    return figure


def _plot_curves(success: "Axes", precision: "Axes", overall: Scores, targets: list[Scores]) -> None:
    thresholds, pixels = np.linspace(0, 1, 101), np.linspace(0, 50, 101)
    for scores in targets:
        label = "One target" if scores is targets[0] else None
        success.plot(thresholds, scores.success_curve(thresholds), "0.75", linewidth=0.7, label=label)
        precision.plot(pixels, scores.precision_curve(pixels), "0.75", linewidth=0.7)
    success.plot(thresholds, overall.success_curve(thresholds), "C0", linewidth=2.2, label="Overall")
    precision.plot(pixels, overall.precision_curve(pixels), "C0", linewidth=2.2)
    success.legend(loc="lower left")
    success.set_title(f"Success: {overall.success:.3f} at {SUCCESS_OVERLAP}, AUC {overall.auc:.3f}")
    success.set(xlabel="Overlap ratio above", ylabel="Share of true boxes", xlim=(0, 1))
    precision.set_title(f"Precision: {overall.precision:.3f} at {PRECISION_PIXELS} px")
    precision.set(xlabel="Centre error at most (px)", xlim=(0, 50))
    for axes, threshold in ((success, SUCCESS_OVERLAP), (precision, PRECISION_PIXELS)):
        axes.axvline(threshold, color="0.3", linestyle=":", linewidth=1)
        axes.set_ylim(0, 1.02)


def _plot_overlap(axes: "Axes", name: str, scores: Scores) -> None:
    # A long track is thinned to the worst of each stretch, so that no failure disappears.
    starts = np.arange(0, len(scores.frames), math.ceil(len(scores.frames) / _MOST_POINTS))
    frames, overlaps = scores.frames[starts], np.minimum.reduceat(scores.overlaps, starts)
    missing = np.logical_or.reduceat(np.isnan(scores.errors), starts)
    # The line breaks where the truth has a gap, but joins truth that is sparse throughout.
    steps = np.diff(frames, prepend=frames[0] - 1)
    gaps = np.flatnonzero(steps > _GAP_STEPS * np.median(steps))
    line = np.insert(np.array([frames, overlaps]), gaps, np.nan, axis=1)
    axes.plot(*line, linewidth=1, marker="." if len(frames) <= _MARKED_POINTS else "")
    edges = np.concatenate([[frames[0] - 0.5], (frames[1:] + frames[:-1]) / 2, [frames[-1] + 0.5]])
    axes.stairs(missing * 1.02, edges, fill=True, color="C3", alpha=0.15, linewidth=0)
    axes.axhline(SUCCESS_OVERLAP, color="0.3", linestyle=":", linewidth=1)
    axes.set(ylim=(-0.02, 1.02), yticks=(0, 0.5, 1))
    axes.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
    axes.set_title(f"{name}: success {scores.success:.2f}", fontsize="medium")
