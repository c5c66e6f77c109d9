"""What the rules know about each target. `fmda.methods.joint.targets` says which fields are saved."""

from fmda._jit.model import PEAK, record

# A centre and its velocity, in pixels and frames; both axes share one covariance. The heading is the
# velocity averaged over the `sightings`, the frames on which the target was seen well. The last three
# are running means of squares: of the innovations, and of the velocity's departure from the heading.
MOVER = record(
    "sightings",
    "x y speed_x speed_y heading_x heading_y position_variance covariance speed_variance"
    " surprise_x surprise_y jitter",
)

TARGET = record(
    whole=(
        "id slot rows columns"  # Its model, and the cells of its grid.
        " lessons stored"  # How often it has learned, and how many windows it remembers.
        " missed"  # Frames since it was seen.
        " suspect"  # 1 from a scene cut until it is found again.
        # For one frame: whether it has a `peak`, learns its look, measures its size, is seen clearly.
        " found taught measured clear"
        " cover_count"  # How many boxes are in front of it.
        " partner"  # The row of the target that it meets, or NOBODY.
    ),
    real=(
        "w h given_aspect growth acceleration size_freedom"
        " scale cell_w cell_h"  # Follow from w and h: the unit of its motion, and a cell's size.
        " best_view"  # The most of it that has been in the frame, which may be smaller than its box.
        " usual_response usual_colour recent_fit"
        " security"  # Falls while it is unseen, and recovers while it is seen well.
        " last_x last_y last_speed_x last_speed_y"  # Where it was, and was going, when last seen.
        " crowding"  # Its largest IoU with another target.
    ),
    mover=MOVER,
    peak=PEAK,
)
NOBODY = -1

# Those of `JointConfig` that the rules read.
SETTINGS = record(
    "patience depth_order search_widely",
    "prior_weight colour_weight min_fit learning_fit min_score max_overlap learning_rate"
    " scale_gain aspect_gain",
)

# Whether the target in `row` may resume at its peak number `peak`: only if that box looks similar enough.
QUESTION = record("row peak", "x y w h least_similarity")

# `state` indexes STATES.
REPORT = record("state", "score x y w h")
STATES = ("tracked", "occluded", "lost", "outside")
