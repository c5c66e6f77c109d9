"""The one place that decides how kernels are compiled, cached and run."""

import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from fmda._jit import pool
from fmda._jit.cache import KernelCache
from fmda._jit.linking import KernelCompiler, LeafCompiler, PieceCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Reductions vectorise only with `reassoc`, and division only under NumPy's error model.
# Full fastmath is avoided because it makes isnan(nan) false.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# Only explicit prange loops go parallel: Numba would otherwise also split array expressions,
# whose sums then depend on the thread count.
_ONLY_PRANGE = dict.fromkeys(
    ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"), False
)

# Numba compiles a piece once more for each literal that it is called with. `variable(1)` is no literal.
variable = cast(Callable[[int], int], np.int64)


def piece(function: Function) -> Function:
    """Compile a serial building block that only kernels and other pieces call, and that they all share."""
    return numba.njit(no_cpython_wrapper=True, _nrt=True, pipeline_class=PieceCompiler, **_OPTIONS)(function)


def leaf(function: Function) -> Function:
    """Compile a function that allocates nothing and returns no array, as part of each of its callers.

    It needs no reference counting, which costs an atomic operation for every slice.
    """
    return numba.njit(no_cpython_wrapper=True, _nrt=False, pipeline_class=LeafCompiler, **_OPTIONS)(function)


class Kernel:
    """A function over a batch, with a serial and a parallel twin that each compile on first use.

    Call it with `threads=n` to allow the parallel twin. Iterations of its `prange` write to separate
    outputs and leave arithmetic to pieces, which the twins share, so that they agree bit for bit.
    """

    def __init__(self, function: Callable[..., Any], nogil: bool = True) -> None:
        functools.update_wrapper(self, function)
        self.source = function
        self.serial = _twin(function, "serial", parallel=False, nogil=nogil)
        self.parallel = _twin(function, "parallel", parallel=dict(_ONLY_PRANGE), nogil=nogil)

    def __call__(self, *arguments: Any, threads: int = 1) -> Any:
        if threads > 1:
            return pool.run(self.serial, self.parallel, arguments, threads)
        return self.serial(*arguments)


kernel = Kernel


def brief_kernel(function: Callable[..., Any]) -> Kernel:
    """Compile a kernel of microseconds. It keeps the GIL, which a busy thread takes 5 ms to give back."""
    return Kernel(function, nogil=False)


def _twin(source: Callable[..., Any], name: str, **options: object) -> Any:
    twin = types.FunctionType(source.__code__, source.__globals__, source.__name__, source.__defaults__)
    # This names the machine code and its cache entry, which twins must not share.
    twin.__qualname__ = f"{source.__name__}_{name}"
    compiled = numba.njit(pipeline_class=KernelCompiler, **options, **_OPTIONS)(twin)
    with contextlib.suppress(OSError):
        compiled._cache = KernelCache(twin)
    return compiled
