"""Identity: its kernels against their references, and its answers on drawn figures."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

from fmda import InputError
from fmda._jit.stripes import nearest_embedded, stripe_tensors
from fmda.image import as_image
from fmda.learning import identity
from fmda.learning.identity import Identities, learn_projection
from fmda.snapshot import Snapshot

CLOTHES = [
    ((200, 40, 40), (30, 30, 60)),
    ((40, 40, 50), (90, 130, 210)),
    ((230, 230, 220), (150, 150, 140)),
    ((40, 110, 50), (240, 220, 120)),
]
BOXES = np.array([(40.0 + 90 * index, 60, 30, 80) for index in range(len(CLOTHES))])
GROUND = BOXES[0] + (45, 0, 0, 0)


def scene(seed, grey=False):
    random = np.random.default_rng(seed)
    pixels = np.full((200, 400, 3), 120.0)
    for (x, y, w, h), (shirt, trousers) in zip(BOXES.astype(int), CLOTHES, strict=True):
        pixels[y + 4 : y + h // 2, x + 3 : x + w - 3] = shirt
        pixels[y + h // 2 : y + h - 2, x + 6 : x + w - 6] = trousers
    pixels = (pixels + random.normal(0, 4, pixels.shape)).clip(0, 255)
    return as_image((pixels.mean(axis=2, keepdims=True) if grey else pixels).astype(np.uint8))


def knowing(ids, frames=0, grey=False, **options):
    identities = Identities(**options)
    for id in ids:
        identities.add(scene(0, grey), id, BOXES[id])
    for frame in range(frames):
        identities.remember(scene(1 + frame % 2, grey), ids, BOXES[ids])
    return identities


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("grey", [False, True])
def test_stripe_tensors_match_the_reference(grey, threads):
    image, out = scene(0, grey), np.empty((3, 8, 16), np.float32)
    boxes = np.array([(38.3, 57.1, 33.7, 84.2), (-9.1, -7.3, 181.3, 266.1), (42.2, 63.1, 2, 2)])
    stripe_tensors(image.pixels, image.order, boxes, out, threads=threads)
    expected = [reference.stripes.stripe_tensor(image.pixels[..., image.order], box) for box in boxes]
    np.testing.assert_allclose(out, expected, atol=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
def test_nearest_embedded_matches_the_reference(threads):
    random, out = np.random.default_rng(0), np.empty((3, 2), np.float32)
    queries, stored, projection = (random.random(size, np.float32) for size in ((3, 128), (7, 128), 256))
    nearest_embedded(queries, stored, 4, projection, out, threads=threads)
    squares = (((queries[:, None] - stored).reshape(3, 7, 8, 16) @ projection.reshape(16, 16)) ** 2).sum(
        (2, 3)
    )
    np.testing.assert_allclose(out.T, [squares[:, :4].min(axis=1), squares[:, 4:].min(axis=1)], rtol=1e-4)


def test_the_projection_matches_the_reference():
    samples, others = 0.2 * np.random.default_rng(0).random((2, 7, 8, 16), np.float32)
    found = learn_projection(samples, others)
    expected = reference.stripes.projection(samples, others, identity._RIDGE, identity._RATIO_POWER)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("frames", [0, 30])
@pytest.mark.parametrize("ids", [[0], [0, 1, 2]])
def test_accepts_the_target_and_refuses_rivals_strangers_and_ground(ids, frames, grey, plain):
    candidates = np.vstack([BOXES + np.array([2, -4, -2, 5]), GROUND])
    similarity = knowing(ids, frames, grey, plain=plain).similarity(scene(9, grey), ids, candidates)
    assert np.array_equal(similarity > 0.5, np.eye(len(ids), len(candidates), dtype=bool))


@pytest.mark.parametrize("level", [0, 120, 255])
def test_a_blank_frame_is_nobody_and_a_blank_target_gives_numbers(level):
    blank, identities = as_image(np.full((200, 400, 3), level, np.uint8)), knowing([0, 1])
    assert (identities.similarity(blank, [0, 1], BOXES) < 0.5).all()
    identities.add(blank, 7, BOXES[0])
    assert np.isfinite(identities.similarity(blank, [7], BOXES)).all()


def test_empty_requests():
    identities = knowing([0])
    identities.remember(scene(0), [], [])
    assert identities.similarity(scene(0), [], BOXES).shape == (0, 4)
    assert identities.similarity(scene(0), [0], []).shape == (1, 0)


def test_relearning_is_lazy_and_limited_a_call(monkeypatch):
    calls = []
    monkeypatch.setattr(
        identity, "learn_projection", lambda *given: calls.append(1) or learn_projection(*given)
    )
    identities, counts = knowing([0, 1, 2], frames=20), []
    for _ in range(4):
        counts.append(len(calls))
        identities.similarity(scene(0), [0, 1, 2], BOXES)
    assert [*counts, len(calls)] == [0, 1, 2, 3, 3]


def test_memory_is_capped():
    identities = knowing([0, 1], frames=60)
    identities.similarity(scene(0), [0, 1], BOXES)
    assert sum(array.nbytes for array in identities.snapshot().values()) < 2 * 40_000


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.tuples(st.sampled_from(["toggle", "remember", "ask"]), st.integers(0, 3)), max_size=30))
def test_restoring_after_every_call_changes_nothing(calls):
    steady, restored, ids, image = Identities(), Identities(threads=2), [], scene(0)
    for step, (call, id) in enumerate(calls):
        boxes = BOXES + step % 5
        for identities in (steady, restored):
            if call == "ask":
                identities.similarity(image, ids, boxes)
            elif call == "remember":
                identities.remember(image, ids, boxes[ids])
            elif id in ids:
                identities.remove(id)
            else:
                identities.add(image, id, boxes[id])
        if call == "toggle":
            ids = [other for other in ids if other != id] if id in ids else [*ids, id]
        saved, restored = Snapshot(restored.snapshot()), Identities(threads=2)
        restored.restore(ids, saved)
    assert np.array_equal(steady.similarity(image, ids, BOXES), restored.similarity(image, ids, BOXES))


@pytest.mark.parametrize(
    "damage",
    [
        {"1.row": np.array(0)},
        {"0.projection": np.eye(3, dtype=np.float32)},
        {"0.own.admitted": np.array(3)},
        {"0.rivals": np.full((1, 8, 16), np.nan, np.float32)},
    ],
)
def test_an_inconsistent_snapshot_is_refused(damage):
    with pytest.raises(InputError, match="inconsistent"):
        Identities().restore([0, 1], Snapshot(knowing([0, 1]).snapshot() | damage))
