"""A constant-velocity Kalman filter that learns how erratic its target is."""

from dataclasses import dataclass

from fmda.columns import real, whole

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


@dataclass(slots=True)
class Mover:
    """A centre and its velocity in pixels and frames. Both axes share one covariance.

    The *heading* is the velocity averaged over the frames on which the target was seen well. Coasting
    relies on it, because the last few measurements before an occlusion are the worst ones.
    """

    x: float = real()
    y: float = real()
    speed_x: float = real()
    speed_y: float = real()
    heading_x: float = real()
    heading_y: float = real()
    sightings: int = whole()
    position_variance: float = real(low=0)
    covariance: float = real()
    speed_variance: float = real()
    # Running means of squares: of the innovations, and of the velocity's departure from the heading.
    surprise_x: float = real(low=0)
    surprise_y: float = real(low=0)
    jitter: float = real(low=0)

    @classmethod
    def start(cls, x: float, y: float, scale: float, acceleration: float) -> "Mover":
        """Return a mover at (x, y) whose velocity is unknown."""
        surprise = (FIRST_SURPRISE * scale) ** 2
        return cls(
            x,
            y,
            position_variance=(MEASUREMENT_ERROR * scale) ** 2,
            speed_variance=(FIRST_SPEED * scale) ** 2,
            surprise_x=surprise,
            surprise_y=surprise,
            jitter=(acceleration * scale) ** 2,
        )

    def predict(self, steps: float, scale: float, acceleration: float, unseen: bool) -> None:
        """Advance by `steps` frames."""
        own = self.jitter + (LEAST_ACCELERATION * scale) ** 2
        noise = (acceleration * scale) ** (2 - 2 * OWN_ACCELERATION_SHARE) * own**OWN_ACCELERATION_SHARE
        noise *= steps * (COASTING_NOISE if unseen else 1)
        self.x += self.speed_x * steps
        self.y += self.speed_y * steps
        if self.position_variance < (MOST_SPREAD * scale) ** 2:
            growth = steps * (2 * self.covariance + steps * (self.speed_variance + noise / 4))
            self.position_variance = max(self.position_variance + growth, 0.0)
            self.covariance += steps * (self.speed_variance + noise / 2)
            self.speed_variance += noise

    def spread(self, scale: float) -> tuple[float, float]:
        """Return the variances, along x and y, of where the target may be found."""
        base = self.position_variance + (LEAST_SPREAD * scale) ** 2
        return (
            base + SURPRISE_WEIGHT * self.surprise_x,
            VERTICAL_SPREAD * base + SURPRISE_WEIGHT * self.surprise_y,
        )

    def observe(self, x: float, y: float, scale: float, doubt: float, trust: float) -> None:
        """Take a measurement whose variance is `doubt` times the usual.

        With `trust` above 0, up to 1, the position goes most of the way to it and the heading learns.
        """
        error_x, error_y = x - self.x, y - self.y
        variance = self.position_variance + doubt * (MEASUREMENT_ERROR * scale) ** 2
        gain, speed_gain = self.position_variance / variance, self.covariance / variance
        self.speed_variance -= speed_gain * self.covariance
        self.covariance *= 1 - gain
        self.position_variance *= 1 - gain
        self.speed_x += speed_gain * error_x
        self.speed_y += speed_gain * error_y * VERTICAL_GAIN
        gain += SNAP * trust * (1 - gain)
        self.x += gain * error_x
        self.y += gain * error_y
        self.surprise_x += SURPRISE_RATE * (min(error_x * error_x, scale * scale) - self.surprise_x)
        self.surprise_y += SURPRISE_RATE * (min(error_y * error_y, scale * scale) - self.surprise_y)
        if trust > 0:
            self._learn_heading(trust)
        else:
            self._lean_on_heading(HEADING_PULL_UNSURE)

    def coast(self) -> None:
        """Pass a frame without a measurement."""
        self._lean_on_heading(HEADING_PULL_UNSEEN)
        pace = self.heading_x**2 + self.heading_y**2
        drag = COASTING_DRAG + (1 - COASTING_DRAG) * pace / (pace + JITTER_DRAG * self.jitter + 1e-9)
        self.speed_x *= drag
        self.speed_y *= drag
        self.heading_x *= drag
        self.heading_y *= drag

    def _learn_heading(self, trust: float) -> None:
        self.sightings += 1
        rate = max(HEADING_RATE, 1 / self.sightings) * trust
        self.heading_x += rate * (self.speed_x - self.heading_x)
        self.heading_y += rate * (self.speed_y - self.heading_y)
        # A departure from the heading builds up over some five frames of acceleration.
        departure = (self.speed_x - self.heading_x) ** 2 + (self.speed_y - self.heading_y) ** 2
        self.jitter += ACCELERATION_RATE * (departure / 5 - self.jitter)

    def _lean_on_heading(self, pull: float) -> None:
        self.speed_x += pull * (self.heading_x - self.speed_x)
        self.speed_y += pull * (self.heading_y - self.speed_y)
