"""Non-negative least-squares coding, and the multiplicative update of a non-negative dictionary."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from fmda._jit.policy import kernel, leaf, piece
from fmda._jit.simd import LANES, load, splat, store, total, where_greater
from fmda._jit.warp import Floats

Indices = NDArray[np.int64]

_TINY = 1e-12
# A zero never recovers under a multiplicative rule.
_SMALLEST_ENTRY = 1e-5


@leaf
def _correlate(atoms: Floats, data: Floats, start: int, offsets: Indices, out: Floats, lane: int) -> None:
    """Write one sample's product with each atom, and last with itself, down a column of `out`."""
    count, length = atoms.shape
    for first in range(0, count, 4):
        # Four atoms share each load of the sample. Past the last atom, it repeats.
        rows = (first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1))
        a = b = c = d = energy = splat(0)
        for index in range(len(offsets)):
            values, at = load(data, (start + offsets[index]) * LANES), index * LANES
            a += values * load(atoms, rows[0] * length + at)
            b += values * load(atoms, rows[1] * length + at)
            c += values * load(atoms, rows[2] * length + at)
            d += values * load(atoms, rows[3] * length + at)
            energy += values * values
        out[rows[0], lane], out[rows[1], lane] = total(a), total(b)
        out[rows[2], lane], out[rows[3], lane] = total(c), total(d)
        out[count, lane] = total(energy)


@leaf
def _descend(gram: Floats, products: Floats, sweeps: int, codes: Floats, slopes: Floats) -> None:
    """Solve one problem a lane by cyclic coordinate descent from zero; the last row gets the error."""
    count = len(gram)
    for atom in range(count):
        store(codes, atom * LANES, splat(0))
        store(slopes, atom * LANES, load(products, atom * LANES))
    for _ in range(sweeps):
        for atom in range(count):
            before = load(codes, atom * LANES)
            after = before + load(slopes, atom * LANES) * splat(1 / (gram[atom, atom] + np.float32(_TINY)))
            after = where_greater(after, splat(0), after, splat(0))
            store(codes, atom * LANES, after)
            for other in range(count):
                change = (after - before) * splat(gram[atom, other])
                store(slopes, other * LANES, load(slopes, other * LANES) - change)
    error = load(products, count * LANES)
    for at in range(0, count * LANES, LANES):
        error -= load(codes, at) * (load(products, at) + load(slopes, at))
    store(codes, count * LANES, where_greater(error, splat(0), error, splat(0)))


@piece
def _code_group(
    atoms: Floats, gram: Floats, data: Floats, starts: Indices, offsets: Indices, sweeps: int, out: Floats
) -> None:
    products = np.zeros((len(atoms) + 1, LANES), np.float32)
    codes = np.empty_like(products)
    for lane in range(len(starts)):
        _correlate(atoms, data, starts[lane], offsets, products, lane)
    _descend(gram, products, sweeps, codes, np.empty_like(products))
    for lane in range(len(starts)):
        for row in range(len(codes)):
            out[lane, row] = codes[row, lane]


@piece
def _gram(atoms: Floats) -> Floats:
    parts, count, length = atoms.shape
    gram = np.empty((parts, count, count), np.float32)
    for part in range(parts):
        for first in range(count):
            for second in range(first + 1):
                product = splat(0)
                for at in range(0, length, LANES):
                    product += load(atoms[part], first * length + at) * load(atoms[part], second * length + at)
                gram[part, first, second] = gram[part, second, first] = total(product)
    return gram


@kernel
def code_samples(
    atoms: Floats, data: Floats, starts: Indices, offsets: Indices, sweeps: int, out: Floats
) -> None:
    """Find h ≥ 0 that minimises ‖v − W h‖ for every part of every sample, without copying a sample.

    `data` is (cells, 16). Part p of sample i is the rows `starts[i] + offsets[p]` of it, end to end,
    and its dictionary is `atoms[p]`: `atoms` is (parts, r, 16 × cells a part).
    `out` (parts, n, r + 1) gets the r coefficients and then the squared error that remains.
    """
    gram = _gram(atoms)
    groups = (len(starts) + LANES - 1) // LANES
    for job in prange(len(atoms) * groups):
        part, first = np.int64(job) // groups, np.int64(job) % groups * LANES
        last = first + LANES
        _code_group(
            atoms[part], gram[part], data, starts[first:last], offsets[part], sweeps, out[part, first:last]
        )
