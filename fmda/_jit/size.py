"""Whether a target has grown or shrunk since its templates were learned."""

import numpy as np

from fmda._jit.cells import describe_cells, sample_cells
from fmda._jit.model import Record
from fmda._jit.policy import piece
from fmda._jit.simd import LANES, load, splat, store, total
from fmda._jit.warp import Floats, Order, Pixels

SIZE_STEP = 1.06


@piece
def _unit_crop(
    pixels: Pixels, order: Order, model: Record, job: Record, wider: float, taller: float
) -> Floats:
    rows, columns, cell_w, cell_h = model.rows, model.columns, model.cell_w * wider, model.cell_h * taller
    left, top = job.x - columns * cell_w / 2, job.y - rows * cell_h / 2
    crop = np.empty(rows * columns * LANES, np.float32)
    patch = sample_cells(pixels, order, left, top, cell_w, cell_h, rows, columns)
    describe_cells(patch, rows, columns, model.projection[:], crop)
    energy = splat(0)
    for at in range(0, len(crop), LANES):
        energy += load(crop, at) * load(crop, at)
    scale = splat(1 / (np.sqrt(total(energy)) + 1e-9))
    for at in range(0, len(crop), LANES):
        store(crop, at, load(crop, at) * scale)
    return crop


@piece
def measure_size(pixels: Pixels, order: Order, model: Record, job: Record, axis: int) -> tuple[float, float]:
    """Return the stretch of the long (axis 0) or short side (axis 1) in SIZE_STEPs, and learn both crops.

    The second value, from 0 to 1, is how well the crops' difference matches that of the templates.

    A larger and a smaller crop are each compared with the template of the other. Whatever makes one
    crop match anything better, such as being smoother, then cancels; comparing both with one template
    makes boxes shrink steadily.
    """
    upright = (model.rows >= model.columns) == (axis == 0)
    wider, taller = (1.0, SIZE_STEP) if upright else (SIZE_STEP, 1.0)
    more = _unit_crop(pixels, order, model, job, wider, taller)
    less = _unit_crop(pixels, order, model, job, 1 / wider, 1 / taller)
    was_more, was_less = model.size_templates[2 * axis], model.size_templates[2 * axis + 1]
    lean = bend = old = new = splat(0)
    rate = splat(job.size_rate)
    for at in range(0, len(more), LANES):
        a, b, old_a, old_b = load(more, at), load(less, at), load(was_more, at), load(was_less, at)
        lean += old_b * a - old_a * b
        bend += (old_a - old_b) * (a - b)
        old += (old_a - old_b) * (old_a - old_b)
        new += (a - b) * (a - b)
        store(was_more, at, old_a + rate * (a - old_a))
        store(was_less, at, old_b + rate * (b - old_b))
    return total(lean) / (max(total(bend), 0.0) + 1e-4), max(total(bend), 0.0) / (
        np.sqrt(total(old) * total(new)) + 1e-6
    )
