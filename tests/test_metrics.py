"""`evaluate` against hand-worked cases, naive loops and TrackEval; and `fmda eval`."""

import itertools
import json
import math
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fmda
from fmda import Trajectories, evaluate, matching
from fmda.cli import main


def still(lefts_by_id, states=None):
    """Boxes of 10×10 at these left edges, one a frame; None leaves a frame out."""
    rows = [(f, id, x) for id, lefts in lefts_by_id.items() for f, x in enumerate(lefts) if x is not None]
    frames, ids, lefts = zip(*rows, strict=True)
    return Trajectories(frames=frames, ids=ids, boxes=[(x, 0, 10, 10) for x in lefts], states=states)


def crowd(seed):
    """Return a noisy result with gaps and changing ids, and its truth: six targets that keep crossing."""
    random = np.random.default_rng(seed)
    frames, ids = np.divmod(np.arange(360), 6)
    corners = np.cumsum(random.normal(0, 3, (60, 6, 2)), axis=0).reshape(-1, 2)
    boxes = np.hstack([corners, random.uniform(25, 45, (6, 2))[ids]]).round(2)
    truth = Trajectories(frames=frames, ids=ids + 1, boxes=boxes).select(random.random(360) > 0.05)
    noisy = (boxes + random.normal(0, 3, boxes.shape)).round(2)
    result = Trajectories(frames=frames, ids=(ids + frames // 25) % 7 + 1, boxes=noisy)
    return result.select((random.random(360) > 0.1) & (frames != 30)), truth


def naive_overlap(a, b):
    shared = math.prod(max(0, min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i])) for i in (0, 1))
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def test_figures_by_hand():
    scores = evaluate(still({1: [0, 2, 5, 20, 30, None]}), still({1: [0] * 6}))
    assert_allclose(scores.overlaps, [1, 2 / 3, 1 / 3, 0, 0, 0])
    assert (scores.success, scores.precision, scores.coverage) == (2 / 6, 4 / 6, 5 / 6)
    assert (scores.centre_error, scores.median_error, scores.switches) == (57 / 5, 5, 0)
    assert scores.auc == pytest.approx((20 + 14 + 7) / 21 / 6)
    assert scores.per_target[1].success == scores.success


def test_an_overlap_of_exactly_a_half_is_no_success():
    half = Trajectories(frames=[0], ids=[1], boxes=[(0, 0, 5, 10)])
    assert evaluate(half, still({1: [0]})).success == 0


@pytest.mark.parametrize("ids", [(1, 2), (2, 1), (70, 80)])
def test_an_early_swap_is_a_failure_whatever_the_ids(ids):
    result = still({ids[0]: [0, 50, 50, 50], ids[1]: [50, 0, 0, 0]})
    scores = evaluate(result, still({1: [0] * 4, 2: [50] * 4}))
    assert (scores.matches, scores.success, scores.switches) == ({1: ids[0], 2: ids[1]}, 0.25, 2)


def test_the_longest_fragment_stands_for_a_target():
    scores = evaluate(still({1: [0], 2: [None, 0, 0, 0]}), still({1: [0] * 4}))
    assert (scores.matches, scores.success, scores.switches) == ({1: 2}, 0.75, 1)


def test_targets_that_never_overlap_keep_a_centre_error_if_it_is_clear_who_is_meant():
    assert evaluate(still({5: [30]}), still({1: [0]})).centre_error == 30
    assert evaluate(still({1: [30], 9: [500]}), still({1: [0], 2: [90]})).matches == {1: 1}


def test_followed_and_guesses():
    result = still({1: [None, 0, 0, 0]}, ["tracked", "occluded", "lost"])
    truth = still({1: [0] * 5, 2: [50] * 5})
    assert evaluate(result, truth).success == 2 / 10
    assert evaluate(result, truth, guesses=True).success == 3 / 10
    assert evaluate(result, truth, followed=True).success == 1 / 2
    assert evaluate(result, truth, followed=True, guesses=True).frames.tolist() == [2, 3]


def test_empty_sides():
    nothing, one = Trajectories.collect([]), still({1: [0]})
    figures = evaluate(nothing, one).as_dict()
    assert (figures["success"], figures["centre_error"]) == (0, None)
    with pytest.raises(fmda.InputError, match="no boxes"):
        evaluate(one, nothing)
    with pytest.raises(fmda.InputError, match="follows none"):
        evaluate(nothing, one, followed=True)


@pytest.mark.parametrize("seed", range(4))
def test_pairs_and_overlaps_match_naive_loops(seed, monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 50)
    result, truth = crowd(seed)
    expected = {
        (i, j): overlap
        for i, j in zip(*np.nonzero(truth.frames[:, None] == result.frames), strict=True)
        if (overlap := naive_overlap(truth.boxes[i], result.boxes[j])) > 0
    }
    pairs = matching.overlapping_pairs(result, truth)
    assert {(i, j): overlap for i, j, overlap in zip(*pairs, strict=True)} == pytest.approx(expected)
    scores = evaluate(result, truth)
    for id, target in scores.per_target.items():
        found = result[scores.matches[id]]
        boxes = dict(zip(found.frames, found.boxes, strict=True))
        rows = zip(truth[id].frames, truth[id].boxes, strict=True)
        assert_allclose(
            target.overlaps, [naive_overlap(box, boxes[f]) if f in boxes else 0 for f, box in rows]
        )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("at_once", [1, 100])
def test_the_assignment_is_the_best_of_all(seed, at_once, monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_TO_ASSIGN", at_once)
    random = np.random.default_rng(seed)
    weights = random.random((4, 4)) * (random.random((4, 4)) > 0.6)
    left, right = np.nonzero(weights)
    chosen = matching._best_pairs(left, right, weights[left, right])
    best = max(weights[range(4), order].sum() for order in itertools.permutations(range(4)))
    assert weights[left[chosen], right[chosen]].sum() == pytest.approx(best)


@pytest.mark.parametrize("seed", range(5))
def test_trackeval_takes_our_mot_file_and_counts_the_same_switches(tmp_path, seed):
    trackeval = pytest.importorskip("trackeval")
    result, truth = crowd(seed)
    for folder in ("truth/clip/gt", "results/fmda/data"):
        (tmp_path / folder).mkdir(parents=True)
    result.save(tmp_path / "results/fmda/data/clip.txt")
    truth.save(tmp_path / "truth/clip/gt/gt.txt")
    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(tmp_path / "truth"),
            "TRACKERS_FOLDER": str(tmp_path / "results"),
            "BENCHMARK": "MOT15",
            "SKIP_SPLIT_FOL": True,
            "SEQ_INFO": {"clip": 60},
        }
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("fmda", "clip"), "pedestrian")
    clear = trackeval.metrics.CLEAR().eval_sequence(data)
    assert clear["CLR_TP"] + clear["CLR_FP"] == len(result)
    assert_allclose(data["tracker_dets"][0], result.at(0).boxes + np.array([1, 1, 0, 0]))
    assert evaluate(result, truth).switches == clear["IDSW"] > 0


@pytest.fixture
def files(tmp_path):
    (tmp_path / "clip/gt").mkdir(parents=True)
    still({1: [0, 0], 2: [50, 50]}).save(tmp_path / "clip/gt/gt.txt")
    still({7: [0, 5]}).save(tmp_path / "result.csv")
    return [str(tmp_path / "result.csv"), str(tmp_path / "clip")]


def test_the_command_prints_a_table_or_json(files, capsys):
    assert main(["eval", *files]) == 0
    printed = capsys.readouterr()
    assert " ".join(printed.out.splitlines()[-1].split()) == "overall 4 0.500 0.333 0.250 0.321 0.500 2.5 0"
    assert "1 of 2 true targets" in printed.err
    assert main(["eval", *files, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["success"], figures["per_target"]["1"]["result_id"]) == (0.25, 7)
    assert figures["per_target"]["2"]["centre_error"] is None


def test_the_command_plots(files, tmp_path):
    pytest.importorskip("matplotlib")
    assert main(["eval", *files, "--plot", str(tmp_path / "plot.png")]) == 0
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_shows_the_worst_targets_and_keeps_a_brief_failure():
    pytest.importorskip("matplotlib")
    from fmda.plots import plot_evaluation

    truth = {id: [50 * id] * 2 for id in range(30)} | {30: [-50] * 5000}
    result = truth | {30: [-50] * 2501 + [None] + [-50] * 2498}
    axes = plot_evaluation(evaluate(still(result), still(truth))).axes
    assert len(axes) == 2 + 24
    assert axes[-1].get_title().startswith("Target 30")
    assert min(axes[-1].lines[0].get_ydata()) == 0


def test_the_plot_draws_no_line_where_there_is_no_truth():
    pytest.importorskip("matplotlib")
    from fmda.plots import plot_evaluation

    truth = still({1: [0] * 3 + [None] * 20 + [0] * 3})
    line = plot_evaluation(evaluate(truth, truth)).axes[-1].lines[0]
    assert_allclose(line.get_xdata(), [0, 1, 2, np.nan, 23, 24, 25])


@pytest.mark.parametrize(
    ("plot", "message"),
    [("result.csv", "overwrite"), ("plot.csv", "end it in"), ("no/a.png", "exist"), ("a.png", "fmda[plot]")],
)
def test_a_plot_that_cannot_be_saved_fails_first(files, tmp_path, capsys, monkeypatch, plot, message):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["eval", *files, "--plot", str(tmp_path / plot)]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out
