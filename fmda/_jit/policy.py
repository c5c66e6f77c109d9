"""The one place that decides how kernels are compiled, cached and run."""

import functools
import hashlib
import multiprocessing
import os
import re
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

from fmda._jit.cache import attach_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Reductions vectorise only with `reassoc`, and division only under NumPy's error model.
# Full fastmath is avoided because it makes isnan(nan) false.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}
# Only explicit prange loops go parallel: Numba would otherwise also split array expressions,
# whose sums then depend on the thread count.
_ONLY_PRANGE = dict.fromkeys(
    ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"), False
)

_IMPORTING_PROCESS = os.getpid()
_POOL_IN_USE = threading.Lock()


def piece(function: Function) -> Function:
    """Compile a serial building block that only kernels and other pieces call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def leaf(function: Function) -> Function:
    """Compile a piece that allocates nothing and returns no array.

    It then needs no reference counting, which costs an atomic operation for every slice.
    """
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


class Kernel:
    """A function over a batch, with a serial and a parallel twin that each compile on first use.

    Call it with `threads=n` to allow the parallel twin. Iterations of its `prange` write to separate
    outputs and leave arithmetic to pieces, which the twins share, so that they agree bit for bit.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.source = function
        functools.update_wrapper(self, function)

    @functools.cached_property
    def serial(self) -> Any:
        return self._twin("serial", parallel=False)

    @functools.cached_property
    def parallel(self) -> Any:
        return self._twin("parallel", parallel=dict(_ONLY_PRANGE))

    def __call__(self, *arguments: Any, threads: int = 1) -> Any:
        # OpenMP dies in a forked child, and workqueue aborts when two threads enter it.
        if threads == 1 or not _owns_thread_pool() or not _POOL_IN_USE.acquire(blocking=False):
            return self.serial(*arguments)
        try:
            before = numba.get_num_threads()
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
            try:
                return self.parallel(*arguments)
            finally:
                numba.set_num_threads(before)
        finally:
            _POOL_IN_USE.release()

    def _twin(self, name: str, parallel: object) -> Any:
        source = self.source
        twin = types.FunctionType(source.__code__, source.__globals__, source.__name__, source.__defaults__)
        # Numba keys its cache on this name. Twins must not share an entry, and it notices no edit
        # to a piece in another file, nor a change of bounds checking.
        checked = "checked" if numba.config.BOUNDSCHECK else "fast"
        twin.__qualname__ = f"{source.__name__}_{name}_{checked}_{_digest(Path(source.__code__.co_filename))}"
        compiled = numba.njit(parallel=parallel, **_OPTIONS)(twin)
        if not numba.config.DISABLE_JIT:
            attach_cache(compiled)
        return compiled


kernel = Kernel


def _owns_thread_pool() -> bool:
    return os.getpid() == _IMPORTING_PROCESS and multiprocessing.parent_process() is None


@functools.cache
def _digest(path: Path) -> str:
    """Hash a module's source together with that of every kernel module it imports."""
    text = path.read_text(encoding="utf-8")
    imported = re.findall(r"^from fmda\._jit\.(\w+) import", text, flags=re.MULTILINE)
    text += "".join(_digest(Path(__file__).with_name(f"{name}.py")) for name in imported)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
