"""Mode products (1) and the embedded distance (19) of Deng et al. (2014).

Pieces take flat arrays. Seen along one mode, a tensor of any order is (outer, length, inner).
"""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.simd import LANES, load, splat, store, total
from fmda._jit.warp import Floats

Shape = tuple[int, int, int]
Basis = tuple[Floats, NDArray[np.int64], NDArray[np.bool_]]
"""(directions, counts, dropped) for the three modes of a projection.

`directions[p]` starts with `counts[p]` vectors, end to end. They are the columns of U_p or, where
`dropped[p]`, an orthonormal basis of all that an orthonormal U_p leaves out.
"""


@leaf
def add_product(left: Floats, strides: tuple[int, int], right: Floats, shape: Shape, out: Floats) -> None:
    """Add (m, k) `left`, whose entries lie `strides` apart, times (k, n) `right` to (m, n) `out`.

    `shape` is (m, k, n). Four rows share each load; past the end, the last row is computed again.
    """
    rows, depth, columns = shape
    down, along = strides
    whole = columns // LANES * LANES
    for column in range(0, whole, LANES):
        for a in range(0, rows, 4):
            b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
            sum_a, sum_b = load(out, a * columns + column), load(out, b * columns + column)
            sum_c, sum_d = load(out, c * columns + column), load(out, d * columns + column)
            for k in range(depth):
                shared = load(right, k * columns + column)
                # Unsigned indices need no check for a negative one.
                sum_a += splat(left[np.uintp(a * down + k * along)]) * shared
                sum_b += splat(left[np.uintp(b * down + k * along)]) * shared
                sum_c += splat(left[np.uintp(c * down + k * along)]) * shared
                sum_d += splat(left[np.uintp(d * down + k * along)]) * shared
            store(out, a * columns + column, sum_a)
            store(out, b * columns + column, sum_b)
            store(out, c * columns + column, sum_c)
            store(out, d * columns + column, sum_d)
    for column in range(whole, columns):
        for row in range(rows):
            result = np.float32(0)
            for k in range(depth):
                result += left[np.uintp(row * down + k * along)] * right[np.uintp(k * columns + column)]
            out[row * columns + column] += result


@leaf
def row_products(left: Floats, right: Floats, blocks: int, shape: Shape, out: Floats) -> None:
    """Set (m, n) `out` to Σ_b left_b right_bᵀ, for `left` (blocks, m, k) and `right` (blocks, n, k).

    `shape` is (m, k, n). Two rows meet two at a time; past the end, the last is computed again.
    """
    rows, depth, columns = shape
    whole = depth // LANES * LANES
    for a in range(0, rows, 2):
        b = min(a + 1, rows - 1)
        for c in range(0, columns, 2):
            d = min(c + 1, columns - 1)
            ac = ad = bc = bd = splat(0)
            rest_ac = rest_ad = rest_bc = rest_bd = np.float32(0)
            for block in range(blocks):
                at_a, at_b = (block * rows + a) * depth, (block * rows + b) * depth
                at_c, at_d = (block * columns + c) * depth, (block * columns + d) * depth
                for k in range(0, whole, LANES):
                    from_a, from_b = load(left, at_a + k), load(left, at_b + k)
                    from_c, from_d = load(right, at_c + k), load(right, at_d + k)
                    ac, ad = ac + from_a * from_c, ad + from_a * from_d
                    bc, bd = bc + from_b * from_c, bd + from_b * from_d
                for k in range(whole, depth):
                    one_a, one_b = left[np.uintp(at_a + k)], left[np.uintp(at_b + k)]
                    one_c, one_d = right[np.uintp(at_c + k)], right[np.uintp(at_d + k)]
                    rest_ac, rest_ad = rest_ac + one_a * one_c, rest_ad + one_a * one_d
                    rest_bc, rest_bd = rest_bc + one_b * one_c, rest_bd + one_b * one_d
            out[a * columns + c], out[a * columns + d] = total(ac) + rest_ac, total(ad) + rest_ad
            out[b * columns + c], out[b * columns + d] = total(bc) + rest_bc, total(bd) + rest_bd


@leaf
def mode_product(tensor: Floats, shape: Shape, directions: Floats, count: int, out: Floats) -> None:
    """Set `out` (outer, count, inner) to `tensor`, seen as `shape`, along `directions` (count, length)."""
    outer, length, inner = shape
    one = variable(1)
    if inner == 1:
        row_products(tensor, directions, one, (outer, length, count), out)
        return
    for index in range(outer * count * inner):
        out[index] = 0
    for block in range(outer):
        source, target = tensor[block * length * inner :], out[block * count * inner :]
        add_product(directions, (length, one), source, (count, length, inner), target)


@kernel
def mode_products(tensors: Floats, shape: Shape, directions: Floats, count: int, out: Floats) -> None:
    """Apply `mode_product` to each row of `tensors`, writing the same row of `out`."""
    for index in prange(len(tensors)):
        mode_product(tensors[index], shape, directions, count, out[index])


@leaf
def energy(values: Floats) -> float:
    """Return the sum of the squares of a flat array."""
    result = np.float32(0)
    for index in range(len(values)):
        result += values[index] * values[index]
    return float(result)


@leaf
def _remove(tensor: Floats, shape: Shape, directions: Floats, count: int, amounts: Floats) -> None:
    """Subtract from `tensor` the `amounts` of `directions` that `mode_product` found in it."""
    outer, length, inner = shape
    one = variable(1)
    for index in range(len(amounts)):
        amounts[index] = -amounts[index]
    if inner == 1:
        add_product(amounts, (count, one), directions, (outer, count, length), tensor)
        return
    for block in range(outer):
        source, target = amounts[block * count * inner :], tensor[block * length * inner :]
        add_product(directions, (one, length), source, (length, count, inner), target)


@piece
def embedded_distance(tensor: Floats, centre: Floats, shape: Shape, basis: Basis) -> float:
    """Return ‖(tensor − centre) ×₁ U₁ ×₂ U₂ ×₃ U₃‖ for flat arrays of `shape`. Overwrites `tensor`.

    The paper's criterion keeps nearly every direction, so working with the dropped ones costs far
    less: a full-rank mode is skipped, and the first mode needs only the energy that it drops.
    """
    directions, counts, dropped = basis
    for index in range(len(tensor)):
        tensor[index] -= centre[index]
    outer, inner, lost = len(tensor), variable(1), 0.0
    for mode in range(2, -1, -1):
        length, count = shape[mode], counts[mode]
        outer //= length
        if count:
            amounts = np.empty(outer * count * inner, np.float32)
            mode_product(tensor, (outer, length, inner), directions[mode], count, amounts)
            if not dropped[mode]:
                tensor, length = amounts, count
            elif mode:
                _remove(tensor, (outer, length, inner), directions[mode], count, amounts)
            else:
                lost = energy(amounts)
        inner *= length
    return np.sqrt(max(energy(tensor) - lost, 0.0))


@kernel
def embedded_distances(tensors: Floats, centre: Floats, shape: Shape, basis: Basis, out: Floats) -> None:
    """Fill `out` (n,) with the `embedded_distance` of each row of `tensors`, which it overwrites."""
    for index in prange(len(tensors)):
        out[index] = embedded_distance(tensors[index], centre, shape, basis)
