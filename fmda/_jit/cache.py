"""A disk cache for kernels whose failures cost only compile time."""

import contextlib
from typing import Any

from numba.core.caching import FunctionCache


class _ForgivingCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def attach_cache(dispatcher: Any) -> None:
    """Cache `dispatcher` on disk, unless there is nowhere to write."""
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _ForgivingCache(dispatcher.py_func)
