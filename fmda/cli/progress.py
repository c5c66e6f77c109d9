"""Keep the user informed while frames go by, and stop cleanly when asked."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

from tqdm import tqdm

from fmda.cli import say
from fmda.tracker import warm_up

_PATIENCE_SECONDS = 4.0


class Progress:
    """A progress bar on a terminal, which also holds Ctrl-C back until a frame is finished.

    Enter it before the output files, so that they close undisturbed. An error that passes through it
    gains a note of where the work stopped. A second Ctrl-C stops at once.
    """

    def __init__(self, count: int | None, start: int = 0, stop: int | None = None) -> None:
        end = min(filter(None, (count, stop)), default=0)
        self._expected = end - start if end > start else None
        self._cleanup = contextlib.ExitStack()
        self._last: int | None = None
        self._interrupted = False
        self.frames = 0

    def __enter__(self) -> Self:
        self._began = time.perf_counter()
        bar = tqdm(total=self._expected, unit=" frames", leave=False, disable=None)
        self._bar = self._cleanup.enter_context(bar)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._cleanup.callback(signal.signal, number, signal.signal(number, self._interrupt))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.seconds = time.perf_counter() - self._began
        self._cleanup.close()
        if error is not None and self._last is not None:
            error.add_note(f"stopped after frame {self._last}, with {self.frames:,} frames done")

    def finished(self, frame_number: int) -> None:
        """Count a frame that has been written."""
        self._last = frame_number
        self.frames += 1
        self._bar.update()
        if self._interrupted:
            raise KeyboardInterrupt

    def summary(self) -> str:
        """Describe the finished work."""
        return f"{self.frames:,} frames in {self.seconds:.2f} s, {self.frames / self.seconds:,.0f} a second"

    def _interrupt(self, *_: Any) -> None:
        if self._interrupted or self._last is None:
            raise KeyboardInterrupt
        self._interrupted = True


def load_kernels(method: str, threads: int) -> None:
    """Warm a method up, and say why if that takes long."""
    reason = "compiling the tracker for this processor; it is cached, so that later runs start in seconds"
    with _unless_quick(reason):
        warm_up(method, threads)


@contextlib.contextmanager
def _unless_quick(message: str) -> Iterator[None]:
    timer = threading.Timer(_PATIENCE_SECONDS, say, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
