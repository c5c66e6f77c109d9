"""Where to look for a target that has not been seen: one window a frame, however large the frame."""

import math

from fmda._jit.model import Record
from fmda._jit.policy import leaf
from fmda._jit.rules.target import clip, reach

FIRST_SCAN = 4  # frames unseen
WHOLE_FRAME_SCAN = 24
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_SPIRAL_POINTS = 7


@leaf
def window_centre(target: Record, height: int, width: int) -> tuple[float, float]:
    """Take turns between the predicted place, the course it held, its surroundings and the whole frame."""
    missed, (reach_x, reach_y) = target.missed, reach(target)
    places = 4 if missed < WHOLE_FRAME_SCAN else 6
    turn, place = missed // places, missed % places
    if missed < FIRST_SCAN or place == 0 or (place == 2 and missed < WHOLE_FRAME_SCAN):
        return target.mover.x, target.mover.y
    if place == 1:
        x, y = target.last_x + missed * target.last_speed_x, target.last_y + missed * target.last_speed_y
    elif place == 3:
        radius, angle = math.sqrt(turn % _SPIRAL_POINTS), _GOLDEN_ANGLE * turn
        x = target.last_x + radius * math.cos(angle) * reach_x
        y = target.last_y + radius * math.sin(angle) * reach_y * 0.6
    else:
        across, down = math.ceil(width / (2 * reach_x)), math.ceil(height / (2 * reach_y))
        # Places 2, 4 and 5 take three tiles a turn.
        tile = (3 * (turn - WHOLE_FRAME_SCAN // 6) + (place - 3) * (place > 2)) % (across * down)
        # Tiles start at the row where it was last seen, since things mostly move sideways.
        band = tile // across
        row = (int(target.last_y / height * down) + (band + 1) // 2 * (1 - band % 2 * 2)) % down
        x, y = (tile % across + 0.5) * width / across, (row + 0.5) * height / down
    # Half a window beyond the edge would be wasted.
    inset_x, inset_y = min(0.8 * reach_x, width / 2), min(0.8 * reach_y, height / 2)
    return clip(x, inset_x, width - inset_x), clip(y, inset_y, height - inset_y)
