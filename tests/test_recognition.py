"""When two targets that have met are told apart."""

import pytest

from fmda._jit.rules.records import NOBODY
from fmda.image import as_image
from fmda.learning.identity import Identities
from fmda.methods.joint.recognition import MEETING_PATIENCE, REMEMBER_EVERY, Recognition
from fmda.methods.joint.targets import Targets
from fmda.synthetic import crossing
from fmda.tracks import Box

SCENE = crossing(2, likeness=0.3)
IMAGE = as_image(SCENE.frame(0))
BOXES = [Box(*box) for box in SCENE.boxes(0)]


def after_a_meeting(boxes, missed):
    """Targets 1 and 2 have met, and are now at `boxes`. The second has been unseen for `missed` frames."""
    targets, identities = Targets(), Identities()
    for row, (own, box) in enumerate(zip(BOXES, boxes, strict=True)):
        identities.add(IMAGE, row + 1, own)
        targets.add(row + 1, box, None, 0.01, 1.0)
    targets.reports[:] = [(0, 1.0, *box) for box in boxes]
    recognition, records = Recognition(targets, identities), targets.records
    records["partner"] = 1, 0
    assert not recognition.review(IMAGE, any_meet=True)
    records["partner"], records["missed"] = NOBODY, (0, missed)
    records["clear"] = records["taught"] = records["missed"] == 0
    return targets, recognition


def places(targets):
    return [pytest.approx(targets.box(id)) for id in (1, 2)]


@pytest.mark.parametrize("swapped", [False, True])
def test_only_those_that_swapped_trade_places(swapped):
    targets, recognition = after_a_meeting(BOXES[::-1] if swapped else BOXES, missed=0)
    assert recognition.review(IMAGE, any_meet=False) == swapped
    assert places(targets) == BOXES


def test_the_question_waits_until_both_are_seen_and_nothing_is_remembered_meanwhile():
    targets, recognition = after_a_meeting(BOXES[::-1], missed=MEETING_PATIENCE)
    for _ in range(2 * REMEMBER_EVERY):
        assert not recognition.review(IMAGE, any_meet=False)
    assert recognition.snapshot()["identities.1.surroundings.admitted"] == 4
    targets.records["missed"] = 0
    assert recognition.review(IMAGE, any_meet=False)
    assert places(targets) == BOXES


def test_a_meeting_is_forgotten_once_one_has_been_gone_for_long():
    targets, recognition = after_a_meeting(BOXES[::-1], missed=MEETING_PATIENCE + 1)
    for _ in range(REMEMBER_EVERY):
        assert not recognition.review(IMAGE, any_meet=False)
    assert recognition.snapshot()["identities.1.surroundings.admitted"] == 5
    targets.records["missed"] = 0
    assert not recognition.review(IMAGE, any_meet=False)
