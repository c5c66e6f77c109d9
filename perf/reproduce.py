"""Try the readings that Deng et al.'s text allows, and print them beside its Table 1 as Markdown.

    python -m perf.reproduce --caviar CAVIAR-ThreePastShop2cor --pets PETS09-S2L1

Each folder is a sequence in the MOT layout, with `video.mp4` or `img1`, and `gt/gt.txt`.
"""

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fmda
from fmda.overlap import centre_distance, overlap_ratio

_KEPT_OVERLAP = 0.3
_ENDING_FRAMES = 5


class Experiment(NamedTuple):
    """Frames `start` to `stop`, with the paper's "variances" and centre error for each true id."""

    start: int
    stop: int
    variances: Mapping[int, tuple[float, float, float, float]]
    reported: tuple[float, ...]


EXPERIMENTS = {
    "caviar": Experiment(
        0, 282, {1: (8, 8, 0.5, 0.5), 2: (4, 4, 0.5, 0.5), 3: (2, 2, 0.5, 0.5)}, (3.7, 2.3, 7.7)
    ),
    # The paper names neither its frames nor its people. These four start apart and cross five times,
    # and take its variances in the order of their ids.
    "pets": Experiment(
        636,
        726,
        {2: (4, 3, 0.5, 0.5), 3: (4, 4, 0.5, 0.5), 5: (2, 2, 0.5, 0.5), 6: (6, 6, 0.5, 0.5)},
        (3.3, 2.4, 2.6, 2.3),
    ),
}


@dataclass(frozen=True)
class Reading:
    """Settings, and the power of the paper's "variances" that gives step sizes; None ignores them."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    power: float | None = 1.0

    @property
    def config(self) -> fmda.PaperConfig:
        # The paper takes the best particle on every frame, seen or not.
        return fmda.PaperConfig.from_mapping({"coast": False, **self.settings})


READINGS = {
    "Base reading": Reading(),
    "Variances, not standard deviations": Reading(power=0.5),
    "Gate as printed": Reading({"gate": "printed"}),
    "m = 5": Reading({"initial_frames": 5}),
    "No cap on a submanifold": Reading({"capacity": 256}),
    "One bandwidth of 12 in (11)": Reading({"bandwidth": 12.0}),
    "Halved gradients": Reading({"gradient_gain": 0.5}),
    "Gradients at Sobel's scale": Reading({"gradient_gain": 4.0}),
    "Ours: no projection": Reading({"project": False}),
    "Ours: ratio criterion": Reading({"criterion": "ratio"}),
    "Ours: coasting": Reading({"coast": True}),
    "Ours: every default, step sizes too": Reading({"coast": True}, power=None),
}


class Outcome(NamedTuple):
    """For each target: whether it is still followed at the end, and its mean centre error in pixels."""

    kept: list[bool]
    errors: list[float]


def run(
    frames: list[NDArray[Any]], truth: fmda.Trajectories, experiment: Experiment, reading: Reading, seed: int
) -> Outcome:
    """Track the experiment's targets from their first true boxes, and score every later labelled frame."""
    tracker = fmda.Tracker("paper", config=reading.config, seed=seed)
    paths = [truth[id] for id in experiment.variances]
    for path, (id, variances) in zip(paths, experiment.variances.items(), strict=True):
        motion = None if reading.power is None else np.power(variances, reading.power)
        tracker.add(frames[0], path.at(experiment.start)[0].box, id, motion=motion)
    boxes = np.array([tracker.tracks.boxes, *(tracker.update(frame).boxes for frame in frames[1:])])

    outcome = Outcome([], [])
    for column, path in enumerate(paths):
        scored = path.select((path.frames > experiment.start) & (path.frames < experiment.stop))
        found = boxes[scored.frames - experiment.start, column]
        ending = overlap_ratio(found, scored.boxes)[scored.frames > scored.frames[-1] - _ENDING_FRAMES]
        outcome.kept.append(bool(ending.mean() > _KEPT_OVERLAP))
        outcome.errors.append(float(centre_distance(found, scored.boxes).mean()))
    return outcome


def table(sequence: Path, experiment: Experiment, seeds: int) -> Iterator[str]:
    """Yield the lines of a table: targets kept with each seed, and each one's median error over the seeds."""
    frames = list(fmda.read_frames(sequence, experiment.start, experiment.stop))
    truth = fmda.read_tracks(sequence)
    count = len(experiment.variances)
    yield _row("Reading", f"Kept of {count}, by seed", *(f"Id {id}" for id in experiment.variances))
    yield _row(*["---"] * (count + 2))
    yield _row("The paper's Table 1", count, *experiment.reported)
    for name, reading in READINGS.items():
        outcomes = [run(frames, truth, experiment, reading, seed) for seed in range(seeds)]
        errors = np.median([outcome.errors for outcome in outcomes], axis=0)
        kept = " ".join(str(sum(outcome.kept)) for outcome in outcomes)
        yield _row(name, kept, *(f"{error:.1f}" for error in errors))


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in EXPERIMENTS:
        parser.add_argument(f"--{name}", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=5, choices=range(1, 101), metavar="N")
    arguments = parser.parse_args()
    chosen = {name: folder for name in EXPERIMENTS if (folder := getattr(arguments, name))}
    if not chosen:
        parser.error("give --caviar, --pets or both")
    try:
        for name, folder in chosen.items():
            print(f"\n{folder.name}\n")
            for line in table(folder, EXPERIMENTS[name], arguments.seeds):
                print(line, flush=True)
    except fmda.FmdaError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
