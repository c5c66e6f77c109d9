"""The tensor distance: equations (6) to (8) of Deng et al. (2014).

Over a box-shaped neighbourhood, the matrix of g_lm is a Kronecker product of one banded matrix a mode.
Once each factor's Cholesky root has been applied to two tensors, (6) is their Euclidean distance.
"""

from numba import prange

from fmda._jit.policy import kernel, leaf
from fmda._jit.simd import LANES, load, splat, total
from fmda._jit.warp import Floats


@leaf
def squared_distance(first: Floats, second: Floats) -> float:
    """Return ‖first − second‖² for two flat arrays."""
    whole = len(first) // LANES * LANES
    lanes = splat(0)
    for index in range(0, whole, LANES):
        difference = load(first, index) - load(second, index)
        lanes += difference * difference
    result = total(lanes)
    for index in range(whole, len(first)):
        rest = first[index] - second[index]
        result += rest * rest
    return result


@kernel
def squared_distances(first: Floats, second: Floats, out: Floats) -> None:
    """Fill `out` (n, m) with the squared distances between the rows of `first` and of `second`."""
    for index in prange(len(first)):
        for other in range(len(second)):
            out[index, other] = squared_distance(first[index], second[other])


@leaf
def _add_products(first: Floats, second: Floats, out: Floats) -> None:
    for index in range(len(out)):
        out[index] += first[index] * second[index]


@kernel
def apply_bands(tensors: Floats, bands: Floats, stride: int, out: Floats) -> None:
    """Add to `out` the product of `tensors` with a banded upper-triangular matrix along one mode.

    `tensors` and `out` are (n, size), and a step along the mode is `stride` entries. `bands[k, l]` is
    the weight that entry l gives to the entry k steps on, which is zero past the end of the mode.
    """
    size = tensors.shape[1]
    for index in prange(len(tensors)):
        for band in range(len(bands)):
            shift = band * stride
            _add_products(bands[band], tensors[index, shift:], out[index, : size - shift])
