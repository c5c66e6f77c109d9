"""Mode-n scatter matrices: equation (14) of Deng et al. (2014).

With symmetric weights, the sum over pairs of w_rs (X_r − X_s)(X_r − X_s)ᵀ equals the sum over samples
of X_r P_rᵀ, where the pull P_r is Σ_s w_rs (X_r − X_s). That takes one product a sample, not one a pair.
"""

import numpy as np
from numba import prange

from fmda._jit.policy import kernel, leaf, variable
from fmda._jit.project import Shape, add_product, row_products
from fmda._jit.warp import Floats


@leaf
def pull(tensors: Floats, index: int, weights: Floats, out: Floats) -> None:
    """Set flat `out` to Σ_s weights[s] (tensors[index] − tensors[s]), for `tensors` (n, size)."""
    own = tensors[index]
    for entry in range(len(out)):
        out[entry] = 0
    for other in range(len(tensors)):
        weight, neighbour = weights[other], tensors[other]
        if weight != 0:
            for entry in range(len(out)):
                out[entry] += weight * (own[entry] - neighbour[entry])


@leaf
def mode_scatter(first: Floats, second: Floats, shape: Shape, out: Floats) -> None:
    """Set flat `out` (length, length) to first₍ₚ₎ second₍ₚ₎ᵀ, for flat tensors seen as `shape`."""
    outer, length, inner = shape
    if inner > 1:
        row_products(first, second, outer, (length, inner, length), out)
        return
    for entry in range(length * length):
        out[entry] = 0
    add_product(first, (inner, length), second, (length, outer, length), out)


@kernel
def scatter_terms(tensors: Floats, weights: Floats, shape: Shape, out: Floats) -> None:
    """Fill `out` (n, length²) with each sample's term of the scatter matrix; their sum is symmetric.

    `tensors` is (n, size), and should be centred lest the terms cancel. `weights` is (n, n), symmetric.
    """
    for index in prange(len(tensors)):
        pulled = np.empty(tensors.shape[1], np.float32)
        pull(tensors, variable(index), weights[index], pulled)
        mode_scatter(tensors[index], pulled, shape, out[index])
