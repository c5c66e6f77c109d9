"""Compare a frame with a still camera's background, and learn the background as it goes."""

import numpy as np
from numpy.typing import NDArray

from fmda._jit.policy import kernel

# A record for each sample. The rival is the steady colour that may become the background, and each age
# counts the frames that agreed with that colour.
SAMPLE = np.dtype(
    [
        ("colour", np.float32, 3),
        ("variance", np.float32),
        ("age", np.float32),
        ("rival", np.float32, 3),
        ("rival_age", np.float32),
    ]
)
OLDEST = 150
SLOWEST_RATE = 0.03
DEVIATIONS = 4.0


@kernel
def subtract_background(
    colours: NDArray[np.float32],
    samples: NDArray[np.void],
    offset: float,
    least: float,
    moving: NDArray[np.bool_],
) -> None:
    """Mark as `moving` (n,) the `colours` (n, 3) that differ from their `samples` (n,), and update those.

    `offset` is added to every learned colour first. A difference is a root mean square over the channels,
    and counts above both `least` and DEVIATIONS times the sample's own.
    """
    shift, floor = np.float32(offset), np.float32(least * least)
    for index in range(len(samples)):
        sample = samples[index]
        from_colour = from_rival = np.float32(0)
        for channel in range(3):
            sample.colour[channel] += shift
            sample.rival[channel] += shift
            from_colour += (colours[index, channel] - sample.colour[channel]) ** 2 / np.float32(3)
            from_rival += (colours[index, channel] - sample.rival[channel]) ** 2 / np.float32(3)
        limit = max(floor, np.float32(DEVIATIONS**2) * sample.variance)
        moving[index] = from_colour > limit
        if not moving[index]:
            sample.age = min(sample.age + np.float32(1), np.float32(OLDEST))
            sample.rival_age = 0
            rate = max(np.float32(1) / sample.age, np.float32(SLOWEST_RATE))
            sample.variance += np.float32(SLOWEST_RATE) * (from_colour - sample.variance)
            for channel in range(3):
                sample.colour[channel] += rate * (colours[index, channel] - sample.colour[channel])
            continue
        if from_rival > limit:
            sample.rival_age = 0
        sample.rival_age += np.float32(1)
        for channel in range(3):
            sample.rival[channel] += (colours[index, channel] - sample.rival[channel]) / sample.rival_age
        if sample.rival_age > sample.age:
            sample.age, sample.rival_age = min(sample.rival_age, np.float32(OLDEST)), 0
            for channel in range(3):
                sample.colour[channel] = sample.rival[channel]
