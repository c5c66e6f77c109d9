"""A constant-velocity Kalman filter that learns how erratic its target is.

Coasting relies on the heading, because the last few measurements before an occlusion are the worst ones.
"""

from fmda._jit.model import Record
from fmda._jit.policy import leaf

# Lengths are in units of the target's scale.
FIRST_SPEED = 0.18
MEASUREMENT_ERROR = 0.044
FIRST_SURPRISE = 0.1
LEAST_SPREAD = 0.105
MOST_SPREAD = 3.0
LEAST_ACCELERATION = 0.004

OWN_ACCELERATION_SHARE = 0.42
ACCELERATION_RATE = 0.05
SURPRISE_RATE, SURPRISE_WEIGHT = 0.15, 2.1
VERTICAL_SPREAD, VERTICAL_GAIN = 0.65, 0.8
HEADING_RATE = 0.125
HEADING_PULL_UNSURE, HEADING_PULL_UNSEEN = 0.065, 0.2
# An erratic target soon stops coasting, and a steady one goes on.
COASTING_DRAG, JITTER_DRAG = 0.91, 25.0
COASTING_NOISE = 0.7
SNAP = 0.95


@leaf
def square(value: float) -> float:
    """Return value², without the general power that `**` compiles to."""
    return value * value


@leaf
def restart(mover: Record, x: float, y: float, scale: float, acceleration: float) -> None:
    """Put a mover at (x, y) with an unknown velocity."""
    mover.x, mover.y, mover.sightings = x, y, 0
    mover.speed_x = mover.speed_y = mover.heading_x = mover.heading_y = mover.covariance = 0.0
    mover.position_variance = square(MEASUREMENT_ERROR * scale)
    mover.speed_variance = square(FIRST_SPEED * scale)
    mover.surprise_x = mover.surprise_y = square(FIRST_SURPRISE * scale)
    mover.jitter = square(acceleration * scale)


@leaf
def advance(mover: Record, steps: float, scale: float, acceleration: float, unseen: bool) -> None:
    """Predict `steps` frames ahead."""
    own = mover.jitter + square(LEAST_ACCELERATION * scale)
    noise = (acceleration * scale) ** (2 - 2 * OWN_ACCELERATION_SHARE) * own**OWN_ACCELERATION_SHARE
    noise *= steps * (COASTING_NOISE if unseen else 1.0)
    mover.x += mover.speed_x * steps
    mover.y += mover.speed_y * steps
    if mover.position_variance < square(MOST_SPREAD * scale):
        growth = steps * (2 * mover.covariance + steps * (mover.speed_variance + noise / 4))
        mover.position_variance = max(mover.position_variance + growth, 0.0)
        mover.covariance += steps * (mover.speed_variance + noise / 2)
        mover.speed_variance += noise


@leaf
def spread(mover: Record, scale: float) -> tuple[float, float]:
    """Return the variances, along x and y, of where the target may be found."""
    base = mover.position_variance + square(LEAST_SPREAD * scale)
    return (
        base + SURPRISE_WEIGHT * mover.surprise_x,
        VERTICAL_SPREAD * base + SURPRISE_WEIGHT * mover.surprise_y,
    )


@leaf
def observe(mover: Record, x: float, y: float, scale: float, doubt: float, trust: float) -> None:
    """Take a measurement whose variance is `doubt` times the usual.

    With `trust` above 0, up to 1, the position goes most of the way to it and the heading learns.
    """
    error_x, error_y = x - mover.x, y - mover.y
    variance = mover.position_variance + doubt * square(MEASUREMENT_ERROR * scale)
    gain, speed_gain = mover.position_variance / variance, mover.covariance / variance
    mover.speed_variance -= speed_gain * mover.covariance
    mover.covariance *= 1 - gain
    mover.position_variance *= 1 - gain
    mover.speed_x += speed_gain * error_x
    mover.speed_y += speed_gain * error_y * VERTICAL_GAIN
    gain += SNAP * trust * (1 - gain)
    mover.x += gain * error_x
    mover.y += gain * error_y
    mover.surprise_x += SURPRISE_RATE * (min(square(error_x), square(scale)) - mover.surprise_x)
    mover.surprise_y += SURPRISE_RATE * (min(square(error_y), square(scale)) - mover.surprise_y)
    if trust > 0:
        _learn_heading(mover, trust)
    else:
        _lean_on_heading(mover, HEADING_PULL_UNSURE)


@leaf
def drift(mover: Record) -> None:
    """Pass a frame without a measurement."""
    _lean_on_heading(mover, HEADING_PULL_UNSEEN)
    pace = square(mover.heading_x) + square(mover.heading_y)
    drag = COASTING_DRAG + (1 - COASTING_DRAG) * pace / (pace + JITTER_DRAG * mover.jitter + 1e-9)
    mover.speed_x *= drag
    mover.speed_y *= drag
    mover.heading_x *= drag
    mover.heading_y *= drag


@leaf
def _learn_heading(mover: Record, trust: float) -> None:
    mover.sightings += 1
    rate = max(HEADING_RATE, 1 / mover.sightings) * trust
    mover.heading_x += rate * (mover.speed_x - mover.heading_x)
    mover.heading_y += rate * (mover.speed_y - mover.heading_y)
    # A departure from the heading builds up over some five frames of acceleration.
    departure = square(mover.speed_x - mover.heading_x) + square(mover.speed_y - mover.heading_y)
    mover.jitter += ACCELERATION_RATE * (departure / 5 - mover.jitter)


@leaf
def _lean_on_heading(mover: Record, pull: float) -> None:
    mover.speed_x += pull * (mover.heading_x - mover.speed_x)
    mover.speed_y += pull * (mover.heading_y - mover.speed_y)
