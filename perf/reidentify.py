"""Re-identify labelled people by discriminant analysis and by plain distance, and print Markdown tables.

    python -m perf.reidentify FOLDER

FOLDER holds sequences in the MOT layout. docs/identity.md describes the protocol.
Without it, the command times each call instead.
"""

import argparse
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import fmda
from fmda.image import Image, as_image
from fmda.learning.identity import LEARNED_ODDS, PLAIN_ODDS, Identities

Doubles = NDArray[np.float64]

LEARNING_FRAMES, FRAME_STEP = 30, 3
QUERY_AGES = range(42, 73, 6)  # 15 to 45 frames after the last sample
LEARNING_ERROR, QUERY_ERROR = 0.04, 0.12  # of a box's size, at most
MOST_HIDDEN, LEAST_IN_VIEW = 0.2, 0.9
FALSE_ACCEPT_RATES = (0.01, 0.02, 0.05)
IMPOSTOR_COST = 3  # A wrong accept swaps ids for good; a wrong refusal is tried again on the next frame.
CONDITIONS = ("colour", "grey", "one target", "one frame")
PAIR = np.dtype([("sequence", "U64"), ("condition", "U16"), ("genuine", "?"), ("evidence", "f8", (2, 2))])
"""One identity against one box. `evidence` is plain distance's, then the discriminant's."""


def covered(box: Doubles, others: Doubles) -> Doubles:
    """Return the share of `box` that each of `others` covers."""
    sides = np.minimum(box[:2] + box[2:], others[:, :2] + others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    return sides.clip(0).prod(axis=1) / box[2:].prod()


def in_view(box: Doubles, image: Image) -> bool:
    return fmda.Box(*box).share_in_view(*image.pixels.shape[:2]) >= LEAST_IN_VIEW


def clear_people(ids: NDArray[np.int64], boxes: Doubles, image: Image) -> dict[int, Doubles]:
    """Return those in view and not behind another, who is in front if their feet are lower."""
    feet = boxes[:, 1] + boxes[:, 3]
    return {
        int(id): box
        for id, box, foot in zip(ids, boxes, feet, strict=True)
        if in_view(box, image) and (covered(box, boxes[(feet >= foot) & (ids != id)]) <= MOST_HIDDEN).all()
    }


def jittered(box: Doubles, error: float, random: np.random.Generator) -> Doubles:
    shift, scale = random.uniform(-error, error, (2, 2))
    size = box[2:] * np.exp(scale)
    return np.concatenate([box[:2] + box[2:] * (0.5 + shift) - size / 2, size])


def background_near(
    box: Doubles, people: Doubles, image: Image, random: np.random.Generator
) -> list[Doubles]:
    """Return one box near `box` that shows nobody, or none if a few tries find none."""
    tries = box + random.uniform(-1, 1, (20, 4)) * (2.5 * box[2], 0.7 * box[3], 0, 0)
    return [near for near in tries if in_view(near, image) and covered(near, people).max() < MOST_HIDDEN][:1]


class Episode:
    """Learns one stretch of frames under one condition, both ways, and is then asked about later ones."""

    def __init__(self, start: int, condition: str) -> None:
        self.start, self.condition = start, condition
        self.met: list[int] = []
        self.known: dict[int, tuple[Identities, Identities]] = {}
        self.shared = (Identities(plain=True), Identities())

    def learn(self, image: Image, people: dict[int, Doubles]) -> None:
        for id, box in people.items():
            if id not in self.met:
                self.met.append(id)
                if len(self.met) % 3:  # Every third person stays a stranger.
                    self._add(image, id, box)
            elif id in self.known and self.condition == "one frame":
                for identities in self.shared:
                    identities.remove(id)
                self._add(image, id, box)
            elif id in self.known:
                for identities in self.known[id]:
                    identities.remember(image, [id], [box])

    def _add(self, image: Image, id: int, box: Doubles) -> None:
        alone = self.condition == "one target"
        self.known[id] = (Identities(plain=True), Identities()) if alone else self.shared
        for identities in self.known[id]:
            identities.add(image, id, box)

    def ask(self, image: Image, owners: list[int], boxes: Doubles) -> Iterator[tuple[str, bool, Doubles]]:
        for id, both in self.known.items():
            evidence = np.stack([identities.evidence(image, [id], boxes)[0] for identities in both], axis=1)
            for owner, pair in zip(owners, evidence, strict=True):
                yield self.condition, owner == id, pair


def measure(sequence: Path) -> NDArray[np.void]:
    """Return every pair of an identity and a later box in `sequence`."""
    truth, random = fmda.read_tracks(sequence), np.random.default_rng(0)
    episodes: list[Episode] = []
    pairs = []
    for index, frame in enumerate(fmda.read_frames(sequence)):
        if index % FRAME_STEP:
            continue
        if index % LEARNING_FRAMES == 0:
            episodes = [episode for episode in episodes if index - episode.start < QUERY_AGES.stop]
            episodes += [Episode(index, condition) for condition in CONDITIONS]
        colour = as_image(frame.reshape(*frame.shape[:2], -1))
        grey = as_image(colour.pixels.mean(axis=2, keepdims=True, dtype=np.float32).astype(np.uint8))
        everyone = truth.boxes[truth.frames == index]
        people = clear_people(truth.ids[truth.frames == index], everyone, colour)
        samples = {id: jittered(box, LEARNING_ERROR, random) for id, box in people.items()}
        queries = [jittered(box, QUERY_ERROR, random) for box in people.values()]
        for box in list(people.values())[::3]:
            queries += background_near(box, everyone, colour, random)
        owners = [*people, *[-1] * (len(queries) - len(people))]
        for episode in episodes:
            image = grey if episode.condition == "grey" else colour
            if index - episode.start < LEARNING_FRAMES:
                episode.learn(image, samples)
            elif index - episode.start in QUERY_AGES:
                pairs += [(sequence.name, *pair) for pair in episode.ask(image, owners, np.array(queries))]
    return np.array(pairs, PAIR)


def fit_odds(evidence: Doubles, genuine: NDArray[np.bool_]) -> Doubles:
    """Fit the log odds by logistic regression, with Newton's method."""
    inputs, odds = np.column_stack([np.ones(len(evidence)), evidence]), np.zeros(3)
    weights = np.where(genuine, 1 / genuine.mean(), IMPOSTOR_COST / (1 - genuine.mean()))
    for _ in range(20):
        chance = 0.5 + 0.5 * np.tanh(inputs @ odds / 2)
        curvature = (inputs.T * (weights * chance * (1 - chance))) @ inputs
        odds += np.linalg.solve(curvature, inputs.T @ (weights * (genuine - chance)))
    return odds


def miss_rate(scores: Doubles, genuine: NDArray[np.bool_]) -> float:
    """Return the share of genuine pairs refused, averaged over the false-accept rates."""
    thresholds = np.quantile(scores[~genuine], 1 - np.array(FALSE_ACCEPT_RATES))
    return float((scores[genuine][:, None] <= thresholds).mean())


def table_row(name: str, pairs: NDArray[np.void]) -> str:
    genuine, evidence = pairs["genuine"], pairs["evidence"]
    counts = f"{genuine.sum():,} / {(~genuine).sum():,}"
    if genuine.all() or not genuine.any():
        return f"| {name} | {counts} | | | | |"
    plain, learned = (
        odds[0] + evidence[:, way] @ odds[1:] for way, odds in enumerate((PLAIN_ODDS, LEARNED_ODDS))
    )
    rates = (miss_rate(plain, genuine), miss_rate(learned, genuine))
    at_half = ((learned[genuine] <= 0).mean(), (learned[~genuine] > 0).mean())
    return f"| {name} | {counts} | " + " | ".join(f"{rate:.1%}" for rate in (*rates, *at_half)) + " |"


def print_costs(count: int) -> None:
    """Time each call among `count` targets whose memories are full."""
    random, ids = np.random.default_rng(0), list(range(count))
    image, identities = as_image(random.integers(0, 256, (576, 768, 3), np.uint8)), Identities()
    boxes = random.uniform((0, 0, 28, 70), (730, 490, 34, 80), (count, 4))
    for id in ids:
        identities.add(image, id, boxes[id])
    for _ in range(30):
        identities.remember(image, ids, boxes)
    calls = {
        "remember 10": lambda: identities.remember(image, ids[:10], boxes[:10]),
        "1 id × 1 box": lambda: identities.similarity(image, ids[:1], boxes[:1]),
        "1 id × 10 boxes": lambda: identities.similarity(image, ids[:1], boxes[:10]),
        "10 ids × 10 boxes": lambda: identities.similarity(image, ids[:10], boxes[:10]),
        "relearn 1": lambda: identities._relearn(identities._targets[0]),
    }
    for name, call in calls.items():
        print(f"{count} targets, {name}: {1e6 * np.median(timeit.repeat(call, number=1, repeat=200)):.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    if folder is None:
        print_costs(10)
        print_costs(500)
        return
    sequences = sorted(path.parents[1] for path in folder.glob("*/gt/gt.txt"))
    if not sequences:
        parser.error("the folder holds no sequence with a gt/gt.txt")
    pairs = np.concatenate([measure(sequence) for sequence in sequences])
    if not pairs["genuine"].any() or pairs["genuine"].all():
        parser.error("no sequence shows a known person and an impostor clearly, 15 to 45 frames later")
    print("| | Genuine / impostor | Missed, plain | Missed, learned | At 0.5: missed | At 0.5: false |")
    print("|---|---|---|---|---|---|")
    for condition in CONDITIONS:
        print(table_row(condition, pairs[pairs["condition"] == condition]))
    in_colour = pairs[pairs["condition"] == "colour"]
    for sequence in sequences:
        print(table_row(f"{sequence.name}, colour", in_colour[in_colour["sequence"] == sequence.name]))
    for way, name in enumerate(("PLAIN_ODDS", "LEARNED_ODDS")):
        odds = fit_odds(pairs["evidence"][:, way], pairs["genuine"])
        print(f"\nBest fit: {name} = {tuple(odds.round(2).tolist())}")


if __name__ == "__main__":
    main()
