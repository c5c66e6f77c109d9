"""The settings of the joint method."""

from dataclasses import dataclass

from fmda.settings import Settings, setting


@dataclass(frozen=True)
class JointConfig(Settings):
    """Settings of `method="joint"`. Lengths are in units of √(w·h), and times in frames.

    A *fit* is about 1 where a target looks as it usually does, and about 0 on background.

    acceleration: the expected change of speed in a frame, before a target has shown its own.
    prior_weight: how much fit a place loses for being far from where motion predicts.
    colour_weight: how much the colour histograms count beside the discriminant tensor.
    min_fit: below this, prior included, a target is not seen and coasts. Raise it to coast sooner.
    learning_fit: a target learns only above this. Lower it to follow faster changes, and drift more.
    min_score: a target is reported as `tracked` from this score. It does not change any box.
    max_overlap: the largest IoU at which two targets can both be seen.
    learning_rate: the share of a full training step taken on each frame.
    scale_gain, aspect_gain: the share of a measured change of size that is applied; 0 fixes it.
    patience: how long an unseen target is `occluded` before it is `lost`.
    follow_camera: allow for the camera's motion.
    depth_order: discount the parts of a target that another one covers.
    search_widely: look beyond the predicted place for an unseen target.
    identity: what decides who is who: "discriminant" analysis, plain "distance", or "none".
    """

    acceleration: float = setting(0.024, 1e-4, 1)
    prior_weight: float = setting(0.28, 0, 10)
    colour_weight: float = setting(0.66, 0, 10)
    min_fit: float = setting(0.28, 0, 2)
    learning_fit: float = setting(0.46, 0, 2)
    min_score: float = setting(0.5, 0.01, 1)
    max_overlap: float = setting(0.48, 0, 1)
    learning_rate: float = setting(0.55, 0, 1)
    scale_gain: float = setting(0.7, 0, 1)
    aspect_gain: float = setting(0.11, 0, 1)
    patience: int = setting(30, 0, 1_000_000)
    follow_camera: bool = setting(True)
    depth_order: bool = setting(True)
    search_widely: bool = setting(True)
    identity: str = setting("discriminant", choices=("discriminant", "distance", "none"))
