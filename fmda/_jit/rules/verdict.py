"""Judgements about one target: which peaks to believe, how far, and what to report."""

import math

from fmda._jit.model import Record
from fmda._jit.policy import leaf
from fmda._jit.rules.motion import square
from fmda._jit.rules.records import STATES
from fmda._jit.rules.target import clip, coast, get_used_to, is_far, move_to, visible_at

# What a peak must score above the config's min_fit.
MISSED_SURCHARGE, MISSED_FRAMES = 0.11, 10
HIDDEN_SURCHARGE = 0.1
STRANGER_SURCHARGE = 0.13
# Far away, one place is as likely as another.
MOST_PRIOR = 0.3
# A flat picture responds the same everywhere, sometimes highly.
LEAST_RELIEF = 0.02

# The similarity that lets a target resume: where it was expected, and anywhere else.
VETTED_AFTER = 4  # frames unseen
EXPECTED_SIMILARITY, STRANGER_SIMILARITY = 0.16, 0.66

# What makes a measurement less sure, as multiples of its usual variance.
CROWDED_DOUBT, WEAK_DOUBT, HIDDEN_DOUBT, MISFIT_DOUBT = 1.8, 4.0, 9.5, 3.9

CROWDED_FOR_LOOK, CROWDED_FOR_SIZE, CROWDED_FOR_IDENTITY = 0.28, 0.3, 0.1
VISIBLE_FOR_LOOK, VISIBLE_FOR_SIZE, VISIBLE_FOR_IDENTITY = 0.55, 0.7, 0.85

# The log odds that a box is right. The fit alone says little, because a model that has slid onto
# something else soon fits that; the first frame's model and a quiet past say more.
FIRST_ODDS, AMPLE_FIRST_RESPONSE = 4.0, 0.7
SECURITY_ODDS, FIT_ODDS, BASE_ODDS = 2.0, 2.0, -4.4

OUTSIDE_VIEW = 0.5
TRACKED, OCCLUDED, LOST, OUTSIDE = range(len(STATES))


@leaf
def _is_stranger(target: Record, peak: Record) -> bool:
    """Say whether nothing but its look ties `peak` to this target."""
    return (target.suspect > 0) | is_far(target, peak)


@leaf
def is_believable(target: Record, peak: Record, settings: Record) -> bool:
    """Say whether a peak is better than coasting."""
    least = settings.min_fit + MISSED_SURCHARGE * min(target.missed / MISSED_FRAMES, 1.0)
    least += HIDDEN_SURCHARGE * (1 - visible_at(target, peak))
    score = peak.score
    if _is_stranger(target, peak):
        score = max(score, peak.fit - MOST_PRIOR) - STRANGER_SURCHARGE
    return (score > least) & (peak.relief > LEAST_RELIEF)


@leaf
def least_similarity(target: Record, peak: Record) -> float:
    """Return how much a peak must look like a target which has been away, or 0 for any other."""
    if not target.suspect and target.missed < VETTED_AFTER:
        return 0.0
    return STRANGER_SIMILARITY if _is_stranger(target, peak) else EXPECTED_SIMILARITY


@leaf
def follow(target: Record, settings: Record) -> None:
    """Move a target to the peak that it was given, or let it coast; note what there is to learn."""
    if not target.found:
        target.taught = target.measured = target.clear = 0
        coast(target)
        return
    peak = target.peak
    visible, weak = visible_at(target, peak), peak.fit <= settings.learning_fit
    crowded = target.crowding > CROWDED_FOR_LOOK
    target.taught = ~weak & ~crowded & (visible > VISIBLE_FOR_LOOK)
    target.measured = ~weak & (target.crowding <= CROWDED_FOR_SIZE) & (visible > VISIBLE_FOR_SIZE)
    doubt = 1 + CROWDED_DOUBT * crowded + WEAK_DOUBT * weak
    doubt += HIDDEN_DOUBT * square(1 - visible) + MISFIT_DOUBT * square(max(1 - peak.fit, 0.0))
    move_to(target, peak, doubt, target.taught * (1 + visible) / 2)
    if target.taught:
        get_used_to(target, peak)
    target.clear = (target.crowding < CROWDED_FOR_IDENTITY) & (
        visible_at(target, peak) > VISIBLE_FOR_IDENTITY
    )


@leaf
def describe(target: Record, settings: Record, height: int, width: int, report: Record) -> None:
    """Fill in a target's box, score and state."""
    left, top = target.mover.x - target.w / 2, target.mover.y - target.h / 2
    report.x, report.y, report.w, report.h = left, top, target.w, target.h
    odds = BASE_ODDS + SECURITY_ODDS * target.security + FIT_ODDS * min(target.peak.fit, 1.0)
    odds += FIRST_ODDS * min(target.peak.first_response, AMPLE_FIRST_RESPONSE)
    report.score = 0.5 + 0.5 * math.tanh(odds) if target.found else 0.0
    across = clip(left + target.w, 0.0, float(width)) - clip(left, 0.0, float(width))
    down = clip(top + target.h, 0.0, float(height)) - clip(top, 0.0, float(height))
    if report.score >= settings.min_score:
        report.state = TRACKED
    elif across * down < OUTSIDE_VIEW * target.best_view * target.w * target.h:
        report.state = OUTSIDE
    else:
        report.state = OCCLUDED if target.missed <= settings.patience else LOST
