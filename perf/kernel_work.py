"""What a call of each kernel amounts to. Each function here takes the arguments of its namesake."""

import functools
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from fmda._jit import stripes
from fmda._jit.cells import CHANNELS
from fmda._jit.policy import Kernel
from fmda._jit.rules import frame as rules
from fmda._jit.training import SHIFTS_X, SHIFTS_Y
from fmda.image import Image

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def _reference(topic: str) -> Any:
    return import_module(f"reference.{topic}")


_cells, _tensors = _reference("cells"), _reference("tensors")
_TAPS = 4  # multiply-adds for each colour of a warped sample


class Work(NamedTuple):
    """`naive` does one of the call's `items` with the tests' NumPy reference.

    `multiply_adds` counts the whole call's dense products only, so its rate is a lower bound. With
    `from_start`, `naive` needs the arguments as they were before the call, and not as it left them.
    """

    items: int
    naive: Callable[[], Any]
    multiply_adds: float
    from_start: bool = False


WORK: dict[str, Callable[..., Work]] = {}


def _work(function: Callable[..., Work]) -> Callable[..., Work]:
    return WORK.setdefault(function.__name__, function)


def _rule(name: str, *arguments: Any) -> Work:
    """The rules have no dense products, and their references take the same arguments."""
    return Work(1, lambda: getattr(_reference("rules"), name)(*arguments), 0, from_start=True)


for _name, _kernel in vars(rules).items():
    if isinstance(_kernel, Kernel):
        WORK[_name] = functools.partial(_rule, _name)


def _first_job(image: Image, models: Any, jobs: Any, covers: Any) -> tuple[Any, Any, Any]:
    job = jobs.view(np.recarray)[0]
    model = models.view(np.recarray)[job.slot]
    return (
        model,
        job,
        _cells.visibility(image, _cells.window_of(model), covers[job.first_cover : job.last_cover]),
    )


@_work
def search(pixels: Any, order: Any, models: Any, jobs: Any, covers: Any, peaks: Any) -> Work:
    def naive() -> None:
        model, job, visible = _first_job(Image(pixels, order), models, jobs, covers)
        patch = _cells.samples(Image(pixels, order), _cells.window_of(model))
        _cells.cell_features(patch, model.projection)
        _cells.colour_bins(patch)
        _reference("search").summits(_reference("search").cues(model, visible), job)

    rows, columns = models["rows"][jobs["slot"]], models["columns"][jobs["slot"]]
    margin_x, margin_y = models["margin_x"][jobs["slot"]], models["margin_y"][jobs["slot"]]
    shifts, window = (2 * margin_x + 1) * (2 * margin_y + 1), (rows + 2 * margin_y) * (columns + 2 * margin_x)
    return Work(len(jobs), naive, CHANNELS * (shifts * rows * columns + window * CHANNELS).sum())


@_work
def adapt(pixels: Any, order: Any, models: Any, jobs: Any, covers: Any, shapes: Any) -> Work:
    def naive() -> None:
        model, job, visible = _first_job(Image(pixels, order), models, jobs, covers)
        reference = _reference("adapt")
        for axis in range(job.size_axes):
            reference.size_change(Image(pixels, order), model, job, axis)
        reference.remembered(model, job, visible)
        slots = [slot for slot in (job.memory_slot, job.rehearsed) if slot >= 0]
        for _ in range(job.steps):
            reference.descended(model, slots, _cells.tensor_of(model, model.weights), job.learning_rate)

    size = CHANNELS * models["rows"][jobs["slot"]] * models["columns"][jobs["slot"]]
    windows = jobs["steps"] * (1 + (jobs["rehearsed"] >= 0))
    return Work(len(jobs), naive, size @ (windows * SHIFTS_X * SHIFTS_Y + 2 * CHANNELS * jobs["size_axes"]))


@_work
def take_thumbnail(pixels: Any, order: Any, fine: Any, coarse: Any) -> Work:
    return Work(1, lambda: _reference("camera").thumbnails(Image(pixels, order)), 3 * _TAPS * fine.size)


@_work
def compare_thumbnails(*thumbnails: Any) -> Work:
    return Work(1, lambda: _reference("camera").camera_shift(*thumbnails), 0)


@_work
def crop_patches(pixels: Any, order: Any, boxes: Any, out: Any) -> Work:
    return Work(len(boxes), lambda: _tensors.crop(pixels, boxes[0], *out.shape[1:3]), _TAPS * out.size)


@_work
def planar_features(pixels: Any, order: Any, boxes: Any, gain: float, out: Any) -> Work:
    _, rows, _, columns = out.shape
    count = len(boxes) * rows * columns * 3 * (_TAPS + 2)
    return Work(len(boxes), lambda: _tensors.feature_tensor(pixels, boxes[0], rows, columns, gain), count)


def _embedding(shape: tuple[int, ...], basis: Any) -> tuple[list[Any], int]:
    """Return projections of a basis's ranks, and the multiply-adds of one embedded distance."""
    _, counts, dropped = basis
    ranks = np.where(dropped, shape - counts, counts)
    return [np.eye(*sides) for sides in zip(shape, ranks, strict=True)], np.prod(shape) * (1 + counts.sum())


@_work
def particle_errors(
    pixels: Any, order: Any, boxes: Any, gain: float, centre: Any, basis: Any, out: Any
) -> Work:
    (rows, _, columns), (projections, count) = centre.shape, _embedding(centre.shape, basis)

    def naive() -> None:
        tensor = _tensors.feature_tensor(pixels, boxes[0], rows, columns, gain).transpose(0, 2, 1)
        _tensors.embedded_distance(tensor, centre, projections)

    return Work(len(boxes), naive, len(boxes) * (count + rows * columns * 3 * (_TAPS + 2)))


@_work
def embedded_distances(tensors: Any, centre: Any, shape: Any, basis: Any, out: Any) -> Work:
    (projections, count), pair = _embedding(shape, basis), (tensors[0].reshape(shape), centre.reshape(shape))
    return Work(len(tensors), lambda: _tensors.embedded_distance(*pair, projections), len(tensors) * count)


@_work
def mode_products(tensors: Any, shape: Any, directions: Any, count: int, out: Any) -> Work:
    matrix = directions[: count * shape[1]].reshape(count, -1).T
    return Work(
        len(tensors),
        lambda: _tensors.mode_product(tensors[0].reshape(shape), matrix, 1),
        tensors.size * count,
    )


@_work
def squared_distances(first: Any, second: Any, out: Any) -> Work:
    return Work(len(first), lambda: ((first[0] - second) ** 2).sum(axis=1), len(first) * second.size)


@_work
def whiten_tensors(tensors: Any, lengths: Any, bands: Any, out: Any) -> Work:
    # The literal double sum needs gigabytes at this size, so dense roots stand in for it.
    roots = [np.tri(length) for length in lengths]
    count = tensors.size * len(lengths) * bands.shape[1]
    return Work(len(tensors), lambda: _tensors.embed(tensors[0].reshape(lengths), roots), count)


@_work
def scatter_terms(tensors: Any, weights: Any, shape: Any, out: Any) -> Work:
    stack = tensors.reshape(-1, *shape)
    count = tensors.size * shape[1] + np.count_nonzero(weights) * tensors.shape[1]
    return Work(1, lambda: _tensors.scatter_matrix(stack, stack, np.triu(weights), 1), count)


@_work
def second_order_entropies(pixels: Any, order: Any, boxes: Any, rows: int, columns: int, out: Any) -> Work:
    entropy, count = _reference("particles").second_order_entropy, len(boxes) * rows * columns * 3 * _TAPS
    return Work(len(boxes), lambda: entropy(pixels, boxes[0], rows, columns), count)


@_work
def likeness(first: Any, second: Any, mean_weight: float) -> Work:
    return Work(1, lambda: _reference("particles").likeness(first, second, mean_weight), 3 * first.size)


@_work
def describe_boxes(pixels: Any, order: Any, boxes: Any, floor: float, gains: Any, out: Any) -> Work:
    describe, count = _reference("nmf").rectified_cells, 4 * out[..., 0].size * 3 * (_TAPS + 2)
    return Work(len(boxes), lambda: describe(pixels, boxes[0], *out.shape[1:3], floor), count)


@_work
def code_samples(atoms: Any, data: Any, starts: Any, offsets: Any, sweeps: int, out: Any) -> Work:
    def naive() -> None:
        for part, rows in zip(atoms, offsets, strict=True):
            scipy.optimize.nnls(part.T, data[starts[0] + rows].ravel())

    parts, rank, length = atoms.shape
    return Work(len(starts), naive, len(starts) * parts * rank * (length + sweeps * rank))


@_work
def summarise_codes(codes: Any, split: int, out: Any) -> Work:
    def naive() -> None:
        np.stack([codes[..., :split].sum(axis=2), codes[..., split:-1].sum(axis=2), np.sqrt(codes[..., -1])])

    return Work(1, naive, codes.size)


@_work
def update_atoms(
    data: Any, starts: Any, offsets: Any, codes: Any, rate: float, atoms: Any, cross: Any, gram: Any
) -> Work:
    def naive() -> None:
        samples = data[starts[:, None] + offsets[0]].reshape(len(starts), -1)
        _reference("nmf").incremental_step(
            atoms[0].T, cross[0].T, gram[0], samples.T, codes[0, :, :-1].T, rate
        )

    return Work(len(atoms), naive, atoms.size * (len(starts) + atoms.shape[1]))


@_work
def stripe_tensors(pixels: Any, order: Any, boxes: Any, out: Any) -> Work:
    count = (
        len(boxes)
        * stripes.STRIPES
        * stripes.ROWS_A_STRIPE
        * stripes.COLUMNS
        * (3 * _TAPS + stripes.CHANNELS)
    )
    return Work(len(boxes), lambda: _reference("stripes").stripe_tensor(pixels, boxes[0]), count)


@_work
def nearest_embedded(queries: Any, stored: Any, own: int, projection: Any, out: Any) -> Work:
    def naive() -> None:
        matrix = projection.reshape(stripes.CHANNELS, -1)
        first, second = (stack.reshape(len(stack), -1, len(matrix)) @ matrix for stack in (queries, stored))
        ((first[:, None] - second) ** 2).sum(axis=(2, 3)).min(axis=1)

    return Work(1, naive, (queries.size + stored.size) * stripes.CHANNELS + len(queries) * stored.size)


@_work
def subtract_background(colours: Any, samples: Any, offset: float, least: float, moving: Any) -> Work:
    subtract = _reference("background").subtract_background
    return Work(1, lambda: subtract(colours, samples, offset, least), 3 * colours.size)
