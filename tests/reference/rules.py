"""The joint method's rules: the Kalman filter in matrices, and every pair of boxes tried.

Each function takes the arguments of its kernel, and changes them in the same way.
"""

import itertools

import numpy as np

from fmda._jit import model
from fmda._jit.rules import decision, jobs, motion, scan, verdict
from fmda._jit.rules import target as one
from fmda._jit.rules.records import NOBODY, STATES
from fmda._jit.size import SIZE_STEP
from fmda.overlap import overlap_ratio
from fmda.tracks import Box


def _get(record, names):
    return np.array([record[name] for name in names.split()], float)


def _set(record, names, values):
    for name, value in zip(names.split(), np.broadcast_to(values, len(names.split())), strict=True):
        record[name] = value


def _blend(record, names, goal, rate):
    _set(record, names, (1 - rate) * _get(record, names) + rate * np.asarray(goal))


PLACE, SPEED, HEADING = "x y", "speed_x speed_y", "heading_x heading_y"
SPREAD, SURPRISE = "position_variance covariance covariance speed_variance", "surprise_x surprise_y"


def _restart(target, centre):
    mover, scale = target.mover, target.scale
    _set(mover, f"sightings {SPEED} {HEADING}", 0)
    _set(mover, PLACE, centre)
    _set(mover, SPREAD, np.square(scale * np.array([motion.MEASUREMENT_ERROR, 0, 0, motion.FIRST_SPEED])))
    _set(mover, SURPRISE, (motion.FIRST_SURPRISE * scale) ** 2)
    mover.jitter = (target.acceleration * scale) ** 2


def _advance(target, steps):
    mover, scale = target.mover, target.scale
    variances = (target.acceleration * scale) ** 2, mover.jitter + (motion.LEAST_ACCELERATION * scale) ** 2
    shares = 1 - motion.OWN_ACCELERATION_SHARE, motion.OWN_ACCELERATION_SHARE
    noise = steps * np.prod(np.power(variances, shares)) * (motion.COASTING_NOISE if target.missed else 1)
    _set(mover, PLACE, _get(mover, PLACE) + steps * _get(mover, SPEED))
    if mover.position_variance < (motion.MOST_SPREAD * scale) ** 2:
        transition, push = np.array([[1, steps], [0, 1]]), np.array([steps / 2, 1])
        spread = transition @ _get(mover, SPREAD).reshape(2, 2) @ transition.T + noise * np.outer(push, push)
        _set(mover, SPREAD, spread.ravel())


def _observe(target, centre, doubt, trust):
    mover, scale = target.mover, target.scale
    spread, error = _get(mover, SPREAD).reshape(2, 2), centre - _get(mover, PLACE)
    gain = spread[0] / (spread[0, 0] + doubt * (motion.MEASUREMENT_ERROR * scale) ** 2)
    _set(mover, SPREAD, (spread - np.outer(gain, spread[0])).ravel())
    _set(mover, SPEED, _get(mover, SPEED) + gain[1] * error * (1, motion.VERTICAL_GAIN))
    _blend(mover, PLACE, centre, gain[0])
    _blend(mover, PLACE, centre, motion.SNAP * trust)
    _blend(mover, SURPRISE, np.minimum(abs(error), scale) ** 2, motion.SURPRISE_RATE)
    if not trust:
        _blend(mover, SPEED, _get(mover, HEADING), motion.HEADING_PULL_UNSURE)
        return
    mover.sightings += 1
    _blend(mover, HEADING, _get(mover, SPEED), trust * max(motion.HEADING_RATE, 1 / mover.sightings))
    departure = _get(mover, SPEED) - _get(mover, HEADING)
    _blend(mover, "jitter", departure @ departure / 5, motion.ACCELERATION_RATE)


def resize(target, factors=1.0):
    size = np.clip(_get(target, "w h") * factors, one.SMALLEST_SIDE, one.LARGEST_SIDE)
    side = np.sqrt(size.prod())
    grid = np.maximum(size + 2 * one.PADDING * side, one.SMALLEST_GRID)
    _set(target, "w h scale", [*size, max(side, one.SMALLEST_SCALE)])
    _set(target, "cell_w cell_h", grid / _get(target, "columns rows"))


def _mark_seen(target):
    _set(target, "missed suspect", 0)
    _set(target, "last_x last_y last_speed_x last_speed_y", _get(target.mover, f"{PLACE} {HEADING}"))


def _reach(target):
    return (model.WIDEST_MARGIN - 1) * _get(target, "cell_w cell_h")


def _is_far(target, peak):
    return target.missed and (abs(_get(peak, PLACE) - _get(target.mover, PLACE)) > _reach(target)).any()


def _visible(target, peak):
    return min(peak.visible / target.best_view, 1)


def _box(target, centre=None):
    size = _get(target, "w h")
    return np.array([*(_get(target.mover if centre is None else centre, PLACE) - size / 2), *size])


def _overlap(a, b):
    return overlap_ratio(a[None], b[None])[0]


def window_centre(target, frame):
    missed, reach, last = target.missed, _reach(target), _get(target, "last_x last_y")
    turns = ["expected", "course", "expected", "around"]
    if missed >= scan.WHOLE_FRAME_SCAN:
        turns = ["expected", "course", "tile", "around", "tile", "tile"]
    turn, where = missed // len(turns), turns[missed % len(turns)]
    if missed < scan.FIRST_SCAN or where == "expected":
        return _get(target.mover, PLACE)
    if where == "course":
        centre = last + missed * _get(target, "last_speed_x last_speed_y")
    elif where == "around":
        step = np.sqrt(turn % 7) * np.exp(1j * turn * np.pi * (3 - np.sqrt(5)))
        centre = last + reach * (step.real, 0.6 * step.imag)
    else:
        across, down = counts = np.ceil(frame / (2 * reach)).astype(int)
        outward = sorted(range(-down, down + 1), key=lambda offset: (abs(offset), offset))[:down]
        home = int(last[1] / frame[1] * down)
        tiles = [(column, (home + offset) % down) for offset in outward for column in range(across)]
        earlier = sum(turns[k % 6] == "tile" for k in range(scan.WHOLE_FRAME_SCAN, missed))
        centre = np.add(tiles[earlier % len(tiles)], 0.5) * frame / counts
    inset = np.minimum(0.8 * reach, frame / 2)
    return np.clip(centre, inset, frame - inset)


def _plan_search(target, centre, settings, first_cover, job):
    mover, cell = target.mover, _get(target, "cell_w cell_h")
    base = mover.position_variance + (motion.LEAST_SPREAD * target.scale) ** 2
    spread = base * np.array([1, motion.VERTICAL_SPREAD]) + motion.SURPRISE_WEIGHT * _get(mover, SURPRISE)
    least = model.MEMORY_MARGIN_X, model.MEMORY_MARGIN_Y
    _set(job, "margin_x margin_y", np.clip(jobs.REACH * np.sqrt(spread) // cell, least, model.WIDEST_MARGIN))
    needed = max(jobs.GLANCE, *jobs.REACH * np.sqrt(spread) // cell)
    is_calm = target.recent_fit > jobs.SETTLED_FIT and not target.missed and not target.cover_count
    rests_next = target.lessons >= jobs.SETTLED_LESSONS and (target.lessons + target.id) % 2 == 0
    job.glance = needed if is_calm and rests_next and needed < min(least) else 0
    job.ample_fit = jobs.SETTLED_FIT
    _set(job, "slot first_cover last_cover", [target.slot, first_cover, first_cover + target.cover_count])
    _set(job, "x y cell_w cell_h", [*centre, *cell])
    _set(job, "prior_x prior_y spread_x spread_y", [*_get(mover, PLACE), *4 * spread])
    job.prior_weight = settings.prior_weight * (jobs.UNSEEN_PRIOR if target.missed else 1)
    job.usual_response, job.colour_weight = target.usual_response, settings.colour_weight
    job.usual_colour = target.usual_colour if target.lessons else 1e-3


def plan_searches(targets, settings, steps, jolt, cut, height, width, searches, covers):
    frame, shift = np.array([width, height]), np.array([jolt.real, jolt.imag])
    for target in targets:
        _set(target, "found cover_count suspect", [0, 0, target.suspect or cut])
        resize(target)
        _advance(target, steps)
        _set(target, "last_x last_y", _get(target, "last_x last_y") + shift)
        target.mover.position_variance += one.JOLT_VARIANCE * abs(jolt) ** 2
        centre, half = _get(target.mover, PLACE) + one.JOLT_GAIN * shift, _get(target, "w h") / 2
        _set(target.mover, PLACE, np.clip(centre, -half, frame + half))
    boxes = [_box(target) for target in targets]
    from_the_left = np.argsort([box[0] for box in boxes], kind="stable").tolist()
    for row, back in enumerate(targets):
        for other in from_the_left if settings[0].depth_order else ():
            front = targets[other]
            nearer = (boxes[other][1::2].sum() - boxes[row][1::2].sum()) / np.mean([front.h, back.h])
            nearer += decision.FIT_DEPTH_WEIGHT * (front.recent_fit - back.recent_fit)
            is_in_front = (nearer, from_the_left.index(other)) > (0, from_the_left.index(row))
            has_room = back.cover_count < decision.MOST_COVERS
            if is_in_front and has_room and not front.missed and _overlap(boxes[row], boxes[other]):
                half = _get(front, "w h") / 2 * (decision.SOLID_WIDTH, decision.SOLID_HEIGHT)
                corners = _get(front.mover, PLACE) + np.array([-half, half])
                covers[row * decision.MOST_COVERS + back.cover_count] = corners.ravel()
                back.cover_count += 1
        centre = window_centre(back, frame) if settings[0].search_widely else _get(back.mover, PLACE)
        _plan_search(back, centre, settings[0], row * decision.MOST_COVERS, searches[row])


def sift_peaks(targets, settings, peaks, questions):
    asked = []
    for row, k in np.argwhere(peaks["score"] > model.NO_PEAK):
        target, peak = targets[row], peaks[row, k]
        is_stranger = target.suspect or _is_far(target, peak)
        score = peak.score
        if is_stranger:
            score = max(score, peak.fit - verdict.MOST_PRIOR) - verdict.STRANGER_SURCHARGE
        score -= np.interp(target.missed, (0, verdict.MISSED_FRAMES), (0, verdict.MISSED_SURCHARGE))
        score -= verdict.HIDDEN_SURCHARGE * (1 - _visible(target, peak))
        if score <= settings[0].min_fit or peak.relief <= verdict.LEAST_RELIEF:
            peak.score = model.NO_PEAK
        elif target.suspect or target.missed >= verdict.VETTED_AFTER:
            least = verdict.STRANGER_SIMILARITY if is_stranger else verdict.EXPECTED_SIMILARITY
            asked.append((row, k, *_box(target, peak), least))
    questions[: len(asked)] = asked
    return len(asked)


def _assign(targets, peaks, max_overlap):
    def worth(claim):
        missed = targets[claim[0]].missed
        handicap = decision.UNSEEN_HANDICAP * bool(missed) + decision.HANDICAP_A_FRAME * missed
        return peaks[claim].score - handicap

    taken = []
    for row, k in sorted(map(tuple, np.argwhere(peaks["score"] > model.NO_PEAK)), key=worth, reverse=True):
        box = _box(targets[row], peaks[row, k])
        if not targets[row].found and all(_overlap(box, other) <= max_overlap for other in taken):
            targets[row].found, targets[row]["peak"] = 1, peaks[row, k]
            taken.append(box)


def _coast(target):
    mover = target.mover
    target.missed += 1
    _set(target, "taught measured clear", 0)
    kept = 1 - one.RECENT_RATE, one.SECURITY_KEPT, one.GROWTH_DRAG
    _set(target, "recent_fit security growth", _get(target, "recent_fit security growth") * kept)
    _blend(mover, SPEED, _get(mover, HEADING), motion.HEADING_PULL_UNSEEN)
    pace = np.square(_get(mover, HEADING)).sum()
    unsteadiness = 1 - pace / (pace + motion.JITTER_DRAG * mover.jitter + 1e-9)
    _blend(mover, f"{SPEED} {HEADING}", 0, (1 - motion.COASTING_DRAG) * unsteadiness)
    resize(target, 1 + one.GROWTH_UNSEEN * target.growth)


def _follow(target, settings):
    peak, crowding = target.peak, target.crowding
    visible, strong = _visible(target, peak), peak.fit > settings.learning_fit
    target.taught = strong and crowding <= verdict.CROWDED_FOR_LOOK and visible > verdict.VISIBLE_FOR_LOOK
    target.measured = strong and crowding <= verdict.CROWDED_FOR_SIZE and visible > verdict.VISIBLE_FOR_SIZE
    flaws = crowding > verdict.CROWDED_FOR_LOOK, not strong, 1 - visible, max(1 - peak.fit, 0)
    doubts = verdict.CROWDED_DOUBT, verdict.WEAK_DOUBT, verdict.HIDDEN_DOUBT, verdict.MISFIT_DOUBT
    _blend(target, "recent_fit", peak.fit, one.RECENT_RATE)
    if _is_far(target, peak):
        _restart(target, _get(peak, PLACE))
    else:
        _observe(target, _get(peak, PLACE), 1 + np.square(flaws) @ doubts, target.taught * (1 + visible) / 2)
    _mark_seen(target)
    if target.taught:
        _blend(target, "usual_response", peak.response, one.USUAL_RATE)
        _blend(target, "usual_colour", peak.colour, one.USUAL_RATE if target.lessons else 1)
        _blend(target, "security", 1, one.SECURITY_RATE)
        names, lows = "usual_response usual_colour best_view", (one.LEAST_RESPONSE, one.LEAST_COLOUR)
        _set(target, names, np.clip(_get(target, names), (*lows, peak.visible), (1, np.inf, 1)))
        target.lessons += 1
    is_alone = crowding < verdict.CROWDED_FOR_IDENTITY
    target.clear = is_alone and _visible(target, peak) > verdict.VISIBLE_FOR_IDENTITY


def _store(target, draw):
    slot, choices = target.stored, range(1, model.PASSING_SLOT)
    target.stored = min(slot + 1, model.PASSING_SLOT)
    return slot if slot in choices else choices[int(draw * len(choices))]


def _plan_lesson(target, draws, settings, job):
    peak, turn = target.peak, target.lessons + target.id
    stores = target.taught and turn % jobs.STORE_EVERY == 0
    is_settled = peak.fit > jobs.SETTLED_FIT and target.lessons > jobs.SETTLED_LESSONS
    job.slot, job.rehearsed = target.slot, int(draws[0] * target.stored)
    job.steps = stores or (target.taught and not (is_settled and turn % 2))
    job.memory_slot = _store(target, draws[1]) if stores else model.PASSING_SLOT
    job.size_axes = (1, 2)[turn % 2] if target.measured else 0
    _set(
        job, "x y w h label", [peak.x, peak.y, target.w, target.h, 1 - jobs.HIDDEN_LABEL * (1 - peak.visible)]
    )
    colour_rate = jobs.COLOUR_RATE if target.taught and turn % jobs.COLOUR_EVERY == 2 else 0
    _set(job, "learning_rate size_rate colour_rate", [settings.learning_rate, jobs.SIZE_RATE, colour_rate])


def decide(targets, settings, peaks, draws, lessons):
    _assign(targets, peaks, settings[0].max_overlap)
    boxes = [_box(target, target.peak if target.found else None) for target in targets]
    shared = np.zeros((len(targets), len(targets)))
    for a, b in itertools.permutations(range(len(targets)), 2):
        shared[a, b] = _overlap(boxes[a], boxes[b])
    targets["crowding"] = (shared * (targets["missed"] <= decision.LIKELY_THERE)).max(axis=1)
    targets["partner"] = np.where(
        shared.max(axis=1) > decision.MEETING_OVERLAP, shared.argmax(axis=1), NOBODY
    )
    for row, (target, job) in enumerate(zip(targets, lessons, strict=True)):
        if target.found:
            _follow(target, settings[0])
        else:
            _coast(target)
        _plan_lesson(target, draws[row], settings[0], job)
        _set(job, "first_cover last_cover", row * decision.MOST_COVERS + np.array([0, target.cover_count]))
    return np.count_nonzero(targets["partner"] != NOBODY)


def _follow_size(target, shape, settings):
    """In logarithms, where the steps add up."""
    belief = np.minimum(_get(shape, "long_match short_match") / one.GOOD_MATCH, 1) ** one.MATCH_POWER
    steps = _get(shape, "long_stretch short_stretch").clip(-one.LARGEST_SIZE_STEP, one.LARGEST_SIZE_STEP)
    long, short = np.log(SIZE_STEP) * target.size_freedom * belief * steps * (1, 2)
    share = min(target.rows / target.columns, target.columns / target.rows) / 2
    larger = settings.scale_gain * ((1 - share) * long + share * short)
    is_upright = target.rows >= target.columns
    wider = settings.aspect_gain * (short - long) * (1 if is_upright else -1)
    wider += one.ASPECT_PULL * np.log(target.given_aspect * target.h / target.w)
    _blend(target, "growth", np.expm1(larger), one.GROWTH_RATE)
    resize(
        target, np.exp(larger + wider * np.array((1 - share, -share) if is_upright else (share, share - 1)))
    )


def conclude(targets, settings, shapes, height, width, reports):
    for row, target in enumerate(targets):
        if target.measured:
            _follow_size(target, shapes[row], settings[0])
        target.measured, peak, box = 0, target.peak, Box(*_box(target))
        cues = 1, target.security, min(peak.fit, 1), min(peak.first_response, verdict.AMPLE_FIRST_RESPONSE)
        odds = np.dot(cues, (verdict.BASE_ODDS, verdict.SECURITY_ODDS, verdict.FIT_ODDS, verdict.FIRST_ODDS))
        score = target.found / (1 + np.exp(-2 * odds))
        state = "occluded" if target.missed <= settings[0].patience else "lost"
        if box.share_in_view(height, width) < verdict.OUTSIDE_VIEW * target.best_view:
            state = "outside"
        reports[row] = STATES.index("tracked" if score >= settings[0].min_score else state), score, *box


def place_target(targets, row, x, y, w, h, detected):
    target, centre = targets[row], np.array([x + w / 2, y + h / 2])
    resize(target)
    is_near = detected and np.hypot(*centre - _get(target.mover, PLACE)) < one.DETECTION_REACH * target.scale
    if is_near and not target.found:
        _observe(target, centre, one.DETECTION_DOUBT, 0)
    _set(target, "w h", (w, h))
    resize(target)
    _set(target, "given_aspect security growth", [target.w / target.h, 1, 0])
    if not is_near:
        _restart(target, centre)
    _set(target.mover, PLACE, centre)
    _mark_seen(target)


def plan_first_lesson(targets, settings, row, is_new, draw, looks, lessons):
    target, centre = targets[row], _get(targets[row].mover, PLACE)
    _plan_search(target, centre, settings[0], 0, looks[0])
    _set(
        looks[0], "margin_x margin_y last_cover glance", [model.MEMORY_MARGIN_X, model.MEMORY_MARGIN_Y, 0, 0]
    )
    slots = (0, -1) if is_new else (_store(target, draw), 0)
    counts = target.slot, 0, 0, *slots, jobs.FIRST_STEPS, 2
    lessons[0] = *counts, *centre, target.w, target.h, 1, 1, 1 if is_new else 0.5, 1
