"""A lock for threads that share a tracker, which cannot hang a forked child."""

import os
import threading

from fmda.errors import InputError


class Turns:
    """A re-entrant lock that refuses, rather than waits for, a holder that a fork left behind."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._callers: list[int] = []  # The process id of each call that holds the lock or waits for it.

    def __enter__(self) -> None:
        process = os.getpid()
        if self._callers[:1] not in ([], [process]):
            raise InputError(
                "this process was forked while another thread was using the tracker, so its copy is "
                "half updated; pass the tracker to the worker as an argument instead"
            )
        self._callers.append(process)
        try:
            self._lock.acquire()
        except BaseException:
            self._callers.pop()
            raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        self._callers.pop()
