"""Convert timestamps into frame intervals, so that motion models allow for dropped frames."""

import math
import numbers
import statistics
import sys
from dataclasses import dataclass

import numpy as np

from fmda.errors import InputError
from fmda.quoting import quoted
from fmda.snapshot import Arrays, Snapshot

_REMEMBERED = 9
_MOST_STEPS = 30.0
_JITTER = 0.25
_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Clock:
    """The last frame's time and the latest intervals between frames, in seconds."""

    time: float | None = None
    intervals: tuple[float, ...] = ()

    def tick(self, time: float | None) -> tuple["Clock", float]:
        """Return the clock after a frame at `time`, and how many usual intervals have passed."""
        if time is None:
            return self if self.time is None else Clock(None, self.intervals), 1.0
        time = _as_seconds(time)
        # Times restart when one tracker continues across files.
        if self.time is None or not 0 < time - self.time < math.inf:
            return Clock(time, self.intervals), 1.0
        interval = time - self.time
        intervals = (*self.intervals, interval)[-_REMEMBERED:]
        steps = interval / statistics.median_low(intervals)
        # Containers round their timestamps; that is not a change of pace.
        return Clock(time, intervals), 1.0 if abs(steps - 1) < _JITTER else min(steps, _MOST_STEPS)

    def snapshot(self) -> Arrays:
        """Return the arrays that `restore` reads."""
        return {
            "time": np.array([] if self.time is None else [self.time], np.float64),
            "intervals": np.array(self.intervals, np.float64),
        }

    @classmethod
    def restore(cls, saved: Snapshot) -> "Clock":
        """Rebuild a clock from its snapshot."""
        time = saved.take("time", np.float64, (None,), -_LARGEST, _LARGEST).tolist()
        intervals = saved.take("intervals", np.float64, (None,), math.ulp(0), _LARGEST).tolist()
        saved.require(len(time) <= 1 and len(intervals) <= _REMEMBERED, "time or intervals is too long")
        return cls(time[0] if time else None, tuple(intervals))


def _as_seconds(time: object) -> float:
    try:
        is_number = isinstance(time, numbers.Real) and not isinstance(time, bool | np.timedelta64)
        seconds = float(time) if is_number else math.nan  # type: ignore[arg-type]
    except OverflowError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise InputError(f"time must be a finite number of seconds; got {quoted(time)}")
    return seconds
