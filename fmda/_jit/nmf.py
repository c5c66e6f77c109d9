"""Non-negative least-squares coding, and the multiplicative update of a non-negative dictionary."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from fmda._jit.policy import kernel, leaf, piece
from fmda._jit.rectified import rectify
from fmda._jit.simd import LANES, load, splat, store, total, where_greater
from fmda._jit.warp import Doubles, Floats

Indices = NDArray[np.int64]

_TINY = 1e-12
# A zero never recovers under a multiplicative rule.
_SMALLEST_ENTRY = 1e-5
# Added to both sides of the multiplicative rule, so that an atom that nothing uses stays as it is.
_INERTIA = 1e-6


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
            after = rectify(after)
            store(codes, atom * LANES, after)
            for other in range(count):
                change = (after - before) * splat(gram[atom, other])
                store(slopes, other * LANES, load(slopes, other * LANES) - change)
    error = load(products, count * LANES)
    for at in range(0, count * LANES, LANES):
        error -= load(codes, at) * (load(products, at) + load(slopes, at))
    store(codes, count * LANES, rectify(error))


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
                    product += load(atoms[part], first * length + at) * load(
                        atoms[part], second * length + at
                    )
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


@kernel
def summarise_codes(codes: Floats, split: int, out: Doubles) -> None:
    """Reduce the output of `code_samples` to `out` (n, parts, 3).

    The three are the sum of the coefficients before `split`, the sum of the rest, and the error's root.
    """
    parts, count, width = codes.shape
    for part in range(parts):
        for sample in range(count):
            before = after = np.float32(0)
            for atom in range(split):
                before += codes[part, sample, atom]
            for atom in range(split, width - 1):
                after += codes[part, sample, atom]
            out[sample, part, 0], out[sample, part, 1] = before, after
            out[sample, part, 2] = np.sqrt(codes[part, sample, width - 1])


@leaf
def _accumulate(
    data: Floats, starts: Indices, offsets: Indices, codes: Floats, rate: float, cross: Floats, gram: Floats
) -> None:
    """Move the running means of h vᵀ and h hᵀ toward those of the samples, by `rate`."""
    count, length = cross.shape
    share = rate / len(starts)
    for atom in range(count):
        for index in range(len(offsets)):
            at = atom * length + index * LANES
            mean = load(cross, at) * splat(1 - rate)
            for sample in range(len(starts)):
                values = load(data, (starts[sample] + offsets[index]) * LANES)
                mean += values * splat(share * codes[sample, atom])
            # Left to fade for ever, a mean would turn denormal, which is slow.
            store(cross, at, where_greater(mean, splat(_TINY), mean, splat(0)))
        for other in range(count):
            product = (1 - rate) * gram[atom, other]
            for sample in range(len(starts)):
                product += share * codes[sample, atom] * codes[sample, other]
            gram[atom, other] = product if product > _TINY else 0


@piece
def _multiply(atoms: Floats, cross: Floats, gram: Floats) -> None:
    """Apply W ← W ⊙ A ⊘ (W B), then bring each atom back to unit length without changing any W h."""
    count, length = atoms.shape
    before = atoms.copy()
    lengths = np.empty(count, np.float32)
    for atom in range(count):
        energy = splat(0)
        for at in range(0, length, LANES):
            old = load(before, atom * length + at)
            fitted = inertia = old * splat(_INERTIA)
            for other in range(count):
                fitted += load(before, other * length + at) * splat(gram[atom, other])
            new = old * (load(cross, atom * length + at) + inertia) / fitted
            new = where_greater(new, splat(_SMALLEST_ENTRY), new, splat(_SMALLEST_ENTRY))
            store(atoms, atom * length + at, new)
            energy += new * new
        lengths[atom] = np.sqrt(total(energy))
    for atom in range(count):
        for at in range(atom * length, (atom + 1) * length, LANES):
            store(atoms, at, load(atoms, at) / splat(lengths[atom]))
            store(cross, at, load(cross, at) * splat(lengths[atom]))
        for other in range(count):
            gram[atom, other] *= lengths[atom] * lengths[other]


@kernel
def update_atoms(
    data: Floats,
    starts: Indices,
    offsets: Indices,
    codes: Floats,
    rate: float,
    atoms: Floats,
    cross: Floats,
    gram: Floats,
) -> None:
    """Take one step of incremental NMF (Bucak and Gunsel, 2009) in each part's dictionary.

    The samples and their `codes` are as in `code_samples`. `cross` (parts, r, d) and `gram`
    (parts, r, r) are the running means A and B; they and the positive `atoms` change in place.
    """
    for part in prange(len(atoms)):
        _accumulate(data, starts, offsets[part], codes[part], rate, cross[part], gram[part])
        _multiply(atoms[part], cross[part], gram[part])
