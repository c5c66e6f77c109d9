"""When a kernel may use Numba's thread pool, which belongs to the whole process.

GNU OpenMP dies or hangs in a child forked after its first use, and workqueue aborts when two threads
enter it. Wherever either could happen, the pool is refused and the kernel runs serially.
"""

import functools
import multiprocessing
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among Linux's flags for a process


def _inherited_openmp() -> bool:
    """Say whether this process is a fork that may hold its parent's OpenMP state."""
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        return bool(flags & _FORKED_WITHOUT_EXEC) and b"libgomp" in Path("/proc/self/maps").read_bytes()
    except OSError:
        return False


_OWNER = None if _inherited_openmp() else os.getpid()
_IN_USE = threading.Lock()

if hasattr(os, "register_at_fork"):
    # A child forked in the middle of another thread's compilation would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def run(serial: Callable[..., Any], parallel: Callable[..., Any], arguments: Any, threads: int) -> Any:
    """Call `parallel` with the pool sized to `threads`, or `serial` if the pool is busy or unsafe."""
    threads = min(threads, numba.config.NUMBA_NUM_THREADS)
    is_owner = os.getpid() == _OWNER and multiprocessing.parent_process() is None
    if threads == 1 or not is_owner or not _IN_USE.acquire(blocking=False):
        return serial(*arguments)
    try:
        _start()
        before = numba.get_num_threads()
        if before == threads:
            return parallel(*arguments)
        numba.set_num_threads(threads)
        try:
            return parallel(*arguments)
        finally:
            numba.set_num_threads(before)
    finally:
        _IN_USE.release()


@functools.cache
def _start() -> None:
    """Start the pool. Numba thereby fixes multiprocessing's start method, which is the host's to choose."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    with global_compiler_lock:  # Holds forks back meanwhile.
        numba.get_num_threads()
    if chosen is None:
        multiprocessing.set_start_method(None, force=True)
