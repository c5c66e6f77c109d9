"""Background subtraction, with whole-array steps."""

import numpy as np

from fmda._jit.background import DEVIATIONS, OLDEST, SLOWEST_RATE


def subtract_background(colours, samples, offset, least):
    """Return which colours are moving, and the samples afterwards."""
    colour, rival = samples["colour"] + offset, samples["rival"] + offset
    from_colour, from_rival = (np.mean((colours - known) ** 2, axis=1) for known in (colour, rival))
    limit = np.maximum(least**2, DEVIATIONS**2 * samples["variance"])
    moving = from_colour > limit

    still = samples.copy()
    still["age"], still["rival"], still["rival_age"] = np.minimum(samples["age"] + 1, OLDEST), rival, 0
    still["colour"] = colour + np.maximum(1 / still["age"], SLOWEST_RATE)[:, None] * (colours - colour)
    still["variance"] += SLOWEST_RATE * (from_colour - samples["variance"])

    covered = samples.copy()
    steady_for = np.where(from_rival > limit, 0, samples["rival_age"]) + 1
    wins = steady_for > samples["age"]
    covered["rival"] = rival + (colours - rival) / steady_for[:, None]
    covered["colour"] = np.where(wins[:, None], covered["rival"], colour)
    covered["age"] = np.where(wins, np.minimum(steady_for, OLDEST), samples["age"])
    covered["rival_age"] = np.where(wins, 0, steady_for)
    return moving, np.where(moving, covered, still)
