"""Run a generator a few items ahead, in a thread of its own."""

import contextlib
import queue
import threading
from collections.abc import Generator
from typing import Any, TypeVar

Item = TypeVar("Item")

_AHEAD = 4


def prefetched(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """Yield what `items` yields, and raise what it raises. Closing this ends the thread."""
    # Reaching the first item can take long, and only the caller's thread can be interrupted.
    try:
        first = next(items)
    except StopIteration:
        return
    ready: queue.Queue[tuple[bool, Any]] = queue.Queue(_AHEAD)
    ready.put((True, first))
    unwanted = threading.Event()

    def produce() -> None:
        failure = None
        try:
            with contextlib.closing(items):
                for item in items:
                    ready.put((True, item))
                    if unwanted.is_set():
                        return
        except BaseException as error:
            failure = error
        ready.put((False, failure))

    # A daemon, so that a reader which is dropped half way cannot keep the program alive.
    thread = threading.Thread(target=produce, name="fmda-prefetch", daemon=True)
    thread.start()
    try:
        while (entry := ready.get())[0]:
            yield entry[1]
        if entry[1] is not None:
            raise entry[1]
    finally:
        unwanted.set()
        while not ready.empty():
            ready.get()
        thread.join()
