"""Convert timestamps into frame intervals, so that motion models allow for dropped frames."""

import math
import numbers
import statistics
from dataclasses import dataclass

from fmda.errors import InputError

_REMEMBERED = 9
_MOST_STEPS = 30.0
_JITTER = 0.25


@dataclass(frozen=True)
class Clock:
    """The last frame's time and the latest intervals between frames, in seconds."""

    time: float | None = None
    intervals: tuple[float, ...] = ()

    def tick(self, time: float | None) -> tuple["Clock", float]:
        """Return the clock after a frame at `time`, and how many usual intervals have passed."""
        if time is None:
            return Clock(None, self.intervals), 1.0
        if not (isinstance(time, numbers.Real) and math.isfinite(time)):
            raise InputError(f"time must be a finite number of seconds; got {time!r}")
        time = float(time)
        # Times restart when one tracker continues across files.
        if self.time is None or not 0 < time - self.time < math.inf:
            return Clock(time, self.intervals), 1.0
        interval = time - self.time
        intervals = (*self.intervals, interval)[-_REMEMBERED:]
        steps = interval / statistics.median_low(intervals)
        # Containers round their timestamps; that is not a change of pace.
        return Clock(time, intervals), 1.0 if abs(steps - 1) < _JITTER else min(steps, _MOST_STEPS)
