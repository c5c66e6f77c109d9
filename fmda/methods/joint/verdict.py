"""Judgements about one target: which peaks to believe, how far, and what to report."""

import math

from fmda.methods.base import Estimate
from fmda.methods.joint.appearance import Lesson
from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.target import Peak, Target
from fmda.tracks import State

# What a peak must score above the config's min_fit.
MISSED_SURCHARGE, MISSED_FRAMES = 0.11, 10
HIDDEN_SURCHARGE = 0.1
STRANGER_SURCHARGE = 0.13
# Far away, one place is as likely as another.
MOST_PRIOR = 0.3
# A flat picture responds the same everywhere, sometimes highly.
LEAST_RELIEF = 0.02

# What makes a measurement less sure, as multiples of its usual variance.
CROWDED_DOUBT, WEAK_DOUBT, HIDDEN_DOUBT, MISFIT_DOUBT = 1.8, 4.0, 9.5, 3.9

CROWDED_FOR_LOOK, CROWDED_FOR_SIZE = 0.28, 0.3
VISIBLE_FOR_LOOK, VISIBLE_FOR_SIZE = 0.55, 0.7

# The log odds that a box is right. The fit alone says little, because a model that has slid onto
# something else soon fits that; the first frame's model and a quiet past say more.
FIRST_ODDS, AMPLE_FIRST_RESPONSE = 4.0, 0.7
SECURITY_ODDS, FIT_ODDS, BASE_ODDS = 2.0, 2.0, -4.4

OUTSIDE_VIEW = 0.5


def believable(target: Target, peaks: list[Peak], config: JointConfig) -> list[Peak]:
    """Return the peaks that are better than coasting."""
    least = config.min_fit + MISSED_SURCHARGE * min(target.missed / MISSED_FRAMES, 1)
    kept = []
    for peak in peaks:
        score = peak.score
        if target.is_stranger(peak):
            score = max(score, peak.fit - MOST_PRIOR) - STRANGER_SURCHARGE
        if score > least + HIDDEN_SURCHARGE * (1 - target.visible(peak)) and peak.relief > LEAST_RELIEF:
            kept.append(peak)
    return kept


def follow(target: Target, config: JointConfig) -> Lesson | None:
    """Move a target to the peak that it was given, or let it coast; return what there is to learn."""
    peak = target.peak
    if peak is None:
        target.coast()
        return None
    visible, strong = target.visible(peak), peak.fit > config.learning_fit
    crowded = target.crowding > CROWDED_FOR_LOOK
    look = strong and not crowded and visible > VISIBLE_FOR_LOOK
    size = strong and target.crowding <= CROWDED_FOR_SIZE and visible > VISIBLE_FOR_SIZE
    doubt = 1 + CROWDED_DOUBT * crowded + WEAK_DOUBT * (not strong)
    doubt += HIDDEN_DOUBT * (1 - visible) ** 2 + MISFIT_DOUBT * max(1 - peak.fit, 0.0) ** 2
    target.move_to(peak, doubt, trust=look * (1 + visible) / 2)
    if look:
        target.get_used_to(peak)
    return Lesson(target, peak, look, size) if look or size else None


def report(target: Target, config: JointConfig, height: int, width: int) -> Estimate:
    """Return a target's box, score and state."""
    box, peak, score = target.box, target.peak, 0.0
    if peak is not None:
        odds = BASE_ODDS + SECURITY_ODDS * target.security + FIT_ODDS * min(peak.fit, 1.0)
        odds += FIRST_ODDS * min(peak.first_response, AMPLE_FIRST_RESPONSE)
        score = 0.5 + 0.5 * math.tanh(odds)
    if score >= config.min_score:
        return Estimate(box, score, State.TRACKED)
    if box.share_in_view(height, width) < OUTSIDE_VIEW * target.best_view:
        return Estimate(box, score, State.OUTSIDE)
    return Estimate(box, score, State.OCCLUDED if target.missed <= config.patience else State.LOST)
